//! Step 2: is the pod batch work, is it part of a gang, and which run is it in?

use super::pick;
use crate::config::{BUILT_IN_WORKLOADS, Snapshot, WorkloadRule};
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::model::text::parse_flag;
use crate::view::EFA;

/// Controllers of long-running pods, which Kubernetes spreads by default.
const SERVICE_OWNERS: [&str; 3] = ["ReplicaSet", "StatefulSet", "ReplicationController"];

const GROUP_LABEL: &str = "scheduling.x-k8s.io/pod-group";
const GROUP_ANNOTATIONS: [&str; 2] = ["scheduling.k8s.io/group-name", "kueue.x-k8s.io/pod-group-name"];
const KUEUE_SERVING: &str = "kueue.x-k8s.io/pod-group-serving";
const KUEUE_RULES: [&str; 2] = ["kueue-group", "kueue"];
/// YuniKorn puts these on a gang's placeholders, and the gang's own pods have the first.
const YUNIKORN_GROUP: &str = "yunikorn.apache.org/task-group-name";
const YUNIKORN_APP: [&str; 2] = ["yunikorn.apache.org/app-id", "applicationId"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Gang {
    #[strum(to_string = "its rule says so")]
    ByRule,
    #[strum(to_string = "it declares a pod group, which names its run")]
    DeclaredGroup,
    #[strum(to_string = "it is an Indexed Job's and has a subdomain, so its pods talk to each other")]
    IndexedJob,
    #[strum(to_string = "it requests an EFA, whose traffic cannot leave a zone")]
    Fabric,
}

#[derive(Clone, Copy, Debug)]
pub struct Workload<'a> {
    /// `None` for a pod that is batch only because it carries the flag.
    pub rule: Option<&'a WorkloadRule>,
    pub why_gang: Option<Gang>,
    /// The same for every pod of one run.
    pub run: u64,
}

impl<'a> Workload<'a> {
    pub fn is_gang(&self) -> bool {
        self.why_gang.is_some()
    }

    pub fn name(&self) -> &'a str {
        self.rule.map_or("flagged", |rule| &rule.name)
    }

    /// The same for all runs of this workload in the namespace.
    pub fn key_in(&self, namespace: &str) -> u64 {
        pick::hash([namespace, self.name()])
    }

    pub fn run_labels(&self) -> &'a [String] {
        self.rule.map_or(&[], |rule| &rule.run_labels)
    }
}

/// The workload that a pod belongs to, whether or not it would be changed.
pub fn workload_of<'a>(config: &'a Snapshot, pod: &Pod<'_>, namespace: &str) -> Option<Workload<'a>> {
    let found = config.workloads.iter().enumerate().find(|(_, rule)| matches(rule, pod));
    let rule = found.map(|(_, rule)| rule);
    let is_users = found.is_some_and(|(index, _)| index + BUILT_IN_WORKLOADS.len() < config.workloads.len());
    // Kueue labels the replicas of a service as a pod group too. In one zone they would fail together.
    let is_serving = || pod.annotation(KUEUE_SERVING).is_some_and(|value| parse_flag(value) != Some(false));
    let is_batch = match rule {
        Some(_) if is_users => true,
        Some(rule) => !is_serving() && (!KUEUE_RULES.contains(&&*rule.name) || !is_a_services(pod)),
        None => pod.annotation(keys::ENABLED).is_some() && !is_a_services(pod) && !is_serving(),
    };
    if !is_batch {
        return None;
    }
    let is_gangs = rule.is_some_and(|rule| rule.gang);
    let names_run = rule.is_some_and(|rule| !rule.run_labels.is_empty() || !rule.run_annotations.is_empty());

    // A rule of one's own that says "no gang" is the way to opt out of the two kinds that no rule describes.
    let group = declared_group(pod).filter(|_| if is_gangs { !names_run } else { !is_users });
    let is_meshed = !is_users && !pod.spec.subdomain.is_empty() && pod.annotation(keys::COMPLETION_INDEX).is_some();
    let gang = if is_gangs {
        Some(Gang::ByRule)
    } else if group.is_some() {
        Some(Gang::DeclaredGroup)
    } else if is_meshed {
        Some(Gang::IndexedJob)
    } else {
        pod.spec.devices().any(|device| device == EFA).then_some(Gang::Fabric)
    };
    let run = match group {
        Some((name, replica)) => pick::hash([namespace, name].into_iter().chain(replica)),
        None => run(rule, pod, namespace),
    };
    Some(Workload { rule, why_gang: gang, run })
}

pub(super) fn is_a_services(pod: &Pod<'_>) -> bool {
    SERVICE_OWNERS.iter().any(|kind| pod.metadata.is_owned_by(kind))
}

fn declared_group<'p>(pod: &'p Pod<'_>) -> Option<(&'p str, Option<&'p str>)> {
    let named = [pod.label(GROUP_LABEL)].into_iter().chain(GROUP_ANNOTATIONS.map(|key| pod.annotation(key)));
    let app = pod
        .annotation(YUNIKORN_GROUP)
        .into_iter()
        .flat_map(|_| YUNIKORN_APP)
        .map(|key| pod.label(key).or(pod.annotation(key)));
    named.chain(app).flatten().find(|name| !name.is_empty()).map(|name| (name, None)).or(pod.spec.group())
}

fn matches(rule: &WorkloadRule, pod: &Pod<'_>) -> bool {
    let mut owners = pod.metadata.owner_references.iter();
    let fits = |found: Option<&str>, wanted: &Option<String>| {
        found.is_some_and(|value| wanted.as_ref().is_none_or(|only| only == value))
    };
    rule.owner.as_ref().is_none_or(|(kind, group)| owners.any(|owner| *owner.kind == **kind && owner.group() == group))
        && rule.labels.iter().all(|(key, wanted)| fits(pod.label(key), wanted))
        && rule.annotations.iter().all(|(key, wanted)| fits(pod.annotation(key), wanted))
}

fn run(rule: Option<&WorkloadRule>, pod: &Pod<'_>, namespace: &str) -> u64 {
    let values = (rule.iter().flat_map(|rule| &rule.run_labels).map(|key| pod.label(key)))
        .chain(rule.iter().flat_map(|rule| &rule.run_annotations).map(|key| pod.annotation(key)));
    let is_named = values.clone().next().is_some() && values.clone().all(|value| value.is_some());
    let fallback = (!is_named).then(|| owner_or_name(pod));
    pick::hash([namespace].into_iter().chain(values.map(Option::unwrap_or_default)).chain(fallback))
}

pub(super) fn owner_or_name<'p>(pod: &'p Pod<'_>) -> &'p str {
    pod.metadata.controller().and_then(|owner| owner.uid.if_set()).unwrap_or(pod.metadata.stable_name())
}
