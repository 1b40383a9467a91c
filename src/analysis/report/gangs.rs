//! Runs that should share a zone, and are in several.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::run::{BatchPod, Run, is_zone};
use crate::config::{Mode, Strategy};
use crate::model::labels::keys;
use crate::placement::{Outcome, Record};

#[derive(Debug, Serialize)]
pub struct SplitGang {
    #[serde(flatten)]
    pub run: Run,
    /// Pods per zone.
    pub zones: BTreeMap<String, u64>,
    pub patched: bool,
    /// The pools that chose its pods' zones. Without the cluster view, each chooses its own home.
    pub pools: BTreeSet<String>,
    /// Whether zonespread has had a say in it, or should have.
    #[serde(skip)]
    pub(super) is_enforced: bool,
    #[serde(skip)]
    pub(super) is_audited: bool,
}

#[derive(Default)]
pub struct Gangs(BTreeMap<u64, SplitGang>);

impl Gangs {
    /// A gang that is spread on purpose is not split.
    pub fn add(&mut self, batch: &BatchPod<'_>) {
        let name = batch.replay.governing_pool();
        let pool = batch.replay.config.snapshot.pool(name);
        let by_pool = pool.is_none_or(|pool| pool.gang_strategy == Strategy::Colocate);
        let is_colocate = |strategy: &str| strategy.trim().eq_ignore_ascii_case(Strategy::Colocate.into());
        let asked = batch.pod.annotation(keys::STRATEGY).map_or(batch.workload.is_gang() && by_pool, is_colocate);
        let belongs_together = asked || Record::of(batch.pod).is_some_and(|record| is_colocate(&record.strategy));
        let Some(zone) = batch.zone().filter(|zone| belongs_together && is_zone(zone)) else { return };
        let gang = self.0.entry(batch.workload.run).or_insert_with(|| SplitGang {
            run: batch.run(),
            zones: BTreeMap::new(),
            patched: true,
            pools: BTreeSet::new(),
            is_enforced: false,
            is_audited: false,
        });
        *gang.zones.entry(zone.into()).or_default() += 1;
        gang.patched &= batch.is_patched;
        gang.pools.insert(name.into());
        gang.is_enforced |= batch.is_patched || pool.is_none_or(|pool| pool.mode == Mode::Enforce);
        gang.is_audited |= batch.replay.decision.outcome == Outcome::Audited;
    }

    pub fn split(self) -> Vec<SplitGang> {
        let mut split = Vec::from_iter(self.0.into_values().filter(|gang| gang.zones.len() > 1));
        split.sort_by(|a, b| a.run.cmp(&b.run));
        split
    }
}
