//! Carries each cohort's verdict into the ledger: where it is let in, and which zones are closed to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::judge::{Members, Verdict};
use super::memory::Memory;
use super::spill::{Gang, Spill};
use super::survey::Survey;
use super::waiter::Waiter;
use super::{caps, costly, evidence};
use crate::config::Snapshot;
use crate::model::resources::Resources;
use crate::view::{Capacity, Cause, Clock, Cohort, HomeLease, Ledger, Lift, Progress, ZoneCapacity, slot_of};

/// Each step of a gang is a write to its Lease. The others follow in the next plan.
const MAX_SPILLS: usize = 16;

/// One new lift.
pub struct Lifted {
    /// `None` where a whole namespace is released.
    pub cohort: Option<Cohort>,
    pub pods: usize,
    pub lift: Lift,
    /// What the gang's Lease must become before the fences are changed.
    pub home: Option<HomeLease>,
}

/// The lifts of one plan.
struct Lifts<'a> {
    survey: &'a Survey,
    ledger: &'a mut Ledger,
    lifted: Vec<Lifted>,
    /// What the cohorts that were lifted so far will take, each in its new zone and of its pool.
    taken: Vec<(String, Arc<str>, Resources)>,
}

/// `before` is the ledger that the waits are read from, and `ledger` starts as a copy of it.
pub(super) fn step(
    config: &Snapshot,
    survey: &Survey,
    before: &Ledger,
    ledger: &mut Ledger,
    memory: &mut Memory,
) -> Vec<Lifted> {
    let (cohorts, now) = (cohorts(config, survey, before), survey.now.as_second());
    ledger.clocks.retain(|cohort, _| cohorts.contains_key(cohort));
    ledger
        .lifts
        .iter_mut()
        .filter(|(cohort, _)| !cohorts.contains_key(cohort))
        .for_each(|(_, lift)| lift.closed.clear());

    let mut lifts = Lifts { survey, ledger, lifted: Vec::new(), taken: Vec::new() };
    for members in cohorts.values() {
        let Some(namespace) = members.all.first().map(|own| &*own.pod.namespace) else { continue };
        if let Some(lift) = lifts.ledger.lifts.get_mut(&members.cohort) {
            lift.slot = lift.slot.max(last_slot(members));
        }
        let may_lift = |lifts: &Lifts<'_>| {
            caps::may_lift(before, namespace, now)
                && (members.gang.is_none() || lifts.lifted.iter().filter(|own| own.home.is_some()).count() < MAX_SPILLS)
        };
        match members.judge(caps::has_room_for_clock(lifts.ledger, namespace), survey, memory) {
            Verdict::StopClock => drop(lifts.ledger.clocks.insert(members.cohort, Clock { at: now, stopped: true })),
            Verdict::StartClock => drop(lifts.ledger.clocks.insert(members.cohort, Clock { at: now, stopped: false })),
            Verdict::Reopen => {
                lifts.ledger.lifts.get_mut(&members.cohort).into_iter().for_each(|lift| lift.closed.clear())
            }
            Verdict::Free(waiter, cause) => {
                let from = waiter.wait.heading().unwrap_or(waiter.wait.own);
                lifts.add(members, waiter, from, cause, Spill::default(), Vec::new());
            }
            _ if let Some(waiter) = costly::has_gained_nothing(members, survey, memory) => {
                lifts.open_again(members, waiter)
            }
            Verdict::Lift(waiter, cause) if may_lift(&lifts) => lifts.lift(members, waiter, cause),
            Verdict::Wait
                if let Some((waiter, from)) = costly::may_move(members, survey)
                    && may_lift(&lifts) =>
            {
                lifts.move_if_costly(members, waiter, from, &cohorts);
            }
            Verdict::Lift(..) | Verdict::Wait => {}
        }
    }

    let mut lifted = lifts.lifted;
    for (namespace, pods) in caps::release_crowded(ledger, slot_of(now)) {
        lifted.retain(|own| own.lift.namespace != namespace);
        let (from, closed, slot) = (String::new(), Vec::new(), slot_of(now));
        let lift = Lift { namespace, from, into: None, closed, cause: Cause::TooManyCohorts, at: now, slot };
        lifted.push(Lifted { cohort: None, pods, lift, home: None });
    }
    lifted
}

fn cohorts<'a>(config: &'a Snapshot, survey: &'a Survey, ledger: &'a Ledger) -> BTreeMap<Cohort, Members<'a>> {
    let mut all = BTreeMap::<_, Members<'_>>::new();
    for waiter in survey.waiting.iter().filter_map(|seen| Waiter::new(config, ledger, seen, survey.now)) {
        // A pod that bears another namespace's cohort has no say in it. Its pin ends with its slot.
        let cohort = waiter.held.pin.map(|pin| pin.cohort).filter(|own| own.is_of(&waiter.pod.namespace));
        let Some(cohort) = cohort.filter(|_| !waiter.wait.has_ended) else { continue };
        let run = waiter
            .pod
            .batch
            .as_ref()
            .map(|batch| batch.run)
            .filter(|run| cohort == Cohort::new(&waiter.pod.namespace, *run));
        let gang = run.and_then(|run| Some((run, survey.gangs.get(&run)?)));
        all.entry(cohort)
            .or_insert_with(|| Members { cohort, all: Vec::new(), lift: waiter.wait.lift, gang })
            .all
            .push(waiter);
    }
    all.values_mut().for_each(|members| members.all.sort_by_key(|own| (own.pod.created, own.pod.key)));
    all
}

fn last_slot(members: &Members<'_>) -> i64 {
    members.all.iter().filter_map(|own| own.held.pin).map(|pin| pin.slot).max().unwrap_or(0)
}

impl Lifts<'_> {
    /// A gang is let into one more zone. An independent pod is let into all, unless it would then keep a costly node.
    fn lift(&mut self, members: &Members<'_>, waiter: Waiter<'_>, cause: Cause) {
        let open = waiter.wait.open_zones().unwrap_or_else(|| vec![waiter.wait.own]);
        let (from, capacity) = (open.last().copied().unwrap_or(waiter.wait.own), self.capacity(waiter));
        let is_stepwise = members.gang.is_some() || members.lift.is_none() && costly::zone_to_shed(waiter).is_some();
        let mut spill = match &capacity {
            Some(capacity) if is_stepwise && waiter.wait.heading().is_some() => {
                let is_allowed = |zone: &str| waiter.may_be_sent_to(zone) && !waiter.wait.is_closed(zone);
                gang(members, waiter, capacity, &open).next(is_allowed)
            }
            _ => Spill::default(),
        };
        let newest = spill.into.as_ref().and_then(|zones| zones.last()).cloned();
        let closed = if members.needs_one_zone() {
            let Some(newest) = &newest else { return };
            spill.into = Some(vec![newest.clone()]);
            waiter.wait.closed_zones().iter().cloned().chain(open.iter().map(ToString::to_string)).collect()
        } else {
            self.to_close(members, waiter, &open, newest.as_deref())
        };
        if cause.stalls_the_zone() {
            let is_witness =
                |own: &&Waiter<'_>| own.wait.is_open(from) && (own.was_turned_down() || cause != Cause::CannotGrow);
            let witnesses = [&waiter].into_iter().chain(members.all.iter().filter(is_witness).take(2));
            witnesses.for_each(|own| evidence::count_against(from, *own, self.ledger));
        }
        self.add(members, waiter, from, cause, spill, closed);
    }

    /// Karpenter counts a node that never becomes Ready as room, and obeys the pod's preference. So opening other zones
    /// frees nothing while such a zone stays open.
    fn to_close(&self, members: &Members<'_>, waiter: Waiter<'_>, open: &[&str], newest: Option<&str>) -> Vec<String> {
        let has_volume =
            |zone: &str| members.gang.is_some_and(|(_, facts)| facts.volume_zones.iter().any(|own| own == zone));
        let must_close = |zone: &&str| {
            (waiter.is_cordoned(zone) || waiter.zone(zone).is_some_and(|own| own.awaits_nodes())) && !has_volume(zone)
        };
        let is_recent = members.lift.is_some_and(|lift| self.survey.now.as_second() < lift.at + waiter.patience());
        let earlier = waiter.wait.closed_zones().iter().map(String::as_str).filter(|_| is_recent);
        let closed = Vec::from_iter(earlier.chain(open.iter().copied().filter(must_close)));
        // A cohort always has an open zone, and one that can take it.
        let can_take = |zone: &ZoneCapacity| {
            zone.has_room_or_grows()
                && members.all.iter().all(|own| own.could_run_in(&zone.zone))
                && !closed.contains(&&*zone.zone)
                && newest.is_none_or(|newest| *newest == *zone.zone)
        };
        let has_a_way_out = waiter.capacity().is_some_and(|capacity| capacity.zones.iter().any(can_take));
        closed.into_iter().filter(|_| has_a_way_out).map(Into::into).collect()
    }

    fn move_if_costly(
        &mut self,
        members: &Members<'_>,
        waiter: Waiter<'_>,
        left: &ZoneCapacity,
        all: &BTreeMap<Cohort, Members<'_>>,
    ) {
        let (from, open) = (&*left.zone, [&*left.zone]);
        let is_better =
            |zone: &str| waiter.zone(zone).is_some_and(|own| !own.is_stalled && own.has_launched_cheaper_than(left));
        let unmoved = all
            .values()
            .filter(|own| self.ledger.lifts.get(&own.cohort).is_none_or(|lift| lift.cause != Cause::Costly));
        let mut zones = waiter.capacity().into_iter().flat_map(|capacity| &capacity.zones);
        if !zones.any(|own| is_better(&own.zone)) || costly::has_better_nodes(members, waiter, unmoved) {
            return;
        }
        let Some(capacity) = self.capacity(waiter) else { return };
        let gang = gang(members, waiter, &capacity, &open);
        // Its own zone is a candidate too, since `maxImbalance` may rule out the others.
        let is_allowed =
            |zone: &str| zone == from || is_better(zone) && members.all.iter().all(|own| own.may_be_sent_to(zone));
        if let Some(target) = gang.best_of(gang.candidates(is_allowed)).filter(|zone| *zone != from) {
            let spill = Spill { into: Some(vec![target.into()]), ..gang.to(target) };
            self.add(members, waiter, from, Cause::Costly, spill, vec![from.into()]);
        }
    }

    /// A gang goes back whole if its nodes are still there. Otherwise the first node to be Ready would split it.
    fn open_again(&mut self, members: &Members<'_>, waiter: Waiter<'_>) {
        let Some((left, target)) = members.lift.and_then(|lift| Some((&*lift.from, lift.newest_zone()?))) else {
            return;
        };
        let has_nodes = waiter.zone(left).is_some_and(|own| own.free > 0);
        let spill = match waiter.capacity() {
            _ if members.gang.is_none() => Spill::default(),
            Some(capacity) if members.progress() <= Progress::Driver && (has_nodes || members.needs_one_zone()) => {
                Spill { into: Some(vec![left.into()]), ..gang(members, waiter, capacity, &[target]).to(left) }
            }
            _ if members.needs_one_zone() => return,
            _ => Spill { into: Some(vec![target.into()]), lease: None },
        };
        self.add(members, waiter, target, Cause::NoCheaper, spill, Vec::new());
    }

    fn add(
        &mut self,
        members: &Members<'_>,
        waiter: Waiter<'_>,
        from: &str,
        cause: Cause,
        spill: Spill,
        closed: Vec<String>,
    ) {
        let (namespace, at) = (waiter.pod.namespace.to_string(), self.survey.now.as_second());
        let slot = last_slot(members).max(members.lift.map_or(0, |earlier| earlier.slot));
        let lift = Lift { namespace, from: from.into(), into: spill.into, closed, cause, at, slot };
        if let Some(zone) = lift.newest_zone() {
            let mut sum = Resources::default();
            members.all.iter().for_each(|own| sum += &own.pod.shape.requests.nonzero());
            self.taken.push((zone.into(), waiter.held.governed_by.clone(), sum));
        }
        self.ledger.lifts.insert(members.cohort, lift.clone());
        self.lifted.push(Lifted { cohort: Some(members.cohort), pods: members.all.len(), lift, home: spill.lease });
    }

    /// The survey's answer, less what the cohorts before it take. So they do not all pick the same room.
    fn capacity(&self, waiter: Waiter<'_>) -> Option<Capacity> {
        let mut capacity = waiter.capacity()?.clone();
        for (zone, pool, sum) in &self.taken {
            let Some(own) = capacity.zones.iter_mut().find(|own| *own.zone == **zone) else { continue };
            own.room = (own.room - capacity.shape.requests.displaced_by(sum).ceil() as i64).max(0);
            own.load += if *pool == waiter.held.governed_by { capacity.measure.amount(sum) } else { 0.0 };
        }
        Some(capacity)
    }
}

fn gang<'g>(members: &Members<'g>, waiter: Waiter<'g>, capacity: &'g Capacity, open: &'g [&'g str]) -> Gang<'g> {
    // A driver waits alone, and its executors follow.
    let size = waiter.pod.batch.as_ref().and_then(|batch| batch.gang_size.as_ref());
    let places = size.map_or(0, |size| size.in_places(&waiter.pod.shape)).max(members.all.len() as i64);
    let (run, lease) = members.gang.map_or((waiter.pod.key, None), |(run, facts)| (run, facts.lease.as_ref()));
    Gang { pool: waiter.pool, capacity, run, lease, open, places }
}
