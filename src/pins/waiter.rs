//! A pod that waits for a zone, with the config and the answers that apply to it.

use jiff::Timestamp;

use super::survey::Seen;
use crate::config::{Pool, Snapshot};
use crate::view::{Capacity, HeldToZone, Ledger, PodInfo, Wait, ZoneCapacity};

#[derive(Clone, Copy)]
pub(super) struct Waiter<'a> {
    pub config: &'a Snapshot,
    pub seen: &'a Seen,
    pub pod: &'a PodInfo,
    pub held: &'a HeldToZone,
    pub pool: &'a Pool,
    pub wait: Wait<'a>,
    pub now: Timestamp,
}

impl<'a> Waiter<'a> {
    /// `None` for a pod that is held to no zone.
    pub fn new(config: &'a Snapshot, ledger: &'a Ledger, seen: &'a Seen, now: Timestamp) -> Option<Self> {
        let (pod, held) = (&*seen.pod, seen.pod.held_to_zone.as_deref()?);
        let pool = config.pool(&held.governed_by).unwrap_or(&config.defaults);
        Some(Self { config, seen, pod, held, pool, wait: ledger.wait_of(pod)?, now })
    }

    pub fn capacity(&self) -> Option<&'a Capacity> {
        Some(&self.seen.answer.as_ref()?.capacity)
    }

    pub fn zone(&self, name: &str) -> Option<&'a ZoneCapacity> {
        self.capacity()?.of(name)
    }

    pub fn patience(&self) -> i64 {
        self.pool.patience.as_secs()
    }

    /// Its own pool, and the one whose settings it follows.
    fn pools(&self) -> [&'a str; 2] {
        [self.pod.pool.as_deref().unwrap_or(&self.held.governed_by), &self.held.governed_by]
    }

    pub fn is_paused(&self) -> bool {
        self.config.pause_for(self.pools(), &self.pod.namespace, self.now).is_some()
    }

    pub fn is_cordoned(&self, zone: &str) -> bool {
        let mut cordons = self.config.cordons.iter().filter(|cordon| cordon.zone == zone && cordon.is_live(self.now));
        cordons.any(|cordon| self.pools().iter().any(|pool| cordon.covers(pool)))
    }

    /// Whether its zones have no node for it. A preemptor is about to get one.
    pub fn was_turned_down(&self) -> bool {
        self.pod.is_turned_down && self.pod.nominated.is_none()
    }

    /// Whether the rules and the volumes that it has allow the zone.
    pub fn could_run_in(&self, zone: &str) -> bool {
        self.seen.mountable.as_ref().is_none_or(|zones| zones.iter().any(|own| own == zone))
            && self.pod.shape.rules.allows_zone(zone)
            && !self.held.excluded_zones.iter().any(|own| **own == *zone)
    }

    /// Whether we would send it to the zone. One that only prefers its pool's zones gets to the others last, when it is
    /// let in everywhere.
    pub fn may_be_sent_to(&self, zone: &str) -> bool {
        let listed = &self.pool.listed_zones;
        self.could_run_in(zone)
            && !self.is_cordoned(zone)
            && (listed.is_empty() || listed.iter().any(|own| own == zone))
    }

    /// The zones that are not open to it, and that it could run in.
    pub fn other_zones(&self) -> impl Iterator<Item = &'a ZoneCapacity> {
        let all = self.capacity().into_iter().flat_map(|capacity| &capacity.zones);
        all.filter(|own| !self.wait.is_open(&own.zone) && self.could_run_in(&own.zone))
    }
}
