//! The counters' labels, and the series that are created at zero.
//!
//! A series that appears with its first burst shows no `increase()`, so a query would miss the burst.

use std::fmt;

use prometheus_client::encoding::{EncodeLabelSet, LabelSetEncoder};
use strum::VariantArray;

use crate::config::{Mode, Snapshot, Strategy, UNPOOLED};
use crate::placement::{Note, Outcome, Skip};

/// Past this many pools, only the commonest workloads get series ahead of time: each pool would add about 200.
const MOST_POOLS_IN_FULL: usize = 25;

/// Adds `dry_run="true"` for a dry run, and nothing otherwise, so that the series of real pods keep their identity.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct OfReview<L> {
    pub labels: L,
    pub dry_run: bool,
}

impl<L> OfReview<L> {
    pub fn real(labels: L) -> Self {
        Self { labels, dry_run: false }
    }
}

impl<L: EncodeLabelSet> EncodeLabelSet for OfReview<L> {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        self.labels.encode(encoder)?;
        if self.dry_run { [("dry_run", "true")].encode(encoder) } else { Ok(()) }
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub struct Decided {
    pub pool: String,
    pub workload: String,
    pub outcome: &'static str,
    pub reason: &'static str,
}

/// The decisions that a rollout under this config is watched for.
pub fn expected(config: &Snapshot, has_pins: bool) -> Vec<Decided> {
    let skipped = |why: Skip| (Outcome::Skipped(why), <&str>::from(why));
    let mut all = Vec::new();
    let mut add = |pool: &str, workload: &str, (outcome, reason): (Outcome, &'static str)| {
        all.push(Decided { pool: pool.into(), workload: workload.into(), outcome: outcome.into(), reason });
    };
    Skip::VARIANTS.iter().for_each(|why| add("", "", skipped(*why)));

    let rules = config.workloads.iter().map(|rule| (rule.name.as_str(), rule.gang)).chain([("flagged", false)]);
    let is_small = config.pools.len() <= MOST_POOLS_IN_FULL;
    let workloads = Vec::from_iter(rules.filter(|(name, _)| is_small || *name == "job"));
    for name in config.pools.keys().map(String::as_str).chain([config.default_pool.as_str(), UNPOOLED]) {
        let Some(pool) = config.pool(name) else { continue };
        // `patched` in any mode: the first burst comes with the edit that enforces, before the next scrape.
        let outcomes = [Some(Outcome::Patched), (pool.mode == Mode::Audit).then_some(Outcome::Audited)];
        for &(workload, is_gang) in &workloads {
            let strategy = if is_gang { pool.gang_strategy } else { pool.strategy_under(has_pins) };
            for outcome in outcomes.into_iter().flatten() {
                let when_blind = (strategy == Strategy::Balance).then(|| Strategy::Rotate.into());
                for reason in
                    [strategy.into(), Note::ZonesUnknown.into(), Note::SingleZone.into()].into_iter().chain(when_blind)
                {
                    add(name, workload, (outcome, reason));
                }
            }
            for why in [Skip::NotFlagged, Skip::OutsideRollout] {
                add(name, workload, skipped(why));
            }
        }
    }
    all
}
