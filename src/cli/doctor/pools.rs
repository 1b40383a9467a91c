//! The calls for the nodes and for Karpenter's objects, which the pools are compared with.

use super::view::Replica;
use super::visit::Visit;
use crate::analysis::doctor::growth::{self, NODE_POOLS};
use crate::analysis::doctor::nodes::{self, NODES};
use crate::analysis::doctor::pins::PINS;
use crate::analysis::doctor::view::NODE_POOL_RIGHTS;
use crate::analysis::doctor::{Features, Subject, Supply, pins, pools};
use crate::analysis::inventory::Inventory;
use crate::cli::Error;
use crate::cli::input::inventory;
use crate::config::{Config, Snapshot};
use crate::manifest::objects::Object;
use crate::model::labels::keys;
use crate::sources::cluster;
use crate::view::{Event, Kind, View};

/// The nodes and the autoscaler's objects, with a view of them that has no pods.
pub struct Machines {
    inventory: Inventory,
    pub view: View,
    /// The autoscaler's kinds that the user may not list.
    forbidden: Vec<&'static str>,
    may_read_autoscaler_status: bool,
}

impl Machines {
    fn has_karpenter(&self) -> bool {
        let Inventory { node_pools, nodes, .. } = &self.inventory;
        node_pools.iter().any(|pool| !pool.is_static)
            || node_pools.is_empty() && nodes.iter().any(|node| node.label(keys::NODE_POOL).is_some())
    }

    fn autoscaler(&self, config: &Snapshot) -> Option<&'static str> {
        let mut pools = config.pools().map(|(_, pool)| pool).chain([&config.defaults]);
        if self.has_karpenter() {
            Some("Karpenter")
        } else if self.view.has_cluster_autoscaler() {
            Some("Cluster Autoscaler")
        } else {
            pools.any(|pool| pool.autoscaled == Some(true)).then_some("an autoscaler")
        }
    }
}

impl Visit<'_> {
    /// Whether the install suits the cluster's autoscaler.
    pub fn autoscaler(
        &mut self,
        replica: &Replica,
        config: Option<&Config>,
        machines: &Machines,
        features: Features,
    ) -> Result<(), Error> {
        let defaults = Config::from_iter([]);
        let config = &config.unwrap_or(&defaults).snapshot;
        if !features.pins {
            let may_read_all = machines.may_read_autoscaler_status && !machines.forbidden.contains(&"nodepools");
            self.checks.extend(match machines.autoscaler(config) {
                Some(name) => pins::off(name, config),
                None if may_read_all => None,
                None => Some(PINS.unknown("they are off, and you may not see whether an autoscaler will split gangs")),
            });
        }
        if features.view && machines.has_karpenter() {
            self.checks.extend(match self.denied(replica, "", &NODE_POOL_RIGHTS)? {
                Some(denied) => growth::unread_node_pools(&denied),
                None => Some(NODE_POOLS.unknown("you may not ask whether the replicas can read them")),
            });
        }
        Ok(())
    }

    /// `None` if the user may not list nodes.
    pub fn machines(&mut self) -> Result<Option<Machines>, Error> {
        let Some(nodes) = self.if_allowed(NODES, inventory::nodes(self.connection))? else { return Ok(None) };
        let mut inventory = Inventory::default();
        inventory.nodes = nodes;
        let forbidden = inventory::add_autoscaler(self.connection, &mut inventory)?;
        let mut view = inventory.view_of(&Config::from_iter([]), |_, _| false, self.now);
        let (_, of) = cluster::view::collection(Kind::ClusterAutoscalerStatus, "");
        let listed = self.connection.list(&of.path, of.params, &mut |object: Object<'_>| {
            if let Ok(status) = serde_json::from_str(object.json) {
                view.apply(Event::ClusterAutoscalerStatus(status), self.now);
            }
            Ok(())
        });
        let may_read_autoscaler_status = match listed {
            Err(error) if error.is_forbidden() => false,
            other => other.map(|()| true)?,
        };
        Ok(Some(Machines { inventory, view, forbidden, may_read_autoscaler_status }))
    }

    pub fn pools(&mut self, config: Option<&Config>, machines: &Machines, features: Features) {
        let Machines { inventory, view, forbidden, .. } = machines;
        self.checks.extend(nodes::nodes(view, config.map(|config| &config.snapshot), features.view, self.now));
        let Some(config) = config else { return };

        let supplies = Supply::all(config, inventory, view);
        if features.view {
            self.checks.extend(growth::node_pools_without_zones(&supplies));
        }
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
