//! Scheduling rules in the form that a pod holds them: read from pods, and written into patches.

use std::fmt;

use bounded_static::ToStatic;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::model::json::or_default;
use crate::model::labels::{LabelSelector, Requirement};
use crate::model::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeAffinity<'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector<'a>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution", deserialize_with = "or_default")]
    pub preferred: Vec<Preferred<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeSelector<'a> {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "or_default")]
    pub terms: Vec<Term<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Term<'a> {
    #[serde(deserialize_with = "or_default")]
    pub match_expressions: Vec<Requirement<'a>>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_fields: Vec<Requirement<'a>>,
}

impl Term<'_> {
    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Preferred<'a> {
    pub weight: i32,
    #[serde(deserialize_with = "or_default")]
    pub preference: Term<'a>,
}

impl<'a> Preferred<'a> {
    pub fn new(weight: i32, rules: Vec<Requirement<'a>>) -> Self {
        Self { weight, preference: Term { match_expressions: rules, match_fields: Vec::new() } }
    }

    pub fn rules(&self) -> &[Requirement<'a>] {
        &self.preference.match_expressions
    }

    /// Equal but for the order of rules and values.
    pub fn same_as(&self, other: &Preferred<'_>) -> bool {
        self.weight == other.weight
            && self.preference.match_fields == other.preference.match_fields
            && Requirement::are_same(self.rules(), other.rules())
    }
}

impl fmt::Display for Preferred<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules: Vec<_> = self.rules().iter().map(ToString::to_string).collect();
        write!(f, "{} (weight {})", rules.join(" and "), self.weight)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic, IntoStaticStr, VariantArray)]
pub enum WhenUnsatisfiable {
    ScheduleAnyway,
    DoNotSchedule,
}

/// Whether spread leaves out the nodes that a pod's affinity, or its tolerations, keep it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic, IntoStaticStr, VariantArray)]
pub enum InclusionPolicy {
    Honor,
    Ignore,
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Spread<'a> {
    pub topology_key: Text<'a>,
    pub when_unsatisfiable: WhenUnsatisfiable,
    #[serde(default)]
    pub max_skew: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_domains: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_affinity_policy: Option<InclusionPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_taints_policy: Option<InclusionPolicy>,
    #[serde(default, deserialize_with = "or_default")]
    pub label_selector: LabelSelector<'a>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_label_keys: Vec<Text<'a>>,
}

impl Spread<'_> {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule
    }

    pub fn honors_affinity(&self) -> bool {
        self.node_affinity_policy != Some(InclusionPolicy::Ignore)
    }

    pub fn honors_taints(&self) -> bool {
        self.node_taints_policy == Some(InclusionPolicy::Honor)
    }
}

impl fmt::Display for Spread<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action: &str = self.when_unsatisfiable.into();
        write!(f, "over {} (maxSkew {}, {action}", self.topology_key, self.max_skew)?;
        self.min_domains.iter().try_for_each(|min| write!(f, ", minDomains {min}"))?;
        let labels = self.label_selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        write!(f, ") among {}", Vec::from_iter(labels).join(","))
    }
}
