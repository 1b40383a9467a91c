//! The immutable form of the config that a decision reads. What does not depend on the pod is worked out here.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use super::model::{PoolConfig, SystemConfig};
use super::source::Role;
use super::{Cordon, Document, Mode, Problem, SpreadRule, Strategy, Strictness, WorkloadRule, parse};
use crate::model::labels::{Requirement, keys};

/// The pool of a pod that names none and picks its own hardware.
pub const UNPOOLED: &str = "unpooled";

pub static BUILT_IN_WORKLOADS: LazyLock<Vec<WorkloadRule>> =
    LazyLock::new(|| match parse::document(&Role::System, "built-in", include_str!("workloads.yaml")) {
        Ok(Document::System(system)) => system.workloads.clone(),
        _ => Vec::new(),
    });

#[derive(Debug)]
pub struct Snapshot {
    /// A digest of the ConfigMaps in force, the same on every replica.
    pub revision: String,
    /// The name of the system ConfigMap.
    pub system_source: Option<String>,
    pub system_is_broken: bool,
    pub default_pool: String,
    pub pool_keys: Vec<String>,
    pub zone_keys: Vec<String>,
    pub workloads: Vec<WorkloadRule>,
    /// Forced ones first, then the oldest. Expired ones stay: the time is an argument of the decision.
    pub cordons: Vec<Arc<Cordon>>,
    pub problems: Vec<Problem>,
    /// `None` for a pool whose ConfigMap has no good version.
    pub pools: HashMap<String, Option<Pool>>,
    pub defaults: Pool,
}

/// A pool's rules, with the system's defaults filled in.
#[derive(Debug)]
pub struct Pool {
    /// The name of its ConfigMap.
    pub source: Option<String>,
    /// Its ConfigMap as written.
    pub own: Arc<PoolConfig>,
    pub mode: Mode,
    pub rollout_percent: u8,
    pub strategy: Strategy,
    pub gang_strategy: Strategy,
    pub colocation: Strictness,
    pub pods_with_claims: Strictness,
    pub zone_weights: Arc<BTreeMap<String, u8>>,
    pub spread: Arc<[SpreadRule]>,
    /// Its requirements on zone keys.
    pub zone_rules: Vec<Requirement<'static>>,
    /// Its other requirements.
    pub node_rules: Vec<Requirement<'static>>,
}

/// A ConfigMap that holds its role, with its last good version if it has one.
pub(super) struct Chosen<'a> {
    pub role: Role,
    pub name: &'a str,
    pub document: Option<&'a Document>,
}

impl Snapshot {
    pub(super) fn compile(chosen: &[Chosen<'_>], revision: String, problems: Vec<Problem>) -> Self {
        let system_entry = chosen.iter().find(|entry| entry.role == Role::System);
        let system = match system_entry.and_then(|entry| entry.document) {
            Some(Document::System(system)) => system.clone(),
            _ => Arc::default(),
        };
        let then = |own: &[String], built_in: &[&str]| -> Vec<String> {
            own.iter().cloned().chain(built_in.iter().map(ToString::to_string)).collect()
        };
        let zone_keys = then(&system.zone_keys, &[&keys::ZONE_NAME_KEYS[..], &[keys::ZONE_ID]].concat());

        let (mut pools, mut cordons) = (HashMap::new(), Vec::new());
        for entry in chosen {
            match (&entry.role, entry.document) {
                (Role::Pool(name), Some(Document::Pool(own))) => {
                    pools.insert(name.clone(), Some(Pool::compile(Some(entry.name), own.clone(), &system, &zone_keys)));
                }
                (Role::Pool(name), _) => drop(pools.insert(name.clone(), None)),
                (_, Some(Document::Cordon(cordon))) => cordons.push(cordon.clone()),
                _ => {}
            }
        }
        cordons.sort_by_key(|cordon| !cordon.force);

        Self {
            revision,
            system_source: system_entry.map(|entry| entry.name.into()),
            system_is_broken: system_entry.is_some_and(|entry| entry.document.is_none()),
            default_pool: system.default_pool.clone().unwrap_or_else(|| "default".into()),
            pool_keys: then(&system.pool_keys, &keys::POOL_KEYS),
            workloads: system.workloads.iter().chain(&*BUILT_IN_WORKLOADS).cloned().collect(),
            defaults: Pool::compile(None, Arc::default(), &system, &zone_keys),
            zone_keys,
            cordons,
            problems,
            pools,
        }
    }

    /// The system's defaults for a pool with no ConfigMap, and `None` for one whose ConfigMap has no good version.
    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.get(name).map_or(Some(&self.defaults), Option::as_ref)
    }

    /// The pools that have a good ConfigMap, in no order.
    pub fn pools(&self) -> impl Iterator<Item = (&str, &Pool)> {
        self.pools.iter().filter_map(|(name, pool)| Some((name.as_str(), pool.as_ref()?)))
    }

    /// Whether the config names the pool. Pods can name any number of others, so state is kept only for these.
    pub fn names_pool(&self, name: &str) -> bool {
        name == UNPOOLED || name == self.default_pool || self.pools.contains_key(name)
    }

    pub fn is_zone_key(&self, key: &str) -> bool {
        self.zone_keys.iter().any(|known| known == key)
    }
}

impl Pool {
    fn compile(source: Option<&str>, own: Arc<PoolConfig>, system: &SystemConfig, zone_keys: &[String]) -> Self {
        let (pool, system) = (&own.policy, &system.policy);
        let (zone_rules, node_rules) =
            own.required.iter().cloned().partition(|rule| zone_keys.iter().any(|key| **key == *rule.key));
        Self {
            source: source.map(Into::into),
            mode: pool.mode.into_iter().chain(system.mode).min().unwrap_or(Mode::Enforce),
            rollout_percent: pool.rollout_percent.or(system.rollout_percent).unwrap_or(0),
            strategy: pool.strategy.or(system.strategy).unwrap_or(Strategy::Spread),
            gang_strategy: pool.gang_strategy.or(system.gang_strategy).unwrap_or(Strategy::Colocate),
            colocation: pool.colocation.or(system.colocation).unwrap_or(Strictness::Preferred),
            pods_with_claims: pool.pods_with_claims.or(system.pods_with_claims).unwrap_or(Strictness::Preferred),
            zone_weights: pool.zone_weights.as_ref().or(system.zone_weights.as_ref()).cloned().unwrap_or_default(),
            spread: (pool.spread.as_ref().or(system.spread.as_ref()).cloned())
                .unwrap_or_else(|| Arc::new([SpreadRule::default()])),
            zone_rules,
            node_rules,
            own,
        }
    }

    pub fn zone_weight(&self, zone: &str) -> u8 {
        self.zone_weights.get(zone).copied().unwrap_or(1)
    }
}
