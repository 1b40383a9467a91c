//! The three labels that pin a pod to a zone. The `pins` module keeps the fences that give them their force.

use std::hash::BuildHasher;
use std::sync::Arc;

use super::pick;
use crate::model::labels::{keys, syntax};
use crate::model::pod::Pod;
use crate::view::{Pin, Shape};

/// A fence names the slots that it applies to, so every pin ends by itself. Otherwise the pin of a running pod would
/// keep Karpenter from replacing its node, and a fence that Cluster Autoscaler has copied would never end.
pub const SLOT_SECONDS: i64 = 120;
pub const PIN_LABELS: [&str; 3] = [keys::PIN, keys::SLOT, keys::COHORT];

/// The values of [`PIN_LABELS`].
#[derive(Clone, Debug)]
pub struct PinLabels {
    pub zone: Arc<str>,
    pub pin: Pin,
    slot: String,
    cohort: String,
}

pub fn slot_of(second: i64) -> i64 {
    second.div_euclid(SLOT_SECONDS)
}

/// The upper half of every cohort comes from its namespace, so that no tenant can have another's pins lifted.
fn cohort(namespace: &str, members: u64) -> u64 {
    pick::hash([namespace]) << 32 | members & u64::from(u32::MAX)
}

pub fn cohort_of_gang(namespace: &str, run: u64) -> u64 {
    cohort(namespace, run)
}

pub(super) fn cohort_of_alike(namespace: &str, shape: &Shape, zone: &str, slot: i64) -> u64 {
    cohort(namespace, foldhash::quality::FixedState::default().hash_one((shape, zone, slot)))
}

pub fn is_cohort_of(namespace: &str, label: u64) -> bool {
    cohort(namespace, label) == label
}

pub fn cohort_label(cohort: u64) -> String {
    format!("{cohort:016x}")
}

impl PinLabels {
    pub(super) fn new(zone: Arc<str>, pin: Pin) -> Self {
        Self { zone, pin, slot: pin.slot.to_string(), cohort: cohort_label(pin.cohort) }
    }

    /// `None` unless the pod has all three, as we would write them.
    pub fn of(pod: &Pod<'_>) -> Option<Self> {
        let zone = pod.label(keys::PIN).filter(|zone| syntax::check_name(zone).is_ok())?;
        let (slot, cohort) = (pod.label(keys::SLOT)?.parse::<u32>().ok()?, pod.label(keys::COHORT)?);
        let labels = Self::new(zone.into(), Pin { slot: slot.into(), cohort: u64::from_str_radix(cohort, 16).ok()? });
        labels.are_on(pod).then_some(labels)
    }

    pub(super) fn entries(&self) -> [(&'static str, &str); 3] {
        [(keys::PIN, &self.zone), (keys::SLOT, &self.slot), (keys::COHORT, &self.cohort)]
    }

    pub(super) fn are_on(&self, pod: &Pod<'_>) -> bool {
        self.entries().into_iter().all(|(key, value)| pod.label(key) == Some(value))
    }
}
