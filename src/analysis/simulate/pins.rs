//! A pin is a requirement that gives way: it is lifted when its zone has no room for the pod and cannot grow.

use std::sync::Arc;

use jiff::Timestamp;

use super::autoscaler::Autoscaler;
use super::ids::Id;
use super::scheduler::Scheduler;
use super::world::{QueuedPod, World};
use crate::analysis::replay::Replay;
use crate::config::Strategy;
use crate::model::labels::{Operator, Requirement, keys};
use crate::placement::balance::{self, Need};
use crate::view::{Event, HomeLease, MAX_HOMES};

/// A pod that the decision has pinned to a zone.
pub struct Pinned<'a> {
    pub zone: Arc<str>,
    pub replay: &'a Replay<'a>,
    /// How many pods of its gang have yet to be placed, with itself.
    pub gang_left: i64,
    pub now: Timestamp,
}

impl Pinned<'_> {
    /// Returns the pod's node. A pod that waits for a new one gets its `new_node`.
    pub fn place(
        &self,
        pod: &mut QueuedPod,
        world: &mut World<'_>,
        scheduler: &mut Scheduler<'_>,
        autoscaler: &mut Autoscaler<'_>,
    ) -> Option<usize> {
        let run = self.gang();
        let lease = run.and_then(|run| autoscaler.view.leases.get(run)).filter(|lease| lease.has_spilled);
        let mut open = vec![self.zone.clone()];
        open.extend(lease.iter().flat_map(|lease| &lease.homes).filter(|home| **home != self.zone).cloned());
        loop {
            let plan = within(world, pod.plan, &open);
            if let Some(node) = scheduler.place(world, plan, pod.load) {
                return Some(node);
            }
            pod.new_node = pod.needs.and_then(|needs| autoscaler.add_in(&world.needs[needs], &open));
            if pod.new_node.is_some() {
                return None;
            }
            pod.is_pin_lifted = true;
            match run.and_then(|run| self.add_home(run, &open, autoscaler)) {
                Some(zone) => open.push(zone),
                None => return scheduler.place(world, pod.plan, pod.load),
            }
        }
    }

    fn gang(&self) -> Option<u64> {
        let decision = &self.replay.decision;
        let is_gang = decision.placement.as_ref()?.choice.applied == Strategy::Colocate;
        if is_gang { Some(decision.selection.workload?.run) } else { None }
    }

    /// One more zone for the gang, chosen as a new home would be. Its Lease sends the gang's later pods there.
    fn add_home(&self, run: u64, open: &[Arc<str>], autoscaler: &mut Autoscaler<'_>) -> Option<Arc<str>> {
        if autoscaler.view.leases.homes(run).len() >= MAX_HOMES {
            return None;
        }
        let placement = self.replay.decision.placement.as_ref()?;
        let pool = self.replay.config.snapshot.pool(self.replay.governing_pool())?;
        let closed = placement.zones.iter().flatten().map(|zone| zone.as_str());
        let closed = closed.filter(|zone| !open.iter().any(|own| **own == **zone) && !autoscaler.is_lost(zone));
        let weighted = Vec::from_iter(closed.map(|zone| (zone, pool.zone_weight(zone))).filter(|own| own.1 > 0));
        let need = Need { places: self.gang_left, is_gang: true, is_enforced: true, growth_is_room: false };
        let zone = balance::least_loaded(pool, placement.capacity.as_ref()?, &weighted, need, run)?.0.zone.clone();
        let lease = HomeLease::with_home(autoscaler.view.leases.get(run), run, self.replay.namespace, zone.clone());
        autoscaler.view.apply(Event::Lease(HomeLease { has_spilled: true, ..lease }), self.now);
        Some(zone)
    }
}

/// The plan, for a pod that the fences keep out of all other zones.
fn within(world: &mut World<'_>, plan: Id, zones: &[Arc<str>]) -> Id {
    let compiler = &mut world.compiler;
    let mut rules = compiler.plans[plan].rules.clone();
    let rule = Requirement::new(keys::ZONE, Operator::In, zones.iter().map(|zone| &**zone));
    rules.selector.push(compiler.matcher.rule(&rule));
    compiler.plan(&rules)
}
