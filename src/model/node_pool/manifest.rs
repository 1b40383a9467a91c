//! Reads a NodePool, and the subnets and reservations of an AWS node class.

use bounded_static::ToBoundedStatic;
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};

use super::provider::Provider;
use super::{NodeClass, NodePool, Reservation, Subnet, Template};
use crate::model::json::{check_few, few, or_default};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::metadata::{Condition, Manifest};
use crate::model::resources::Resources;
use crate::model::taint::Taint;
use crate::model::text::{Scalar, Text};

/// The spec and the status of a NodePool or a node class, and the spec of a NodePool's template. They share no field.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    template: Option<Box<Manifest<'a, Part<'a>>>>,
    replicas: Option<u64>,
    weight: Option<u8>,
    #[serde(deserialize_with = "or_default")]
    disruption: Disruption<'a>,
    #[serde(deserialize_with = "or_default")]
    limits: Resources,
    #[serde(deserialize_with = "or_default")]
    requirements: Vec<Rule<'a>>,
    #[serde(deserialize_with = "few")]
    taints: Vec<Taint<'a>>,
    #[serde(deserialize_with = "few")]
    startup_taints: Vec<Taint<'a>>,
    #[serde(deserialize_with = "or_default")]
    node_class_ref: NodeClassRef,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    nodes: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition<'a>>,
    #[serde(deserialize_with = "or_default")]
    subnets: Vec<Subnet>,
    #[serde(deserialize_with = "or_default")]
    capacity_reservations: Vec<Reservation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Disruption<'a> {
    consolidate_after: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    budgets: Vec<Budget<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Budget<'a> {
    #[serde(deserialize_with = "crate::model::json::scalar")]
    nodes: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    reasons: Vec<Text<'a>>,
}

impl Disruption<'_> {
    /// `Never` is no duration. Karpenter's default is at once.
    fn keeps_empty_nodes(&self) -> bool {
        let forbids = |budget: &Budget<'_>| {
            matches!(&*budget.nodes, "0" | "0%")
                && (budget.reasons.is_empty() || budget.reasons.iter().any(|reason| **reason == *"Empty"))
        };
        let after = self.consolidate_after.if_set().unwrap_or("0s").parse::<SignedDuration>();
        !after.is_ok_and(|after| after <= SignedDuration::from_mins(5)) || self.budgets.iter().any(forbids)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassRef {
    group: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Rule<'a> {
    key: Text<'a>,
    operator: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    values: Vec<Scalar<'a>>,
    min_values: Option<usize>,
}

impl<'de> Deserialize<'de> for NodePool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, status } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        let (name, template) = (metadata.name.to_string(), spec.template.unwrap_or_default());
        let Part { requirements, taints, startup_taints, node_class_ref, .. } = template.spec;
        let labels = template.metadata.labels.iter().flat_map(|all| all.iter()).chain([(keys::NODE_POOL, &*name)]);
        let labels = labels.map(|(key, value)| Requirement::new(key, Operator::In, [value]).to_static());
        let template = Template {
            rules: labels.chain(requirements.iter().filter_map(Rule::to_requirement)).collect(),
            min_values: requirements.iter().filter_map(|rule| Some((rule.key.to_string(), rule.min_values?))).collect(),
            taints: taints.to_static(),
            startup_taints: startup_taints.to_static(),
            provider: Provider(node_class_ref.group),
            node_class: node_class_ref.name,
        };
        let zones = template.rules.iter().filter(|rule| keys::ZONE_NAME_KEYS.contains(&&*rule.key));
        check_few(template.rules.len().max(zones.map(|rule| rule.values.len()).sum()))?;
        let mut used = status.resources;
        if let Some(nodes) = status.nodes.filter(|_| used.get(super::NODES).is_none()) {
            used.set(super::NODES, nodes);
        }
        // One that is written by hand has no conditions.
        let is_unready = status.conditions.iter().any(|own| &*own.r#type == "Ready" && own.holds() != Some(true));
        Ok(Self {
            is_static: spec.replicas.is_some(),
            is_ready: !is_unready && !metadata.deletion_timestamp.0,
            limits: spec.limits,
            weight: spec.weight.unwrap_or(0),
            keeps_empty_nodes: spec.replicas.is_some() || spec.disruption.keeps_empty_nodes(),
            name,
            template,
            used,
        })
    }
}

impl Rule<'_> {
    /// Its values, if it is an `In` on this key.
    pub fn listed_under(&self, key: &str) -> impl Iterator<Item = &str> {
        let lists = *self.key == *key && &*self.operator == "In";
        self.values.iter().filter(move |_| lists).map(|value| &*value.0)
    }

    /// Karpenter adds `Gte` and `Lte` to the operators that a pod has.
    fn to_requirement(&self) -> Option<Requirement<'static>> {
        let shifted = |by| Some(vec![self.values.first()?.0.parse::<i64>().ok()?.checked_add(by)?.to_string()]);
        let (operator, values) = match &*self.operator {
            "Gte" => (Operator::Gt, shifted(-1)?),
            "Lte" => (Operator::Lt, shifted(1)?),
            other => {
                (serde_json::from_value(other.into()).ok()?, self.values.iter().map(|own| own.0.to_string()).collect())
            }
        };
        Some(Requirement::new(self.key.to_string(), operator, values))
    }
}

impl<'de> Deserialize<'de> for NodeClass {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, status, .. } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        Ok(Self {
            name: metadata.name.to_string(),
            subnets: status.subnets,
            reservations: status.capacity_reservations,
        })
    }
}
