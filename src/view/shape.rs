//! What a pod asks of a node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::config::Pool;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::node_rules::NodeRules;
use crate::model::pod::{Pod, Spec, Spread, Term};
use crate::model::resources::Resources;

/// An Elastic Fabric Adapter, whose traffic cannot leave its zone.
pub const EFA: &str = "vpc.amazonaws.com/efa";

/// Pods of one shape fit the same nodes, and share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rules: Arc<NodeRules<'static>>,
    pub requests: Resources,
    /// The room of placeholder pods is free for it.
    pub preempts: bool,
    /// Its anti-affinity allows no pod like it on its node.
    pub is_alone: bool,
}

impl Shape {
    /// A new shape is matched against every node while other reviews wait.
    pub const MAX_RULES_SIZE: usize = 2_000;

    pub fn new(rules: NodeRules<'static>, pod: &Pod<'_>) -> Self {
        let is_alone =
            pod.spec.own_anti_affinity().any(|term| &*term.topology_key == keys::HOSTNAME && term.selects(pod));
        Self { rules: Arc::new(rules), requests: pod.requests(), preempts: pod.spec.preempts_placeholders(), is_alone }
    }

    /// That of a member of the pool which asks for nothing itself.
    pub fn of_pool(pool: &Pool) -> Self {
        let term = Term { match_expressions: [&pool.zone_rules[..], &pool.node_rules].concat(), ..Term::default() };
        let terms = (!term.is_empty()).then(|| vec![term]);
        let rules = NodeRules { terms, tolerations: pool.own.tolerations.clone(), ..NodeRules::default() };
        Self { rules: Arc::new(rules), requests: Resources::default().shared_by(1), preempts: true, is_alone: false }
    }

    /// How many such pods fit in what the node has left.
    pub fn room(&self, node: &Node, requested: &Resources) -> i64 {
        self.requests.room(&node.allocatable, requested).min(if self.is_alone { 1 } else { i32::MAX.into() })
    }

    pub fn fits_when_empty(&self, node: &Node) -> bool {
        self.requests.lacking(&node.allocatable, &Resources::default()).is_none()
    }

    /// Whether a gang of such pods cannot work across zones.
    pub fn needs_one_zone(&self) -> bool {
        self.requests.get(EFA) > Some(0)
    }

    /// Whether any machine on sale could hold it. No autoscaler grows a zone for a pod of 10,000 CPUs.
    pub fn is_plausible(&self) -> bool {
        let [millicores, bytes] = self.requests.cpu_and_memory();
        let is_few = |device| self.requests.get(device).is_some_and(|count| count <= 1 << 20);
        millicores <= 1_000_000 && bytes <= 32 << 40 && self.requests.devices().all(is_few)
    }
}

/// The set of a pod's features that could keep it off a node which its shape fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unmodelled(u8);

impl Unmodelled {
    pub fn of(spec: &Spec<'_>) -> Self {
        let features = [
            spec.has_another_scheduler(),
            spec.follows_other_pods(),
            spec.anti_affinity_keys().next().is_some(),
            spec.spread.iter().any(Spread::is_hard),
            spec.has_host_port(),
            spec.has_resource_claim(),
            spec.has_claim(),
        ];
        Self(features.into_iter().fold(0, |bits, has| bits << 1 | u8::from(has)))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}
