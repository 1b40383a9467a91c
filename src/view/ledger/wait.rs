//! Which zones are open to a waiting pod, and until when. Capacity, the keeper and the commands all ask here.

use super::Ledger;
use super::lift::Lift;
use crate::view::pod::PodInfo;

#[derive(Clone, Copy, Debug)]
pub struct Wait<'a> {
    /// The zone that the pod is pinned to, or requires.
    pub own: &'a str,
    /// Its pin has ended with its slot, or its namespace is released.
    pub has_ended: bool,
    pub lift: Option<&'a Lift>,
    /// The last start of its clock, in seconds since 1970.
    pub since: i64,
    /// No zone is better, so its clock does not run.
    pub is_stopped: bool,
}

impl Ledger {
    /// `None` for a pod that is held to no zone.
    pub fn wait_of<'a>(&'a self, pod: &'a PodInfo) -> Option<Wait<'a>> {
        let held = pod.held_to_zone.as_deref()?;
        let has_ended = held.pin.is_some_and(|pin| !self.applies_to(&pod.namespace, pin));
        let cohort = held.pin.filter(|_| !has_ended).map(|pin| pin.cohort);
        let clock = cohort.and_then(|cohort| self.clocks.get(&cohort));
        Some(Wait {
            own: &held.zone,
            has_ended,
            lift: cohort.and_then(|cohort| self.lifts.get(&cohort)),
            since: pod.waiting_since().max(clock.map_or(i64::MIN, |clock| clock.at)),
            is_stopped: clock.is_some_and(|clock| clock.stopped),
        })
    }
}

impl<'a> Wait<'a> {
    /// The newest last. `None` if all are open, but for the closed ones.
    pub fn open_zones(&self) -> Option<Vec<&'a str>> {
        let let_into: &[String] = match self.lift {
            _ if self.has_ended => return None,
            Some(lift) => lift.into.as_deref()?,
            None => &[],
        };
        let own = (!let_into.iter().any(|zone| zone == self.own)).then_some(self.own);
        Some(own.into_iter().chain(let_into.iter().map(String::as_str)).filter(|zone| !self.is_closed(zone)).collect())
    }

    pub fn closed_zones(&self) -> &'a [String] {
        self.lift.map_or(&[], |lift| &lift.closed)
    }

    pub fn is_closed(&self, zone: &str) -> bool {
        self.closed_zones().iter().any(|own| own == zone)
    }

    pub fn is_open(&self, zone: &str) -> bool {
        !self.is_closed(zone)
            && (self.has_ended || zone == self.own || self.lift.is_some_and(|own| own.lets_into(zone)))
    }

    /// The zone in which it takes room and counts as load. `None` if it may land anywhere.
    pub fn heading(&self) -> Option<&'a str> {
        match self.lift {
            _ if self.has_ended => None,
            Some(lift) => lift.newest_zone(),
            None => Some(self.own),
        }
    }

    /// Whether a fence may still keep it out of some zone.
    pub fn is_held(&self) -> bool {
        self.heading().is_some() || !self.closed_zones().is_empty()
    }

    /// When it began to wait for this open zone.
    pub fn since_in(&self, zone: &str) -> i64 {
        let opened = self.lift.filter(|lift| lift.newest_zone() == Some(zone));
        opened.map_or(self.since, |lift| lift.at.max(self.since))
    }

    /// The second by which another zone is opened to it. `None` if none is shut, or its clock is stopped.
    pub fn until(&self, patience: i64) -> Option<i64> {
        let last_step = self.lift.map_or(self.since, |lift| lift.at.max(self.since));
        (self.is_held() && !self.is_stopped).then(|| (last_step + patience).min(self.free_by(patience)))
    }

    /// The second by which every zone is open to it, if its clock runs on.
    pub fn free_by(&self, patience: i64) -> i64 {
        self.since + 2 * patience
    }
}
