//! The signal `podsNotStarting`. Runs vote, not pods: one broken Job of a thousand pods is one piece of evidence.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::history::window_seconds;
use super::{History, Overruled, Verdict, fisher};
use crate::config::{AutoCordon, Signal};
use crate::view::{Census, Phase, PodInfo};

/// Every zone is judged all day, so chance alone would meet a higher limit.
const SIGNIFICANCE: f64 = 1e-4;

/// The pods that have a vote in one zone.
#[derive(Default)]
struct Witnesses<'c> {
    stuck: Vec<&'c PodInfo>,
    started: Vec<&'c PodInfo>,
}

/// Each run has one vote in each zone. The vote is bad if any of the run's pods is stuck there.
#[derive(Default)]
struct Votes {
    bad: usize,
    all: usize,
}

impl Votes {
    fn and(self, witnesses: &Witnesses<'_>, counts: impl Fn(&PodInfo) -> bool) -> Self {
        let runs_of =
            |pods: &[&PodInfo]| HashSet::from_iter(pods.iter().filter(|pod| counts(pod)).map(|pod| pod.voter));
        let bad = runs_of(&witnesses.stuck);
        Self { bad: self.bad + bad.len(), all: self.all + bad.union(&runs_of(&witnesses.started)).count() }
    }
}

/// How long a deleted pod must have waited for its sandbox to count as stuck. By default this is one minute. It is less
/// than `after`, since some owners give up sooner: Airflow does after two minutes.
fn fair_wait_seconds(settings: &AutoCordon) -> i64 {
    (settings.after.as_secs() / 5).max(1)
}

pub fn judge(
    census: &Census,
    history: &History,
    settings: &AutoCordon,
    overruled: &Overruled,
    now: Timestamp,
) -> Vec<Verdict> {
    let witnesses = witnesses(census, settings, overruled, now);
    witnesses.iter().map(|(zone, own)| judge_zone(zone, own, &witnesses, history, settings)).collect()
}

type ByZone<'c> = BTreeMap<&'c Arc<str>, Witnesses<'c>>;

fn witnesses<'c>(census: &'c Census, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> ByZone<'c> {
    let now = now.as_second();
    // Each pod comes with whether it has waited long enough to count as stuck.
    let present = census.pods().map(|pod| (pod, now - pod.bound >= settings.after.as_secs()));
    let departed = census.departed().map(|(pod, left)| (pod, left - pod.bound >= fair_wait_seconds(settings)));
    let (zones_for, mut shape_has_choice) = (census.zones_for(), HashMap::default());

    let mut witnesses = ByZone::new();
    witnesses.extend(census.nodes().map(|(zone, ..)| (zone, Witnesses::default())));
    for (pod, has_waited) in present.chain(departed).filter(|(pod, _)| now - pod.bound <= window_seconds(settings)) {
        let is_stuck = match pod.phase {
            Phase::Starting { has_sandbox: Some(false) } if has_waited => true,
            Phase::Running | Phase::Starting { has_sandbox: Some(true) } => false,
            _ => continue,
        };
        let Some(zone) = pod.voter.and(pod.node).and_then(|node| census.zone_of(node)) else { continue };
        if overruled.get(&**zone).is_some_and(|deleted| pod.bound <= deleted.as_second()) {
            continue;
        }
        if *shape_has_choice.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| zones_for(&pod.shape).len() > 1) {
            let own = witnesses.entry(zone).or_default();
            if is_stuck { &mut own.stuck } else { &mut own.started }.push(pod);
        }
    }
    witnesses
}

fn judge_zone(
    zone: &Arc<str>,
    own: &Witnesses<'_>,
    all: &ByZone<'_>,
    history: &History,
    settings: &AutoCordon,
) -> Verdict {
    // A cordon sends patched pods away, and leaves the zone with the others. If the others often get stuck everywhere,
    // the zone would look worse because of its cordon. So it is compared only with pods that could have come to it.
    let cordoned = history.cordoned.get(&**zone).map(Vec::as_slice).unwrap_or_default();
    let was_kept_out = |pod: &PodInfo| {
        cordoned.iter().any(|period| period.contains(pod.created))
            && pod.batch.as_ref().is_some_and(|batch| batch.is_patched)
    };
    let here = Votes::default().and(own, |_| true);
    let others = all.iter().filter(|(other, _)| **other != zone);
    let elsewhere = others.fold(Votes::default(), |votes, (_, theirs)| votes.and(theirs, |pod| !was_kept_out(pod)));
    let nodes = HashSet::from_iter(own.stuck.iter().map(|pod| pod.node)).len();
    let namespaces = HashSet::from_iter(own.stuck.iter().map(|pod| &pod.namespace)).len();

    let stands_out = here.bad * 2 >= here.all
        && elsewhere.bad * 5 <= elsewhere.all
        && nodes >= 2
        && namespaces >= settings.min_namespaces;
    let p =
        stands_out.then(|| fisher::at_least(here.bad, here.all, here.bad + elsewhere.bad, here.all + elsewhere.all));
    let spread = if here.bad > 0 { format!(" (nodes: {nodes}, namespaces: {namespaces})") } else { String::new() };
    let chance = p.map(|p| format!("; p = {p:.0e}")).unwrap_or_default();
    Verdict {
        zone: zone.clone(),
        signal: Signal::PodsNotStarting,
        is_sick: p.is_some_and(|p| p < SIGNIFICANCE),
        evidence: format!(
            "{} of {} runs have a pod with no sandbox{spread}, against {} of {} elsewhere{chance}",
            here.bad, here.all, elsewhere.bad, elsewhere.all
        ),
    }
}
