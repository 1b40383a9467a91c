//! The view's answer for one pod: each zone's nodes, room, load, growth and class.

use std::sync::Arc;

use super::competing::{Place, places_on_usual_node, rounded};
use super::growth::{Growth, NoGrowth};
use super::shape_fits::ShapeFit;
use super::zone_table::NO_ZONE;
use super::{CapacityQuery, Kind, NodeState, Shape, View, ZoneClass};
use crate::config::BalanceBy;
use crate::model::resources::{PODS, Resources};

/// How many of a pool's last choices count as recent.
pub const RECENT_CHOICES: usize = 30;
/// How many nodes that have not come up in time are looked at, so that a review's time has a bound.
const MAX_OVERDUE_NODES: usize = 1_000;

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
    /// Some NodePool could serve the pod, now or once it is under its limits.
    pub is_karpenters: bool,
    /// Karpenter may buy in several classes, and no launch has shown which are on sale.
    pub is_market_unknown: bool,
    /// Pods like this one wait for a node that is on its way, or that can be launched.
    pub awaits_a_launch: bool,
    /// The load that such pods put on a usual node of theirs, in any zone.
    pub load_of_usual_node: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ZoneCapacity {
    pub zone: Arc<str>,
    /// The nodes that could hold the pod when empty, with those on their way.
    pub nodes: i64,
    /// Those that have not come up after `patience`. They are no room.
    pub overdue_nodes: i64,
    pub growth: Growth,
    /// `None` unless a NodePool could launch a node there.
    pub class: Option<ZoneClass>,
    pub is_stalled: bool,
    pub is_sick: bool,
    pub room: i64,
    /// The room before waiting pods take any.
    pub free: i64,
    /// The parts of `free` on nodes that are arriving or have just arrived, on those that are still arriving, and on
    /// empty nodes that Karpenter will remove.
    pub free_on_new_nodes: i64,
    pub free_on_arriving_nodes: i64,
    pub free_on_idle_nodes: i64,
    /// What the pool's independent pods request that wait there with no node on its way, in usual nodes of theirs.
    pub unserved: f64,
    /// For how many seconds the oldest of the pool's pods that are held there has waited. 0 unless nodes are arriving.
    pub longest_wait: i64,
    /// Not yet divided by the zone's weight.
    pub load: f64,
    /// The load that such pods put on one average node, if they fill it.
    pub load_of_one_node: f64,
    /// The nodes that the pod fits on now.
    pub fitting: i64,
    /// A Ready node that the pod may use is too full or too small for it.
    pub has_full_node: bool,
    /// The nodes that the pod's node affinity allows.
    pub selected_nodes: i64,
    /// Those of them whose taints it tolerates.
    pub tolerated_nodes: i64,
    /// Of the pods there that another could preempt.
    pub lowest_priority: Option<i32>,
    /// How many of the pool's recent choices it took.
    pub recent: usize,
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

    /// Whether it has nodes for the pod that are not Ready yet, in time or not.
    pub fn awaits_nodes(&self) -> bool {
        self.free_on_arriving_nodes > 0 || self.overdue_nodes > 0
    }

    /// Whether both can grow, and this one in a better class.
    pub fn is_cheaper_than(&self, other: &Self) -> bool {
        self.grows() && self.class.zip(other.class).is_some_and(|(own, other)| own.beats(&other))
    }

    /// Only a launch shows that the better class is really on sale.
    pub fn has_launched_cheaper_than(&self, other: &Self) -> bool {
        self.is_cheaper_than(other)
            && self.class.zip(other.class).is_some_and(|(own, other)| own.has_launched_better_than(&other))
    }

    /// Its room, if it is costly. Karpenter removes an empty node that we leave empty. But the scheduler would pick that
    /// node, so even the room on those in use cannot be had.
    pub fn lasting_room(&self) -> i64 {
        if self.free_on_idle_nodes > 0 { 0 } else { self.room }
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

        let measure = query.pool.balance_by.for_pod(&fit.shape.requests, query.neutral_resources);
        let (per_pod, like) = (measure.amount(&fit.load), fit.like.with(query.unmodelled));
        let overdue = self.overdue_nodes(query, fit);
        let overdue_in = |number| overdue.iter().filter(move |(own, _)| Some(*own) == number).map(|(_, room)| room);
        let places = Vec::from_iter(self.zones_for(query, fit).into_iter().map(|zone| {
            let number = self.nodes.zones.number_of(&zone);
            Place { zone, number, tally: fit.tally(number).without_room(overdue_in(number).sum()) }
        }));
        let demands = self.demand(&shapes, query, fit, &measure, &places);
        let unserved_in = |zone: &str| {
            places.iter().zip(&demands).find(|(own, _)| *own.zone == *zone).map(|(_, own)| &own.unserved_requests)
        };
        let mut awaits_a_launch = false;
        let zones = places.iter().zip(&demands).map(|(Place { zone, number, tally }, demand)| {
            let (growth, overdue_nodes) = (self.growth(query, fit, zone), overdue_in(*number).count() as i64);
            let best = matches!(growth, Growth::ByNodePool(..) | Growth::ByConfig)
                .then(|| self.best_class(query, fit, zone, unserved_in))
                .flatten();
            awaits_a_launch |= demand.has_unserved && growth.is_possible() || tally.arriving_room > 0;
            ZoneCapacity {
                nodes: tally.offered,
                overdue_nodes,
                // The autoscaler would buy nothing for a pod that fits on those nodes.
                growth: if overdue_nodes > 0 && growth.is_possible() {
                    Growth::No(NoGrowth::NodesNotReady(overdue_nodes))
                } else {
                    growth
                },
                class: best.map(|best| self.ledger.launches.class_of(zone, like.hardware, best, self.now)),
                is_stalled: self.ledger.stalls.steers(zone, query.namespace, &like, self.now),
                is_sick: self.sick_zones.contains(zone),
                room: (tally.room - demand.places_taken(tally.room)).max(0),
                free: tally.room,
                free_on_new_nodes: tally.new_room,
                free_on_arriving_nodes: tally.arriving_room,
                free_on_idle_nodes: tally.idle_room,
                unserved: rounded(demand.unserved_nodes),
                longest_wait: (tally.arriving_room > 0)
                    .then(|| self.waiting.oldest_held(&query.label, zone))
                    .flatten()
                    .map_or(0, |since| self.now - since),
                load: rounded(demand.load),
                load_of_one_node: per_pod * tally.room_when_empty as f64 / tally.offered.max(1) as f64,
                fitting: tally.fitting,
                has_full_node: tally.ready > tally.fitting,
                selected_nodes: tally.selected,
                tolerated_nodes: tally.tolerated,
                lowest_priority: number.and_then(|number| self.nodes.lowest_priority(number)),
                recent: self.choices.get(query.choices).map_or(0, |all| all.iter().filter(|own| *own == zone).count()),
                zone: zone.clone(),
            }
        });
        let zones = Vec::from_iter(zones);
        let has_launched = zones.iter().any(|zone| zone.class.is_some_and(|class| class.newest.is_some()));
        Some(Capacity {
            shape: fit.shape.clone(),
            measure,
            fitting_elsewhere: fit.tally(Some(NO_ZONE)).fitting,
            missing_keys,
            is_karpenters: self.is_karpenters(query, fit),
            is_market_unknown: !has_launched && self.blindness_to(Kind::NodeClaim).is_none() && self.may_fall_back(fit),
            awaits_a_launch,
            load_of_usual_node: per_pod * places_on_usual_node(fit),
            zones,
        })
    }

    /// The nodes for the pod that have not come up after `patience`: each one's zone, and the room that it seems to be.
    fn overdue_nodes(&self, query: &CapacityQuery<'_>, fit: &ShapeFit) -> Vec<(usize, i64)> {
        let overdue = self.starting_nodes.range(..=(self.now - query.pool.patience.as_secs(), u64::MAX));
        let found = overdue.take(MAX_OVERDUE_NODES).filter_map(|(_, key)| {
            let index = self.nodes.find(*key)?;
            let (entry, info) = self.nodes.at(index)?;
            if info.state == NodeState::Arriving {
                fit.offered.contains(index).then(|| (entry.zone, fit.shape.room(&info.node, &entry.requested)))
            } else {
                // It has its startup taints again, so only the pod's affinity can be held against it.
                (fit.selected.contains(index) && fit.shape.fits_when_empty(&info.node)).then_some((entry.zone, 0))
            }
        });
        found.collect()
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
}
