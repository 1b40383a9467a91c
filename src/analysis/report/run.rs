//! A batch pod with what the config makes of it, and the run under which it is reported.

use std::collections::BTreeSet;

use serde::Serialize;

use super::facts::Facts;
use crate::analysis::inventory::Inventory;
use crate::analysis::replay::{Replay, as_written, replay};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::pod::OwnedPod;
use crate::placement::Workload;

/// Stand-ins for a zone. No label value has brackets.
const NO_ZONE: &str = "(no zone label)";
const NO_NODE: &str = "(unknown node)";

/// Labels that hold the name by which people know a run whose run labels hold only an id.
const APPLICATION_LABELS: [&str; 4] =
    ["sparkoperator.k8s.io/app-name", "spark-app-name", "nextflow.io/runName", "dagster/job"];

/// Which of a cluster's pods were read, and which are to be reported on.
pub struct Scope<'a> {
    /// `None` for all.
    pub namespace: Option<&'a str>,
    pub has_every_pod: bool,
    /// The namespaces whose pods the API server does not send to the webhook.
    pub unreached: &'a BTreeSet<String>,
}

impl Scope<'_> {
    pub(super) fn includes(&self, pod: &OwnedPod) -> bool {
        self.namespace.is_none_or(|only| pod.namespace() == only) && !pod.metadata.deletion_timestamp.0
    }
}

pub fn is_zone(name: &str) -> bool {
    name != NO_ZONE && name != NO_NODE
}

/// The zone of a bound pod. `node` is `None` if its node was not read.
pub fn zone_name(node: Option<&Node>) -> &str {
    node.map_or(NO_NODE, |node| node.zone().unwrap_or(NO_ZONE))
}

pub struct BatchPod<'a> {
    pub pod: &'a OwnedPod,
    /// Of the pod as its author wrote it, without the view.
    pub replay: Replay<'a>,
    pub workload: Workload<'a>,
    pub node: Option<&'a Node>,
    pub is_patched: bool,
    /// Whether the API server sends its namespace's pods to the webhook.
    pub is_reached: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Run {
    pub namespace: String,
    /// Its Job's name or its run labels' values, else its pods' name.
    pub run: String,
    /// The name that its owner gave it, where `run` is an id.
    pub application: Option<String>,
    pub workload: String,
    /// For a guest, its host.
    pub pool: String,
}

/// Runs are told apart by their hash, and sorted by their name.
pub type RunKey = (Run, u64);

pub fn for_each_batch_pod(
    inventory: &Inventory,
    facts: &Facts<'_>,
    scope: &Scope<'_>,
    mut visit: impl FnMut(&BatchPod<'_>),
) {
    let nodes = inventory.nodes_by_name();
    for pod in inventory.pods.iter().filter(|pod| scope.includes(pod)) {
        let (written, is_patched) = (as_written(&pod), pod.annotation(keys::DECISION).is_some());
        let replay = replay(facts.config, &written, pod.namespace(), facts.now);
        // The rule that made it batch work may be in a config that could not be read.
        let by_record = || {
            let run = crate::view::key([pod.namespace(), pod.metadata.stable_name()]);
            (is_patched && !facts.has_config()).then_some(Workload { rule: None, why_gang: None, run })
        };
        let Some(workload) = replay.workload().or_else(by_record) else { continue };
        let node = pod.node().and_then(|name| nodes.get(name).copied());
        let is_reached = !scope.unreached.contains(pod.namespace());
        visit(&BatchPod { pod: &pod, replay, workload, node, is_patched, is_reached });
    }
}

impl BatchPod<'_> {
    /// `None` while it has no node.
    pub fn zone(&self) -> Option<&str> {
        self.pod.node().map(|_| zone_name(self.node))
    }

    /// A pod behind a gate does not wait for the scheduler, which has not seen it.
    pub fn is_pending(&self) -> bool {
        self.pod.node().is_none() && !self.pod.spec.is_gated()
    }

    pub fn key(&self) -> RunKey {
        (self.run(), self.workload.run)
    }

    pub fn run(&self) -> Run {
        let Self { pod, workload, .. } = self;
        // A uid tells runs apart, but nobody knows a run by it.
        let readable = workload.run_labels().iter().filter(|key| !key.ends_with("uid"));
        let values: Vec<_> = readable.filter_map(|key| pod.label(key)).collect();
        let named = ["jobset.sigs.k8s.io/jobset-name", "batch.kubernetes.io/job-name"]
            .into_iter()
            .find_map(|key| pod.label(key));
        let fallback = named.unwrap_or(pod.metadata.stable_name().trim_end_matches('-'));
        Run {
            namespace: pod.namespace().into(),
            run: if values.is_empty() { fallback.into() } else { values.join("/") },
            application: APPLICATION_LABELS.into_iter().find_map(|key| pod.label(key)).map(Into::into),
            workload: workload.name().into(),
            pool: self.replay.governing_pool().into(),
        }
    }
}
