//! A fence's pod.

use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use super::Ledger;
use super::ledger::LIFETIME_SECONDS;
use crate::model::labels::keys;

/// The name of the PodTemplate, and of the DaemonSet, in the fences' namespace.
pub const TEMPLATE_NAME: &str = "zonespread-fence";
/// A label.
pub const GENERATION: &str = "zonespread.dev/generation";

/// What a fence is made from.
pub struct Template {
    /// The `template` of the PodTemplate.
    pub pod: Value,
    pub daemon_set_uid: Option<String>,
}

/// Which pods the zone's fence keeps out.
///
/// It must stay one term. From Kubernetes 1.36 the scheduler retries a pod when a fence goes, but only if the pod
/// matches every term of that fence.
fn selector(ledger: &Ledger, zone: &str) -> Value {
    let let_in = Vec::from_iter(ledger.lifts.iter().filter(|(_, lift)| lift.lets_into(zone)).map(|(cohort, _)| cohort));
    let pins = Vec::from_iter(
        [zone].into_iter().chain(ledger.released_zones.keys().map(String::as_str).filter(|own| *own != zone)),
    );
    let slots = Vec::from_iter((ledger.first_slot..=ledger.last_slot).map(|slot| slot.to_string()));
    let mut rules = vec![
        json!({"key": keys::PIN, "operator": "Exists"}),
        json!({"key": keys::PIN, "operator": "NotIn", "values": pins}),
        json!({"key": keys::SLOT, "operator": "In", "values": slots}),
    ];
    // The API server refuses an empty list.
    if !let_in.is_empty() {
        rules.push(json!({"key": keys::COHORT, "operator": "NotIn", "values": let_in}));
    }
    json!({"matchExpressions": rules})
}

pub(super) fn digest(ledger: &Ledger, zone: &str) -> String {
    format!("{:016x}", xxh64(selector(ledger, zone).to_string().as_bytes(), 0))
}

/// `None` for a zone that has no fence in the ledger. The ledger's slots must have been advanced.
pub fn pod(template: &Template, ledger: &Ledger, zone: &str) -> Option<Value> {
    let fence = ledger.fences.get(zone)?;
    let host = fence.host.as_ref()?;
    // Drains and Karpenter leave a pod alone whose controller is its Node, and it does not make the node look used.
    let mut owners =
        vec![json!({"apiVersion": "v1", "kind": "Node", "name": host.name, "uid": host.uid, "controller": true})];
    // Without a DaemonSet among its owners, each new fence would restart Karpenter's `consolidateAfter`.
    if let Some(uid) = &template.daemon_set_uid {
        owners.push(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": TEMPLATE_NAME, "uid": uid}));
    }
    let term = json!({"topologyKey": keys::ZONE, "namespaceSelector": {}, "labelSelector": selector(ledger, zone)});
    let own = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            // Zones' names need not be valid in a pod's name.
            "name": format!("fence-{:08x}-{}", xxh64(zone.as_bytes(), 0) as u32, fence.generation),
            "labels": {keys::FENCE: zone, GENERATION: fence.generation.to_string()},
            "annotations": {"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"},
            "ownerReferences": owners,
        },
        "spec": {
            // So it needs no scheduler, and counts at once.
            "nodeName": host.name,
            // If no replica is left to delete it, the kubelet ends it.
            "activeDeadlineSeconds": LIFETIME_SECONDS,
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        },
    });
    let mut pod = template.pod.clone();
    json_patch::merge(&mut pod, &own);
    Some(pod)
}
