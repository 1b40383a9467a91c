//! Measurements through a real API server, which calls the webhook by its Service.

use std::time::Instant;

use serde_json::{Value, json};

use crate::budget::against;
use crate::measure::quantile;
use crate::population::{self, NAMESPACES, Population, pool_config, pool_names};
use crate::support::objects::{FLAG, POOL, config_map, is_patched, job, pod, with};
use crate::support::samples::{POOL_CONFIG, job_pod};
use crate::support::{Cluster, NAMESPACE, Server, run, wait_for, wait_until};

/// The chart's own failure policy and timeout, which the tests replace.
fn install(cluster: &Cluster, namespace_selector: Value) {
    let webhook = json!({"failurePolicy": "Ignore", "timeoutSeconds": 3, "namespaceSelector": namespace_selector});
    cluster.helm("install", json!({"pools": {"batch": POOL_CONFIG}, "webhook": webhook}));
}

/// One replica on the Service's own address: kube-proxy adds no hop in user space either.
fn start(cluster: &Cluster) -> Server {
    let (mut command, log) = cluster.replica_command(cluster.api_address, Some(cluster.service_address()));
    let server = Server::start(&mut command, &log).ready();
    cluster.wait_for_webhook();
    server
}

pub fn compare_pod_creation() {
    let gates =
        ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"];
    let Some(cluster) = Cluster::api_server(&gates) else { return };
    install(&cluster, json!({"matchLabels": {"kubernetes.io/metadata.name": "default"}}));
    let _server = start(&cluster);
    run(cluster.tool("kubectl").args([
        "apply",
        "--filename",
        concat!(env!("CARGO_MANIFEST_DIR"), "/benches/load/policy.yaml"),
    ]));
    let rows = [("no webhook", "plain"), ("zonespread", "default"), ("MutatingAdmissionPolicy", "policy")];
    ["plain", "policy"].iter().for_each(|name| cluster.create_namespace(name, json!({})));

    // The API server writes its own managedFields, which bring the review back to about 8 KB.
    let pod = with(job_pod(8_000), json!({"metadata": {"managedFields": null}}));
    wait_until("the policy", || {
        cluster.request("POST", "/api/v1/namespaces/policy/pods", Some(&pod)).is_ok_and(|pod| is_patched(&pod))
    });
    assert_eq!(cluster.create_pod("policy", &pod)["spec"], cluster.create_pod("default", &pod)["spec"]);

    // One pod at a time, to each in turn, and each round starts with another.
    let mut millis = [const { Vec::new() }; 3];
    for round in 0..2_100 {
        for row in (round..round + 3).map(|turn| turn % 3) {
            let started = Instant::now();
            let created = cluster.create_pod(rows[row].1, &pod);
            millis[row].extend((round >= 100).then(|| started.elapsed().as_secs_f64() * 1e3));
            assert_eq!(is_patched(&created), row != 0);
        }
    }
    println!("| Pod creation with | p50 | p99 |\n|---|---|---|");
    for ((name, _), millis) in rows.iter().zip(millis) {
        println!("| {name} | {:.2} ms | {:.1} ms |", quantile(millis.clone(), 0.5), quantile(millis, 0.99));
    }
}

pub fn run_large_job() {
    const PODS: usize = 5_000;
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_controllers) else { return };
    install(&cluster, json!({}));
    let (server, started) = (start(&cluster), Instant::now());
    cluster.create_job("default", &job("large", PODS, &pod("batch")));
    wait_until("the Job's pods", || {
        cluster.get("/apis/batch/v1/namespaces/default/jobs/large")["status"]["active"] == PODS
    });
    let seconds = started.elapsed().as_secs_f64();
    let pods = wait_for("the list", || Some(cluster.list("/api/v1/pods")).filter(|pods| pods.len() >= PODS));
    let patched = pods.iter().filter(|pod| is_patched(pod)).count();
    println!(
        "{patched} of {} pods patched in {seconds:.0} s; peak memory {:.1} MB",
        pods.len(),
        server.peak_megabytes()
    );
    assert_eq!(patched, pods.len());
}

pub fn measure_large_cluster() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    install(&cluster, json!({}));
    let cluster = &cluster;
    std::thread::scope(|scope| {
        for lane in 0..8 {
            scope.spawn(move || {
                for index in (lane..10_000).step_by(8) {
                    let pool = format!("pool-{}", index % 1_000);
                    cluster.create_namespace(&format!("team-{index}"), json!({FLAG: "true", POOL: pool}));
                    if index < 1_000 {
                        cluster.post(
                            &format!("/api/v1/namespaces/{NAMESPACE}/configmaps"),
                            &config_map("pool", &pool, POOL_CONFIG),
                        );
                    }
                }
            });
        }
    });
    let server = start(cluster);
    for index in 0..1_000 {
        assert!(is_patched(&cluster.create_pod(&format!("team-{index}"), &pod(&format!("pool-{index}")))));
    }
    for edit in 0..20 {
        cluster.put_config("pool", "pool-0", &format!("rolloutPercent: {edit}")).unwrap();
    }
    wait_until("the edits", || server.process.log().matches("config loaded").count() == 21);
    let memory = server.peak_megabytes();
    println!(
        "1,000 pools and 10,000 flagged namespaces, after a pod in each pool and 20 edits: peak memory {memory:.1} MB"
    );
}

/// The same made-up cluster as the mock's, at a fifth of the size. With no kubelet, its pods are bound and stay Pending.
pub fn measure_view() {
    const LANES: usize = 8;
    let Some(cluster) = &Cluster::api_server(&[]) else { return };
    let population = &Population::new(1_000, 30_000);
    (0..NAMESPACES).for_each(|index| cluster.create_namespace(&format!("team-{index}"), json!({})));
    let create = |lane: usize| {
        for index in (lane..population.nodes).step_by(LANES) {
            cluster.post("/api/v1/nodes", &population::node(index));
        }
        for number in (lane..population.pods).step_by(LANES) {
            let (pod, node) = population.submitted(number);
            let (name, namespace) = (&pod["metadata"]["name"], pod["metadata"]["namespace"].as_str().unwrap());
            cluster.create_pod(namespace, &pod);
            let binding = json!({"metadata": {"name": name}, "target": {"name": node}});
            cluster.post(&format!("/api/v1/namespaces/{namespace}/bindings"), &binding);
        }
    };
    std::thread::scope(|scope| (0..LANES).for_each(|lane| drop(scope.spawn(move || create(lane)))));

    println!("| 1,000 nodes and 30,000 pods | Ready after | Peak memory |\n|---|---|---|");
    let pools = Value::from_iter(pool_names().map(|name| (name, pool_config("balance"))));
    let mut peaks = Vec::new();
    for (verb, has_view) in [("install", false), ("upgrade", true)] {
        cluster.helm(verb, json!({"pools": pools, "clusterView": {"enabled": has_view}}));
        let started = Instant::now();
        let server = cluster.start_replica(cluster.api_address).ready();
        let seconds = started.elapsed().as_secs_f64();
        // The first judgement of the zones counts towards the peak.
        wait_until("the zones to be judged", || !has_view || server.metric("pool_pods") > 0.0);
        assert_eq!(server.metric("view_objects{kind=\"pod\"}"), if has_view { 30_000.0 } else { 0.0 });
        let name = if has_view { "view on" } else { "view off" };
        println!("| {name} | {seconds:.1} s | {:.1} MB |", server.peak_megabytes());
        peaks.push(server.peak_megabytes());
    }
    println!("\nThe view's memory in MB: {}", against(peaks[1] - peaks[0], 35.0));
}
