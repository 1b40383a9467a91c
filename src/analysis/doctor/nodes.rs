//! The nodes as a whole: whether they name their zone, and whether each zone is up.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Check, Code, Subject, some_of};
use crate::config::Snapshot;
use crate::health::is_too_many;
use crate::model::labels::keys;
use crate::model::node::{Node, Readiness};

pub const NODES: Subject<'_> = Subject("nodes");

pub fn nodes(nodes: &[Node], config: Option<&Snapshot>, has_view: bool, now: Timestamp) -> Vec<Check> {
    if nodes.is_empty() {
        return vec![NODES.unknown("there are none")];
    }
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    nodes
        .iter()
        .filter_map(|node| Some((node.zone()?, node)))
        .for_each(|(zone, node)| zones.entry(zone).or_default().push(node));
    let is_cordoned = |zone: &str| {
        let mut cordons = config.iter().flat_map(|config| &config.cordons);
        cordons.any(|cordon| cordon.zone == zone && cordon.pools.is_none() && cordon.is_live(now))
    };
    let down = zones.iter().filter_map(|(zone, nodes)| zone_down(zone, nodes, is_cordoned(zone)));
    let findings: Vec<_> = unlabelled(nodes, has_view).into_iter().chain(down).collect();
    if !findings.is_empty() {
        return findings;
    }
    vec![NODES.ok(Vec::from_iter(zones.iter().map(|(zone, nodes)| format!("{} in {zone}", nodes.len()))).join(", "))]
}

fn unlabelled(nodes: &[Node], has_view: bool) -> Option<Check> {
    let names: Vec<_> = nodes.iter().filter(|node| node.zone().is_none()).map(|node| node.name.as_str()).collect();
    let (count, all) = (Some(names.len()).filter(|count| *count > 0)?, nodes.len());
    let mut message = format!(
        "{count} of {all} have no zone label, so pods with zones or hard spread cannot use them: {}",
        some_of(names)
    );
    // The scheduler scores no node that lacks any one of a pod's soft keys. The view knows to add no such key.
    if count == all && !has_view {
        message += ". Also, zonespread's soft zone spread then cancels a pod's own soft spread over hosts";
    }
    let verdict = if count == all { Subject::error } else { Subject::warning };
    Some(verdict(NODES, Code::NoZoneLabel, message, format!("label them {}=ZONE", keys::ZONE)))
}

/// All of its nodes, or as the controller manager judges a zone.
fn zone_down(zone: &str, nodes: &[&Node], is_cordoned: bool) -> Option<Check> {
    let is_changing = |node: &Node| {
        node.is_deleted
            || node.readiness == Readiness::NotYet
            || node.taints.iter().any(|taint| taint.is_for_arrival() || taint.is_for_removal())
    };
    let settled: Vec<_> = nodes.iter().filter(|node| !is_changing(node)).collect();
    let (down, all) = (settled.iter().filter(|node| node.readiness == Readiness::NotReady).count(), settled.len());
    if down == 0 || down < all && !is_too_many(down, all) {
        return None;
    }
    let message = format!("{down} of {all} in {zone} are not Ready");
    Some(if is_cordoned {
        NODES.warning(Code::ZoneDown, format!("{message}; the zone is cordoned"), "keep the cordon until they are back")
    } else {
        NODES.error(Code::ZoneDown, message, format!("keep new pods out of it: `zonespread cordon {zone}`"))
    })
}
