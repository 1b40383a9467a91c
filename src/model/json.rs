//! Serde helpers for JSON that was written by, or for, Go.

use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::text::{Scalar, Text};

/// The most entries that one list or map may have. Parsed, an entry can take fifty times the room of its text.
pub const MAX_ENTRIES: usize = 4096;

/// The most taints of a node or a NodePool, and the most rules or zones of a NodePool. Each is held against a pod's lists.
const MAX_COMPARED: usize = 256;

/// Reads `null` as the default, as Go does.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A string that a file written by hand may leave unquoted.
pub fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text<'de>, D::Error> {
    Scalar::deserialize(deserializer).map(|scalar| scalar.0)
}

pub fn too_many<E: de::Error>() -> E {
    E::custom(format_args!("it has more than {MAX_ENTRIES} entries"))
}

/// A list of up to [`MAX_COMPARED`] items.
pub fn few<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let all: Vec<T> = or_default(deserializer)?;
    check_few(all.len()).map(|()| all)
}

pub fn check_few<E: de::Error>(count: usize) -> Result<(), E> {
    if count > MAX_COMPARED {
        Err(E::custom(format_args!("a list has more than {MAX_COMPARED} entries")))
    } else {
        Ok(())
    }
}

/// An item of a list, of which only some are of interest.
pub trait Listed {
    fn is_kept(&self) -> bool {
        true
    }
}

/// The items of a list that are to be kept, up to [`MAX_ENTRIES`].
pub fn kept<'de, D: Deserializer<'de>, T: Deserialize<'de> + Listed>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct ListVisitor<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de> + Listed> Visitor<'de> for ListVisitor<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let mut all = Vec::new();
            while let Some(item) = items.next_element::<T>()? {
                all.extend(Some(item).filter(T::is_kept));
                if all.len() > MAX_ENTRIES {
                    return Err(too_many());
                }
            }
            Ok(all)
        }
    }

    deserializer.deserialize_any(ListVisitor(PhantomData))
}

/// A point in time. One that is missing or unreadable has no value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Time(pub Option<Timestamp>);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer).map(|text| Self(text.if_set().and_then(|text| text.parse().ok())))
    }
}

/// Lets a type that borrows nothing be a field of one that derives `ToStatic`.
macro_rules! borrows_nothing {
    ($name:ty) => {
        impl bounded_static::ToBoundedStatic for $name {
            type Static = Self;

            fn to_static(&self) -> Self {
                Clone::clone(self)
            }
        }

        impl bounded_static::IntoBoundedStatic for $name {
            type Static = Self;

            fn into_static(self) -> Self {
                self
            }
        }
    };
}

pub(super) use borrows_nothing;

borrows_nothing!(Time);

/// Whether a field is there at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Present(pub bool);

borrows_nothing!(Present);

impl Listed for Present {}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::<de::IgnoredAny>::deserialize(deserializer).map(|value| Self(value.is_some()))
    }
}
