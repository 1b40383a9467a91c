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
use crate::view::{Cause, Event, Ledger, Lift, Pin, PodInfo, View};

/// A pod that the decision has pinned to a zone.
pub struct Pinned<'a> {
    pub pin: Pin,
    /// As the view has it while it waits.
    pub info: PodInfo,
    pub replay: &'a Replay<'a>,
    /// How many pods of its gang have yet to be placed, with itself.
    pub gang_left: i64,
    pub now: Timestamp,
}

/// All pods start again, so the cluster's lifts and slots are of no use. What it has learnt of the zones is.
pub fn forget_waits(view: &mut View) {
    let mut ledger = Ledger::default();
    (ledger.stalls, ledger.launches) = (view.ledger().stalls.clone(), view.ledger().launches.clone());
    view.set_ledger(Arc::new(ledger));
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
        loop {
            let ledger = autoscaler.view.ledger().clone();
            let Some(open) = ledger.wait_of(&self.info).and_then(|wait| wait.open_zones()) else {
                return scheduler.place(world, pod.plan, pod.load);
            };
            let plan = within(world, pod.plan, &open);
            if let Some(node) = scheduler.place(world, plan, pod.load) {
                return Some(node);
            }
            let newest_first = Vec::from_iter(open.iter().rev().map(|zone| Arc::from(*zone)));
            pod.new_node = pod.needs.and_then(|needs| autoscaler.add_in(&world.needs[needs], &newest_first));
            let has_members = |run| !autoscaler.view.zones_of_run(run, self.replay.namespace, false).is_empty();
            if pod.new_node.is_some() {
                return None;
            }
            // No other zone is better, so the pin stays.
            if self.info.shape.needs_one_zone() && pod.gang.is_some_and(has_members) {
                pod.plan = plan;
                return None;
            }
            pod.is_pin_lifted = true;
            match self.spill(&open, autoscaler) {
                Some(spill) => self.lift_gang(&open, spill, autoscaler),
                // Its cohort is not lifted with it. Time is not modelled, so that would free all of its later pods.
                None => return scheduler.place(world, pod.plan, pod.load),
            }
        }
    }

    /// As the keeper does. The gang's Lease sends its later pods to the zone that is opened.
    fn lift_gang(&self, open: &[&str], Spill { into, lease }: Spill, autoscaler: &mut Autoscaler<'_>) {
        lease.into_iter().for_each(|lease| autoscaler.view.apply(Event::Lease(lease), self.now));
        let lift = Lift {
            namespace: self.replay.namespace.into(),
            from: open.last().copied().unwrap_or_default().into(),
            into,
            closed: Vec::new(),
            cause: Cause::CannotGrow,
            at: self.now.as_second(),
            slot: self.pin.slot,
        };
        let mut ledger = Ledger::clone(autoscaler.view.ledger());
        ledger.lifts.insert(self.pin.cohort, lift);
        autoscaler.view.set_ledger(Arc::new(ledger));
    }

    /// `None` for an independent pod.
    fn spill(&self, open: &[&str], autoscaler: &Autoscaler<'_>) -> Option<Spill> {
        let decision = &self.replay.decision;
        let placement = decision.placement.as_ref().filter(|own| own.choice.applied == Strategy::Colocate)?;
        let run = decision.selection.workload?.run;
        let gang = Gang {
            pool: self.replay.config.snapshot.pool(self.replay.governing_pool())?,
            capacity: placement.capacity.as_ref()?,
            run,
            lease: autoscaler.view.leases.get(run),
            open,
            places: self.gang_left,
        };
        Some(gang.next(|zone| placement.zones.iter().flatten().any(|own| **own == *zone) && !autoscaler.is_lost(zone)))
    }
}

/// The plan, for a pod that the fences keep out of all other zones.
fn within(world: &mut World<'_>, plan: Id, zones: &[&str]) -> Id {
    let compiler = &mut world.compiler;
    let mut rules = compiler.plans[plan].rules.clone();
    let rule = Requirement::new(keys::ZONE, Operator::In, zones.iter().copied());
    rules.selector.push(compiler.matcher.rule(&rule));
    compiler.plan(&rules)
}
