use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::running::{Ran, offline, piped};
use crate::support::objects::{FLAG, job, node, pod, with};
use crate::support::{Cluster, objects, run};

/// The fixture is the cluster of the live test below, as kubectl saved it, less fields that nothing reads.
#[test]
fn reports_a_saved_cluster() {
    assert_snapshot!(offline("report -f cluster.json --config config.yaml --config cordon.yaml").exits(1).text());
}

#[test]
fn keeps_to_one_namespace() {
    let report = offline("report -f cluster.json --config config.yaml -n spark -o json").exits(1).json();
    assert_eq!(Vec::from_iter(report["pools"].as_array().unwrap().iter().map(|pool| &pool["name"])), ["spark"]);
}

#[test]
fn counts_only_batch_pods_that_hold_a_place() {
    let on = |name: &str, node: &str, more: Value| {
        let unflagged = json!({"name": name, "annotations": {FLAG: "false"}});
        with(with(pod("batch"), json!({"metadata": unflagged, "spec": {"nodeName": node}})), more)
    };
    let items = [
        node("a", "us-west-2a"),
        node("bare", ""),
        on("small", "a", json!({"spec": {"containers": [{"resources": {"limits": {"cpu": "250m"}}}]}})),
        on("lost", "gone", json!({})),
        on("unlabelled", "bare", json!({})),
        on("done", "a", json!({"status": {"phase": "Succeeded"}})),
        on("leaving", "a", json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}})),
        on("service", "a", json!({"metadata": {"annotations": null}})),
    ];
    assert_snapshot!(piped("report -f - --config config.yaml", json!(items).to_string()).exits(0).text());
}

#[test]
fn rejects_saved_pods_without_nodes() {
    piped("report -f - --config config.yaml", pod("batch").to_string()).exits(2).says("hold no nodes");
}

#[test]
fn reports_a_live_cluster_as_it_does_the_saved_one() {
    let Some(cluster) = Cluster::start() else { return };
    let install = cluster.install(1, json!({}));
    cluster.apply("config.yaml");
    cluster.wait_for_effect(&pod("ci"), |pod| !objects::first_required_values(pod).is_empty());
    for (index, zone) in "aaaaaaaabbcc".chars().enumerate() {
        let labels = json!({"node.kubernetes.io/instance-type": "m6id.12xlarge"});
        cluster.add_node(
            &format!("node-{index}"),
            &format!("us-west-2{zone}"),
            json!({"metadata": {"labels": labels}}),
        );
    }
    let sized = |pool, cpu: &str| {
        with(
            pod(pool),
            json!({"spec": {"containers": [{"name": "work", "image": "work", "resources": {"requests": {"cpu": cpu}}}]}}),
        )
    };

    cluster.create_namespace("reports", json!({}));
    let unflagged = with(sized("default", "1"), json!({"metadata": {"annotations": null, "labels": null}}));
    cluster.create_job("reports", &job("weekly", 18, &unflagged));
    cluster.placements(18);
    cluster.command("report -A").exits(0).says("no pod was missed");
    cluster.create_job("etl", &job("nightly", 18, &sized("batch", "500m")));
    cluster.placements(36);
    // No zone has room for all nine.
    cluster.create_namespace("spark", json!({}));
    for _ in 0..9 {
        cluster.create_pod(
            "spark",
            &with(sized("spark", "9"), json!({"metadata": {"labels": {"spark-app-selector": "app-7"}}})),
        );
    }
    cluster.create_job("etl", &job("backfill", 2, &sized("batch", "64")));
    cluster.placements(47);
    cluster.patch("/api/v1/namespaces/reports", &json!({"metadata": {"annotations": {FLAG: "true"}}}));

    let saved = run(cluster.tool("kubectl").args(["get", "nodes,pods,namespaces", "-A", "-o", "json"]));
    let report = cluster.command("report -A -o json").exits(1).json();
    assert_eq!(Ran::of(cluster.zonespread(), "report -f - -o json", saved.as_bytes()).json(), report);
    let runs = |list: &str| Value::from_iter(report[list].as_array().unwrap().iter().map(|run| run["run"].clone()));
    assert_eq!(
        ["splitGangs", "unpatched", "pending"].map(runs),
        [json!(["app-7"]), json!(["weekly"]), json!(["backfill"])]
    );
    assert_eq!((&report["pools"][0]["pods"], &report["pools"][0]["pending"]), (&json!(20), &json!(2)));
    cluster.command("report").exits(0).says("0 batch pods in the namespace default");

    // The rotated pods have each a zone of their own, and are up to date all the same.
    install.configure("cordon", "cordon", "zone: us-west-2b");
    (0..4).for_each(|_| drop(cluster.create_pod("etl", &sized("ci", "64"))));
    let waiting = || {
        let report = cluster.command("report -n etl -o json").exits(1).json();
        let mut runs = report["pending"].as_array().unwrap().clone();
        runs.sort_by_key(|run| run["pool"].to_string());
        Value::from_iter(runs.iter().map(|run| json!([run["outdated"][0]["cause"], run["recreated"]])))
    };
    assert_eq!(waiting(), json!([["cordon_came", "yes"], [null, "no"]]));
    cluster.delete(&Cluster::config_path("cordon"));
    assert_eq!(waiting(), json!([[null, "yes"], ["cordon_went", "no"]]));
    cluster.put_config("system", "system", "mode: off").unwrap();
    assert_eq!(waiting(), json!([["config_changed", "yes"], ["config_changed", "no"]]));
    assert_eq!(cluster.list("/api/v1/pods").len(), 51);
}
