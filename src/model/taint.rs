//! Taints, and the tolerations that let a pod past them.

use std::cmp::Ordering;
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
        // The scheduler takes only a number that is written plainly.
        let number = |text: &str| text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        let order = || Some(number(value)?.cmp(&number(&self.value)?));
        ["", key].contains(&&*self.key)
            && ["", effect].contains(&&*self.effect)
            && match &*self.operator {
                "" | "Equal" => *self.value == **value,
                "Exists" => true,
                "Gt" => order().is_some_and(Ordering::is_gt),
                "Lt" => order().is_some_and(Ordering::is_lt),
                _ => false,
            }
    }

    /// Whether, as an entry of a namespace's whitelist, it lets `other` through the admission plugin PodTolerationRestriction.
    pub fn covers(&self, other: &Toleration<'_>) -> bool {
        let is_wild = &*self.operator == "Exists";
        let limit = self.toleration_seconds.filter(|_| &*self.effect == "NoExecute");
        self == other
            || (self.key == other.key || self.key.is_empty() && is_wild)
                && ["", &other.effect].contains(&&*self.effect)
                && limit.is_none_or(|limit| other.toleration_seconds.is_some_and(|seconds| seconds <= limit))
                && (is_wild || self.fields()[1] == "Equal" && &*other.operator == "Equal" && self.value == other.value)
    }

    pub fn same_as(&self, other: &Toleration<'_>) -> bool {
        self.fields() == other.fields() && self.toleration_seconds == other.toleration_seconds
    }
}

/// Written like a taint in `kubectl taint`.
impl fmt::Display for Toleration<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.key.is_empty() { "*" } else { &self.key })?;
        let relation = match &*self.operator {
            "Gt" => ">",
            "Lt" => "<",
            _ => "=",
        };
        [(relation, &self.value), (":", &self.effect)]
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(separator, text)| write!(f, "{separator}{text}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn toleration<'a>(key: &'a str, operator: &'a str, value: &'a str) -> Toleration<'a> {
        Toleration { key: key.into(), operator: operator.into(), value: value.into(), ..Toleration::default() }
    }

    #[test]
    fn compares_numbers_as_the_scheduler_does() {
        let taint = Taint { key: "sla".into(), value: "950".into(), effect: "NoSchedule".into() };
        let table = [
            ("Gt", "900", true),
            ("Gt", "950", false),
            ("Lt", "1000", true),
            ("Lt", "950", false),
            ("Gt", "0900", false),
            ("Gt", "low", false),
            ("", "950", true),
            ("Near", "950", false),
        ];
        for (operator, value, expected) in table {
            assert_eq!(toleration("sla", operator, value).tolerates(&taint), expected, "{operator} {value}");
        }
    }

    #[test]
    fn a_whitelist_covers_what_is_no_wider() {
        let ours = toleration("batch", "Equal", "yes");
        assert!(
            [toleration("", "Exists", ""), toleration("batch", "Exists", ""), toleration("batch", "", "yes")]
                .iter()
                .all(|entry| entry.covers(&ours))
        );
        let narrower = Toleration { effect: "NoSchedule".into(), ..ours.clone() };
        assert!(
            ![toleration("other", "Exists", ""), toleration("batch", "Equal", "no"), narrower]
                .iter()
                .any(|entry| entry.covers(&ours))
        );
        assert!(!ours.covers(&toleration("batch", "Exists", "")));
    }
}
