//! One rule on one node label, in the form that a pod holds it.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use bounded_static::ToStatic;
use serde::{Deserialize, Serialize};

use crate::model::json::or_default;
use crate::model::text::Text;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, ToStatic, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray,
)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

/// Kubernetes' `NodeSelectorRequirement`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, ToStatic, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Requirement<'a> {
    pub key: Text<'a>,
    pub operator: Operator,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Text<'a>>,
}

impl<'a> Requirement<'a> {
    pub fn new<V: Into<Text<'a>>>(
        key: impl Into<Text<'a>>,
        operator: Operator,
        values: impl IntoIterator<Item = V>,
    ) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    /// Whether an object passes whose label under this key is `value`.
    pub fn matches(&self, value: Option<&str>) -> bool {
        let is_listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed.as_str() == value));
        let order = || match self.values.as_slice() {
            [bound] => Some(value?.parse::<i64>().ok()?.cmp(&bound.parse().ok()?)),
            _ => None,
        };
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(Ordering::is_gt),
            Operator::Lt => order().is_some_and(Ordering::is_lt),
        }
    }

    /// Equal but for the order of the values.
    pub fn same_as(&self, other: &Requirement<'_>) -> bool {
        *self.key == *other.key
            && self.operator == other.operator
            && self.values.len() == other.values.len()
            && (self.values == other.values || self.sorted() == other.sorted())
    }

    /// Whether two lists are equal but for the order of their rules and values.
    pub fn are_same(these: &[Self], those: &[Requirement<'_>]) -> bool {
        let values = |rules: &[Requirement<'_>]| rules.iter().map(|rule| rule.values.len()).sum::<usize>();
        // The sizes come first, so that a long list is not sorted again for each short one that it is held against.
        these.len() == those.len()
            && values(these) == values(those)
            && BTreeSet::from_iter(these.iter().map(Self::sorted)) == those.iter().map(Requirement::sorted).collect()
    }

    fn sorted(&self) -> (&str, &'static str, BTreeSet<&str>) {
        (&self.key, self.operator.into(), self.values.iter().map(Text::as_str).collect())
    }
}

/// Written like a kubectl label selector.
impl fmt::Display for Requirement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let values = self.values.iter().map(Text::as_str).collect::<Vec<_>>().join(",");
        match self.operator {
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key} exists"),
            Operator::DoesNotExist => write!(f, "{key} does not exist"),
            Operator::Gt => write!(f, "{key} > {values}"),
            Operator::Lt => write!(f, "{key} < {values}"),
        }
    }
}
