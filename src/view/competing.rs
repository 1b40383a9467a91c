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

/// A group of waiting pods, as it bears on our pod in any zone.
pub(super) struct CompetingPods<'v> {
    group: &'v Group,
    fit: &'v ShapeFit,
    count: i64,
    /// How many could land outside the zone that was chosen for them.
    overflow: i64,
    /// The most of our places that each could take, by its size. 0 if they share no node with our pod.
    places_per_pod: f64,
    /// They ask the same of a node as our pod, but for its size.
    has_our_rules: bool,
}

/// One zone of a query, with its number if it has nodes.
#[derive(Clone, Copy)]
pub(super) struct Place<'q> {
    pub query: &'q CapacityQuery<'q>,
    pub zone: &'q Arc<str>,
    pub number: Option<usize>,
}

impl Place<'_> {
    fn is_ours(&self, pool: &Option<Arc<str>>, chosen: &Option<Arc<str>>) -> bool {
        pool.as_ref() == Some(&self.query.label) && chosen.as_ref() == Some(self.zone)
    }
}

impl View {
    pub(super) fn competing_pods<'v>(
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
            let grows = |zone: &Arc<str>| self.growth(query, fit, zone).is_possible();
            if matches!(group.claim, Claim::Missing { each, .. } if each > fit.most_room() && !group.zone.as_ref().is_some_and(grows))
            {
                continue;
            }
            let reserved_for_us = own_reservation.filter(|(own, _)| own == group).map_or(0, |(_, count)| *count);
            let count = count - reserved_for_us - i64::from(own_group == Some(group));
            let overflow = match &group.zone {
                None => count,
                Some(_) if group.is_held_to_zone => 0,
                Some(zone) => (count - fit.tally(self.nodes.zones.number_of(zone)).room).max(0),
            };
            let shares_nodes = !own.offered.is_disjoint(&fit.offered);
            let places_per_pod = if shares_nodes { own.shape.requests.displaced_by(&fit.shape.requests) } else { 0.0 };
            let has_our_rules = fit.like.hardware == own.like.hardware;
            all.push(CompetingPods { group, fit, count, overflow, places_per_pod, has_our_rules });
        }
        all
    }

    /// How many of our places in the zone will go to pods that have no node yet.
    pub(super) fn places_taken(&self, place: Place<'_>, own: Tally, competing: &[CompetingPods<'_>]) -> f64 {
        let mut taken = self.gated_in(place).map_or(0.0, |sum| place.query.shape.requests.displaced_by(&sum));
        for ((_, chosen), sum) in &self.waiting.ungrouped {
            if chosen.as_ref().is_none_or(|chosen| chosen == place.zone) {
                taken += BalanceBy::Pods.amount(sum);
            }
        }
        let mut doubtful = 0.0;
        for pods in competing {
            let theirs = pods.fit.tally(place.number);
            let headed = if pods.group.zone.as_ref() == Some(place.zone) { pods.count } else { pods.overflow };
            let landing = headed.min(theirs.room);
            if landing <= 0 {
                continue;
            }
            let sure = match &pods.group.claim {
                Claim::TurnedDown => landing.min(theirs.new_room),
                Claim::Missing { namespace, .. } if **namespace != *place.query.namespace => 0,
                _ => landing,
            };
            // They cannot take a larger share of our room than they fill of their own, which may be on more nodes.
            let places = pods.places_per_pod.min(own.room as f64 / theirs.room as f64);
            taken += sure as f64 * places;
            doubtful += (landing - sure) as f64 * places;
        }
        taken + f64::min(doubtful, (own.room / 4) as f64)
    }

    pub(super) fn load(&self, place: Place<'_>, measure: &BalanceBy, competing: &[CompetingPods<'_>]) -> f64 {
        let Place { query, zone, number } = place;
        let (bound, gated) = (number.and_then(|number| self.nodes.load(&query.label, number)), self.gated_in(place));
        let ungrouped = self.waiting.ungrouped.iter().filter(|((pool, chosen), _)| place.is_ours(pool, chosen));
        let sums = bound.into_iter().chain(&gated).chain(ungrouped.map(|(_, sum)| sum));
        let mut load: f64 = sums.map(|sum| measure.amount(sum)).sum();
        for pods in competing.iter().filter(|pods| place.is_ours(&pods.group.pool, &pods.group.zone)) {
            // Pods that could never run there are no load, or one tenant could steer the rest with them.
            let (theirs, grows) = (pods.fit.tally(number), || self.growth(query, pods.fit, zone).is_possible());
            let counted = if !pods.group.exists() {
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

    /// Of the pool's pods like ours that wait for the zone beyond its room: how many nodes the independent ones would
    /// fill, and whether there are any at all.
    pub(super) fn unserved(&self, place: Place<'_>, competing: &[CompetingPods<'_>]) -> (f64, bool) {
        let (mut nodes, mut has_any) = (0.0, false);
        for pods in
            competing.iter().filter(|pods| pods.has_our_rules && place.is_ours(&pods.group.pool, &pods.group.zone))
        {
            let beyond = pods.count - pods.fit.tally(place.number).room;
            has_any |= beyond > 0;
            if beyond > 0 && !pods.group.is_of_gangs {
                nodes += beyond as f64 / places_on_usual_node(pods.fit);
            }
        }
        (nodes, has_any)
    }

    /// What the pods with our rules request that are headed for the zone, beyond its room.
    pub(super) fn unserved_requests(&self, zone: &Arc<str>, competing: &[CompetingPods<'_>]) -> Resources {
        let (mut sum, number) = (Resources::default(), self.nodes.zones.number_of(zone));
        for pods in competing.iter().filter(|pods| pods.has_our_rules && pods.group.zone.as_ref() == Some(zone)) {
            let beyond = (pods.count - pods.fit.tally(number).room).max(0);
            let mut all = pods.fit.shape.requests.clone();
            all.merge(&pods.fit.shape.requests, |each, _| each.saturating_mul(beyond));
            sum += &all;
        }
        sum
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

pub(super) fn places_on_usual_node(fit: &ShapeFit) -> f64 {
    let requests = &fit.shape.requests;
    let by_cpus = || USUAL_CPUS / BalanceBy::Cpu.amount(&requests.nonzero());
    fit.places_on_one_node().unwrap_or_else(|| if requests.devices().next().is_some() { 1.0 } else { by_cpus() })
}

/// A sum's last digits depend on the order of its terms, and must neither break a tie nor cost a place.
pub(super) fn rounded(sum: f64) -> f64 {
    // An empty sum is minus zero, which would be printed with its sign.
    (sum * 1e9).round() / 1e9 + 0.0
}
