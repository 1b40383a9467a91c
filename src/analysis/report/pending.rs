//! Pods that wait for a node: whether our rules are why, and what can safely be done.

use std::collections::BTreeMap;

use bounded_static::ToBoundedStatic;
use serde::Serialize;

use super::room::{Prospect, Room};
use super::run::{BatchPod, Run, RunKey};
use crate::analysis::replay::Outdated;
use crate::model::node_rules::NodeRules;
use crate::model::pod::{Pod, Spec, Spread};

/// Controllers that are known to replace a pod that is deleted.
const REPLACING: [(&str, &str); 4] =
    [("batch", "Job"), ("apps", "ReplicaSet"), ("apps", "StatefulSet"), ("", "ReplicationController")];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    #[serde(flatten)]
    pub run: Run,
    pub pods: Vec<String>,
    #[serde(flatten)]
    pub state: State,
    /// What the scheduler said of the first.
    pub scheduler_message: Option<String>,
}

/// Pods of one run are listed together where this is the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct State {
    pub cause: Cause,
    /// Empty if their rules are those that they would get now.
    pub outdated: Vec<Outdated>,
    /// The kind of their controller.
    pub controller: Option<String>,
    pub recreated: Recreated,
    pub advice: Advice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Without what zonespread added, it would have a node, or one to wait for.
    OurRules,
    /// It must go where another pod is, or onto a node that it names.
    Follower,
    /// A node seems to have room, so it may be a volume or the like, or the scheduler has yet to come to it.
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
    Leave,
}

#[derive(Default)]
pub struct PendingPods(BTreeMap<(RunKey, State), Pending>);

impl PendingPods {
    pub fn add(&mut self, batch: &BatchPod<'_>, room: &mut Room<'_>) {
        let (state, pod) = (State::of(batch, room), batch.pod);
        let new = Pending { run: batch.run(), pods: Vec::new(), state: state.clone(), scheduler_message: None };
        let pending = self.0.entry((batch.key(), state)).or_insert(new);
        pending.pods.push(pod.metadata.name.to_string());
        pending.scheduler_message = pending.scheduler_message.take().or_else(|| refusal(pod).map(Into::into));
    }

    /// Those that zonespread has a part in come first.
    pub fn finish(self) -> Vec<Pending> {
        let mut all = Vec::from_iter(self.0.into_values());
        all.sort_by_key(|pending| (pending.state.cause, pending.state.outdated.is_empty()));
        all
    }
}

fn refusal<'p>(pod: &'p Pod<'_>) -> Option<&'p str> {
    pod.status.scheduled()?.message.if_set()
}

impl State {
    fn of(batch: &BatchPod<'_>, room: &mut Room<'_>) -> Self {
        let BatchPod { pod, replay, .. } = batch;
        let (written, fresh, requests) = (replay.pod.spec.to_static(), replay.patched().spec, pod.requests());
        let relaxed = NodeRules { tolerations: pod.spec.tolerations.clone(), ..NodeRules::of(&written) };
        let [own, without_ours, afresh] =
            [NodeRules::of(&pod.spec), relaxed, NodeRules::of(&fresh)].map(|rules| room.prospect(rules, &requests));
        let has_hard_spread = |spec: &Spec<'_>| spec.spread.iter().any(Spread::is_hard);
        let is_our_spread = has_hard_spread(&pod.spec)
            && !has_hard_spread(&written)
            && refusal(pod).is_some_and(|message| message.contains("topology spread"));
        let cause = match (own, without_ours) {
            _ if replay.is_follower() => Cause::Follower,
            (_, Prospect::NoNode) | (Prospect::NodesFull, Prospect::NodesFull) => Cause::PendingAnyway,
            (Prospect::NoNode, _) => Cause::OurRules,
            (Prospect::NodesFull, _) if room.is_exact => Cause::OurRules,
            _ if is_our_spread => Cause::OurRules,
            _ => Cause::Unknown,
        };

        let owner = pod.metadata.controller();
        let recreated = match owner {
            Some(owner) if REPLACING.contains(&(owner.group(), &owner.kind)) => Recreated::Yes,
            Some(_) => Recreated::Unknown,
            None => Recreated::No,
        };
        let outdated = replay.outdates(pod);
        let gains = afresh > own
            || is_our_spread && afresh == Prospect::Room
            || cause == Cause::Follower && fresh.tolerations.len() > pod.spec.tolerations.len();
        let advice = match recreated {
            _ if outdated.is_empty() || !gains => {
                if cause == Cause::OurRules {
                    Advice::ChangeConfig
                } else {
                    Advice::Leave
                }
            }
            Recreated::Yes if owner.is_some_and(|owner| &*owner.kind == "Job") => Advice::SuspendJob,
            Recreated::Yes => Advice::Delete,
            Recreated::No | Recreated::Unknown => Advice::Resubmit,
        };
        Self { cause, outdated, controller: owner.map(|owner| owner.kind.to_string()), recreated, advice }
    }
}
