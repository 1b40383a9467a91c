//! Where the pods are, for the metrics. Every pool and zone here is named by the config or by a node, never by a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use strum::{IntoStaticStr, VariantArray};

use super::{Misses, costly_pods};
use crate::config::{Namespace, Snapshot, UNPOOLED};
use crate::model::node::Node;
use crate::model::node_pool::CapacityType;
use crate::model::quantity::Quantity;
use crate::model::resources::Resources;
use crate::view::{CapacityQuery, Census, Phase, Shape, View, ZoneCapacity};

/// A missed pod that is younger than this suggests that the webhook is failing now.
const RECENT_SECONDS: i64 = 900;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Running,
    Starting,
    Waiting,
}

/// By pool. A guest counts in its host, whose load it is.
#[derive(Debug, Default)]
pub struct Outcomes(pub BTreeMap<String, PoolOutcome>);

#[derive(Debug, Default)]
pub struct PoolOutcome {
    /// A waiting pod is in its chosen zone, or else in the empty one.
    pub zones: BTreeMap<Arc<str>, ZoneOutcome>,
    /// Gangs whose bound pods are all in one zone, and the others.
    pub whole: u64,
    pub split: u64,
    pub missed_recently: u64,
    pub missed_earlier: u64,
    /// Of the patched pods that wait for the scheduler. Time behind a scheduling gate does not count.
    pub longest_wait_seconds: i64,
}

#[derive(Debug, Default)]
pub struct ZoneOutcome {
    /// By [`State`].
    pub pods: [u64; 3],
    /// Of the bound pods.
    pub requests: Resources,
    /// Their CPUs, by [`capacity_type`].
    pub cpus: BTreeMap<&'static str, Quantity>,
    /// The CPUs of the [`costly_pods`].
    pub costly_cpus: Quantity,
    /// Only for a zone that the pool may use now, so that a cordon is no skew.
    pub load: Option<f64>,
}

impl Outcomes {
    /// `namespace` gives `None` for one whose pods are not sent to the webhook. `growing` is [`growing_zones`].
    pub fn of<N: Deref<Target = Namespace>>(
        census: &Census,
        config: &Snapshot,
        namespace: impl Fn(&str) -> Option<N>,
        growing: impl Fn(&str) -> Vec<Arc<str>>,
        now: Timestamp,
    ) -> Self {
        let no_zone = Arc::<str>::default();
        let zones: BTreeSet<_> = census.nodes().map(|(zone, ..)| zone).chain([&no_zone]).collect();
        let names =
            config.pools.keys().map(String::as_str).chain([&*config.default_pool, UNPOOLED, Snapshot::OTHER_POOLS]);
        let empty = || PoolOutcome {
            zones: zones.iter().map(|zone| ((*zone).clone(), ZoneOutcome::default())).collect(),
            ..PoolOutcome::default()
        };
        let mut all = Self(names.map(|name| (name.into(), empty())).collect());

        let (mut gangs, mut misses) = (HashMap::default(), Misses::new(config, census, &growing, now));
        for pod in census.pods() {
            let (batch, age) = (pod.batch.as_ref(), now.as_second() - pod.created);
            if let Some(pool) = misses.pool_of(pod, &namespace).and_then(|name| all.pool(config, name)) {
                *(if age <= RECENT_SECONDS { &mut pool.missed_recently } else { &mut pool.missed_earlier }) += 1;
            }
            let Some((name, pool)) = pod.load_pool().and_then(|name| Some((&**name, all.pool(config, name)?))) else {
                continue;
            };
            let state = match pod.phase {
                Phase::Running => State::Running,
                Phase::Starting { .. } => State::Starting,
                Phase::Waiting => State::Waiting,
                Phase::Gated | Phase::Finished => continue,
            };
            if state == State::Waiting && batch.is_some_and(|batch| batch.is_patched) {
                pool.longest_wait_seconds = pool.longest_wait_seconds.max(now.as_second() - pod.bound);
            }
            let zone =
                pod.node.map_or(pod.chosen_zone().filter(|zone| zones.contains(zone)), |node| census.zone_of(node));
            if let Some(outcome) = pool.zones.get_mut(zone.unwrap_or(&no_zone)) {
                outcome.pods[state as usize] += 1;
                if pod.node.is_some() {
                    outcome.requests += &pod.shape.requests;
                }
                if let Some(node) = pod.node.and_then(|node| census.node(node)) {
                    *outcome.cpus.entry(capacity_type(node)).or_default() += pod.shape.requests.cpu();
                }
            }
            if let (Some(batch), Some(zone)) = (batch, zone)
                && batch.is_gang
                && pod.node.is_some()
            {
                // A gang in several pools counts in the first by name, the same on every replica.
                let (first, home, is_split) = gangs.entry(batch.run).or_insert((name, zone, false));
                (*first, *is_split) = (name.min(*first), *is_split || *home != zone);
            }
        }
        for (name, _, is_split) in gangs.into_values() {
            if let Some(pool) = all.pool(config, name) {
                *(if is_split { &mut pool.split } else { &mut pool.whole }) += 1;
            }
        }
        for costly in costly_pods(census) {
            let pool = costly.pod.load_pool().and_then(|name| all.pool(config, name));
            if let Some(zone) = pool.and_then(|pool| pool.zones.get_mut(costly.zone)) {
                zone.costly_cpus += costly.pod.shape.requests.cpu();
            }
        }
        all.set_loads(census, config, &growing, now);
        all
    }

    fn pool(&mut self, config: &Snapshot, name: &str) -> Option<&mut PoolOutcome> {
        self.0.get_mut(config.metric_label(name))
    }

    fn set_loads(
        &mut self,
        census: &Census,
        config: &Snapshot,
        growing: impl Fn(&str) -> Vec<Arc<str>>,
        now: Timestamp,
    ) {
        let zones_for = census.zones_for();
        for (name, outcome) in
            self.0.iter_mut().filter(|(name, _)| ![UNPOOLED, Snapshot::OTHER_POOLS].contains(&name.as_str()))
        {
            let Some(pool) = config.pool(name) else { continue };
            let with_nodes = zones_for(&Shape::of_pool(pool));
            let is_cordoned =
                |zone: &str| config.cordons.iter().any(|one| one.zone == zone && one.is_live(now) && one.covers(name));
            // A pile is worst where the other zones have no node at all.
            let has_pods = outcome.zones.values().any(|own| own.pods.iter().any(|count| *count > 0));
            let growing = if has_pods { growing(name) } else { Vec::new() };
            for zone in &growing {
                outcome.zones.entry(zone.clone()).or_default();
            }
            for (zone, own) in &mut outcome.zones {
                let is_listed = pool.listed_zones.iter().any(|listed| **listed == **zone);
                let may_use =
                    (with_nodes.contains(&**zone) || is_listed || growing.contains(zone)) && !is_cordoned(zone);
                let weight = pool.zone_weight(zone);
                if may_use && weight > 0 {
                    own.load = Some(pool.balance_by.amount(&own.requests) / f64::from(weight));
                }
            }
        }
    }
}

/// The zones in which a NodePool can add nodes for the pool.
pub fn growing_zones(view: &View, config: &Snapshot, name: &str) -> Vec<Arc<str>> {
    let Some(pool) = config.pool(name).filter(|_| view.has_node_pools()) else { return Vec::new() };
    let capacity = view.capacity(&CapacityQuery::new(config, name, pool, Arc::new(Shape::of_pool(pool)), &[]));
    capacity.into_iter().flat_map(|all| all.zones).filter(ZoneCapacity::grows).map(|own| own.zone).collect()
}

/// As the metrics and `report` name it. Only Karpenter's label is read.
pub fn capacity_type(node: &Node) -> &'static str {
    CapacityType::of(node).map_or("unknown", Into::into)
}
