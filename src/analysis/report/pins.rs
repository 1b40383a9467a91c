//! What has become of a pod's pin.

use std::collections::BTreeMap;

use bounded_static::ToBoundedStatic;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::facts::Facts;
use super::run::{BatchPod, Run, RunKey, is_zone};
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::view::{Cause, Ledger, PodInfo, Wait, slot_of};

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
    /// The rest is only for a pod that waits. These zones are closed to it, even if it is pinned there.
    pub closed: Vec<String>,
    /// The zones that should be open to it, and whose fences keep it out all the same.
    pub still_fenced: Vec<String>,
    /// That of the fences that keep it out of some zone.
    pub fence_namespace: Option<String>,
    /// No zone is better, so its clock does not run.
    pub is_stopped: bool,
    /// The time for its next lift has passed.
    pub is_lift_overdue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PinState {
    Holds,
    /// The Lease has let it go, and some fence has not.
    StillFenced,
    /// The Lease has let it go, and the fences were not read.
    Unconfirmed,
    Lifted,
    /// Its slot is over, or no fences are kept. The zone is then only a preference.
    Ended,
    /// Neither the Lease `fences` nor the fences were read.
    Unknown,
}

impl Pin {
    /// `None` for a pod that is not pinned. `bound_in` is the zone of its node, if that is known.
    ///
    /// With it comes the latest time of its next lift, if that is known and has not passed.
    pub fn of(
        pod: &Pod<'_>,
        bound_in: Option<&str>,
        patience: Option<SignedDuration>,
        facts: &Facts<'_>,
    ) -> Option<(Self, Option<Timestamp>)> {
        pod.label(keys::PIN)?;
        let (info, unwritten) = (as_waiting(pod, facts), Ledger::default());
        info.held_to_zone.as_ref()?.pin?;
        let wait = facts.ledger.unwrap_or(&unwritten).wait_of(&info)?;
        let mut pin = Self::by_ledger(wait, pod.namespace(), facts);
        if pod.node().is_some() {
            if bound_in.is_some_and(|zone| zone != pin.zone) {
                pin.state = PinState::Lifted;
            }
            return Some((Self { closed: Vec::new(), is_stopped: false, ..pin }, None));
        }
        pin.hold_against_fences(pod, wait, facts);
        let is_timed = facts.ledger.is_some() && !matches!(pin.state, PinState::Ended | PinState::StillFenced);
        let until = patience.filter(|_| is_timed).and_then(|patience| wait.until(patience.as_secs()));
        pin.is_lift_overdue = until.is_some_and(|until| until <= facts.now.as_second());
        let lifted_by = until.filter(|_| !pin.is_lift_overdue).and_then(|until| Timestamp::from_second(until).ok());
        Some((pin, lifted_by))
    }

    fn by_ledger(wait: Wait<'_>, namespace: &str, facts: &Facts<'_>) -> Self {
        let is_released = facts.ledger.is_some_and(|ledger| ledger.released_namespaces.contains_key(namespace));
        let cause = wait.lift.map(|lift| lift.cause).or(is_released.then_some(Cause::TooManyCohorts));
        // A fence that no replica renews ends with the last slot that it names.
        let has_fences =
            |ledger: &Ledger| !ledger.fences.is_empty() && slot_of(facts.now.as_second()) <= ledger.last_slot;
        let others = |zones: Vec<&str>| zones.into_iter().filter(|zone| *zone != wait.own).map(Into::into).collect();
        Self {
            zone: wait.own.into(),
            state: match facts.ledger {
                None => PinState::Unknown,
                Some(_) if cause.is_some() => PinState::Lifted,
                Some(ledger) if wait.has_ended || !has_fences(ledger) => PinState::Ended,
                Some(_) => PinState::Holds,
            },
            lifted_into: wait.lift.and(wait.open_zones()).map(others),
            lifted_at: wait.lift.and_then(|lift| Timestamp::from_second(lift.at).ok()),
            cause: cause.map(Into::into),
            cause_in_words: cause.map(Cause::in_words),
            closed: wait.closed_zones().to_vec(),
            still_fenced: Vec::new(),
            fence_namespace: None,
            is_stopped: wait.is_stopped && wait.is_held(),
            is_lift_overdue: false,
        }
    }

    /// The scheduler obeys the fences, whatever the ledger says.
    fn hold_against_fences(&mut self, pod: &Pod<'_>, wait: Wait<'_>, facts: &Facts<'_>) {
        let is_let_go = matches!(self.state, PinState::Lifted | PinState::Ended);
        let Some(fences) = facts.fences else {
            if is_let_go {
                self.state = PinState::Unconfirmed;
            }
            return;
        };
        let fenced = fences.zones_against(pod);
        let should_be_open = |zone: &&str| self.state == PinState::Ended || is_let_go && wait.is_open(zone);
        self.still_fenced = fenced.iter().copied().filter(should_be_open).map(Into::into).collect();
        self.closed.retain(|zone| fenced.contains(&**zone));
        self.fence_namespace = fences.namespace_against(pod).map(Into::into);
        self.state = match self.state {
            _ if !self.still_fenced.is_empty() => PinState::StillFenced,
            PinState::Unknown if fenced.is_empty() => PinState::Ended,
            PinState::Unknown => PinState::Holds,
            PinState::Holds if fences.is_empty() => PinState::Ended,
            state => state,
        };
    }

    /// Whether fences may still keep the pod out of some zone.
    pub fn may_hold(&self) -> bool {
        !matches!(self.state, PinState::Lifted | PinState::Ended)
            || self.lifted_into.is_some()
            || !self.closed.is_empty()
    }
}

/// The ledger answers only for a pod that waits, and one that has left its zone once did.
fn as_waiting(pod: &Pod<'_>, facts: &Facts<'_>) -> PodInfo {
    let mut pod = pod.to_static();
    (pod.spec.node_name, pod.status, pod.metadata.deletion_timestamp) = Default::default();
    facts.observe(&pod)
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
        if !batch.is_pending() && zone.is_none_or(|zone| batch.pod.label(keys::PIN) == Some(zone)) {
            return;
        }
        let Some((pin, lifted_by)) = Pin::of(batch.pod, zone, facts.patience(&batch.replay), facts) else { return };
        let new = PinnedPods { run: batch.run(), pin: pin.clone(), pods: Vec::new(), pending: 0, lifted_by: None };
        let group = self.0.entry((batch.key(), pin)).or_insert(new);
        group.pods.push(batch.pod.metadata.name.to_string());
        if batch.is_pending() {
            group.pending += 1;
            group.lifted_by = group.lifted_by.max(lifted_by);
        }
    }

    pub fn finish(self) -> Pins {
        let is_waiting = |group: &PinnedPods| !matches!(group.pin.state, PinState::Lifted | PinState::Ended);
        let (waiting, lifted) = self.0.into_values().partition(is_waiting);
        Pins { waiting, lifted }
    }
}
