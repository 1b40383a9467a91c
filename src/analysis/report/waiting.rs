//! Why one pod waits for a node, and what can safely be done. The advice comes from deciding a fresh copy of it.

use std::sync::Arc;

use bounded_static::ToBoundedStatic;
use serde::Serialize;

use super::facts::{Facts, Unseen};
use super::pins::{Pin, PinState};
use super::room::{Prospect, shape_in_pool};
use crate::analysis::replay::{Outdated, Replay};
use crate::model::labels::{Operator, keys};
use crate::model::node_rules::NodeRules;
use crate::model::pod::{OwnedPod, Pod, Spec, Spread};
use crate::placement::Record;
use crate::view::{Capacity, ZoneCapacity};

/// Controllers that are known to replace a pod that is deleted.
const REPLACING: [(&str, &str); 4] =
    [("batch", "Job"), ("apps", "ReplicaSet"), ("apps", "StatefulSet"), ("", "ReplicationController")];
/// What kube-scheduler says of a node that a fence closes to the pod.
pub const FENCED: &str = "didn't satisfy existing pods anti-affinity rules";

/// Pods of one run are listed together where this is the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub cause: Cause,
    /// Empty if the config would give them the same rules now.
    pub outdated: Vec<Outdated>,
    /// The kind of their controller.
    pub controller: Option<String>,
    pub recreated: Recreated,
    pub advice: Advice,
    /// The zone that zonespread pinned them to, or requires of them.
    pub zone: Option<String>,
    /// Whether that zone can get a node for them, in words.
    pub growth: Option<String>,
    /// A zone that ought to grow for them has had no node for longer than `patience`.
    pub is_overdue: bool,
    pub pin: Option<Pin>,
    /// Where a new pod would get a node sooner. With the advice to cordon, that is after the cordon.
    pub new_pod_zone: Option<String>,
    /// Only a new run would get there: a new pod of this one follows its gang's home.
    pub needs_new_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Without what zonespread added, it would have a node, or one to wait for.
    OurRules,
    /// The same, but by a pin, which ends by itself.
    Pin,
    /// It must go where another pod is, or onto a node that it names.
    Follower,
    /// A node is on its way, or an autoscaler can add one.
    NewNode,
    /// A node seems to have room, so it may be a volume or the like. Or the nodes were not read.
    Unknown,
    PendingAnyway,
}

/// Whether a pod would come back if it were deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Recreated {
    Yes,
    No,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// A Job counts a deleted pod as failed, but not one that goes because the Job is suspended.
    SuspendJob,
    Delete,
    Resubmit,
    /// A new pod would get rules that are no better.
    ChangeConfig,
    /// A new pod may be sent to the same zone, which seems to be sold out.
    Cordon,
    Leave,
    /// For the new node, or for the pin to be lifted.
    Wait,
    /// The command could not see enough to decide a fresh copy.
    AskOperator,
}

pub fn refusal<'p>(pod: &'p Pod<'_>) -> Option<&'p str> {
    pod.status.scheduled()?.message.if_set()
}

/// A waiting pod, held against the cluster.
struct Wait<'a, 'r> {
    pod: &'a Pod<'a>,
    /// Of the pod as its author wrote it, as the webhook would decide now.
    fresh: &'a Replay<'r>,
    facts: &'a Facts<'a>,
    pin: Option<&'a Pin>,
    /// For the rules that the pod has.
    capacity: Capacity,
    /// No autoscaler says that a zone is sold out. The evidence is that this pod has waited for it for too long.
    sold_out: Vec<Arc<str>>,
}

/// What a new pod would gain.
struct Gain {
    zone: Option<String>,
    needs_new_run: bool,
}

impl State {
    pub fn of(pod: &Pod<'_>, fresh: &Replay<'_>, facts: &Facts<'_>) -> Self {
        let pin = Pin::of(pod, None, facts);
        let zone = pin.as_ref().map(|pin| pin.zone.clone()).or_else(|| required_zone(pod, fresh.pod));
        let is_ours = Record::of(pod).is_some() || fresh.is_follower();
        let outdated = if facts.has_config() && is_ours { fresh.outdates(pod) } else { Vec::new() };
        let wait = Wait::new(pod, fresh, facts, pin.as_ref());
        let may_be_pinned = pin.as_ref().is_some_and(Pin::may_hold);
        let cause = match &wait {
            _ if fresh.is_follower() => Cause::Follower,
            Some(wait) => wait.cause(),
            None if may_be_pinned && refusal(pod).is_some_and(|message| message.contains(FENCED)) => Cause::Pin,
            None if !is_ours && pin.is_none() => Cause::PendingAnyway,
            None => Cause::Unknown,
        };
        let deciding = if facts.has_config() { wait.as_ref() } else { None };
        let gain = deciding.and_then(|wait| wait.gain(cause, !outdated.is_empty()));

        let owner = pod.metadata.controller();
        let recreated = match owner {
            Some(owner) if REPLACING.contains(&(owner.group(), &owner.kind)) => Recreated::Yes,
            Some(_) => Recreated::Unknown,
            None => Recreated::No,
        };
        let way_out = match (deciding, &zone, &gain, cause) {
            (Some(wait), Some(zone), None, Cause::OurRules) => wait.zone_after_cordon(zone),
            _ => None,
        };
        let advice = match &gain {
            _ if matches!(cause, Cause::Pin | Cause::NewNode) => Advice::Wait,
            None if deciding.is_none() => Advice::AskOperator,
            None if way_out.is_some() => Advice::Cordon,
            None if cause == Cause::OurRules => Advice::ChangeConfig,
            None => Advice::Leave,
            Some(gain) if gain.needs_new_run || recreated != Recreated::Yes => Advice::Resubmit,
            Some(_) if owner.is_some_and(|owner| &*owner.kind == "Job") => Advice::SuspendJob,
            Some(_) => Advice::Delete,
        };
        let in_zone = wait.as_ref().zip(zone.as_ref()).and_then(|(wait, zone)| wait.capacity.of(zone));
        Self {
            cause,
            outdated,
            controller: owner.map(|owner| owner.kind.to_string()),
            recreated,
            advice,
            growth: in_zone.map(|own| own.growth.to_string()),
            is_overdue: wait.as_ref().is_some_and(|wait| !wait.sold_out.is_empty()),
            needs_new_run: gain.as_ref().is_some_and(|gain| gain.needs_new_run),
            new_pod_zone: gain.and_then(|gain| gain.zone).or(way_out),
            zone,
            pin: pin.clone(),
        }
    }
}

impl<'a, 'r> Wait<'a, 'r> {
    fn new(pod: &'a Pod<'a>, fresh: &'a Replay<'r>, facts: &'a Facts<'a>, pin: Option<&'a Pin>) -> Option<Self> {
        let capacity = facts.capacity(fresh, &NodeRules::of(&pod.spec))?;
        let lifted = pin.filter(|pin| pin.state == PinState::Lifted);
        let since = lifted.and_then(|pin| pin.lifted_at).or(pod.metadata.creation_timestamp.0);
        let patience = facts.patience(fresh).unwrap_or(facts.config.snapshot.defaults.patience);
        let is_overdue = since.is_some_and(|since| facts.now.duration_since(since) > patience);
        let has_failed = |zone: &str| {
            is_overdue && pin.is_none_or(|pin| pin.lets_into(zone)) || lifted.is_some_and(|pin| pin.zone == zone)
        };
        let sold_out = capacity.zones.iter().filter(|own| own.grows() && own.free == 0 && has_failed(&own.zone));
        let sold_out = sold_out.map(|own| own.zone.clone()).collect();
        Some(Self { pod, fresh, facts, pin, capacity, sold_out })
    }

    fn in_zone(&self, own: &ZoneCapacity) -> Prospect {
        Prospect::in_zone(own, self.sold_out.contains(&own.zone))
    }

    /// Once no pin holds it.
    fn unpinned(&self) -> Prospect {
        Prospect::of(&self.capacity, |own| self.in_zone(own))
    }

    fn own(&self) -> Prospect {
        let is_open = |zone: &str| self.pin.is_none_or(|pin| pin.lets_into(zone));
        Prospect::of(&self.capacity, |own| if is_open(&own.zone) { self.in_zone(own) } else { Prospect::NoNode })
    }

    fn is_our_spread(&self) -> bool {
        has_hard_spread(&self.pod.spec)
            && !has_hard_spread(&self.fresh.pod.spec)
            && refusal(self.pod).is_some_and(|message| message.contains("topology spread"))
    }

    fn cause(&self) -> Cause {
        let tolerations = self.pod.spec.tolerations.clone();
        let relaxed =
            self.facts.capacity(self.fresh, &NodeRules { tolerations, ..NodeRules::of(&self.fresh.pod.spec) });
        let without_ours = relaxed.map_or(Prospect::NoNode, |found| Prospect::of(&found, |own| self.in_zone(own)));
        let is_room_exact = !self.facts.unseen.contains(&Unseen::OtherPods);
        match (self.own(), without_ours) {
            (Prospect::NewNode, _) => Cause::NewNode,
            (own, _) if self.unpinned() > own.max(Prospect::NodesFull) => Cause::Pin,
            (Prospect::Room, _) if self.is_our_spread() => Cause::OurRules,
            (Prospect::Room, _) => Cause::Unknown,
            (_, Prospect::NoNode) => Cause::PendingAnyway,
            _ if self.unpinned() == Prospect::NoNode => Cause::OurRules,
            (_, Prospect::NodesFull) => Cause::PendingAnyway,
            (_, Prospect::Room) if !is_room_exact && !self.is_our_spread() => Cause::Unknown,
            (_, Prospect::Room | Prospect::NewNode) => Cause::OurRules,
        }
    }

    fn gain(&self, cause: Cause, is_outdated: bool) -> Option<Gain> {
        let (own, (afresh, zone)) = (self.own(), self.prospect_of(self.fresh)?);
        let loses_our_spread = is_outdated && self.is_our_spread() && afresh == Prospect::Room;
        if afresh > own || loses_our_spread {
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
    fn zone_after_cordon(&self, required: &str) -> Option<String> {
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

/// The one zone that we require of the pod, by a choice or by its pool's rules.
pub fn required_zone(stored: &Pod<'_>, written: &Pod<'_>) -> Option<String> {
    let is_authors = |rule| written.spec.required_rules(0).iter().any(|own| own.same_as(rule));
    stored.spec.required_rules(0).iter().find_map(|rule| match (&*rule.key, rule.operator, rule.values.as_slice()) {
        (keys::ZONE, Operator::In, [zone]) if !is_authors(rule) => Some(zone.to_string()),
        _ => None,
    })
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
