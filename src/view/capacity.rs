//! The view's answer for one pod: each zone's offer, room and load.

use std::sync::Arc;

use super::nodes::NO_ZONE;
use super::shapes::ShapeFit;
use super::waiting::Group;
use super::{Shape, View};
use crate::config::{BalanceBy, Pool};
use crate::model::resources::Resources;

/// How many of a pool's last choices count as recent.
pub const RECENT_CHOICES: usize = 30;

pub struct CapacityQuery<'a> {
    pub shape: Arc<Shape>,
    /// The pool label that the pod will carry.
    pub label: Arc<str>,
    /// The name that the pool's recent choices are kept under.
    pub choices: &'a str,
    pub pool: &'a Pool,
    /// The zones that the pool lists and the pod may use.
    pub listed: &'a [&'a str],
    /// The room that this run holds for itself is there for the pod.
    pub run: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    pub shape: Arc<Shape>,
    /// The listed zones, and those with a node that the pod's affinity allows, in order.
    pub zones: Vec<ZoneCapacity>,
    /// The nodes with no zone that the pod fits on now.
    pub fitting_elsewhere: i64,
    /// The keys of the pool's spread that none of the pod's nodes has.
    pub missing_keys: Vec<String>,
    /// The pods that this replica admitted, and that the watch has not shown.
    pub assumed: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ZoneCapacity {
    pub zone: Arc<str>,
    /// The nodes that could hold the pod when empty.
    pub nodes: i64,
    pub grows: bool,
    pub room: i64,
    /// In the unit of `balanceBy`, and not yet over the zone's weight.
    pub requested: f64,
    /// The nodes that the pod fits on now.
    pub fitting: i64,
    /// The nodes that the pod's node affinity allows.
    pub selected_nodes: i64,
    /// Those of them whose taints it tolerates.
    pub tolerated_nodes: i64,
    /// How many of the pool's recent choices it took.
    pub recent: usize,
}

/// A group of waiting pods as it bears on the pod, in whichever zone.
struct Rival<'v> {
    group: &'v Group,
    entry: &'v ShapeFit,
    count: i64,
    strays: i64,
    /// The most of the pod's places that each could take, by its size. None where they share no node.
    displaces: f64,
}

impl ZoneCapacity {
    pub fn offers(&self) -> bool {
        self.nodes > 0 || self.grows
    }
}

impl Capacity {
    pub fn of(&self, zone: &str) -> Option<&ZoneCapacity> {
        self.zones.iter().find(|offer| &*offer.zone == zone)
    }
}

impl BalanceBy {
    /// In cores, GiB or pieces.
    pub fn amount(&self, requests: &Resources) -> f64 {
        let [millicores, bytes] = requests.cpu_and_memory();
        match self {
            Self::Cpu => millicores as f64 / 1000.0,
            Self::Memory => bytes as f64 / f64::from(1 << 30),
            Self::Pods => requests.get(crate::model::resources::PODS).unwrap_or(0) as f64,
            Self::Extended(name) => requests.get(name).unwrap_or(0) as f64,
        }
    }
}

impl View {
    pub fn capacity(&self, query: &CapacityQuery<'_>) -> Capacity {
        let mut shapes = self.shapes.borrow_mut();
        let index = shapes.index_of(&query.shape, &self.nodes);
        let Some(entry) = shapes.get_mut(index) else { return Capacity::default() };
        let keys = query.pool.spread.iter().map(|rule| &rule.topology_key);
        let missing_keys = keys.filter(|key| entry.lacks_label(key, &self.nodes)).cloned().collect();
        let Some(entry) = shapes.get(index) else { return Capacity::default() };

        let rivals = self.rivals(&shapes, query.run, entry);
        let numbered = self.nodes.zones.iter().enumerate().filter(|(number, zone)| {
            *number != NO_ZONE && (entry.tally(*number).selected > 0 || query.listed.contains(&&***zone))
        });
        let nodeless = query.listed.iter().filter(|zone| !self.nodes.zones.contains(**zone));
        let mut zones: Vec<_> = (numbered.map(|(number, zone)| (number, zone.clone())))
            .chain(nodeless.map(|zone| (usize::MAX, Arc::from(*zone))))
            .map(|(number, zone)| self.offer(query, entry, &rivals, number, zone))
            .collect();
        zones.sort_unstable_by(|a, b| a.zone.cmp(&b.zone));
        Capacity {
            shape: entry.shape.clone(),
            zones,
            fitting_elsewhere: entry.tally(NO_ZONE).fitting,
            missing_keys,
            assumed: self.assumed.len() + self.expired_assumed,
        }
    }

    fn rivals<'v>(&'v self, shapes: &'v super::shapes::Shapes, run: u64, own: &ShapeFit) -> Vec<Rival<'v>> {
        let own_reservation = self.runs.get(&run).and_then(|run| run.reserved.as_ref());
        let mut rivals = Vec::with_capacity(self.waiting.groups.len());
        for (group, count) in &self.waiting.groups {
            let Some(entry) = shapes.get(group.shape) else { continue };
            let count = count - own_reservation.filter(|(own, _)| own == group).map_or(0, |(_, count)| *count);
            let shares_nodes = !own.ready.is_disjoint(&entry.ready);
            let displaces = if shares_nodes { own.shape.requests.displaced_by(&entry.shape.requests) } else { 0.0 };
            rivals.push(Rival { group, entry, count, strays: self.strays(group, entry, count), displaces });
        }
        rivals
    }

    fn offer(
        &self,
        query: &CapacityQuery<'_>,
        own: &ShapeFit,
        rivals: &[Rival<'_>],
        number: usize,
        zone: Arc<str>,
    ) -> ZoneCapacity {
        let (tally, balance_by) = (own.tally(number), &query.pool.balance_by);
        let grows = |entry: &ShapeFit| {
            query.listed.contains(&&*zone)
                && query.pool.autoscaled.unwrap_or(entry.is_karpenters())
                && entry.shape.is_plausible()
        };
        let mut requested = self.nodes.load(&query.label, number).map_or(0.0, |sum| balance_by.amount(sum));
        let mut taken = 0.0;
        for ((pool, chosen), sum) in self
            .waiting
            .ungrouped
            .iter()
            .filter(|((_, chosen), _)| chosen.as_ref().is_none_or(|chosen| *chosen == zone))
        {
            taken += BalanceBy::Pods.amount(sum);
            if chosen.is_some() && pool.as_ref() == Some(&query.label) {
                requested += balance_by.amount(sum);
            }
        }
        for &Rival { group, entry: theirs, count, strays, displaces } in rivals {
            let (is_here, their) = (group.zone.as_ref() == Some(&zone), theirs.tally(number));
            let landing = if is_here { count } else { strays }.min(their.room);
            if is_here && group.pool.as_ref() == Some(&query.label) && (their.offered > 0 || grows(theirs)) {
                let counted = if group.is_reserved { landing } else { count };
                requested += counted as f64 * balance_by.amount(&theirs.shape.requests);
            }
            if landing > 0 {
                // They cannot take a larger share of our room than they fill of their own, which may be on more nodes.
                taken += landing as f64 * displaces.min(tally.room as f64 / their.room as f64);
            }
        }
        ZoneCapacity {
            nodes: tally.offered,
            grows: grows(own),
            room: (tally.room - rounded(taken).ceil() as i64).max(0),
            requested: rounded(requested),
            fitting: tally.fitting,
            selected_nodes: tally.selected,
            tolerated_nodes: tally.tolerated,
            recent: self.choices.get(query.choices).map_or(0, |all| all.iter().filter(|one| **one == zone).count()),
            zone,
        }
    }

    /// How many of a group could land in a zone that was not chosen for them.
    fn strays(&self, group: &Group, entry: &ShapeFit, count: i64) -> i64 {
        match &group.zone {
            None => count,
            Some(_) if group.is_required || group.is_reserved => 0,
            Some(zone) => {
                count - self.nodes.zones.get_index_of(zone).map_or(0, |number| entry.tally(number).room).min(count)
            }
        }
    }
}

/// A sum's last digits depend on the order of its terms, and must neither break a tie nor cost a place.
fn rounded(sum: f64) -> f64 {
    (sum * 1e9).round() / 1e9
}
