//! What pods request, what nodes have left, and the scheduler's two scores for resources.

use super::nodes::Nodes;
use super::table::{Id, Names};
use crate::model::quantity::{Demand, Quantity, Resources};

/// What the score for free room, but no filter, assumes of a container that requests nothing.
const UNSTATED_CPU: Quantity = Quantity::from_millis(100);
const UNSTATED_MEMORY: Quantity = Quantity::from_units(200 << 20);
/// The kubelet's default, for a node written by hand that gives no `pods`.
const DEFAULT_SLOTS: i64 = 110;

/// Millicores and bytes.
type Pair = [i64; 2];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    stated: Pair,
    assumed: Pair,
    /// Every other resource that it needs some of, by the number of its name.
    others: Vec<(Id, i64)>,
}

impl Request {
    pub fn of(demand: &Demand, names: &mut Names) -> Self {
        let (stated, unstated) = (demand.requests(), Resources::new(UNSTATED_CPU, UNSTATED_MEMORY));
        let others = stated.iter().filter(|(name, amount)| !["cpu", "memory"].contains(name) && amount.units() > 0);
        Self {
            others: others.map(|(name, amount)| (names.name(name), amount.units())).collect(),
            stated: pair(&stated),
            assumed: pair(&demand.requests_assuming(&unstated)),
        }
    }

    pub fn cpu(&self) -> Quantity {
        Quantity::from_millis(self.stated[0])
    }
}

fn pair(resources: &Resources) -> Pair {
    [resources.cpu().millis().max(0), resources.memory().units().max(0)]
}

#[derive(Clone, Copy)]
struct Ledger {
    capacity: Pair,
    stated: Pair,
    assumed: Pair,
    free_slots: i64,
}

/// The room on every node.
pub struct Room {
    ledgers: Vec<Ledger>,
    /// What is free of each other resource, by resource and then by node.
    others: Vec<Vec<i64>>,
}

/// A resource that a node has too little of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    Cpu,
    Memory,
    Other(Id),
    Slots,
}

impl Room {
    pub fn empty(nodes: &Nodes<'_>, others: &Names) -> Self {
        let ledgers = nodes.all.iter().map(|node| Ledger {
            capacity: pair(&node.allocatable),
            stated: [0; 2],
            assumed: [0; 2],
            free_slots: node.allocatable.get("pods").map_or(DEFAULT_SLOTS, Quantity::units).max(0),
        });
        let free = |name: &String| {
            nodes.all.iter().map(|node| node.allocatable.get(name).map_or(0, Quantity::units)).collect()
        };
        Self { ledgers: ledgers.collect(), others: others.values().iter().map(free).collect() }
    }

    pub fn take(&mut self, node: usize, request: &Request) {
        let ledger = &mut self.ledgers[node];
        ledger.stated = sum(ledger.stated, request.stated);
        ledger.assumed = sum(ledger.assumed, request.assumed);
        ledger.free_slots -= 1;
        for (resource, amount) in &request.others {
            let free = &mut self.others[*resource][node];
            *free = free.saturating_sub(*amount);
        }
    }

    /// A resource that the pod does not request is never lacking, even on a node that is overcommitted.
    pub fn lack(&self, node: usize, request: &Request) -> Option<Lack> {
        let ledger = &self.ledgers[node];
        let lacks = |index: usize| request.stated[index] > (ledger.capacity[index] - ledger.stated[index]).max(0);
        if lacks(0) {
            Some(Lack::Cpu)
        } else if lacks(1) {
            Some(Lack::Memory)
        } else {
            let other = request.others.iter().find(|(resource, amount)| self.others[*resource][node] < *amount);
            other.map(|(resource, _)| Lack::Other(*resource)).or((ledger.free_slots < 1).then_some(Lack::Slots))
        }
    }

    /// Up to 100 for the share of CPU and memory that would stay free, and up to 100 for their even use.
    pub fn score(&self, node: usize, request: &Request) -> u32 {
        let Ledger { capacity, stated, assumed, .. } = self.ledgers[node];
        let (stated, assumed) = (sum(stated, request.stated), sum(assumed, request.assumed));
        let free =
            |index: usize| ((capacity[index] - assumed[index]).max(0) as f64 * 100.0 / capacity[index] as f64) as u32;
        let used = |index: usize| (stated[index] as f64 / capacity[index] as f64).min(1.0);
        let (free, gap) = match capacity.map(|amount| amount > 0) {
            [true, true] => ((free(0) + free(1)) / 2, (used(0) - used(1)).abs()),
            [true, false] => (free(0), 0.0),
            [false, true] => (free(1), 0.0),
            [false, false] => (0, 0.0),
        };
        free + if request.stated == [0; 2] { 0 } else { ((1.0 - gap / 2.0) * 100.0) as u32 }
    }
}

fn sum(a: Pair, b: Pair) -> Pair {
    [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]
}
