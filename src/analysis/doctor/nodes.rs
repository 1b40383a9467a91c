//! The nodes as a whole: whether they name their zone, and whether each zone is up.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Check, Code, Subject, some_of};
use crate::config::Snapshot;
use crate::health::is_too_many;
use crate::model::labels::keys;
use crate::view::{NodeInfo, NodeState, View};

pub const NODES: Subject<'_> = Subject("nodes");

pub fn nodes(view: &View, config: Option<&Snapshot>, has_view: bool, now: Timestamp) -> Vec<Check> {
    let mut nodes = Vec::from_iter(view.nodes().map(|(info, _)| &**info));
    if nodes.is_empty() {
        return vec![NODES.unknown("the cluster has no nodes")];
    }
    nodes.sort_by_key(|info| &info.node.name);
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for info in &nodes {
        if let Some(zone) = info.node.zone() {
            zones.entry(zone).or_default().push(info.state);
        }
    }
    let is_cordoned = |zone: &str| {
        let mut cordons = config.iter().flat_map(|config| &config.cordons);
        cordons.any(|cordon| cordon.zone == zone && cordon.pools.is_none() && cordon.is_live(now))
    };
    let down = zones.iter().filter_map(|(zone, states)| zone_down(zone, states, is_cordoned(zone)));
    let findings: Vec<_> = unlabelled(&nodes, has_view).into_iter().chain(down).collect();
    if !findings.is_empty() {
        return findings;
    }
    vec![NODES.ok(Vec::from_iter(zones.iter().map(|(zone, states)| describe(zone, states))).join(", "))]
}

fn count(states: &[NodeState], wanted: NodeState) -> usize {
    states.iter().filter(|state| **state == wanted).count()
}

/// As in `5 in a (1 not Ready)`.
fn describe(zone: &str, states: &[NodeState]) -> String {
    let words = [(NodeState::Down, "not Ready"), (NodeState::Arriving, "starting"), (NodeState::Leaving, "leaving")];
    let others = words.into_iter().filter(|(state, _)| states.contains(state));
    let others = Vec::from_iter(others.map(|(state, word)| format!("{} {word}", count(states, state)))).join(", ");
    let all = states.len();
    if others.is_empty() { format!("{all} in {zone}") } else { format!("{all} in {zone} ({others})") }
}

fn unlabelled(nodes: &[&NodeInfo], has_view: bool) -> Option<Check> {
    let names = Vec::from_iter(nodes.iter().filter(|info| info.node.zone().is_none()).map(|info| &*info.node.name));
    if names.is_empty() {
        return None;
    }
    let (count, all) = (names.len(), nodes.len());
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

/// A zone is down if all of its nodes are, or as many as the alert needs. As there, nodes that are starting or leaving
/// do not count.
fn zone_down(zone: &str, states: &[NodeState], is_cordoned: bool) -> Option<Check> {
    let down = count(states, NodeState::Down);
    let all = down + count(states, NodeState::Ready);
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{at, node};
    use crate::view::Event;

    /// Zone a has one Ready node, and three with these changes.
    fn codes(changes: &Value, now: Timestamp) -> Vec<Option<Code>> {
        let mut view = View::default();
        view.apply(Event::Node(node("ready", "a", json!({}))), now);
        for name in ["x", "y", "z"] {
            view.apply(Event::Node(node(name, "a", changes.clone())), now);
        }
        nodes(&view, None, true, now).iter().map(|check| check.code).collect()
    }

    #[test]
    fn counts_nodes_that_never_became_ready_but_not_those_that_leave() {
        let ready =
            json!({"type": "Ready", "status": "False", "reason": "KubeletNotReady", "lastTransitionTime": at(0)});
        let mut never = json!({"metadata": {"creationTimestamp": at(0)}, "status": {"conditions": [ready]}});
        assert_eq!(codes(&never, at(60)), [None]);
        assert_eq!(codes(&never, at(1_000)), [Some(Code::ZoneDown)]);
        never["spec"] = json!({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]});
        assert_eq!(codes(&never, at(1_000)), [None]);

        let lost = json!([{"type": "Ready", "status": "Unknown"}]);
        let drained = json!({"spec": {"unschedulable": true}, "status": {"conditions": lost}});
        assert_eq!(codes(&drained, at(1_000)), [None]);
    }
}
