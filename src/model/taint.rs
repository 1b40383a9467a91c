//! Taints, and the tolerations that let a pod past them.

use std::fmt;

use bounded_static::ToStatic;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::json::scalar;
use super::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Taint<'a> {
    pub key: Text<'a>,
    #[serde(deserialize_with = "scalar")]
    pub value: Text<'a>,
    pub effect: Text<'a>,
}

impl Taint<'_> {
    /// It lowers a node's score, and keeps no pod off.
    pub fn is_soft(&self) -> bool {
        &*self.effect == "PreferNoSchedule"
    }

    pub fn is_tolerated_by(&self, tolerations: &[Toleration<'_>]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
    }

    /// Whether it keeps a pod with these tolerations off its node.
    pub fn repels(&self, tolerations: &[Toleration<'_>]) -> bool {
        !self.is_soft() && !self.is_tolerated_by(tolerations)
    }
}

impl fmt::Display for Taint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Copy, Debug, IntoStaticStr, VariantArray)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToStatic)]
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

    fn tolerates(&self, Taint { key, value, effect }: &Taint<'_>) -> bool {
        ["", key].contains(&&*self.key)
            && ["", effect].contains(&&*self.effect)
            && (&*self.operator == "Exists" || *self.value == **value)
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
