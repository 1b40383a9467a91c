//! Pins: whether the replicas can keep fences, and whether each zone has one.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::view::Right;
use super::{Check, Code, Subject, Supply, some_of};
use crate::config::{Firmness, Pool, Snapshot, Strategy};
use crate::pins::fences::{FencePod, State};
use crate::pins::hosts::Hosts;
use crate::pins::manifest::{Role, TEMPLATE_NAME};
use crate::view::{Growth, NodeState};

pub const PINS: Subject<'_> = Subject("pins");
pub const FENCES: Subject<'_> = Subject("fences");

/// In the fences' namespace.
pub const RIGHTS: [Right; 3] = [
    Right::local("", "pods", &["list", "create", "delete"]),
    Right { name: Some(TEMPLATE_NAME), ..Right::local("", "podtemplates", &["get"]) },
    Right { name: Some(TEMPLATE_NAME), ..Right::local("apps", "daemonsets", &["get"]) },
];

/// What the replicas must not be allowed in their own namespace.
pub const CREATE_PODS: [Right; 1] = [Right::local("", "pods", &["create"])];

const UPGRADE: &str = "upgrade the chart with pins.enabled=true";

/// For an install without pins. `autoscaler` is the cluster's, by name.
pub fn off(autoscaler: &str, config: &Snapshot) -> Option<Check> {
    let mut pools = config.pools().map(|(_, pool)| pool).chain([&config.defaults]);
    let only_prefers = |pool: &Pool| pool.gang_strategy == Strategy::Colocate && pool.colocation != Firmness::Required;
    pools.any(only_prefers).then(|| {
        PINS.warning(
            Code::GangsSplit,
            format!(
                "they are off, and {autoscaler} adds nodes here, so gangs will be split over zones: a waiting pod takes \
                 the first node that has room, whichever zone it prefers"
            ),
            UPGRADE,
        )
    })
}

/// A kustomization with `namespace:` moves the fences' Role next to the Secret, and nothing else complains.
pub fn beside_the_secret(namespace: &str) -> Check {
    Subject("rights").error(
        Code::PodsBesideSecret,
        format!(
            "the replicas may create pods, or are told to keep fences, in their own namespace {namespace}. A pod there \
             can use its every Secret and ServiceAccount, the webhook's key included"
        ),
        format!(
            "remove `namespace:` from the kustomization, give the fences a namespace of their own with pins.namespace, and \
             delete the RoleBinding that grants this in {namespace}"
        ),
    )
}

pub fn rights(denied: Option<&[String]>, namespace: &str) -> Check {
    match denied {
        None => PINS.unknown("on, but you may not ask whether the replicas can keep fences, and create no other pods"),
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
                 pins.container (for resources and probes), pins.podLabels, pins.podAnnotations or pins.namespaceLabels"
            ),
        ),
        Trial::NoTemplate => FENCES.error(
            Code::FenceRefused,
            format!("there is no PodTemplate {TEMPLATE_NAME} in {namespace} to make a fence from. {effect}"),
            UPGRADE,
        ),
        Trial::NoNode => FENCES.unknown("no fence was tried, since no node could hold one"),
        Trial::UserMayNotCreate => {
            FENCES.unknown(format!("no fence was tried, since you may not create pods in {namespace}"))
        }
    }
}

/// Whether the fences that stand are those that should. `logs` is the command that shows the replicas' logs.
pub fn standing(pods: &[FencePod], hosts: &Hosts, is_paused: bool, logs: &str, now: Timestamp) -> Vec<Check> {
    let standing = || pods.iter().filter(|pod| pod.state == State::Standing);
    let fenced = BTreeSet::from_iter(standing().filter(|pod| pod.role == Role::Main).map(|pod| pod.zone.as_str()));
    let mut checks = Vec::new();
    let stale = BTreeSet::from_iter(standing().filter(|pod| pod.is_abandoned(now)).map(|pod| pod.zone.as_str()));
    if !stale.is_empty() {
        checks.push(FENCES.error(
            Code::FenceStale,
            format!("no replica has renewed the fence in {} for minutes, so no pin is lifted there", some_of(stale)),
            format!("see why in {logs}. If no replica runs, delete the fences' pods"),
        ));
    }
    let needed = hosts.by_zone();
    let missing = some_of(needed.keys().copied().filter(|zone| !fenced.contains(zone)));
    if !is_paused && !missing.is_empty() {
        checks.push(FENCES.warning(
            Code::FenceMissing,
            format!("there is no fence in {missing}, so pods that are pinned to other zones can run there"),
            format!("see why in {logs}. A fence needs a Linux node with room for three more pods, and with the architecture \
                 in the chart's nodeSelector, if that names one"),
        ));
    }
    if checks.is_empty() {
        // A zone's fence outlasts its last node by a moment.
        let zones = if is_paused { some_of(fenced) } else { some_of(needed.into_keys()) };
        checks.push(match (is_paused, zones.is_empty()) {
            (true, true) => FENCES.ok("there are none, because all pods are paused"),
            (true, false) => FENCES.unknown(format!("all pods are paused, but fences still stand in {zones}")),
            (false, true) => FENCES.ok("there are none, because no zone has a node that could hold one"),
            (false, false) => FENCES.ok(format!("each zone with nodes has one: {zones}")),
        });
    }
    checks
}

/// Cluster Autoscaler plans a new node as if no fence kept pods off it, unless the node's zone has a fence already.
pub(super) fn standing_nodes(supply: &Supply<'_>, subject: Subject<'_>) -> Option<Check> {
    let standing = supply.view.nodes().filter(|(info, _)| info.state == NodeState::Ready && info.is_schedulable);
    let standing = BTreeSet::from_iter(standing.filter_map(|(info, _)| info.node.zone()));
    let zones =
        supply.zones.iter().filter(|zone| matches!(zone.growth, Growth::ByConfig | Growth::ByClusterAutoscaler));
    let zones = zones.map(|zone| &*zone.zone);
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
