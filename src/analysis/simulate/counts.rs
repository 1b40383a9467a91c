//! Pods per topology domain, for every spread constraint, kept up to date as pods are placed.

use super::ids::{Id, NodeSet};
use super::rules::{Compiler, Spread};

pub struct Counts<'w> {
    compiler: &'w Compiler<'w>,
    /// For each selector, the counters that use it.
    counters_of: Vec<Vec<Id>>,
    /// For each counter, the domains that hold a pod, in order, with their pods. A run on ten of 4,000 hosts has ten.
    occupied: Vec<Vec<(u32, u32)>>,
    /// For each topology, how many domains it has.
    domains: Vec<usize>,
}

/// One constraint's counts, laid out by domain for the time that one pod is being placed.
#[derive(Default)]
pub struct Tally {
    by_domain: Vec<u32>,
    written: Vec<u32>,
}

impl<'w> Counts<'w> {
    /// Only the first `reach` nodes exist.
    pub fn new(compiler: &'w Compiler<'w>, reach: usize) -> Self {
        let mut counters_of = vec![Vec::new(); compiler.selectors.len()];
        for (counter, (selector, _)) in compiler.counters.iter().enumerate() {
            counters_of[*selector].push(counter);
        }
        let domains = compiler.topologies.iter().map(|topology| {
            let column = &compiler.matcher.columns[topology.column];
            let mut seen = vec![false; column.values.len()];
            let domains = compiler.sets[topology.nodes]
                .ones()
                .take_while(|node| *node < reach)
                .filter_map(|node| column.of_node[node]);
            domains.filter(|domain| !std::mem::replace(&mut seen[*domain as usize], true)).count()
        });
        let occupied = vec![Vec::new(); compiler.counters.len()];
        Self { compiler, counters_of, occupied, domains: domains.collect() }
    }

    pub fn add(&mut self, selectors: &[Id], node: usize) {
        for counter in selectors.iter().flat_map(|selector| &self.counters_of[*selector]) {
            let (nodes, domain_of) = self.topology(*counter);
            let Some(domain) = domain_of[node].filter(|_| nodes.contains(node)) else { continue };
            let occupied = &mut self.occupied[*counter];
            match occupied.binary_search_by_key(&domain, |(domain, _)| *domain) {
                Ok(index) => occupied[index].1 += 1,
                Err(index) => occupied.insert(index, (domain, 1)),
            }
        }
    }

    /// The most pods that a domain may already hold for a hard constraint to let one more in.
    pub fn limit(&self, spread: &Spread, counts_itself: bool) -> u32 {
        let (occupied, domains) =
            (&self.occupied[spread.counter], self.domains[self.compiler.counters[spread.counter].1]);
        let has_empty_domain = occupied.len() < domains || domains < spread.rule.min_domains;
        let fewest = if has_empty_domain { 0 } else { occupied.iter().map(|(_, pods)| *pods).min().unwrap_or(0) };
        fewest.saturating_add(spread.rule.max_skew) - u32::from(counts_itself)
    }

    pub fn lay_out(&self, spread: &Spread, tally: &mut Tally) {
        tally.written.drain(..).for_each(|domain| tally.by_domain[domain as usize] = 0);
        let domains = self.compiler.matcher.columns[spread.rule.column].values.len();
        tally.by_domain.resize(domains.max(tally.by_domain.len()), 0);
        for (domain, pods) in &self.occupied[spread.counter] {
            tally.by_domain[*domain as usize] = *pods;
            tally.written.push(*domain);
        }
    }

    fn topology(&self, counter: Id) -> (&'w NodeSet, &'w [Option<u32>]) {
        let compiler = self.compiler;
        let topology = &compiler.topologies[compiler.counters[counter].1];
        (&compiler.sets[topology.nodes], &compiler.matcher.columns[topology.column].of_node)
    }
}

impl Tally {
    pub fn pods_in(&self, domain: u32) -> u32 {
        self.by_domain[domain as usize]
    }
}
