//! A control plane with a real autoscaler. Its kwok provider makes Node objects and no machines, so this plays their kubelets.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::objects::{ZONE, node, with};
use crate::support::work::{NODE_POOLS, label, name_of, node_pool};
use crate::support::{Cluster, Process, run, tools};

const PRICE: &str = "eks-node-viewer/instance-price";
const NOT_READY: &str = "node.kubernetes.io/not-ready";

/// Dollars an hour. Zone a is a tenth cheaper than the others, which is what makes Karpenter favour it.
fn price(cpus: u32, zone: &str) -> f64 {
    f64::from(cpus) * if zone == "a" { 0.036 } else { 0.04 }
}

fn located(variable: &str, what: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to {what}: see docs/development.md")).into()
}

/// Runs the test on a new cluster. Each of the `standing` zones has one node, which no pod of ours tolerates.
pub fn with_cluster<T>(standing: &[&str], test: impl FnOnce(&Cluster) -> T) -> T {
    located(
        "ZONESPREAD_TEST_KARPENTER",
        "a checkout of Karpenter that holds its kwok provider's program as `karpenter`",
    );
    located("ZONESPREAD_TEST_CLUSTER_AUTOSCALER", "Cluster Autoscaler's program, with its kwok provider");
    let args = "--service-cluster-ip-range=127.63.0.128/25 --endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount";
    let cluster = Cluster::api_server_at(tools().unwrap(), ([127, 63, 0, 1], 16_443).into(), args).with_scheduler();
    for zone in standing {
        let taints = json!({"spec": {"taints": [{"key": "system", "effect": "NoSchedule"}]}});
        cluster.post("/api/v1/nodes", &with(node(&format!("system-{zone}"), zone), taints));
    }
    struct EndsKubelets<'a>(&'a AtomicBool);
    impl Drop for EndsKubelets<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| play_kubelets(&cluster, &is_over));
        let _guard = EndsKubelets(&is_over);
        test(&cluster)
    })
}

/// A bought node is Ready 6 to 16 s after it registers. Calls may lose a race with the autoscaler, and are made again.
fn play_kubelets(cluster: &Cluster, is_over: &AtomicBool) {
    let (mut random, mut boots) = (StdRng::seed_from_u64(1), HashMap::new());
    while !is_over.load(Ordering::Relaxed) {
        let now = Timestamp::now().round(jiff::Unit::Second).unwrap();
        let holding = |kind: &str| json!({"type": kind, "status": "True", "lastTransitionTime": now});
        for node in cluster.list("/api/v1/nodes") {
            let (path, seconds) = (format!("/api/v1/nodes/{}", name_of(&node)), random.random_range(6.0..16.0));
            let delay = if label(&node, PRICE).is_some() { Duration::from_secs_f64(seconds) } else { Duration::ZERO };
            let taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
            if *boots.entry(path.clone()).or_insert(Instant::now() + delay) <= Instant::now()
                && taints.iter().any(|taint| taint["key"] == NOT_READY)
                && let Ok(node) = cluster.request(
                    "PATCH",
                    &format!("{path}/status"),
                    Some(&json!({"status": {"conditions": [holding("Ready")]}})),
                )
            {
                let kept = Vec::from_iter(
                    node["spec"]["taints"].as_array().into_iter().flatten().filter(|taint| taint["key"] != NOT_READY),
                );
                let change = json!({"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": kept}});
                let _ = cluster.request("PATCH", &path, Some(&change));
            }
        }
        for pod in cluster.list("/api/v1/pods?fieldSelector=spec.nodeName!%3D") {
            let path =
                format!("/api/v1/namespaces/{}/pods/{}", pod["metadata"]["namespace"].as_str().unwrap(), name_of(&pod));
            if pod["metadata"]["deletionTimestamp"].is_string() {
                let _ = cluster.request("DELETE", &format!("{path}?gracePeriodSeconds=0"), None);
            } else if pod["status"]["phase"] == "Pending" {
                let _ = cluster.request(
                    "PATCH",
                    &format!("{path}/status"),
                    Some(&json!({"status": {"phase": "Running", "startTime": now}})),
                );
            }
        }
        std::thread::sleep(Duration::from_millis(400));
    }
}

/// With one NodePool, `general`, for the zones a, b and c. It finds machines only in those that are `on_sale`.
pub fn start_karpenter(cluster: &Cluster, on_sale: &[&str], consolidate_after: &str) -> Process {
    let source = located("ZONESPREAD_TEST_KARPENTER", "");
    run(cluster.tool("kubectl").args(["create", "-f", "pkg/apis/crds", "-f", "kwok/apis/crds"]).current_dir(&source));
    run(cluster.tool("kubectl").args(["wait", "--for=condition=established", "crd", "--all"]));
    let class =
        json!({"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}});
    cluster.post(
        "/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses",
        &with(class, json!({"spec": {"nodeRegistrationDelay": "4s"}})),
    );
    let disruption = json!({"consolidateAfter": consolidate_after, "budgets": [{"nodes": "100%"}]});
    cluster
        .post(NODE_POOLS, &with(node_pool("general", &["a", "b", "c"]), json!({"spec": {"disruption": disruption}})));

    let is = |key: &str, value: &str| json!({"key": key, "operator": "In", "values": [value]});
    let types = [4, 8, 16, 32].map(|cpus| {
        let offerings = on_sale.iter().map(|zone| {
            json!({"Price": price(cpus, zone), "Available": true, "Requirements": [is("karpenter.sh/capacity-type", "on-demand"), is(ZONE, zone)]})
        });
        json!({
            "name": format!("m-{cpus}x"), "architecture": "amd64", "operatingSystems": ["linux"], "offerings": Value::from_iter(offerings),
            "resources": {"cpu": cpus.to_string(), "memory": format!("{}Gi", 4 * cpus), "pods": "110"},
        })
    });
    std::fs::write(cluster.path("types.json"), json!(types).to_string()).unwrap();
    let mut command = Command::new(source.join("karpenter"));
    command.args([
        "--disable-leader-election",
        "--health-probe-port=18601",
        "--metrics-port=18602",
        "--instance-types-file-path",
    ]);
    command.arg(cluster.path("types.json")).env_clear().env("KUBECONFIG", cluster.path("kubeconfig"));
    let karpenter = Process::spawn(&mut command, &cluster.path("karpenter.log"));
    run(cluster.tool("kubectl").args(["wait", "--for=condition=Ready", "nodepool/general", "--timeout=120s"]));
    karpenter
}

/// With a node group for each of the zones a, b and c, of at most so many nodes.
pub fn start_cluster_autoscaler(cluster: &Cluster, most: [u32; 3]) -> Process {
    let templates = ["a", "b", "c"].into_iter().zip(most).map(|(zone, most)| {
        let labels = json!({"group": format!("kwok-{zone}"), PRICE: price(16, zone).to_string(), "kubernetes.io/hostname": null});
        let annotations = json!({"cluster-autoscaler.kwok.nodegroup/max-count": most.to_string()});
        with(node(&format!("kwok-{zone}"), zone), json!({"metadata": {"labels": labels, "annotations": annotations}}))
    });
    let templates = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(templates)});
    let config = json!({
        "apiVersion": "v1alpha1", "readNodesFrom": "configmap", "configmap": {"name": "templates"},
        "nodegroups": {"fromNodeLabelKey": "group"}, "nodes": {"skipTaint": true},
    });
    for (name, key, value) in [("kwok-provider-config", "config", config), ("templates", "templates", templates)] {
        cluster.post(
            "/api/v1/namespaces/default/configmaps",
            &json!({"metadata": {"name": name}, "data": {key: value.to_string()}}),
        );
    }
    let mut command = Command::new(located("ZONESPREAD_TEST_CLUSTER_AUTOSCALER", ""));
    command.args(["--cloud-provider=kwok", "--address=127.0.0.1:18603", "--leader-elect=false", "--scan-interval=3s"]);
    command.args([
        "--kube-client-qps=200",
        "--kube-client-burst=200",
        "--max-total-unready-percentage=100",
        "--kubeconfig",
    ]);
    command.arg(cluster.path("kubeconfig")).env_clear().env("KUBECONFIG", cluster.path("kubeconfig"));
    Process::spawn(
        command.envs([("KWOK_PROVIDER_MODE", "local"), ("POD_NAMESPACE", "default")]),
        &cluster.path("autoscaler.log"),
    )
}

/// What the nodes that were bought cost, in dollars an hour.
pub fn hourly_cost(cluster: &Cluster) -> f64 {
    cluster.list("/api/v1/nodes").iter().filter_map(|node| label(node, PRICE)?.parse::<f64>().ok()).sum()
}
