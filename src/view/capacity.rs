//! The view's answer for one pod: each zone's nodes, room, load and growth.
//!
//! **Room** is how many more pods of this shape a zone can take:
//!
//! ```text
//! free    = the sum over its nodes of  min over resources of  floor((allocatable - requested) / the pod's request)
//! landing = for a group of waiting pods,  min(those that are headed for the zone, the group's own free room there)
//! places  = how many of our places one of them takes,  min(max over resources of (their request / ours), free / their free)
//! room    = max(0, free - ceil(the sum over groups of  landing * places))
//! ```
//!
//! So on one empty node of 16 CPUs, with three waiting pods of 4 CPUs, a pod of 2 CPUs has a room of 8 - 3 * 2 = 2.
//!
//! **Load** is what the pool's pods request in the zone: those that are bound there, and those that wait for it.

use std::sync::Arc;

use super::growth::Growth;
use super::shape_fits::{ShapeFit, Shapes, Tally};
use super::stalls::{Likeness, Stall};
use super::waiting::Group;
use super::zone_table::NO_ZONE;
use super::{CapacityQuery, Shape, View, key};
use crate::config::BalanceBy;
use crate::model::resources::{PODS, Resources};

/// How many of a pool's last choices count as recent.
pub const RECENT_CHOICES: usize = 30;
/// How many pods that a gang has yet to make count as load beyond the zone's room. Anyone can state a gang's size.
const MAX_RESERVED_GROWTH: i64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Capacity {
    pub shape: Arc<Shape>,
    /// By name: the listed zones, those of the NodePools, and those with a node that the pod's affinity allows.
    pub zones: Vec<ZoneCapacity>,
    /// What `load` is measured in.
    pub measure: BalanceBy,
    /// The nodes with no zone that the pod fits on now.
    pub fitting_elsewhere: i64,
    /// The keys of the pool's spread that none of the pod's nodes has.
    pub missing_keys: Vec<String>,
    /// The other pods that this replica admitted, and that the watch has not shown.
    pub assumed: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ZoneCapacity {
    pub zone: Arc<str>,
    /// The nodes that could hold the pod when empty, with those on their way.
    pub nodes: i64,
    pub growth: Growth,
    pub stall: Stall,
    pub room: i64,
    /// The room before waiting pods take any, and the part of that on nodes that are arriving or have just arrived.
    pub free: i64,
    pub free_on_new_nodes: i64,
    /// Not yet divided by the zone's weight.
    pub load: f64,
    /// The load that such pods put on one average node, if they fill it.
    pub load_of_one_node: f64,
    /// The nodes that the pod fits on now.
    pub fitting: i64,
    /// The nodes that the pod's node affinity allows.
    pub selected_nodes: i64,
    /// Those of them whose taints it tolerates.
    pub tolerated_nodes: i64,
    /// How many of the pool's recent choices it took.
    pub recent: usize,
}

/// A group of waiting pods, as it bears on our pod in any zone.
struct CompetingPods<'v> {
    group: &'v Group,
    fit: &'v ShapeFit,
    count: i64,
    /// How many could land outside the zone that was chosen for them.
    overflow: i64,
    /// The most of our places that each could take, by its size. 0 if they share no node with our pod.
    places_per_pod: f64,
}

impl ZoneCapacity {
    pub fn grows(&self) -> bool {
        self.growth.is_possible()
    }

    pub fn offers(&self) -> bool {
        self.nodes > 0 || self.grows()
    }

    /// Whether a pod that is sent there can expect a node.
    pub fn has_room_or_grows(&self) -> bool {
        self.room > 0 || self.grows()
    }
}

impl Capacity {
    pub fn of(&self, zone: &str) -> Option<&ZoneCapacity> {
        self.zones.iter().find(|own| &*own.zone == zone)
    }
}

impl BalanceBy {
    /// In cores, GiB or pieces.
    pub fn amount(&self, requests: &Resources) -> f64 {
        let [millicores, bytes] = requests.cpu_and_memory();
        match self {
            Self::Cpu => millicores as f64 / 1000.0,
            Self::Memory => bytes as f64 / f64::from(1 << 30),
            Self::Pods => requests.get(PODS).unwrap_or(0) as f64,
            Self::Extended(name) => requests.get(name).unwrap_or(0) as f64,
        }
    }

    /// A pod that requests none of the pool's measure would never change a zone's load. It is measured by its device.
    fn for_pod(&self, requests: &Resources, neutral: &[String]) -> Self {
        let device = || requests.devices().find(|device| !neutral.iter().any(|own| own == device));
        match self {
            _ if self.amount(requests) > 0.0 => self.clone(),
            _ if let Some(device) = device() => Self::Extended(device.into()),
            Self::Extended(_) => Self::Cpu,
            _ => self.clone(),
        }
    }
}

impl View {
    pub fn capacity(&self, query: &CapacityQuery<'_>) -> Option<Capacity> {
        let mut shapes = self.shapes.borrow_mut();
        let index = shapes.index_of(&query.shape, &self.nodes);
        let fit = shapes.get_mut(index)?;
        let keys = query.pool.spread.iter().map(|rule| &rule.topology_key);
        let missing_keys = keys.filter(|key| fit.lacks_label(key, &self.nodes)).cloned().collect();
        let fit = shapes.get(index)?;

        let competing = self.competing_pods(&shapes, query, fit);
        let measure = query.pool.balance_by.for_pod(&fit.shape.requests, query.neutral_resources);
        let likeness = (!self.stalls.is_empty()).then(|| Likeness::of(&fit.shape, query.unmodelled));
        let zones = self.zones_for(query, fit).into_iter().map(|zone| {
            let number = self.nodes.zones.find(&zone).map(|(number, _)| number);
            let (tally, place) = (fit.tally(number), Place { query, zone: &zone, number });
            let per_pod = measure.amount(&fit.shape.requests.nonzero());
            ZoneCapacity {
                nodes: tally.offered,
                growth: self.growth(query, fit, &zone),
                stall: likeness.map_or(Stall::None, |own| self.stalls.of(&zone, query.namespace, &own, self.now)),
                room: (tally.room - rounded(self.places_taken(place, tally, &competing)).ceil() as i64).max(0),
                free: tally.room,
                free_on_new_nodes: tally.new_room,
                load: rounded(self.load(place, &measure, &competing)),
                load_of_one_node: per_pod * tally.room_when_empty as f64 / tally.offered.max(1) as f64,
                fitting: tally.fitting,
                selected_nodes: tally.selected,
                tolerated_nodes: tally.tolerated,
                recent: self.choices.get(query.choices).map_or(0, |all| all.iter().filter(|own| **own == zone).count()),
                zone,
            }
        });
        let is_own_assumed = query.admission.is_some_and(|key| self.assumed.contains(&key));
        Some(Capacity {
            shape: fit.shape.clone(),
            zones: zones.collect(),
            measure,
            fitting_elsewhere: fit.tally(Some(NO_ZONE)).fitting,
            missing_keys,
            assumed: self.assumed.len() + self.expired_assumed - usize::from(is_own_assumed),
        })
    }

    fn zones_for(&self, query: &CapacityQuery<'_>, fit: &ShapeFit) -> Vec<Arc<str>> {
        let with_nodes = self.nodes.zones.iter().filter(|(number, _)| fit.tally(Some(*number)).selected > 0);
        let mut zones = Vec::from_iter(with_nodes.map(|(_, zone)| zone.name.clone()));
        if !self.node_pools.is_empty() {
            zones.extend(fit.launchers(&self.node_pools, &self.nodes).by_zone.keys().cloned());
        }
        for listed in query.listed {
            if !zones.iter().any(|zone| **zone == **listed) {
                zones.push(Arc::from(*listed));
            }
        }
        zones.sort_unstable();
        zones.dedup();
        zones
    }

    fn competing_pods<'v>(
        &'v self,
        shapes: &'v Shapes,
        query: &CapacityQuery<'_>,
        own: &ShapeFit,
    ) -> Vec<CompetingPods<'v>> {
        let own_reservation = self.runs.get(query.run).and_then(|run| run.reserved.as_ref());
        let own_group =
            query.admission.filter(|key| self.assumed.contains(key)).and_then(|key| self.waiting.group_of(key));
        let mut all = Vec::with_capacity(self.waiting.groups.len());
        for (group, count) in &self.waiting.groups {
            let Some(fit) = shapes.get(group.shape) else { continue };
            let reserved_for_us = own_reservation.filter(|(own, _)| own == group).map_or(0, |(_, count)| *count);
            let count = count - reserved_for_us - i64::from(own_group == Some(group));
            let overflow = match &group.zone {
                None => count,
                Some(_) if group.is_held_to_zone || group.is_reserved => 0,
                Some(zone) => (count - fit.tally(self.nodes.zones.find(zone).map(|(number, _)| number)).room).max(0),
            };
            let shares_nodes = !own.offered.is_disjoint(&fit.offered);
            let places_per_pod = if shares_nodes { own.shape.requests.displaced_by(&fit.shape.requests) } else { 0.0 };
            all.push(CompetingPods { group, fit, count, overflow, places_per_pod });
        }
        all
    }

    /// How many of our places in the zone will go to pods that have no node yet.
    fn places_taken(&self, place: Place<'_>, own: Tally, competing: &[CompetingPods<'_>]) -> f64 {
        let mut taken = self.gated_in(place).map_or(0.0, |sum| place.query.shape.requests.displaced_by(&sum));
        for ((_, chosen), sum) in &self.waiting.ungrouped {
            if chosen.as_ref().is_none_or(|chosen| chosen == place.zone) {
                taken += BalanceBy::Pods.amount(sum);
            }
        }
        for pods in competing {
            let their_room = pods.fit.tally(place.number).room;
            let landing = if pods.group.zone.as_ref() == Some(place.zone) { pods.count } else { pods.overflow };
            if landing > 0 && their_room > 0 {
                // They cannot take a larger share of our room than they fill of their own, which may be on more nodes.
                taken += landing.min(their_room) as f64 * pods.places_per_pod.min(own.room as f64 / their_room as f64);
            }
        }
        taken
    }

    fn load(&self, place: Place<'_>, measure: &BalanceBy, competing: &[CompetingPods<'_>]) -> f64 {
        let Place { query, zone, number } = place;
        let is_ours = |pool: &Option<Arc<str>>, chosen: &Option<Arc<str>>| {
            pool.as_ref() == Some(&query.label) && chosen.as_ref() == Some(zone)
        };
        let (bound, gated) = (number.and_then(|number| self.nodes.load(&query.label, number)), self.gated_in(place));
        let ungrouped = self.waiting.ungrouped.iter().filter(|((pool, chosen), _)| is_ours(pool, chosen));
        let sums = bound.into_iter().chain(&gated).chain(ungrouped.map(|(_, sum)| sum));
        let mut load: f64 = sums.map(|sum| measure.amount(sum)).sum();
        for pods in competing.iter().filter(|pods| is_ours(&pods.group.pool, &pods.group.zone)) {
            // Pods that could never run there are no load, or one tenant could steer the rest with them.
            let (theirs, grows) = (pods.fit.tally(number), || self.growth(query, pods.fit, zone).is_possible());
            let counted = if pods.group.is_reserved {
                pods.count.min(theirs.room + if grows() { MAX_RESERVED_GROWTH } else { 0 })
            } else if theirs.offered > 0 || grows() {
                pods.count
            } else {
                0
            };
            load += counted as f64 * measure.amount(&pods.fit.shape.requests.nonzero());
        }
        load
    }

    /// The requests of the namespace's own gated pods that were sent to the zone. They steer no other namespace.
    fn gated_in(&self, Place { query, zone, .. }: Place<'_>) -> Option<Resources> {
        if self.gated.is_empty() {
            return None;
        }
        let mut sum = self.gated.get(&key([query.namespace, &query.label, zone]))?.clone();
        let own = query.admission.filter(|key| self.assumed.contains(key)).and_then(|key| self.pods.get(key));
        if let Some(own) = own.filter(|own| own.gated_under().is_some() && own.chosen_zone() == Some(zone)) {
            sum -= &own.shape.requests.nonzero();
        }
        Some(sum)
    }
}

/// One zone of a query, with its number if it has nodes.
#[derive(Clone, Copy)]
struct Place<'q> {
    query: &'q CapacityQuery<'q>,
    zone: &'q Arc<str>,
    number: Option<usize>,
}

/// A sum's last digits depend on the order of its terms, and must neither break a tie nor cost a place.
fn rounded(sum: f64) -> f64 {
    // An empty sum is minus zero, which would be printed with its sign.
    (sum * 1e9).round() / 1e9 + 0.0
}
