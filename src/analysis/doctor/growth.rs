//! Where Karpenter can add nodes for a pool, and whether the replicas can know that.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Code, Features, Subject, Supply, some_of};
use crate::view::{Growth, NoGrowth, Obstacle, ZoneCapacity};

pub const NODE_POOLS: Subject<'_> = Subject("NodePools");

/// The NodePool that suits the pool's pods, and launches no node for now, with the cause.
pub(super) fn blocked_node_pool(zone: &ZoneCapacity) -> Option<(&str, &Obstacle)> {
    match &zone.growth {
        Growth::No(NoGrowth::NodePool(name, why @ (Obstacle::AtLimit { .. } | Obstacle::NotReady))) => {
            Some((name, why))
        }
        _ => None,
    }
}

pub(super) fn blocked(supply: &Supply<'_>, subject: Subject<'_>) -> Vec<Check> {
    let mut by_cause = BTreeMap::<_, Vec<&str>>::new();
    for zone in &supply.zones {
        if let Some(cause) = blocked_node_pool(zone) {
            by_cause.entry(cause).or_default().push(&zone.zone);
        }
    }
    let check = |((name, why), zones): ((&str, &Obstacle), Vec<&str>)| {
        let help = match why {
            Obstacle::NotReady => format!("see why with `kubectl describe nodepool {name}`"),
            _ => format!("if pods wait for nodes, raise spec.limits with `kubectl edit nodepool {name}`"),
        };
        let message = format!("no node can be added in {}: the NodePool {name} {why}", some_of(zones));
        subject.warning(Code::NodepoolCannotGrow, message, help)
    };
    by_cause.into_iter().map(check).collect()
}

/// The end of a sentence about the pool's nodes. Empty if no zone can grow.
pub(super) fn summary(supply: &Supply<'_>) -> String {
    let mut by_way = BTreeMap::<_, Vec<&str>>::new();
    for zone in &supply.zones {
        let way = match &zone.growth {
            Growth::ByNodePool(name, _) => format!("the NodePool {name} can add nodes"),
            Growth::ByConfig => "its config says that nodes can be added".into(),
            Growth::ByClusterAutoscaler => "Cluster Autoscaler can add nodes".into(),
            Growth::Guessed => "Karpenter can probably add nodes".into(),
            Growth::No(_) => continue,
        };
        by_way.entry(way).or_default().push(&zone.zone);
    }
    by_way.into_iter().map(|(way, zones)| format!("; {way} in {}", some_of(zones))).collect()
}

/// A pool may leave a zone out on purpose, so this is no finding.
pub(super) fn zones_left_out(supply: &Supply<'_>, subject: Subject<'_>) -> Option<Check> {
    let is_left_out =
        |zone: &&str| supply.node_pool_allows(zone) && !supply.zones.iter().any(|own| *own.zone == **zone);
    let zones = some_of(supply.by_node_pools.iter().map(|own| &*own.zone).filter(is_left_out));
    let message = format!("its zone rules leave out {zones}, where a NodePool could add nodes for it");
    (!zones.is_empty()).then(|| subject.ok(message))
}

/// Whether a pool depends on NodePools that the replicas do not read.
pub fn unread_node_pools(supplies: &[Supply<'_>], features: Features) -> Option<Check> {
    let uses_karpenter = |supply: &&Supply<'_>| {
        supply.pool.pool.autoscaled != Some(false)
            && (supply.has_karpenters_nodes() || supply.zones.iter().any(|own| supply.node_pool_allows(&own.zone)))
    };
    let users = Vec::from_iter(supplies.iter().filter(uses_karpenter));
    if users.is_empty() || features.reads_node_pools == Some(true) {
        return None;
    }
    let is_harmed = |supply: &&&Supply<'_>| {
        let pool = supply.pool.pool;
        // The default pool may have no pods. And without the view, no decision asks whether a zone can grow.
        let needs_growth = features.view && pool.source.is_some() && pool.autoscaled.is_none();
        pool.listed_zones.is_empty() && (needs_growth || has_zone_without_nodes(supply))
    };
    let harmed = some_of(users.iter().filter(is_harmed).map(|supply| supply.pool.name));
    let values = if features.view { "" } else { "clusterView.enabled=true and " };
    let grant = format!("upgrade the chart with {values}clusterView.nodePools=true");
    match features.reads_node_pools {
        Some(_) if !harmed.is_empty() => Some(NODE_POOLS.warning(
            Code::NodepoolsForbidden,
            format!(
                "the replicas may not read them, so zonespread sends no pod to a zone that needs a new node. These \
                 pools list no zones, and their pods can pile up in one: {harmed}"
            ),
            format!("{grant}, or list each pool's zones"),
        )),
        Some(_) if features.view => Some(NODE_POOLS.unknown(format!(
            "the replicas may not read them, and only guess where nodes can be added. To end that, {grant}"
        ))),
        None if features.view => Some(NODE_POOLS.unknown(
            "you may not ask whether the replicas can read them. They can if the chart has clusterView.nodePools=true \
             or pins.enabled=true",
        )),
        _ => None,
    }
}

fn has_zone_without_nodes(supply: &Supply<'_>) -> bool {
    if supply.node_pools.is_empty() {
        // We could not read the NodePools either. Few allow only one zone.
        return BTreeSet::from_iter(supply.selected_nodes().filter_map(|info| info.node.zone())).len() == 1;
    }
    supply.zones.iter().any(|zone| zone.nodes == 0 && supply.node_pool_allows(&zone.zone))
}
