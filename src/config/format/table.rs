//! Turns a table of fields into a struct, its parser and its JSON Schema.

use serde_json::{Value, json};

use super::reader::{Fields, Reader};
use super::value::{Field, Format, merged};

pub trait Table: Sized + 'static {
    const NAMES: &'static [&'static str];

    fn read(reader: &mut Reader, fields: &mut Fields<'_>) -> Self;

    fn properties() -> Vec<Property>;
}

/// One field, as the schema has it.
pub struct Property {
    name: &'static str,
    schema: Value,
    is_required: bool,
}

impl<T> Field<T> {
    pub fn property(self, name: &'static str, description: &str) -> Property {
        let schema = merged(self.format.schema, &json!({"description": description.trim()}));
        Property { name, schema, is_required: self.example.is_some() }
    }
}

pub fn object(properties: Vec<Property>) -> Value {
    let required: Vec<_> = properties.iter().filter(|field| field.is_required).map(|field| field.name).collect();
    let properties = Value::from_iter(properties.into_iter().map(|field| (field.name, field.schema)));
    json!({"type": "object", "additionalProperties": false, "properties": properties, "required": required})
}

pub fn record<T: Table>() -> Format<T> {
    checked_record(|_, _, value| Some(value))
}

/// A map of a table's fields, which `check` then holds against each other.
pub fn checked_record<T: Table, U: 'static>(
    check: impl Fn(&mut Reader, &Fields<'_>, T) -> Option<U> + 'static,
) -> Format<U> {
    Format::new(object(T::properties()), move |reader, _, node| {
        let mut fields = reader.fields(node, T::NAMES)?;
        let value = T::read(reader, &mut fields);
        check(reader, &fields, value).filter(|_| fields.are_sound())
    })
}

/// A row is `"nameInYaml" => name_in_rust: Type = field;`, and its doc comment is the schema's description.
/// What stands under `derived` is not written in the config: the parser works it out, in place of the value given.
macro_rules! table {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $table:ident {
            $($(#[doc = $doc:literal])+ $name:literal => $member:ident: $type:ty = $field:expr;)+
        }
        $(derived { $($(#[$derived_meta:meta])* $derived:ident: $derived_type:ty = $start:expr;)+ })?
    ) => {
        $(#[$meta])*
        $visibility struct $table {
            $($(#[doc = $doc])+ pub $member: $type,)+
            $($($(#[$derived_meta])* pub $derived: $derived_type,)+)?
        }

        const _: () = {
            use $crate::config::format::{Fields, Property, Reader, Table};

            impl Table for $table {
                const NAMES: &'static [&'static str] = &[$($name),+];

                fn read(reader: &mut Reader, fields: &mut Fields<'_>) -> Self {
                    Self { $($member: $field.read(reader, fields, $name),)+ $($($derived: $start,)+)? }
                }

                fn properties() -> Vec<Property> {
                    vec![$($field.property($name, concat!($($doc),+))),+]
                }
            }

            impl Default for $table {
                fn default() -> Self {
                    Self { $($member: $field.into_default(),)+ $($($derived: $start,)+)? }
                }
            }
        };
    };
}

/// A [`table!`] of fields that are inherited. A row is `"name" => name: Type = format, default;`. It makes two
/// structs: one as written, where each field is optional, and one with each filled in.
macro_rules! settings {
    (
        $(#[$written_meta:meta])* pub struct $written:ident;
        $(#[$meta:meta])* pub struct $filled:ident {
            $($(#[doc = $doc:literal])+ $name:literal => $member:ident: $type:ty = $format:expr, $default:expr;)+
        }
    ) => {
        $crate::config::format::table! {
            $(#[$written_meta])*
            pub struct $written {
                $($(#[doc = $doc])+ $name => $member: Option<$type> = $format.optional();)+
            }
        }

        $(#[$meta])*
        pub struct $filled {
            $($(#[doc = $doc])+ pub $member: $type,)+
        }

        impl $filled {
            pub fn inherit(own: &$written, parent: &$written) -> Self {
                Self { $($member: own.$member.as_ref().or(parent.$member.as_ref()).cloned().unwrap_or($default),)+ }
            }
        }
    };
}

pub(crate) use {settings, table};
