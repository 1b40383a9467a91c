//! One plan: from a survey, the stored ledger and the fences that stand, to all that should be written, made and deleted.

use std::collections::BTreeSet;

use super::evidence;
use super::fences::{self, FencePod};
use super::hosts::Hosts;
use super::lifts::{self, Lifted};
use super::manifest::Role;
use super::memory::Memory;
use super::survey::Survey;
use super::waiter::Waiter;
use crate::config::Snapshot;
use crate::view::Ledger;

/// What there is of the fences, with pins on.
#[derive(Clone, Copy)]
pub struct Fences<'a> {
    /// They must have been listed before the ledger was read, so that none is newer.
    pub pods: &'a [FencePod],
    pub hosts: &'a Hosts,
}

pub struct Plan {
    pub ledger: Ledger,
    pub lifted: Vec<Lifted>,
    /// The fences to make, by zone.
    pub missing: Vec<(Role, String)>,
    pub outdated: Vec<FencePod>,
    /// Some pod is to get into a zone that the fences keep it out of now.
    pub frees_pods: bool,
    /// The scheduler may need to be woken for some pod, once a fence has gone.
    pub has_sleepers: bool,
    /// For the next plan.
    pub memory: Memory,
}

/// With pins off there are no `fences`, and the ledger holds only the evidence on zones.
pub fn plan(config: &Snapshot, survey: &Survey, stored: &Ledger, fences: Option<Fences<'_>>, memory: &Memory) -> Plan {
    let (mut memory, now) = (memory.at(survey.now.as_second(), survey.has_node_pools), survey.now);
    let mut before = stored.clone();
    before.advance(config, &wanted_slots(config, survey, stored), now);

    let mut ledger = before.clone();
    evidence::gather(config, survey, &before, &mut ledger, &mut memory);
    let lifted =
        if fences.is_some() { lifts::step(config, survey, &before, &mut ledger, &mut memory) } else { Vec::new() };

    // The lifts go on during a pause, so that its pins stay lifted afterwards.
    let is_paused = fences::are_paused(config, now);
    match fences.filter(|_| !is_paused) {
        Some(Fences { pods, hosts }) => fences::step(&mut ledger, hosts, pods, now),
        None => (ledger.fences, ledger.closing_fences) = Default::default(),
    }
    // Slots alone are not worth a Lease.
    if fences.is_none() && ledger == before && *stored == Ledger::default() {
        ledger = Ledger::default();
    }
    let pods = fences.map_or(&[][..], |fences| fences.pods);
    Plan {
        missing: fences::missing(&ledger, pods, now),
        outdated: fences::outdated(&ledger, pods),
        frees_pods: is_paused || !lifted.is_empty() || ledger.closed_zones() != before.closed_zones(),
        has_sleepers: survey.has_sleepers(),
        ledger,
        lifted,
        memory,
    }
}

/// Those of the pods whose clock is stopped, or has started again and not run out.
fn wanted_slots(config: &Snapshot, survey: &Survey, stored: &Ledger) -> BTreeSet<i64> {
    let waiting = survey.waiting.iter().filter_map(|seen| Waiter::new(config, stored, seen, survey.now));
    let is_held_on = |own: &Waiter<'_>| {
        let has_time =
            own.wait.since > own.pod.waiting_since() && survey.now.as_second() < own.wait.free_by(own.patience());
        own.wait.is_held() && (own.wait.is_stopped || has_time)
    };
    waiting.filter(is_held_on).filter_map(|own| own.held.pin).map(|pin| pin.slot).collect()
}
