//! What the view is told.

use strum::IntoStaticStr;

use super::{HomeLease, Key, PodInfo, key};
use crate::model::node::Node;
use crate::model::volume::{Claim, Volume};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Node,
    Pod,
    #[strum(serialize = "claim")]
    VolumeClaim,
    Volume,
    Lease,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Node, Self::Pod, Self::VolumeClaim, Self::Volume, Self::Lease];
}

/// An object as it now stands, or its end.
#[derive(Clone, Debug)]
pub enum Event {
    Node(Node),
    Pod(PodInfo),
    VolumeClaim(Claim),
    Volume(Volume),
    Lease(HomeLease),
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
