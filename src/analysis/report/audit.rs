//! What enforcing would change, for a pool that is in audit mode.

use std::collections::BTreeMap;

use bounded_static::ToBoundedStatic;
use serde::Serialize;

use super::facts::Facts;
use super::room::Prospect;
use super::run::BatchPod;
use crate::model::node_rules::NodeRules;
use crate::placement::Outcome;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// How many pods would be patched. The counts below are of these.
    pub patched: u64,
    /// On a node that their rules would then keep them off.
    pub moved: u64,
    /// No node could hold them any more, and none could be added.
    pub stranded: u64,
    /// Gangs that are in several zones, and would be given one.
    pub split_gangs: u64,
    /// Each rule in words, with the pods that would get it.
    pub rules: BTreeMap<String, u64>,
}

impl Audit {
    pub fn add(&mut self, BatchPod { replay, node, is_reached, .. }: &BatchPod<'_>, facts: &Facts<'_>) {
        if replay.decision.outcome != Outcome::Audited || !is_reached {
            return;
        }
        let (additions, mut spec) = (&replay.decision.change.additions, replay.pod.spec.to_static());
        let before = NodeRules::of(&spec);
        additions.apply(&mut spec);
        let after = NodeRules::of(&spec);
        self.patched += 1;
        self.moved += u64::from(node.is_some_and(|node| before.selects(node) && !after.selects(node)));
        let [before, after] = [before, after].map(|rules| {
            facts.capacity(replay, &rules).map(|found| Prospect::of(&found, |zone| Prospect::in_zone(zone, false)))
        });
        self.stranded += u64::from(after == Some(Prospect::NoNode) && before != after);
        additions.describe().into_iter().for_each(|rule| *self.rules.entry(rule).or_default() += 1);
    }
}
