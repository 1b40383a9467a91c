//! For each recent shape, what each zone's nodes can hold. One scan fills an entry, and events keep it current.

use std::cell::{Ref, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::node_info::{NodeInfo, NodeState};
use super::node_pools::{Launchers, NodePools};
use super::nodes::{NodeEntry, Nodes};
use super::{Likeness, Shape, Unmodelled, key};
use crate::model::labels::keys;
use crate::model::resources::Resources;

/// Each costs a few bits for each node, and a little time on each pod's binding.
pub const MAX_SHAPES: usize = 512;
/// The topology keys that one entry keeps count of. Only a config that keeps changing would come to more.
const MAX_KEYS: usize = 16;

/// One zone's nodes, for one shape. Each of the first four counts is a part of the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The nodes that the pod's node affinity allows.
    pub selected: i64,
    /// Those whose taints it tolerates.
    pub tolerated: i64,
    /// Those that could hold it when empty, and that take pods.
    pub offered: i64,
    /// Those that are Ready, and that it fits on now.
    pub fitting: i64,
    /// The tolerated nodes that are Ready and take pods, whether or not it fits.
    pub ready: i64,
    /// How many such pods fit on the offered nodes now.
    pub room: i64,
    /// The part of that room which is on nodes that are arriving, or have only just arrived.
    pub new_room: i64,
    /// The part of that room which is on nodes that are not Ready yet.
    pub arriving_room: i64,
    /// The part of that room which is on nodes that are not in use, and that Karpenter will remove.
    pub idle_room: i64,
    /// How many would fit if the offered nodes were empty.
    pub room_when_empty: i64,
}

impl Tally {
    /// Less some room on nodes that are arriving.
    pub fn without_room(mut self, lost: i64) -> Self {
        for room in [&mut self.room, &mut self.new_room, &mut self.arriving_room, &mut self.idle_room] {
            *room = (*room - lost).max(0);
        }
        self
    }
}

pub struct ShapeFit {
    pub shape: Arc<Shape>,
    pub like: Likeness,
    /// What one such pod adds to a zone's load.
    pub load: Resources,
    /// By the zone's number.
    tallies: Vec<Tally>,
    /// These three are sets of the nodes' indices.
    pub selected: FixedBitSet,
    tolerated: FixedBitSet,
    pub offered: FixedBitSet,
    /// How many nodes that could hold it are Karpenter's.
    karpenters: i64,
    /// How many tolerated nodes have each label that has been asked about.
    labelled: Vec<(Box<str>, i64)>,
    launchers: RefCell<Launchers>,
    /// While groups of waiting pods refer to it, it is not evicted.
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

    /// Scans the nodes for a shape that is new, in place of the one that was used longest ago.
    pub fn index_of(&mut self, shape: &Arc<Shape>, nodes: &Nodes) -> usize {
        let index = self.find(shape).unwrap_or_else(|| self.insert(ShapeFit::scan(shape.clone(), nodes)));
        self.clock += 1;
        if let Some(entry) = self.entries.get_mut(index) {
            entry.last_used = self.clock;
        }
        index
    }

    fn insert(&mut self, entry: ShapeFit) -> usize {
        let (shape, is_full) = (entry.shape.clone(), self.entries.len() >= MAX_SHAPES);
        let evictable = self.entries.iter_mut().enumerate().filter(|(_, old)| is_full && old.waiting_groups == 0);
        let index = match evictable.min_by_key(|(_, old)| old.last_used) {
            Some((index, old)) => {
                self.indices.remove(&std::mem::replace(old, entry).shape);
                index
            }
            None => {
                self.entries.push(entry);
                self.entries.len() - 1
            }
        };
        self.indices.insert(shape, index);
        index
    }

    /// Sets the node at an index, and counts it anew for every shape. Rules are matched only if the result can differ.
    pub fn replace_node(&mut self, nodes: &mut Nodes, index: usize, new: Option<NodeInfo>) {
        let mut earlier = Vec::new();
        if let Some((entry, old)) = nodes.at(index) {
            let is_alike = new.as_ref().is_some_and(|new| (new.class, new.host) == (old.class, old.host));
            for fit in &mut self.entries {
                let (selects, tolerates) = (fit.selected.contains(index), fit.tolerated.contains(index));
                let found = Match { selects, tolerates };
                fit.count_node(index, entry, old, found, fit.shape.fits_when_empty(&old.node), -1);
                earlier.extend(is_alike.then_some(found));
            }
        }
        nodes.set(index, new);
        let Some((entry, info)) = nodes.at(index) else { return };
        for (position, fit) in self.entries.iter_mut().enumerate() {
            let found = earlier.get(position).copied().unwrap_or_else(|| Match::of(&fit.shape, info));
            fit.count_node(index, entry, info, found, fit.shape.fits_when_empty(&info.node), 1);
        }
    }

    /// Adds a node's room to every shape, or with a sign of -1 takes it out. It goes around a change in its pods.
    pub fn count_room(&mut self, nodes: &Nodes, index: usize, sign: i64) {
        let Some((entry, info)) = nodes.at(index) else { return };
        let fits = self.entries.iter_mut().filter(|fit| fit.offered.contains(index));
        fits.for_each(|fit| fit.count_room(entry, info, sign));
    }
}

#[derive(Clone, Copy)]
struct Match {
    selects: bool,
    tolerates: bool,
}

impl Match {
    fn of(shape: &Shape, info: &NodeInfo) -> Self {
        let selects = shape.rules.selects(&info.node);
        Self { selects, tolerates: selects && shape.rules.tolerates(&info.node) }
    }
}

impl ShapeFit {
    fn scan<'n>(shape: Arc<Shape>, nodes: &'n Nodes) -> Self {
        let no_nodes = || FixedBitSet::with_capacity(nodes.entry_count());
        let mut fit = Self {
            like: Likeness::of(&shape, Unmodelled::default()),
            load: shape.requests.nonzero(),
            shape: shape.clone(),
            tallies: Vec::new(),
            selected: no_nodes(),
            tolerated: no_nodes(),
            offered: no_nodes(),
            karpenters: 0,
            labelled: Vec::new(),
            launchers: RefCell::default(),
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
        // Most of a scan's time is spent waiting for each node's memory. In this short loop the waits overlap.
        let read = |(index, entry, info): (_, _, &'n NodeInfo)| {
            (index, entry, info, info.class, is_named(info), shape.fits_when_empty(&info.node))
        };
        for (index, entry, info, class, is_named, is_large_enough) in Vec::from_iter(nodes.iter().map(read)) {
            let found = if is_named {
                Match::of(&shape, info)
            } else {
                *classes.entry(class).or_insert_with(|| Match::of(&shape, info))
            };
            fit.count_node(index, entry, info, found, is_large_enough, 1);
        }
        fit
    }

    pub fn tally(&self, zone: Option<usize>) -> Tally {
        zone.and_then(|zone| self.tallies.get(zone)).copied().unwrap_or_default()
    }

    pub fn most_room(&self) -> i64 {
        self.tallies.iter().map(|tally| tally.room).max().unwrap_or(0)
    }

    /// How many such pods one of its nodes holds on average. `None` if it has no node.
    pub fn places_on_one_node(&self) -> Option<f64> {
        let (places, nodes) =
            self.tallies.iter().fold((0, 0), |sum, own| (sum.0 + own.room_when_empty, sum.1 + own.offered));
        (nodes > 0).then(|| places as f64 / nodes as f64)
    }

    pub fn is_karpenters(&self) -> bool {
        self.karpenters > 0
    }

    /// Which NodePools match the shape in each zone.
    pub fn launchers(&self, node_pools: &NodePools, nodes: &Nodes) -> Ref<'_, Launchers> {
        if !self.launchers.borrow().is_current(node_pools, nodes) {
            self.launchers.replace(Launchers::of(&self.shape, node_pools, nodes));
        }
        self.launchers.borrow()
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
        let has = |info: &&NodeInfo| *classes.entry(info.class).or_insert_with(|| has_label(info, key));
        let count = self.tolerated.ones().filter_map(|index| Some(nodes.at(index)?.1)).filter(has).count();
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

    fn count_node(
        &mut self,
        index: usize,
        entry: &NodeEntry,
        info: &NodeInfo,
        found: Match,
        is_large_enough: bool,
        sign: i64,
    ) {
        let mark = |set: &mut FixedBitSet| {
            set.grow(index + 1);
            set.set(index, sign > 0);
        };
        if !found.selects {
            return;
        }
        self.tally_mut(entry.zone).selected += sign;
        mark(&mut self.selected);
        if !found.tolerates {
            return;
        }
        self.tally_mut(entry.zone).tolerated += sign;
        self.tally_mut(entry.zone).ready += sign * i64::from(info.is_schedulable && info.state == NodeState::Ready);
        mark(&mut self.tolerated);
        self.labelled.iter_mut().filter(|(key, _)| has_label(info, key)).for_each(|(_, count)| *count += sign);
        if !is_large_enough {
            return;
        }
        self.karpenters += sign * i64::from(info.is_karpenters);
        if info.takes_pods() {
            let room_when_empty = self.shape.room(&info.node, &Resources::default());
            let tally = self.tally_mut(entry.zone);
            tally.offered += sign;
            tally.room_when_empty += sign * room_when_empty;
            mark(&mut self.offered);
            self.count_room(entry, info, sign);
        }
    }

    fn count_room(&mut self, entry: &NodeEntry, info: &NodeInfo, sign: i64) {
        let room =
            self.shape.room(&info.node, if self.shape.preempts { &entry.requested_for_good } else { &entry.requested });
        let tally = self.tally_mut(entry.zone);
        tally.room += sign * room;
        tally.new_room += sign * room * i64::from(info.new_until.is_some());
        tally.arriving_room += sign * room * i64::from(info.state == NodeState::Arriving);
        tally.idle_room += sign * room * i64::from(info.goes_when_empty && entry.priorities.is_empty());
        tally.fitting += sign * i64::from(room > 0 && info.state == NodeState::Ready);
    }
}

/// A NodeClaim has no hostname yet, but its node will.
fn has_label(info: &NodeInfo, key: &str) -> bool {
    info.node.label(key).is_some() || info.is_only_claimed && key == keys::HOSTNAME
}
