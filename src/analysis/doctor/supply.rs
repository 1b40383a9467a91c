//! A pool, with the nodes and the NodePools that its pods can use.

use super::Subject;
use crate::analysis::inventory::PoolView;
use crate::model::labels::{Operator, Requirement};
use crate::model::node_pool::NodePool;

pub(super) struct Supply<'a> {
    pub view: PoolView<'a>,
    pub subject: Subject<'a>,
    /// The one of the pool's name, else all.
    pub node_pools: Vec<&'a NodePool>,
}

impl<'a> Supply<'a> {
    /// The NodePools that may launch a node for the pool, with this label if one is given.
    pub fn launching(&self, label: Option<(&'a str, &'a str)>) -> impl Iterator<Item = &'a NodePool> {
        let pinned = label.map(|(key, value)| Requirement::new(key, Operator::In, [value]));
        let required = &self.view.pool.own.required;
        self.node_pools.iter().copied().filter(move |pool| pool.conflict(required.iter().chain(&pinned)).is_none())
    }
}
