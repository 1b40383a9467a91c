//! Reads one ConfigMap's text, and reports every fault in it at once.
//!
//! A function here returns `None` only after it has noted a fault, and any fault discards the whole result.

pub mod policy;
pub mod pool;
mod reader;
pub mod system;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::reader::same_word;
use self::reader::{Fields, Reader};
use super::source::Role;
use super::{Cordon, Document};
use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::manifest::yaml::{self, Node};
use crate::model::labels::{Operator, Requirement, keys};

pub const CORDON_FIELDS: &[&str] = &["zone", "until", "pools", "force", "reason"];

pub fn document(role: &Role, name: &str, text: &str) -> Result<Document, Vec<Diagnostic>> {
    let mut reader = Reader::default();
    let root = root(&mut reader, text).map_err(|fault| vec![fault])?;
    let own: &[&[&str]] = match role {
        Role::System => &[policy::FIELDS, system::FIELDS],
        Role::Pool(_) => &[policy::FIELDS, pool::FIELDS],
        Role::Cordon => &[CORDON_FIELDS],
    };
    let known = [&["version"][..], &own.concat()].concat();
    let fields = match &root {
        Some(root) => reader.fields(root, &known),
        None => Some(Fields::empty(Position::START)),
    };
    let document = fields.and_then(|fields| {
        if let Some(version) = fields.get("version").filter(|version| version.text() != Some("1")) {
            let message = format!("format version {} is not known", version.describe());
            reader.fail::<()>(version, message, "this release reads `version: 1`");
        }
        Some(match role {
            Role::System => Document::System(Arc::new(system::read(&mut reader, &fields))),
            Role::Pool(_) => Document::Pool(Arc::new(pool::read(&mut reader, &fields))),
            Role::Cordon => Document::Cordon(Arc::new(cordon(&mut reader, &fields, name)?)),
        })
    });
    reader.finish(document)
}

/// The text's one document. An empty text has none, and means the defaults.
fn root(reader: &mut Reader, text: &str) -> Result<Option<Node>, Diagnostic> {
    let mut documents = yaml::documents(text);
    let Some(first) = documents.next().transpose()? else { return Ok(None) };
    first.faults.into_iter().for_each(|fault| reader.note(fault));
    if let Some(second) = documents.next().transpose()? {
        reader.fail::<()>(&second.root, "a second document starts here", "remove the `---`");
    }
    Ok(Some(first.root))
}

/// Where a field that is out of place belongs.
fn home_of(is_field: impl Fn(&[&str]) -> bool) -> Option<&'static str> {
    let homes = [
        (policy::FIELDS, "the top level of a system or pool ConfigMap"),
        (system::FIELDS, "the system ConfigMap"),
        (pool::FIELDS, "the top level of a pool ConfigMap"),
        (CORDON_FIELDS, "a cordon ConfigMap"),
        (policy::SPREAD_FIELDS, "an entry of `spread`"),
    ];
    homes.into_iter().find(|(fields, _)| is_field(fields)).map(|(_, home)| home)
}

fn cordon(reader: &mut Reader, fields: &Fields<'_>, name: &str) -> Option<Cordon> {
    let zone = reader.require(fields, "zone", "zone: us-west-2b").and_then(|node| reader.name(node, "zone"));
    let until = reader.filled(fields, "until").and_then(|node| {
        let parsed = reader.text(node)?.parse().ok();
        parsed.or_else(|| {
            let message = format!("{} is not a time with a UTC offset", node.describe());
            reader.fail(node, message, "write it like 2027-01-01T12:00:00Z")
        })
    });
    let pools = reader.filled(fields, "pools").map(|node| reader.some(node, |reader, item| reader.name(item, "pool")));
    let force = fields.get("force").and_then(|node| reader.boolean(node)).unwrap_or(false);
    let reason = fields.get("reason").and_then(|node| reader.text(node)).map(Into::into);
    let zone = zone?;
    let rule = Requirement::new(keys::ZONE, Operator::NotIn, [zone.clone()]);
    Some(Cordon { name: name.into(), zone, until, pools, force, reason, rule })
}

/// Drops repeats, and keeps the order.
fn unique(mut words: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    words.retain(|word| seen.insert(word.clone()));
    words
}
