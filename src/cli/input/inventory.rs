//! Nodes, pods and namespaces from the cluster.

use kube::api::ListParams;

use super::Connection;
use crate::analysis::inventory::Inventory;
use crate::cli::{Error, output};
use crate::config::Config;
use crate::manifest::objects::Object;
use crate::model::node::Node;
use crate::sources::cluster;

/// Every node and namespace, and the pods of one namespace or of all.
pub fn from_cluster(connection: &Connection, namespace: Option<&str>) -> Result<Inventory, Error> {
    let mut inventory = Inventory::default();
    let mut sink = |object: Object<'_>| Ok(inventory.add(object).map(drop)?);
    let unfinished = ListParams::default().fields(cluster::UNFINISHED);
    // Pods before nodes, so that a node that is new by then is known.
    connection.list(&cluster::path("/api/v1", namespace, "pods"), unfinished, &mut sink)?;
    connection.list("/api/v1/nodes", ListParams::default(), &mut sink)?;
    match connection.list("/api/v1/namespaces", ListParams::default(), &mut sink) {
        Err(error) if error.is_forbidden() => {
            output::warn("you may not list namespaces, so their flags and pools are not taken into account");
        }
        other => other?,
    }
    inventory.settle();
    Ok(inventory)
}

/// For the cluster view.
pub fn add_storage(connection: &Connection, inventory: &mut Inventory) -> Result<(), Error> {
    for plural in ["persistentvolumeclaims", "persistentvolumes"] {
        let mut sink = |object: Object<'_>| Ok(inventory.add(object).map(drop)?);
        match connection.list(&cluster::path("/api/v1", None, plural), ListParams::default(), &mut sink) {
            Err(error) if error.is_forbidden() => {
                output::warn(&format!("you may not list {plural}, so claims count as unbound"))
            }
            other => other?,
        }
    }
    Ok(())
}

pub fn nodes(connection: &Connection) -> Result<Vec<Node>, Error> {
    let mut inventory = Inventory::default();
    connection.list("/api/v1/nodes", ListParams::default(), &mut |object: Object<'_>| {
        Ok(inventory.add(object).map(drop)?)
    })?;
    Ok(inventory.nodes)
}

/// Gives the config the inventory's namespaces. Those that came with `--config` stay.
pub fn share_namespaces(inventory: &Inventory, config: &mut Config) {
    for (name, namespace) in &inventory.namespaces {
        config.namespaces.entry(name.clone()).or_insert_with(|| namespace.clone());
    }
}
