//! Which pins to lift, and which required zones have let their pods down.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh64::xxh64;

use super::outlooks::{BadNews, Outlooks};
use super::overdue::Waiter;
use super::spill::{self, Spill};
use super::{Cause, Ledger, Lift};
use crate::config::Snapshot;
use crate::placement::pin::{cohort_label, cohort_of_gang, is_cohort_of};
use crate::view::{HomeLease, Pin, PodInfo, View};

/// Each is a value in every fence, which the scheduler reads for every pod.
pub const MAX_COHORTS: usize = 1_000;
/// Between a gang's steps. The scheduler backs off for up to ten seconds.
const STEP_SECONDS: i64 = 15;
/// Each step of a gang is a write to its Lease. The others follow in the next pass.
const MAX_SPILLS: usize = 16;
/// A tenant can write any zone into a pin, and the ledger must fit in a Lease. Pins past this end with their slots.
const MAX_FROM_UNKNOWN_ZONES: usize = 100;

pub struct Step {
    /// With the new lifts, and with the fences as they were.
    pub ledger: Ledger,
    pub lifted: Vec<Lifted>,
    /// Pods whose zone is required, and could not take them in time.
    pub stranded: Vec<Arc<PodInfo>>,
}

/// One new lift.
pub struct Lifted {
    /// Empty where a whole zone is released.
    pub cohort: String,
    pub namespace: Arc<str>,
    pub pods: usize,
    pub lift: Lift,
    /// What the gang's Lease must become before the fences are changed.
    pub home: Option<HomeLease>,
}

/// `pods` are those of `View::pods_held_to_zones`. The view is locked for one question at a time, so no review waits.
pub fn step(
    config: &Snapshot,
    view: &Mutex<View>,
    pods: &[Arc<PodInfo>],
    stored: &Ledger,
    bad_news: &mut BadNews,
    now: Timestamp,
) -> Step {
    let mut ledger = stored.clone();
    ledger.advance(config, now);
    let mut outlooks = Outlooks::new(view, bad_news, now.as_second());
    let (mut cohorts, mut required) = (HashMap::<u64, Vec<(Waiter<'_>, Pin)>>::default(), Vec::new());
    for (pod, waiter) in pods.iter().filter_map(|pod| Some((pod, Waiter::new(config, pod)?))) {
        match waiter.held.pin {
            None => required.push((pod, waiter)),
            // A pod that bears another namespace's cohort has no say in it. Its pin ends with its slot.
            Some(pin) if ledger.applies_to(&waiter.held.zone, pin) && is_cohort_of(&pod.namespace, pin.cohort) => {
                cohorts.entry(pin.cohort).or_default().push((waiter, pin));
            }
            Some(_) => {}
        }
    }

    let (mut lifted, mut cohorts) = (Vec::new(), Vec::from_iter(cohorts));
    cohorts.sort_by_cached_key(|(cohort, _)| xxh64(&cohort.to_le_bytes(), now.as_second() as u64));
    let is_known = |zone: &str| config.lists_zone(zone) || view.lock().knows_zone(zone);
    let (mut spills, mut from_unknown_zones) = (0, None);
    for (cohort, members) in cohorts {
        let label = cohort_label(cohort);
        let slot = members.iter().map(|(_, pin)| pin.slot).max().unwrap_or(0);
        if let Some(earlier) = ledger.lifts.get_mut(&label) {
            earlier.slot = earlier.slot.max(slot);
        }
        let earlier = ledger.lifts.get(&label);
        let mut all_due = members.iter().filter_map(|(waiter, _)| due(*waiter, earlier, &mut outlooks, now));
        let Some(due) = all_due.find(|due| !due.is_in_vain(&ledger, view, now)) else { continue };
        if earlier.is_none() && !is_known(due.from()) {
            let count = from_unknown_zones
                .get_or_insert_with(|| ledger.lifts.values().filter(|lift| !is_known(&lift.from)).count());
            *count += 1;
            if *count > MAX_FROM_UNKNOWN_ZONES {
                continue;
            }
        }

        let gang = due.waiter.pod.batch.as_ref().map(|batch| batch.run);
        let gang =
            gang.filter(|run| cohort == cohort_of_gang(&due.waiter.pod.namespace, *run) && due.cause != Cause::Paused);
        let Spill { into, lease } = match gang {
            Some(_) if spills >= MAX_SPILLS => continue,
            Some(run) => {
                spills += 1;
                spill::next(due.waiter, run, &due.open, members.len(), &view.lock(), now)
            }
            None => Spill { into: None, lease: None },
        };
        let slot = earlier.map_or(slot, |earlier| earlier.slot);
        let lift = Lift { from: due.from().into(), into, cause: due.cause, at: now.as_second(), slot };
        let namespace = due.waiter.pod.namespace.clone();
        ledger.lifts.insert(label.clone(), lift.clone());
        lifted.push(Lifted { cohort: label, namespace, pods: members.len(), lift, home: lease });
    }
    release_crowded_zones(&mut ledger, &mut lifted, pods, is_known, now);

    let mut is_stranded = |waiter: Waiter<'_>| {
        let zone = &waiter.held.zone;
        let (at, cause) = waiter.deadline(zone, waiter.pod.waiting_since(), now, || outlooks.of(waiter, zone, false));
        at <= now.as_second() && cause.stalls_the_zone()
    };
    let stranded =
        required.into_iter().filter(|(_, waiter)| is_stranded(*waiter)).map(|(pod, _)| pod.clone()).collect();
    Step { ledger, lifted, stranded }
}

struct Due<'a> {
    waiter: Waiter<'a>,
    /// The zones that it may use now, the newest last.
    open: Vec<&'a str>,
    cause: Cause,
}

impl Due<'_> {
    fn from(&self) -> &str {
        self.open.last().copied().unwrap_or_default()
    }

    /// Whether the pod's own rules or volumes keep it out of every zone that a lift could open. The lift would only
    /// scatter the rest of its gang. `patience` and a pause lift it all the same.
    fn is_in_vain(&self, ledger: &Ledger, view: &Mutex<View>, now: Timestamp) -> bool {
        let mut closed = ledger.fences.keys().filter(|zone| !self.open.contains(&zone.as_str())).peekable();
        self.cause != Cause::Paused
            && now.as_second() < self.waiter.pod.waiting_since() + self.waiter.pool.patience.as_secs()
            && self.waiter.pod.batch.as_ref().is_some_and(|batch| batch.is_gang)
            && closed.peek().is_some()
            && closed.all(|zone| !spill::could_run_in(self.waiter, zone, &view.lock()))
    }
}

/// `Some` if the pod's wait is over in every zone that is open to it.
fn due<'a>(
    waiter: Waiter<'a>,
    earlier: Option<&'a Lift>,
    outlooks: &mut Outlooks<'_>,
    now: Timestamp,
) -> Option<Due<'a>> {
    let (own, since) = (&*waiter.held.zone, waiter.pod.waiting_since());
    let let_into: &[String] = match earlier {
        Some(lift) => lift.into.as_deref()?,
        None => &[],
    };
    let is_let_in = let_into.iter().any(|zone| zone == own);
    let open = (!is_let_in).then_some(own).into_iter().chain(let_into.iter().map(String::as_str));
    if waiter.is_paused(now) {
        return Some(Due { waiter, open: open.collect(), cause: Cause::Paused });
    }
    // Every zone is asked about in every pass, so that bad news there has lasted by the time it matters.
    let (mut due_at, mut cause) = (earlier.map_or(i64::MIN, |lift| lift.at + STEP_SECONDS), None);
    for zone in open.clone() {
        let opened_at = earlier.filter(|_| let_into.last().is_some_and(|last| last == zone)).map(|lift| lift.at);
        let outlook = || outlooks.of(waiter, zone, opened_at.is_some());
        let (at, why) = waiter.deadline(zone, opened_at.map_or(since, |at| at.max(since)), now, outlook);
        (due_at, cause) = (due_at.max(at), Some(why));
    }
    if due_at > now.as_second() {
        return None;
    }
    Some(Due { waiter, open: open.collect(), cause: cause? })
}

/// Past the cap, lets in every pod that is pinned to the zone with the most lifts, in place of those lifts.
fn release_crowded_zones(
    ledger: &mut Ledger,
    lifted: &mut Vec<Lifted>,
    pods: &[Arc<PodInfo>],
    is_known: impl Fn(&str) -> bool,
    now: Timestamp,
) {
    if ledger.lifts.len() <= MAX_COHORTS {
        return;
    }
    // A gang's waiting pods can be pinned to several zones. Its lift can go only when all of those are released.
    let (mut pinned_to, mut known) = (HashMap::<String, Vec<&str>>::default(), HashMap::default());
    for (held, pin) in
        pods.iter().filter_map(|pod| pod.held_to_zone.as_ref()).filter_map(|held| Some((held, held.pin?)))
    {
        if *known.entry(&held.zone).or_insert_with(|| is_known(&held.zone)) {
            pinned_to.entry(cohort_label(pin.cohort)).or_default().push(&held.zone);
        }
    }
    while ledger.lifts.len() > MAX_COHORTS {
        let blocking = |cohort: &String, lift: &Lift, released: &BTreeMap<String, i64>| {
            let mut zones = pinned_to.get(cohort).into_iter().flatten().copied().chain([lift.from.as_str()]);
            zones.find(|zone| !released.contains_key(*zone)).map(String::from)
        };
        let mut counts = BTreeMap::<String, usize>::new();
        for (cohort, lift) in &ledger.lifts {
            if let Some(zone) = blocking(cohort, lift, &ledger.released_zones) {
                *counts.entry(zone).or_default() += 1;
            }
        }
        let latest = ledger.lifts.values().map(|lift| lift.slot).max().unwrap_or(0);
        if let Some((zone, count)) = counts.into_iter().max_by_key(|(_, count)| *count) {
            ledger.released_zones.insert(zone.clone(), latest);
            let lift = Lift { from: zone, into: None, cause: Cause::TooManyCohorts, at: now.as_second(), slot: latest };
            lifted.push(Lifted { cohort: String::new(), namespace: Arc::default(), pods: count, lift, home: None });
        }
        ledger.released_zones.values_mut().for_each(|slot| *slot = latest.max(*slot));
        ledger.lifts.retain(|cohort, lift| blocking(cohort, lift, &ledger.released_zones).is_some());
    }
    lifted.retain(|new| new.cohort.is_empty() || ledger.lifts.contains_key(&new.cohort));
}
