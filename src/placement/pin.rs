//! The three labels that pin a pod to a zone. The `pins` module keeps the fences that give them their force.

use std::hash::BuildHasher;
use std::sync::Arc;

use crate::model::labels::{keys, syntax};
use crate::model::pod::Pod;
use crate::view::{Cohort, Pin, Shape};

pub const PIN_LABELS: [&str; 3] = [keys::PIN, keys::SLOT, keys::COHORT];

/// The values of [`PIN_LABELS`].
#[derive(Clone, Debug)]
pub struct PinLabels {
    pub zone: Arc<str>,
    pub pin: Pin,
    slot: String,
    cohort: String,
}

pub(super) fn cohort_of_alike(namespace: &str, shape: &Shape, zone: &str, slot: i64) -> Cohort {
    Cohort::new(namespace, foldhash::quality::FixedState::default().hash_one((shape, zone, slot)))
}

impl PinLabels {
    pub(super) fn new(zone: Arc<str>, pin: Pin) -> Self {
        Self { zone, pin, slot: pin.slot.to_string(), cohort: pin.cohort.to_string() }
    }

    /// `None` unless the pod has all three, as we would write them.
    pub fn of(pod: &Pod<'_>) -> Option<Self> {
        let zone = pod.label(keys::PIN).filter(|zone| syntax::check_name(zone).is_ok())?;
        let (slot, cohort) = (pod.label(keys::SLOT)?.parse::<u32>().ok()?, pod.label(keys::COHORT)?);
        let labels = Self::new(zone.into(), Pin { slot: slot.into(), cohort: cohort.parse().ok()? });
        labels.are_on(pod).then_some(labels)
    }

    pub(super) fn entries(&self) -> [(&'static str, &str); 3] {
        [(keys::PIN, &self.zone), (keys::SLOT, &self.slot), (keys::COHORT, &self.cohort)]
    }

    pub(super) fn are_on(&self, pod: &Pod<'_>) -> bool {
        self.entries().into_iter().all(|(key, value)| pod.label(key) == Some(value))
    }
}
