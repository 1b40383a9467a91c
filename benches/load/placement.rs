//! What the real scheduler makes of each strategy, and where each falls short: the figures in docs/internals.md.

use serde_json::{Value, json};

use crate::support::objects::{THREE_ZONES, ZONE, job, pod, unflagged, with};
use crate::support::scenarios::PODS;
use crate::support::{Cluster, NAMESPACE, large};

const HEADING: &str = "| Work | a / b / c | Pending |\n|---|---|---|";

fn pools() -> Value {
    let hard = "whenUnsatisfiable: DoNotSchedule";
    let settings = [
        ("soft", String::new()),
        ("hard", format!("spread: [{{{hard}}}]")),
        ("hard-ignore", format!("spread: [{{{hard}, nodeTaintsPolicy: Ignore}}]")),
        ("rotate", "strategy: rotate".into()),
        ("balance", "strategy: balance".into()),
        ("spot", "preferredNodeAffinity: [{weight: 1, match: {spot: 'yes'}}]".into()),
        ("home-b", "zoneWeights: {a: 0, c: 0}".into()),
        ("held-in-b", "zoneWeights: {a: 0, c: 0}\ncolocation: required".into()),
    ];
    json!({"pools": Value::from_iter(settings.map(|(pool, setting)| (pool, format!("{THREE_ZONES}\n{setting}"))))})
}

fn row(what: &str, total: usize, [a, b, c]: [usize; 3]) {
    println!("| {what} | {a} / {b} / {c} | {} |", total - a - b - c);
}

fn gangs(cluster: &Cluster, what: &str, pod: &Value, size: usize) {
    let (whole, per_zone) = cluster.run_gangs(pod, size);
    row(&format!("{} runs of {size} pods, {what}: {whole} whole", PODS / size), PODS, per_zone);
}

fn patch_nodes(cluster: &Cluster, zone: &str, subresource: &str, patch: Value) {
    for node in cluster.list("/api/v1/nodes").iter().filter_map(|node| node["metadata"]["name"].as_str()) {
        if node.starts_with(zone) {
            cluster.patch(&format!("/api/v1/nodes/{node}{subresource}"), &patch);
        }
    }
}

pub fn measure_small_cluster() {
    println!("{HEADING}");
    small_cluster();
    small_cluster_with_view();
}

fn small_cluster() {
    let Some(cluster) = &Cluster::start() else { return };
    let install = cluster.install(1, pools());
    cluster.add_skewed_nodes();
    let run_job = |what: &str, pod: Value| row(&format!("one Job, {what}"), PODS, cluster.run_job(&pod));

    run_job("no flag", unflagged(pod("soft")));
    run_job("soft spread", pod("soft"));
    run_job("hard spread", pod("hard"));
    for pool in ["hard", "rotate"] {
        row(&format!("90 namespaces, {pool}"), PODS, cluster.run_in_many_namespaces(&pod(pool), drop));
    }
    gangs(cluster, "no flag", &unflagged(pod("soft")), 3);
    gangs(cluster, "colocate", &pod("soft"), 3);
    gangs(cluster, "home zone b", &pod("home-b"), PODS);
    gangs(cluster, "home zone b, required", &pod("held-in-b"), PODS);

    patch_nodes(cluster, "a", "", json!({"metadata": {"labels": {"spot": "yes"}}}));
    run_job("soft spread and a weight-1 preference for what only a has", pod("spot"));

    patch_nodes(cluster, "c", "", json!({"spec": {"taints": [{"key": "sick", "effect": "NoSchedule"}]}}));
    run_job("c tainted, hard spread", pod("hard"));
    run_job("c tainted, hard spread with nodeTaintsPolicy Ignore", pod("hard-ignore"));
    patch_nodes(cluster, "c", "", json!({"spec": {"taints": null}}));

    row("18 GPU pods, no GPU in c, hard spread", 18, without_gpus_in_c(cluster, "hard"));

    row("30 pods in turn, those in c fail at once, soft spread", 30, failing_in_c(cluster, "soft"));
    install.configure("cordon", "c", "zone: c");
    row("the same with c cordoned", 30, failing_in_c(cluster, "soft"));

    patch_nodes(cluster, "", "", json!({"metadata": {"labels": {ZONE: null}}}));
    run_job("nodes with no zone label", pod("soft"));
}

fn small_cluster_with_view() {
    let Some(cluster) = &Cluster::start() else { return };
    cluster.add_skewed_nodes();
    let _install = cluster.install(1, with(pools(), json!({"clusterView": {"enabled": true}})));

    row("view on, one Job, balance", PODS, cluster.run_job(&pod("balance")));
    row("view on, 90 namespaces, balance", PODS, cluster.run_in_many_namespaces(&pod("balance"), drop));
    gangs(cluster, "view on, colocate", &pod("balance"), 3);
    let sized = json!({"metadata": {"annotations": {"zonespread.dev/gang-size": "3"}}});
    cluster.clear();
    cluster.delete(&format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"));
    gangs(cluster, "view on, colocate, with their size stated", &with(pod("balance"), sized), 3);
    row("view on, 18 GPU pods, no GPU in c, hard spread", 18, without_gpus_in_c(cluster, "hard"));
    row("view on, 30 pods in turn, those in c fail at once, balance", 30, failing_in_c(cluster, "balance"));
}

fn without_gpus_in_c(cluster: &Cluster, pool: &str) -> [usize; 3] {
    let gpus = json!({"example.com/gpu": "8"});
    for zone in ["a", "b"] {
        patch_nodes(cluster, zone, "/status", json!({"status": {"capacity": gpus, "allocatable": gpus}}));
    }
    let container = json!({"name": "work", "image": "work", "resources": {"limits": {"example.com/gpu": "1"}}});
    cluster.clear();
    cluster.create_job("default", &job("gpu", 18, &with(pod(pool), json!({"spec": {"containers": [container]}}))));
    cluster.pods_per_zone(18)
}

fn failing_in_c(cluster: &Cluster, pool: &str) -> [usize; 3] {
    cluster.clear();
    for count in 1..=30 {
        cluster.create_pod("default", &pod(pool));
        for (pod, _) in cluster.placements(count).iter().filter(|(_, zone)| zone.as_deref() == Some("c")) {
            let path = format!("/api/v1/namespaces/default/pods/{}/status", pod["metadata"]["name"].as_str().unwrap());
            cluster.patch(&path, &json!({"status": {"phase": "Failed"}}));
        }
    }
    cluster.pods_per_zone(30)
}

pub fn measure_large_cluster() {
    println!("{HEADING}");
    for percentage in [0, 100] {
        let Some(cluster) = Cluster::api_server(&[]) else { return };
        let cluster = &large::fill(cluster).with_scheduler_scoring(percentage);
        let _install = cluster.install(2, pools());
        let tenants = |what: &str, pod: Value| {
            row(&format!("60 namespaces, {what}"), large::PODS, large::run_tenants(cluster, &pod))
        };
        let gangs = |what: &str, pod: Value| {
            let (whole, per_zone) = large::run_gangs(cluster, &pod);
            row(&format!("60 gangs, {what}: {whole} whole"), large::PODS, per_zone);
        };
        if percentage == 100 {
            tenants("rotate, every node scored", pod("rotate"));
            gangs("colocate, every node scored", pod("soft"));
            continue;
        }
        tenants("no flag", unflagged(pod("soft")));
        tenants("soft spread", pod("soft"));
        tenants("rotate", pod("rotate"));
        gangs("no flag", unflagged(pod("soft")));
        gangs("colocate", pod("soft"));
    }
}
