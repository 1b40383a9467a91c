//! When a pod has waited too long for a zone.

use super::memory::Memory;
use super::survey::Survey;
use super::waiter::Waiter;
use crate::view::{Cause, Growth};

/// How long a bad outlook must last before it counts.
const CANNOT_GROW_SECONDS: i64 = 2;
const NOTHING_LAUNCHED_SECONDS: i64 = 15;
/// Karpenter can batch and plan for 70 s before it launches. If it cannot launch, its Event says so much sooner.
const FIRST_LAUNCH_SECONDS: i64 = 90;

/// What the view says about the pod's chances in the zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    /// No node is on its way, and none can come.
    CannotGrow,
    /// Karpenter should grow the zone, and has launched nothing that could hold the pod.
    NothingLaunched,
    /// Also where the view cannot say.
    MayYetRun,
}

pub(super) fn knows_growth(survey: &Survey, memory: &Memory) -> bool {
    survey.sees_growth && !memory.may_node_pools_return()
}

/// Bad only once it has been so for long enough.
pub(super) fn of(waiter: Waiter<'_>, zone: &str, survey: &Survey, memory: &mut Memory) -> Outlook {
    let Some(answer) = waiter.seen.answer.as_ref().filter(|_| waiter.was_turned_down() && knows_growth(survey, memory))
    else {
        return Outlook::MayYetRun;
    };
    // Such a zone gets the benefit of its room, because the scheduler may not have tried the pod again yet.
    let was_just_opened = waiter.wait.lift.is_some_and(|lift| lift.newest_zone() == Some(zone));
    let outlook = match answer.capacity.of(zone) {
        // This comes first: the nodes that were launched for the pod may have taken its NodePool to the limit.
        Some(own) if own.free_on_new_nodes > 0 || was_just_opened && own.free > 0 => Outlook::MayYetRun,
        Some(own) if answer.launching.contains(&own.zone) => Outlook::MayYetRun,
        Some(own) if matches!(own.growth, Growth::ByNodePool(..)) && survey.sees_node_claims => {
            Outlook::NothingLaunched
        }
        Some(own) if own.grows() => Outlook::MayYetRun,
        _ => Outlook::CannotGrow,
    };
    let seconds = match outlook {
        Outlook::NothingLaunched => NOTHING_LAUNCHED_SECONDS.min(waiter.patience() / 6),
        // Only news of a NodePool can come before the news that puts it right. And nothing can be done for a pod whose
        // zone is required, so all that matters is to send no more.
        _ if survey.has_node_pools && waiter.held.pin.is_some() => CANNOT_GROW_SECONDS,
        _ => 0,
    };
    let has_lasted = memory.has_lasted((answer.subject, zone, was_just_opened), outlook != Outlook::MayYetRun, seconds);
    if has_lasted { outlook } else { Outlook::MayYetRun }
}

/// The second at which the pod's wait for an open zone is over, if nothing changes, and why then.
pub(super) fn deadline(waiter: Waiter<'_>, zone: &str, survey: &Survey, memory: &mut Memory) -> (i64, Cause) {
    let (since, patience) = (waiter.wait.since_in(zone), waiter.patience());
    // Asked first and in every plan, so that bad news has lasted by the time it matters.
    let outlook = of(waiter, zone, survey, memory);
    // An autoscaler refuses a pod at most every five minutes, so its word cannot drive a gang's later steps.
    let is_first_zone = zone == waiter.wait.own && waiter.wait.heading() == Some(zone);
    let is_new = |at: &i64| *at >= since && waiter.wait.lift.is_none_or(|lift| *at > lift.at);
    let refused_at = waiter.seen.refused_at.filter(|at| is_first_zone && is_new(at) && waiter.pod.nominated.is_none());
    let has_had_its_chance =
        || waiter.wait.heading() != Some(zone) || waiter.zone(zone).is_some_and(|own| own.is_stalled);
    match outlook {
        _ if waiter.is_cordoned(zone) => (since.min(waiter.now.as_second()), Cause::Cordoned),
        _ if let Some(at) = refused_at => (at, Cause::Refused),
        Outlook::CannotGrow => (since, Cause::CannotGrow),
        Outlook::NothingLaunched if is_first_zone && survey.sees_karpenters_events => {
            (since + FIRST_LAUNCH_SECONDS.min(patience), Cause::NothingLaunched)
        }
        Outlook::NothingLaunched if has_had_its_chance() => (since, Cause::NothingLaunched),
        Outlook::NothingLaunched => (since + patience / 6, Cause::NothingLaunched),
        Outlook::MayYetRun => (since + patience, Cause::Patience),
    }
}
