//! A node, as far as it decides which pods it takes.

use bounded_static::ToBoundedStatic;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::json::or_default;
use super::labels::{Labels, Requirement, keys};
use super::metadata::Metadata;
use super::pod::Term;
use super::quantity::{self, Quantity};
use super::resources::{PODS, Resources};
use super::taint::Taint;
use super::text::Text;

/// The kubelet's default, for a node written by hand that gives no `pods`.
const DEFAULT_SLOTS: i64 = 110;
/// What the node controller adds after `kubectl cordon`. The scheduler does not wait for it.
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub labels: Labels<'static>,
    /// With the one that stands for `spec.unschedulable`.
    pub taints: Vec<Taint<'static>>,
    pub allocatable: Resources,
}

impl Node {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    pub fn zone(&self) -> Option<&str> {
        self.label(keys::ZONE).filter(|zone| !zone.is_empty())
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
}

/// The node's spec and its status, which share no field.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint<'a>>,
    #[serde(deserialize_with = "or_default")]
    unschedulable: bool,
    #[serde(deserialize_with = "or_default")]
    allocatable: Labels<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Manifest<'a> {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata<'a>,
    #[serde(deserialize_with = "or_default")]
    spec: Part<'a>,
    #[serde(deserialize_with = "or_default")]
    status: Part<'a>,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, status } = Manifest::deserialize(deserializer)?;
        let name = metadata.name.if_set().ok_or_else(|| D::Error::custom("it has no name"))?;
        let amounts = status.allocatable.iter().map(|(name, amount)| Ok((name, amount.parse()?)));
        let allocatable: Result<Resources, quantity::Error> =
            [Ok((PODS, Quantity::from_units(DEFAULT_SLOTS)))].into_iter().chain(amounts).collect();
        let mut taints = spec.taints.to_static();
        if spec.unschedulable && !taints.iter().any(Taint::is_unschedulable) {
            taints.push(Taint { key: UNSCHEDULABLE.into(), value: Text::default(), effect: "NoSchedule".into() });
        }
        Ok(Self {
            name: name.into(),
            labels: metadata.labels.to_static().unwrap_or_default(),
            taints,
            allocatable: allocatable.map_err(D::Error::custom)?,
        })
    }
}
