//! Keeps every sum current as a pod is assumed, stored, bound and removed.

use std::sync::Arc;

use jiff::Timestamp;

use super::nodes::add_load;
use super::{Assumption, Deadline, Key, Phase, PodInfo, RECENT_CHOICES, View};

/// How long an unbound pod counts. After that, it is waiting for something other than the scheduler or a new node.
const WAITING_SECONDS: i64 = 300;
/// How long an admitted pod counts without the watch showing it. Another webhook, or a quota, may have refused it.
const ASSUMED_SECONDS: i64 = 5;
/// Nobody empties the list where pins are off.
const MAX_PIN_WAITS: usize = 10_000;

impl View {
    /// Counts an admitted pod as waiting. The same admission counts once, however often it is assumed.
    pub fn assume(&mut self, Assumption { pod, chosen_for }: Assumption, now: Timestamp) {
        self.advance(now);
        let is_again = self.assumed.contains(&pod.key);
        if let (Some(pool), Some(zone), false) = (chosen_for, pod.chosen_zone(), is_again) {
            let choices = self.choices.entry(pool).or_default();
            choices.push_front(zone.clone());
            choices.truncate(RECENT_CHOICES);
        }
        // A forged id must not take the place of a real pod.
        if is_again || self.pods.get(pod.key).is_none() {
            self.remove_pod(pod.key);
            self.assumed.insert(pod.key);
            self.add_pod(pod);
        }
    }

    /// A pod from the watch.
    pub(super) fn see_pod(&mut self, mut pod: PodInfo) {
        let admission = pod.batch.as_ref().and_then(|batch| batch.admission);
        let was_assumed = admission.filter(|id| self.assumed.contains(id)).and_then(|id| self.remove_pod(id)).is_some();
        if was_assumed || pod.created + ASSUMED_SECONDS > self.now {
            self.expired_assumed = 0;
        }

        let before = self.pods.get(pod.key);
        // A queue can keep a pod gated for hours, and nothing in the pod says when it was let go. So the view knows
        // that only by having seen it happen, and a fresh list does not.
        match (before.map(|before| (before.phase, before.bound)), pod.phase) {
            (Some((Phase::Gated, _)), Phase::Waiting) => pod.bound = self.now,
            (Some((Phase::Waiting, since)), Phase::Waiting) => pod.bound = since,
            _ => {}
        }
        if before.is_some_and(|before| **before == pod) {
            return;
        }
        if let (Some(before), Some(node)) = (before.filter(|before| before.node.is_none()), pod.node) {
            if before.held_to_zone.as_ref().is_some_and(|held| held.pin.is_some())
                && self.pin_waits.len() < MAX_PIN_WAITS
            {
                self.pin_waits.push((pod.bound - before.waiting_since()).max(0));
            }
            if let (false, Some(zone)) = (self.stalls.is_empty(), self.nodes.zone_of(node)) {
                self.stalls.end(zone, &pod, self.now);
            }
        }

        // Once a pod is being deleted or has failed, it no longer says whether it ever had a sandbox.
        if matches!(pod.phase, Phase::Starting { has_sandbox: None } | Phase::Finished) {
            self.forget_pod(pod.key);
        } else {
            self.remove_pod(pod.key);
        }
        if pod.phase != Phase::Finished {
            self.add_pod(pod);
        }
    }

    /// Removes the pod, but for what it says about its zone's health.
    pub(super) fn forget_pod(&mut self, key: Key) {
        if let Some(pod) = self.remove_pod(key) {
            self.pods.remember(pod, self.now);
        }
    }

    /// The pod has been assumed, or has waited, for as long as that counts.
    pub(super) fn stop_counting(&mut self, key: Key) {
        if self.assumed.contains(&key) {
            self.expired_assumed += 1;
            self.remove_pod(key);
        } else {
            self.waiting.remove_pod(key, self.shapes.get_mut());
        }
    }

    fn add_pod(&mut self, mut pod: PodInfo) {
        self.names.share_with(&mut pod);
        let (is_assumed, pod) = (self.assumed.contains(&pod.key), Arc::new(pod));
        self.count_requests(&pod, 1);
        let deadline = self.counts_until(&pod);
        // A preemptor is counted on its nominated node, and a placeholder takes no room from others.
        let competes =
            pod.phase == Phase::Waiting && deadline > self.now && pod.nominated.is_none() && !pod.is_placeholder;
        if competes {
            self.waiting.add_pod(&pod, self.shapes.get_mut(), &self.nodes);
        }
        if competes || is_assumed {
            self.deadlines.insert((deadline, Deadline::Waiting(pod.key)));
        }
        if pod.held_to_zone.is_some() && pod.phase == Phase::Waiting && !is_assumed {
            self.held_to_zones.insert(pod.key, pod.clone());
        }
        self.pods.insert(pod.clone());
        self.join_run(&pod);
    }

    fn remove_pod(&mut self, key: Key) -> Option<Arc<PodInfo>> {
        let pod = self.pods.remove(key)?;
        self.deadlines.remove(&(self.counts_until(&pod), Deadline::Waiting(key)));
        self.assumed.remove(&key);
        self.held_to_zones.remove(&key);
        self.waiting.remove_pod(key, self.shapes.get_mut());
        self.count_requests(&pod, -1);
        self.leave_run(&pod);
        Some(pod)
    }

    fn counts_until(&self, pod: &PodInfo) -> i64 {
        pod.waiting_since() + if self.assumed.contains(&pod.key) { ASSUMED_SECONDS } else { WAITING_SECONDS }
    }

    /// Adds a pod's requests to its node's, or to those behind its namespace's gates. A sign of -1 takes them away.
    fn count_requests(&mut self, pod: &PodInfo, sign: i64) {
        if let Some(key) = pod.gated_under() {
            add_load(&mut self.gated, key, &pod.shape.requests.nonzero(), sign);
        }
        let Some(node) = pod.node.or(pod.nominated) else { return };
        let (index, shapes) = (self.nodes.index_of(node), self.shapes.get_mut());
        shapes.count_room(&self.nodes, index, -1);
        self.nodes.charge(index, pod, sign);
        shapes.count_room(&self.nodes, index, 1);
        self.nodes.release(node);
    }
}
