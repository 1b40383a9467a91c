//! What the replicas share about fences, in the Lease `fences`. It is changed only by compare-and-swap.
//!
//! Everything in it moves one way: lifts are added, slots advance and generations grow. So replicas whose views
//! differ cannot undo each other's work.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::config::Snapshot;
use crate::model::labels::syntax;
use crate::placement::pin::{cohort_label, slot_of};
use crate::view::Pin;

/// A fence also names the slots of about this long ahead, since a fence that is not renewed lasts this long.
pub const LIFETIME_SECONDS: i64 = 600;
/// A slot ends this much early, because its fences take a moment to be replaced.
const REPLACEMENT_SECONDS: i64 = 5;
/// A time further ahead than this is damage, and no difference between the replicas' clocks.
const MAX_SKEW_SECONDS: i64 = 60;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// A pin whose slot is outside these two has ended.
    pub first_slot: i64,
    pub last_slot: i64,
    /// By zone.
    pub fences: BTreeMap<String, Fence>,
    /// By the cohort's label.
    pub lifts: BTreeMap<String, Lift>,
    /// Every pod that is pinned to one of these zones is let in everywhere, until the given slot has ended.
    pub released_zones: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fence {
    /// When it was last changed, in milliseconds since 1970. So it still grows if the Lease is lost.
    pub generation: i64,
    /// `None` while no node will have it.
    pub host: Option<Host>,
    /// Of whom this generation lets in.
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

/// A cohort that is let into other zones than its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lift {
    /// The zone that could not take it.
    pub from: String,
    /// A gang's zones, the newest last. `None` for all zones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub into: Option<Vec<String>>,
    pub cause: Cause,
    /// In seconds since 1970.
    pub at: i64,
    /// The last slot of its waiting pods. The lift is dropped when that has ended.
    pub slot: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    CannotGrow,
    Cordoned,
    NothingLaunched,
    Patience,
    Paused,
    TooManyCohorts,
}

impl Cause {
    /// Whether it says that the zone could not take the pod.
    pub fn stalls_the_zone(self) -> bool {
        matches!(self, Self::CannotGrow | Self::NothingLaunched | Self::Patience)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::CannotGrow => "the scheduler found no node there, and the zone cannot grow",
            Self::Cordoned => "the zone was cordoned",
            Self::NothingLaunched => "Karpenter launched no node there that could hold the pod",
            Self::Patience => "the pod waited for as long as `patience` allows",
            Self::Paused => "zonespread was paused",
            Self::TooManyCohorts => "too many pins were lifted at once",
        }
    }
}

impl Lift {
    pub fn lets_into(&self, zone: &str) -> bool {
        self.into.as_ref().is_none_or(|zones| zones.iter().any(|own| own == zone))
    }
}

impl Ledger {
    pub const LEASE_NAME: &str = "fences";
    pub const ANNOTATION: &str = "zonespread.dev/fences";

    /// A Lease that is damaged counts as empty, and so does each part of it that could not go into a fence.
    pub fn read(lease: &ObjectMeta, now: Timestamp) -> Self {
        let text = lease.annotations.as_ref().and_then(|all| all.get(Self::ANNOTATION));
        let mut ledger: Self = text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let (latest, is_name) = (now.as_second() + MAX_SKEW_SECONDS, |text: &str| syntax::check_name(text).is_ok());
        let last_slot = slot_of(latest + LIFETIME_SECONDS);
        if ledger.first_slot > slot_of(latest) || ledger.last_slot > last_slot {
            (ledger.first_slot, ledger.last_slot) = (0, 0);
        }
        let is_past = |second: i64| (0..=latest).contains(&second);
        ledger.fences.retain(|zone, fence| {
            fence.rejected_by.retain(|_, until| *until <= latest + LIFETIME_SECONDS);
            is_name(zone) && is_past(fence.generation / 1000)
        });
        ledger.lifts.retain(|cohort, lift| {
            is_name(cohort) && is_name(&lift.from) && is_past(lift.at) && lift.slot <= last_slot
        });
        ledger.released_zones.retain(|zone, slot| is_name(zone) && *slot <= last_slot);
        ledger
    }

    /// Moves the slots on, and drops the lifts whose pods are free without them.
    pub(super) fn advance(&mut self, config: &Snapshot, now: Timestamp) {
        let pools = config.pools().map(|(_, pool)| pool).chain([&config.defaults]);
        let patience = pools.map(|pool| pool.patience.as_secs()).max().unwrap_or(0);
        // Both move at the same moment, so each fence is replaced only once a slot.
        let first = slot_of(now.as_second() + REPLACEMENT_SECONDS - 2 * patience);
        self.first_slot = self.first_slot.max(first);
        self.last_slot = self.last_slot.max(first + slot_of(2 * patience + LIFETIME_SECONDS));
        self.lifts.retain(|_, lift| lift.slot >= self.first_slot);
        self.released_zones.retain(|_, slot| *slot >= self.first_slot);
    }

    pub fn lift_of(&self, cohort: u64) -> Option<&Lift> {
        self.lifts.get(&cohort_label(cohort))
    }

    /// Whether fences apply to a pod that is pinned to the zone, if its cohort is not let in.
    pub fn applies_to(&self, zone: &str, pin: Pin) -> bool {
        (self.first_slot..=self.last_slot).contains(&pin.slot) && !self.released_zones.contains_key(zone)
    }
}
