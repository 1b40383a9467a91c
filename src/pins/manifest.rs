//! A fence's pod, and the pod that wakes the scheduler.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use crate::model::labels::keys;
use crate::view::{FENCE_LIFETIME_SECONDS, Fence, Ledger, Lift};

/// The name of the PodTemplate, and of the DaemonSet, in the fences' namespace.
pub const TEMPLATE_NAME: &str = "zonespread-fence";
/// A label.
pub const GENERATION: &str = "zonespread.dev/generation";
/// The scheduler looks only at pods that have a node, and no kubelet must start this one.
const NO_NODE: &str = "zonespread-wake.invalid";

/// What a fence is made from.
pub struct Template {
    /// The `template` of the PodTemplate.
    pub pod: Value,
    pub daemon_set_uid: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It keeps out the pods that are pinned to other zones.
    Main,
    /// It keeps out the cohorts that its zone is closed to.
    Closing,
}

impl Role {
    /// In the order in which they are replaced, so that a zone is closed only once the others are open.
    pub const BOTH: [Self; 2] = [Self::Main, Self::Closing];

    pub(super) fn fences(self, ledger: &Ledger) -> &BTreeMap<String, Fence> {
        if self == Self::Main { &ledger.fences } else { &ledger.closing_fences }
    }
}

/// Which pods the fence keeps out.
///
/// It must stay one term. From Kubernetes 1.36 the scheduler retries a pod when a fence goes, but only if the pod
/// matches every term of that fence.
fn term(ledger: &Ledger, role: Role, zone: &str) -> Value {
    let rule = |key: &str, operator: &str, values: Vec<String>| {
        // The API server refuses an empty list.
        (!values.is_empty()).then(|| json!({"key": key, "operator": operator, "values": values}))
    };
    let cohorts = |is_listed: &dyn Fn(&Lift) -> bool| {
        Vec::from_iter(ledger.lifts.iter().filter(|(_, lift)| is_listed(lift)).map(|(cohort, _)| cohort.to_string()))
    };
    let slots = rule(keys::SLOT, "In", ledger.slots().map(|slot| slot.to_string()).collect());
    let rules = match role {
        Role::Main => vec![
            Some(json!({"key": keys::PIN, "operator": "Exists"})),
            rule(keys::PIN, "NotIn", vec![zone.into()]),
            slots,
            rule(keys::COHORT, "NotIn", cohorts(&|lift| lift.lets_into(zone))),
        ],
        Role::Closing => {
            // With no cohort left, the rule must match no pod. Left out, it would match them all.
            let closed = rule(keys::COHORT, "In", cohorts(&|lift| lift.closed.iter().any(|own| own == zone)));
            vec![closed.or_else(|| rule(keys::COHORT, "In", vec!["none".into()])), slots]
        }
    };
    let released = rule("kubernetes.io/metadata.name", "NotIn", ledger.released_namespaces.keys().cloned().collect());
    json!({
        "topologyKey": keys::ZONE,
        "namespaceSelector": released.map_or_else(|| json!({}), |rule| json!({"matchExpressions": [rule]})),
        "labelSelector": {"matchExpressions": Vec::from_iter(rules.into_iter().flatten())},
    })
}

pub(super) fn digest(ledger: &Ledger, role: Role, zone: &str) -> String {
    format!("{:016x}", xxh64(term(ledger, role, zone).to_string().as_bytes(), 0))
}

/// `None` for a zone that has no such fence in the ledger. The ledger's slots must have been advanced.
pub fn pod(template: &Template, ledger: &Ledger, role: Role, zone: &str) -> Option<Value> {
    let fence = role.fences(ledger).get(zone)?;
    let host = fence.host.as_ref()?;
    // Drains and Karpenter leave a pod alone whose controller is its Node, and it does not make the node look used.
    let mut owners =
        vec![json!({"apiVersion": "v1", "kind": "Node", "name": host.name, "uid": host.uid, "controller": true})];
    // Without a DaemonSet among its owners, each new fence would restart Karpenter's `consolidateAfter`.
    if let Some(uid) = &template.daemon_set_uid {
        owners.push(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": TEMPLATE_NAME, "uid": uid}));
    }
    let is_main = role == Role::Main;
    // Zones' names need not be valid in a pod's name.
    let name = format!(
        "{}-{:08x}-{}",
        if is_main { "fence" } else { "closing" },
        xxh64(zone.as_bytes(), 0) as u32,
        fence.generation
    );
    let own = json!({
        "metadata": {
            "labels": {keys::FENCE: zone, GENERATION: fence.generation.to_string(), keys::CLOSES: (!is_main).then_some("true")},
            // Cluster Autoscaler copies such a pod into a node group's template, where a closing fence must not stay.
            "annotations": {"cluster-autoscaler.kubernetes.io/daemonset-pod": is_main.then_some("true")},
            "ownerReferences": owners,
        },
        "spec": {
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term(ledger, role, zone)]}},
        },
    });
    Some(bound(template, &name, &host.name, &own))
}

/// A pod that is to be created and deleted at once. If it is left behind, it goes as an outdated fence does.
pub fn wake_pod(template: &Template, name: &str) -> Value {
    bound(template, name, NO_NODE, &json!({"metadata": {"labels": {keys::WAKE: "true", keys::FENCE: ""}}}))
}

fn bound(template: &Template, name: &str, node: &str, own: &Value) -> Value {
    let common = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {
            // So it needs no scheduler, and counts at once.
            "nodeName": node,
            // If no replica is left to delete it, the kubelet ends it.
            "activeDeadlineSeconds": FENCE_LIFETIME_SECONDS,
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
        },
    });
    let mut pod = template.pod.clone();
    [&common, own].into_iter().for_each(|part| json_patch::merge(&mut pod, part));
    pod
}
