//! The calls for the nodes and for Karpenter's objects, which the pools are compared with.

use super::visit::Visit;
use crate::analysis::doctor::growth::{self, NODE_POOLS};
use crate::analysis::doctor::nodes::{self, NODES};
use crate::analysis::doctor::{Features, Subject, Supply, pools};
use crate::analysis::inventory::Inventory;
use crate::cli::Error;
use crate::cli::input::inventory;
use crate::config::Config;
use crate::view::View;

/// The nodes and the autoscaler's objects, with a view of them that has no pods.
pub struct Machines {
    inventory: Inventory,
    pub view: View,
    /// The autoscaler's kinds that the user may not list.
    forbidden: Vec<&'static str>,
}

impl Visit<'_> {
    /// `None` if the user may not list nodes.
    pub fn machines(&mut self) -> Result<Option<Machines>, Error> {
        let Some(nodes) = self.if_allowed(NODES, inventory::nodes(self.connection))? else { return Ok(None) };
        let mut inventory = Inventory::default();
        inventory.nodes = nodes;
        let forbidden = inventory::add_autoscaler(self.connection, &mut inventory)?;
        let view = inventory.view_of(&Config::from_iter([]), |_, _| false, self.now);
        Ok(Some(Machines { inventory, view, forbidden }))
    }

    pub fn pools(&mut self, config: Option<&Config>, machines: &Machines, features: Features) {
        let Machines { inventory, view, forbidden } = machines;
        self.checks.extend(nodes::nodes(view, config.map(|config| &config.snapshot), features.view, self.now));
        let Some(config) = config else { return };

        let supplies = Supply::all(config, inventory, view);
        self.checks.extend(growth::unread_node_pools(&supplies, features));
        // Without the NodePools, every pool that has scaled to zero would look stranded.
        if forbidden.contains(&"nodepools") {
            return self
                .checks
                .push(Subject("pools").unknown("you may not list nodepools, so the pools are not checked"));
        }
        if !forbidden.is_empty() {
            let message =
                format!("you may not list {}, so some zones or new nodes may be missed", forbidden.join(", "));
            self.checks.push(NODE_POOLS.unknown(message));
        }
        self.checks.extend(supplies.iter().flat_map(|supply| pools::pool(supply, features, self.now)));
    }
}
