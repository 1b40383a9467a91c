//! Each node with the sum of its pods' requests, and each pool's sum in each zone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::names::Names;
use super::{Key, PodInfo};
use crate::model::labels::{keys, syntax};
use crate::model::node::{Node, Readiness};
use crate::model::resources::Resources;
use crate::model::taint::Taint;
use crate::model::text::Text;

/// Karpenter and Cluster Autoscaler both give up on a node that has not come up after this long.
const ARRIVAL_SECONDS: i64 = 900;
/// A node in a further zone counts as one in none.
const MAX_ZONES: usize = 128;
/// The number that stands for no zone.
pub const NO_ZONE: usize = 0;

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
    pub node: Node,
    pub state: NodeState,
    pub is_schedulable: bool,
    /// The same for nodes that differ only in their names and sizes, which a pod's rules can then be held against once.
    pub class: u64,
    /// Of its hostname label, which need not be its name.
    pub host: Option<Key>,
    pub arrives_by: Option<i64>,
    /// The taints that it will lose on arrival, and which `node` is without.
    passing: Vec<Taint<'static>>,
}

impl NodeInfo {
    pub fn new(key: Key, mut node: Node, now: i64, names: &mut Names) -> Self {
        let mut share = |text| Text::Shared(names.text(text));
        let mut labels = Vec::from_iter(node.labels.iter().map(|(key, value)| (share(key), share(value))));
        labels.shrink_to_fit();
        node.labels = labels.into_iter().collect();

        let is_leaving = node.is_leaving();
        let is_new = node.readiness == Readiness::NotYet || node.taints.iter().any(Taint::is_for_arrival);
        let deadline = node.created.map(|created| created.as_second() + ARRIVAL_SECONDS);
        let arrives_by = deadline.filter(|deadline| is_new && !is_leaving && *deadline > now);
        let state = match node.readiness {
            _ if is_leaving => NodeState::Leaving,
            _ if arrives_by.is_some() => NodeState::Arriving,
            Readiness::Ready => NodeState::Ready,
            Readiness::NotYet | Readiness::NotReady => NodeState::Down,
        };
        let passes = |taint: &mut Taint<'_>| {
            arrives_by.is_some() && (taint.is_for_arrival() || &*taint.key == "node.kubernetes.io/not-ready")
        };
        let passing = node.taints.extract_if(.., passes).collect();

        let mut class = DefaultHasher::new();
        node.labels.iter().filter(|(key, _)| *key != keys::HOSTNAME).for_each(|label| label.hash(&mut class));
        let host = node.label(keys::HOSTNAME).map(|host| super::key([host]));
        (&node.taints, host.is_some()).hash(&mut class);
        let is_schedulable = !node.is_unschedulable();
        Self { key, node, state, is_schedulable, class: class.finish(), host, arrives_by, passing }
    }

    pub fn as_received(&self) -> Node {
        Node { taints: [&self.node.taints[..], &self.passing].concat(), ..self.node.clone() }
    }
}

/// A node's place. Pods can name a node before it is listed and after it has gone, so it lasts as long as either.
#[derive(Default)]
pub struct NodeEntry {
    pub node: Option<Arc<NodeInfo>>,
    pub zone: usize,
    pub requested: Resources,
    pods: i64,
    by_pool: Vec<(Arc<str>, Resources)>,
}

/// What shows that the cloud has shifted work away from a zone.
#[derive(Clone, Copy, Default)]
struct CordonedNodes {
    all: i64,
    cordoned: i64,
    impaired: i64,
}

pub struct Nodes {
    indices: HashMap<Key, usize>,
    slots: Vec<NodeEntry>,
    free: Vec<usize>,
    pub zones: IndexSet<Arc<str>, RandomState>,
    /// By the zone's number.
    cordons: Vec<CordonedNodes>,
    /// The requests of bound pods, by pool and zone.
    loads: HashMap<(Arc<str>, usize), Resources>,
}

impl Default for Nodes {
    fn default() -> Self {
        let zones = IndexSet::from_iter([Arc::default()]);
        let (indices, loads) = Default::default();
        Self { indices, slots: Vec::new(), free: Vec::new(), zones, cordons: Vec::new(), loads }
    }
}

impl Nodes {
    pub fn get(&self, key: Key) -> Option<&NodeInfo> {
        self.at(*self.indices.get(&key)?).map(|(_, node)| node)
    }

    pub fn at(&self, index: usize) -> Option<(&NodeEntry, &NodeInfo)> {
        let slot = self.slots.get(index)?;
        Some((slot, slot.node.as_deref()?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &NodeEntry, &NodeInfo)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot, slot.node.as_deref()?)))
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn zone_of(&self, node: Key) -> Option<&Arc<str>> {
        let zone = self.slots.get(*self.indices.get(&node)?)?.zone;
        self.zones.get_index(zone).filter(|_| zone != NO_ZONE)
    }

    /// AWS's zonal shift cordons every node of a zone. With fewer than three, that is more likely a routine drain.
    pub fn is_shifted(&self, zone: usize) -> bool {
        let CordonedNodes { all, cordoned, impaired } = self.cordons.get(zone).copied().unwrap_or_default();
        zone != NO_ZONE && (impaired > 0 || all >= 3 && cordoned == all)
    }

    pub fn load(&self, pool: &Arc<str>, zone: usize) -> Option<&Resources> {
        self.loads.get(&(pool.clone(), zone))
    }

    /// Makes the slot if there is none. [`Self::release`] must follow.
    pub fn index_of(&mut self, key: Key) -> usize {
        *self.indices.entry(key).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.slots.push(NodeEntry::default());
                self.slots.len() - 1
            })
        })
    }

    /// Frees the slot, if nothing is left in it.
    pub fn release(&mut self, key: Key) {
        let is_empty = |index: &usize| self.slots.get(*index).is_some_and(|slot| slot.node.is_none() && slot.pods == 0);
        if let Some(index) = self.indices.get(&key).copied().filter(is_empty) {
            self.indices.remove(&key);
            self.free.push(index);
        }
    }

    pub fn set(&mut self, index: usize, node: Option<NodeInfo>) {
        let zone = match node.as_ref().and_then(|info| info.node.zone()).filter(|zone| syntax::check_name(zone).is_ok())
        {
            Some(zone) if self.zones.len() <= MAX_ZONES => self.zones.insert_full(zone.into()).0,
            Some(zone) => self.zones.get_index_of(zone).unwrap_or(NO_ZONE),
            None => NO_ZONE,
        };
        let Some(slot) = self.slots.get_mut(index) else { return };
        for (pool, requests) in &slot.by_pool {
            add_load(&mut self.loads, (pool.clone(), slot.zone), requests, -1);
            add_load(&mut self.loads, (pool.clone(), zone), requests, 1);
        }
        self.cordons.resize(self.zones.len(), CordonedNodes::default());
        for (info, zone, sign) in [(slot.node.as_deref(), slot.zone, -1), (node.as_ref(), zone, 1)] {
            if let (Some(info), Some(count)) = (info, self.cordons.get_mut(zone)) {
                count.all += sign;
                count.cordoned += sign * i64::from(!info.is_schedulable);
                count.impaired += sign * i64::from(info.node.is_in_impaired_zone());
            }
        }
        (slot.node, slot.zone) = (node.map(Arc::new), zone);
    }

    pub fn charge(&mut self, index: usize, pod: &PodInfo, sign: i64) {
        let (Some(slot), requests) = (self.slots.get_mut(index), &pod.shape.requests) else { return };
        slot.pods += sign;
        add(&mut slot.requested, requests, sign);
        let Some(pool) = &pod.pool else { return };
        match slot.by_pool.iter_mut().find(|(name, _)| name == pool) {
            Some((_, sum)) => add(sum, requests, sign),
            None => slot.by_pool.push((pool.clone(), requests.clone())),
        }
        slot.by_pool.retain(|(_, sum)| has_pods(sum));
        add_load(&mut self.loads, (pool.clone(), slot.zone), requests, sign);
    }
}

fn add(sum: &mut Resources, requests: &Resources, sign: i64) {
    if sign > 0 { *sum += requests } else { *sum -= requests }
}

fn has_pods(sum: &Resources) -> bool {
    sum.get(crate::model::resources::PODS) > Some(0)
}

fn add_load(
    loads: &mut HashMap<(Arc<str>, usize), Resources>,
    key: (Arc<str>, usize),
    requests: &Resources,
    sign: i64,
) {
    let sum = loads.entry(key.clone()).or_default();
    add(sum, requests, sign);
    if !has_pods(sum) {
        loads.remove(&key);
    }
}
