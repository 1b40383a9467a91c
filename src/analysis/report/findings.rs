//! Gangs that are split, pods that were missed, and patched pods that wait. Pods of one run are reported together.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{BatchPod, Report, is_zone};
use crate::analysis::replay::{Outdated, as_written, replay};
use crate::config::{Config, Strategy};
use crate::model::labels::keys;
use crate::placement::{Outcome, Record};

/// Controllers that are known to replace a pod that is deleted.
const REPLACING: [(&str, &str); 4] =
    [("batch", "Job"), ("apps", "ReplicaSet"), ("apps", "StatefulSet"), ("", "ReplicationController")];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Run {
    pub namespace: String,
    /// Its Job's name or its run labels' values, else its pods' name.
    pub run: String,
    pub workload: String,
    pub pool: String,
}

#[derive(Debug, Serialize)]
pub struct SplitGang {
    #[serde(flatten)]
    pub run: Run,
    /// Pods per zone.
    pub zones: BTreeMap<String, u64>,
    pub patched: bool,
}

#[derive(Debug, Serialize)]
pub struct Missed {
    #[serde(flatten)]
    pub run: Run,
    pub pods: Vec<String>,
    /// When the last of them was created.
    pub newest: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    #[serde(flatten)]
    pub run: Run,
    pub pods: Vec<String>,
    /// Empty if their rules are those that they would get now.
    pub outdated: Vec<Outdated>,
    /// The kind of their controller.
    pub controller: Option<String>,
    pub recreated: Recreated,
    /// What the scheduler said of the first.
    pub scheduler_message: Option<String>,
}

/// Whether a pod would come back if it were deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Recreated {
    Yes,
    No,
    Unknown,
}

/// Runs are told apart by their hash, and sorted by their name.
type Key = (Run, u64);

#[derive(Default)]
pub(super) struct Findings {
    gangs: BTreeMap<u64, SplitGang>,
    missed: BTreeMap<Key, Missed>,
    pending: BTreeMap<(Key, Vec<Outdated>, Option<String>), Pending>,
}

impl Findings {
    pub fn look_at(&mut self, batch: &BatchPod<'_>, config: &Config, is_reached: bool, now: Timestamp) {
        let pod = batch.pod;
        self.count_in_gang(batch, config);
        if batch.is_patched && batch.zone.is_none() {
            self.add_pending(batch, replay(config, &as_written(pod), pod.namespace(), now).outdates(pod));
        } else if !batch.is_patched && is_reached && pod.annotation(keys::AUDIT).is_none() {
            let outcome = replay(config, &as_written(pod), pod.namespace(), now).decision.outcome;
            if outcome == Outcome::Patched {
                let new = Missed { run: run(batch), pods: Vec::new(), newest: None };
                let missed = self.missed.entry((run(batch), batch.workload.run)).or_insert(new);
                missed.pods.push(pod.metadata.name.to_string());
                missed.newest = missed.newest.max(pod.metadata.creation_timestamp.0);
            }
        }
    }

    /// A gang that is spread on purpose is not split.
    fn count_in_gang(&mut self, batch: &BatchPod<'_>, config: &Config) {
        let by_pool = config.snapshot.pool(batch.pool).is_none_or(|pool| pool.gang_strategy == Strategy::Colocate);
        let is_colocate = |strategy: &str| strategy.trim().eq_ignore_ascii_case(Strategy::Colocate.into());
        let asked = batch.pod.annotation(keys::STRATEGY).map_or(batch.workload.gang && by_pool, is_colocate);
        let belongs_together = asked || Record::of(batch.pod).is_some_and(|record| is_colocate(&record.strategy));
        if let Some(zone) = batch.zone.filter(|zone| belongs_together && is_zone(zone)) {
            let new = || SplitGang { run: run(batch), zones: BTreeMap::new(), patched: true };
            let gang = self.gangs.entry(batch.workload.run).or_insert_with(new);
            *gang.zones.entry(zone.into()).or_default() += 1;
            gang.patched &= batch.is_patched;
        }
    }

    fn add_pending(&mut self, batch: &BatchPod<'_>, outdated: Vec<Outdated>) {
        let owner = batch.pod.metadata.controller();
        let recreated = match owner {
            Some(owner) if REPLACING.contains(&(owner.group(), &owner.kind)) => Recreated::Yes,
            Some(_) => Recreated::Unknown,
            None => Recreated::No,
        };
        let controller = owner.map(|owner| owner.kind.to_string());
        let key = ((run(batch), batch.workload.run), outdated.clone(), controller.clone());
        let new =
            Pending { run: run(batch), pods: Vec::new(), outdated, controller, recreated, scheduler_message: None };
        let pending = self.pending.entry(key).or_insert(new);
        pending.pods.push(batch.pod.metadata.name.to_string());
        let refusal = batch.pod.status.scheduled().and_then(|condition| condition.message.if_set());
        pending.scheduler_message = pending.scheduler_message.take().or_else(|| refusal.map(Into::into));
    }

    pub fn into_report(self, report: Report) -> Report {
        let mut split_gangs: Vec<_> = self.gangs.into_values().filter(|gang| gang.zones.len() > 1).collect();
        split_gangs.sort_by(|a, b| a.run.cmp(&b.run));
        let mut pending: Vec<_> = self.pending.into_values().collect();
        pending.sort_by_key(|pending| pending.outdated.is_empty());
        Report { split_gangs, unpatched: self.missed.into_values().collect(), pending, ..report }
    }
}

fn run(BatchPod { pod, workload, pool, .. }: &BatchPod<'_>) -> Run {
    // A uid tells runs apart, but nobody knows a run by it.
    let readable = workload.run_labels().iter().filter(|key| !key.ends_with("uid"));
    let values: Vec<_> = readable.filter_map(|key| pod.label(key)).collect();
    let named =
        ["jobset.sigs.k8s.io/jobset-name", "batch.kubernetes.io/job-name"].into_iter().find_map(|key| pod.label(key));
    let fallback = named.unwrap_or(pod.metadata.stable_name().trim_end_matches('-'));
    Run {
        namespace: pod.namespace().into(),
        run: if values.is_empty() { fallback.into() } else { values.join("/") },
        workload: workload.name().into(),
        pool: (*pool).into(),
    }
}
