//! Moves a cohort out of a zone whose launches turn out costly, and back if that gains nothing.
//!
//! The first burst comes before any evidence. Its nodes take a while to come up, and that is the time in which to move.

use super::judge::Members;
use super::memory::Memory;
use super::outlook::{self, Outlook};
use super::survey::Survey;
use super::waiter::Waiter;
use crate::view::{Cause, Progress, ZoneCapacity};

/// How long the zone that a cohort was moved to has for a launch.
const LAUNCH_SECONDS: i64 = 30;

/// The pod to plan the move by and the zone to leave, if the cohort may be moved at all. That happens once.
pub(super) fn may_move<'a>(members: &Members<'a>, survey: &Survey) -> Option<(Waiter<'a>, &'a ZoneCapacity)> {
    let waiter = *members.all.iter().find(|own| own.was_turned_down())?;
    let zone = match waiter.wait.heading() {
        Some(zone) => waiter.zone(zone)?,
        None => zone_to_shed(waiter).filter(|_| members.gang.is_none())?,
    };
    // A few members can take idle nodes before any launch. With no webhook, too, the rest would then go elsewhere.
    let may_split =
        members.lift.is_some() || members.gang.is_some_and(|(_, facts)| facts.bound_pods < members.all.len());
    let may_move = members.lift.is_none_or(|lift| lift.cause == Cause::Refused && lift.closed.is_empty())
        && members.all.iter().all(|own| own.wait.heading() == waiter.wait.heading() && !own.wait.is_stopped)
        && members.gang.is_none_or(|(_, facts)| facts.volume_zones.is_empty())
        // On a node that has just become Ready, they are about to run.
        && zone.free_on_new_nodes <= zone.free_on_arriving_nodes
        && !survey.keep_empty_nodes.contains(&zone.zone)
        && (members.progress() <= Progress::Driver || !members.needs_one_zone() && may_split);
    may_move.then_some((waiter, zone))
}

/// A zone with empty nodes of a worse class, on which the pod would land if it were let in everywhere.
pub(super) fn zone_to_shed<'a>(waiter: Waiter<'a>) -> Option<&'a ZoneCapacity> {
    let zones = waiter.capacity()?.zones.iter().filter(|own| waiter.could_run_in(&own.zone));
    let others = zones.clone().filter(|own| waiter.may_be_sent_to(&own.zone) && !own.is_stalled);
    zones
        .clone()
        .find(|own| own.free_on_idle_nodes > 0 && others.clone().any(|other| other.has_launched_cheaper_than(own)))
}

/// A zone can run out of its best class in the middle of a burst. Whether the nodes that it got before that would be left
/// empty, if half of this cohort went.
pub(super) fn has_better_nodes<'m, 'a: 'm>(
    members: &Members<'_>,
    waiter: Waiter<'_>,
    unmoved: impl Iterator<Item = &'m Members<'a>>,
) -> bool {
    let mut rooms = waiter.seen.answer.iter().flat_map(|answer| &answer.room_on_better_nodes);
    rooms.find(|(zone, room)| Some(&**zone) == waiter.wait.heading() && *room > 0).is_some_and(|(zone, room)| {
        let there = unmoved.flat_map(|own| &own.all).filter(|own| own.wait.heading() == Some(zone));
        let places: f64 = there.map(|own| waiter.pod.shape.requests.displaced_by(&own.pod.shape.requests)).sum();
        places - members.all.len() as f64 / 2.0 < *room as f64
    })
}

/// A pod of a cohort that was moved for its class, if the zone that it left must be opened again.
pub(super) fn has_gained_nothing<'a>(
    members: &Members<'a>,
    survey: &Survey,
    memory: &mut Memory,
) -> Option<Waiter<'a>> {
    let lift = members.lift.filter(|lift| lift.cause == Cause::Costly && !lift.closed.is_empty())?;
    let (target, is_late) = (lift.newest_zone()?, survey.now.as_second() >= lift.at + LAUNCH_SECONDS);
    members.all.iter().copied().find(|own| {
        let classes =
            own.zone(target).and_then(|zone| zone.class).zip(own.zone(&lift.from).and_then(|zone| zone.class));
        let is_no_better =
            classes.is_some_and(|(target, left)| left.is_demoted && !target.has_launched_better_than(&left));
        match outlook::of(*own, target, survey, memory) {
            _ if is_no_better || own.seen.refused_at.is_some_and(|at| at > lift.at) => true,
            Outlook::CannotGrow => true,
            Outlook::NothingLaunched => is_late,
            Outlook::MayYetRun => false,
        }
    })
}
