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
use crate::pins::spill::{Gang, Spill};
use crate::view::Event;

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

    /// One more zone for the gang, as the keeper would choose it. Its Lease sends the gang's later pods there.
    fn add_home(&self, run: u64, open: &[Arc<str>], autoscaler: &mut Autoscaler<'_>) -> Option<Arc<str>> {
        let placement = self.replay.decision.placement.as_ref()?;
        let gang = Gang {
            pool: self.replay.config.snapshot.pool(self.replay.governing_pool())?,
            capacity: placement.capacity.as_ref()?,
            run,
            lease: autoscaler.view.leases.get(run),
            open: &Vec::from_iter(open.iter().map(|zone| &**zone)),
            places: self.gang_left,
        };
        let is_allowed =
            |zone: &str| placement.zones.iter().flatten().any(|own| **own == *zone) && !autoscaler.is_lost(zone);
        let Spill { into, lease } = gang.next(is_allowed);
        lease.into_iter().for_each(|lease| autoscaler.view.apply(Event::Lease(lease), self.now));
        Some(into?.pop()?.into())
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
