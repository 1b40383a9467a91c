//! Keeps every sum current as a pod is assumed, stored, lifted, bound and removed.

use std::sync::Arc;

use jiff::Timestamp;

use super::nodes::add_load;
use super::waiting::{Claim, Group};
use super::{Assumption, Deadline, Key, Ledger, News, Phase, PodInfo, RECENT_CHOICES, Repels, View, key};

/// How long a pod counts that no pin holds. After that, it waits for something other than the scheduler or a new node.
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

    /// A lifted pod then takes room and load in the zone that it was let into.
    pub fn set_ledger(&mut self, ledger: Arc<Ledger>) {
        let before = std::mem::replace(&mut self.ledger, ledger);
        if before.opens_like(&self.ledger) {
            return;
        }
        let has_moved = |pod: &&Arc<PodInfo>| {
            let [before, after] =
                [&before, &self.ledger].map(|own| own.wait_of(pod).map(|wait| (wait.heading(), wait.lift.is_some())));
            before != after
        };
        for pod in Vec::from_iter(self.held_to_zones.values().filter(has_moved).cloned()) {
            self.stop_waiting(pod.key);
            self.start_waiting(&pod);
        }
    }

    /// A pod from the watch.
    pub(super) fn see_pod(&mut self, mut pod: PodInfo) {
        let admission = Arc::make_mut(&mut pod.profile).batch.as_mut().and_then(|batch| batch.admission.take());
        if let Some(id) = admission.filter(|id| self.assumed.contains(id)) {
            self.remove_pod(id);
        }
        let before = self.pods.get(pod.key).cloned();
        // A queue can keep a pod gated for hours. If its record does not say when it was let go, the view knows that
        // only by having seen it happen.
        match (before.as_ref().map(|before| (before.phase, before.bound)), pod.phase) {
            (Some((Phase::Gated, _)), Phase::Waiting) if pod.bound <= pod.created => pod.bound = self.now,
            (Some((Phase::Waiting, since)), Phase::Waiting) => pod.bound = since,
            _ => {}
        }
        if before.as_ref().is_some_and(|before| **before == pod) {
            return;
        }
        if let (Some(before), Some(node)) = (before.filter(|before| before.node.is_none()), pod.node) {
            self.forget_refusals_of(pod.key);
            let was_pinned = before.held_to_zone.as_ref().is_some_and(|held| held.pin.is_some());
            if was_pinned && self.pin_waits.len() < MAX_PIN_WAITS {
                self.pin_waits.push((pod.bound - before.waiting_since()).max(0));
            }
            if let Some(zone) = self.nodes.zone_of(node).filter(|zone| self.ledger.stalls.has_zone(zone)) {
                self.tell(News::Bound(before, zone.clone()));
            }
        }

        // Once a pod is being deleted or has failed, it no longer says whether it ever had a sandbox.
        match pod.phase {
            Phase::Finished if pod.node.is_none() => self.forget_pod(pod.key),
            Phase::Starting { has_sandbox: None } | Phase::Finished => self.replace_by_memory(pod.key),
            _ => drop(self.remove_pod(pod.key)),
        }
        if pod.phase != Phase::Finished {
            self.add_pod(pod);
        }
    }

    /// The pod has gone.
    pub(super) fn forget_pod(&mut self, key: Key) {
        self.forget_refusals_of(key);
        if let Some(pod) = self.held_to_zones.get(&key).filter(|pod| pod.is_turned_down) {
            self.tell(News::Deleted(pod.clone()));
        }
        self.replace_by_memory(key);
    }

    /// Removes the pod, but for what it says about its zone's health.
    fn replace_by_memory(&mut self, key: Key) {
        if let Some(pod) = self.remove_pod(key) {
            self.pods.remember(pod, self.now);
        }
    }

    /// The pod has been assumed, or has waited, for as long as that counts.
    pub(super) fn stop_counting(&mut self, key: Key) {
        if self.assumed.contains(&key) {
            self.remove_pod(key);
        } else {
            self.stop_waiting(key);
        }
    }

    fn add_pod(&mut self, mut pod: PodInfo) {
        pod.profile = self.names.profile(pod.profile);
        let pod = Arc::new(pod);
        self.count_requests(&pod, 1);
        self.start_waiting(&pod);
        if pod.held_to_zone.is_some() && pod.phase == Phase::Waiting && !self.assumed.contains(&pod.key) {
            self.held_to_zones.insert(pod.key, pod.clone());
        }
        self.pods.insert(pod.clone());
        self.join_run(&pod);
    }

    fn remove_pod(&mut self, key: Key) -> Option<Arc<PodInfo>> {
        let pod = self.pods.remove(key)?;
        self.assumed.remove(&key);
        self.held_to_zones.remove(&key);
        self.stop_waiting(key);
        self.count_requests(&pod, -1);
        self.leave_run(&pod);
        Some(pod)
    }

    fn start_waiting(&mut self, pod: &PodInfo) {
        let (wait, is_assumed) = (self.ledger.wait_of(pod), self.assumed.contains(&pod.key));
        let (heading, lift) = (wait.and_then(|wait| wait.heading()), wait.and_then(|wait| wait.lift));
        let is_pinned = heading.is_some() && pod.held_to_zone.as_ref().is_some_and(|held| held.pin.is_some());
        let since = pod.waiting_since().max(lift.map_or(i64::MIN, |lift| lift.at));
        let deadline =
            if is_assumed { Some(since + ASSUMED_SECONDS) } else { (!is_pinned).then_some(since + WAITING_SECONDS) };
        // A preemptor is counted on its nominated node, and a placeholder takes no room from others.
        let competes = pod.phase == Phase::Waiting
            && deadline.is_none_or(|deadline| deadline > self.now)
            && pod.nominated.is_none()
            && !pod.is_placeholder;
        if competes {
            // The scheduler has yet to try it in a zone that was just opened.
            let has_a_new_chance = lift.is_some() && heading.is_some() && pod.unmodelled.is_empty();
            let like = Group {
                shape: 0,
                pool: pod.load_pool().cloned(),
                zone: if wait.is_some() {
                    heading.map(|zone| self.names.text(zone))
                } else {
                    pod.chosen_zone().cloned()
                },
                is_held_to_zone: heading.is_some(),
                is_of_gangs: pod.homed_run().is_some(),
                claim: if pod.is_turned_down && !has_a_new_chance { Claim::TurnedDown } else { Claim::Sure },
            };
            self.waiting.add_pod(pod, like, self.shapes.get_mut(), &self.nodes);
        }
        if let Some(deadline) = deadline.filter(|_| competes || is_assumed) {
            self.waiting.deadlines.insert(pod.key, deadline);
            self.deadlines.insert((deadline, Deadline::Waiting(pod.key)));
        }
    }

    fn stop_waiting(&mut self, key: Key) {
        if let Some(deadline) = self.waiting.deadlines.remove(&key) {
            self.deadlines.remove(&(deadline, Deadline::Waiting(key)));
        }
        self.waiting.remove_pod(key, self.shapes.get_mut());
    }

    /// Adds a pod's requests to its node's, or to those behind its namespace's gates. A sign of -1 takes them away.
    fn count_requests(&mut self, pod: &PodInfo, sign: i64) {
        if let Some(key) = pod.gated_under() {
            add_load(&mut self.gated, key, &pod.shape.requests.nonzero(), sign);
        }
        let Some(node) = pod.node.or(pod.nominated) else { return };
        pod.addresses.iter().filter(|address| **address != 0).for_each(|address| self.addresses.add(*address, sign));
        match pod.repels {
            Repels::Nobody => {}
            Repels::OwnNamespace => self.repelling.add(key([&pod.namespace]), sign),
            Repels::AnyNamespace => self.repelling.add(key([""]), sign),
        }
        let (index, shapes) = (self.nodes.index_of(node), self.shapes.get_mut());
        shapes.count_room(&self.nodes, index, -1);
        self.nodes.charge(index, pod, sign);
        shapes.count_room(&self.nodes, index, 1);
        self.nodes.release(node);
    }
}
