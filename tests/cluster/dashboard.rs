//! The dashboard's queries, on a real Prometheus that scrapes two real replicas. Grafana itself is not run.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::objects::{THREE_ZONES, pod, with};
use crate::support::{Cluster, Connection, Exporter, Process, skip, wait_for, wait_until};

const DASHBOARD: &str = include_str!("../../manifests/chart/files/dashboard.json");

/// The values of an instant query. `None` while Prometheus starts.
fn ask(prometheus: SocketAddr, query: &str) -> Option<Vec<f64>> {
    let query = query.replace("$pool", ".*").replace("$__rate_interval", "5m");
    let path = format!("/api/v1/query?query={}", String::from_iter(query.bytes().map(|byte| format!("%{byte:02x}"))));
    let reply = Connection::plain(prometheus).ok()?.call("GET", &path, b"").ok().filter(|reply| reply.status != 503)?;
    let answer: Value = serde_json::from_str(&reply.body).unwrap();
    let series = answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {answer}"));
    Some(series.iter().map(|series| series["value"][1].as_str().unwrap().parse().unwrap()).collect())
}

#[test]
fn every_panel_has_an_answer_and_none_counts_a_pod_twice() {
    if Command::new("prometheus").arg("--version").output().is_err() {
        return skip("it needs prometheus");
    }
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.add_nodes([1, 1, 1]);
    let exporter = Exporter::start(&cluster);
    exporter.set(&[1_000, 2_000, 3_000]);
    let values = json!({"pins": {"enabled": true}, "addresses": exporter.values(), "pools": {"batch": THREE_ZONES}});
    let install = cluster.install(2, values);
    install.configure("cordon", "cordon-c", "zone: c");

    let targets = Vec::from_iter(install.replicas.iter().map(|replica| replica.admin));
    let scrape = json!({"job_name": "zonespread", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
    std::fs::write(cluster.path("prometheus.yml"), json!({"scrape_configs": [scrape]}).to_string()).unwrap();
    let (address, mut command) = (SocketAddr::from((cluster.new_address(), 19_090)), Command::new("prometheus"));
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        &format!("--web.listen-address={address}"),
    ]);
    let _prometheus = Process::spawn(command.current_dir(cluster.path("")), &cluster.path("prometheus.log"));
    wait_until("a scrape of each", || ask(address, "up") == Some(vec![1.0, 1.0]));

    // One burst after the first scrape: a gang of two, two other pods, and one that fits nowhere.
    let member = with(pod("batch"), json!({"metadata": {"labels": {"spark-app-selector": "run"}}}));
    let stuck = with(
        pod("batch"),
        json!({"spec": {"containers": [{"name": "c", "image": "i", "resources": {"requests": {"cpu": "99"}}}]}}),
    );
    for pod in [&member, &member, &pod("batch"), &pod("batch"), &stuck] {
        cluster.create_pod("default", pod);
    }
    for (pod, _) in cluster.placements(5).iter().filter(|(_, zone)| zone.is_some()) {
        let path = format!("/api/v1/namespaces/default/pods/{}/status", pod["metadata"]["name"].as_str().unwrap());
        cluster.patch(&path, &json!({"status": {"phase": "Running"}}));
    }

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let mut queries = Vec::new();
    for panel in panels {
        let (title, query) = (panel["title"].as_str().unwrap(), panel["targets"][0]["expr"].as_str().unwrap());
        wait_for(title, || ask(address, query).filter(|values| values.iter().any(|value| value.is_finite())));
        queries.push((title, query));
    }
    for (title, total) in [
        ("Replicas", 2.0),
        ("Running pods", 4.0),
        ("CPUs by capacity type", 4.0),
        ("Gangs", 1.0),
        ("Cordons", 1.0),
        ("Fences", 3.0),
        ("Free addresses", 6_000.0),
    ] {
        let (_, query) = queries.iter().find(|panel| panel.0 == title).unwrap();
        wait_until(title, || ask(address, query).unwrap().iter().sum::<f64>() == total);
    }
    let first_burst = r#"sum(delta(zonespread_decisions_total{pool="batch",outcome="patched",dry_run!="true"}[5m]))"#;
    assert!(ask(address, first_burst).unwrap()[0] >= 5.0);

    // An alert or a manual that names a series which is not served would never say so.
    let served = install.replicas[0].get("/metrics").unwrap().body;
    for text in [include_str!("../../manifests/chart/files/alerts.yaml"), include_str!("../../docs/monitoring.md")] {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
        let names = Vec::from_iter(words.filter(|word| word.starts_with("zonespread_")));
        assert!(names.len() > 8);
        names.iter().for_each(|name| assert!(served.contains(name), "{name} is not served"));
    }
}
