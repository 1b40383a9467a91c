//! A pause before it is made or ended: its ConfigMaps, the pauses that it overlaps, and what it does to each pool.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::cordon::{self, Effect};
use super::inventory::{Fences, Inventory};
use crate::config::{Config, Pause, Snapshot};
use crate::placement::{observe, pool_of, workload_of};

/// Whose pods are meant. An empty list means all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods_in: Vec<String>,
}

/// The text of a pause's ConfigMap.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    #[serde(flatten)]
    pub scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Written even if it is false, so that the text is never empty.
    pub all_changes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolEffect {
    pub pool: String,
    /// Why zonespread changes none of its pods even without the pause, if so.
    pub idle: Option<Effect>,
    /// Under `allChanges`: whether its new pods lose its tolerations and its node rules.
    pub loses_tolerations: bool,
    pub loses_node_rules: bool,
    /// Under `allChanges`: the cordoned zones that its new pods can go to again.
    pub loses_cordons: Vec<String>,
    /// `None` if the pods could not be read.
    pub pods: Option<PodCounts>,
}

/// A pool's batch pods that are in the pause's scope today.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodCounts {
    pub total: u64,
    /// They have no node, and a pin that the pause is to lift.
    pub waiting_pinned: u64,
    /// Those of them that a fence keeps out of some zone. `None` if the fences could not be read.
    pub fenced: Option<u64>,
    /// They have no node, and a required zone, which nothing can take back.
    pub waiting_required: u64,
}

impl Scope {
    pub fn of(pause: &Pause) -> Self {
        Self { pools: pause.pools.clone().unwrap_or_default(), pods_in: pause.pods_in.clone().unwrap_or_default() }
    }

    /// With each alias replaced by its pool.
    pub fn resolved(&self, config: &Snapshot) -> Self {
        let pools = BTreeSet::from_iter(self.pools.iter().map(|name| config.resolve(name).to_owned()));
        Self { pools: Vec::from_iter(pools), pods_in: self.pods_in.clone() }
    }

    pub fn is_all(&self) -> bool {
        self.pools.is_empty() && self.pods_in.is_empty()
    }

    pub fn contains(&self, other: &Self) -> bool {
        let contains = |own: &[String], other: &[String]| {
            own.is_empty() || !other.is_empty() && other.iter().all(|name| own.contains(name))
        };
        contains(&self.pools, &other.pools) && contains(&self.pods_in, &other.pods_in)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let overlap = |own: &[String], other: &[String]| {
            own.is_empty() || other.is_empty() || other.iter().any(|name| own.contains(name))
        };
        overlap(&self.pools, &other.pools) && overlap(&self.pods_in, &other.pods_in)
    }

    /// One scope for each pool in each namespace, with the name of its ConfigMap. So each can be resumed alone, and
    /// pausing again replaces that pause and no other.
    pub fn split(&self) -> Vec<(String, Self)> {
        fn each(names: &[String]) -> Vec<Option<&String>> {
            if names.is_empty() { vec![None] } else { names.iter().map(Some).collect() }
        }
        let one = |pool: Option<&String>, namespace: Option<&String>| {
            let first = pool.map_or("all".into(), |pool| format!("pool-{pool}"));
            let name = cordon::object_name("pause", &first, namespace.map(|name| format!("in-{name}")).as_deref());
            (name, Self { pools: Vec::from_iter(pool.cloned()), pods_in: Vec::from_iter(namespace.cloned()) })
        };
        let pairs = each(&self.pools).into_iter();
        pairs.flat_map(|pool| each(&self.pods_in).into_iter().map(move |namespace| one(pool, namespace))).collect()
    }

    /// By the pool whose settings they follow. `unreached` names the namespaces that are not sent to the webhook.
    pub fn count_pods(
        &self,
        config: &Config,
        cluster: &Inventory,
        fences: Option<&Fences>,
        unreached: &BTreeSet<String>,
        now: Timestamp,
    ) -> BTreeMap<String, PodCounts> {
        let mut pools = BTreeMap::<String, PodCounts>::new();
        for pod in cluster.pods.iter().filter(|pod| !pod.metadata.deletion_timestamp.0) {
            let (name, namespace) = (pod.namespace(), config.namespace(pod.namespace()));
            let is_batch =
                workload_of(&config.snapshot, &pod, name).is_some() && !pod.metadata.is_owned_by("DaemonSet");
            let choice = pool_of(&config.snapshot, &pod, namespace);
            let own = Self { pools: vec![choice.name.into(), choice.governed_by().into()], pods_in: vec![name.into()] };
            if !is_batch || unreached.contains(name) || !self.overlaps(&own) {
                continue;
            }
            let counts = pools.entry(choice.governed_by().into()).or_default();
            counts.total += 1;
            let is_fenced = fences.map(|fences| !fences.zones_against(&pod).is_empty());
            match &observe(&config.snapshot, pod, namespace, now).held_to_zone {
                Some(held) if held.pin.is_some() => {
                    counts.waiting_pinned += 1;
                    counts.fenced = is_fenced.map(|is_fenced| counts.fenced.unwrap_or(0) + u64::from(is_fenced));
                }
                Some(_) => counts.waiting_required += 1,
                None => {}
            }
        }
        pools
    }
}

impl Request {
    /// `write` turns one pause into YAML.
    pub fn config_maps<E>(&self, namespace: &str, write: impl Fn(&Self) -> Result<String, E>) -> Result<Vec<Value>, E> {
        let one = |(name, scope): (String, Scope)| {
            Ok(cordon::config_map("pause", &name, namespace, &write(&Self { scope, ..self.clone() })?))
        };
        self.scope.split().into_iter().map(one).collect()
    }

    /// For each pool that it names or that has pods in its scope. `config` does not hold this pause.
    pub fn effects(
        &self,
        config: &Snapshot,
        pods: Option<&BTreeMap<String, PodCounts>>,
        now: Timestamp,
    ) -> Vec<PoolEffect> {
        let mut names = BTreeSet::from_iter(self.scope.pools.iter().chain(pods.into_iter().flat_map(BTreeMap::keys)));
        if self.scope.pools.is_empty() {
            let is_open = |name: &&String| match (&self.scope.pods_in[..], config.pool(name)) {
                (namespaces @ [_, ..], Some(pool)) => namespaces.iter().any(|namespace| pool.admits(namespace)),
                _ => true,
            };
            names.extend(config.pools.keys().chain([&config.default_pool]).filter(is_open));
        }
        let effect = |name: &String| {
            let idle = Effect::of_idle_pool(config, name, now);
            let losing = if self.all_changes && idle.is_none() { config.pool(name) } else { None };
            let cordons = config.cordons.iter().filter(|it| losing.is_some() && it.is_live(now) && it.covers(name));
            PoolEffect {
                pool: name.clone(),
                idle,
                loses_tolerations: losing.is_some_and(|pool| !pool.own.tolerations.is_empty()),
                loses_node_rules: losing.is_some_and(|pool| !pool.own.required.is_empty()),
                loses_cordons: Vec::from_iter(BTreeSet::from_iter(cordons.map(|cordon| cordon.zone.clone()))),
                pods: pods.map(|all| all.get(name).copied().unwrap_or_default()),
            }
        };
        names.into_iter().map(effect).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::labels::syntax;

    fn scope(pools: &str, pods_in: &str) -> Scope {
        let names = |text: &str| text.split_whitespace().map(Into::into).collect();
        Scope { pools: names(pools), pods_in: names(pods_in) }
    }

    #[test]
    fn names_are_valid_and_distinct() {
        let scopes = [scope("", ""), scope("all a A a.in-b a-in-b", ""), scope("", "all b"), scope("a A", "b c")];
        let names = Vec::from_iter(scopes.iter().flat_map(Scope::split).map(|(name, _)| name));
        assert!(names.iter().all(|name| syntax::is_dns_name(name)), "{names:?}");
        assert_eq!(BTreeSet::from_iter(&names).len(), 12);
    }

    #[test]
    fn a_pause_of_a_pool_and_one_of_a_namespace_overlap_and_neither_contains_the_other() {
        let (pool, namespace, both) = (scope("a", ""), scope("", "x"), scope("a", "x"));
        assert!(pool.overlaps(&namespace) && !pool.contains(&namespace) && !namespace.contains(&pool));
        assert!(pool.contains(&both) && namespace.contains(&both) && !both.contains(&pool));
        assert!(!both.overlaps(&scope("a", "y")) && !pool.overlaps(&scope("b", "x")));
    }
}
