//! From ConfigMaps' text to one validated, compiled [`Snapshot`].

pub mod manifests;
mod model;
mod namespace;
mod parse;
pub mod schema;
mod snapshot;
mod source;
mod store;

pub use model::{Cordon, Document, GroupBy, Mode, SpreadRule, Strategy, Strictness, WorkloadRule};
pub use namespace::Namespace;
pub use parse::same_word;
#[cfg(test)]
pub use parse::{CORDON_FIELDS, policy, pool, system};
pub use snapshot::{BUILT_IN_WORKLOADS, Pool, Snapshot, UNPOOLED};
pub use source::{Entry, Role, Source};
pub use store::{Problem, ProblemKind, Store};

/// A config that was read once, with the Namespaces that came with it.
#[derive(Debug)]
pub struct Config {
    pub snapshot: Snapshot,
    pub namespaces: std::collections::HashMap<String, Namespace>,
}

impl Config {
    pub fn namespace(&self, name: &str) -> &Namespace {
        self.namespaces.get(name).unwrap_or(&Namespace::PLAIN)
    }
}

impl FromIterator<manifests::Manifests> for Config {
    fn from_iter<I: IntoIterator<Item = manifests::Manifests>>(files: I) -> Self {
        let (sources, namespaces): (Vec<_>, Vec<_>) =
            files.into_iter().map(|file| (file.sources, file.namespaces)).unzip();
        Self {
            snapshot: Store::from_iter(sources.into_iter().flatten()).compile(),
            namespaces: namespaces.into_iter().flatten().collect(),
        }
    }
}
