//! The signal `podsNotStarting`. Runs vote, not pods: one broken Job of a thousand pods is one piece of evidence.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::{Overruled, Verdict, fisher};
use crate::config::{AutoCordon, Signal};
use crate::view::{Census, Key, Phase};

/// Every zone is judged all day, so chance alone meets any milder bound.
const SIGNIFICANCE: f64 = 1e-4;
/// How many times `after` a pod that started speaks for its zone.
const WINDOW: i64 = 4;

#[derive(Default)]
struct Ballots<'c> {
    /// Whether each run has a pod that is stuck here.
    votes: HashMap<u64, bool>,
    /// Those of the stuck pods.
    nodes: HashSet<Key>,
    namespaces: HashSet<&'c str>,
}

impl Ballots<'_> {
    fn count(&self) -> (usize, usize) {
        (self.votes.values().filter(|is_bad| **is_bad).count(), self.votes.len())
    }
}

pub fn judge(census: &Census, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> Vec<Verdict> {
    let mut zones: BTreeMap<_, Ballots<'_>> = census.nodes().map(|(zone, ..)| (zone, Ballots::default())).collect();
    let (zones_for, mut has_choice) = (census.zones_for(), HashMap::default());
    let after = settings.after.as_secs();
    for pod in census.pods().chain(
        census.departed().map(|(pod, _)| pod).filter(|pod| pod.phase != Phase::Starting { has_sandbox: Some(false) }),
    ) {
        let age = now.as_second() - pod.bound;
        let is_bad = match pod.phase {
            Phase::Starting { has_sandbox: Some(false) } if age >= after => true,
            Phase::Running | Phase::Starting { has_sandbox: Some(true) } if age <= after.saturating_mul(WINDOW) => {
                false
            }
            _ => continue,
        };
        let Some(((voter, node), zone)) = pod.voter.zip(pod.node).zip(pod.node.and_then(|node| census.zone_of(node)))
        else {
            continue;
        };
        let is_new = overruled.get(&**zone).is_none_or(|at| pod.bound > at.as_second());
        if !is_new || !*has_choice.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| zones_for(&pod.shape).len() > 1) {
            continue;
        }
        let ballots = zones.entry(zone).or_default();
        *ballots.votes.entry(voter).or_default() |= is_bad;
        if is_bad {
            ballots.nodes.insert(node);
            ballots.namespaces.insert(&pod.namespace);
        }
    }

    let (all_bad, all) = zones.values().map(Ballots::count).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    let verdict = |(zone, ballots): (&Arc<str>, Ballots<'_>)| {
        let (bad, votes) = ballots.count();
        let (bad_elsewhere, elsewhere) = (all_bad - bad, all - votes);
        let (nodes, namespaces) = (ballots.nodes.len(), ballots.namespaces.len());
        let stands_out =
            bad * 2 >= votes && bad_elsewhere * 5 <= elsewhere && nodes >= 2 && namespaces >= settings.min_namespaces;
        let p = stands_out.then(|| fisher::at_least(bad, votes, all_bad, all));
        let spread = if bad > 0 { format!(" (nodes: {nodes}, namespaces: {namespaces})") } else { String::new() };
        let chance = p.map(|p| format!("; p = {p:.0e}")).unwrap_or_default();
        Verdict {
            zone: zone.clone(),
            signal: Signal::PodsNotStarting,
            is_sick: p.is_some_and(|p| p < SIGNIFICANCE),
            evidence: format!(
                "{bad} of {votes} runs have a pod with no sandbox{spread}, against {bad_elsewhere} of {elsewhere} elsewhere{chance}"
            ),
        }
    };
    zones.into_iter().map(verdict).collect()
}
