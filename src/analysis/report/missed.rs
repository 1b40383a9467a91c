//! Pods that have no record, although the webhook would have changed them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::facts::Facts;
use super::run::{BatchPod, Run, RunKey};
use crate::health::{Misses, growing_zones};
use crate::model::labels::keys;
use crate::view::Census;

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
    misses: Misses<'a>,
}

impl<'a> MissedPods<'a> {
    pub fn new(facts: &Facts<'a>, census: Option<&'a Census>) -> Self {
        let config = &facts.config.snapshot;
        let misses = match facts.webhooks_view().zip(census) {
            Some((view, census)) => {
                Misses::new(config, census, move |pool| growing_zones(view, config, pool), facts.now)
            }
            None => Misses::without_view(config, facts.now),
        };
        Self { runs: BTreeMap::new(), misses }
    }

    /// Keeps the pod if it was missed.
    pub fn add(&mut self, batch: &BatchPod<'_>, facts: &Facts<'_>) {
        let was_seen = batch.is_patched || batch.pod.annotation(keys::AUDIT).is_some();
        if was_seen || !facts.has_config() || !batch.replay.decision.selection.is_enabled {
            return;
        }
        let namespace = |name: &str| batch.is_reached.then(|| facts.config.namespace(name));
        if self.misses.pool_of(&facts.observe(batch.pod), namespace).is_some() {
            let new = Missed { run: batch.run(), pods: Vec::new(), newest: None };
            let run = self.runs.entry(batch.key()).or_insert(new);
            run.pods.push(batch.pod.metadata.name.to_string());
            run.newest = run.newest.max(batch.pod.metadata.creation_timestamp.0);
        }
    }

    pub fn finish(self) -> Vec<Missed> {
        self.runs.into_values().collect()
    }
}
