//! The snapshot in the form that the scheduling loop uses. It is built once, and every run reads it.

use std::sync::Arc;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::ids::Id;
use super::room::Request;
use super::rules::Compiler;
use crate::placement::Outcome;
use crate::view::{Growth, Shape};

pub struct World<'a> {
    pub compiler: Compiler<'a>,
    pub requests: IndexSet<Request>,
    pub has_autoscaler: bool,
    /// Empty without an autoscaler.
    pub needs: IndexSet<Needs>,
    pub pools: IndexSet<String>,
    /// The pools whose settings some queued pod follows, as its own or as a guest.
    pub tried_pools: IndexSet<String>,
    /// Pods that stay where they are.
    pub fixed: Vec<(Load, usize)>,
    /// Batch pods, in the order in which they are placed.
    pub queue: Vec<QueuedPod>,
}

/// What a pod adds to the node that it is on.
#[derive(Clone, Copy)]
pub struct Load {
    pub request: Id,
    /// Its namespace and labels. `None` for a pod that is being deleted, which spread does not count.
    pub identity: Option<Id>,
}

pub struct QueuedPod {
    pub name: String,
    pub origin: Origin,
    pub pool: Id,
    /// Its run, if that is a gang.
    pub gang: Option<u64>,
    pub outcome: Outcome,
    /// Whether its rules would be other than they are.
    pub is_changed: bool,
    pub load: Load,
    /// Its plan under the proposed config.
    pub plan: Id,
    /// Its plan with no rule of any config but the tolerations.
    pub relaxed: Id,
    pub before: Before,
    /// The node that it runs on, if its present rules would still let it onto that node.
    pub current_node: Option<usize>,
    pub priority: i32,
    pub created: Option<Timestamp>,
    pub needs: Option<Id>,
    /// Set once it is known to wait for an autoscaler. No run then puts it on a node that exists.
    pub new_node: Option<NewNode>,
    /// Its zone could not take it, so its pin was lifted.
    pub is_pin_lifted: bool,
}

/// What a pod asks of a node that does not exist yet.
#[derive(PartialEq, Eq, Hash)]
pub struct Needs {
    pub shape: Arc<Shape>,
    /// With no rule of the config but the tolerations.
    pub relaxed: Arc<Shape>,
    /// The pool whose settings it follows.
    pub pool: String,
    /// The zone that was chosen for it.
    pub zone: Option<Arc<str>>,
}

pub struct NewNode {
    /// `None` if the autoscaler is free to choose among several.
    pub zone: Option<Arc<str>>,
    pub growth: Growth,
}

/// An index into the snapshot's pods, or into the new workloads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Stored(usize),
    New(usize),
}

/// Where a pod is in the snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Before {
    On(usize),
    Pending,
    New,
}

impl Before {
    pub fn node(self) -> Option<usize> {
        match self {
            Self::On(node) => Some(node),
            Self::Pending | Self::New => None,
        }
    }
}
