//! Reads one ConfigMap's text, and reports every fault in it at once.

mod hints;
mod pool;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::hints::is_pool_field;
use super::fields::{Cordon, Pause, Policy, PoolConfig, SystemConfig};
use super::format::{Fields, Reader, Table};
use super::model::Role;
use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::manifest::yaml::{self, Node};
use crate::model::labels::{Operator, Requirement, keys};

/// One ConfigMap's config, as its author wrote it.
#[derive(Clone, Debug)]
pub enum Document {
    System(Arc<SystemConfig>),
    Pool(Arc<PoolConfig>),
    Cordon(Arc<Cordon>),
    Pause(Arc<Pause>),
}

pub fn document(role: &Role, name: &str, text: &str) -> Result<Document, Vec<Diagnostic>> {
    let mut reader = Reader::new(hints::VOCABULARY);
    let root = root(&mut reader, text).map_err(|fault| vec![fault])?;
    let own: &[&[&str]] = match role {
        Role::System => &[Policy::NAMES, SystemConfig::NAMES],
        Role::Pool(_) => &[Policy::NAMES, PoolConfig::NAMES],
        Role::Cordon => &[Cordon::NAMES],
        Role::Pause => &[Pause::NAMES],
    };
    let known = [&["version"][..], &own.concat()].concat();
    let fields = match &root {
        Some(root) => reader.fields(root, &known),
        None => Some(Fields::empty(Position::START)),
    };
    let document = fields.map(|mut fields| read(&mut reader, &mut fields, role, name));
    reader.finish(document)
}

fn read(reader: &mut Reader, fields: &mut Fields<'_>, role: &Role, name: &str) -> Document {
    if let Some(version) = fields.get("version").filter(|version| version.text() != Some("1")) {
        let message = format!("format version {} is not known", version.describe());
        reader.fail::<()>(version, message, "this release reads `version: 1`");
    }
    match role {
        Role::System => {
            let policy = Policy::read(reader, fields);
            Document::System(Arc::new(SystemConfig { policy, ..SystemConfig::read(reader, fields) }))
        }
        Role::Pool(_) => Document::Pool(Arc::new(pool::read(reader, fields))),
        Role::Pause => Document::Pause(Arc::new(Pause { name: name.into(), ..Pause::read(reader, fields) })),
        Role::Cordon => {
            let cordon = Cordon::read(reader, fields);
            let rule = Requirement::new(keys::ZONE, Operator::NotIn, [cordon.zone.clone()]);
            Document::Cordon(Arc::new(Cordon { name: name.into(), rule, ..cordon }))
        }
    }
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
