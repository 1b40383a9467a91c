//! Which nodes a Karpenter NodePool may launch, as far as its manifest tells.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::labels::{Operator, Requirement, Requirements, keys};

const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";
const SIZE: &str = "karpenter.k8s.aws/instance-size";

#[derive(Debug, Deserialize)]
#[serde(from = "Manifest")]
pub struct NodePool {
    pub name: String,
    /// Its requirements and its labels.
    rules: Vec<Requirement<'static>>,
}

/// The NodePool, its spec, its template and that one's spec, which share no field but `metadata` and `spec`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    metadata: Metadata,
    spec: Option<Box<Manifest>>,
    template: Option<Box<Manifest>>,
    requirements: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl From<Manifest> for NodePool {
    fn from(Manifest { metadata: Metadata { name, .. }, spec, .. }: Manifest) -> Self {
        let template = spec.and_then(|spec| spec.template).unwrap_or_default();
        let labels = template.metadata.labels.into_iter().chain([("karpenter.sh/nodepool".into(), name.clone())]);
        let own = template.spec.into_iter().flat_map(|spec| spec.requirements).filter_map(Rule::into_requirement);
        Self {
            name,
            rules: labels.map(|(key, value)| Requirement::new(key, Operator::In, [value])).chain(own).collect(),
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
        Requirements::from_iter(&self.rules)
            .get(key)
            .and_then(|values| Some(values.listed()?.collect()))
            .unwrap_or_default()
    }

    /// The label that keeps it from launching any node that meets `wanted`.
    pub fn conflict<'a>(&'a self, wanted: impl IntoIterator<Item = &'a Requirement<'a>>) -> Option<&'a str> {
        let both = Requirements::from_iter(self.rules.iter().chain(wanted));
        // A label that neither Kubernetes nor the cloud sets is on a node only if the NodePool names it.
        let is_built_in = |key: &str| {
            let domain = key.split_once('/').map_or("", |(domain, _)| domain);
            domain.starts_with("karpenter.")
                || ["kubernetes.io", "k8s.aws", "amazonaws.com", "aws.com", "azure.com"]
                    .iter()
                    .any(|end| domain.ends_with(end))
        };
        let is_named = |key: &str| self.rules.iter().any(|rule| keys::canonical(&rule.key) == key);
        let unset = both.iter().find(|(key, values)| values.must_exist && !is_built_in(key) && !is_named(key));
        let has_none = |key: &&str| {
            let listed = both.get(key).and_then(|values| values.listed());
            listed.is_some_and(|mut names| !names.any(|name| is_allowed(&both, name)))
        };
        both.conflict().or(unset.map(|(key, _)| key)).or([keys::INSTANCE_TYPE, FAMILY].into_iter().find(has_none))
    }
}

/// Holds what an EC2 type or family spells out in its name, such as `m`, `6` and `24xlarge`, against the rules.
fn is_allowed(rules: &Requirements<'_>, name: &str) -> bool {
    let (family, size) = name.split_once('.').map_or((name, None), |(family, size)| (family, Some(size)));
    let (category, rest) = family.split_at(family.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(family.len()));
    let generation = rest.split(|c: char| !c.is_ascii_digit()).next().filter(|digits| !digits.is_empty());
    let parts =
        [(FAMILY, Some(family)), (SIZE, size), (CATEGORY, generation.and(Some(category))), (GENERATION, generation)];
    size.is_none_or(is_size)
        && parts
            .into_iter()
            .all(|(key, value)| rules.get(key).zip(value).is_none_or(|(values, value)| values.allows(value)))
}

fn is_size(size: &str) -> bool {
    let word = size.trim_start_matches(|c: char| c.is_ascii_digit());
    matches!(word, "nano" | "micro" | "small" | "medium" | "large" | "xlarge") || word.starts_with("metal")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_the_label_that_rules_a_node_out() {
        let requirements = json!([
            {"key": CATEGORY, "operator": "In", "values": ["c", "m"], "minValues": 2},
            {"key": GENERATION, "operator": "Gte", "values": ["6"]},
        ]);
        let template = json!({"metadata": {"labels": {"team": "ml"}}, "spec": {"requirements": requirements}});
        let pool: NodePool = serde_json::from_value(json!({"spec": {"template": template}})).unwrap();
        let table = [
            (keys::INSTANCE_TYPE, "m6id.24xlarge", true),
            (keys::INSTANCE_TYPE, "m5.large", false),
            (keys::INSTANCE_TYPE, "r7g.large", false),
            (keys::INSTANCE_TYPE, "m6id.lrage", false),
            (FAMILY, "c7i-flex", true),
            (FAMILY, "mac2", false),
            (keys::ARCH, "arm64", true),
            ("team", "ml", true),
            ("team", "web", false),
            ("disk", "ssd", false),
        ];
        for (key, value, is_offered) in table {
            let rule = Requirement::new(key, Operator::In, [value]);
            assert_eq!(pool.conflict([&rule]), (!is_offered).then_some(key), "{value}");
        }
    }
}
