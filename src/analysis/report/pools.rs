//! Each pool's pods by zone, with the skew over the zones that the pool could use.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::audit::Audit;
use super::facts::Facts;
use super::room::shape_in_pool;
use super::run::{BatchPod, Run, is_zone};
use crate::config::{Firmness, Pool, Strategy};
use crate::health::capacity_type;
use crate::model::quantity::Quantity;
use crate::view::{Shape, ZoneCapacity};

/// Each shape takes a scan of the nodes, and a few are enough to show a pool's zones.
const MAX_SHAPES: usize = 64;
/// How many percentage points above its share make a zone a pile, for a pool that sets no `maxImbalance`.
const PILE_POINTS: u8 = 25;
/// Fewer pods or gangs than this may be in one zone by chance.
const FEWEST_IN_A_PILE: usize = 3;
/// So two gangs make a pile only with this many pods. One gang belongs in one zone, however large it is.
const FEWEST_IN_TWO_GANGS: u64 = 10;
/// A pile is of a few large gangs if at most this many make up most of it.
const FEW_GANGS: usize = 5;

#[derive(Debug, Default, Serialize)]
pub struct PoolReport {
    pub name: String,
    pub pods: u64,
    /// How many of them are guests, which share its load.
    pub guests: u64,
    pub patched: u64,
    pub pending: u64,
    /// Behind a scheduling gate.
    pub gated: u64,
    pub zones: Vec<Zone>,
    pub skew: Skew,
    pub pile: Option<Pile>,
    /// Only in audit mode.
    pub audit: Option<Audit>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Zone {
    pub name: String,
    pub pods: u64,
    pub cpu: Quantity,
    pub cpu_by_capacity_type: BTreeMap<&'static str, Quantity>,
    pub cordoned: bool,
    /// Whether it has some of the pool's pods, or has or can get a node for them.
    pub usable: bool,
    pub grows: bool,
    /// In words, with the reason. `None` if it is not known.
    pub growth: Option<String>,
}

/// The fullest zone less the emptiest, among those that are usable and not cordoned.
#[derive(Debug, Default, Serialize)]
pub struct Skew {
    pub pods: u64,
    pub cpu: Quantity,
}

/// A zone that holds far more than its share, while others could get nodes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pile {
    pub zone: String,
    /// Of the pool's load.
    pub percent: u8,
    pub share_percent: u8,
    pub could_grow: Vec<String>,
    /// The gangs that make up most of it, if a few do. `maxImbalance` cannot help with those.
    pub large_gangs: Vec<LargeGang>,
    /// The pool's setting.
    pub max_imbalance: Option<u8>,
    /// What else the pool needs for that setting to act.
    pub needs: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LargeGang {
    #[serde(flatten)]
    pub run: Run,
    /// In the zone.
    pub pods: u64,
    #[serde(skip)]
    load: f64,
}

#[derive(Default)]
pub struct PoolTally {
    pub report: PoolReport,
    zones: BTreeMap<String, ZoneTally>,
    /// With the pool whose settings each follows.
    shapes: HashSet<(String, Arc<Shape>)>,
    is_enabled: bool,
}

#[derive(Default)]
struct ZoneTally {
    zone: Zone,
    load: f64,
    independent_pods: usize,
    gangs: BTreeMap<u64, LargeGang>,
}

impl PoolTally {
    pub fn add(&mut self, batch: &BatchPod<'_>) {
        let BatchPod { pod, replay, workload, .. } = batch;
        self.report.pods += 1;
        self.report.guests += u64::from(replay.pool().host.is_some());
        self.report.patched += u64::from(batch.is_patched);
        self.report.pending += u64::from(batch.is_pending());
        self.report.gated += u64::from(pod.spec.is_gated());
        self.is_enabled |= replay.decision.selection.is_enabled;
        if self.shapes.len() < MAX_SHAPES && !replay.is_follower() {
            self.shapes.insert((replay.governing_pool().into(), Arc::new(shape_in_pool(replay))));
        }
        let Some(name) = batch.zone() else { return };
        let (own, requests) = (self.zones.entry(name.into()).or_default(), pod.requests());
        own.zone.pods += 1;
        own.zone.cpu += requests.cpu();
        if let Some(node) = batch.node {
            *own.zone.cpu_by_capacity_type.entry(capacity_type(node)).or_default() += requests.cpu();
        }
        let load = replay.pool().rules.map_or(0.0, |pool| pool.balance_by.amount(&requests.nonzero()));
        own.load += load;
        if workload.is_gang() {
            let gang =
                own.gangs.entry(workload.run).or_insert_with(|| LargeGang { run: batch.run(), pods: 0, load: 0.0 });
            (gang.pods, gang.load) = (gang.pods + 1, gang.load + load);
        } else {
            own.independent_pods += 1;
        }
    }

    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.shapes.iter().map(|(_, shape)| &**shape)
    }

    /// Each zone, once for each of the pool's shapes.
    pub fn offers(&self, facts: &Facts<'_>) -> Vec<ZoneCapacity> {
        let found = self.shapes.iter().filter_map(|(pool, shape)| facts.capacity_for(pool, shape.clone()));
        found.flat_map(|capacity| capacity.zones).collect()
    }

    /// Adds the zones that the pool could use and does not.
    pub fn finish(mut self, name: &str, facts: &Facts<'_>) -> PoolReport {
        let config = &facts.config.snapshot;
        let pool = config.pool(name).unwrap_or(&config.defaults);
        let mut offers = self.offers(facts);
        // Of several answers for a zone, the best comes last and stays.
        offers.sort_by_cached_key(|own| (own.grows(), own.growth.to_string()));
        for own in offers {
            let is_usable = own.offers() && pool.zone_weight(&own.zone) > 0;
            let zone = &mut self.zones.entry(own.zone.to_string()).or_default().zone;
            zone.usable |= is_usable;
            (zone.grows, zone.growth) = (own.grows(), Some(own.growth.to_string()));
        }
        for (zone_name, ZoneTally { zone, .. }) in &mut self.zones {
            zone.name = zone_name.clone();
            zone.usable = is_zone(zone_name) && (zone.usable || zone.pods > 0);
            let mut cordons = config.cordons.iter().filter(|cordon| cordon.is_live(facts.now));
            zone.cordoned = cordons.any(|cordon| cordon.zone == *zone_name && cordon.covers(name));
        }

        let open = Vec::from_iter(self.zones.values().filter(|own| own.zone.usable && !own.zone.cordoned));
        let skew =
            Skew { pods: range(open.iter().map(|own| own.zone.pods)), cpu: range(open.iter().map(|own| own.zone.cpu)) };
        let pile = if self.is_enabled && facts.has_config() { pile(&open, pool, facts) } else { None };
        let mut zones = Vec::from_iter(self.zones.into_values().map(|own| own.zone));
        zones.sort_by_key(|zone| !is_zone(&zone.name));
        PoolReport { name: name.into(), zones, skew, pile, ..self.report }
    }
}

fn pile(open: &[&ZoneTally], pool: &Pool, facts: &Facts<'_>) -> Option<Pile> {
    let weight = |own: &ZoneTally| f64::from(pool.zone_weight(&own.zone.name));
    let (load, weights) = open.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.load, sum.1 + weight(own)));
    if load <= 0.0 || weights <= 0.0 {
        return None;
    }
    let excess = |own: &ZoneTally| 100.0 * (own.load / load - weight(own) / weights);
    let fullest = open.iter().max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
    let could_grow = open.iter().filter(|own| own.zone.grows && excess(own) < 0.0);
    let could_grow = Vec::from_iter(could_grow.map(|own| own.zone.name.clone()));
    let large_gangs = large_gangs(fullest);
    let is_pile = excess(fullest) > f64::from(pool.max_imbalance.unwrap_or(PILE_POINTS))
        && (fullest.independent_pods + fullest.gangs.len() >= FEWEST_IN_A_PILE
            || fullest.gangs.len() > 1 && !large_gangs.is_empty())
        && !could_grow.is_empty();
    let has_independent_pods = fullest.independent_pods > 0;
    let firmness = if has_independent_pods { pool.balancing } else { pool.colocation };
    let is_held = firmness == Firmness::Required || firmness == Firmness::Auto && facts.install.has_pins;
    let needs = [
        (has_independent_pods && pool.strategy_under(true) != Strategy::Balance, "strategy: balance"),
        (firmness == Firmness::Preferred && has_independent_pods, "balancing: auto"),
        (firmness == Firmness::Preferred && !has_independent_pods, "colocation: auto"),
        (!is_held && !facts.install.has_pins, "the chart's pins.enabled"),
        (is_held && !facts.install.has_view, "the chart's clusterView.enabled"),
    ];
    is_pile.then(|| Pile {
        zone: fullest.zone.name.clone(),
        percent: (100.0 * fullest.load / load).round() as u8,
        share_percent: (100.0 * weight(fullest) / weights).round() as u8,
        could_grow,
        large_gangs,
        max_imbalance: pool.max_imbalance,
        needs: needs.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, what)| what).collect(),
    })
}

/// The largest first.
fn large_gangs(zone: &ZoneTally) -> Vec<LargeGang> {
    let mut gangs = Vec::from_iter(zone.gangs.values().cloned());
    gangs.sort_by(|a, b| b.load.total_cmp(&a.load));
    gangs.truncate(FEW_GANGS);
    let (pods, load) = gangs.iter().fold((0, 0.0), |sum, gang| (sum.0 + gang.pods, sum.1 + gang.load));
    if pods >= FEWEST_IN_TWO_GANGS && load > 0.75 * zone.load { gangs } else { Vec::new() }
}

fn range<T: Ord + Default + std::ops::Sub<Output = T>>(values: impl Iterator<Item = T> + Clone) -> T {
    values.clone().max().unwrap_or_default() - values.min().unwrap_or_default()
}
