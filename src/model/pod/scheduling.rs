//! Scheduling rules in the form that a pod holds them: read from pods, and written into patches.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::Labels;
use crate::model::json::or_default;
use crate::model::labels::Requirement;
use crate::model::text::Text;

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeAffinity<'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector<'a>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<Preferred<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeSelector<'a> {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "or_default")]
    pub terms: Vec<Term<'a>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
        let within = |a: &[Requirement<'_>], b: &[Requirement<'_>]| a.iter().all(|x| b.iter().any(|y| x.same_as(y)));
        self.weight == other.weight
            && self.preference.match_fields == other.preference.match_fields
            && within(self.rules(), other.rules())
            && within(other.rules(), self.rules())
    }
}

impl fmt::Display for Preferred<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules: Vec<_> = self.rules().iter().map(ToString::to_string).collect();
        write!(f, "{} (weight {})", rules.join(" and "), self.weight)
    }
}

#[derive(Clone, Copy, Debug, IntoStaticStr, VariantArray)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Toleration<'a> {
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub key: Text<'a>,
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub operator: Text<'a>,
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub value: Text<'a>,
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub effect: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

impl Toleration<'_> {
    /// Key, operator, value and effect, with the operator's default filled in.
    pub fn fields(&self) -> [&str; 4] {
        [&self.key, if self.operator.is_empty() { "Equal" } else { &self.operator }, &self.value, &self.effect]
    }

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        ["", key].contains(&&*self.key)
            && ["", effect].contains(&&*self.effect)
            && (&*self.operator == "Exists" || &*self.value == value)
    }

    pub fn same_as(&self, other: &Toleration<'_>) -> bool {
        self.fields() == other.fields() && self.toleration_seconds == other.toleration_seconds
    }
}

/// Written like a taint in `kubectl taint`.
impl fmt::Display for Toleration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.key.is_empty() { "*" } else { &self.key })?;
        [("=", &self.value), (":", &self.effect)]
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(separator, text)| write!(f, "{separator}{text}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
pub enum WhenUnsatisfiable {
    ScheduleAnyway,
    DoNotSchedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr, VariantArray)]
pub enum TaintsPolicy {
    Honor,
    Ignore,
}

/// A topology spread constraint that the pod came with.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Spread<'a> {
    pub topology_key: Text<'a>,
    pub when_unsatisfiable: WhenUnsatisfiable,
    #[serde(default)]
    pub max_skew: i32,
    pub min_domains: Option<i32>,
    #[serde(default)]
    pub node_affinity_policy: Text<'a>,
    #[serde(default, deserialize_with = "or_default")]
    pub label_selector: LabelSelector<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct LabelSelector<'a> {
    #[serde(deserialize_with = "or_default")]
    pub match_labels: Labels<'a>,
}
