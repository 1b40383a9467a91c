//! What a simulation finds. It serializes as `-o json` prints it.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::analysis::omissions::Omission;
use crate::model::quantity::Quantity;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// Without those that a what-if takes away.
    pub nodes: usize,
    pub lost_nodes: usize,
    /// The batch pods that were placed again.
    pub pods: usize,
    /// How many of them get other rules than they have now.
    pub changed: usize,
    /// How many of them the config, or a what-if, leaves without a node.
    pub stranded: usize,
    /// How many of them wait for a node that an autoscaler can add.
    pub waiting: usize,
    /// How many pods had a pin lifted. A gang's later pods go to the zone that was opened, and are not counted.
    pub lifted_pins: usize,
    pub pools: Vec<PoolForecast>,
    pub new_nodes: Vec<Waiting>,
    /// Every other pod that is left without a node, the stranded ones first.
    pub unplaced: Vec<Unplaced>,
    pub left_out: Vec<LeftOut>,
    /// Pools that have a ConfigMap and no pod here, so that nothing is known of their rules.
    pub unused_pools: Vec<String>,
    /// `None` where the cluster's own config is not known.
    pub omitted: Option<Vec<Omission>>,
    /// Whether the decisions were made with the cluster view.
    pub cluster_view: bool,
    pub pins: bool,
    /// How many NodePools were read.
    pub node_pools: usize,
    /// Karpenter made some of the nodes, and none of its NodePools was read.
    pub lacks_node_pools: bool,
    /// The ConfigMaps of the pauses that are in force.
    pub pauses: Vec<String>,
    /// The Kubernetes version whose scores are modelled.
    pub scheduler_version: &'static str,
}

/// Where the pods are in the snapshot, and where they would go. A new workload's pods are only in `after`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Change<T> {
    pub before: T,
    pub after: T,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolForecast {
    pub name: String,
    pub pods: usize,
    pub patched: usize,
    pub changed: usize,
    /// The other pods, by the reason that the decision gives.
    pub unchanged: Vec<Unchanged>,
    /// A pod that waits for a new node counts in that node's zone.
    pub zones: Vec<ZoneForecast>,
    /// The pods that wait for a new node, in a zone that the autoscaler will choose.
    pub any_zone: Usage,
    pub pending: Change<Usage>,
    pub gangs: Change<Gangs>,
}

#[derive(Debug, Serialize)]
pub struct Unchanged {
    pub reason: &'static str,
    pub message: String,
    pub pods: usize,
}

#[derive(Debug, Serialize)]
pub struct ZoneForecast {
    /// `None` for nodes with no zone label.
    pub zone: Option<String>,
    #[serde(flatten)]
    pub usage: Change<Usage>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub pods: usize,
    pub cpu: Quantity,
}

/// Gangs of two pods or more.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Gangs {
    pub total: usize,
    /// Those whose pods all have a node, in one zone.
    pub whole: usize,
}

/// Pods of one pool that wait for new nodes in one zone.
#[derive(Debug, Serialize)]
pub struct Waiting {
    pub pool: String,
    /// `None` if the autoscaler is free to choose among several.
    pub zone: Option<String>,
    #[serde(flatten)]
    pub by: AddedBy,
    /// As `namespace/name`.
    pub pods: Vec<String>,
}

/// What says that the node can be added.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "by", content = "nodePool", rename_all = "snake_case")]
pub enum AddedBy {
    NodePool(String),
    ClusterAutoscaler,
    /// The pool says `autoscaled: true`.
    Config,
    /// Karpenter made a node that could hold the pod.
    Guess,
}

/// Pods of one pool that have no node for the same reason.
#[derive(Debug, Serialize)]
pub struct Unplaced {
    pub pool: String,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// As `namespace/name`.
    pub pods: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It would fit but for the config or a what-if.
    Stranded,
    /// It runs, and still fits if pods stay where they may. Only placing everything afresh leaves it over.
    LeftOver,
    /// It does not fit without the config either.
    PendingAnyway,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub cause: Cause,
    /// The resource that the matching nodes have too little of.
    pub lacking: Option<String>,
    pub matching_nodes: usize,
    /// Nodes that match, and that a what-if takes away.
    pub lost_nodes: usize,
    /// `None` where no node at all would do.
    pub blame: Option<Blame>,
    /// Why no NodePool adds a node for the pod. `None` if there are no NodePools.
    pub no_growth: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoNodeMatches,
    /// Not even an empty one would hold the pod.
    NodesTooSmall,
    /// A matching node has room, but would make the skew too large.
    HardSpread,
    NodesFull,
}

/// The rule that keeps the pod off the last nodes that would do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Blame {
    pub rule: String,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Config,
    /// A taint that an earlier config tolerated, and this one does not.
    DroppedToleration,
    Pod,
    Taint,
}

/// Something in this snapshot that the model does not follow.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub what: Gap,
    pub pods: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    Volumes,
    AntiAffinity,
    HostPorts,
    DeviceClaims,
    OtherScheduler,
    CannotMove,
    Gated,
    NotBatch,
    Displaced,
    UnknownNode,
}

impl LeftOut {
    pub(super) fn list(gaps: BTreeMap<Gap, usize>) -> Vec<Self> {
        gaps.into_iter().map(|(what, pods)| Self { what, pods }).collect()
    }
}

/// Follows a count of pods.
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Volumes => "with a volume claim: placed as if volumes were in every zone",
            Self::AntiAffinity => "with required anti-affinity: placed without it",
            Self::HostPorts => "with a host port: placed as if it were free",
            Self::DeviceClaims => "with a resource claim: placed without it",
            Self::OtherScheduler => "for another scheduler: placed as kube-scheduler would",
            Self::CannotMove => "tied to nodes or to other pods: not placed again",
            Self::Gated => "behind a scheduling gate: not placed",
            Self::NotBatch => "of new workloads that are not batch work: not placed",
            Self::Displaced => "on lost nodes, and not batch work: not placed again",
            Self::UnknownNode => "on nodes that are not in the snapshot: ignored",
        })
    }
}
