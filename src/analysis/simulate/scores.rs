//! Ranks the nodes that a pod fits, with the weights of kube-scheduler's default profile.
//!
//! The sample grows with the cluster, so no step here visits single nodes. They are parted into classes that score
//! alike but for their resources, and each class is a few words of bits.

use xxhash_rust::xxh64::xxh64;

use super::counts::Counts;
use super::ids::{Block, NodeSet, nodes_in};
use super::rules::{Compiler, Plan};

const TAINTS_WEIGHT: u32 = 3;
const PREFERENCES_WEIGHT: u32 = 2;
const SPREAD_WEIGHT: u32 = 2;
const BEST: u32 = 100;

/// The nodes of one block that are in the sample.
#[derive(Clone, Copy)]
pub struct Candidates {
    pub index: usize,
    pub nodes: Block,
    pub score_bits: [Block; 8],
}

#[derive(Clone)]
struct Class {
    /// One block for each of the sample's.
    nodes: Vec<Block>,
    /// The weights of the preferences that they meet.
    preference: u32,
    soft_taints: u32,
    /// `None` for nodes that lack a topology key.
    crowding: Option<f64>,
}

struct Classes<'s> {
    sample: &'s [Candidates],
    all: Vec<Class>,
}

/// The real scheduler breaks ties at random; `seed` does here.
pub fn best(compiler: &Compiler<'_>, counts: &Counts, plan: &Plan, sample: &[Candidates], seed: u64) -> Option<usize> {
    let nodes = sample.iter().map(|block| block.nodes).collect();
    let mut classes =
        Classes { sample, all: vec![Class { nodes, preference: 0, soft_taints: 0, crowding: Some(0.0) }] };
    for (weight, set) in &plan.preferences {
        classes.part(&classes.among(&compiler.sets[*set]), |class| class.preference += weight);
    }
    for set in &compiler.matcher.taint_filters[plan.rules.taint_filter].dislikes {
        classes.part(&classes.among(set), |class| class.soft_taints += 1);
    }
    classes.add_spread(compiler, counts, plan);

    let (scores, mut top, mut tied) = (classes.scores(), 0, vec![0; sample.len()]);
    for (class, score) in classes.all.iter_mut().zip(scores) {
        let score = score + keep_roomiest(&mut class.nodes, sample);
        if score > top {
            top = score;
            tied.fill(0);
        }
        if score == top {
            tied.iter_mut().zip(&class.nodes).for_each(|(tied, nodes)| *tied |= nodes);
        }
    }
    let count = |block: &Block| u64::from(block.count_ones());
    let mut rest = xxh64(&seed.to_le_bytes(), 0).checked_rem(tied.iter().map(count).sum())?;
    let (at, block) =
        tied.iter().enumerate().find(|(_, block)| rest.checked_sub(count(block)).map(|left| rest = left).is_none())?;
    nodes_in(sample[at].index, *block).nth(rest as usize)
}

/// Narrows the nodes to those with the best score for resources, and returns that.
fn keep_roomiest(nodes: &mut [Block], sample: &[Candidates]) -> u32 {
    let mut score = 0;
    for place in (0..8).rev() {
        if nodes.iter().zip(sample).any(|(nodes, block)| nodes & block.score_bits[place] != 0) {
            nodes.iter_mut().zip(sample).for_each(|(nodes, block)| *nodes &= block.score_bits[place]);
            score |= 1 << place;
        }
    }
    score
}

impl Classes<'_> {
    fn among(&self, set: &NodeSet) -> Vec<Block> {
        self.sample.iter().map(|block| set.as_slice()[block.index]).collect()
    }

    /// Changes these nodes' scores, and so splits each class that has only some of them.
    fn part(&mut self, nodes: &[Block], change: impl Fn(&mut Class)) {
        for at in 0..self.all.len() {
            let class = &mut self.all[at];
            let pairs = || class.nodes.iter().zip(nodes);
            if pairs().all(|(own, given)| own & !given == 0) {
                change(class);
            } else if pairs().any(|(own, given)| own & given != 0) {
                let mut inside = Class { nodes: pairs().map(|(own, given)| own & given).collect(), ..*class };
                class.nodes.iter_mut().zip(nodes).for_each(|(own, given)| *own &= !given);
                change(&mut inside);
                self.all.push(inside);
            }
        }
    }

    /// A pod in a domain weighs more the more domains there are.
    fn add_spread(&mut self, compiler: &Compiler<'_>, counts: &Counts, plan: &Plan) {
        let mut labelled: Vec<_> = self.sample.iter().map(|block| (block.index, block.nodes)).collect();
        for column in plan.soft.iter().map(|spread| &compiler.matcher.columns[spread.rule.column]) {
            labelled.iter_mut().for_each(|(index, nodes)| *nodes &= column.labelled.as_slice()[*index]);
        }
        self.part(&Vec::from_iter(labelled.iter().map(|(_, nodes)| !nodes)), |class| class.crowding = None);

        for spread in &plan.soft {
            let tally = counts.tally(compiler, spread);
            let weight = ((tally.column.count_domains(labelled.iter().copied()) + 2) as f64).ln();
            let mut by_pods = Vec::<(u32, Vec<Block>)>::new();
            for (at, (index, block)) in labelled.iter().enumerate() {
                tally.each_in(*index, *block, |pods, nodes| {
                    let level = by_pods.iter().position(|(known, _)| *known == pods).unwrap_or_else(|| {
                        by_pods.push((pods, vec![0; labelled.len()]));
                        by_pods.len() - 1
                    });
                    by_pods[level].1[at] |= nodes;
                });
            }
            let add = |class: &mut Class, amount| class.crowding = class.crowding.map(|sum| sum + amount);
            by_pods.iter().for_each(|(pods, nodes)| self.part(nodes, |class| add(class, f64::from(*pods) * weight)));
            self.all.iter_mut().for_each(|class| add(class, f64::from(spread.rule.max_skew - 1)));
        }
    }

    /// Each raw value counts by its share of the largest, so the pull of spread fades as counts grow.
    fn scores(&self) -> Vec<u32> {
        let crowding = |class: &Class| class.crowding.map(|sum| sum.round() as u32);
        let largest = |raw: fn(&Class) -> u32| self.all.iter().map(raw).max().unwrap_or(0);
        let (preference, soft_taints) = (largest(|class| class.preference), largest(|class| class.soft_taints));
        let sums = self.all.iter().filter_map(crowding);
        let (least, most) = (sums.clone().min().unwrap_or(0), sums.max().unwrap_or(0));
        let percent = |part: u32, whole: u32| (u64::from(part) * u64::from(BEST) / u64::from(whole.max(1))) as u32;
        let score = |class: &Class| {
            let spread =
                crowding(class).map_or(0, |sum| if most == 0 { BEST } else { percent(most - sum + least, most) });
            PREFERENCES_WEIGHT * percent(class.preference, preference)
                + TAINTS_WEIGHT * (BEST - percent(class.soft_taints, soft_taints))
                + SPREAD_WEIGHT * spread
        };
        self.all.iter().map(score).collect()
    }
}
