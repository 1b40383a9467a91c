//! A node's taints, as the scheduler holds them against tolerations.

use std::fmt;

use crate::analysis::inventory::Node;
use crate::model::pod::Toleration;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Taint<'a> {
    key: &'a str,
    value: &'a str,
    effect: &'a str,
}

/// What the node controller adds after `kubectl cordon`. The scheduler does not wait for it.
const UNSCHEDULABLE: Taint<'static> =
    Taint { key: "node.kubernetes.io/unschedulable", value: "", effect: "NoSchedule" };

impl<'a> Taint<'a> {
    pub fn all_on(node: &'a Node) -> Vec<Self> {
        let own = node.taints.iter().map(|taint| Self { key: &taint.key, value: &taint.value, effect: &taint.effect });
        own.chain(node.unschedulable.then_some(UNSCHEDULABLE)).collect()
    }

    pub fn is_soft(&self) -> bool {
        self.effect == "PreferNoSchedule"
    }

    pub fn is_tolerated_by(&self, toleration: &Toleration<'_>) -> bool {
        toleration.tolerates(self.key, self.value, self.effect)
    }
}

impl fmt::Display for Taint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}
