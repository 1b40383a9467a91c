//! Places pods one at a time, as kube-scheduler does: filter a sample of the nodes, score it, take the best.

use std::collections::HashMap;
use std::ops::Range;

use super::counts::{Counts, Tally};
use super::fits::Fits;
use super::ids::{BLOCK, Block, Id, bit, nodes_in};
use super::room::Room;
use super::rules::{Plan, Spread};
use super::scores::{self, Candidates};
use super::world::{Load, World};

/// The scheduler never settles for fewer nodes that fit than this.
const MIN_SAMPLE: usize = 100;

/// One run: the state of the cluster as it fills up. Its world may gain plans meanwhile.
pub struct Scheduler<'a> {
    /// Only the first so many nodes exist.
    reach: usize,
    sample_size: usize,
    pub room: Room<'a>,
    fits: Fits,
    counts: Counts,
    /// Where the last search stopped, and the next starts.
    cursor: usize,
    placed: u64,
    /// For pods alike that found no node, the count of `placed` up to which a second search would find none either.
    refused: HashMap<(Id, Id, Option<Id>), u64>,
}

impl<'a> Scheduler<'a> {
    /// A cluster of the first `reach` nodes, with the pods that stay. `percentage` is `percentageOfNodesToScore`.
    pub fn new(world: &World<'a>, reach: usize, percentage: u8) -> Self {
        let mut scheduler = Self {
            reach,
            sample_size: sample_size(reach, percentage),
            room: Room::empty(&world.compiler.matcher.nodes),
            fits: Fits::new(reach),
            counts: Counts::default(),
            cursor: 0,
            placed: 0,
            refused: HashMap::new(),
        };
        scheduler.counts.catch_up(&world.compiler, reach);
        for (load, node) in world.fixed.iter().filter(|(_, node)| *node < reach) {
            scheduler.bind(world, *load, *node);
        }
        scheduler
    }

    pub fn bind(&mut self, world: &World<'_>, load: Load, node: usize) {
        self.room.take(node, &world.requests[load.request]);
        self.fits.forget(node);
        load.identity.into_iter().for_each(|identity| self.counts.add(&world.compiler, identity, node));
        self.placed += 1;
    }

    /// Binds the pod to the node if it passes every filter there.
    pub fn place_on(&mut self, world: &World<'_>, plan: Id, load: Load, node: usize) -> bool {
        let plan = &world.compiler.plans[plan];
        let fits = node < self.reach
            && world.compiler.sets[plan.allowed].contains(node)
            && self.room.lack(node, &world.requests[load.request]).is_none()
            && self.spread_against(world, plan, load, node).is_none();
        if fits {
            self.bind(world, load, node);
        }
        fits
    }

    /// Binds the pod to the best node that it fits.
    pub fn place(&mut self, world: &World<'_>, plan_id: Id, load: Load) -> Option<usize> {
        let (compiler, plan) = (&world.compiler, &world.compiler.plans[plan_id]);
        self.counts.catch_up(compiler, self.reach);
        let alike = (plan_id, load.request, load.identity.filter(|_| !plan.hard.is_empty()));
        if self.refused.get(&alike).is_some_and(|until| self.placed <= *until) {
            return None;
        }
        let (allowed, request) =
            (compiler.sets[plan.allowed].as_slice(), (load.request, &world.requests[load.request]));
        let limits = Vec::from_iter(limits(&self.counts, world, plan, load));
        let (mut sample, mut wanted, mut has_room) = (Vec::new(), self.sample_size, false);
        for (index, block) in blocks(self.cursor..self.reach).chain(blocks(0..self.cursor)) {
            let fit = self.fits.get(&self.room, request, index, block & allowed[index]);
            let roomy = block & allowed[index] & fit.has_room;
            if roomy == 0 {
                continue;
            }
            has_room = true;
            let mut nodes = limits.iter().fold(roomy, |nodes, (tally, limit)| tally.within(*limit, index, nodes));
            let count = nodes.count_ones() as usize;
            if let Some(last) = (count >= wanted).then(|| nodes_in(index, nodes).nth(wanted - 1)).flatten() {
                nodes &= bit(last) | (bit(last) - 1);
                self.cursor = (last + 1) % self.reach;
            }
            sample.extend((count > 0).then_some(Candidates { index, nodes, score_bits: fit.score_bits }));
            wanted = wanted.saturating_sub(count);
            if wanted == 0 {
                break;
            }
        }
        if sample.is_empty() {
            // Room only shrinks, whereas any pod that is placed may change a skew.
            self.refused.insert(alike, if has_room { self.placed } else { u64::MAX });
        }
        let node = scores::best(compiler, &self.counts, plan, &sample, self.placed)?;
        self.bind(world, load, node);
        Some(node)
    }

    /// The hard constraint that keeps the pod off the node.
    pub fn spread_against<'p>(&self, world: &World<'_>, plan: &'p Plan, load: Load, node: usize) -> Option<&'p Spread> {
        let mut limits = limits(&self.counts, world, plan, load);
        plan.hard.get(limits.position(|(tally, limit)| tally.within(limit, node / BLOCK, bit(node)) == 0)?)
    }
}

/// For each of a pod's hard constraints, its counts and the most that a domain may hold.
fn limits<'c>(
    counts: &'c Counts,
    world: &'c World<'_>,
    plan: &'c Plan,
    load: Load,
) -> impl Iterator<Item = (Tally<'c>, u32)> {
    let compiler = &world.compiler;
    let counted_by = load.identity.map_or(&[][..], |identity| &compiler.selectors.counted_by[identity]);
    plan.hard.iter().map(move |spread| {
        (counts.tally(compiler, spread), counts.limit(compiler, spread, counted_by.contains(&spread.rule.selector)))
    })
}

/// A range of nodes, as blocks with their indices.
fn blocks(nodes: Range<usize>) -> impl Iterator<Item = (usize, Block)> {
    (nodes.start / BLOCK..nodes.end.div_ceil(BLOCK)).map(move |index| {
        let below = |node: usize| {
            if node / BLOCK > index {
                Block::MAX
            } else if node / BLOCK == index {
                bit(node) - 1
            } else {
                0
            }
        };
        (index, below(nodes.end) & !below(nodes.start))
    })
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
