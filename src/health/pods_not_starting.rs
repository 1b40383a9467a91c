//! The signal `podsNotStarting`. Runs vote, not pods: one broken Job of a thousand pods is one piece of evidence.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::history::window_seconds;
use super::{History, Overruled, Verdict, fisher};
use crate::config::{AutoCordon, Signal};
use crate::view::{Census, Phase, PodInfo};

/// Every zone is judged all day, so chance alone would meet a higher limit.
const SIGNIFICANCE: f64 = 1e-4;

/// A pod that has a vote.
struct Witness<'c> {
    pod: &'c PodInfo,
    zone: &'c Arc<str>,
    run: u64,
    is_stuck: bool,
}

/// Each run has one vote in each zone. The vote is bad if any of the run's pods is stuck there.
struct Votes {
    bad: usize,
    all: usize,
}

impl Votes {
    fn of<'c>(witnesses: impl Iterator<Item = &'c Witness<'c>>) -> Self {
        let mut is_bad = HashMap::<_, bool>::default();
        for witness in witnesses {
            *is_bad.entry((witness.zone, witness.run)).or_default() |= witness.is_stuck;
        }
        Self { bad: is_bad.values().filter(|is_bad| **is_bad).count(), all: is_bad.len() }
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
    let zones: BTreeSet<_> = census.nodes().map(|(zone, ..)| zone).collect();
    zones.into_iter().map(|zone| judge_zone(zone, &witnesses, history, settings)).collect()
}

fn witnesses<'c>(census: &'c Census, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> Vec<Witness<'c>> {
    let now = now.as_second();
    // Each pod comes with whether it has waited long enough to count as stuck.
    let present = census.pods().map(|pod| (pod, now - pod.bound >= settings.after.as_secs()));
    let departed = census.departed().map(|(pod, left)| (pod, left - pod.bound >= fair_wait_seconds(settings)));
    let (zones_for, mut shape_has_choice) = (census.zones_for(), HashMap::default());

    let mut witnesses = Vec::new();
    for (pod, has_waited) in present.chain(departed).filter(|(pod, _)| now - pod.bound <= window_seconds(settings)) {
        let is_stuck = match pod.phase {
            Phase::Starting { has_sandbox: Some(false) } if has_waited => true,
            Phase::Running | Phase::Starting { has_sandbox: Some(true) } => false,
            _ => continue,
        };
        let (Some(run), Some(zone)) = (pod.voter, pod.node.and_then(|node| census.zone_of(node))) else { continue };
        if overruled.get(&**zone).is_some_and(|deleted| pod.bound <= deleted.as_second()) {
            continue;
        }
        if *shape_has_choice.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| zones_for(&pod.shape).len() > 1) {
            witnesses.push(Witness { pod, zone, run, is_stuck });
        }
    }
    witnesses
}

fn judge_zone(zone: &Arc<str>, witnesses: &[Witness<'_>], history: &History, settings: &AutoCordon) -> Verdict {
    // A cordon sends patched pods away, and leaves the zone with the others. If the others often get stuck everywhere,
    // the zone would look worse because of its cordon. So it is compared only with pods that could have come to it.
    let cordoned = history.cordoned.get(&**zone).map(Vec::as_slice).unwrap_or_default();
    let was_kept_out = |pod: &PodInfo| {
        cordoned.iter().any(|period| period.contains(pod.created))
            && pod.batch.as_ref().is_some_and(|batch| batch.is_patched)
    };
    let own = witnesses.iter().filter(|witness| witness.zone == zone);
    let here = Votes::of(own.clone());
    let elsewhere = Votes::of(witnesses.iter().filter(|witness| witness.zone != zone && !was_kept_out(witness.pod)));
    let stuck = own.filter(|witness| witness.is_stuck).map(|witness| witness.pod);
    let nodes = HashSet::from_iter(stuck.clone().map(|pod| pod.node)).len();
    let namespaces = HashSet::from_iter(stuck.map(|pod| &pod.namespace)).len();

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
