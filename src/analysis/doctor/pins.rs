//! Pins: whether the replicas can keep fences, and whether each zone has one.

use std::collections::BTreeSet;

use super::view::Right;
use super::{Check, Code, Subject, Supply, some_of};
use crate::view::{NodeInfo, NodeState};

pub const PINS: Subject<'_> = Subject("pins");
pub const FENCES: Subject<'_> = Subject("fences");
/// The name of the chart's PodTemplate, and of its DaemonSet.
pub const TEMPLATE: &str = "zonespread-fence";

/// In the fences' namespace.
pub const RIGHTS: [Right; 3] = [
    Right::local("", "pods", &["list", "create", "delete"]),
    Right { name: Some(TEMPLATE), ..Right::local("", "podtemplates", &["get"]) },
    Right { name: Some(TEMPLATE), ..Right::local("apps", "daemonsets", &["get"]) },
];

const UPGRADE: &str = "upgrade the chart with pins.enabled=true";

pub fn rights(denied: Option<&[String]>, namespace: &str) -> Check {
    match denied {
        None => PINS.unknown("on, but you may not ask whether the replicas can keep fences"),
        Some([]) => PINS.ok(format!("on, and the replicas may keep fences in {namespace}")),
        Some(denied) => PINS.error(
            Code::PinsForbidden,
            format!("on, but the replicas may not {} in {namespace}", some_of(denied.iter().map(String::as_str))),
            format!("{UPGRADE}, which grants that"),
        ),
    }
}

/// What became of a fence that was sent as a dry run.
pub enum Trial {
    Accepted,
    /// With the API server's message.
    Refused(String),
    NoTemplate,
    NoNode,
    UserMayNotCreate,
}

pub fn trial(trial: &Trial, namespace: &str) -> Check {
    let effect = "Without fences, a pin is only a preference";
    match trial {
        Trial::Accepted => FENCES.ok("the API server accepts a fence in a dry run"),
        Trial::Refused(cause) => FENCES.error(
            Code::FenceRefused,
            format!("the API server refuses a fence: {cause}. {effect}"),
            format!(
                "exempt the namespace {namespace} from that policy or quota, or meet the policy with the chart's \
                 pins.podLabels, pins.podAnnotations or pins.namespaceLabels"
            ),
        ),
        Trial::NoTemplate => FENCES.error(
            Code::FenceRefused,
            format!("there is no PodTemplate {TEMPLATE} in {namespace} to make a fence from. {effect}"),
            UPGRADE,
        ),
        Trial::NoNode => FENCES.unknown("no fence was tried, since no node with a zone is known"),
        Trial::UserMayNotCreate => {
            FENCES.unknown(format!("no fence was tried, since you may not create pods in {namespace}"))
        }
    }
}

/// `fenced` are the zones that have a fence in force.
pub fn coverage(nodes: &[NodeInfo], fenced: &BTreeSet<&str>, is_paused: bool, logs: &str) -> Option<Check> {
    let all = some_of(fenced.iter().copied());
    if is_paused {
        let left = if fenced.is_empty() { "there are none".into() } else { format!("some are left, in {all}") };
        let message = format!("a pause of all pods removes the fences, and {left}");
        return Some(if fenced.is_empty() { FENCES.ok(message) } else { FENCES.unknown(message) });
    }
    // A zone in which no node takes pods needs no fence.
    let zones = BTreeSet::from_iter(nodes.iter().filter(|info| info.takes_pods()).filter_map(|info| info.node.zone()));
    let missing = some_of(zones.difference(fenced).copied());
    if missing.is_empty() {
        return (!zones.is_empty()).then(|| FENCES.ok(format!("each zone with nodes has a fence: {all}")));
    }
    Some(FENCES.warning(
        Code::FenceMissing,
        format!("there is no fence in {missing}, so pods that are pinned to other zones can run there"),
        format!("see why in {logs}. A fence needs a Linux node with three free pod slots"),
    ))
}

/// Cluster Autoscaler plans a new node as if no fence kept pods off it, unless the node's zone has a fence already.
pub(super) fn standing_nodes(supply: &Supply<'_>, subject: Subject<'_>) -> Option<Check> {
    if supply.pool.pool.autoscaled != Some(true) {
        return None;
    }
    let standing = supply.view.nodes().filter(|(info, _)| info.state == NodeState::Ready && info.is_schedulable);
    let standing = BTreeSet::from_iter(standing.filter_map(|(info, _)| info.node.zone()));
    let zones = supply.zones.iter().filter(|zone| zone.grows()).map(|zone| &*zone.zone);
    let empty = some_of(zones.filter(|zone| !standing.contains(zone) && !supply.node_pool_allows(zone)));
    (!empty.is_empty()).then(|| {
        subject.warning(
            Code::NoStandingNode,
            format!(
                "there is no Ready, schedulable node in {empty} to hold a fence. So Cluster Autoscaler can add nodes \
                 there for pods that are pinned to other zones"
            ),
            "keep one node in each zone at all times, for example with a node group whose minimum size is 1",
        )
    })
}
