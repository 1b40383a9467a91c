//! Why a pod can be waiting, and what the scheduler says of it.

use serde::Serialize;

use crate::model::pod::Pod;

/// What kube-scheduler says of a node that a fence closes to the pod.
pub const FENCED: &str = "didn't satisfy existing pods anti-affinity rules";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Without what zonespread added, it would have a node, or one to wait for.
    OurRules,
    /// A fence that should have gone keeps it out of some zone.
    StaleFence,
    /// The autoscaler counts on nodes that have not become Ready in time, and so adds no others.
    NodesNotReady,
    /// A node has room, and the scheduler has not tried the pod again since its pin was lifted.
    NotRetried,
    /// Its pin holds it, and ends by itself.
    Pin,
    /// Its pin holds it, and no other zone could take it either.
    NoBetterZone,
    /// It must go where another pod is, or onto a node that it names.
    Follower,
    /// A node is on its way, or an autoscaler can add one.
    NewNode,
    /// A node seems to have room, so it may be a volume or the like. Or the nodes were not read.
    Unknown,
    PendingAnyway,
}

pub fn refusal<'p>(pod: &'p Pod<'_>) -> Option<&'p str> {
    pod.status.scheduled()?.message.if_set()
}
