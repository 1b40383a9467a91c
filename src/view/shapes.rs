//! For each recent shape, what each zone's nodes hold. One scan fills an entry, and events keep it current.

use std::collections::BTreeSet;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::nodes::{NodeEntry, NodeInfo, NodeState, Nodes};
use super::{Shape, key};
use crate::model::labels::keys;
use crate::model::resources::Resources;

/// Each costs a bit for each node, and a little time on each pod's binding.
pub const MAX_SHAPES: usize = 256;
/// The topology keys that one entry keeps count of. Only a config that keeps changing would come to more.
const MAX_KEYS: usize = 16;

/// Counts of one zone's nodes, each a part of the one before, and the pods that fit on the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Those that the pod's node affinity allows.
    pub selected: i64,
    /// Those whose taints it tolerates.
    pub tolerated: i64,
    /// Those that could hold it when empty, and are Ready and schedulable, or arriving.
    pub offered: i64,
    /// Those that it fits on now.
    pub fitting: i64,
    pub room: i64,
}

pub struct ShapeFit {
    pub shape: Arc<Shape>,
    /// By the zone's number.
    tallies: Vec<Tally>,
    /// The slots of the nodes that it may use.
    usable: FixedBitSet,
    /// The slots of the offered nodes that are Ready.
    pub ready: FixedBitSet,
    /// How many nodes that could hold it are Karpenter's.
    karpenters: i64,
    /// How many nodes that it may use have each label that has been asked about.
    labelled: Vec<(Box<str>, i64)>,
    /// While waiting pods refer to it, it is not evicted.
    pub waiting_groups: usize,
    last_used: u64,
}

#[derive(Default)]
pub struct Shapes {
    indices: HashMap<Arc<Shape>, usize>,
    entries: Vec<ShapeFit>,
    clock: u64,
}

impl Shapes {
    pub fn get(&self, index: usize) -> Option<&ShapeFit> {
        self.entries.get(index)
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut ShapeFit> {
        self.entries.get_mut(index)
    }

    pub fn find(&self, shape: &Shape) -> Option<usize> {
        self.indices.get(shape).copied()
    }

    pub fn held(&self) -> usize {
        self.entries.iter().filter(|entry| entry.waiting_groups > 0).count()
    }

    /// Scans the nodes for a shape that is new, in place of the one that was used longest ago.
    pub fn index_of(&mut self, shape: &Arc<Shape>, nodes: &Nodes) -> usize {
        let index = self.find(shape).unwrap_or_else(|| {
            let entry = ShapeFit::scan(shape.clone(), nodes);
            let is_full = self.entries.len() >= MAX_SHAPES;
            let unheld = self.entries.iter_mut().enumerate().filter(|(_, old)| is_full && old.waiting_groups == 0);
            let index = match unheld.min_by_key(|(_, old)| old.last_used) {
                Some((index, old)) => {
                    self.indices.remove(&std::mem::replace(old, entry).shape);
                    index
                }
                None => {
                    self.entries.push(entry);
                    self.entries.len() - 1
                }
            };
            self.indices.insert(shape.clone(), index);
            index
        });
        self.clock += 1;
        self.entries.get_mut(index).into_iter().for_each(|entry| entry.last_used = self.clock);
        index
    }

    /// Adds the node in a slot to every entry, or with a sign of -1 takes it out.
    pub fn count_node(&mut self, nodes: &Nodes, index: usize, sign: i64) {
        let Some((slot, info)) = nodes.at(index) else { return };
        for entry in &mut self.entries {
            entry.count_node(index, slot, info, Match::of(&entry.shape, info), sign);
        }
    }

    /// The same for its room alone, around a change in its pods.
    pub fn count_room(&mut self, nodes: &Nodes, index: usize, sign: i64) {
        let Some((slot, info)) = nodes.at(index) else { return };
        let entries = self.entries.iter_mut().filter(|entry| entry.ready.contains(index));
        entries.for_each(|entry| entry.count_room(slot, info, sign));
    }
}

#[derive(Clone, Copy)]
struct Match {
    selects: bool,
    tolerates: bool,
    is_karpenters: bool,
}

impl Match {
    fn of(shape: &Shape, NodeInfo { node, .. }: &NodeInfo) -> Self {
        let selects = shape.rules.selects(node);
        let tolerates = selects && shape.rules.tolerates(node);
        Self { selects, tolerates, is_karpenters: tolerates && node.label(keys::NODE_POOL).is_some() }
    }
}

impl ShapeFit {
    fn scan(shape: Arc<Shape>, nodes: &Nodes) -> Self {
        let mut entry = Self {
            shape: shape.clone(),
            tallies: Vec::new(),
            usable: FixedBitSet::with_capacity(nodes.slot_count()),
            ready: FixedBitSet::with_capacity(nodes.slot_count()),
            karpenters: 0,
            labelled: Vec::new(),
            waiting_groups: 0,
            last_used: 0,
        };
        // Matching a node takes a microsecond, so it is done once for each class, and for each node that is named.
        let named = shape.rules.named_hosts().map(|hosts| BTreeSet::from_iter(hosts.iter().map(|host| key([host]))));
        let is_named = |info: &NodeInfo| {
            let has =
                |named: &BTreeSet<_>| named.contains(&info.key) || info.host.is_some_and(|host| named.contains(&host));
            named.as_ref().is_none_or(has)
        };
        let mut classes = HashMap::default();
        for (index, slot, info) in nodes.iter() {
            let found = if is_named(info) {
                Match::of(&shape, info)
            } else {
                *classes.entry(info.class).or_insert_with(|| Match::of(&shape, info))
            };
            entry.count_node(index, slot, info, found, 1);
        }
        entry
    }

    pub fn tally(&self, zone: usize) -> Tally {
        self.tallies.get(zone).copied().unwrap_or_default()
    }

    pub fn is_karpenters(&self) -> bool {
        self.karpenters > 0
    }

    /// Whether the pod may use some nodes, and none of them has the label.
    pub fn lacks_label(&mut self, key: &str, nodes: &Nodes) -> bool {
        if self.tallies.iter().all(|tally| tally.tolerated == 0) {
            return false;
        }
        if let Some((_, count)) = self.labelled.iter().find(|(known, _)| **known == *key) {
            return *count == 0;
        }
        let mut classes = HashMap::default();
        let has = |info: &&NodeInfo| *classes.entry(info.class).or_insert_with(|| info.node.label(key).is_some());
        let count = self.usable.ones().filter_map(|index| Some(nodes.at(index)?.1)).filter(has).count();
        self.labelled.truncate(MAX_KEYS - 1);
        self.labelled.push((key.into(), count as i64));
        count == 0
    }

    fn tally_mut(&mut self, zone: usize) -> &mut Tally {
        if self.tallies.len() <= zone {
            self.tallies.resize(zone + 1, Tally::default());
        }
        &mut self.tallies[zone]
    }

    fn count_node(&mut self, index: usize, slot: &NodeEntry, info: &NodeInfo, found: Match, sign: i64) {
        if !found.selects {
            return;
        }
        self.tally_mut(slot.zone).selected += sign;
        if !found.tolerates {
            return;
        }
        self.tally_mut(slot.zone).tolerated += sign;
        self.usable.grow(index + 1);
        self.usable.set(index, sign > 0);
        let labelled = self.labelled.iter_mut().filter(|(key, _)| info.node.label(key).is_some());
        labelled.for_each(|(_, count)| *count += sign);
        if self.shape.requests.lacking(&info.node.allocatable, &Resources::default()).is_some() {
            return;
        }
        self.karpenters += sign * i64::from(found.is_karpenters);
        if !info.is_schedulable || !matches!(info.state, NodeState::Ready | NodeState::Arriving) {
            return;
        }
        self.tally_mut(slot.zone).offered += sign;
        if info.state == NodeState::Ready {
            self.ready.grow(index + 1);
            self.ready.set(index, sign > 0);
            self.count_room(slot, info, sign);
        }
    }

    fn count_room(&mut self, slot: &NodeEntry, info: &NodeInfo, sign: i64) {
        let room = self.shape.requests.room(&info.node.allocatable, &slot.requested).min(i64::from(i32::MAX));
        let tally = self.tally_mut(slot.zone);
        tally.room += sign * room;
        tally.fitting += sign * room.min(1);
    }
}
