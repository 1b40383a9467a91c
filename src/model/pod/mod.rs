//! The fields of a pod that bear on where it runs. Everything else is skipped unparsed.

mod oversize;
mod pod_affinity;
mod requests;
mod scheduling;
mod spec;
mod status;

use bounded_static::ToStatic;
use serde::Deserialize;

pub use self::oversize::{MAX_RULES_BYTES, Outline};
pub use self::pod_affinity::PodTerm;
pub use self::scheduling::{InclusionPolicy, NodeAffinity, NodeSelector, Preferred, Spread, Term, WhenUnsatisfiable};
pub use self::spec::Spec;
pub use self::status::Status;
use super::json::or_default;
use super::labels::keys;
use super::metadata::Metadata;

/// It borrows from its JSON, which is all that a review needs.
#[derive(Clone, Debug, Deserialize, ToStatic)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Pod<'a> {
    pub metadata: Metadata<'a>,
    pub spec: Spec<'a>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: Status<'a>,
}

/// A pod that outlives its JSON.
pub type OwnedPod = Pod<'static>;

/// An annotation that is longer holds a manifest or the like, which no rule matches on.
const MAX_KEPT_ANNOTATION: usize = 1024;

impl Pod<'_> {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.label(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotation(key)
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace_or_default()
    }

    /// `None` for a pod that waits for the scheduler.
    pub fn node(&self) -> Option<&str> {
        self.spec.node_name.if_set()
    }

    /// Without the bulky annotations of others.
    pub fn without_bulk(mut self) -> Self {
        if let Some(all) = &mut self.metadata.annotations {
            all.retain(|key, value| value.len() <= MAX_KEPT_ANNOTATION || key.starts_with(keys::PREFIX));
        }
        self
    }
}
