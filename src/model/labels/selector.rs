//! Kubernetes' `LabelSelector`.

use bounded_static::ToStatic;
use serde::{Deserialize, Serialize};

use super::{Labels, Requirement};
use crate::model::json::or_default;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct LabelSelector<'a> {
    #[serde(deserialize_with = "or_default")]
    pub match_labels: Labels<'a>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement<'a>>,
}

impl LabelSelector<'_> {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels<'_>) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|rule| rule.matches(labels.get(&rule.key)))
    }
}
