//! Which nodes a Karpenter NodePool may launch, as far as its manifest tells.

mod ec2;
mod provider;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use self::provider::Provider;
use crate::model::labels::{Operator, Requirement, Requirements, keys};

#[derive(Debug, Deserialize)]
#[serde(from = "Manifest")]
pub struct NodePool {
    pub name: String,
    /// Its requirements and its labels.
    rules: Vec<Requirement<'static>>,
    /// It keeps a fixed number of nodes, and launches none for a pod.
    pub is_static: bool,
    min_values: Vec<(String, usize)>,
    provider: Provider,
}

/// A label of which fewer values are left than `minValues` asks for.
#[derive(Debug, PartialEq, Eq)]
pub struct TooFew<'a> {
    pub key: &'a str,
    pub left: usize,
    pub needed: usize,
}

/// The NodePool, its spec, its template and that one's spec, which share no field but `metadata` and `spec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    metadata: Metadata,
    spec: Option<Box<Manifest>>,
    template: Option<Box<Manifest>>,
    requirements: Vec<Rule>,
    replicas: Option<u64>,
    node_class_ref: NodeClassRef,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassRef {
    group: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    key: String,
    operator: String,
    values: Vec<String>,
    min_values: Option<usize>,
}

impl From<Manifest> for NodePool {
    fn from(Manifest { metadata: Metadata { name, .. }, spec, .. }: Manifest) -> Self {
        let spec = spec.unwrap_or_default();
        let template = spec.template.unwrap_or_default();
        let Manifest { requirements, node_class_ref, .. } = *template.spec.unwrap_or_default();
        let min_values = requirements.iter().filter_map(|rule| Some((rule.key.clone(), rule.min_values?))).collect();
        let labels = template.metadata.labels.into_iter().chain([(keys::NODE_POOL.into(), name.clone())]);
        let labels = labels.map(|(key, value)| Requirement::new(key, Operator::In, [value]));
        Self {
            name,
            rules: labels.chain(requirements.into_iter().filter_map(Rule::into_requirement)).collect(),
            is_static: spec.replicas.is_some(),
            min_values,
            provider: Provider(node_class_ref.group),
        }
    }
}

impl Rule {
    /// Karpenter adds `Gte` and `Lte` to the operators that a pod has.
    fn into_requirement(self) -> Option<Requirement<'static>> {
        let shifted = |by| Some(vec![self.values.first()?.parse::<i64>().ok()?.checked_add(by)?.to_string()]);
        let (operator, values) = match self.operator.as_str() {
            "Gte" => (Operator::Gt, shifted(-1)?),
            "Lte" => (Operator::Lt, shifted(1)?),
            other => (serde_json::from_value(other.into()).ok()?, self.values),
        };
        Some(Requirement::new(self.key, operator, values))
    }
}

impl NodePool {
    /// Whether it names the value, rather than leaving the label open.
    pub fn lists(&self, key: &str, value: &str) -> bool {
        self.listed(key).contains(&value)
    }

    pub fn listed(&self, key: &str) -> Vec<&str> {
        Requirements::from_iter(&self.rules).listed(key)
    }

    /// The label that keeps it from launching any node that meets `wanted`.
    pub fn conflict<'a>(&'a self, wanted: impl IntoIterator<Item = &'a Requirement<'a>>) -> Option<&'a str> {
        let both = Requirements::from_iter(self.rules.iter().chain(wanted));
        let is_named = |key: &str| self.rules.iter().any(|rule| keys::canonical(&rule.key) == key);
        let unset = both.iter().find(|(key, values)| values.must_exist && !self.provider.sets(key) && !is_named(key));
        let exhausted = || self.candidates(&both).find(|(_, names)| names.is_empty()).map(|(key, _)| key);
        both.conflict().or(unset.map(|(key, _)| key)).or_else(exhausted)
    }

    /// Karpenter counts `minValues` over the instance types that are left, and by default launches nothing below it.
    pub fn too_few<'a>(&'a self, wanted: impl IntoIterator<Item = &'a Requirement<'a>>) -> Option<TooFew<'a>> {
        let both = Requirements::from_iter(self.rules.iter().chain(wanted));
        // An instance type counts for every zone and capacity type in which it is sold, whatever the pod asks for.
        let mut on_types = self.min_values.iter().filter(|(key, _)| key.contains("/instance-") || key == keys::ARCH);
        on_types.find_map(|(key, needed)| {
            let listed = both.get(key).and_then(|values| values.listed()).map(Iterator::count);
            let spelt = self.candidates(&both).filter_map(|(_, names)| {
                names.into_iter().map(|name| ec2::label(name, key)).collect::<Option<BTreeSet<_>>>()
            });
            let left = spelt.map(|values| values.len()).chain(listed).min()?;
            (left < *needed).then_some(TooFew { key, left, needed: *needed })
        })
    }

    /// For each key that lists EC2 types or families, those of them that the other rules allow.
    fn candidates<'a>(&self, rules: &Requirements<'a>) -> impl Iterator<Item = (&'static str, Vec<&'a str>)> {
        let keys = [keys::INSTANCE_TYPE].into_iter().chain(ec2::FAMILY_KEYS).filter(|_| self.provider.is_ec2());
        keys.filter_map(|key| {
            Some((key, rules.get(key)?.listed()?.filter(|name| ec2::is_allowed(rules, name)).collect()))
        })
    }
}
