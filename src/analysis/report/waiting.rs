//! Why one pod waits for a node, and what can safely be done. The advice comes from deciding a fresh copy of it.

use jiff::Timestamp;
use serde::Serialize;

use super::cause::{Cause, FENCED, refusal};
use super::facts::Facts;
use super::new_nodes::NewNodes;
use super::pins::{Pin, PinState};
use super::prospects::Prospects;
use crate::analysis::replay::{Outdated, Replay};
use crate::model::labels::{Operator, keys};
use crate::model::pod::Pod;
use crate::placement::Record;

/// Controllers that are known to replace a pod that is deleted.
const REPLACING: [(&str, &str); 4] =
    [("batch", "Job"), ("apps", "ReplicaSet"), ("apps", "StatefulSet"), ("", "ReplicationController")];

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
    /// A zone that ought to grow for them has had no node within `patience`, or its autoscaler has refused them.
    pub is_overdue: bool,
    /// The nodes and NodeClaims that they wait for in vain, or that are all their zone has.
    pub new_nodes: Vec<NewNodes>,
    pub pin: Option<Pin>,
    /// Where a new pod would get a node sooner. With the advice to cordon, that is after the cordon.
    pub new_pod_zone: Option<String>,
    /// Only a new run would get there: a new pod of this one follows its gang's home.
    pub needs_new_run: bool,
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
    DeleteFences,
    DeleteNodes,
    /// Raise a limit, or wait for room.
    MakeRoom,
    /// The lift is late, or it is not known whether the fences have gone.
    RunDoctor,
    Leave,
    /// For the new node, or for the pin to be lifted.
    Wait,
    /// The command could not see enough to decide a fresh copy.
    AskOperator,
}

/// What the autoscaler that could serve the pod has last said against it.
#[derive(Clone, Debug, Serialize)]
pub struct AutoscalerEvent {
    pub by: String,
    pub at: Option<Timestamp>,
    pub message: String,
}

impl State {
    /// With it comes the autoscaler's Event, which differs from pod to pod.
    pub fn of(pod: &Pod<'_>, fresh: &Replay<'_>, facts: &Facts<'_>) -> (Self, Option<AutoscalerEvent>) {
        let (info, pin) = (facts.observe(pod), Pin::of(pod, None, facts.patience(fresh), facts).map(|(pin, _)| pin));
        let zone = pin.as_ref().map(|pin| pin.zone.clone()).or_else(|| required_zone(pod, fresh.pod));
        let is_ours = Record::of(pod).is_some() || fresh.is_follower();
        let outdated = if facts.has_config() && is_ours { fresh.outdates(pod) } else { Vec::new() };
        let prospects = Prospects::new(pod, &info, fresh, facts, pin.as_ref());
        let may_be_pinned = pin.as_ref().is_some_and(Pin::may_hold);
        let cause = match (&prospects, &pin) {
            _ if fresh.is_follower() => Cause::Follower,
            (_, Some(pin)) if pin.state == PinState::StillFenced => Cause::StaleFence,
            (_, Some(pin)) if pin.is_stopped && pin.state != PinState::Ended => Cause::NoBetterZone,
            (Some(prospects), _) => prospects.cause(),
            (None, _) if may_be_pinned && refusal(pod).is_some_and(|message| message.contains(FENCED)) => Cause::Pin,
            (None, None) if !is_ours => Cause::PendingAnyway,
            (None, _) => Cause::Unknown,
        };
        let deciding = if facts.has_config() { prospects.as_ref() } else { None };
        let gain = deciding.and_then(|own| own.gain(cause, !outdated.is_empty()));

        let owner = pod.metadata.controller();
        let recreated = match owner {
            Some(owner) if REPLACING.contains(&(owner.group(), &owner.kind)) => Recreated::Yes,
            Some(_) => Recreated::Unknown,
            None => Recreated::No,
        };
        let way_out = match (deciding, &zone, &gain, cause) {
            (Some(prospects), Some(zone), None, Cause::OurRules) => prospects.zone_after_cordon(zone),
            _ => None,
        };
        let is_lift_in_doubt =
            pin.as_ref().is_some_and(|pin| pin.is_lift_overdue || pin.state == PinState::Unconfirmed);
        let advice = match &gain {
            _ if cause == Cause::StaleFence => Advice::DeleteFences,
            _ if cause == Cause::NodesNotReady => Advice::DeleteNodes,
            _ if cause == Cause::NoBetterZone => Advice::MakeRoom,
            _ if cause == Cause::Pin && is_lift_in_doubt => Advice::RunDoctor,
            _ if cause == Cause::NewNode && pin.as_ref().is_some_and(|pin| pin.is_lift_overdue) => Advice::RunDoctor,
            _ if matches!(cause, Cause::Pin | Cause::NewNode) => Advice::Wait,
            None if deciding.is_none() => Advice::AskOperator,
            None if way_out.is_some() => Advice::Cordon,
            None if cause == Cause::OurRules => Advice::ChangeConfig,
            None => Advice::Leave,
            Some(gain) if gain.needs_new_run || recreated != Recreated::Yes => Advice::Resubmit,
            Some(_) if owner.is_some_and(|owner| &*owner.kind == "Job") => Advice::SuspendJob,
            Some(_) => Advice::Delete,
        };
        let in_zone = prospects.as_ref().zip(zone.as_ref()).and_then(|(own, zone)| own.capacity.of(zone));
        let event = prospects.as_ref().and_then(|own| own.refusal).map(|refusal| AutoscalerEvent {
            by: refusal.by.to_string(),
            at: Timestamp::from_second(refusal.at).ok(),
            message: refusal.message.to_string(),
        });
        let state = Self {
            cause,
            outdated,
            controller: owner.map(|owner| owner.kind.to_string()),
            recreated,
            advice,
            growth: in_zone.map(|own| own.growth.to_string()),
            is_overdue: prospects.as_ref().is_some_and(|own| !own.sold_out.is_empty()),
            new_nodes: prospects.as_ref().map(Prospects::new_nodes).unwrap_or_default(),
            needs_new_run: gain.as_ref().is_some_and(|gain| gain.needs_new_run),
            new_pod_zone: gain.and_then(|gain| gain.zone).or(way_out),
            zone,
            pin: pin.clone(),
        };
        (state, event)
    }
}

/// The one zone that we require of the pod, by a choice or by its pool's rules.
pub fn required_zone(stored: &Pod<'_>, written: &Pod<'_>) -> Option<String> {
    let is_authors = |rule| written.spec.required_rules(0).iter().any(|own| own.same_as(rule));
    stored.spec.required_rules(0).iter().find_map(|rule| match (&*rule.key, rule.operator, rule.values.as_slice()) {
        (keys::ZONE, Operator::In, [zone]) if !is_authors(rule) => Some(zone.to_string()),
        _ => None,
    })
}
