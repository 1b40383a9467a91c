//! kube-scheduler's CPU for a pinned pod, and for one with each hand-written rule, on a large and busy cluster.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::budget::against;
use crate::measure::{cpu_micros, quantile};
use crate::rules::{self, ZONES, in_parallel};
use crate::support::objects::with;
use crate::support::work::{PIN, label, name_of};
use crate::support::{Cluster, FENCE_NAMESPACE, Process};

const NODES_PER_ZONE: usize = 333;
const RUNNING: usize = 20_000;
/// That of the running pods. Spread and pod affinity look at the labels of each pod in their own namespace.
const BUSY: &str = "default";
const EMPTY: &str = "empty";
const RUNS: usize = 20;
const PODS: usize = 600;
const ROUNDS: usize = 3;
const COHORTS: u64 = 1_000;
const ANTI_AFFINITY: &str = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";

pub fn compare() {
    let Some(cluster) = &Cluster::api_server(&[]) else { return };
    cluster.add_nodes([NODES_PER_ZONE + 1, NODES_PER_ZONE, NODES_PER_ZONE]);
    cluster.create_namespace(EMPTY, json!({}));
    let pinned = pinned_pods(cluster);
    let of = |rule: rules::Rule| Vec::from_iter((0..RUNS).map(rule));
    let rows = [
        ("no rule", of(rules::no_rule)),
        ("a required zone", of(rules::required_zone)),
        ("a pin", pinned),
        ("hard spread", of(rules::hard_spread)),
        ("required pod affinity", of(rules::pod_affinity)),
    ];
    in_parallel(RUNNING, |index| add_running_pod(cluster, index, json!({})));
    let scheduler = &cluster.start_scheduler();
    // Its first lists are no part of any row.
    millis_for_each(cluster, scheduler, BUSY, &rows[0].1);

    let names = Vec::from_iter(rows.iter().map(|(name, _)| *name));
    println!("| CPU a pod, with | {} | A pin's share of the cheaper of the last two |", names.join(" | "));
    println!("|---|---|---|---|---|---|---|");
    let measure = |case: &str, namespace| {
        // The rules take turns, so that a change in the machine's speed falls on all alike.
        let rounds = [(); ROUNDS]
            .map(|()| rows.each_ref().map(|(_, pods)| millis_for_each(cluster, scheduler, namespace, pods)));
        let millis = [0, 1, 2, 3, 4].map(|row| quantile(rounds.map(|round| round[row]), 0.5));
        let [.., pin, spread, affinity] = millis;
        let cells = millis.map(|millis| format!("{millis:.1} ms")).join(" | ");
        println!("| {case} | {cells} | {} |", against(pin / spread.min(affinity), 0.5));
    };
    measure("plain fences", BUSY);
    measure("the running pods in another namespace", EMPTY);
    let_cohorts_in(cluster);
    measure("1,000 cohorts let in", BUSY);
    add_wake_terms(cluster);
    measure("also wake terms on a tenth of the running pods", BUSY);
}

/// One pod of each run, as the webhook pins it. The fences stay.
fn pinned_pods(cluster: &Cluster) -> Vec<Value> {
    let install = rules::install_pins(cluster);
    let admit = |run| {
        let pod = cluster.create_pod("default", &rules::flagged(run));
        assert!(label(&pod, PIN).is_some());
        as_template(&pod, json!({"generateName": "pod-"}))
    };
    let pods = (0..RUNS).map(admit).collect();
    rules::freeze_fences(install);
    cluster.clear();
    pods
}

fn as_template(pod: &Value, name: Value) -> Value {
    let kept = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    json!({"metadata": with(kept, name), "spec": pod["spec"]})
}

fn add_running_pod(cluster: &Cluster, index: usize, spec: Value) {
    let (name, node) = (format!("running-{index}"), index % (3 * NODES_PER_ZONE));
    let container =
        json!({"name": "work", "image": "work", "resources": {"requests": {"cpu": "250m", "memory": "1Gi"}}});
    let own = json!({"nodeName": format!("{}-{}", ZONES[node % 3], node / 3), "containers": [container]});
    let metadata = json!({"name": name, "labels": {"job-name": format!("old-{}", index / 100)}});
    cluster.create_pod(BUSY, &json!({"metadata": metadata, "spec": with(own, spec)}));
}

/// Replaces each fence with one that also lets in cohorts of other pods.
fn let_cohorts_in(cluster: &Cluster) {
    let cohort = |index: u64| format!("{:016x}", index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let rule = json!({"key": "zonespread.dev/cohort", "operator": "NotIn", "values": Vec::from_iter((1..=COHORTS).map(cohort))});
    for fence in cluster.fences() {
        cluster.delete(&format!("/api/v1/namespaces/{FENCE_NAMESPACE}/pods/{}", name_of(&fence)));
        let mut new = as_template(&fence, json!({"name": name_of(&fence)}));
        let selector = new.pointer_mut(&format!("{ANTI_AFFINITY}/0/labelSelector/matchExpressions")).unwrap();
        selector.as_array_mut().unwrap().push(rule.clone());
        cluster.create_pod(FENCE_NAMESPACE, &new);
    }
}

fn add_wake_terms(cluster: &Cluster) {
    let selector = json!({"matchExpressions": [{"key": "zonespread.dev/wake", "operator": "Exists"}]});
    let term =
        json!({"topologyKey": "kubernetes.io/hostname", "namespaces": [FENCE_NAMESPACE], "labelSelector": selector});
    let spec = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    in_parallel(RUNNING / 10, |tenth| {
        cluster.delete(&format!("/api/v1/namespaces/{BUSY}/pods/running-{}", 10 * tenth));
        add_running_pod(cluster, 10 * tenth, spec.clone());
    });
}

/// All of the scheduler's CPU from the first pod's creation to the last one's binding. The pods are then deleted.
fn millis_for_each(cluster: &Cluster, scheduler: &Process, namespace: &str, runs: &[Value]) -> f64 {
    let (before, name) = (cpu_micros(scheduler), |index| format!("new-{index}"));
    in_parallel(PODS, |index| {
        let pod = with(runs[index * RUNS / PODS].clone(), json!({"metadata": {"name": name(index)}}));
        cluster.create_pod(namespace, &pod);
    });
    while !cluster.list("/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D").is_empty() {
        sleep(Duration::from_millis(500));
    }
    let micros = cpu_micros(scheduler) - before;
    in_parallel(PODS, |index| cluster.delete(&format!("/api/v1/namespaces/{namespace}/pods/{}", name(index))));
    micros / 1e3 / PODS as f64
}
