//! The few facts that the view keeps of a pod.

use std::sync::Arc;

use super::Key;
use crate::model::node_rules::NodeRules;
use crate::model::resources::Resources;

/// What a pod asks of a node. Pods of one shape fit the same nodes, and share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rules: Arc<NodeRules<'static>>,
    pub requests: Resources,
}

impl Shape {
    /// A new shape is held against every node while other reviews wait.
    pub const MAX_RULES_SIZE: usize = 2_000;

    /// Whether any machine on sale could hold it. No autoscaler grows a zone for a pod of 10,000 CPUs.
    pub fn is_plausible(&self) -> bool {
        let [millicores, bytes] = self.requests.cpu_and_memory();
        let is_few = |device| self.requests.get(device).is_some_and(|count| count <= 1 << 20);
        millicores <= 1_000_000 && bytes <= 32 << 40 && self.requests.devices().all(is_few)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Unbound, and gated or being deleted: the scheduler does not look at it.
    Held,
    Waiting,
    /// Bound and Pending, with what the kubelet says of its sandbox.
    Starting {
        has_sandbox: Option<bool>,
    },
    Running,
    Finished,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodInfo {
    pub key: Key,
    pub namespace: Arc<str>,
    /// In seconds since 1970, as `bound` is.
    pub created: i64,
    /// For an unbound pod, when it began to wait for the scheduler.
    pub bound: i64,
    pub phase: Phase,
    /// Without the cordons and the chosen zone that we required of it.
    pub shape: Arc<Shape>,
    pub node: Option<Key>,
    /// The pool whose label it carries. An unbound pod has none that it may not use.
    pub pool: Option<Arc<str>>,
    /// The run or the owner that it votes with on its zone's health. `None` if its author tied or drew it there.
    pub voter: Option<u64>,
    pub batch: Option<Box<Batch>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    pub run: u64,
    pub is_gang: bool,
    pub is_patched: bool,
    /// The id in its record.
    pub admission: Option<u64>,
    /// The zone that we chose.
    pub zone: Option<Arc<str>>,
    /// Whether we required that zone.
    pub is_required: bool,
    /// The size of its gang, if the zone is its home.
    pub gang_size: Option<u32>,
    pub claims: Box<[Key]>,
    pub missed: Option<Box<Missed>>,
}

/// A pod with no record, which would gain something if zonespread were enabled for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missed {
    pub pool: Arc<str>,
    /// The pool whose settings it follows: its own, or its host.
    pub governed_by: Arc<str>,
    /// What its own flag says.
    pub flag: Option<bool>,
}

impl PodInfo {
    pub fn chosen_zone(&self) -> Option<&Arc<str>> {
        self.batch.as_ref()?.zone.as_ref()
    }

    /// Its run, if that may have a home.
    pub(super) fn homed_run(&self) -> Option<u64> {
        self.batch.as_ref().filter(|batch| batch.is_gang || batch.gang_size.is_some()).map(|batch| batch.run)
    }
}
