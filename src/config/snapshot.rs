//! The immutable form of the config that a decision reads. What does not depend on the pod is worked out here.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;

use super::fields::{PoolConfig, Settings, SystemConfig};
use super::format::unique;
use super::{
    AutoCordon, Cordon, Document, Mode, Pause, Problem, Role, Strategy, TakeBack, UNPOOLED, WorkloadRule, parse,
};
use crate::model::labels::{Requirement, Requirements, keys};

/// A pod's own network interface, which EKS adds to every pod that has a security group.
const POD_ENI: &str = "vpc.amazonaws.com/pod-eni";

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
    pub neutral_resources: Vec<String>,
    pub take_back: TakeBack,
    pub auto_cordon: AutoCordon,
    /// Forced ones first, then the oldest. Expired ones stay: the time is an argument of the decision.
    pub cordons: Vec<Arc<Cordon>>,
    /// Those that stop all changes first. Expired ones stay too.
    pub pauses: Vec<Arc<Pause>>,
    pub problems: Vec<Problem>,
    /// `None` for a pool whose ConfigMap has no good version.
    pub pools: HashMap<String, Option<Pool>>,
    pub defaults: Pool,
    /// From each alias to its pool. None of them is the name of a pool that has a ConfigMap.
    aliases: HashMap<String, String>,
}

/// A pool's rules. It dereferences to its settings, with the system's defaults filled in.
#[derive(Debug)]
pub struct Pool {
    /// The name of its ConfigMap.
    pub source: Option<String>,
    /// Its ConfigMap as written.
    pub own: Arc<PoolConfig>,
    settings: Settings,
    /// Neither it nor the system sets `strategy` or `spread`.
    leaves_strategy_open: bool,
    /// Its requirements on zone keys.
    pub zone_rules: Vec<Requirement<'static>>,
    /// The zones that those name and allow.
    pub listed_zones: Vec<String>,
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
    /// The parentheses keep it apart from any real pool, since a label value cannot hold them.
    pub const OTHER_POOLS: &str = "(other)";

    /// `chosen` has the oldest first.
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

        let (mut pools, mut aliases, mut cordons) = (HashMap::new(), HashMap::new(), Vec::new());
        let mut pauses = Vec::new();
        for entry in chosen {
            match (&entry.role, entry.document) {
                (Role::Pool(name), Some(Document::Pool(own))) => {
                    pools.insert(name.clone(), Some(Pool::compile(Some(entry.name), own.clone(), &system, &zone_keys)));
                    for alias in &own.aliases {
                        aliases.entry(alias.clone()).or_insert_with(|| name.clone());
                    }
                }
                (Role::Pool(name), _) => drop(pools.insert(name.clone(), None)),
                (_, Some(Document::Cordon(cordon))) => cordons.push(cordon.clone()),
                (_, Some(Document::Pause(pause))) => pauses.push(pause.clone()),
                _ => {}
            }
        }
        aliases.retain(|alias, _| !pools.contains_key(alias));
        let resolve = |name: &str| aliases.get(name).map_or(name, String::as_str).to_owned();
        let of_pauses = pauses.iter_mut().filter_map(|pause| Arc::make_mut(pause).pools.as_mut());
        for names in cordons.iter_mut().filter_map(|cordon| Arc::make_mut(cordon).pools.as_mut()).chain(of_pauses) {
            *names = unique(names.iter().map(|name| resolve(name)).collect());
        }
        cordons.sort_by_key(|cordon| !cordon.force);
        pauses.sort_by_key(|pause| !pause.all_changes);

        Self {
            revision,
            system_source: system_entry.map(|entry| entry.name.into()),
            system_is_broken: system_entry.is_some_and(|entry| entry.document.is_none()),
            default_pool: resolve(system.default_pool.as_deref().unwrap_or("default")),
            pool_keys: then(&system.pool_keys, &keys::POOL_KEYS),
            workloads: system.workloads.iter().chain(&*BUILT_IN_WORKLOADS).cloned().collect(),
            neutral_resources: then(&system.neutral_resources, &[POD_ENI]),
            take_back: system.take_back,
            auto_cordon: system.auto_cordon.clone(),
            defaults: Pool::compile(None, Arc::default(), &system, &zone_keys),
            zone_keys,
            cordons,
            pauses,
            problems,
            pools,
            aliases,
        }
    }

    /// Adds a cordon, in place of any of its name.
    pub fn put_cordon(&mut self, mut cordon: Arc<Cordon>) {
        let pools = Arc::make_mut(&mut cordon).pools.iter_mut().flatten();
        pools.for_each(|name| *name = self.resolve(name).to_owned());
        self.cordons.retain(|other| other.name != cordon.name);
        self.cordons.push(cordon);
        self.cordons.sort_by_key(|cordon| !cordon.force);
    }

    /// The pool that a name means: the one that has it as an alias, else its own.
    pub fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).map_or(name, String::as_str)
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

    /// The pool's name if the config names it, and else one that stands for all others.
    pub fn metric_label<'a>(&self, name: &'a str) -> &'a str {
        if self.names_pool(name) { name } else { Self::OTHER_POOLS }
    }

    /// The strongest pause in force for a pod. `pools` are its own, and the one whose settings it follows.
    pub fn pause_for(&self, pools: [&str; 2], namespace: &str, now: Timestamp) -> Option<&Pause> {
        self.pauses.iter().map(|pause| &**pause).find(|pause| pause.is_live(now) && pause.covers(pools, namespace))
    }

    pub fn is_zone_key(&self, key: &str) -> bool {
        self.zone_keys.iter().any(|known| known == key)
    }
}

impl Pool {
    fn compile(source: Option<&str>, own: Arc<PoolConfig>, system: &SystemConfig, zone_keys: &[String]) -> Self {
        let (pool, system) = (&own.policy, &system.policy);
        let (zone_rules, node_rules): (Vec<_>, _) =
            own.required.iter().cloned().partition(|rule| zone_keys.iter().any(|key| **key == *rule.key));
        let listed_zones =
            Requirements::from_iter(&zone_rules).listed(keys::ZONE).into_iter().map(Into::into).collect();
        let mode = pool.mode.into_iter().chain(system.mode).min().unwrap_or(Mode::Enforce);
        Self {
            source: source.map(Into::into),
            settings: Settings { mode, ..Settings::inherit(pool, system) },
            leaves_strategy_open: [pool, system].iter().all(|own| own.strategy.is_none() && own.spread.is_none()),
            zone_rules,
            listed_zones,
            node_rules,
            own,
        }
    }

    /// The strategy of its independent pods, in an install with pins or without.
    pub fn strategy_under(&self, has_pins: bool) -> Strategy {
        if has_pins && self.leaves_strategy_open { Strategy::Balance } else { self.strategy }
    }

    pub fn zone_weight(&self, zone: &str) -> u8 {
        if keys::is_single_zone(zone) { self.zone_weights.get(zone).copied().unwrap_or(1) } else { 0 }
    }

    /// The zone's weight in a choice. A zone in another city has none, unless the pool or the pod names it.
    pub fn share_of(&self, zone: &str, is_named_by_pod: bool) -> u8 {
        let is_named =
            is_named_by_pod || self.listed_zones.iter().any(|own| own == zone) || self.zone_weights.contains_key(zone);
        if is_named || !keys::is_outlying_zone(zone) { self.zone_weight(zone) } else { 0 }
    }

    /// Whether the namespace's pods may use the pool.
    pub fn admits(&self, namespace: &str) -> bool {
        let matches =
            |name: &String| name.strip_suffix('*').map_or(name == namespace, |start| namespace.starts_with(start));
        self.own.namespaces.as_ref().is_none_or(|names| names.iter().any(matches))
    }
}

impl Deref for Pool {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl DerefMut for Pool {
    fn deref_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }
}
