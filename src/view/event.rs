//! What the view is told.

use strum::IntoStaticStr;

use super::{HomeLease, Key, PodInfo, key};
use crate::model::autoscaler::{Autoscaler, AutoscalerStatus, Refusal};
use crate::model::node::Node;
use crate::model::node_claim::NodeClaim;
use crate::model::node_pool::{NodeClass, NodePool};
use crate::model::quota::Quota;
use crate::model::volume::{Claim, StorageClass, Volume};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Node,
    Pod,
    #[strum(serialize = "claim")]
    VolumeClaim,
    Volume,
    Lease,
    NodePool,
    NodeClaim,
    Ec2NodeClass,
    AutoModeNodeClass,
    StorageClass,
    Quota,
    KarpenterEvent,
    ClusterAutoscalerEvent,
    ClusterAutoscalerStatus,
}

impl Kind {
    pub const ALL: [Self; 14] = [
        Self::Node,
        Self::Pod,
        Self::VolumeClaim,
        Self::Volume,
        Self::Lease,
        Self::NodePool,
        Self::NodeClaim,
        Self::Ec2NodeClass,
        Self::AutoModeNodeClass,
        Self::StorageClass,
        Self::Quota,
        Self::KarpenterEvent,
        Self::ClusterAutoscalerEvent,
        Self::ClusterAutoscalerStatus,
    ];
    pub const KARPENTERS: [Self; 4] = [Self::NodePool, Self::NodeClaim, Self::Ec2NodeClass, Self::AutoModeNodeClass];

    /// A kind that a cluster may lack or forbid. The view works without it.
    pub fn is_optional(self) -> bool {
        !matches!(self, Self::Node | Self::Pod | Self::VolumeClaim | Self::Volume | Self::Lease)
    }

    pub fn of_refusals(by: Autoscaler) -> Self {
        match by {
            Autoscaler::Karpenter => Self::KarpenterEvent,
            Autoscaler::ClusterAutoscaler => Self::ClusterAutoscalerEvent,
        }
    }
}

/// What the view keeps an autoscaler's refusal of a pod under.
pub fn refusal_key(pod: Key, by: Autoscaler) -> Key {
    if by == Autoscaler::Karpenter { pod } else { !pod }
}

/// An object as it now stands, or its end.
#[derive(Clone, Debug)]
pub enum Event {
    Node(Node),
    Pod(PodInfo),
    VolumeClaim(Claim),
    Volume(Volume),
    Lease(HomeLease),
    NodePool(Box<NodePool>),
    NodeClaim(Box<NodeClaim>),
    /// Of either kind.
    NodeClass(Kind, NodeClass),
    StorageClass(StorageClass),
    Quota(Quota),
    Refusal(Refusal),
    ClusterAutoscalerStatus(AutoscalerStatus),
    Gone(Kind, Key),
}

impl Event {
    pub fn subject(&self) -> (Kind, Key) {
        match self {
            Self::Node(node) => (Kind::Node, key([&node.name])),
            Self::Pod(pod) => (Kind::Pod, pod.key),
            Self::VolumeClaim(claim) => (Kind::VolumeClaim, key([&claim.namespace, &claim.name])),
            Self::Volume(volume) => (Kind::Volume, key([&volume.name])),
            Self::Lease(lease) => (Kind::Lease, lease.run),
            Self::NodePool(pool) => (Kind::NodePool, key([&pool.name])),
            Self::NodeClaim(claim) => (Kind::NodeClaim, key([&claim.node.name])),
            Self::NodeClass(kind, class) => (*kind, key([&class.name])),
            Self::StorageClass(class) => (Kind::StorageClass, key([&class.name])),
            Self::Quota(quota) => (Kind::Quota, key([&quota.namespace, &quota.name])),
            Self::Refusal(own) => (Kind::of_refusals(own.by), refusal_key(key([&own.pod_uid]), own.by)),
            Self::ClusterAutoscalerStatus(_) => (Kind::ClusterAutoscalerStatus, key([AutoscalerStatus::NAME])),
            Self::Gone(kind, key) => (*kind, *key),
        }
    }
}

/// Ordered by how much it says of the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blindness {
    NotSynced,
    Stale,
    Forbidden,
}

impl Blindness {
    pub const ALL: [Self; 3] = [Self::NotSynced, Self::Stale, Self::Forbidden];
}
