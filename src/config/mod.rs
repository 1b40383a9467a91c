//! From ConfigMaps' text to one validated, compiled [`Snapshot`].

mod classify;
mod fields;
mod format;
pub mod manifests;
mod model;
mod namespace;
mod parse;
mod problem;
pub mod schema;
mod snapshot;
mod source;
mod store;

pub use fields::{AutoCordon, Cordon, GroupBy, Pause, SpreadRule, WorkloadRule};
pub use format::same_word;
pub use model::*;
pub use namespace::Namespace;
pub use parse::{Document, is_pool_field};
pub use problem::{Problem, ProblemKind};
pub use snapshot::{BUILT_IN_WORKLOADS, Pool, Snapshot};
pub use source::{Entry, Source};
pub use store::Store;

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
