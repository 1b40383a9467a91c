//! Turns pods that waited too long into stalls, each pod once.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::Ledger;
use crate::view::{Key, PodInfo};

/// A pod whose pin another replica has lifted is bound before this replica reads of the lift. So it is kept this long.
const MEMORY_SECONDS: i64 = 10;

#[derive(Default)]
pub struct Evidence(HashMap<Key, Remembered>);

struct Remembered {
    pod: Arc<PodInfo>,
    last_seen: i64,
    /// The zone that it last counted against.
    counted_in: Option<Arc<str>>,
}

impl Evidence {
    /// The pods that are new evidence, each with its zone. A pinned pod is evidence once its cohort has been lifted,
    /// so that all replicas come to the same stalls. `stranded` are the overdue pods whose zone is required.
    pub fn gather(
        &mut self,
        waiting: &[Arc<PodInfo>],
        stranded: &[Arc<PodInfo>],
        ledger: &Ledger,
        now: Timestamp,
    ) -> Vec<(Arc<str>, Arc<PodInfo>)> {
        let now = now.as_second();
        let can_testify = |pod: &&Arc<PodInfo>| {
            pod.held_to_zone.as_ref().is_some_and(|held| held.is_unschedulable && !held.has_another_scheduler)
        };
        for pod in waiting.iter().filter(can_testify) {
            self.0
                .entry(pod.key)
                .or_insert_with(|| Remembered { pod: pod.clone(), last_seen: now, counted_in: None })
                .last_seen = now;
        }
        self.0.retain(|_, own| own.last_seen + MEMORY_SECONDS > now);

        let mut new = Vec::new();
        let mut count = |own: &mut Remembered, zone: &str| {
            if own.counted_in.as_deref() != Some(zone) {
                new.push((own.counted_in.insert(zone.into()).clone(), own.pod.clone()));
            }
        };
        for pod in stranded {
            if let (Some(own), Some(held)) = (self.0.get_mut(&pod.key), &pod.held_to_zone) {
                count(own, &held.zone);
            }
        }
        if !ledger.lifts.is_empty() {
            for own in self.0.values_mut() {
                let lift = own.pod.held_to_zone.as_ref().and_then(|held| ledger.lift_of(held.pin?.cohort));
                // The pod must have been waiting when the lift was made.
                let was_waiting = |at| (own.pod.waiting_since()..=own.last_seen + 1).contains(&at);
                if let Some(lift) = lift.filter(|lift| lift.cause.stalls_the_zone() && was_waiting(lift.at)) {
                    count(own, &lift.from);
                }
            }
        }
        new
    }
}
