//! One pool's rules, held against nodes.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::config::{Pool, Snapshot, SpreadRule, Strategy};
use crate::model::labels::{Requirements, keys};
use crate::model::node::Node;

pub struct PoolView<'a> {
    pub name: &'a str,
    pub pool: &'a Pool,
    pub config: &'a Snapshot,
    pub rules: Requirements<'a>,
    /// The nodes that a pool key gives the pool's name or an alias, which its pods are taken to select. If there are none, all.
    pub members: Vec<&'a Node>,
}

impl<'a> PoolView<'a> {
    /// `None` for a pool whose ConfigMap has no good version.
    pub fn new(config: &'a Snapshot, name: &'a str, nodes: &'a [Node]) -> Option<Self> {
        Some(Self::of(config, name, config.pool(name)?, nodes))
    }

    pub fn of(config: &'a Snapshot, name: &'a str, pool: &'a Pool, nodes: &'a [Node]) -> Self {
        let named = nodes.iter().filter(|node| {
            config.pool_keys.iter().any(|key| node.label(key).is_some_and(|label| config.resolve(label) == name))
        });
        let members = Some(Vec::from_iter(named)).filter(|named| !named.is_empty());
        let members = members.unwrap_or_else(|| nodes.iter().collect());
        Self { name, pool, config, rules: pool.own.required.iter().collect(), members }
    }

    /// The pools that have a ConfigMap, and the default one, by name.
    pub fn all(config: &'a Snapshot, nodes: &'a [Node]) -> Vec<Self> {
        let names: BTreeSet<_> = config.pools().map(|(name, _)| name).chain([config.default_pool.as_str()]).collect();
        names.into_iter().filter_map(|name| Self::new(config, name, nodes)).collect()
    }

    /// The values that the pool lists for a node label, if it lists any.
    pub fn listed(&self, key: &str) -> Option<Vec<&'a str>> {
        Some(self.rules.get(key)?.listed()?.collect())
    }

    pub fn matching_nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.members.iter().copied().filter(|node| self.pool.own.required.iter().all(|rule| node.meets(rule)))
    }

    /// The zones that it lists, else those of its nodes.
    pub fn zones(&self) -> BTreeSet<&'a str> {
        self.listed(keys::ZONE)
            .map_or_else(|| self.matching_nodes().filter_map(Node::zone).collect(), BTreeSet::from_iter)
    }

    pub fn is_cordoned(&self, zone: &str, now: Timestamp) -> bool {
        self.config.cordons.iter().any(|cordon| cordon.zone == zone && cordon.is_live(now) && cordon.covers(self.name))
    }

    pub fn uses(&self, strategy: Strategy) -> bool {
        self.pool.strategy == strategy || self.pool.gang_strategy == strategy
    }

    /// The constraints on zones that its pods get.
    pub fn zone_spread(&self) -> impl Iterator<Item = &'a SpreadRule> {
        let takes_turns = self.uses(Strategy::Rotate) || self.uses(Strategy::Balance);
        let spreads = self.uses(Strategy::Spread) || takes_turns && self.listed(keys::ZONE).is_none();
        self.pool.spread.iter().filter(move |rule| spreads && self.config.is_zone_key(&rule.topology_key))
    }
}
