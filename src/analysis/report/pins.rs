//! What has become of a pod's pin.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::facts::Facts;
use super::run::{BatchPod, Run, RunKey, is_zone};
use crate::model::pod::Pod;
use crate::placement::PinLabels;
use crate::view::{Cause, slot_of};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    pub zone: String,
    pub state: PinState,
    /// The other zones that a lifted gang may use. `None` for all.
    pub lifted_into: Option<Vec<String>>,
    /// These three are `None` unless the Lease still holds the lift.
    pub lifted_at: Option<Timestamp>,
    pub cause: Option<&'static str>,
    #[serde(skip)]
    pub cause_in_words: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PinState {
    Holds,
    Lifted,
    /// Its slot is over, or no fences are kept. The zone is then only a preference.
    Ended,
    /// The Lease `fences` was not read.
    Unknown,
}

impl Pin {
    /// `None` for a pod that is not pinned. `bound_in` is the zone of its node, if that is known.
    pub fn of(pod: &Pod<'_>, bound_in: Option<&str>, facts: &Facts<'_>) -> Option<Self> {
        let PinLabels { zone, pin, .. } = PinLabels::of(pod)?;
        let plain = |state| Self {
            zone: zone.to_string(),
            state,
            lifted_into: None,
            lifted_at: None,
            cause: None,
            cause_in_words: None,
        };
        let lifted = |cause: Cause| Self {
            cause: Some(cause.into()),
            cause_in_words: Some(cause.in_words()),
            ..plain(PinState::Lifted)
        };
        let has_left = bound_in.is_some_and(|own| own != &*zone);
        let Some(ledger) = facts.ledger else {
            return Some(plain(if has_left { PinState::Lifted } else { PinState::Unknown }));
        };
        // A fence that no replica renews ends with the last slot that it names.
        let has_fences = !ledger.fences.is_empty() && slot_of(facts.now.as_second()) <= ledger.last_slot;
        Some(match ledger.lifts.get(&pin.cohort) {
            Some(lift) => Self {
                lifted_into: lift.into.clone().map(|all| all.into_iter().filter(|own| **own != *zone).collect()),
                lifted_at: Timestamp::from_second(lift.at).ok(),
                ..lifted(lift.cause)
            },
            None if ledger.released_namespaces.contains_key(pod.namespace()) => lifted(Cause::TooManyCohorts),
            None if has_left => plain(PinState::Lifted),
            None if has_fences && ledger.applies_to(pod.namespace(), pin) => plain(PinState::Holds),
            None => plain(PinState::Ended),
        })
    }

    /// Whether fences may still keep the pod out of some zone.
    pub fn may_hold(&self) -> bool {
        matches!(self.state, PinState::Holds | PinState::Unknown) || self.lifted_into.is_some()
    }

    pub fn lets_into(&self, zone: &str) -> bool {
        !self.may_hold() || zone == self.zone || self.lifted_into.iter().flatten().any(|own| own == zone)
    }

    /// When the pin is lifted at the latest, or a gang is let into its next zone. `None` if that is not known.
    pub fn lifted_by(&self, pod: &Pod<'_>, patience: Option<SignedDuration>) -> Option<Timestamp> {
        if !self.may_hold() {
            return None;
        }
        self.lifted_at.or(pod.metadata.creation_timestamp.0)?.checked_add(patience?).ok()
    }
}

/// The pods of one run whose pins are alike.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PinnedPods {
    #[serde(flatten)]
    pub run: Run,
    #[serde(flatten)]
    pub pin: Pin,
    pub pods: Vec<String>,
    /// How many of them have no node.
    pub pending: u64,
    pub lifted_by: Option<Timestamp>,
}

#[derive(Debug, Default, Serialize)]
pub struct Pins {
    pub waiting: Vec<PinnedPods>,
    /// Pods that run in another zone than their pin's, or that wait and are free to.
    pub lifted: Vec<PinnedPods>,
}

#[derive(Default)]
pub struct PinTally(BTreeMap<(RunKey, Pin), PinnedPods>);

impl PinTally {
    pub fn add(&mut self, batch: &BatchPod<'_>, facts: &Facts<'_>) {
        let zone = batch.zone().filter(|zone| is_zone(zone));
        let Some(pin) = Pin::of(batch.pod, zone, facts) else { return };
        if !batch.is_pending() && zone.is_none_or(|zone| zone == pin.zone) {
            return;
        }
        let new = PinnedPods { run: batch.run(), pin: pin.clone(), pods: Vec::new(), pending: 0, lifted_by: None };
        let group = self.0.entry((batch.key(), pin)).or_insert(new);
        group.pods.push(batch.pod.metadata.name.to_string());
        if batch.is_pending() {
            group.pending += 1;
            group.lifted_by = group.lifted_by.max(group.pin.lifted_by(batch.pod, facts.patience(&batch.replay)));
        }
    }

    pub fn finish(self) -> Pins {
        let is_waiting = |group: &PinnedPods| matches!(group.pin.state, PinState::Holds | PinState::Unknown);
        let (waiting, lifted) = self.0.into_values().partition(is_waiting);
        Pins { waiting, lifted }
    }
}
