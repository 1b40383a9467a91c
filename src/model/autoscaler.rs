//! What the autoscalers say: an Event on a pod that they cannot serve, and Cluster Autoscaler's sign of life.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::json::{Time, or_default};
use super::metadata::Metadata;
use super::text::{Text, clip};

const MAX_MESSAGE: usize = 400;
const STATUS_LASTS_SECONDS: i64 = 600;
const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";

/// Their words for a refusal that says nothing about a zone, in lower case.
const ON_NODE_POOL_LIMITS: [&str; 2] = ["exceed limits for nodepool", "limits have been exhausted"];
const ON_OTHER_THINGS: [&str; 9] = [
    "max total nodes",
    "max cluster ",
    "dynamic resource allocation",
    "resourceclaim",
    "resource claim",
    "allocate all claims",
    "persistentvolume",
    "persistent volume",
    "pvc",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Autoscaler {
    Karpenter,
    #[strum(to_string = "Cluster Autoscaler")]
    ClusterAutoscaler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Zone,
    NodePoolLimits,
    /// The cluster's total size, a resource claim or a volume claim.
    Other,
}

/// An autoscaler's Event which says that it cannot serve a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub by: Autoscaler,
    pub pod_uid: Box<str>,
    /// The Event's own. A tenant can write an Event about any uid, but only in its own namespace.
    pub namespace: Arc<str>,
    /// When it was last said, in seconds since 1970.
    pub at: i64,
    pub blames: Blame,
    pub message: Arc<str>,
}

impl<'de> Deserialize<'de> for Refusal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        struct Event<'a> {
            metadata: Metadata<'a>,
            #[serde(deserialize_with = "or_default")]
            involved_object: Metadata<'a>,
            reason: Text<'a>,
            message: Text<'a>,
            last_timestamp: Time,
        }

        let Event { metadata, involved_object, reason, message, last_timestamp } = Event::deserialize(deserializer)?;
        let lower = message.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        Ok(Self {
            by: if &*reason == "NotTriggerScaleUp" { Autoscaler::ClusterAutoscaler } else { Autoscaler::Karpenter },
            pod_uid: clip(&involved_object.uid, 64).into(),
            namespace: metadata.namespace_or_default().into(),
            at: last_timestamp.0.or(metadata.creation_timestamp.0).map_or(0, Timestamp::as_second),
            blames: match () {
                () if says(&ON_NODE_POOL_LIMITS) => Blame::NodePoolLimits,
                () if says(&ON_OTHER_THINGS) => Blame::Other,
                () => Blame::Zone,
            },
            message: clip(&message, MAX_MESSAGE).into(),
        })
    }
}

/// Cluster Autoscaler's status ConfigMap, which it writes at each scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AutoscalerStatus {
    pub updated: Option<Timestamp>,
}

impl AutoscalerStatus {
    pub const NAMESPACE: &str = "kube-system";
    pub const NAME: &str = "cluster-autoscaler-status";

    /// Whether it shows that Cluster Autoscaler runs. The ConfigMap outlives it.
    pub fn is_recent(&self, now: i64) -> bool {
        self.updated.is_some_and(|at| at.as_second() + STATUS_LASTS_SECONDS > now)
    }
}

impl<'de> Deserialize<'de> for AutoscalerStatus {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(bound(deserialize = "'de: 'a"))]
        struct Map<'a> {
            metadata: Metadata<'a>,
        }

        // Go's own way to print a time: `2027-01-02 10:06:15.123456789 +0000 UTC`.
        let metadata = Map::deserialize(deserializer)?.metadata;
        let time = metadata.annotation(LAST_UPDATED).and_then(|text| text.rsplit_once(' '));
        Ok(Self { updated: time.and_then(|(time, _)| Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", time).ok()) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::from_json;

    #[test]
    fn reads_cluster_autoscalers_time_which_is_not_rfc_3339() {
        let read =
            |text| from_json::<AutoscalerStatus>(json!({"metadata": {"annotations": {LAST_UPDATED: text}}})).updated;
        assert_eq!(read("2027-01-02 11:06:15.5 +0100 CET"), "2027-01-02T10:06:15.5Z".parse().ok());
        assert_eq!(read("2027-01-02 10:06:15 +0000 UTC"), "2027-01-02T10:06:15Z".parse().ok());
        assert_eq!(read("soon"), None);
    }

    #[test]
    fn tells_what_a_refusal_blames() {
        for (message, blames) in [
            ("Failed to schedule pod, unsatisfiable topology constraint for pod anti-affinity", Blame::Zone),
            ("pod didn't trigger scale-up: 1 max node group size reached", Blame::Zone),
            ("all available instance types exceed limits for nodepool (NodePool=batch)", Blame::NodePoolLimits),
            ("pod didn't trigger scale-up: max total nodes in cluster reached", Blame::Other),
            ("pod didn't trigger scale-up: 3 max cluster cpu limit reached", Blame::Other),
            ("pod has Dynamic Resource Allocation requirements", Blame::Other),
            ("pod has unbound immediate PersistentVolumeClaims", Blame::Other),
        ] {
            assert_eq!(from_json::<Refusal>(json!({"message": message})).blames, blames, "{message}");
        }
    }
}
