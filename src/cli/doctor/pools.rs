//! The calls for Karpenter's objects, which complete the view that the pools are compared with.

use super::visit::Visit;
use crate::analysis::doctor::growth::{self, NODE_POOLS};
use crate::analysis::doctor::{Features, Subject, Supply, nodes, pools};
use crate::analysis::inventory::Inventory;
use crate::cli::Error;
use crate::cli::input::inventory;
use crate::config::Config;
use crate::model::node::Node;

impl Visit<'_> {
    pub fn pools(&mut self, config: Option<&Config>, nodes: Vec<Node>, features: Features) -> Result<(), Error> {
        let mut cluster = Inventory::default();
        cluster.nodes = nodes;
        let forbidden = inventory::add_autoscaler(self.connection, &mut cluster)?;
        let view = cluster.view_of(config.unwrap_or(&Config::from_iter([])), |_, _| false, self.now);
        self.checks.extend(nodes::nodes(&view, config.map(|config| &config.snapshot), features.view, self.now));
        let Some(config) = config else { return Ok(()) };

        let supplies = Supply::all(config, &cluster, &view);
        self.checks.extend(growth::unread_node_pools(&supplies, features));
        // Without the NodePools, every pool that has scaled to zero would look stranded.
        if forbidden.contains(&"nodepools") {
            self.checks.push(Subject("pools").unknown("you may not list nodepools, so the pools are not checked"));
            return Ok(());
        }
        if !forbidden.is_empty() {
            let message =
                format!("you may not list {}, so some zones or new nodes may be missed", forbidden.join(", "));
            self.checks.push(NODE_POOLS.unknown(message));
        }
        self.checks.extend(supplies.iter().flat_map(|supply| pools::pool(supply, features, self.now)));
        Ok(())
    }
}
