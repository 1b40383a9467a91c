//! The cluster view under faults. A review that fails or takes 3 s refuses the pod, so each pod here shows that none was held.

mod restarts;

use serde_json::{Value, json};

use crate::faults::behind_a_relay;
use crate::support::objects::{DECISION, THREE_ZONES, is_patched, node, pod, with};
use crate::support::{Cluster, Install, Server, wait_until};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases";
const HOMES: &str = "zonespread.dev/homes";

fn install(cluster: &Cluster, replicas: usize) -> Install<'_> {
    cluster.add_nodes([4, 4, 4]);
    let pools = json!({"batch": format!("{THREE_ZONES}\nstrategy: balance")});
    cluster
        .install(replicas, json!({"clusterView": {"enabled": true}, "webhook": {"timeoutSeconds": 3}, "pools": pools}))
}

/// Sends every further review to this replica.
fn switch_to(install: &Install<'_>, replica: &Server) {
    install.service.route_to([replica.address]);
    install.service.drop_connections();
    install.cluster.wait_for_webhook();
}

fn member(run: &str) -> Value {
    with(pod("batch"), json!({"metadata": {"labels": {"spark-app-selector": run}}}))
}

fn with_resources(pod: Value, limits: Value) -> Value {
    with(pod, json!({"spec": {"containers": [{"name": "c", "image": "i", "resources": {"limits": limits}}]}}))
}

#[track_caller]
fn zone_of(pod: &Value) -> String {
    let record = pod["metadata"]["annotations"][DECISION].as_str().unwrap();
    record.split(' ').find_map(|word| word.strip_prefix("zone=")).unwrap_or_else(|| panic!("{record}")).into()
}

/// Creates a pod of the run, and returns its home.
#[track_caller]
fn join(cluster: &Cluster, run: &str) -> String {
    zone_of(&cluster.create_pod("default", &member(run)))
}

fn calls(replica: &Server, outcome: &str) -> f64 {
    replica.metric(&format!("lease_calls_total{{outcome=\"{outcome}\"}}"))
}

fn objects(replica: &Server, kind: &str) -> usize {
    replica.metric(&format!("view_objects{{kind=\"{kind}\"}}")) as usize
}

fn homes(cluster: &Cluster) -> Vec<Value> {
    cluster.list(LEASES).iter().map(|lease| lease["metadata"]["annotations"][HOMES].clone()).collect()
}

#[test]
fn gangs_stay_whole_through_restarts_damaged_leases_caps_and_odd_pods() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let mut install = install(&cluster, 2);
    survives_a_restart(&mut install);
    mends_a_lease(&install);
    admits_odd_pods(&install);
    hashes_past_a_cap(&install);
    deletes_only_its_idle_leases(&mut install);
}

fn survives_a_restart(install: &mut Install<'_>) {
    let cluster = install.cluster;
    let all_join = || ["one", "two", "three", "four", "five", "six"].map(|run| join(cluster, run));
    switch_to(install, &install.replicas[0]);
    let first = all_join();
    assert!(["a", "b", "c"].iter().all(|zone| first.iter().filter(|home| home == zone).count() == 2), "{first:?}");
    switch_to(install, &install.replicas[1]);
    assert_eq!(all_join(), first);

    // With their pods gone, only the Leases remember.
    install.replicas.clear();
    cluster.clear();
    install.replicas.push(cluster.start_replica(cluster.api_address).ready());
    switch_to(install, &install.replicas[0]);
    assert_eq!(all_join(), first);
    assert_eq!((calls(&install.replicas[0], "created"), homes(cluster).len()), (0.0, 6));
}

fn mends_a_lease(install: &Install<'_>) {
    let (cluster, replica) = (install.cluster, &install.replicas[0]);
    cluster.delete(LEASES);
    wait_until("the deletion", || objects(replica, "lease") == 0);
    let home = join(cluster, "mended");
    let path = format!("{LEASES}/{}", cluster.list(LEASES)[0]["metadata"]["name"].as_str().unwrap());
    let holding = |homes: Value| Some(json!({"metadata": {"annotations": {HOMES: homes}}}));
    for (damage, mended) in [
        (holding("{\"!\": \u{1}, ,".into()), home.clone()),
        (holding("x".repeat(200_000).into()), home.clone()),
        (holding(Value::Null), home.clone()),
        (holding("atlantis".into()), format!("atlantis,{home}")),
        (None, home.clone()),
    ] {
        cluster.request(if damage.is_some() { "PATCH" } else { "DELETE" }, &path, damage.as_ref()).unwrap();
        wait_until("the Lease to be mended", || {
            assert_eq!(join(cluster, "mended"), home);
            homes(cluster) == [mended.as_str()]
        });
    }
    cluster.patch(&path, &holding("w,x,y,z".into()).unwrap());
    wait_until("a Lease with no place left", || {
        assert_eq!(join(cluster, "mended"), home);
        replica.metric(r#"notes_total{reason="no_lease"}"#) > 0.0
    });
}

fn admits_odd_pods(install: &Install<'_>) {
    let (cluster, replica) = (install.cluster, &install.replicas[0]);
    cluster.clear();
    for size in ["0", "abc", "1000000000"] {
        let pod = with(member(size), json!({"metadata": {"annotations": {"zonespread.dev/gang-size": size}}}));
        assert_eq!(zone_of(&cluster.create_pod("default", &pod)), join(cluster, size));
    }
    assert_eq!(replica.metric(r#"warnings_total{reason="invalid_gang_size"}"#), 3.0);

    cluster.clear();
    let many = Value::from_iter((0..300).map(|index| (format!("example.com/device-{index}"), 1)));
    cluster.create_pod("default", &with_resources(pod("batch"), many));
    for huge in [pod("batch"), member("huge")] {
        assert!(is_patched(&cluster.create_pod("default", &with_resources(huge, json!({"cpu": "10000"})))));
    }
    wait_until("the watch", || objects(replica, "pod") == 3);
    assert_eq!(replica.metric("view_synced"), 1.0);
    // None of them steers the rest.
    let mut zones = [(); 6].map(|()| zone_of(&cluster.create_pod("default", &pod("batch"))));
    zones.sort();
    assert_eq!(zones.concat(), "aabbcc");
}

fn hashes_past_a_cap(install: &Install<'_>) {
    let (cluster, replica) = (install.cluster, &install.replicas[0]);
    cluster.clear();
    cluster.delete(LEASES);
    wait_until("the deletion", || objects(replica, "lease") == 0);
    let mut runs = 0..;
    wait_until("500 running gangs", || {
        // Two for each poll stay under the 50 writes a second.
        runs.by_ref().take(2).for_each(|run| drop(join(cluster, &format!("filler-{run}"))));
        objects(replica, "lease") == 500
    });
    let capped = calls(replica, "capped");
    assert_eq!(join(cluster, "capped"), join(cluster, "capped"));
    assert!(calls(replica, "capped") > capped && homes(cluster).len() == 500);

    cluster.create_namespace("other", json!({}));
    cluster.create_pod("other", &member("free"));
    assert_eq!(homes(cluster).len(), 501);

    // Once the runs have finished, their Leases give way long before the retention of ten minutes.
    cluster.delete("/api/v1/namespaces/default/pods");
    wait_until("room", || objects(replica, "lease") <= 401);
    let created = calls(replica, "created");
    join(cluster, "later");
    assert_eq!(calls(replica, "created"), created + 1.0);
}

fn deletes_only_its_idle_leases(install: &mut Install<'_>) {
    let cluster = install.cluster;
    cluster.post(LEASES, &json!({"metadata": {"name": "home-0000000000000001"}}));
    cluster.delete("/api/v1/namespaces/default/pods");
    let (mut command, log) = cluster.replica_command(cluster.api_address, None);
    install.replicas = vec![Server::start(command.arg("--lease-retention=1s"), &log).ready()];
    // The one that is not ours, and that of the run in `other`.
    wait_until("the idle Leases to go", || homes(cluster).len() <= 2);
    let left = cluster.list(LEASES);
    let namespaces =
        Vec::from_iter(left.iter().map(|lease| &lease["metadata"]["annotations"]["zonespread.dev/namespace"]));
    assert_eq!(namespaces, [&Value::Null, &json!("other")]);
    cluster.delete("/api/v1/namespaces/other/pods");
    wait_until("the last to go", || homes(cluster) == [Value::Null]);
}

#[test]
fn decides_blind_through_an_outage_and_catches_up_after_a_410() {
    // Without its cache, the API server has no more history than etcd, which is compacted here every second.
    let Some(cluster) = Cluster::api_server(&["--watch-cache=false", "--etcd-compaction-interval=1s"]) else { return };
    let mut install = install(&cluster, 1);
    let network = behind_a_relay(&mut install);
    let replica = &install.replicas[0];
    let all_join = || ["one", "two", "three"].map(|run| join(&cluster, run));
    let first = all_join();

    // Nothing tells the replica that its calls go nowhere.
    network.silence_connections();
    network.route_to([]);
    assert_eq!(join(&cluster, "unheard"), join(&cluster, "unheard"));
    assert!(calls(replica, "timeout") + calls(replica, "failed") >= 1.0);

    network.drop_connections();
    // Not by `view_synced`: the volumes can go stale a moment before the nodes and the pods.
    wait_until("the view to go stale", || replica.process.log().contains(r#""the cluster view is blind""#));
    assert_eq!(replica.metric("view_synced"), 0.0);
    assert_eq!(all_join(), first);
    assert_eq!(join(&cluster, "blind"), join(&cluster, "blind"));
    assert!(replica.is_ready() && replica.metric(r#"blind_decisions_total{reason="view_stale"}"#) >= 5.0);
    assert!(!replica.get("/metrics").unwrap().body.contains("zonespread_pool_pods{"));

    cluster.clear();
    cluster.delete("/api/v1/nodes");
    cluster.post("/api/v1/nodes", &node("one", "b"));
    let written = cluster.post("/api/v1/nodes", &node("other", "c"));
    let version = written["metadata"]["resourceVersion"].as_str().unwrap();
    let at_that_time = format!("/api/v1/nodes?resourceVersionMatch=Exact&resourceVersion={version}");
    wait_until("the compaction", || cluster.request("GET", &at_that_time, None).is_err_and(|error| error.code == 410));
    network.route_to([cluster.api_address]);
    wait_until("the view", || {
        (replica.metric("view_synced"), objects(replica, "node"), objects(replica, "pod")) == (1.0, 2, 0)
    });
    let log = replica.process.log();
    assert!(log.lines().any(|line| line.contains("answered 410") && line.contains(r#""pods""#)), "{log}");
    assert!(first.contains(&"a".into()) && !all_join().contains(&"a".into()));
}

#[test]
fn does_without_the_right_to_pods_or_to_leases_until_it_is_granted() {
    const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let mut install = install(&cluster, 1);
    for (resource, role, counter) in [
        ("pods", "clusterroles", r#"blind_decisions_total{reason="view_forbidden"}"#),
        ("leases", "namespaces/zonespread/roles", r#"lease_calls_total{outcome="forbidden"}"#),
    ] {
        let path = format!("{RBAC}/{role}/zonespread");
        let rules = cluster.get(&path)["rules"].take();
        let fewer: Value = serde_json::from_str(&rules.to_string().replace(resource, "others")).unwrap();
        cluster.patch(&path, &json!({"rules": fewer}));
        install.replicas = vec![cluster.start_replica(cluster.api_address).ready()];
        let (replica, before) = (&install.replicas[0], homes(&cluster).len());
        switch_to(&install, replica);
        let home = join(&cluster, resource);
        assert!((0..5).all(|_| join(&cluster, resource) == home));
        assert!(replica.metric(counter) > 0.0 && homes(&cluster).len() == before, "{resource}");

        cluster.patch(&path, &json!({"rules": rules}));
        wait_until("a Lease", || {
            std::thread::sleep(std::time::Duration::from_millis(250));
            assert_eq!(join(&cluster, resource), home);
            homes(&cluster).len() > before
        });
    }
}

#[test]
fn reads_its_pods_again_when_a_rule_changes_and_needs_volumes_only_for_pods_with_claims() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let mut install = install(&cluster, 1);
    follows_a_new_workload_rule(&install);
    does_without_the_right_to_volumes(&mut install);
}

fn follows_a_new_workload_rule(install: &Install<'_>) {
    let (cluster, replica) = (install.cluster, &install.replicas[0]);
    let lists = || replica.process.log().matches("listing again").count();
    // The run is in the zone that is the most loaded, so only its pods can draw another there.
    let trainer = with(pod("batch"), json!({"metadata": {"labels": {"training": "one"}}}));
    let bound = with(trainer.clone(), json!({"spec": {"nodeName": "c-0"}}));
    (0..6).for_each(|_| drop(cluster.create_pod("default", &bound)));
    wait_until("the watch", || objects(replica, "pod") == 6);
    install.configure("cordon", "cordon", "{zone: a, pools: [other]}");
    install.configure("pause", "pause", "pools: [other]");

    let rule = "workloads: [{name: training, labels: {training: '*'}, runLabels: [training], gang: true}]";
    install.configure("system", "system", rule);
    cluster.wait_for_effect(&trainer, |pod| zone_of(pod) == "c" && lists() > 0);
    assert_eq!(zone_of(&cluster.create_pod("default", &trainer)), "c");
    assert_eq!((lists(), replica.metric("blind_decisions_total")), (1, 0.0));
    assert!(!replica.process.log().contains("is blind"));

    (0..126).for_each(|zone| drop(cluster.post("/api/v1/nodes", &node(&format!("n-{zone}"), &format!("z-{zone}")))));
    wait_until("the warning", || replica.process.log().contains("more zones than the view holds"));
    assert!(replica.process.log().contains(r#""zone":"z-125""#));
}

fn does_without_the_right_to_volumes(install: &mut Install<'_>) {
    let (cluster, role) = (install.cluster, "/apis/rbac.authorization.k8s.io/v1/clusterroles/zonespread");
    let rules = cluster.get(role)["rules"].to_string().replace("persistentvolumes", "others");
    cluster.patch(role, &json!({"rules": serde_json::from_str::<Value>(&rules).unwrap()}));
    let (mut command, log) = cluster.replica_command(cluster.api_address, None);
    install.replicas = vec![Server::start(command.arg("--lease-retention=1s"), &log).ready()];
    let replica = &install.replicas[0];
    wait_until("the rest of the view", || replica.process.log().contains("blind for pods with volume claims"));
    switch_to(install, replica);

    join(cluster, "no-volume");
    assert_eq!((calls(replica, "created"), replica.metric("blind_decisions_total")), (1.0, 0.0));
    cluster.clear();
    wait_until("the sweep", || homes(cluster).is_empty());
    wait_until("zone health", || replica.get("/metrics").unwrap().body.contains("zonespread_zone_sick{"));
}
