//! The next zone for a gang that its homes cannot take.

use std::sync::Arc;

use jiff::Timestamp;

use super::overdue::Waiter;
use crate::model::volume::Reach;
use crate::placement::balance::{self, Need};
use crate::view::{Capacity, CapacityQuery, HomeLease, MAX_HOMES, View};

pub(super) struct Spill {
    /// The zones that the gang is let into, the newest last. `None` for all.
    pub into: Option<Vec<String>>,
    /// What the run's Lease must become first.
    pub lease: Option<HomeLease>,
}

/// `open` are the zones that the pod may use now, and `waiting` is how many of its gang wait.
pub(super) fn next(waiter: Waiter<'_>, run: u64, open: &[&str], waiting: usize, view: &View, now: Timestamp) -> Spill {
    let (lease, everywhere) = (view.leases.get(run), Spill { into: None, lease: None });
    let homes = view.leases.homes(run);
    let Some(capacity) = capacity(waiter, run, view) else { return everywhere };
    let mut candidates = candidates(waiter, &capacity, view, now);
    candidates.retain(|(zone, _)| !open.contains(zone));
    let with = |zone: &str| {
        let mut zones = Vec::from_iter(open.iter().copied().chain(homes.iter().map(|home| &**home)).map(String::from));
        zones.sort_unstable();
        zones.dedup();
        // The first home has just failed. Left open, it would draw the gang's later pods back as room came free.
        let has_failed = |own: &str| open == [own] && homes.first().is_none_or(|first| **first == *own);
        zones.retain(|own| own != zone && !has_failed(own));
        zones.push(zone.into());
        Some(zones)
    };

    // Another replica may have added a home, and not have got to the fences.
    let newer = homes.iter().rev().take_while(|home| !open.contains(&&***home));
    if let Some(home) = newer.filter(|home| candidates.iter().any(|(zone, _)| **zone == ***home)).last() {
        return Spill { into: with(home), lease: None };
    }
    if homes.len().max(open.len()) >= MAX_HOMES {
        return everywhere;
    }
    candidates.retain(|(zone, _)| !homes.iter().any(|home| **home == **zone));
    balance::drop_stalled(&capacity, &mut candidates);
    // A driver waits alone, and its executors follow.
    let size = waiter.pod.batch.as_ref().and_then(|batch| batch.gang_size.as_ref());
    let places = size.map_or(0, |size| size.in_places(&waiter.pod.shape)).max(waiting as i64);
    let need = Need { places, is_gang: true, is_enforced: true, growth_is_room: false };
    let Some((zone, _)) = balance::least_loaded(waiter.pool, &capacity, &candidates, need, run) else {
        return everywhere;
    };
    let spilled =
        |lease| HomeLease { has_spilled: true, ..HomeLease::with_home(Some(lease), run, "", zone.zone.clone()) };
    Spill { into: with(&zone.zone), lease: lease.map(spilled) }
}

/// What the view says of each zone for the pod. `run` is its gang's, or 0.
pub(super) fn capacity(waiter: Waiter<'_>, run: u64, view: &View) -> Option<Capacity> {
    let Waiter { config, pod, pool, .. } = waiter;
    let listed = Vec::from_iter(pool.listed_zones.iter().map(String::as_str));
    let query = CapacityQuery::new(config, waiter.pools()[0], pool, Arc::clone(&pod.shape), &listed);
    view.capacity(&CapacityQuery { unmodelled: pod.unmodelled, namespace: &pod.namespace, run, ..query })
}

/// Whether the rules and the volumes that the pod has allow the zone.
pub(super) fn could_run_in(Waiter { pod, held, .. }: Waiter<'_>, zone: &str, view: &View) -> bool {
    let can_mount = pod.batch.iter().flat_map(|batch| &batch.claims).all(|claim| match view.volumes.reach(*claim) {
        Reach::Zones(zones) => zones.iter().any(|own| own.as_str() == zone),
        Reach::Anywhere | Reach::Other => true,
    });
    can_mount && pod.shape.rules.allows_zone(zone) && !held.excluded_zones.iter().any(|own| **own == *zone)
}

/// The zones that could be the pod's home, with their weights.
fn candidates<'c>(waiter: Waiter<'_>, capacity: &'c Capacity, view: &View, now: Timestamp) -> Vec<(&'c str, u8)> {
    let pool = waiter.pool;
    // A pod that only prefers its pool's zones is let into the others last, when it is let in everywhere.
    let is_pools = |zone: &str| pool.listed_zones.is_empty() || pool.listed_zones.iter().any(|own| own == zone);
    let is_allowed = |zone: &str| could_run_in(waiter, zone, view) && !waiter.is_cordoned(zone, now) && is_pools(zone);
    let offering = capacity.zones.iter().filter(|zone| zone.offers() && is_allowed(&zone.zone));
    offering.map(|zone| (&*zone.zone, pool.zone_weight(&zone.zone))).filter(|(_, weight)| *weight > 0).collect()
}
