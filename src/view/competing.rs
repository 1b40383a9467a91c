//! How the pods that have no node yet bear on a zone's room and load, for one more pod.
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
//! A pod that must be alone on its node has one place there at most.
//!
//! Doubtful pods take at most a quarter of `free` between them. Those are the missing pods of another namespace's
//! gangs, and pods that the scheduler has turned down, as far as they would land on nodes that are not new.
//!
//! **Load** is what the pool's pods request in the zone: those that are bound there, and those that wait for it.

use std::sync::Arc;

use super::shape_fits::{ShapeFit, Shapes, Tally};
use super::waiting::{Claim, Group};
use super::{CapacityQuery, View, key};
use crate::config::BalanceBy;
use crate::model::resources::Resources;

/// How many pods that a gang has yet to make count as load beyond the zone's room. Anyone can state a gang's size.
const MAX_RESERVED_GROWTH: i64 = 100;
/// The size of a node, where the pod has none to go by.
const USUAL_CPUS: f64 = 16.0;

/// One zone of a query.
pub(super) struct Place {
    pub zone: Arc<str>,
    /// `None` if it has no node.
    pub number: Option<usize>,
    /// For our pod.
    pub tally: Tally,
}

/// What the pods ask of one zone.
#[derive(Default)]
pub(super) struct Demand {
    /// In our places.
    sure: f64,
    doubtful: f64,
    pub load: f64,
    /// These three are of the pods with our rules that wait for the zone beyond its room: what they request, whether
    /// any is of our pool, and how many nodes that pool's independent ones would fill.
    pub unserved_requests: Resources,
    pub has_unserved: bool,
    pub unserved_nodes: f64,
}

/// The waiting pods of one shape, as they bear on our pod in any zone.
struct Rival<'v> {
    index: usize,
    fit: &'v ShapeFit,
    /// The most of our places that each could take, by its size. 0 if they share no node with our pod.
    places_per_pod: f64,
    load_per_pod: f64,
    /// They ask the same of a node as our pod, but for its size.
    has_our_rules: bool,
}

impl Demand {
    /// How many of our `free` places will go to them.
    pub fn places_taken(&self, free: i64) -> i64 {
        rounded(self.sure + f64::min(self.doubtful, (free / 4) as f64)).ceil() as i64
    }

    /// So many pods of a group are headed for the place.
    fn add_landing(&mut self, headed: i64, claim: &Claim, rival: &Rival<'_>, place: &Place, namespace: &str) {
        let theirs = rival.fit.tally(place.number);
        let landing = headed.min(theirs.room);
        if landing <= 0 {
            return;
        }
        let sure = match claim {
            Claim::TurnedDown => landing.min(theirs.new_room),
            Claim::Missing { namespace: own, .. } if **own != *namespace => 0,
            _ => landing,
        };
        // They cannot take a larger share of our room than they fill of their own, which may be on more nodes.
        let places = rival.places_per_pod.min(place.tally.room as f64 / theirs.room as f64);
        self.sure += sure as f64 * places;
        self.doubtful += (landing - sure) as f64 * places;
    }

    fn add_unserved(&mut self, count: i64, group: &Group, is_our_pool: bool, fit: &ShapeFit) {
        self.unserved_requests += &fit.shape.requests.times(count);
        self.has_unserved |= is_our_pool;
        if is_our_pool && !group.is_of_gangs {
            self.unserved_nodes += count as f64 / places_on_usual_node(fit);
        }
    }
}

impl<'v> Rival<'v> {
    fn new(index: usize, fit: &'v ShapeFit, own: &ShapeFit, measure: &BalanceBy) -> Self {
        let shares_nodes = !own.offered.is_disjoint(&fit.offered);
        Self {
            index,
            fit,
            places_per_pod: if shares_nodes { own.shape.requests.displaced_by(&fit.shape.requests) } else { 0.0 },
            load_per_pod: measure.amount(&fit.load),
            has_our_rules: fit.like.hardware == own.like.hardware,
        }
    }
}

impl View {
    /// For each of the places. Every review comes here, so it reads each group of waiting pods only once.
    pub(super) fn demand(
        &self,
        shapes: &Shapes,
        query: &CapacityQuery<'_>,
        own: &ShapeFit,
        measure: &BalanceBy,
        places: &[Place],
    ) -> Vec<Demand> {
        let own_reservation = self.runs.get(query.run).and_then(|run| run.reserved.as_ref());
        let own_group =
            query.admission.filter(|key| self.assumed.contains(key)).and_then(|key| self.waiting.group_of(key));
        let mut all = Vec::from_iter(places.iter().map(|place| self.demand_outside_groups(query, measure, place)));
        let mut last = None::<Rival<'_>>;
        for (group, count) in &self.waiting.groups {
            // The groups are in the order of their shapes.
            if last.as_ref().is_none_or(|last| last.index != group.shape) {
                last = shapes.get(group.shape).map(|fit| Rival::new(group.shape, fit, own, measure));
            }
            let Some(rival @ Rival { fit, .. }) = &last else { continue };
            let grows = || group.zone.as_ref().is_some_and(|zone| self.growth(query, fit, zone).is_possible());
            if matches!(group.claim, Claim::Missing { each, .. } if each > fit.most_room() && !grows()) {
                continue;
            }
            let reserved_for_us = own_reservation.filter(|(own, _)| own == group).map_or(0, |(_, count)| *count);
            let count = count - reserved_for_us - i64::from(own_group == Some(group));
            let chosen = group.zone.as_ref().and_then(|zone| places.iter().position(|place| place.zone == *zone));
            // Those that could land outside the zone that was chosen for them.
            let overflow = match &group.zone {
                None => count,
                Some(_) if group.is_held_to_zone => 0,
                Some(zone) => count - fit.tally(self.nodes.zones.number_of(zone)).room,
            };
            for (index, (demand, place)) in all.iter_mut().zip(places).enumerate() {
                let headed = if chosen == Some(index) { count } else { overflow };
                if headed > 0 {
                    demand.add_landing(headed, &group.claim, rival, place, query.namespace);
                }
            }

            let Some((demand, place)) = chosen.and_then(|index| all.get_mut(index).zip(places.get(index))) else {
                continue;
            };
            let (theirs, is_our_pool) = (fit.tally(place.number), group.pool.as_ref() == Some(&query.label));
            if rival.has_our_rules && count > theirs.room {
                demand.add_unserved(count - theirs.room, group, is_our_pool, fit);
            }
            // Pods that could never run there are no load, or one tenant could steer the rest with them.
            let counted = match group.exists() {
                _ if !is_our_pool => 0,
                true if theirs.offered > 0 || grows() => count,
                true => 0,
                false if count > theirs.room && grows() => count.min(theirs.room + MAX_RESERVED_GROWTH),
                false => count.min(theirs.room),
            };
            demand.load += counted as f64 * rival.load_per_pod;
        }
        all
    }

    /// The load of the bound pods, and all that gated and ungrouped ones ask.
    fn demand_outside_groups(&self, query: &CapacityQuery<'_>, measure: &BalanceBy, place: &Place) -> Demand {
        let bound = place.number.and_then(|number| self.nodes.load(&query.label, number));
        let gated = self.gated_in(query, &place.zone);
        let mut demand = Demand {
            sure: gated.as_ref().map_or(0.0, |sum| query.shape.requests.displaced_by(sum)),
            load: bound.into_iter().chain(&gated).map(|sum| measure.amount(sum)).sum(),
            ..Demand::default()
        };
        for ((pool, chosen), sum) in &self.waiting.ungrouped {
            if chosen.as_ref().is_none_or(|chosen| *chosen == place.zone) {
                demand.sure += sum.pods() as f64;
                demand.load +=
                    if chosen.is_some() && pool.as_ref() == Some(&query.label) { measure.amount(sum) } else { 0.0 };
            }
        }
        demand
    }

    /// The requests of the namespace's own gated pods that were sent to the zone. They steer no other namespace.
    fn gated_in(&self, query: &CapacityQuery<'_>, zone: &Arc<str>) -> Option<Resources> {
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

pub(super) fn places_on_usual_node(fit: &ShapeFit) -> f64 {
    let by_cpus = || USUAL_CPUS / BalanceBy::Cpu.amount(&fit.load);
    fit.places_on_one_node().unwrap_or_else(|| if fit.load.devices().next().is_some() { 1.0 } else { by_cpus() })
}

/// A sum's last digits depend on the order of its terms, and must neither break a tie nor cost a place.
pub(super) fn rounded(sum: f64) -> f64 {
    // An empty sum is minus zero, which would be printed with its sign.
    (sum * 1e9).round() / 1e9 + 0.0
}
