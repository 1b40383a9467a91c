//! What one namespace may make the fences and the ledger hold, and how often it may have them replaced.

use std::collections::{BTreeMap, BTreeSet};

use crate::view::{Cohort, Ledger};

/// Each lift is a value in every fence, which the scheduler reads for every pod.
pub const MAX_LIFTS_PER_NAMESPACE: usize = 100;
pub const MAX_LIFTS: usize = 1_000;
/// The ledger must fit in a Lease. Past these, a cohort is lifted as if some zone were better.
const MAX_CLOCKS_PER_NAMESPACE: usize = 400;
const MAX_CLOCKS: usize = 800;
/// A namespace that has had the fences replaced so often in a minute gets its further lifts together, so far apart.
const CHANGES_PER_MINUTE: usize = 6;
const SECONDS_BETWEEN_FURTHER_CHANGES: i64 = 10;

pub(super) fn may_lift(stored: &Ledger, namespace: &str, now: i64) -> bool {
    let times = stored.lifts.range(Cohort::all_of(namespace)).map(|(_, lift)| lift.at);
    let recent = BTreeSet::from_iter(times.filter(|at| at + 60 > now));
    recent.len() < CHANGES_PER_MINUTE || recent.last().is_none_or(|last| last + SECONDS_BETWEEN_FURTHER_CHANGES <= now)
}

pub(super) fn has_room_for_clock(ledger: &Ledger, namespace: &str) -> bool {
    ledger.clocks.len() < MAX_CLOCKS
        && ledger.clocks.range(Cohort::all_of(namespace)).count() < MAX_CLOCKS_PER_NAMESPACE
}

/// Lets go of every pin of a namespace with too many lifts, in place of those lifts. While all of them together are too
/// many, it is the namespace with the most. Returns each, with the number of its lifts.
pub(super) fn release_crowded(ledger: &mut Ledger, slot_now: i64) -> Vec<(String, usize)> {
    let mut released = Vec::new();
    while ledger.lifts.len() > MAX_LIFTS_PER_NAMESPACE {
        let mut counts = BTreeMap::<&str, usize>::new();
        // Release 0.2 wrote no namespace, and its lifts end by themselves.
        for lift in ledger.lifts.values().filter(|lift| !lift.namespace.is_empty()) {
            *counts.entry(&lift.namespace).or_default() += 1;
        }
        let fullest = counts.into_iter().max_by_key(|(_, count)| *count);
        let is_too_many =
            |(_, count): &(&str, usize)| *count > MAX_LIFTS_PER_NAMESPACE || ledger.lifts.len() > MAX_LIFTS;
        let Some((namespace, count)) = fullest.filter(is_too_many).map(|(name, count)| (name.to_owned(), count)) else {
            break;
        };
        let slots = ledger.lifts.extract_if(.., |_, lift| lift.namespace == namespace).map(|(_, lift)| lift.slot);
        let last_slot = slots.fold(slot_now, i64::max);
        ledger.released_namespaces.insert(namespace.clone(), last_slot);
        released.push((namespace, count));
    }
    released
}
