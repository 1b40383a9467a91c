//! Turns what happened to waiting pods into stalls, and launches into demotions.

use super::memory::Memory;
use super::outlook;
use super::survey::Survey;
use super::waiter::Waiter;
use crate::config::Snapshot;
use crate::view::Ledger;

/// A launcher such as Airflow deletes a pod that does not start. One that goes sooner was merely cancelled.
const GIVEN_UP_SECONDS: i64 = 30;

/// The pod has waited too long for the zone.
pub(super) fn count_against(zone: &str, waiter: Waiter<'_>, ledger: &mut Ledger) {
    let Some(own) = waiter.zone(zone) else { return };
    // While the autoscaler counts on one zone's dead nodes, it launches nothing for the pod in any other.
    let mut zones = waiter.capacity().into_iter().flat_map(|capacity| &capacity.zones);
    // The pod's own zone counts even if it is closed: with no Node there, no fence can close it.
    let draws_it = |zone: &str| zone == waiter.wait.own || waiter.wait.is_open(zone);
    let is_anothers_fault =
        zones.any(|other| other.zone != own.zone && other.overdue_nodes > 0 && draws_it(&other.zone));
    // A tenant can write any zone into a pin.
    if waiter.could_run_in(zone) && own.offers() && !own.growth.is_at_limit() && !is_anothers_fault {
        ledger.stalls.add(zone, waiter.pod, waiter.now.as_second());
    }
}

/// All the evidence but that of lifts. `before` is the ledger that the waits are read from.
pub(super) fn gather(config: &Snapshot, survey: &Survey, before: &Ledger, ledger: &mut Ledger, memory: &mut Memory) {
    for (pod, zone, at) in &survey.bound {
        ledger.stalls.end(zone, pod, *at);
    }
    for (launch, promises) in &survey.launches {
        // A pod that asks for on-demand explains such a launch, which then says nothing of what others could have had.
        let is_explained = promises.iter().any(|own| own.best <= launch.class);
        for own in promises.iter().filter(|own| own.is_in_a_pool && (own.best <= launch.class || !is_explained)) {
            ledger.launches.add(&launch.zone, own.hardware, own.best, launch.class, launch.at);
        }
    }
    for (seen, at) in &survey.deleted {
        let Some(waiter) = Waiter::new(config, before, seen, survey.now) else { continue };
        let is_hopeless = |zone: &&str| {
            at - waiter.wait.since_in(zone) >= GIVEN_UP_SECONDS
                && waiter.zone(zone).is_some_and(|own| own.free_on_new_nodes == 0)
        };
        waiter.wait.heading().filter(is_hopeless).into_iter().for_each(|zone| count_against(zone, waiter, ledger));
    }

    // Nothing can be done for a pod whose zone is required, but to send no more.
    let counted = std::mem::take(&mut memory.stranded);
    let waiting = survey.waiting.iter().filter_map(|seen| Waiter::new(config, before, seen, survey.now));
    for waiter in waiting.filter(|own| own.held.pin.is_none() && own.was_turned_down()) {
        let (at, cause) = outlook::deadline(waiter, waiter.wait.own, survey, memory);
        let is_new = !counted.contains(&waiter.pod.key);
        if is_new && at <= survey.now.as_second() && cause.stalls_the_zone() && waiter.capacity().is_some() {
            count_against(waiter.wait.own, waiter, ledger);
        } else if is_new {
            continue;
        }
        memory.stranded.insert(waiter.pod.key);
    }
}
