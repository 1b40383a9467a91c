pub mod autoscaled;
mod cost;
pub mod pins;
mod summary;

use insta::assert_snapshot;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::running::{Ran, offline, piped};
use crate::support::objects::{FLAG, POOL, THREE_ZONES, ZONE, job, manifests, node, patched, pod, review, with};
use crate::support::{Cluster, objects, run, wait_until};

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

/// Reports on one node of 16 CPUs in each of a, b and c, and on these pods.
fn report(config: &[(&str, &str, &str)], pods: &[Value], flags: &str) -> Ran {
    report_on(&["a", "b", "c"].map(|zone| node(zone, zone)), config, pods, flags)
}

fn report_on(others: &[Value], config: &[(&str, &str, &str)], pods: &[Value], flags: &str) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifests(config)).unwrap();
    let named = pods
        .iter()
        .enumerate()
        .map(|(index, pod)| with(pod.clone(), json!({"metadata": {"name": format!("p{index}")}})));
    let objects = Value::from_iter(others.iter().cloned().chain(named));
    piped(&format!("report -f - --config {} {flags}", file.path().display()), objects.to_string())
}

fn admitted(config: &[(&str, &str, &str)], pod: &Value) -> Value {
    patched(pod, &zonespread::Reviewer::new(&manifests(config)).unwrap().review(&review(pod), 0).unwrap())
}

fn sized(cpu: u32) -> Value {
    with(pod("batch"), json!({"spec": {"containers": [{"name": "work", "resources": {"requests": {"cpu": cpu}}}]}}))
}

fn on(node: &str, pod: Value) -> Value {
    with(pod, json!({"spec": {"nodeName": node}}))
}

fn in_gang(pod: Value) -> Value {
    with(pod, json!({"metadata": {"labels": {"spark-app-selector": "app"}}}))
}

const BATCH: [(&str, &str, &str); 1] = [("pool", "batch", THREE_ZONES)];

#[test]
fn does_not_count_a_gated_pod_as_pending() {
    let gated = admitted(&BATCH, &with(pod("batch"), json!({"spec": {"schedulingGates": [{"name": "queue"}]}})));
    report(&BATCH, &[gated], "").exits(0).says("1 pod, 1 patched, 1 gated");
}

#[test]
fn blames_our_rules_only_where_they_are_the_cause() {
    let only = |zone: &str| format!("nodeAffinity: {{{ZONE}: {zone}}}");
    let service = |node| on(node, with(sized(16), json!({"metadata": {"annotations": null}})));
    let table: [(_, _, _, &[&str], _); 7] = [
        (64, "a", "b", &[], ["pending_anyway", "leave"]),
        (1, "a", "b", &["a", "b", "c"], ["pending_anyway", "leave"]),
        (1, "a", "a", &["a"], ["our_rules", "change_config"]),
        (1, "a", "b", &["a", "b"], ["our_rules", "change_config"]),
        (1, "a", "b", &["a"], ["our_rules", "resubmit"]),
        (1, "d", "b", &["a", "b", "c"], ["our_rules", "resubmit"]),
        (1, "a", "a", &[], ["unknown", "leave"]),
    ];
    for (cpu, then, now, full, expected) in table {
        let mut pods = Vec::from_iter(full.iter().map(|node| service(node)));
        pods.push(admitted(&[("pool", "batch", &only(then))], &sized(cpu)));
        let found = &report(&[("pool", "batch", &only(now))], &pods, "-o json").exits(1).json()["pending"][0];
        assert_eq!([&found["cause"], &found["advice"]], expected, "{then}, then {now}, with {full:?} full");
    }
}

#[test]
fn finds_a_follower_that_waits() {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"role": "leader"}}});
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let follower = [with(pod("batch"), json!({"spec": {"affinity": affinity}}))];
    report(&BATCH, &follower, "").exits(1).says("Followers that are Pending").says("where other pods are");
    report(&[("pool", "batch", "mode: off")], &follower, "").exits(0);
    let opted_out = with(follower[0].clone(), json!({"metadata": {"annotations": {FLAG: "false"}}}));
    report(&BATCH, std::slice::from_ref(&opted_out), "").exits(0);
    report(&BATCH, &[opted_out, on("a", admitted(&BATCH, &pod("batch")))], "").exits(1).says("Followers");
}

#[test]
fn names_two_pools_as_the_cause_of_a_split() {
    let config = [BATCH[0], ("pool", "drivers", THREE_ZONES)];
    let member = |node, pool| {
        on(node, admitted(&config, &in_gang(with(pod("batch"), json!({"metadata": {"labels": {POOL: pool}}})))))
    };
    report(&config, &[member("a", "drivers"), member("b", "batch")], "")
        .exits(1)
        .says("in the pools batch and drivers");
    assert!(!report(&config, &[member("a", "batch"), member("b", "batch")], "").exits(1).out.contains("in the pools"));
}

#[test]
fn shows_what_enforcing_would_change() {
    let narrow = format!("{{mode: audit, nodeAffinity: {{{ZONE}: [a, b]}}}}");
    let config = [("pool", "batch", &*narrow), ("pool", "typo", "{mode: audit, instanceTypes: [none]}")];
    let opted_out = with(pod("batch"), json!({"metadata": {"annotations": {FLAG: "false"}}}));
    let pods =
        [on("a", in_gang(pod("batch"))), on("c", in_gang(pod("batch"))), on("c", opted_out), on("b", pod("typo"))];
    assert_snapshot!(report(&config, &pods, "").exits(0).text());
    report(&[("pool", "batch", "mode: off")], &pods[..2], "").exits(0);
}

/// A time before the saving of a cluster, which was long ago.
pub fn ago(minutes: i64) -> Timestamp {
    "2025-01-01T12:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_mins(minutes)
}

#[test]
fn judges_a_saved_cluster_at_its_own_time() {
    let ready = |status, since, heartbeat| {
        let ready =
            json!({"type": "Ready", "status": status, "lastTransitionTime": since, "lastHeartbeatTime": heartbeat});
        json!({"status": {"conditions": [ready]}})
    };
    let blip = ready("Unknown", ago(0) - SignedDuration::from_secs(5), ago(1));
    let mut objects = Vec::from_iter((0..3).map(|index| with(node(&format!("a{index}"), "a"), blip.clone())));
    objects.push(with(node("b", "b"), ready("True", ago(60), ago(0))));
    objects.push(with(node("wrong-clock", "b"), ready("True", ago(60), ago(-100_000_000))));
    let report = |objects: &[Value], flags| {
        piped(&format!("report -f - --config /dev/null {flags}"), json!(objects).to_string())
    };
    report(&objects, "").exits(0).says("as of 2025-01-01T12:00:00Z").says("a: not found sick");
    report(&objects, "--saved-at 2025-01-01T12:05:00Z").exits(1).says("a: sick");
    objects.push(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"renewTime": ago(-5)}}));
    report(&objects, "").exits(1).says("as of 2025-01-01T12:05:00Z").says("a: sick");
}

#[test]
fn shows_each_zones_health_and_its_stuck_pods() {
    let bound = |(index, zone): (usize, &str), has_sandbox: bool, minutes| {
        let conditions = json!([
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": ago(minutes)},
            {"type": "PodReadyToStartContainers", "status": if has_sandbox { "True" } else { "False" }},
        ]);
        let name = format!("{zone}-{index}-{minutes}");
        let metadata =
            json!({"name": name, "generateName": name, "namespace": format!("team-{index}"), "annotations": null});
        let status = json!({"phase": if has_sandbox { "Running" } else { "Pending" }, "conditions": conditions});
        on(&format!("{zone}{}", index % 3), with(pod("batch"), json!({"metadata": metadata, "status": status})))
    };
    let down =
        json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": ago(60)}]}});
    let nodes = |zone: &'static str| (0..3).map(move |index| node(&format!("{zone}{index}"), zone));
    let mut objects = Vec::from_iter(nodes("a").chain(nodes("b")));
    objects.extend((0..10).map(|index| bound((index, "a"), true, 10)));
    objects.extend([bound((0, "b"), false, 10), bound((0, "b"), false, 1)]);
    let report = |objects: &[Value]| piped("report -f - --config /dev/null", json!(objects).to_string());
    (report(&objects).exits(1).says("b: not found sick, 1 pod stuck in ContainerCreating"))
        .says("team-0: 1 pod in b, the last bound at 2025-01-01T11:50:00Z b-0-10");
    piped("report -f - --config /dev/null -n team-1", json!(objects).to_string()).exits(0);

    objects.extend((1..10).map(|index| bound((index, "b"), false, 10)));
    objects.extend(nodes("c").map(|node| with(node, down.clone())));
    assert_snapshot!(report(&objects).exits(1).text());
}

/// With a `backoffLimit` of 0, one deleted pod would fail the Job.
#[test]
fn gives_a_job_advice_that_does_not_fail_it() {
    let Some(cluster) = Cluster::start() else { return };
    let install = cluster.install(1, json!({}));
    install.configure("pool", "batch", &format!("nodeAffinity: {{{ZONE}: d}}"));
    cluster.add_nodes([1, 0, 0]);
    cluster.create_job("default", &with(job("work", 2, &pod("batch")), json!({"spec": {"backoffLimit": 0}})));
    assert_eq!(cluster.pods_per_zone(2), [0, 0, 0]);
    cluster.command("report").exits(1).says("loosen the pool's rules").says("Do not delete a Job's pod");
    install.configure("cordon", "full", "zone: c");
    cluster.command("report --config config.yaml").says("leaves out the cluster's cordon on c");
    cluster.command("simulate --config config.yaml").says("leaves out the cluster's cordon on c");
    cluster.delete(&Cluster::config_path("batch"));
    cluster.wait_for_effect(&pod("batch"), |pod| !pod["spec"].to_string().contains(r#"["d"]"#));
    cluster.command("report").exits(1).says("set the Job's spec.suspend to true");

    let path = "/apis/batch/v1/namespaces/default/jobs/work";
    cluster.patch(path, &json!({"spec": {"suspend": true}}));
    wait_until("the pods to go", || cluster.list("/api/v1/pods").is_empty());
    cluster.patch(path, &json!({"spec": {"suspend": false}}));
    assert_eq!(cluster.pods_per_zone(2), [2, 0, 0]);
    assert_eq!(cluster.get(path)["status"]["failed"], Value::Null);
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
    let mut from_file = Ran::of(cluster.zonespread(), "report -f - -o json", saved.as_bytes()).json();
    assert!(from_file["savedAt"].take().is_string());
    assert_eq!(from_file, report);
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
