//! A pod's affinity or anti-affinity to other pods.

use bounded_static::ToStatic;
use serde::Deserialize;

use super::Pod;
use crate::model::json::{Present, or_default};
use crate::model::labels::{LabelSelector, Operator, keys};
use crate::model::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct PodAffinity<'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", deserialize_with = "or_default")]
    pub required: Vec<PodTerm<'a>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution", deserialize_with = "or_default")]
    preferred: Vec<WeightedPodTerm<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct WeightedPodTerm<'a> {
    #[serde(deserialize_with = "or_default")]
    pod_affinity_term: PodTerm<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodTerm<'a> {
    pub topology_key: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub label_selector: LabelSelector<'a>,
    #[serde(deserialize_with = "or_default")]
    pub match_label_keys: Vec<Text<'a>>,
    #[serde(deserialize_with = "or_default")]
    pub mismatch_label_keys: Vec<Text<'a>>,
    namespaces: Present,
    namespace_selector: Present,
}

impl<'a> PodAffinity<'a> {
    pub fn preferred(&self) -> impl Iterator<Item = &PodTerm<'a>> {
        self.preferred.iter().map(|weighted| &weighted.pod_affinity_term)
    }
}

impl PodTerm<'_> {
    /// Whether it is the term of ours that lets us wake the scheduler.
    pub fn is_wake(&self) -> bool {
        matches!(self.label_selector.match_expressions.as_slice(), [only] if &*only.key == keys::WAKE && only.operator == Operator::Exists)
    }

    pub fn may_match_other_namespaces(&self) -> bool {
        self.namespaces.0 || self.namespace_selector.0
    }

    /// Whether its selector names the pod's own labels. Namespaces are not looked at.
    pub fn selects(&self, pod: &Pod<'_>) -> bool {
        let selector = &self.label_selector;
        !selector.is_empty()
            && self.mismatch_label_keys.is_empty()
            && pod.metadata.labels.as_ref().is_some_and(|own| selector.matches(own))
    }

    /// Whether it selects only pods that have this label.
    pub fn asks_for(&self, key: &str, value: &str) -> bool {
        let is_only = |values: &[Text<'_>]| matches!(values, [only] if **only == *value);
        let mut rules = self.label_selector.match_expressions.iter();
        self.label_selector.match_labels.get(key) == Some(value)
            || self.match_label_keys.iter().any(|own| **own == *key)
            || rules.any(|rule| &*rule.key == key && rule.operator == Operator::In && is_only(&rule.values))
    }
}
