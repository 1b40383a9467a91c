//! Steps 1 and 4: can the pod move, and is zonespread enabled for it?

use super::subject::Subject;
use super::{Note, Skip, pick};
use crate::config::{Mode, Pool};
use crate::model::labels::{Labels, Operator, Requirement, keys};
use crate::model::pod::Pod;
use crate::model::text::parse_flag;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagSource {
    Mode,
    Pause,
    Pod,
    Namespace,
    Rollout,
}

const KUEUE_ADMISSION: &str = "kueue.x-k8s.io/admission";
const KUEUE_TOPOLOGY: &str = "kueue.x-k8s.io/topology";
const FARGATE_PROFILE: &str = "eks.amazonaws.com/fargate-profile";

/// An error for a pod that gets nothing. Else, for a follower, what ties it to its place.
pub(super) fn follows(pod: &Pod<'_>) -> Result<Option<Skip>, Skip> {
    let obstacles = [
        (!pod.spec.node_name.is_empty(), Skip::NodeName),
        (pod.annotation(keys::MIRROR).is_some(), Skip::MirrorPod),
        (pod.metadata.is_owned_by("DaemonSet"), Skip::DaemonSet),
        (names_its_nodes(pod), Skip::NamesNodes),
        (pod.spec.follows_other_pods(), Skip::PodAffinity),
        (is_kueues_to_place(pod), Skip::KueueTopology),
        (pod.annotation(keys::EXCLUSIVE_TOPOLOGY).is_some(), Skip::ExclusiveTopology),
        (pod.label(FARGATE_PROFILE).is_some() || &*pod.spec.scheduler_name == "fargate-scheduler", Skip::Fargate),
    ];
    let mut found = obstacles.into_iter().filter(|(holds, _)| *holds).map(|(_, why)| why);
    let first = found.clone().next();
    match first {
        Some(first) if found.any(|why| !matches!(why, Skip::NodeName | Skip::NamesNodes | Skip::PodAffinity)) => {
            Err(first)
        }
        _ => Ok(first),
    }
}

/// Kueue 0.14 puts the topology gate on every pod that it queues, so beside the admission gate it says nothing.
fn is_kueues_to_place(pod: &Pod<'_>) -> bool {
    let mut annotations = pod.metadata.annotations.iter().flat_map(Labels::iter);
    let asks = |(key, _): (&str, _)| key.starts_with("kueue.x-k8s.io/podset-") && key.ends_with("-topology");
    pod.spec.has_gate(KUEUE_TOPOLOGY) && (!pod.spec.has_gate(KUEUE_ADMISSION) || annotations.any(asks))
}

pub(super) fn names_its_nodes(pod: &Pod<'_>) -> bool {
    let lists =
        |rules: &[Requirement<'_>], key| rules.iter().any(|rule| rule.operator == Operator::In && &*rule.key == key);
    let mut terms = pod.spec.required_terms().unwrap_or_default().iter();
    pod.spec.node_selector.get(keys::HOSTNAME).is_some()
        || terms
            .any(|term| lists(&term.match_expressions, keys::HOSTNAME) || lists(&term.match_fields, "metadata.name"))
}

pub(super) fn is_enabled<'a>(subject: Subject<'a>, notes: &mut Vec<Note<'a>>) -> (FlagSource, Result<(), Skip>) {
    let Subject { pod, pool, workload, context, .. } = subject;
    let mut read = |flag| match parse_flag(flag) {
        Some(true) => Ok(()),
        Some(false) => Err(Skip::FlagOff),
        None => {
            notes.push(Note::InvalidFlag(flag));
            Err(Skip::FlagInvalid)
        }
    };
    if pool.mode == Mode::Off {
        (FlagSource::Mode, Err(Skip::ModeOff))
    } else if subject.pause().is_some_and(|pause| pause.all_changes) {
        (FlagSource::Pause, Err(Skip::Paused))
    } else if let Some(flag) = pod.annotation(keys::ENABLED) {
        (FlagSource::Pod, read(flag))
    } else if let Some(flag) = context.namespace.flag.as_deref() {
        (FlagSource::Namespace, read(flag))
    } else if pool.rollout_percent == 0 {
        (FlagSource::Rollout, Err(Skip::NotFlagged))
    } else {
        (FlagSource::Rollout, is_in_rollout(pool, workload.run).then_some(()).ok_or(Skip::OutsideRollout))
    }
}

pub fn is_in_rollout(pool: &Pool, run: u64) -> bool {
    pick::percentile(run) < u64::from(pool.rollout_percent)
}
