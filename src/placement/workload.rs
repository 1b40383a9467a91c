//! Step 2: is the pod batch work, is it part of a gang, and which run is it in?

use super::pick;
use crate::config::{Snapshot, WorkloadRule};
use crate::model::labels::keys;
use crate::model::pod::Pod;

/// Controllers of long-running pods, which Kubernetes spreads by default.
const SERVICE_OWNERS: [&str; 3] = ["ReplicaSet", "StatefulSet", "ReplicationController"];

/// An Elastic Fabric Adapter, whose traffic cannot leave its zone.
const EFA: &str = "vpc.amazonaws.com/efa";

#[derive(Clone, Copy, Debug)]
pub struct Workload<'a> {
    /// `None` for a pod that is batch only because it carries the flag.
    pub rule: Option<&'a WorkloadRule>,
    pub gang: bool,
    /// The same for every pod of one run.
    pub run: u64,
}

impl<'a> Workload<'a> {
    pub fn name(&self) -> &'a str {
        self.rule.map_or("flagged", |rule| &rule.name)
    }

    pub fn run_labels(&self) -> &'a [String] {
        self.rule.map_or(&[], |rule| &rule.run_labels)
    }
}

pub(super) fn classify<'a>(config: &'a Snapshot, pod: &Pod<'_>, namespace: &str) -> Option<Workload<'a>> {
    let rule = config.workloads.iter().find(|rule| matches(rule, pod));
    let serves = || pod.metadata.owner_references.iter().any(|owner| SERVICE_OWNERS.contains(&&*owner.kind));
    if rule.is_none() && (pod.annotation(keys::ENABLED).is_none() || serves()) {
        return None;
    }
    let gang = rule.is_some_and(|rule| rule.gang) || pod.spec.devices().any(|device| device == EFA);
    Some(Workload { rule, gang, run: run(rule.map_or(&[], |rule| &rule.run_labels), pod, namespace) })
}

fn matches(rule: &WorkloadRule, pod: &Pod<'_>) -> bool {
    let mut owners = pod.metadata.owner_references.iter();
    rule.owner.as_ref().is_none_or(|(kind, group)| owners.any(|owner| *owner.kind == **kind && owner.group() == group))
        && (rule.labels.iter())
            .all(|(key, wanted)| pod.label(key).is_some_and(|value| wanted.as_ref().is_none_or(|only| only == value)))
}

fn run(labels: &[String], pod: &Pod<'_>, namespace: &str) -> u64 {
    let values = labels.iter().map(|key| pod.label(key));
    let fallback = (labels.is_empty() || values.clone().any(|value| value.is_none())).then(|| {
        let owner = pod.metadata.controller().map(|owner| &*owner.uid).filter(|uid| !uid.is_empty());
        owner.unwrap_or(pod.metadata.stable_name())
    });
    pick::hash([namespace].into_iter().chain(values.map(Option::unwrap_or_default)).chain(fallback))
}
