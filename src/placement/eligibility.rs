//! Steps 1 and 4: can the pod move, and is zonespread enabled for it?

use super::{Note, Skip, Subject, pick};
use crate::config::Mode;
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::pod::Pod;
use crate::model::text::parse_flag;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagSource {
    Mode,
    Pod,
    Namespace,
    Rollout,
}

pub(super) fn can_move(pod: &Pod<'_>) -> Result<(), Skip> {
    let obstacles = [
        (!pod.spec.node_name.is_empty(), Skip::NodeName),
        (pod.annotation(keys::MIRROR).is_some(), Skip::MirrorPod),
        (pod.metadata.owner_references.iter().any(|owner| &*owner.kind == "DaemonSet"), Skip::DaemonSet),
        (names_its_nodes(pod), Skip::NamesNodes),
        (pod.spec.follows_other_pods(), Skip::PodAffinity),
        (pod.spec.has_gate("kueue.x-k8s.io/topology"), Skip::KueueTopology),
        (pod.annotation(keys::EXCLUSIVE_TOPOLOGY).is_some(), Skip::ExclusiveTopology),
    ];
    obstacles.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, why)| Err(why))
}

fn names_its_nodes(pod: &Pod<'_>) -> bool {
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
    } else if let Some(flag) = pod.annotation(keys::ENABLED) {
        (FlagSource::Pod, read(flag))
    } else if let Some(flag) = context.namespace.flag.as_deref() {
        (FlagSource::Namespace, read(flag))
    } else if pool.rollout_percent == 0 {
        (FlagSource::Rollout, Err(Skip::NotFlagged))
    } else {
        let is_in = pick::percentile(workload.run) < u64::from(pool.rollout_percent);
        (FlagSource::Rollout, is_in.then_some(()).ok_or(Skip::OutsideRollout))
    }
}
