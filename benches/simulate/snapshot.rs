//! A made-up cluster in the form that `kubectl get nodes,pods -A -o json` prints: indented, with status and all.
//!
//! Every pod is batch work, and was patched under an earlier config, so each must be undone and decided again.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

pub const CLUSTER: &str = "cluster.json";
pub const CONFIG: &str = "config.yaml";

const ZONES: [&str; 3] = ["us-west-2a", "us-west-2b", "us-west-2c"];
const POOLS: [(&str, &str); 4] = [
    ("soft", "preferredNodeAffinity: [{weight: 20, match: {karpenter.sh/capacity-type: spot}}]"),
    ("hard", "spread: [{whenUnsatisfiable: DoNotSchedule, groupBy: run}]"),
    ("hosts", "spread: [{}, {topologyKey: kubernetes.io/hostname, groupBy: run}]"),
    ("shared", "strategy: rotate"),
];
const RUN_SIZE: usize = 20;
const TIME: &str = "2026-01-01T00:00:00Z";

pub fn write(folder: &Path, pods: usize, nodes: usize) {
    let config = |own: &dyn Fn(&str) -> String| -> String {
        let map = |(name, settings): &(&str, &str)| {
            let metadata = json!({"name": name, "labels": {"zonespread.dev/config": "pool"}});
            let text = format!("tolerations: [{{key: batch, operator: Exists}}]\n{}", own(settings));
            format!("---\n{}\n", json!({"kind": "ConfigMap", "metadata": metadata, "data": {"pool.yaml": text}}))
        };
        POOLS.iter().map(map).collect()
    };
    let zones = format!("nodeAffinity: {{topology.kubernetes.io/zone: {ZONES:?}}}");
    let proposed = config(&|settings| format!("{zones}\ninstanceTypes: [m6i.4xlarge, m6i.8xlarge]\n{settings}"));
    std::fs::write(folder.join(CONFIG), proposed).unwrap();
    let earlier = zonespread::Reviewer::new(&config(&|_| zones.clone())).unwrap();

    let items = (0..nodes).map(node).chain((0..pods).map(|index| running(&earlier, index, index % nodes)));
    let mut file = BufWriter::new(File::create(folder.join(CLUSTER)).unwrap());
    let list = List { api_version: "v1", items: Items(items), kind: "List" };
    list.serialize(&mut Serializer::with_formatter(&mut file, PrettyFormatter::with_indent(b"    "))).unwrap();
    file.flush().unwrap();
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<T> {
    api_version: &'static str,
    items: T,
    kind: &'static str,
}

/// Serializes an iterator, so that the list is never held whole.
struct Items<I>(I);

impl<I: Iterator<Item = Value> + Clone> Serialize for Items<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

fn node_name(index: usize) -> String {
    format!("ip-10-0-{}-{}.us-west-2.compute.internal", index / 256, index % 256)
}

fn uid(number: usize) -> String {
    format!("6f1c2a9e-41d7-4b5a-9c3e-{number:012x}")
}

fn conditions(types: [&str; 4]) -> [Value; 4] {
    types.map(|name| json!({"type": name, "status": "True", "lastProbeTime": null, "lastTransitionTime": TIME}))
}

/// Six in ten are in the first zone.
fn node(index: usize) -> Value {
    let (name, zone) = (node_name(index), ZONES[(index % 5).saturating_sub(2)]);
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

/// One run in five is a gang. The pods ask for about half of the cluster's CPU.
fn running(webhook: &zonespread::Reviewer, index: usize, node: usize) -> Value {
    let run = index / RUN_SIZE;
    let (job, namespace, cores) = (format!("job-{run}"), format!("team-{}", run % 50), 1 + run % 3 * 2);
    let resources = json!({"cpu": cores.to_string(), "memory": format!("{}Mi", cores * (2048 + run % 7 * 256))});
    let env = |number| json!({"name": format!("SETTING_{number}"), "value": format!("value-{number}-of-{job}")});
    let tolerate = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": format!("{job}-{index}"), "generateName": format!("{job}-"), "namespace": namespace,
            "uid": uid(index), "creationTimestamp": TIME, "annotations": {"zonespread.dev/enabled": "true"},
            "labels": {
                "batch.kubernetes.io/controller-uid": uid(run), "controller-uid": uid(run),
                "batch.kubernetes.io/job-name": job, "job-name": job, "zonespread.dev/pool": POOLS[run % 4].0,
                if run.is_multiple_of(5) { "spark-app-selector" } else { "app" }: job,
            },
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": uid(run), "controller": true}],
        },
        "spec": {
            "containers": [{
                "name": "work", "image": "registry.example/work:1", "command": ["run", "--input", "s3://bucket/input"],
                "env": Vec::from_iter((0..6).map(env)), "resources": {"requests": resources, "limits": resources},
                "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
            }],
            "volumes": [{"name": "scratch", "emptyDir": {}}], "restartPolicy": "Never", "priority": 0,
            "schedulerName": "default-scheduler", "serviceAccountName": "default",
            "tolerations": (["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(tolerate)),
        },
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": uid(index), "operation": "CREATE", "namespace": namespace, "object": pod,
        "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"},
    }});
    let answer: Value = serde_json::from_slice(&webhook.review(review.to_string().as_bytes(), 0).unwrap()).unwrap();
    let patch = BASE64_STANDARD.decode(answer["response"]["patch"].as_str().unwrap()).unwrap();
    json_patch::patch(&mut pod, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();

    pod["spec"]["nodeName"] = node_name(node).into();
    pod["status"] = json!({
        "phase": "Running", "qosClass": "Guaranteed", "startTime": TIME,
        "conditions": conditions(["Initialized", "Ready", "ContainersReady", "PodScheduled"]),
        "containerStatuses": [{
            "name": "work", "ready": true, "restartCount": 0, "state": {"running": {"startedAt": TIME}},
            "containerID": format!("containerd://{index:064x}"), "imageID": format!("registry.example/work@sha256:{run:064x}"),
        }],
    });
    pod
}
