//! A value's format, and what a field of that format means when it is left out.

use serde_json::Value;

use super::reader::{Fields, Reader};
use crate::manifest::diagnostic::Diagnostic;
use crate::manifest::yaml::Node;

/// Its second argument is the field's name, for messages.
type Read<T> = dyn Fn(&mut Reader, &str, &Node) -> Option<T>;

pub struct Format<T> {
    pub schema: Value,
    read: Box<Read<T>>,
}

pub struct Field<T> {
    pub format: Format<T>,
    default: T,
    /// Only a required field has one.
    pub example: Option<&'static str>,
    may_be_blank: bool,
}

pub fn merged(mut schema: Value, more: &Value) -> Value {
    json_patch::merge(&mut schema, more);
    schema
}

impl<T: 'static> Format<T> {
    pub fn new(schema: Value, read: impl Fn(&mut Reader, &str, &Node) -> Option<T> + 'static) -> Self {
        Self { schema, read: Box::new(read) }
    }

    pub fn read(&self, reader: &mut Reader, name: &str, node: &Node) -> Option<T> {
        (self.read)(reader, name, node)
    }

    pub fn map<U: 'static>(self, convert: impl Fn(T) -> U + 'static) -> Format<U> {
        self.and_then(move |_, _, value| Some(convert(value)))
    }

    pub fn and_then<U: 'static>(self, check: impl Fn(&mut Reader, &Node, T) -> Option<U> + 'static) -> Format<U> {
        Format::new(self.schema, move |reader, name, node| {
            (self.read)(reader, name, node).and_then(|value| check(reader, node, value))
        })
    }

    /// Messages call the value this, rather than by its field's name.
    pub fn called(self, what: &'static str) -> Self {
        Self::new(self.schema, move |reader, _, node| (self.read)(reader, what, node))
    }

    /// For a list or map of rules, whose length is limited.
    pub fn short(self) -> Self {
        Self::new(self.schema, move |reader, name, node| {
            reader.is_short(node).then(|| (self.read)(reader, name, node))?
        })
    }

    pub fn with_schema(self, schema: Value) -> Self {
        Self { schema, ..self }
    }

    pub fn or(self, default: T) -> Field<T> {
        Field { format: self, default, example: None, may_be_blank: true }
    }

    pub fn optional(self) -> Field<Option<T>> {
        self.map(Some).or(None)
    }
}

impl<T: Default + 'static> Format<T> {
    pub fn or_default(self) -> Field<T> {
        self.or(T::default())
    }

    /// As in Kubernetes' own types, where `""` is the same as leaving the field out.
    pub fn or_empty(self) -> Field<T> {
        let read = move |reader: &mut Reader, name: &str, node: &Node| match node.text() {
            Some("") => Some(T::default()),
            _ => (self.read)(reader, name, node),
        };
        Self::new(self.schema, read).or_default()
    }

    pub fn required(self, example: &'static str) -> Field<T> {
        Field { example: Some(example), ..self.or_default() }
    }
}

impl<T: 'static> Field<T> {
    /// For a field whose absence widens what it governs. Left blank, it is more likely a list whose items were
    /// commented out, or a template that came out empty. An explicit `null` is taken at its word.
    pub fn never_blank(self) -> Self {
        Self { may_be_blank: false, ..self }
    }

    pub fn into_default(self) -> T {
        self.default
    }

    /// After a fault it gives the default, so that the other fields can still be checked.
    pub fn read(self, reader: &mut Reader, fields: &mut Fields<'_>, name: &'static str) -> T {
        let faults_before = reader.fault_count();
        let value = fields.get(name).and_then(|node| self.format.read(reader, name, node));
        if let Some(example) = self.example.filter(|_| fields.get(name).is_none()) {
            let help = format!("add it: `{name}: {example}`");
            reader.note(Diagnostic::new(fields.at, format!("`{name}` is missing")).help(help));
        }
        if let Some(node) = fields.blank(name).filter(|_| !self.may_be_blank) {
            reader.fail::<()>(node, format!("`{name}` is empty"), "give a value, or remove the field");
        }
        if reader.fault_count() > faults_before {
            fields.mark_faulty(name);
        }
        value.unwrap_or(self.default)
    }
}
