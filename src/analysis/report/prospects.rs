//! A waiting pod held against the cluster: what keeps it from a node, and whether a new pod would do better.

use std::sync::Arc;

use bounded_static::ToBoundedStatic;
use jiff::SignedDuration;

use super::cause::{Cause, FENCED, refusal};
use super::facts::{Facts, Unseen};
use super::new_nodes::NewNodes;
use super::pins::{Pin, PinState};
use super::room::{Prospect, shape_in_pool};
use crate::analysis::replay::Replay;
use crate::model::autoscaler::{Blame, Refusal};
use crate::model::node_rules::NodeRules;
use crate::model::pod::{OwnedPod, Pod, Spec, Spread};
use crate::view::{Capacity, PodInfo, Wait, ZoneCapacity};

pub(super) struct Prospects<'a, 'r> {
    pod: &'a Pod<'a>,
    /// Of the pod as its author wrote it, as the webhook would decide now.
    fresh: &'a Replay<'r>,
    facts: &'a Facts<'a>,
    pin: Option<&'a Pin>,
    /// `None` for a pod that is held to no zone.
    wait: Option<Wait<'a>>,
    patience: SignedDuration,
    /// For the rules that the pod has.
    pub capacity: Capacity,
    pub refusal: Option<&'a Refusal>,
    /// The zones that ought to grow for the pod, and have not.
    pub sold_out: Vec<Arc<str>>,
}

/// What a new pod would gain.
pub(super) struct Gain {
    pub zone: Option<String>,
    pub needs_new_run: bool,
}

impl<'a, 'r> Prospects<'a, 'r> {
    /// `None` if no nodes were read.
    pub fn new(
        pod: &'a Pod<'a>,
        info: &'a PodInfo,
        fresh: &'a Replay<'r>,
        facts: &'a Facts<'a>,
        pin: Option<&'a Pin>,
    ) -> Option<Self> {
        let (view, capacity) = (facts.view?, facts.capacity(fresh, &NodeRules::of(&pod.spec))?);
        let (wait, refusal) = (view.ledger().wait_of(info), view.refusal_of(info, &capacity));
        let patience = facts.patience(fresh).unwrap_or(facts.config.snapshot.defaults.patience);
        let mut this = Self { pod, fresh, facts, pin, wait, patience, capacity, refusal, sold_out: Vec::new() };
        let zones = this.capacity.zones.iter().filter(|own| own.grows() && own.free == 0);
        this.sold_out = zones.filter(|own| this.has_failed(&own.zone, info)).map(|own| own.zone.clone()).collect();
        Some(this)
    }

    /// Whether the autoscaler has refused the pod while the zone was open to it, or has let it wait too long there.
    fn has_failed(&self, zone: &str, info: &PodInfo) -> bool {
        let lift = self.wait.and_then(|wait| wait.lift);
        let since = match self.wait {
            Some(wait) if zone == wait.own => wait.since_in(zone),
            Some(wait) => lift.map_or(wait.since, |lift| lift.at.max(wait.since)),
            None => info.waiting_since(),
        };
        let is_refused = self.refusal.is_some_and(|own| own.blames == Blame::Zone && own.at >= since);
        lift.is_some_and(|lift| lift.from == zone && lift.cause.stalls_the_zone())
            || self.is_open(zone) && (is_refused || self.facts.now.as_second() - since > self.patience.as_secs())
    }

    /// As the ledger has it. Fences that lag behind it are a cause of their own.
    fn is_open(&self, zone: &str) -> bool {
        match self.pin.zip(self.wait) {
            Some((pin, wait)) if pin.state != PinState::Ended => wait.is_open(zone),
            _ => true,
        }
    }

    /// The zones in which the autoscaler may count on nodes for the pod. It goes by the pod's preference.
    fn awaited_zones(&self) -> impl Iterator<Item = &ZoneCapacity> {
        let is_closed = |zone: &str| self.pin.is_some_and(|pin| pin.closed.iter().any(|own| own == zone));
        let is_awaited = move |zone: &str| self.is_open(zone) || self.wait.is_some_and(|wait| wait.own == zone);
        let zones = self.capacity.zones.iter().filter(|own| own.awaits_nodes());
        zones.filter(move |own| is_awaited(&own.zone) && !(is_closed(&own.zone) && self.has_node_in(&own.zone)))
    }

    fn has_node_in(&self, zone: &str) -> bool {
        self.facts.view.is_some_and(|view| view.nodes().any(|(own, _)| own.node.zone() == Some(zone)))
    }

    pub fn new_nodes(&self) -> Vec<NewNodes> {
        let of = |own: &ZoneCapacity| NewNodes::of(self.facts.view?, &own.zone, self.patience, self.facts.now);
        self.awaited_zones().filter_map(of).collect()
    }

    /// Whether all the nodes that it waits for are overdue, and no lift is about to close their zone.
    fn is_trapped(&self) -> bool {
        let is_lift_coming = self.pin.is_some_and(|pin| pin.state == PinState::Holds && !pin.is_lift_overdue);
        let is_hopeless =
            |own: &ZoneCapacity| own.free_on_arriving_nodes == 0 && !(is_lift_coming && self.has_node_in(&own.zone));
        self.awaited_zones().next().is_some() && self.awaited_zones().all(is_hopeless)
    }

    fn in_zone(&self, own: &ZoneCapacity) -> Prospect {
        Prospect::in_zone(own, self.sold_out.contains(&own.zone))
    }

    /// Once no pin holds it.
    fn unpinned(&self) -> Prospect {
        Prospect::of(&self.capacity, |own| self.in_zone(own))
    }

    fn own(&self) -> Prospect {
        Prospect::of(&self.capacity, |own| if self.is_open(&own.zone) { self.in_zone(own) } else { Prospect::NoNode })
    }

    /// Whether a zone that was opened has a node for it, which the scheduler last saw behind a fence.
    fn is_not_retried(&self, pin: &Pin) -> bool {
        let has_room = |own: &ZoneCapacity| *own.zone != pin.zone && self.is_open(&own.zone) && own.fitting > 0;
        matches!(pin.state, PinState::Lifted | PinState::Ended) && self.capacity.zones.iter().any(has_room)
    }

    fn is_our_spread(&self) -> bool {
        has_hard_spread(&self.pod.spec)
            && !has_hard_spread(&self.fresh.pod.spec)
            && refusal(self.pod).is_some_and(|message| message.contains("topology spread"))
    }

    pub fn cause(&self) -> Cause {
        let tolerations = self.pod.spec.tolerations.clone();
        let relaxed =
            self.facts.capacity(self.fresh, &NodeRules { tolerations, ..NodeRules::of(&self.fresh.pod.spec) });
        let without_ours = relaxed.map_or(Prospect::NoNode, |found| Prospect::of(&found, |own| self.in_zone(own)));
        let is_room_exact = !self.facts.unseen.contains(&Unseen::OtherPods);
        let fenced = self.pin.filter(|_| refusal(self.pod).is_some_and(|message| message.contains(FENCED)));
        match (self.own(), without_ours) {
            (own, _) if own < Prospect::Room && self.is_trapped() => Cause::NodesNotReady,
            (Prospect::NewNode, _) => Cause::NewNode,
            (own, _) if self.unpinned() > own.max(Prospect::NodesFull) => Cause::Pin,
            (Prospect::Room, _) if self.is_our_spread() => Cause::OurRules,
            (Prospect::Room, _) if fenced.is_some_and(|pin| self.is_not_retried(pin)) => Cause::NotRetried,
            // The view knows nothing of host ports, or of one pod for each node.
            (Prospect::Room, _) if fenced.is_some_and(Pin::may_hold) => Cause::Pin,
            (Prospect::Room, _) => Cause::Unknown,
            (_, Prospect::NoNode) => Cause::PendingAnyway,
            _ if self.unpinned() == Prospect::NoNode => Cause::OurRules,
            (_, Prospect::NodesFull) => Cause::PendingAnyway,
            (_, Prospect::Room) if !is_room_exact && !self.is_our_spread() => Cause::Unknown,
            (_, Prospect::Room | Prospect::NewNode) => Cause::OurRules,
        }
    }

    pub fn gain(&self, cause: Cause, is_outdated: bool) -> Option<Gain> {
        let (own, (afresh, zone)) = (self.own(), self.prospect_of(self.fresh)?);
        let loses_our_spread = is_outdated && self.is_our_spread() && afresh == Prospect::Room;
        if afresh > own || loses_our_spread || cause == Cause::NotRetried && afresh == Prospect::Room {
            return Some(Gain { zone, needs_new_run: false });
        }
        if cause == Cause::Follower {
            let gains_tolerations = self.fresh.patched().spec.tolerations.len() > self.pod.spec.tolerations.len();
            return gains_tolerations.then_some(Gain { zone: None, needs_new_run: false });
        }
        // Without the view a new run's home is a hash, which says nothing of the run that would really be submitted.
        let workload = self.fresh.workload()?;
        if !workload.is_gang() || self.fresh.decision.capacity().is_none() {
            return None;
        }
        let renamed = of_another_run(self.fresh.pod, workload.run_labels());
        let (anew, zone) = self.prospect_of(&self.facts.decide(&renamed, self.fresh.namespace))?;
        (anew > own).then_some(Gain { zone, needs_new_run: true })
    }

    /// Another zone of the pool that could take a new pod, if the required one is sold out.
    pub fn zone_after_cordon(&self, required: &str) -> Option<String> {
        self.sold_out.iter().find(|zone| ***zone == *required)?;
        let capacity = self.facts.capacity_for(self.fresh.governing_pool(), Arc::new(shape_in_pool(self.fresh)))?;
        let cordons = &self.facts.config.snapshot.cordons;
        let is_open = |zone: &str| {
            !cordons
                .iter()
                .any(|own| own.zone == zone && own.is_live(self.facts.now) && self.fresh.pool().is_under(own))
        };
        let others = capacity.zones.iter().filter(|own| self.in_zone(own) >= Prospect::NewNode && is_open(&own.zone));
        others.max_by_key(|own| (self.in_zone(own), own.room)).map(|own| own.zone.to_string())
    }

    /// With the zone that would take the new pod: the chosen one, unless another that it may use is better.
    fn prospect_of(&self, new: &Replay<'_>) -> Option<(Prospect, Option<String>)> {
        let mut capacity = self.facts.capacity(new, &NodeRules::of(&new.patched().spec))?;
        if let Some(pin) = &new.decision.change.pin {
            capacity.zones.retain(|own| own.zone == pin.zone);
        }
        let rank = |own: &&ZoneCapacity| (self.in_zone(own), new.decision.zone() == Some(&own.zone), own.room);
        let best = capacity.zones.iter().filter(|own| self.in_zone(own) >= Prospect::NewNode).max_by_key(rank);
        Some((Prospect::of(&capacity, |own| self.in_zone(own)), best.map(|own| own.zone.to_string())))
    }
}

fn has_hard_spread(spec: &Spec<'_>) -> bool {
    spec.spread.iter().any(Spread::is_hard)
}

/// The pod with everything changed that names its run.
fn of_another_run(written: &Pod<'_>, run_labels: &[String]) -> OwnedPod {
    let mut pod = written.to_static();
    for key in run_labels {
        if let (Some(value), Some(labels)) = (written.label(key), &mut pod.metadata.labels) {
            labels.set(key.clone(), format!("{value}-again"));
        }
    }
    pod.metadata.generate_name = format!("{}-again", written.metadata.stable_name()).into();
    for owner in &mut pod.metadata.owner_references {
        owner.uid = format!("{}-again", &*owner.uid).into();
    }
    pod
}
