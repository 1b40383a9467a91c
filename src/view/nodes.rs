//! Each node with the sum of its pods' requests, and each pool's load in each zone.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::counts::Counts;
use super::node_info::NodeInfo;
use super::zone_table::{NO_ZONE, ZoneTable};
use super::{Key, PodInfo, key};
use crate::model::labels::keys;
use crate::model::resources::{PODS, Resources};

/// The capacity type of a machine that was reserved beforehand. A NodePool that allows it may have no reservation.
pub const RESERVED: &str = "reserved";

/// Pods can name a node before it is listed and after it has gone, so an entry lasts as long as the node or any pod.
#[derive(Default)]
pub struct NodeEntry {
    pub node: Option<Arc<NodeInfo>>,
    pub zone: usize,
    pub requested: Resources,
    /// The same without placeholders, which give way to other pods.
    pub requested_for_good: Resources,
    pub pods: i64,
    /// How many pods it has of each priority, without daemons and placeholders. So it is empty if the node is not in use.
    pub priorities: Vec<(i32, i64)>,
    load_by_pool: Vec<(Arc<str>, Resources)>,
}

#[derive(Default)]
pub struct Nodes {
    indices: HashMap<Key, usize>,
    entries: Vec<NodeEntry>,
    free: Vec<usize>,
    pub zones: ZoneTable,
    /// By pool and zone.
    loads: HashMap<(Arc<str>, usize), Resources>,
    /// How many nodes each NodePool has with each extended resource, or with reserved capacity.
    hardware: Counts,
    /// The sum of the nodes' `priorities`, by zone.
    priorities: BTreeMap<(usize, i32), i64>,
}

impl Nodes {
    pub fn get(&self, key: Key) -> Option<&NodeInfo> {
        self.at(*self.indices.get(&key)?).map(|(_, node)| node)
    }

    pub fn find(&self, key: Key) -> Option<usize> {
        self.indices.get(&key).copied()
    }

    pub fn at(&self, index: usize) -> Option<(&NodeEntry, &NodeInfo)> {
        let entry = self.entries.get(index)?;
        Some((entry, entry.node.as_deref()?))
    }

    /// With the NodeClaims that have no node yet.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &NodeEntry, &NodeInfo)> {
        self.entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry, entry.node.as_deref()?)))
    }

    /// Only those that have a Node object.
    pub fn registered(&self) -> impl Iterator<Item = (&NodeEntry, &Arc<NodeInfo>)> {
        let all = self.entries.iter().filter_map(|entry| Some((entry, entry.node.as_ref()?)));
        all.filter(|(_, info)| !info.is_only_claimed)
    }

    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    pub fn zone_of(&self, node: Key) -> Option<&Arc<str>> {
        self.zones.name(self.entries.get(*self.indices.get(&node)?)?.zone)
    }

    pub fn load(&self, pool: &Arc<str>, zone: usize) -> Option<&Resources> {
        self.loads.get(&(pool.clone(), zone))
    }

    /// `hardware` is an extended resource or [`RESERVED`].
    pub fn has_hardware(&self, node_pool: &str, hardware: &str) -> bool {
        self.hardware.contains(key([node_pool, hardware]))
    }

    /// Of the zone's pods that another could preempt.
    pub fn lowest_priority(&self, zone: usize) -> Option<i32> {
        self.priorities.range((zone, i32::MIN)..=(zone, i32::MAX)).next().map(|((_, priority), _)| *priority)
    }

    /// Makes the entry if there is none. [`Self::release`] must follow.
    pub fn index_of(&mut self, key: Key) -> usize {
        *self.indices.entry(key).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.entries.push(NodeEntry::default());
                self.entries.len() - 1
            })
        })
    }

    /// Frees the entry, if nothing is left in it.
    pub fn release(&mut self, key: Key) {
        let is_empty = |index: &usize| self.entries.get(*index).is_some_and(|own| own.node.is_none() && own.pods == 0);
        if let Some(index) = self.indices.get(&key).copied().filter(is_empty) {
            self.indices.remove(&key);
            self.free.push(index);
        }
    }

    pub fn set(&mut self, index: usize, node: Option<NodeInfo>) {
        let Some(entry) = self.entries.get_mut(index) else { return };
        // The new one first, so that a change to a zone's only node does not take the zone out of the table.
        let zone = node.as_ref().map_or(NO_ZONE, |info| self.zones.add(info));
        if let Some(new) = &node {
            count_hardware(&mut self.hardware, new, 1);
        }
        if let Some(old) = &entry.node {
            self.zones.remove(entry.zone, old);
            count_hardware(&mut self.hardware, old, -1);
        }
        for (pool, load) in &entry.load_by_pool {
            add_load(&mut self.loads, (pool.clone(), entry.zone), load, -1);
            add_load(&mut self.loads, (pool.clone(), zone), load, 1);
        }
        for (priority, count) in &entry.priorities {
            count_priority(&mut self.priorities, (entry.zone, *priority), -count);
            count_priority(&mut self.priorities, (zone, *priority), *count);
        }
        (entry.node, entry.zone) = (node.map(Arc::new), zone);
    }

    /// Adds a pod's requests to a node's, or with a sign of -1 takes them away.
    pub fn charge(&mut self, index: usize, pod: &PodInfo, sign: i64) {
        let (Some(entry), requests) = (self.entries.get_mut(index), &pod.shape.requests) else { return };
        entry.pods += sign;
        add(&mut entry.requested, requests, sign);
        if !pod.is_placeholder {
            add(&mut entry.requested_for_good, requests, sign);
        }
        if !pod.is_placeholder && !pod.is_daemon {
            count_priority(&mut self.priorities, (entry.zone, pod.priority), sign);
            match entry.priorities.iter_mut().find(|(priority, _)| *priority == pod.priority) {
                Some((_, count)) => *count += sign,
                None => entry.priorities.push((pod.priority, sign)),
            }
            entry.priorities.retain(|(_, count)| *count > 0);
        }
        let Some(pool) = pod.load_pool() else { return };
        let load = requests.nonzero();
        add_load(&mut self.loads, (pool.clone(), entry.zone), &load, sign);
        match entry.load_by_pool.iter_mut().find(|(name, _)| name == pool) {
            Some((_, sum)) => add(sum, &load, sign),
            None => {
                entry.load_by_pool.reserve_exact(1);
                entry.load_by_pool.push((pool.clone(), load));
            }
        }
        entry.load_by_pool.retain(|(_, sum)| has_pods(sum));
    }
}

fn count_hardware(counts: &mut Counts, NodeInfo { node, .. }: &NodeInfo, sign: i64) {
    let Some(node_pool) = node.label(keys::NODE_POOL) else { return };
    let reserved = node.label(keys::CAPACITY_TYPE).filter(|kind| *kind == RESERVED);
    node.allocatable.devices().chain(reserved).for_each(|hardware| counts.add(key([node_pool, hardware]), sign));
}

fn count_priority(counts: &mut BTreeMap<(usize, i32), i64>, key: (usize, i32), by: i64) {
    let count = counts.entry(key).or_default();
    *count += by;
    if *count <= 0 {
        counts.remove(&key);
    }
}

fn add(sum: &mut Resources, requests: &Resources, sign: i64) {
    if sign > 0 { *sum += requests } else { *sum -= requests }
}

fn has_pods(sum: &Resources) -> bool {
    sum.get(PODS) > Some(0)
}

/// Keeps no sum that has no pods.
pub fn add_load<K: Clone + Eq + std::hash::Hash>(
    sums: &mut HashMap<K, Resources>,
    key: K,
    load: &Resources,
    sign: i64,
) {
    let sum = sums.entry(key.clone()).or_default();
    add(sum, load, sign);
    if !has_pods(sum) {
        sums.remove(&key);
    }
}
