//! A batch pod with what the config makes of it, and the run under which it is reported.

use serde::Serialize;

use crate::analysis::replay::Replay;
use crate::model::node::Node;
use crate::model::pod::OwnedPod;
use crate::placement::Workload;

/// Stand-ins for a zone. No label value has brackets.
const NO_ZONE: &str = "(no zone label)";
const NO_NODE: &str = "(unknown node)";

pub fn is_zone(name: &str) -> bool {
    name != NO_ZONE && name != NO_NODE
}

/// The zone of a bound pod. `node` is `None` if its node was not read.
pub fn zone_name(node: Option<&Node>) -> &str {
    node.map_or(NO_NODE, |node| node.zone().unwrap_or(NO_ZONE))
}

pub struct BatchPod<'a> {
    pub pod: &'a OwnedPod,
    /// Of the pod as its author wrote it.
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
    pub workload: String,
    pub pool: String,
}

/// Runs are told apart by their hash, and sorted by their name.
pub type RunKey = (Run, u64);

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
            workload: workload.name().into(),
            pool: self.replay.pool().name.into(),
        }
    }
}
