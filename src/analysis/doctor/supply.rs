//! A pool, with what the cluster view says of its nodes and of where it can grow.

use std::sync::Arc;

use crate::analysis::inventory::{Inventory, PoolView};
use crate::config::{Config, Pool};
use crate::model::labels::{Operator, Requirement};
use crate::model::node::Node;
use crate::model::node_pool::NodePool;
use crate::model::node_rules::NodeRules;
use crate::model::pod::Term;
use crate::view::{CapacityQuery, Growth, NodeInfo, Shape, View, ZoneCapacity};

pub struct Supply<'a> {
    pub(super) pool: PoolView<'a>,
    pub(super) view: &'a View,
    /// For its name and each alias that any has, the NodePools whose nodes have that under a pool key.
    pub(super) named: Vec<Vec<&'a NodePool>>,
    /// The named NodePools if there are any, else all. Static ones are left out.
    pub(super) node_pools: Vec<&'a NodePool>,
    /// That of a pod which asks for nothing but the pool.
    shape: Arc<Shape>,
    /// What each zone offers that pod.
    pub(super) zones: Vec<ZoneCapacity>,
    /// The same if the pool had no zone rules and did not set `autoscaled`: what the NodePools themselves allow.
    pub(super) by_node_pools: Vec<ZoneCapacity>,
}

impl<'a> Supply<'a> {
    /// One for each pool that has a ConfigMap, and for the default pool.
    pub fn all(config: &'a Config, cluster: &'a Inventory, view: &'a View) -> Vec<Self> {
        let plain = Config::from_iter([]).snapshot.defaults;
        let pools = PoolView::all(&config.snapshot, &cluster.nodes).into_iter();
        pools.map(|pool| Self::new(pool, cluster, view, &plain)).collect()
    }

    fn new(pool: PoolView<'a>, cluster: &'a Inventory, view: &'a View, plain: &Pool) -> Self {
        let (config, all) = (pool.config, &cluster.node_pools);
        let aliases = pool.pool.own.aliases.iter().map(String::as_str);
        let aliases = aliases.filter(|alias| config.resolve(alias) == pool.name);
        let names = Vec::from_iter([pool.name].into_iter().chain(aliases));
        let has_name = |own: &NodePool, name| config.pool_keys.iter().any(|key| own.lists(key, name));
        let named = names.iter().map(|name| Vec::from_iter(all.iter().filter(|own| has_name(own, name))));
        let named: Vec<_> = named.filter(|pools| !pools.is_empty()).collect();
        let is_own = |other: &NodePool| named.is_empty() || named.iter().flatten().any(|own| own.name == other.name);
        let node_pools = all.iter().filter(|own| is_own(own) && !own.is_static).collect();

        let selectors = selectors(&config.pool_keys, &names, cluster);
        let capacity = |settings: &Pool, shape: Arc<Shape>| {
            let listed = Vec::from_iter(settings.listed_zones.iter().map(String::as_str));
            let query = CapacityQuery::new(config, pool.name, settings, shape, &listed);
            view.capacity(&query).map(|capacity| capacity.zones).unwrap_or_default()
        };
        let shape = shape_with(pool.pool, &pool.pool.own.required, &selectors);
        let zones = capacity(pool.pool, shape.clone());
        let by_node_pools = capacity(plain, shape_with(pool.pool, &pool.pool.node_rules, &selectors));
        Self { pool, view, named, node_pools, shape, zones, by_node_pools }
    }

    pub(super) fn subject(&self) -> String {
        format!("pool {}", self.pool.name)
    }

    /// The nodes that the pool's node affinity allows, whatever their taints and their state.
    pub(super) fn selected_nodes(&self) -> impl Iterator<Item = &'a NodeInfo> {
        self.view.nodes().map(|(info, _)| &**info).filter(|info| self.shape.rules.selects(&info.node))
    }

    /// The nodes that can take its pods.
    pub(super) fn usable_nodes(&self) -> impl Iterator<Item = &'a Node> {
        let takes = |info: &&NodeInfo| {
            info.takes_pods() && self.shape.rules.tolerates(&info.node) && self.shape.fits_when_empty(&info.node)
        };
        self.selected_nodes().filter(takes).map(|info| &info.node)
    }

    pub(super) fn lists(&self, zone: &str) -> bool {
        self.pool.pool.listed_zones.iter().any(|listed| listed == zone)
    }

    /// Whether a NodePool could launch a node there, whatever the pool says of zones and growth.
    pub(super) fn node_pool_allows(&self, zone: &str) -> bool {
        self.by_node_pools.iter().any(|own| &*own.zone == zone && matches!(own.growth, Growth::ByNodePool(..)))
    }
}

/// If nodes or NodePools have one of the pool's names under a pool key, its pods are taken to select them by that key.
fn selectors(pool_keys: &[String], names: &[&str], cluster: &Inventory) -> Vec<Requirement<'static>> {
    let is_used = |key: &&String| {
        cluster.nodes.iter().any(|node| node.label(key).is_some_and(|value| names.contains(&value)))
            || cluster.node_pools.iter().any(|pool| names.iter().any(|name| pool.lists(key, name)))
    };
    let rule = |key: &String| Requirement::new(key.clone(), Operator::In, names.iter().map(ToString::to_string));
    pool_keys.iter().filter(is_used).map(rule).collect()
}

/// The pool's shape, for a node that meets all of `required`, and one of `selectors` if there are any.
fn shape_with(pool: &Pool, required: &[Requirement<'static>], selectors: &[Requirement<'static>]) -> Arc<Shape> {
    let term = |selector: Option<&Requirement<'static>>| Term {
        match_expressions: required.iter().chain(selector).cloned().collect(),
        ..Term::default()
    };
    let terms = match (selectors, required) {
        ([], []) => None,
        ([], _) => Some(vec![term(None)]),
        _ => Some(selectors.iter().map(Some).map(term).collect()),
    };
    let shape = Shape::of_pool(pool);
    Arc::new(Shape { rules: Arc::new(NodeRules { terms, ..(*shape.rules).clone() }), ..shape })
}
