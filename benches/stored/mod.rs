//! Made-up objects as the API server stores them, for the benchmarks of `simulate` and of the cluster view.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

pub const ZONES: [&str; 3] = ["us-west-2a", "us-west-2b", "us-west-2c"];
pub const TIME: &str = "2026-01-01T00:00:00Z";

pub fn node_name(index: usize) -> String {
    format!("ip-10-0-{}-{}.us-west-2.compute.internal", index / 256, index % 256)
}

pub fn uid(number: usize) -> String {
    format!("6f1c2a9e-41d7-4b5a-9c3e-{number:012x}")
}

/// Those of a healthy node or pod.
pub fn conditions(types: [&str; 4]) -> [Value; 4] {
    let status = |name: &str| if name.ends_with("Pressure") { "False" } else { "True" };
    types.map(|name| json!({"type": name, "status": status(name), "lastProbeTime": null, "lastTransitionTime": TIME}))
}

/// Six nodes in ten are in the first zone.
pub fn zone_of(node: usize) -> usize {
    (node % 5).saturating_sub(2)
}

pub fn node(index: usize) -> Value {
    let (name, zone) = (node_name(index), ZONES[zone_of(index)]);
    let (instance_type, cores) = [("m6i.4xlarge", 16), ("m6i.8xlarge", 32)][index % 2];
    let resources = json!({
        "cpu": format!("{}m", cores * 1000 - 110), "memory": format!("{}Ki", cores * 3_900_000), "pods": "234",
        "ephemeral-storage": "95491281146", "hugepages-1Gi": "0", "hugepages-2Mi": "0",
    });
    let image = |number| json!({"names": [format!("registry.example/image-{number}@sha256:{number:064x}")], "sizeBytes": 1 << 27});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "uid": uid(index), "creationTimestamp": TIME, "labels": {
            "kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
            "topology.kubernetes.io/region": "us-west-2", "topology.kubernetes.io/zone": zone,
            "failure-domain.beta.kubernetes.io/zone": zone, "node.kubernetes.io/instance-type": instance_type,
            "karpenter.sh/capacity-type": if index.is_multiple_of(3) { "spot" } else { "on-demand" },
            "karpenter.sh/nodepool": "batch", "karpenter.sh/initialized": "true", "karpenter.sh/registered": "true",
            "karpenter.k8s.aws/instance-cpu": cores.to_string(), "karpenter.k8s.aws/instance-family": "m6i",
            "karpenter.k8s.aws/instance-generation": "6", "karpenter.k8s.aws/instance-category": "m",
        }},
        "spec": {"providerID": format!("aws:///{zone}/i-{index:017x}"), "taints": [{"key": "batch", "effect": "NoSchedule"}]},
        "status": {
            "allocatable": resources, "capacity": resources, "images": Vec::from_iter((0..10).map(image)),
            "conditions": conditions(["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"]),
        },
    })
}

/// Gives the pod the patch that the webhook has for it at that time.
pub fn admit(webhook: &zonespread::Reviewer, pod: &mut Value, unix_seconds: i64) {
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": pod["metadata"]["uid"], "operation": "CREATE", "namespace": pod["metadata"]["namespace"], "object": pod,
        "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"},
    }});
    let answer = webhook.review(review.to_string().as_bytes(), unix_seconds).unwrap();
    let answer: Value = serde_json::from_slice(&answer).unwrap();
    let patch = BASE64_STANDARD.decode(answer["response"]["patch"].as_str().unwrap()).unwrap();
    json_patch::patch(pod, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
}
