//! Builders for unit tests.

use bounded_static::ToBoundedStatic;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::config::{Entry, Namespace, Snapshot, Source};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::pod::{OwnedPod, Pod};
use crate::view::{Event, Ledger, PodInfo, View};

pub fn source(kind: &str, name: &str, text: &str) -> Source {
    let entry = Entry { key: "config.yaml".into(), text: Some(text.into()), at: None, literal: false };
    Source {
        id: name.into(),
        name: name.into(),
        kind: kind.into(),
        pool_label: None,
        created: None,
        entries: vec![entry],
        file: None,
    }
}

/// A flagged Job's pod in the pool `batch`, with `changes` merged in. A null removes.
pub fn job_pod(changes: Value) -> Value {
    let mut pod = json!({
        "metadata": {
            "generateName": "p-",
            "labels": {"zonespread.dev/pool": "batch", "batch.kubernetes.io/controller-uid": "run-1"},
            "annotations": {"zonespread.dev/enabled": "true"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "uid": "u", "controller": true}],
        },
        "spec": {"containers": [{"name": "c", "image": "i"}]},
    });
    json_patch::merge(&mut pod, &changes);
    pod
}

pub fn parsed(pod: &Value) -> OwnedPod {
    serde_json::from_str::<Pod<'_>>(&pod.to_string()).unwrap().to_static()
}

/// A Ready node of 16 CPUs, with `changes` merged in.
pub fn node(name: &str, zone: &str, changes: Value) -> Node {
    let mut node = json!({
        "metadata": {"name": name, "labels": {keys::ZONE: zone, keys::HOSTNAME: name}},
        "status": {"allocatable": {"cpu": "16", "memory": "64Gi"}},
    });
    json_patch::merge(&mut node, &changes);
    from_json(node)
}

pub fn from_json<T: serde::de::DeserializeOwned>(object: Value) -> T {
    serde_json::from_str(&object.to_string()).unwrap()
}

/// A NodePool for these zones, or with none for any, with `changes` merged in.
pub fn node_pool(name: &str, zones: &[&str], changes: Value) -> Event {
    let listed = (!zones.is_empty()).then(|| json!([{"key": keys::ZONE, "operator": "In", "values": zones}]));
    let mut pool = json!({"metadata": {"name": name}, "spec": {"template": {"spec": {"requirements": listed}}}});
    json_patch::merge(&mut pool, &changes);
    Event::NodePool(from_json(pool))
}

/// A launched NodeClaim of 16 CPUs that was created at the second 0, with `changes` merged in.
pub fn node_claim(name: &str, zone: &str, changes: Value) -> Event {
    let mut claim = json!({
        "metadata": {"name": name, "creationTimestamp": at(0), "labels": {keys::ZONE: zone, keys::NODE_POOL: "general"}},
        "status": {"providerID": name, "allocatable": {"cpu": "16", "memory": "64Gi"}},
    });
    json_patch::merge(&mut claim, &changes);
    Event::NodeClaim(from_json(claim))
}

/// A simulated clock, in seconds.
pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_900_000_000 + second).unwrap()
}

/// A [`job_pod`] of 1 CPU that was stored in `team` at the second 0, as the view keeps it.
pub fn observed(config: &Snapshot, uid: &str, changes: Value) -> PodInfo {
    let mut pod = job_pod(json!({
        "metadata": {"uid": uid, "namespace": "team", "creationTimestamp": at(0)},
        "spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]},
    }));
    json_patch::merge(&mut pod, &changes);
    crate::placement::observe(config, parsed(&pod), &Namespace::PLAIN, at(0))
}

/// Changes the view's ledger, as a keeper's write would.
pub fn edit_ledger(view: &mut View, edit: impl FnOnce(&mut Ledger)) {
    let mut ledger = Ledger::clone(view.ledger());
    edit(&mut ledger);
    view.set_ledger(ledger.into());
}

/// A NodePool's requirements: these zones, and these capacity types.
pub fn buying(zones: &[&str], types: &[&str]) -> Value {
    let among = |key, values| json!({"key": key, "operator": "In", "values": values});
    json!({"spec": {"template": {"spec": {"requirements": [among(keys::ZONE, zones), among(keys::CAPACITY_TYPE, types)]}}}})
}
