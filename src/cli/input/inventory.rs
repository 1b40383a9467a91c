//! Nodes, pods and namespaces from the cluster.

use kube::api::ListParams;

use super::Connection;
use crate::analysis::inventory::{Fences, Inventory};
use crate::cli::{Error, output};
use crate::config::Config;
use crate::manifest::objects::Object;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::sources::cluster;
use crate::view::Kind;

pub const STORAGE: [Kind; 3] = [Kind::VolumeClaim, Kind::Volume, Kind::StorageClass];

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
    for (plural, of) in STORAGE.map(|kind| cluster::view::collection(kind, "")) {
        let mut sink = |object: Object<'_>| Ok(inventory.add(object).map(drop)?);
        match connection.list(&of.path, of.params, &mut sink) {
            Err(error) if error.is_forbidden() => {
                output::warn(&format!("you may not list {plural}, so the zones of claims are not known"))
            }
            other => other?,
        }
    }
    Ok(())
}

/// Karpenter's objects, where the cluster has them. Returns the plurals of the kinds that the user may not list.
pub fn add_autoscaler(connection: &Connection, inventory: &mut Inventory) -> Result<Vec<&'static str>, Error> {
    let mut forbidden = Vec::new();
    for kind in Kind::KARPENTERS {
        let (plural, of) = cluster::view::collection(kind, "");
        match connection.list(&of.path, of.params, &mut |object: Object<'_>| Ok(inventory.add(object).map(drop)?)) {
            Err(error) if error.code() == Some(404) => {}
            Err(error) if error.is_forbidden() => forbidden.extend(is_served(connection, kind)?.then_some(plural)),
            other => other?,
        }
    }
    Ok(forbidden)
}

/// Says whether the user may read it.
pub fn add_cluster_autoscalers_status(connection: &Connection, inventory: &mut Inventory) -> Result<bool, Error> {
    let (_, of) = cluster::view::collection(Kind::ClusterAutoscalerStatus, "");
    match connection.list(&of.path, of.params, &mut |object: Object<'_>| Ok(inventory.add_autoscaler_status(object)?)) {
        Err(error) if error.is_forbidden() => Ok(false),
        other => Ok(other.map(|()| true)?),
    }
}

/// The fences that stand now.
pub fn fences(connection: &Connection) -> Result<Fences, cluster::Error> {
    let (mut fences, labelled) = (Fences::default(), ListParams::default().labels(keys::FENCE));
    connection.list("/api/v1/pods", labelled, &mut |object: Object<'_>| Ok(fences.add(object)?))?;
    Ok(fences)
}

/// Whether the cluster has a kind. A refusal does not say: RBAC refuses before the API server looks.
pub fn is_served(connection: &Connection, kind: Kind) -> Result<bool, Error> {
    let (plural, of) = cluster::view::collection(kind, "");
    let listed = connection.get(of.path.strip_suffix(plural).unwrap_or_default().trim_end_matches('/'))?;
    let mut resources = listed.iter().filter_map(|api| api["resources"].as_array()).flatten();
    Ok(resources.any(|resource| resource["name"] == plural))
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
