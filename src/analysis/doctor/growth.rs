//! Where Karpenter can add nodes for a pool, and whether the replicas can know that.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Code, Subject, Supply, some_of};
use crate::model::labels::keys;
use crate::model::node_pool::NodePool;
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

/// `denied` is what the replicas may not do with Karpenter's objects.
pub fn unread_node_pools(denied: &[String]) -> Option<Check> {
    (!denied.is_empty()).then(|| {
        NODE_POOLS.warning(
            Code::NodepoolsForbidden,
            format!(
                "the replicas may not {}, so they only guess where nodes can be added, and pods can pile up in one zone",
                some_of(denied.iter().map(String::as_str))
            ),
            "apply the chart again, which grants that",
        )
    })
}

/// Only AWS's node classes list their zones. Elsewhere, a NodePool that names none is taken to have those with a node.
pub fn node_pools_without_zones(supplies: &[Supply<'_>]) -> Option<Check> {
    let names_none = |own: &&&NodePool| {
        !own.has_ec2_node_class()
            && !own.has_auto_mode_node_class()
            && keys::ZONE_NAME_KEYS.iter().all(|key| own.listed(key).is_empty())
    };
    let asks_node_pools = |supply: &&Supply<'_>| match supply.pool.pool.autoscaled {
        Some(true) => supply.pool.pool.listed_zones.is_empty(),
        Some(false) => false,
        None => true,
    };
    let used = supplies.iter().filter(asks_node_pools).flat_map(|supply| &supply.node_pools);
    let names = some_of(BTreeSet::from_iter(used.filter(names_none).map(|own| own.name.as_str())));
    (!names.is_empty()).then(|| {
        NODE_POOLS.warning(
            Code::NodepoolWithoutZones,
            format!("these name no zones, so zonespread knows only the zones that have a node, and work stays piled there: {names}"),
            format!(
                "add to each one's spec.template.spec.requirements: {{key: {}, operator: In, values: [ZONE, ...]}}",
                keys::ZONE
            ),
        )
    })
}
