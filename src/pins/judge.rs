//! What is to become of one cohort's pins.

use super::memory::Memory;
use super::outlook;
use super::survey::{GangFacts, Survey};
use super::waiter::Waiter;
use crate::view::{Cause, Cohort, Lift, Progress};

/// Between a gang's steps. The scheduler backs off for up to ten seconds.
const STEP_SECONDS: i64 = 15;
/// How long it must have been so, before a clock stops or starts again.
const CLOCK_SECONDS: i64 = 2;

/// The waiting pods of one cohort, the oldest first.
pub(super) struct Members<'a> {
    pub cohort: Cohort,
    pub all: Vec<Waiter<'a>>,
    pub lift: Option<&'a Lift>,
    /// With its run. `None` for independent pods.
    pub gang: Option<(u64, &'a GangFacts)>,
}

pub(super) enum Verdict<'a> {
    Wait,
    /// No zone is better.
    StopClock,
    StartClock,
    /// This pod's wait is over in every zone that is open to it.
    Lift(Waiter<'a>, Cause),
    /// Nothing is to keep the cohort out of any zone.
    Free(Waiter<'a>, Cause),
    /// No other zone has taken it in time.
    Reopen,
}

impl<'a> Members<'a> {
    pub fn progress(&self) -> Progress {
        self.gang.map_or(Progress::NoneBound, |(_, facts)| facts.progress)
    }

    /// Whether it is a gang that cannot work across zones.
    pub fn needs_one_zone(&self) -> bool {
        self.gang.is_some() && self.all.iter().any(|own| own.pod.shape.needs_one_zone())
    }

    /// `may_stop` is false while the ledger has no room for another clock.
    pub fn judge(&self, may_stop: bool, survey: &Survey, memory: &mut Memory) -> Verdict<'a> {
        let (held, now) = (|| self.all.iter().copied().filter(|own| own.wait.is_held()), survey.now.as_second());
        if let Some(waiter) = held().find(Waiter::is_paused) {
            return Verdict::Free(waiter, Cause::Paused);
        }
        // Every pod is asked about, so that bad news has lasted by the time it matters.
        let all_due = self.all.iter().filter_map(|own| Some((*own, self.due(*own, survey, memory)?)));
        let due =
            all_due.reduce(|first, next| if next.1 == Cause::Cordoned && first.1 != next.1 { next } else { first });
        let is_stopped = self.all.iter().any(|own| own.wait.is_stopped);
        let is_ordered_out = due.is_some_and(|(_, cause)| cause == Cause::Cordoned) && !self.needs_one_zone();
        let is_stuck = match self.has_nowhere_better(survey, memory) {
            _ if is_ordered_out || !may_stop && !is_stopped => false,
            known => known.unwrap_or(is_stopped),
        };
        if memory.has_lasted(self.cohort, is_stuck != is_stopped, CLOCK_SECONDS) {
            return if is_stuck { Verdict::StopClock } else { Verdict::StartClock };
        }
        if is_stuck || is_stopped && !is_ordered_out {
            return Verdict::Wait;
        }
        // Opening a zone again would split a gang that cannot work so. Its pins end with their slots.
        let may_split = !self.needs_one_zone();
        let has_waited_too_long = |own: &Waiter<'_>| own.wait.until(own.patience()).is_some_and(|until| until <= now);
        match due {
            _ if let Some(waiter) = held().find(|own| may_split && own.wait.free_by(own.patience()) <= now) => {
                Verdict::Free(waiter, Cause::Patience)
            }
            Some((waiter, cause)) => Verdict::Lift(waiter, cause),
            None if may_split && held().any(|own| !own.wait.closed_zones().is_empty() && has_waited_too_long(&own)) => {
                Verdict::Reopen
            }
            None => Verdict::Wait,
        }
    }

    fn due(&self, waiter: Waiter<'a>, survey: &Survey, memory: &mut Memory) -> Option<Cause> {
        let (wait, now) = (waiter.wait, survey.now.as_second());
        let (mut due_at, mut cause) = (self.lift.map_or(i64::MIN, |lift| lift.at + STEP_SECONDS), None);
        let Some(open) = wait.open_zones() else {
            // It may go anywhere, but Karpenter goes by its preference, and counts on nodes that will never come.
            let is_trapped = waiter.was_turned_down()
                && wait.closed_zones().is_empty()
                && now < wait.free_by(waiter.patience())
                && waiter.zone(wait.own).is_some_and(|own| own.overdue_nodes > 0)
                && waiter.capacity()?.zones.iter().any(|own| *own.zone != *wait.own && own.has_room_or_grows());
            return (is_trapped && due_at <= now).then_some(Cause::CannotGrow);
        };
        for zone in &open {
            let (at, why) = outlook::deadline(waiter, zone, survey, memory);
            (due_at, cause) = (due_at.max(at), Some(why));
        }
        cause.filter(|_| due_at <= now && !self.is_in_vain(waiter, survey))
    }

    /// Whether the pod's own rules or volumes keep it out of every zone that a lift could open. The lift would only
    /// scatter the rest of its gang. `patience` lifts it all the same.
    fn is_in_vain(&self, waiter: Waiter<'_>, survey: &Survey) -> bool {
        let mut shut = survey.zones.iter().filter(|zone| !waiter.wait.is_open(zone)).peekable();
        self.gang.is_some()
            && survey.now.as_second() < waiter.wait.since + waiter.patience()
            && shut.peek().is_some()
            && shut.all(|zone| !waiter.could_run_in(zone))
    }

    /// `None` if the survey had no time to ask. Where we do not know that no zone is better, some zone may be.
    fn has_nowhere_better(&self, survey: &Survey, memory: &Memory) -> Option<bool> {
        let mut asked =
            self.all.iter().filter(|own| own.wait.heading().is_some() && own.capacity().is_some()).peekable();
        if self.needs_one_zone() && self.progress() == Progress::Members {
            return Some(true);
        }
        if asked.peek().is_none() {
            return self.all.iter().all(|own| own.wait.heading().is_none()).then_some(false);
        }
        if self.needs_one_zone() {
            let has_a_way_out = |own: &Waiter<'_>| {
                let mut untried =
                    own.other_zones().filter(|zone| !own.wait.is_closed(&zone.zone) && own.may_be_sent_to(&zone.zone));
                untried.any(|zone| zone.room >= self.all.len() as i64 || zone.grows())
            };
            return Some(!asked.any(has_a_way_out));
        }
        let is_at_limits = |own: &Waiter<'_>| {
            let zones = || own.capacity().into_iter().flat_map(|capacity| &capacity.zones);
            zones().any(|zone| zone.growth.is_at_limit())
                && !zones().any(|zone| zone.grows())
                && own.other_zones().all(|zone| zone.room == 0)
        };
        Some(outlook::knows_growth(survey, memory) && asked.all(is_at_limits))
    }
}
