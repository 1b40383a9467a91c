//! The few fields of a pod that a decision reads, borrowed from its JSON.
//!
//! Everything else is skipped unparsed. Where a patch must know whether a parent exists, the field is an `Option`.

mod metadata;
mod scheduling;
mod spec;

use serde::Deserialize;

pub use metadata::{Annotation, Labels, Metadata};
pub use scheduling::{Effect, NodeAffinity, Preferred, Spread, TaintsPolicy, Term, Toleration, WhenUnsatisfiable};
pub use spec::Spec;

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Pod<'a> {
    pub metadata: Metadata<'a>,
    pub spec: Spec<'a>,
}

impl Pod<'_> {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key)
    }

    pub fn annotation(&self, which: Annotation) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(which)
    }
}
