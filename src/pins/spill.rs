//! The next zone for a gang that its homes cannot take. The keeper and `simulate` both ask here.

use crate::config::Pool;
use crate::placement::balance::{self, Need};
use crate::view::{Capacity, HomeLease, MAX_HOMES};

pub struct Gang<'a> {
    pub pool: &'a Pool,
    /// For one of its waiting pods.
    pub capacity: &'a Capacity,
    pub run: u64,
    pub lease: Option<&'a HomeLease>,
    /// The zones that the pod may use now.
    pub open: &'a [&'a str],
    /// The room that it needs, in such pods.
    pub places: i64,
}

#[derive(Default)]
pub struct Spill {
    /// The zones that the gang is let into, the newest last. `None` for all.
    pub into: Option<Vec<String>>,
    /// What the run's Lease must become first.
    pub lease: Option<HomeLease>,
}

impl<'a> Gang<'a> {
    /// One more zone, chosen as a new home would be.
    pub fn next(&self, is_allowed: impl Fn(&str) -> bool) -> Spill {
        let homes = self.homes();
        let mut candidates = self.candidates(is_allowed);
        candidates.retain(|(zone, _)| !self.open.contains(zone));

        // Another replica may have added a home, and not have got to the fences.
        let newer = homes.iter().rev().take_while(|home| !self.open.contains(home));
        if let Some(home) = newer.filter(|home| candidates.iter().any(|(zone, _)| zone == *home)).last() {
            return Spill { lease: None, ..self.to(home) };
        }
        if homes.len().max(self.open.len()) >= MAX_HOMES {
            return Spill::default();
        }
        candidates.retain(|(zone, _)| !homes.contains(zone));
        self.best_of(candidates).map(|zone| self.to(zone)).unwrap_or_default()
    }

    /// The zones that could be its home, with their weights.
    pub fn candidates(&self, is_allowed: impl Fn(&str) -> bool) -> Vec<(&'a str, u8)> {
        let offering = self.capacity.zones.iter().filter(|own| own.offers() && !own.is_sick && is_allowed(&own.zone));
        offering
            .map(|own| (&*own.zone, self.pool.share_of(&own.zone, false)))
            .filter(|(_, weight)| *weight > 0)
            .collect()
    }

    pub fn best_of(&self, mut candidates: Vec<(&str, u8)>) -> Option<&'a str> {
        balance::drop_stalled(self.capacity, &mut candidates);
        let need =
            Need { places: self.places, is_gang: true, is_enforced: true, growth_is_room: false, is_spill: true };
        Some(&balance::least_loaded(self.pool, self.capacity, &candidates, need, self.run)?.0.zone)
    }

    pub fn to(&self, zone: &str) -> Spill {
        let homes = self.homes();
        let mut zones = Vec::from_iter(self.open.iter().chain(&homes).map(ToString::to_string));
        zones.sort_unstable();
        zones.dedup();
        // The first home has just failed. Left open, it would draw the gang's later pods back as room came free.
        let has_failed = |own: &str| self.open == [own] && homes.first().is_none_or(|first| *first == own);
        zones.retain(|own| own != zone && !has_failed(own));
        zones.push(zone.into());
        let lease = self.lease.filter(|lease| lease.homes.len() < MAX_HOMES && homes.last() != Some(&zone));
        Spill { into: Some(zones), lease: lease.map(|lease| HomeLease::spilled_into(lease, zone.into())) }
    }

    fn homes(&self) -> Vec<&'a str> {
        self.lease.iter().flat_map(|lease| &lease.homes).map(|home| &**home).collect()
    }
}
