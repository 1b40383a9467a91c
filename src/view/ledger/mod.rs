//! What the replicas share about waiting pods, in the Lease `fences`. It is changed only by compare-and-swap.
//!
//! It holds the fences, whom they let in, and the evidence on zones. The view reads it, and `pins` plans its changes.

mod launches;
mod lift;
mod likeness;
mod stalls;
mod wait;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

pub use self::launches::{Launches, ZoneClass};
pub use self::lift::{Cause, Clock, Lift};
pub use self::likeness::Likeness;
pub use self::stalls::Stalls;
pub use self::wait::Wait;
use super::pin::{Cohort, Pin, SLOT_SECONDS, slot_of};
use crate::config::Snapshot;
use crate::model::labels::syntax;

/// A fence also names the slots of about this long ahead, since a fence that is not renewed lasts this long.
pub const FENCE_LIFETIME_SECONDS: i64 = 600;
/// A slot is kept for at most this long after it began.
pub const LONGEST_HOLD_SECONDS: i64 = 3_600;
/// A slot ends this much early, because its fences take a moment to be replaced.
const REPLACEMENT_SECONDS: i64 = 5;
/// A time further ahead than this is damage, and no difference between the replicas' clocks.
const MAX_SKEW_SECONDS: i64 = 60;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// A pin whose slot is outside these two has ended, unless that slot is kept.
    pub first_slot: i64,
    pub last_slot: i64,
    /// Earlier slots, whose pods still wait because no zone was better.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kept_slots: BTreeSet<i64>,
    /// By zone.
    pub fences: BTreeMap<String, Fence>,
    /// The second fence of each zone that is closed to some cohort.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub closing_fences: BTreeMap<String, Fence>,
    pub lifts: BTreeMap<Cohort, Lift>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub clocks: BTreeMap<Cohort, Clock>,
    /// No fence applies to these namespaces, until the given slot has ended.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub released_namespaces: BTreeMap<String, i64>,
    #[serde(skip_serializing_if = "Stalls::is_empty")]
    pub stalls: Stalls,
    #[serde(skip_serializing_if = "Launches::is_empty")]
    pub launches: Launches,
    /// Release 0.2 let go of whole zones, each up to a slot. Reading ends those slots instead.
    #[serde(skip_serializing)]
    released_zones: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fence {
    /// When it was last changed, in milliseconds since 1970. So it still grows if the Lease is lost.
    pub generation: i64,
    /// `None` while no node will have it.
    pub host: Option<Host>,
    /// Of whom this generation keeps out.
    pub digest: String,
    /// The nodes whose kubelets have rejected it, each with the second until which it is avoided.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rejected_by: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub uid: String,
}

impl Ledger {
    pub const LEASE_NAME: &str = "fences";
    pub const ANNOTATION: &str = "zonespread.dev/fences";

    /// A Lease that is damaged counts as empty, and so does each part of it that could not go into a fence.
    pub fn read(lease: &ObjectMeta, now: Timestamp) -> Self {
        let text = lease.annotations.as_ref().and_then(|all| all.get(Self::ANNOTATION));
        let mut ledger: Self = text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let (latest, is_name) = (now.as_second() + MAX_SKEW_SECONDS, |text: &str| syntax::check_name(text).is_ok());
        let last_slot = slot_of(latest + FENCE_LIFETIME_SECONDS);
        let released = std::mem::take(&mut ledger.released_zones).into_values().filter(|slot| *slot <= last_slot);
        ledger.first_slot = released.map(|slot| slot.min(slot_of(latest)) + 1).fold(ledger.first_slot, i64::max);
        if ledger.first_slot > slot_of(latest) + 1 || ledger.last_slot > last_slot {
            (ledger.first_slot, ledger.last_slot) = (0, 0);
        }
        let is_past = |second: i64| (0..=latest).contains(&second);
        for fences in [&mut ledger.fences, &mut ledger.closing_fences] {
            fences.retain(|zone, fence| {
                fence.rejected_by.retain(|_, until| *until <= latest + FENCE_LIFETIME_SECONDS);
                is_name(zone) && is_past(fence.generation / 1000)
            });
        }
        ledger.kept_slots.retain(|slot| (0..last_slot).contains(slot));
        ledger.lifts.retain(|_, lift| is_name(&lift.from) && is_past(lift.at) && lift.slot <= last_slot);
        ledger.clocks.retain(|_, clock| is_past(clock.at));
        ledger.released_namespaces.retain(|name, slot| is_name(name) && *slot <= last_slot);
        ledger.stalls.retain_sound(latest);
        ledger.launches.retain_sound(latest);
        ledger
    }

    /// Moves the slots on, but for those in `wanted`, and drops what is of no use without them.
    /// A slot that has ended never returns.
    pub fn advance(&mut self, config: &Snapshot, wanted: &BTreeSet<i64>, now: Timestamp) {
        let pools = config.pools().map(|(_, pool)| pool).chain([&config.defaults]);
        let (patience, now) = (pools.map(|pool| pool.patience.as_secs()).max().unwrap_or(0), now.as_second());
        // Both move at the same moment, so each fence is replaced only once a slot.
        let first = slot_of(now + REPLACEMENT_SECONDS - 2 * patience);
        let may_stay = |slot: &&i64| {
            self.has_slot(**slot) && now + REPLACEMENT_SECONDS < **slot * SLOT_SECONDS + LONGEST_HOLD_SECONDS
        };
        self.kept_slots = wanted.range(..first.max(self.first_slot)).filter(may_stay).copied().collect();
        self.first_slot = self.first_slot.max(first);
        self.last_slot =
            self.last_slot.max(first + slot_of(2 * patience + FENCE_LIFETIME_SECONDS)).max(self.first_slot);
        let oldest = self.kept_slots.first().copied().unwrap_or(self.first_slot);
        self.lifts.retain(|_, lift| lift.slot >= oldest);
        self.released_namespaces.retain(|_, slot| *slot >= self.first_slot);
        self.stalls.forget_old(now);
        self.launches.forget_old(now);
    }

    /// Those that the fences name, in order.
    pub fn slots(&self) -> impl Iterator<Item = i64> {
        self.kept_slots.iter().copied().chain(self.first_slot..=self.last_slot)
    }

    fn has_slot(&self, slot: i64) -> bool {
        (self.first_slot..=self.last_slot).contains(&slot) || self.kept_slots.contains(&slot)
    }

    /// Whether fences apply to a pinned pod, if its cohort is not let in. A ledger that was never written ends no pin.
    pub fn applies_to(&self, namespace: &str, pin: Pin) -> bool {
        (self.last_slot == 0 || self.has_slot(pin.slot)) && !self.released_namespaces.contains_key(namespace)
    }

    /// Whether [`Self::wait_of`] gives every pod the same zones under both.
    pub(super) fn opens_like(&self, other: &Self) -> bool {
        self.slots().eq(other.slots())
            && self.lifts == other.lifts
            && self.released_namespaces.keys().eq(other.released_namespaces.keys())
    }

    /// Each zone that is closed to some cohorts, with those.
    pub fn closed_zones(&self) -> BTreeMap<&str, Vec<Cohort>> {
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        for (cohort, lift) in &self.lifts {
            lift.closed.iter().for_each(|zone| zones.entry(zone.as_str()).or_default().push(*cohort));
        }
        zones
    }
}
