//! A made-up cluster in the form that `kubectl get nodes,pods -A -o json` prints: indented, with status and all.
//!
//! Every pod is batch work, and was patched under an earlier config, so each must be undone and decided again.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::stored::{TIME, ZONES, admit, conditions, node, node_name, uid};

pub const CLUSTER: &str = "cluster.json";
pub const CONFIG: &str = "config.yaml";

const POOLS: [(&str, &str); 4] = [
    ("soft", "preferredNodeAffinity: [{weight: 20, match: {karpenter.sh/capacity-type: spot}}]"),
    ("hard", "spread: [{whenUnsatisfiable: DoNotSchedule, groupBy: run}]"),
    ("hosts", "spread: [{}, {topologyKey: kubernetes.io/hostname, groupBy: run}]"),
    ("shared", "strategy: rotate"),
];
const RUN_SIZE: usize = 20;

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
    admit(webhook, &mut pod, 0);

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
