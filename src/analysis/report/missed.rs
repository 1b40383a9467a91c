//! Pods that have no record, although the webhook would have changed them.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::facts::Facts;
use super::run::{BatchPod, Run, RunKey};
use crate::config::Strategy;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::placement::Outcome;
use crate::view::ZoneCapacity;

#[derive(Debug, Serialize)]
pub struct Missed {
    #[serde(flatten)]
    pub run: Run,
    pub pods: Vec<String>,
    /// When the last of them was created.
    pub newest: Option<Timestamp>,
}

pub struct MissedPods<'a> {
    runs: BTreeMap<RunKey, Missed>,
    /// When each zone's oldest node was created.
    zones_since: HashMap<&'a str, Option<Timestamp>>,
}

impl<'a> MissedPods<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        let mut zones_since = HashMap::new();
        for node in nodes {
            let Some(zone) = node.zone() else { continue };
            let since = zones_since.entry(zone).or_insert(node.created);
            *since = node.created.min(*since);
        }
        Self { runs: BTreeMap::new(), zones_since }
    }

    /// Keeps the pod if it was missed.
    pub fn add(&mut self, batch: &BatchPod<'_>, facts: &Facts<'_>) {
        if self.was_missed(batch, facts) {
            let new = Missed { run: batch.run(), pods: Vec::new(), newest: None };
            let run = self.runs.entry(batch.key()).or_insert(new);
            run.pods.push(batch.pod.metadata.name.to_string());
            run.newest = run.newest.max(batch.pod.metadata.creation_timestamp.0);
        }
    }

    fn was_missed(&self, batch: &BatchPod<'_>, facts: &Facts<'_>) -> bool {
        let was_seen = batch.is_patched || batch.pod.annotation(keys::AUDIT).is_some();
        if was_seen || !batch.is_reached || !facts.has_config() || !batch.replay.decision.selection.is_enabled {
            return false;
        }
        let decision = facts.decide(batch.replay.pod, batch.replay.namespace).decision;
        let takes_turns = decision
            .placement
            .as_ref()
            .is_some_and(|own| matches!(own.choice.asked, Strategy::Balance | Strategy::Rotate));
        let (additions, pool) = (&decision.change.additions, batch.replay.pool().rules);
        let has_rules = pool.is_some_and(|pool| !pool.own.required.is_empty() || !pool.own.preferred.is_empty());
        if decision.outcome != Outcome::Patched {
            return false;
        }
        if !facts.install.has_view || !takes_turns || has_rules || !additions.tolerations.is_empty() {
            return true;
        }
        // All that it would get is a zone, and the webhook gives none while it knows of only one. So what counts is
        // what it knew then. Only an install with pins is sure to read NodePools.
        let created = batch.pod.metadata.creation_timestamp.0.unwrap_or(facts.now);
        let was_known = |own: &&ZoneCapacity| {
            own.nodes > 0 && self.zones_since.get(&*own.zone).is_some_and(|since| *since < Some(created))
                || own.grows() && facts.install.has_pins
        };
        decision.capacity().is_some_and(|capacity| capacity.zones.iter().filter(was_known).count() > 1)
    }

    pub fn finish(self) -> Vec<Missed> {
        self.runs.into_values().collect()
    }
}
