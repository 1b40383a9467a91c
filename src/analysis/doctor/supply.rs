//! A pool, with the nodes and the NodePools that its pods can use.

use super::Subject;
use crate::analysis::inventory::PoolView;
use crate::model::labels::{Operator, Requirement};
use crate::model::node::Node;
use crate::model::node_pool::NodePool;
use crate::model::taint::Taint;

pub(super) struct Supply<'a> {
    pub view: PoolView<'a>,
    pub subject: Subject<'a>,
    /// For its name and each alias that any has, the NodePools whose nodes bear that under a pool key.
    pub named: Vec<Vec<&'a NodePool>>,
    /// Those that launch nodes for pods: of the named ones if there are any, else of all.
    pub node_pools: Vec<&'a NodePool>,
}

impl<'a> Supply<'a> {
    pub fn new(view: PoolView<'a>, subject: Subject<'a>, all: &'a [NodePool]) -> Self {
        let aliases = view.pool.own.aliases.iter().map(String::as_str);
        let names = [view.name].into_iter().chain(aliases.filter(|alias| view.config.resolve(alias) == view.name));
        let bears = |pool: &NodePool, name| view.config.pool_keys.iter().any(|key| pool.lists(key, name));
        let named = names.map(|name| Vec::from_iter(all.iter().filter(|pool| bears(pool, name))));
        let named: Vec<_> = named.filter(|pools| !pools.is_empty()).collect();
        let is_own = |pool: &NodePool| named.is_empty() || named.iter().flatten().any(|own| own.name == pool.name);
        let node_pools = all.iter().filter(|pool| is_own(pool) && !pool.is_static).collect();
        Self { view, subject, named, node_pools }
    }

    /// The NodePools that may launch a node for the pool, with this label if one is given.
    pub fn launching(&self, label: Option<(&'a str, &'a str)>) -> impl Iterator<Item = &'a NodePool> {
        let pinned = label.map(|(key, value)| Requirement::new(key, Operator::In, [value]));
        let required = &self.view.pool.own.required;
        self.node_pools.iter().copied().filter(move |pool| {
            pool.conflict(required.iter().chain(&pinned)).is_none() && pool.too_few(required).is_none()
        })
    }

    /// The matching nodes that no taint keeps the pool's pods off.
    pub fn tolerated_nodes(&self) -> Vec<&'a Node> {
        let nodes: Vec<_> = self.view.matching_nodes().collect();
        // A taint that every node has is one that the pods must tolerate by themselves.
        let is_common =
            |taint: &&Taint<'_>| nodes.iter().all(|node| node.taints.iter().any(|other| other.key == taint.key));
        let common: Vec<_> = nodes.iter().take(1).flat_map(|node| &node.taints).filter(is_common).collect();
        let repels = |taint: &Taint<'_>| {
            !common.iter().any(|other| other.key == taint.key)
                && !taint.is_unschedulable()
                && taint.repels(&self.view.pool.own.tolerations)
        };
        nodes.iter().copied().filter(|node| !node.taints.iter().any(repels)).collect()
    }

    /// Those of them that are schedulable.
    pub fn open_nodes(&self) -> Vec<&'a Node> {
        self.tolerated_nodes().into_iter().filter(|node| !node.taints.iter().any(Taint::is_unschedulable)).collect()
    }
}
