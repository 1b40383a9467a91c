//! Places pods one at a time, as kube-scheduler does: filter a sample of the nodes, score it, take the best.

use std::collections::HashMap;

use super::counts::{Counts, Tally};
use super::ids::Id;
use super::room::Room;
use super::rules::{Plan, Spread};
use super::scores::{Candidate, Scorer};
use super::world::{Load, World};

/// The scheduler never settles for fewer nodes that fit than this.
const MIN_SAMPLE: usize = 100;

/// One run: the state of the cluster as it fills up.
pub struct Scheduler<'w> {
    world: &'w World<'w>,
    /// Only the first so many nodes exist.
    reach: usize,
    sample: usize,
    pub room: Room<'w>,
    counts: Counts<'w>,
    /// Where the last search stopped, and the next starts.
    cursor: usize,
    placed: u64,
    /// For each node, a request and its score there, which is `None` if it does not fit. Pods come in runs of one size.
    last_fit: Vec<Option<(Id, Option<u32>)>>,
    /// For pods alike that found no node, the count of `placed` up to which a second search would find none either.
    refused: HashMap<(Id, Id, u64), u64>,
    candidates: Vec<Candidate>,
    /// For each hard constraint of the pod in hand, its counts and the most that a domain may hold.
    hard: Vec<(Tally, u32)>,
    scorer: Scorer,
}

impl<'w> Scheduler<'w> {
    /// A cluster of the first `reach` nodes, with the pods that stay. `percentage` is `percentageOfNodesToScore`.
    pub fn new(world: &'w World<'w>, reach: usize, percentage: u8) -> Self {
        let mut scheduler = Self {
            world,
            reach,
            sample: sample_size(reach, percentage),
            room: Room::empty(&world.compiler.matcher.nodes),
            counts: Counts::new(&world.compiler, reach),
            cursor: 0,
            placed: 0,
            last_fit: vec![None; reach],
            refused: HashMap::new(),
            candidates: Vec::new(),
            hard: Vec::new(),
            scorer: Scorer::default(),
        };
        world.fixed.iter().filter(|(_, node)| *node < reach).for_each(|(load, node)| scheduler.bind(*load, *node));
        scheduler
    }

    pub fn bind(&mut self, load: Load, node: usize) {
        self.room.take(node, &self.world.requests[load.request]);
        self.counts.add(self.selectors(load), node);
        self.last_fit[node] = None;
        self.placed += 1;
    }

    /// Binds the pod to the node if it passes every filter there.
    pub fn place_on(&mut self, plan: Id, load: Load, node: usize) -> bool {
        let plan = &self.world.compiler.plans[plan];
        self.prepare(plan, load);
        let fits = node < self.reach
            && self.world.compiler.sets[plan.allowed].contains(node)
            && self.fit(node, load.request).is_some()
            && self.violated(plan, node).is_none();
        if fits {
            self.bind(load, node);
        }
        fits
    }

    /// Binds the pod to the best node that it fits.
    pub fn place(&mut self, plan_id: Id, load: Load) -> Option<usize> {
        let compiler = &self.world.compiler;
        let (plan, start, mut has_room) = (&compiler.plans[plan_id], self.cursor, false);
        let counted_by = plan.hard.iter().map(|spread| self.selectors(load).contains(&spread.rule.selector));
        let alike = (plan_id, load.request, counted_by.fold(0, |bits, is_counted| bits << 1 | u64::from(is_counted)));
        if self.refused.get(&alike).is_some_and(|until| self.placed <= *until) {
            return None;
        }
        let allowed = &compiler.sets[plan.allowed];
        self.prepare(plan, load);
        self.candidates.clear();
        'search: for range in [start..self.reach, 0..start] {
            for node in range.filter(|node| allowed.contains(*node)) {
                let Some(score) = self.fit(node, load.request) else { continue };
                has_room = true;
                if self.violated(plan, node).is_none() {
                    self.candidates.push(Candidate { node, score });
                    if self.candidates.len() == self.sample {
                        self.cursor = (node + 1) % self.reach;
                        break 'search;
                    }
                }
            }
        }
        if self.candidates.is_empty() {
            // Room only shrinks, whereas any pod that is placed may change a skew.
            self.refused.insert(alike, if has_room { self.placed } else { u64::MAX });
        }
        let node = self.scorer.best(compiler, &self.counts, plan, &mut self.candidates, self.placed)?;
        self.bind(load, node);
        Some(node)
    }

    /// The hard constraint that keeps the pod off the node.
    pub fn spread_against(&mut self, plan: &'w Plan, load: Load, node: usize) -> Option<&'w Spread> {
        self.prepare(plan, load);
        self.violated(plan, node)
    }

    fn selectors(&self, load: Load) -> &'w [Id] {
        load.identity.map_or(&[], |identity| &self.world.counted_by[identity])
    }

    fn prepare(&mut self, plan: &Plan, load: Load) {
        let selectors = self.selectors(load);
        self.hard.resize_with(self.hard.len().max(plan.hard.len()), Default::default);
        for (spread, (tally, limit)) in plan.hard.iter().zip(&mut self.hard) {
            self.counts.lay_out(spread, tally);
            *limit = self.counts.limit(spread, selectors.contains(&spread.rule.selector));
        }
    }

    fn violated<'p>(&self, plan: &'p Plan, node: usize) -> Option<&'p Spread> {
        let columns = &self.world.compiler.matcher.columns;
        let is_over = |(spread, (tally, limit)): &(&Spread, &(Tally, u32))| {
            columns[spread.rule.column].of_node[node].is_none_or(|domain| tally.pods_in(domain) > *limit)
        };
        plan.hard.iter().zip(&self.hard).find(is_over).map(|(spread, _)| spread)
    }

    #[inline]
    fn fit(&mut self, node: usize, id: Id) -> Option<u32> {
        match self.last_fit[node] {
            Some((request, score)) if request == id => score,
            _ => {
                let request = &self.world.requests[id];
                let score = self.room.lack(node, request).is_none().then(|| self.room.score(node, request));
                self.last_fit[node] = Some((id, score));
                score
            }
        }
    }
}

/// How many fitting nodes the scheduler finds before it stops looking. `percentage` is `percentageOfNodesToScore`.
///
/// By default half of a small cluster, less a point for each 125 nodes, down to a twentieth.
pub fn sample_size(nodes: usize, percentage: u8) -> usize {
    let percentage = if percentage == 0 { 50_usize.saturating_sub(nodes / 125).max(5) } else { percentage.into() };
    (nodes * percentage / 100).max(MIN_SAMPLE)
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_less_of_a_larger_cluster() {
        assert_eq!([30, 300, 4000, 40_000].map(|nodes| super::sample_size(nodes, 0)), [100, 144, 720, 2000]);
        assert_eq!(super::sample_size(4000, 100), 4000);
    }
}
