//! What the config's [tables](super::fields) are made of. A [`Format`] both reads a value and gives its JSON Schema,
//! so the two cannot drift apart.
//!
//! Reading gives `None` only after it has noted a fault, and any fault discards the whole result.

mod combinators;
mod reader;
mod table;
mod value;

pub use self::combinators::*;
pub use self::reader::{Fields, Reader, Vocabulary, same_word};
pub(super) use self::table::{Property, Table, checked_record, object, record, settings, table};
pub use self::value::{Format, merged};
