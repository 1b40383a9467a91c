//! One node, and whether it can take pods.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Key;
use super::names::Names;
use crate::model::labels::keys;
use crate::model::node::{Node, Readiness};
use crate::model::resources::Resources;
use crate::model::taint::Taint;
use crate::model::text::Text;

/// Karpenter and Cluster Autoscaler both give up on a node that has not come up after this long.
const ARRIVAL_SECONDS: i64 = 900;
/// The scheduler backs off for up to ten seconds, so a waiting pod may not have been tried on a node that is this new.
const NEW_SECONDS: i64 = 20;
const INITIALIZED: &str = "karpenter.sh/initialized";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Ready,
    Arriving,
    Leaving,
    Down,
}

#[derive(Debug, PartialEq)]
pub struct NodeInfo {
    pub key: Key,
    /// An arriving node is as it will be: without its startup taints, and with all its resources.
    pub node: Node,
    pub state: NodeState,
    pub is_schedulable: bool,
    /// It stands for a NodeClaim that has no Node object yet.
    pub is_only_claimed: bool,
    /// The same for nodes that differ only in their names and sizes. A pod's rules are matched once for each class.
    pub(super) class: u64,
    /// Of its hostname label, which need not be its name.
    pub(super) host: Option<Key>,
    /// When it stops being arriving or new, unless an event comes first. `None` for a node that is neither.
    pub(super) new_until: Option<i64>,
    /// When it was created, if it has yet to come up. Karpenter counts such a node as room for ever.
    pub starting_since: Option<i64>,
    pub(super) is_karpenters: bool,
    /// Karpenter removes it within minutes, once it is empty.
    pub goes_when_empty: bool,
    /// Its real taints and resources, if `node` has others.
    received: Option<Box<(Vec<Taint<'static>>, Resources)>>,
}

/// What Karpenter's objects say about a node.
#[derive(Default)]
pub(super) struct Expected<'a> {
    pub startup_taints: [&'a [Taint<'static>]; 2],
    /// That of its NodeClaim, while that is in flight. A device plugin reports its GPUs only after the node is Ready.
    pub allocatable: Option<&'a Resources>,
    pub is_kept_when_empty: bool,
}

impl NodeInfo {
    pub(super) fn new(
        key: Key,
        mut node: Node,
        expected: &Expected<'_>,
        before: Option<&Self>,
        now: i64,
        names: &mut Names,
    ) -> Self {
        let mut share = |text| Text::Shared(names.text(text));
        let mut labels = Vec::from_iter(node.labels.iter().map(|(key, value)| (share(key), share(value))));
        labels.shrink_to_fit();
        node.labels = labels.into_iter().collect();

        let is_initialized = node.label(INITIALIZED).is_some();
        let claimed = if is_initialized { None } else { expected.allocatable };
        let is_startup = |taint: &Taint<'_>| {
            let mut listed = expected.startup_taints.iter().copied().flatten();
            taint.is_for_arrival() || !is_initialized && listed.any(|own| own.key == taint.key)
        };
        let lacks_devices = |claimed: &Resources| claimed.devices().any(|name| node.allocatable.get(name) <= Some(0));
        let is_starting = match node.readiness {
            Readiness::NotYet => true,
            Readiness::NotReady => claimed.is_some(),
            // The node controller takes this taint off a moment after the node is first Ready.
            Readiness::Ready => !is_initialized && node.taints.iter().any(Taint::is_not_ready),
        } || node.taints.iter().any(is_startup)
            || claimed.is_some_and(lacks_devices);
        let deadline = node.created.map_or(i64::MIN, |created| created.as_second() + ARRIVAL_SECONDS);
        let state = match node.readiness {
            _ if node.is_leaving() => NodeState::Leaving,
            _ if is_starting && deadline > now => NodeState::Arriving,
            Readiness::Ready => NodeState::Ready,
            Readiness::NotYet | Readiness::NotReady => NodeState::Down,
        };
        let new_until = match (state, before) {
            (NodeState::Arriving, _) => Some(deadline),
            (NodeState::Ready, Some(before)) if before.state != NodeState::Arriving => before.new_until,
            (NodeState::Ready, _) if before.is_some() || claimed.is_some() => Some(deadline.min(now + NEW_SECONDS)),
            _ => None,
        };

        let is_awaited =
            state == NodeState::Arriving || is_starting && claimed.is_some() && state != NodeState::Leaving;
        let mut received = None;
        if state == NodeState::Arriving {
            received = Some(Box::new((node.taints.clone(), node.allocatable.clone())));
            node.taints.retain(|taint| !is_startup(taint) && !taint.is_not_ready());
            if let Some(claimed) = claimed {
                node.allocatable.merge(claimed, |own, claimed| if own > 0 { own } else { claimed });
            }
        }

        let mut class = DefaultHasher::new();
        node.labels.iter().filter(|(key, _)| *key != keys::HOSTNAME).for_each(|label| label.hash(&mut class));
        let host = node.label(keys::HOSTNAME).map(|host| super::key([host]));
        (&node.taints, host.is_some()).hash(&mut class);
        Self {
            is_schedulable: !node.is_unschedulable(),
            is_only_claimed: false,
            starting_since: node.created.filter(|_| is_awaited).map(|created| created.as_second()),
            is_karpenters: node.label(keys::NODE_POOL).is_some(),
            goes_when_empty: node.label(keys::NODE_POOL).is_some() && !expected.is_kept_when_empty,
            class: class.finish(),
            new_until: new_until.filter(|until| *until > now),
            key,
            node,
            state,
            host,
            received,
        }
    }

    /// A node by itself, for a caller that has no view.
    pub fn of(node: Node, now: i64) -> Self {
        Self::new(super::key([&node.name]), node, &Expected::default(), None, now, &mut Names::default())
    }

    /// Whether pods can be placed on it, now or once it has arrived.
    pub fn takes_pods(&self) -> bool {
        self.is_schedulable && matches!(self.state, NodeState::Ready | NodeState::Arriving)
    }

    pub(super) fn as_received(&self) -> Node {
        match self.received.as_deref().cloned() {
            Some((taints, allocatable)) => Node { taints, allocatable, ..self.node.clone() },
            None => self.node.clone(),
        }
    }
}
