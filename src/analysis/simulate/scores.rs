//! Ranks the nodes that a pod fits, with the weights of kube-scheduler's default profile.

use xxhash_rust::xxh64::xxh64;

use super::counts::{Counts, Tally};
use super::rules::{Compiler, Plan};

const TAINTS_WEIGHT: u32 = 3;
const PREFERENCES_WEIGHT: u32 = 2;
const SPREAD_WEIGHT: u32 = 2;
const BEST: u32 = 100;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub node: usize,
    pub score: u32,
}

/// Buffers that are reused from pod to pod.
#[derive(Default)]
pub struct Scorer {
    raw: Vec<u32>,
    /// `None` for a node that lacks a topology key.
    crowding: Vec<Option<f64>>,
    tally: Tally,
    /// For each domain, the last round in which a candidate was in it.
    seen: Vec<u64>,
    round: u64,
}

impl Scorer {
    /// The candidates come with their scores for resources. The real scheduler breaks ties at random; `seed` does here.
    pub fn best(
        &mut self,
        compiler: &Compiler<'_>,
        counts: &Counts<'_>,
        plan: &Plan,
        candidates: &mut [Candidate],
        seed: u64,
    ) -> Option<usize> {
        if !plan.preferences.is_empty() {
            self.raw.clear();
            self.raw.resize(candidates.len(), 0);
            for (weight, set) in &plan.preferences {
                let (nodes, each) = (&compiler.sets[*set], self.raw.iter_mut().zip(&*candidates));
                each.for_each(|(sum, candidate)| *sum += weight * u32::from(nodes.contains(candidate.node)));
            }
            self.add_normalized(candidates, |share| PREFERENCES_WEIGHT * share);
        }
        let (nodes, dislikes) =
            (&compiler.matcher.nodes, &compiler.matcher.taint_filters[plan.rules.taint_filter].dislikes);
        if !dislikes.is_empty() {
            self.raw.clear();
            self.raw.extend(candidates.iter().map(|candidate| dislikes[nodes.taints_of[candidate.node]]));
            self.add_normalized(candidates, |share| TAINTS_WEIGHT * (BEST - share));
        }
        if !plan.soft.is_empty() {
            self.add_spread(compiler, counts, plan, candidates);
        }

        let top = candidates.iter().map(|candidate| candidate.score).max()?;
        let mut tied = candidates.iter().filter(|candidate| candidate.score == top);
        let chosen = xxh64(&seed.to_le_bytes(), 0) % tied.clone().count() as u64;
        tied.nth(chosen as usize).map(|candidate| candidate.node)
    }

    /// Scores each raw value by its percentage of the largest.
    fn add_normalized(&self, candidates: &mut [Candidate], score: impl Fn(u32) -> u32) {
        let Some(largest) = self.raw.iter().copied().max().filter(|largest| *largest > 0) else { return };
        for (candidate, raw) in candidates.iter_mut().zip(&self.raw) {
            candidate.score += score(percent(f64::from(*raw), f64::from(largest)));
        }
    }

    /// A pod in a domain weighs more the more domains there are. Only ratios count, so the pull fades as counts grow.
    fn add_spread(&mut self, compiler: &Compiler<'_>, counts: &Counts<'_>, plan: &Plan, candidates: &mut [Candidate]) {
        let columns = || plan.soft.iter().map(|spread| &compiler.matcher.columns[spread.rule.column]);
        self.crowding.clear();
        self.crowding.resize(candidates.len(), Some(0.0));
        for column in columns() {
            let each = self.crowding.iter_mut().zip(&*candidates);
            each.filter(|(_, candidate)| column.of_node[candidate.node].is_none()).for_each(|(sum, _)| *sum = None);
        }

        for (spread, column) in plan.soft.iter().zip(columns()) {
            self.round += 1;
            self.seen.resize(self.seen.len().max(column.values.len()), 0);
            let domains = (candidates.iter().zip(&self.crowding))
                .filter_map(|(candidate, sum)| sum.and(column.of_node[candidate.node]))
                .filter(|domain| std::mem::replace(&mut self.seen[*domain as usize], self.round) != self.round);
            let (weight, slack) = (((domains.count() + 2) as f64).ln(), f64::from(spread.rule.max_skew - 1));
            counts.lay_out(spread, &mut self.tally);
            for (sum, candidate) in self.crowding.iter_mut().zip(&*candidates) {
                if let (Some(sum), Some(domain)) = (sum, column.of_node[candidate.node]) {
                    *sum += f64::from(self.tally.pods_in(domain)) * weight + slack;
                }
            }
        }

        // Not `f64::round`, which is a library call on x86-64.
        let rounded = |sum: f64| (sum + 0.5) as u32;
        let sums = self.crowding.iter().flatten().map(|sum| rounded(*sum));
        let (least, most) = sums.fold((u32::MAX, 0), |(least, most), sum| (least.min(sum), most.max(sum)));
        for (candidate, sum) in candidates.iter_mut().zip(&self.crowding) {
            candidate.score += match sum {
                None => 0,
                Some(_) if most == 0 => SPREAD_WEIGHT * BEST,
                Some(sum) => SPREAD_WEIGHT * percent(f64::from(most - rounded(*sum) + least), f64::from(most)),
            };
        }
    }
}

/// Rounded down. It is exact for whole numbers of this size, and faster than dividing integers.
fn percent(part: f64, whole: f64) -> u32 {
    (part * f64::from(BEST) / whole) as u32
}
