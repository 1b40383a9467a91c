//! Kubernetes objects as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const FLAG: &str = "zonespread.dev/enabled";
pub const POOL: &str = "zonespread.dev/pool";
pub const DECISION: &str = "zonespread.dev/decision";
/// A pool's config that lists the zones of [`super::Cluster::add_skewed_nodes`].
pub const THREE_ZONES: &str = "nodeAffinity: {topology.kubernetes.io/zone: [a, b, c]}";

/// `base` with `changes` merged in. A null removes.
pub fn with(mut base: Value, changes: Value) -> Value {
    json_patch::merge(&mut base, &changes);
    base
}

/// `kind` is system, pool or cordon. A pool takes the ConfigMap's name.
pub fn config_map(kind: &str, name: &str, text: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {"zonespread.dev/config": kind}},
        "data": {"config.yaml": text},
    })
}

/// A file of ConfigMaps, each given as kind, name and text.
pub fn manifests(maps: &[(&str, &str, &str)]) -> String {
    maps.iter().map(|(kind, name, text)| format!("---\n{}\n", config_map(kind, name, text))).collect()
}

/// A node of 16 CPUs and 64 GiB.
pub fn node(name: &str, zone: &str) -> Value {
    let resources = json!({"cpu": "16", "memory": "64Gi", "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {ZONE: zone, "kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A bare, flagged pod of 1 CPU in the pool.
pub fn pod(pool: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"generateName": "pod-", "labels": {POOL: pool}, "annotations": {FLAG: "true"}},
        "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "work", "image": "work", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}],
        },
    })
}

pub fn unflagged(pod: Value) -> Value {
    with(pod, json!({"metadata": {"annotations": {FLAG: null}}}))
}

/// A Job that runs `count` copies of the pod at once.
pub fn job(name: &str, count: usize, pod: &Value) -> Value {
    let template = with(pod.clone(), json!({"apiVersion": null, "kind": null, "metadata": {"generateName": null}}));
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"parallelism": count, "completions": count, "template": template},
    })
}

/// The review of a pod's creation, in the pod's namespace or else in `default`.
pub fn review(pod: &Value) -> Vec<u8> {
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": pod["metadata"]["namespace"].as_str().unwrap_or("default"),
        "operation": "CREATE",
        "userInfo": {"username": "system:serviceaccount:kube-system:job-controller"},
        "object": pod,
        "oldObject": null,
        "dryRun": false,
    }});
    serde_json::to_vec(&review).unwrap()
}

/// The pod after the response's patch, which must allow it, and only add unless the pod has our record.
pub fn patched(pod: &Value, response: &[u8]) -> Value {
    let (response, mut pod) = (&serde_json::from_slice::<Value>(response).unwrap()["response"], pod.clone());
    assert_eq!(response["allowed"], true);
    if let Some(encoded) = response["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
        assert!(
            is_patched(&pod) || patch.iter().all(|operation| matches!(operation, json_patch::PatchOperation::Add(_)))
        );
        json_patch::patch(&mut pod, &patch).unwrap();
    }
    pod
}

pub fn is_patched(pod: &Value) -> bool {
    pod["metadata"]["annotations"][DECISION].is_string()
}

/// The values of the first rule in the pod's first required term.
pub fn first_required_values(pod: &Value) -> Vec<&str> {
    let terms = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let values = terms["nodeSelectorTerms"][0]["matchExpressions"][0]["values"].as_array();
    values.into_iter().flatten().filter_map(Value::as_str).collect()
}
