//! A made-up cluster of any size, whose pods are written from templates so that serving them costs little.
//!
//! Pods are numbered, and each twenty have one owner and a size of their own. Of ten owners, one is a DaemonSet, three
//! are Deployments, three are Jobs and two are Spark applications; the tenth stands for twenty Jobs of one pod.
//! The batch pods are patched, in ten pools.

use std::collections::HashMap;
use std::fmt::Write;
use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use crate::stored::{self, TIME, ZONES, admit, node_name, uid, zone_of};
use crate::support::objects::{DECISION, FLAG, POOL, ZONE, manifests, with};
use crate::support::samples::{POOL_CONFIG, job_pod};
use crate::support::work;

pub const NAMESPACES: usize = 200;
const POOLS: usize = 10;
const RUN_SIZE: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    DaemonSet,
    Deployment,
    Job,
    SmallJob,
    Spark,
}

const OWNERS: [Owner; 10] = {
    use Owner::*;
    [DaemonSet, Deployment, Deployment, Deployment, Job, Job, Job, SmallJob, Spark, Spark]
};

#[derive(Clone, Copy)]
pub enum Stage {
    Waiting,
    Starting,
    Running,
}

pub struct Population {
    pub nodes: usize,
    pub pods: usize,
    /// When its newest pods, and any that come later, were created. The others are older.
    now: String,
    /// By owner, pool and zone.
    templates: HashMap<(Owner, usize, usize), Template>,
    /// By stage.
    statuses: [Template; 3],
}

/// JSON that is split at each `$`, so that every second part is the name of a gap.
struct Template(Vec<String>);

impl Template {
    fn new(json: &Value) -> Self {
        Self(json.to_string().replace(r#""$status$""#, "$status$").split('$').map(String::from).collect())
    }

    fn write(&self, out: &mut String, fill: &dyn Fn(&mut String, &str)) {
        for pair in self.0.chunks(2) {
            out.push_str(&pair[0]);
            pair.get(1).into_iter().for_each(|gap| fill(out, gap));
        }
    }
}

pub fn pool_names() -> impl Iterator<Item = String> {
    (0..POOLS).map(|index| if index == 0 { "batch".into() } else { format!("pool-{index}") })
}

pub fn pool_config(strategy: &str) -> String {
    format!("{POOL_CONFIG}strategy: {strategy}\n")
}

/// One of `count` choices, which is always the same for a number and a purpose.
fn pick(number: usize, purpose: &str, count: usize) -> usize {
    xxh64(purpose.as_bytes(), number as u64) as usize % count
}

impl Population {
    /// All of its pods are bound now, so that each has a vote on its zone's health.
    pub fn new(nodes: usize, pods: usize) -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
        let config = format!("{}gangStrategy: rotate", pool_config("rotate"));
        let mut templates = HashMap::new();
        for (pool, name) in pool_names().enumerate() {
            let webhook = zonespread::Reviewer::new(&manifests(&[("pool", &name, &config)])).unwrap();
            for owner in OWNERS {
                for (zone, zone_name) in ZONES.iter().enumerate() {
                    let mut pod = authored(owner, &name);
                    if !matches!(owner, Owner::DaemonSet | Owner::Deployment) {
                        pod = patched(&webhook, &pod, zone_name, now);
                    }
                    let requests = json!({"cpu": "$cpu$m", "memory": "$memory$Mi"});
                    pod["spec"]["containers"][0]["resources"] = json!({"requests": requests, "limits": requests});
                    let stored = json!({"metadata": {"creationTimestamp": "$created$"}, "spec": {"nodeName": "$binding$"}, "status": "$status$"});
                    templates.insert((owner, pool, zone), Template::new(&with(pod, stored)));
                }
            }
        }
        let statuses =
            [Stage::Waiting, Stage::Starting, Stage::Running].map(|stage| Template::new(&status(stage, now)));
        Self { nodes, pods, now: now.to_string(), templates, statuses }
    }

    /// An owner's pods are on different nodes of one zone.
    fn node_of(&self, number: usize) -> usize {
        (number / RUN_SIZE + number % RUN_SIZE * (self.nodes / RUN_SIZE)) % self.nodes
    }

    pub fn write_pod(&self, out: &mut String, number: usize, stage: Stage, version: usize) {
        let (first, node) = (number - number % RUN_SIZE, self.node_of(number));
        let owner = OWNERS[pick(first, "owner", OWNERS.len())];
        let run = if owner == Owner::SmallJob { number } else { first };
        let fill = |out: &mut String, gap: &str| {
            match gap {
                "number" => write!(out, "{number}"),
                "run" => write!(out, "{run}"),
                "version" => write!(out, "{version}"),
                "created" => write!(out, "{}", if number < self.pods / 100 * 99 { TIME } else { &self.now }),
                "id" => write!(out, "{number:016x}"),
                "ip" => write!(out, "{}", Ipv4Addr::from_bits((10 << 24) + number as u32)),
                "uid" => write!(out, "{}", uid(number)),
                "owner" => write!(out, "{}", uid(run + (1 << 40))),
                "team" => write!(out, "team-{}", pick(first, "team", NAMESPACES)),
                "cpu" => write!(out, "{}", 100 + 50 * pick(first, "cpu", 10)),
                "memory" => write!(out, "{}", 256 + pick(first, "memory", 2_048)),
                "binding" if matches!(stage, Stage::Waiting) => Ok(()),
                "node" | "binding" => write!(out, "{}", node_name(node)),
                _ => unreachable!("a template has the gap {gap}"),
            }
            .unwrap();
        };
        self.templates[&(owner, pick(first, "pool", POOLS), zone_of(node))].write(out, &|out, gap| match gap {
            "status" => self.statuses[stage as usize].write(out, &fill),
            _ => fill(out, gap),
        });
    }

    /// A pod as a real API server takes it, and the node to bind it to.
    pub fn submitted(&self, number: usize) -> (Value, String) {
        let mut json = String::new();
        self.write_pod(&mut json, number, Stage::Waiting, 0);
        let unstored = json!({"metadata": {"resourceVersion": null, "managedFields": null}, "status": null});
        (with(serde_json::from_str(&json).unwrap(), unstored), node_name(self.node_of(number)))
    }
}

fn authored(owner: Owner, pool: &str) -> Value {
    let owned_by = |api: &str, kind: &str| json!([{"apiVersion": api, "kind": kind, "name": "work-$run$", "uid": "$owner$", "controller": true}]);
    let pod = with(
        job_pod(5_000),
        json!({"metadata": {
            "name": "work-$run$-$number$", "generateName": "work-$run$-", "namespace": "$team$", "uid": "$uid$",
            "resourceVersion": "$version$", "ownerReferences": owned_by("batch/v1", "Job"),
            "labels": {POOL: pool, "batch.kubernetes.io/controller-uid": "$owner$", "controller-uid": "$owner$"},
        }}),
    );
    let service = |kind| json!({"ownerReferences": owned_by("apps/v1", kind), "labels": {POOL: null}, "annotations": {FLAG: null}});
    let own_node = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["$node$"]}]}]);
    let changes = match owner {
        Owner::Job | Owner::SmallJob => json!({}),
        Owner::Spark => {
            json!({"metadata": {"ownerReferences": owned_by("v1", "Pod"), "labels": {"spark-app-selector": "app-$run$"}}})
        }
        Owner::Deployment => json!({"metadata": service("ReplicaSet")}),
        Owner::DaemonSet => json!({"metadata": service("DaemonSet"), "spec": {"affinity": {"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": own_node},
        }}}}),
    };
    let mut pod = with(pod, changes);
    pod["spec"]["tolerations"].as_array_mut().unwrap().push(json!({"key": "team", "value": "$team$"}));
    pod
}

/// `rotate` comes to each zone within two rounds. Its record then gains what a replica with the view would have written.
fn patched(webhook: &zonespread::Reviewer, pod: &Value, zone: &str, now: Timestamp) -> Value {
    let strategy = if pod["metadata"]["labels"]["spark-app-selector"].is_string() { "=colocate" } else { "=balance" };
    let attempt = |_| {
        let mut pod = pod.clone();
        admit(webhook, &mut pod, now.as_second());
        let record = pod["metadata"]["annotations"][DECISION].as_str().filter(|record| record.contains(zone))?;
        pod["metadata"]["annotations"][DECISION] =
            record.replace("=rotate", strategy).replace(" added=", " id=$id$ added=").into();
        Some(pod)
    };
    (0..2 * ZONES.len()).find_map(attempt).unwrap()
}

fn status(stage: Stage, now: Timestamp) -> Value {
    let (phase, holds, state) = match stage {
        Stage::Waiting => return json!({"phase": "Pending", "qosClass": "Guaranteed"}),
        Stage::Starting => ("Pending", "False", json!({"waiting": {"reason": "ContainerCreating"}})),
        Stage::Running => ("Running", "True", json!({"running": {"startedAt": now}})),
    };
    let conditions = [
        ("PodReadyToStartContainers", holds),
        ("Initialized", "True"),
        ("Ready", holds),
        ("ContainersReady", holds),
        ("PodScheduled", "True"),
    ];
    json!({
        "phase": phase, "qosClass": "Guaranteed", "startTime": now, "hostIP": "10.0.0.1", "podIP": "$ip$", "podIPs": [{"ip": "$ip$"}],
        "conditions": conditions.map(|(name, status)| json!({"type": name, "status": status, "lastProbeTime": null, "lastTransitionTime": now})),
        "containerStatuses": [{
            "name": "main", "ready": phase == "Running", "restartCount": 0, "state": state, "image": "example.com/billing/export:1.42.0",
            "containerID": "containerd://$id$$id$$id$$id$", "imageID": "example.com/billing/export@sha256:$id$$id$$id$$id$",
            "allocatedResources": {"cpu": "$cpu$m", "memory": "$memory$Mi"}, "resources": {"requests": {"cpu": "$cpu$m", "memory": "$memory$Mi"}},
        }],
    })
}

/// With 20 instance families, there are 240 kinds of node.
pub fn node(index: usize) -> Value {
    let family = format!("m{}", pick(index, "family", 20));
    with(stored::node(index), json!({"metadata": {"labels": {"karpenter.k8s.aws/instance-family": family}}}))
}

/// Each for other instance families. One in ten is for the pool `batch`.
pub fn node_pool(index: usize) -> Value {
    let family =
        json!({"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": [format!("m{}", index % 20)]});
    let mut pool = work::node_pool(&format!("pool-{index}"), &ZONES);
    let template = &mut pool["spec"]["template"]["spec"];
    template["requirements"].as_array_mut().unwrap().push(family);
    template["taints"] =
        json!([{"key": if index.is_multiple_of(10) { "batch" } else { "other" }, "effect": "NoSchedule"}]);
    with(pool, json!({"metadata": {"uid": uid(index)}, "spec": {"limits": {"cpu": "100000"}}}))
}

/// Launched just now, for a node that does not exist yet.
pub fn node_claim(index: usize) -> Value {
    let node = node(1_000_000 + index);
    json!({
        "metadata": {
            "name": format!("claim-{index}"), "uid": uid(index), "creationTimestamp": Timestamp::now(),
            "labels": with(node["metadata"]["labels"].clone(), json!({"karpenter.sh/initialized": null, "kubernetes.io/hostname": null})),
        },
        "spec": {"taints": node["spec"]["taints"]},
        "status": {"providerID": node["spec"]["providerID"], "allocatable": node["status"]["allocatable"]},
    })
}

pub fn claim(index: usize) -> Value {
    json!({
        "metadata": {"name": format!("data-{index}"), "namespace": format!("team-{}", index % NAMESPACES), "uid": uid(index)},
        "spec": {"volumeName": format!("pvc-{}", uid(index)), "storageClassName": "gp3"}, "status": {"phase": "Bound"},
    })
}

pub fn volume(index: usize) -> Value {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [ZONES[zone_of(index)]]}]});
    json!({
        "metadata": {"name": format!("pvc-{}", uid(index))}, "status": {"phase": "Bound"},
        "spec": {"storageClassName": "gp3", "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
    })
}

pub fn lease(index: usize) -> Value {
    json!({"metadata": {
        "name": format!("home-{index:016x}"), "uid": uid(index), "resourceVersion": "1", "labels": {"zonespread.dev/lease": "home"},
        "annotations": {"zonespread.dev/homes": ZONES[zone_of(index)], "zonespread.dev/namespace": format!("team-{}", index % NAMESPACES)},
    }})
}
