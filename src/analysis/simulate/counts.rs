//! Pods per topology domain, for every spread constraint, kept up to date as pods are placed.

use super::ids::{BLOCK, Block, Id, bit, nodes_in};
use super::nodes::{Column, Domains};
use super::rules::{Compiler, Spread};

#[derive(Default)]
pub struct Counts {
    /// For each identity, the node of each of its pods.
    bound: Vec<Vec<u32>>,
    /// For each selector, the counters that use it.
    counters_of: Vec<Vec<Id>>,
    /// For each counter, the domains that hold a pod, in order, with their pods. A run on ten of 4,000 hosts has ten.
    occupied: Vec<Vec<(u32, u32)>>,
    /// For each topology, how many domains it has.
    domains: Vec<usize>,
}

/// One constraint's counts, as the pod in hand finds them.
#[derive(Clone, Copy)]
pub struct Tally<'c> {
    pub column: &'c Column,
    occupied: &'c [(u32, u32)],
}

impl Counts {
    /// Starts to count for the constraints that are new since the last call. Only the first `reach` nodes exist.
    pub fn catch_up(&mut self, compiler: &Compiler<'_>, reach: usize) {
        self.bound.resize_with(compiler.selectors.counted_by.len(), Vec::new);
        self.counters_of.resize_with(compiler.selectors.members.len(), Vec::new);
        for topology in &compiler.topologies[self.domains.len()..] {
            let mut nodes = compiler.sets[topology.nodes].clone();
            nodes.remove_range(reach..);
            let blocks = nodes.as_slice().iter().copied().enumerate();
            self.domains.push(compiler.matcher.columns[topology.column].count_domains(blocks));
        }
        for counter in self.occupied.len()..compiler.counters.len() {
            let (selector, mut occupied) = (compiler.counters[counter].0, Vec::new());
            for node in compiler.selectors.members[selector].iter().flat_map(|identity| &self.bound[*identity]) {
                count(compiler, counter, *node as usize, &mut occupied);
            }
            self.counters_of[selector].push(counter);
            self.occupied.push(occupied);
        }
    }

    pub fn add(&mut self, compiler: &Compiler<'_>, identity: Id, node: usize) {
        self.bound[identity].push(node as u32);
        for counter in compiler.selectors.counted_by[identity].iter().flat_map(|selector| &self.counters_of[*selector])
        {
            count(compiler, *counter, node, &mut self.occupied[*counter]);
        }
    }

    /// The most pods that a domain may already hold for a hard constraint to let one more in.
    pub fn limit(&self, compiler: &Compiler<'_>, spread: &Spread, counts_itself: bool) -> u32 {
        let (occupied, domains) = (&self.occupied[spread.counter], self.domains[compiler.counters[spread.counter].1]);
        let has_empty_domain = occupied.len() < domains || domains < spread.rule.min_domains;
        let fewest = if has_empty_domain { 0 } else { occupied.iter().map(|(_, pods)| *pods).min().unwrap_or(0) };
        fewest.saturating_add(spread.rule.max_skew) - u32::from(counts_itself)
    }

    pub fn tally<'c>(&'c self, compiler: &'c Compiler<'_>, spread: &Spread) -> Tally<'c> {
        Tally { column: &compiler.matcher.columns[spread.rule.column], occupied: &self.occupied[spread.counter] }
    }
}

fn count(compiler: &Compiler<'_>, counter: Id, node: usize, occupied: &mut Vec<(u32, u32)>) {
    let topology = &compiler.topologies[compiler.counters[counter].1];
    let domain = compiler.matcher.columns[topology.column].of_node[node];
    let Some(domain) = domain.filter(|_| compiler.sets[topology.nodes].contains(node)) else { return };
    match occupied.binary_search_by_key(&domain, |(domain, _)| *domain) {
        Ok(index) => occupied[index].1 += 1,
        Err(index) => occupied.insert(index, (domain, 1)),
    }
}

impl Tally<'_> {
    /// Calls `visit` with the pods of each occupied domain, and its nodes in the block of this index.
    pub fn each_in(&self, index: usize, block: Block, mut visit: impl FnMut(u32, Block)) {
        match &self.column.domains {
            Domains::Few(all) => {
                for (domain, pods) in self.occupied {
                    visit(*pods, all[*domain as usize].as_slice()[index] & block);
                }
            }
            Domains::OnePerNode => {
                let first = self.occupied.partition_point(|(node, _)| *node as usize / BLOCK < index);
                let within = self.occupied[first..].iter().take_while(|(node, _)| *node as usize / BLOCK == index);
                within.for_each(|(node, pods)| visit(*pods, bit(*node as usize) & block));
            }
            Domains::Many => {
                for node in nodes_in(index, block) {
                    let found =
                        self.occupied.binary_search_by_key(&self.column.of_node[node], |(domain, _)| Some(*domain));
                    found.into_iter().for_each(|at| visit(self.occupied[at].1, bit(node)));
                }
            }
        }
    }

    /// Those nodes of a block whose domain holds no more than `limit` pods.
    pub fn within(&self, limit: u32, index: usize, block: Block) -> Block {
        let mut open = block;
        self.each_in(index, block, |pods, nodes| open &= if pods > limit { !nodes } else { Block::MAX });
        open
    }
}
