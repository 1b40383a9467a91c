//! A copy of the view's pods and nodes that is cheap to take, so that going through them all holds up no review.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::node_info::NodeInfo;
use super::pods::Pods;
use super::{Key, Ledger, NodeState, PodInfo, Shape, View};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::node_pool::{CapacityType, Class};

pub struct Census {
    pods: Pods,
    assumed: HashSet<Key>,
    nodes: HashMap<Key, (Arc<str>, Arc<NodeInfo>)>,
    shifted: HashSet<Arc<str>>,
    /// By NodePool.
    weights: HashMap<Arc<str>, u8>,
    pub ledger: Arc<Ledger>,
}

impl View {
    pub fn census(&self) -> Census {
        let nodes = (self.nodes.registered())
            .filter_map(|(entry, info)| Some((info.key, (self.nodes.zones.name(entry.zone)?.clone(), info.clone()))));
        let shifted = self.nodes.zones.iter().filter(|(_, zone)| zone.is_shifted());
        let shifted = shifted.map(|(_, zone)| zone.name.clone()).collect();
        let weights = (0..).map_while(|at| self.node_pools.at(at)).map(|(name, pool)| (name.clone(), pool.weight));
        let (pods, assumed, ledger) = (self.pods.clone(), self.assumed.clone(), self.ledger.clone());
        Census { pods, assumed, nodes: nodes.collect(), shifted, weights: weights.collect(), ledger }
    }
}

impl Census {
    /// The unfinished pods.
    pub fn pods(&self) -> impl Iterator<Item = &PodInfo> {
        self.pods.iter().filter(|pod| !self.assumed.contains(&pod.key))
    }

    /// The last pods with a vote that have gone from their nodes, each as it last was, and the second at which it went.
    pub fn departed(&self) -> impl Iterator<Item = (&PodInfo, i64)> {
        self.pods.departed()
    }

    /// The nodes that have a zone.
    pub fn nodes(&self) -> impl Iterator<Item = (&Arc<str>, NodeState, &Node)> {
        self.nodes.values().map(|(zone, info)| (zone, info.state, &info.node))
    }

    /// Whether it has three nodes or more and all are cordoned, or one has the taint of a zonal shift.
    pub fn is_shifted(&self, zone: &str) -> bool {
        self.shifted.contains(zone)
    }

    pub fn zone_of(&self, node: Key) -> Option<&Arc<str>> {
        self.nodes.get(&node).map(|(zone, _)| zone)
    }

    pub fn node(&self, key: Key) -> Option<&Node> {
        self.nodes.get(&key).map(|(_, info)| &info.node)
    }

    /// `None` unless a NodePool that is in view launched the node.
    pub fn class_of(&self, node: &Node) -> Option<Class> {
        Some(Class { weight: *self.weights.get(node.label(keys::NODE_POOL)?)?, capacity_type: CapacityType::of(node)? })
    }

    /// Gives for a shape the zones that have a node which could hold it, whatever state that node is in.
    pub fn zones_for<'c>(&'c self) -> impl Fn(&Shape) -> HashSet<&'c str> {
        let kinds: HashMap<_, _> =
            self.nodes.values().map(|entry| ((entry.1.class, &entry.1.node.allocatable), entry)).collect();
        move |shape| {
            let mut zones = HashSet::default();
            for (zone, info) in kinds.values() {
                if !zones.contains(&**zone) && shape.fits_when_empty(&info.node) && shape.rules.matches(&info.node) {
                    zones.insert(&**zone);
                }
            }
            zones
        }
    }
}
