//! The few facts that the view keeps of a pod.

use std::sync::Arc;

use super::gang_size::GangSize;
use super::{Key, key};
use crate::config::Pool;
use crate::model::node::Node;
use crate::model::node_rules::NodeRules;
use crate::model::pod::{Pod, Spec, Spread, Term};
use crate::model::resources::Resources;

/// What a pod asks of a node. Pods of one shape fit the same nodes, and share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rules: Arc<NodeRules<'static>>,
    pub requests: Resources,
    /// The room of placeholder pods is free for it.
    pub preempts: bool,
}

impl Shape {
    /// A new shape is matched against every node while other reviews wait.
    pub const MAX_RULES_SIZE: usize = 2_000;

    pub fn new(rules: NodeRules<'static>, pod: &Pod<'_>) -> Self {
        Self { rules: Arc::new(rules), requests: pod.requests(), preempts: pod.spec.preempts_placeholders() }
    }

    /// That of a member of the pool which asks for nothing itself.
    pub fn of_pool(pool: &Pool) -> Self {
        let term = Term { match_expressions: [&pool.zone_rules[..], &pool.node_rules].concat(), ..Term::default() };
        let terms = (!term.is_empty()).then(|| vec![term]);
        let rules = NodeRules { terms, tolerations: pool.own.tolerations.clone(), ..NodeRules::default() };
        Self { rules: Arc::new(rules), requests: Resources::default().shared_by(1), preempts: true }
    }

    pub fn fits_when_empty(&self, node: &Node) -> bool {
        self.requests.lacking(&node.allocatable, &Resources::default()).is_none()
    }

    /// Whether any machine on sale could hold it. No autoscaler grows a zone for a pod of 10,000 CPUs.
    pub fn is_plausible(&self) -> bool {
        let [millicores, bytes] = self.requests.cpu_and_memory();
        let is_few = |device| self.requests.get(device).is_some_and(|count| count <= 1 << 20);
        millicores <= 1_000_000 && bytes <= 32 << 40 && self.requests.devices().all(is_few)
    }
}

/// The set of a pod's features that could keep it off a node which its shape fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unmodelled(u8);

impl Unmodelled {
    pub fn of(spec: &Spec<'_>) -> Self {
        let features = [
            spec.anti_affinity_keys().next().is_some(),
            spec.spread.iter().any(Spread::is_hard),
            spec.has_host_port(),
            spec.has_resource_claim(),
            spec.has_claim(),
        ];
        Self(features.into_iter().fold(0, |bits, has| bits << 1 | u8::from(has)))
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The scheduler does not look at it yet.
    Gated,
    Waiting,
    /// Bound and Pending, with what the kubelet says of its sandbox.
    Starting {
        has_sandbox: Option<bool>,
    },
    Running,
    /// Also a pod that is being deleted before it got a node.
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
    pub unmodelled: Unmodelled,
    /// It has a negative priority and is not batch work: it only keeps room for others.
    pub is_placeholder: bool,
    pub node: Option<Key>,
    /// The node on which the scheduler keeps room for it, while it preempts.
    pub nominated: Option<Key>,
    /// The pool whose label it carries. An unbound pod has none that it may not use.
    pub pool: Option<Arc<str>>,
    /// The run or the owner that it votes with on its zone's health. `None` if its author tied or drew it there.
    pub voter: Option<u64>,
    pub batch: Option<Box<Batch>>,
    pub held_to_zone: Option<Box<HeldToZone>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    pub run: u64,
    /// The key of its namespace and its workload's name.
    pub workload: Key,
    pub is_gang: bool,
    pub is_patched: bool,
    /// The id in its record.
    pub admission: Option<u64>,
    /// The zone that we chose.
    pub zone: Option<Arc<str>>,
    /// The size of its gang, if the zone is its home.
    pub gang_size: Option<GangSize>,
    /// Its volume claims, if it is in a gang.
    pub claims: Box<[Key]>,
    pub missed: Option<Box<Missed>>,
}

/// A pod with no node, which we pinned to a zone, or whose zone we required.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeldToZone {
    pub zone: Arc<str>,
    /// `None` if the zone is required.
    pub pin: Option<Pin>,
    /// The pool whose settings it follows: its own, or its host.
    pub governed_by: Arc<str>,
    /// The zones whose cordons we required of it. They stay closed to it when the cordons end.
    pub excluded_zones: Box<[Arc<str>]>,
    pub has_another_scheduler: bool,
    pub is_unschedulable: bool,
}

/// The labels of a pinned pod, besides its zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin {
    pub slot: i64,
    pub cohort: u64,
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

    /// When it began to wait for the scheduler: at its creation, or when its gate was lifted.
    pub fn waiting_since(&self) -> i64 {
        self.created.max(self.bound)
    }

    /// Its run, if that may have a home.
    pub(super) fn homed_run(&self) -> Option<&Batch> {
        self.batch.as_deref().filter(|batch| batch.is_gang || batch.gang_size.is_some())
    }

    /// For a gated pod with a chosen zone, the key of its namespace, its pool and that zone.
    pub(super) fn gated_under(&self) -> Option<Key> {
        if self.phase == Phase::Gated {
            Some(key([&self.namespace, self.pool.as_ref()?, self.chosen_zone()?]))
        } else {
            None
        }
    }
}
