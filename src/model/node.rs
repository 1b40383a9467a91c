//! A node, as far as it decides which pods it takes.

use bounded_static::ToBoundedStatic;
use jiff::{SignedDuration, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::json::{few, or_default};
use super::labels::{Labels, Requirement, keys};
use super::metadata::{Condition, Manifest};
use super::pod::Term;
use super::quantity::{self, Quantity};
use super::resources::{PODS, Resources};
use super::taint::Taint;
use super::text::Text;

/// The kubelet's default, for a node written by hand that gives no `pods`.
const DEFAULT_SLOTS: i64 = 110;
/// A kubelet sets its conditions as it registers.
const REGISTRATION: SignedDuration = SignedDuration::from_secs(2);
/// What the node controller adds after `kubectl cordon`. The scheduler does not wait for it.
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

const REMOVAL_TAINTS: [&str; 6] = [
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
    "cloud.google.com/impending-node-termination",
];
/// Known only from users' notes on AWS's zonal shift.
const IMPAIRED_ZONE: &str = "eks-arc-zonal-shift/impaired-zone";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub uid: String,
    /// The cloud's name for its machine.
    pub provider_id: String,
    pub labels: Labels<'static>,
    /// With the one that stands for `spec.unschedulable`.
    pub taints: Vec<Taint<'static>>,
    pub allocatable: Resources,
    pub created: Option<Timestamp>,
    pub readiness: Readiness,
    /// Since when it has not been Ready.
    pub down_since: Option<Timestamp>,
    pub is_deleted: bool,
    /// It is short of memory, disk or process ids, and its kubelet may refuse new pods.
    pub has_pressure: bool,
}

/// The condition `Ready`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    /// Also a node written by hand, with no conditions.
    #[default]
    Ready,
    /// Its kubelet has reported that it is not ready ever since it registered.
    NotYet,
    NotReady,
}

impl Node {
    pub(super) fn default_allocatable() -> Resources {
        [(PODS, Quantity::from_units(DEFAULT_SLOTS))].into_iter().collect()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    pub fn zone(&self) -> Option<&str> {
        self.label(keys::ZONE).filter(|zone| !zone.is_empty())
    }

    /// By `kubectl cordon`.
    pub fn is_unschedulable(&self) -> bool {
        self.taints.iter().any(Taint::is_unschedulable)
    }

    /// Whether it is being removed. One that is cordoned and down was drained and then switched off.
    pub fn is_leaving(&self) -> bool {
        self.is_deleted
            || self.taints.iter().any(Taint::is_for_removal)
            || self.readiness == Readiness::NotReady && self.is_unschedulable()
    }

    /// Whether it is a node of Fargate, of a virtual kubelet or of Windows, where our image cannot run.
    pub fn is_foreign(&self) -> bool {
        self.label(keys::OS).is_some_and(|os| os != "linux")
            || self.label("type") == Some("virtual-kubelet")
            || self.label("eks.amazonaws.com/compute-type") == Some("fargate")
    }

    pub fn is_in_impaired_zone(&self) -> bool {
        self.taints.iter().any(|taint| &*taint.key == IMPAIRED_ZONE)
    }

    /// As in kube-scheduler, a key means only itself: a node's `kubernetes.io/arch` does not meet a rule on the beta key.
    pub fn meets(&self, rule: &Requirement<'_>) -> bool {
        rule.matches(self.label(&rule.key))
    }

    /// The only field that `matchFields` may name is the node's name.
    pub fn meets_term(&self, term: &Term<'_>) -> bool {
        !term.is_empty()
            && term.match_expressions.iter().all(|rule| self.meets(rule))
            && term.match_fields.iter().all(|rule| rule.matches(Some(&self.name)))
    }
}

impl Taint<'_> {
    /// Whether it comes from `kubectl cordon`.
    pub fn is_unschedulable(&self) -> bool {
        &*self.key == UNSCHEDULABLE
    }

    /// Whether an autoscaler or a cloud provider marks a node with it until the node is set up.
    pub fn is_for_arrival(&self) -> bool {
        let prefixes = [
            "startup-taint.cluster-autoscaler.kubernetes.io/",
            "ignore-taint.cluster-autoscaler.kubernetes.io/",
            "readiness.k8s.io/",
        ];
        ["karpenter.sh/unregistered", "node.cloudprovider.kubernetes.io/uninitialized"].contains(&&*self.key)
            || prefixes.iter().any(|prefix| self.key.starts_with(prefix))
            // As Cilium and AWS's storage drivers name theirs.
            || self.key.ends_with("/agent-not-ready")
    }

    pub fn is_not_ready(&self) -> bool {
        &*self.key == "node.kubernetes.io/not-ready"
    }

    /// Whether it marks a node that an autoscaler is removing, or that the cloud has stopped or is taking back.
    pub fn is_for_removal(&self) -> bool {
        REMOVAL_TAINTS.contains(&&*self.key) || self.key.starts_with("aws-node-termination-handler/")
    }
}

/// The node's spec and its status, which share no field.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(deserialize_with = "few")]
    taints: Vec<Taint<'a>>,
    #[serde(rename = "providerID")]
    provider_id: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    unschedulable: bool,
    #[serde(deserialize_with = "or_default")]
    allocatable: Labels<'a>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition<'a>>,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, status } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        let name = metadata.name.if_set().ok_or_else(|| D::Error::custom("it has no name"))?;
        let amounts = status.allocatable.iter().map(|(name, amount)| Ok((name, amount.parse()?)));
        let allocatable: Result<Resources, quantity::Error> = amounts.collect();
        let mut taints = spec.taints.to_static();
        if spec.unschedulable && !taints.iter().any(Taint::is_unschedulable) {
            taints.push(Taint { key: UNSCHEDULABLE.into(), value: Text::default(), effect: "NoSchedule".into() });
        }
        let created = metadata.creation_timestamp.0;
        let down =
            status.conditions.iter().find(|condition| &*condition.r#type == "Ready" && condition.holds() != Some(true));
        let readiness = match down {
            Some(ready) => {
                let since =
                    ready.last_transition_time.0.zip(created).map(|(since, created)| since.duration_since(created));
                let is_first = &*ready.reason == "KubeletNotReady" && since.is_some_and(|since| since <= REGISTRATION);
                if is_first { Readiness::NotYet } else { Readiness::NotReady }
            }
            None => Readiness::Ready,
        };
        Ok(Self {
            created,
            readiness,
            down_since: down.and_then(|ready| ready.last_transition_time.0.or(created)),
            is_deleted: metadata.deletion_timestamp.0,
            has_pressure: status
                .conditions
                .iter()
                .any(|own| own.r#type.ends_with("Pressure") && own.holds() == Some(true)),
            name: name.into(),
            uid: metadata.uid.to_string(),
            provider_id: spec.provider_id.to_string(),
            labels: metadata.labels.to_static().unwrap_or_default(),
            taints,
            allocatable: allocatable.map_err(D::Error::custom)?.or(&Self::default_allocatable()),
        })
    }
}
