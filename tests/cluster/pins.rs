//! No pinned pod is left Pending, whatever happens to its zone or to the pod after admission.

use serde_json::{Value, json};

use crate::support::objects::{FLAG, with};
use crate::support::work::{PIN, label, member, name_of, per_zone, sized, whole_gangs, zones_by_gang};
use crate::support::{Cluster, Install, wait_for, wait_until};

pub fn install(cluster: &Cluster, replicas: usize) -> Install<'_> {
    let install = cluster.install(replicas, json!({"pins": {"enabled": true}}));
    cluster.wait_for_fences(&["a", "b", "c"]);
    install
}

pub fn lifts(install: &Install<'_>, cause: &str) -> f64 {
    let series = format!(r#"pin_lifts_total{{cause="{cause}"}}"#);
    install.replicas.iter().map(|replica| replica.metric(&series)).sum()
}

/// The scheduler starts only after these pods have been admitted, and their zones have changed.
#[test]
fn frees_pods_whose_zone_is_cordoned_drained_or_filled_just_after_admission() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    (0..3).for_each(|index| {
        drop(cluster.post("/api/v1/nodes", &crate::support::objects::node(&format!("d-{index}"), "d")))
    });
    let install = cluster.install(2, json!({"pins": {"enabled": true}, "system": {"assumedGangSize": 2}}));
    cluster.wait_for_fences(&["a", "b", "c", "d"]);
    let mut pins = Vec::new();
    for index in 0..8 {
        let pods = [sized(1), member(&index.to_string(), 1), member(&index.to_string(), 1)];
        pins.extend(pods.map(|pod| label(&cluster.create_pod("default", &pod), PIN).unwrap().to_owned()));
    }
    assert!(["a", "b", "c"].iter().all(|zone| pins.iter().any(|pin| pin == zone)), "{pins:?}");

    cluster.patch("/api/v1/nodes/b-0", &json!({"spec": {"unschedulable": true}}));
    cluster.fill_node("c-0");
    install.configure("cordon", "cordon-a", "zone: a");
    wait_until("the cordon's lifts", || lifts(&install, "cordoned") >= 1.0);
    let _scheduler = cluster.start_scheduler();
    let placed = cluster.wait_until_bound(25);
    assert!(per_zone(&placed)[1..] == [0, 1] && lifts(&install, "cannot_grow") >= 2.0);
    assert!(zones_by_gang(&placed).values().all(|zones| zones.len() <= 2));
    assert!(install.replicas.iter().any(|replica| replica.process.log().contains(r#""cause":"cannot_grow""#)));
}

#[test]
fn copies_forgeries_gates_and_large_sidecars_strand_nothing() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.add_nodes([1, 1, 1]);
    let _install = install(&cluster, 2);
    let original = cluster.create_pod("default", &sized(1));
    let zone = label(&original, PIN).unwrap();

    let fresh = json!({"metadata": {"name": null, "uid": null, "resourceVersion": null, "managedFields": null}});
    let copy = with(original.clone(), fresh);
    let unflagged =
        cluster.create_pod("default", &with(copy.clone(), json!({"metadata": {"annotations": {FLAG: "false"}}})));
    let forged = json!({"metadata": {"labels": {PIN: "nowhere", "zonespread.dev/slot": label(&original, "zonespread.dev/slot")}}});
    let forged = cluster.create_pod("default", &with(sized(1), forged));
    assert!(label(&unflagged, PIN).is_none() && label(&forged, PIN).is_some_and(|pin| pin != "nowhere"));
    // A label can also be set once the pod exists, where no webhook sees it.
    let gated = cluster.create_pod("default", &with(copy, json!({"spec": {"schedulingGates": [{"name": "q"}]}})));
    assert_eq!(label(&gated, PIN), None);
    let relabelled = with(json!({"labels": original["metadata"]["labels"]}), json!({"labels": {PIN: "nowhere"}}));
    let path = format!("/api/v1/namespaces/default/pods/{}", name_of(&gated));
    cluster.patch(&path, &json!({"metadata": relabelled, "spec": {"schedulingGates": null}}));
    cluster.wait_until_bound(4);

    // Only one node is left that could hold a pod with the sidecar.
    cluster.post(
        "/api/v1/nodes",
        &with(
            crate::support::objects::node("large", zone),
            json!({"status": {"allocatable": {"cpu": "64"}, "capacity": {"cpu": "64"}}}),
        ),
    );
    let sidecar = json!({"name": "sidecar", "image": "i", "resources": {"requests": {"cpu": "16"}}});
    crate::copies::later_webhook(&cluster, move |pod| {
        let has_it = pod["spec"]["containers"].as_array().unwrap().len() > 1;
        match label(pod, "later") {
            Some("sidecar") if !has_it => json!([{"op": "add", "path": "/spec/containers/-", "value": sidecar}]),
            Some("gate") => json!([{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": "queue"}]}]),
            _ => json!([]),
        }
    });
    let getting = |what: &str, pod: Value| with(pod, json!({"metadata": {"labels": {"later": what}}}));
    cluster.wait_for_effect(&getting("gate", sized(1)), |pod| pod["spec"]["schedulingGates"].is_array());
    assert_eq!(label(&cluster.dry_run(&getting("gate", member("queued", 1))).unwrap(), PIN), None);
    for pod in [sized(1), member("app", 1), member("app", 1)] {
        cluster.create_pod("default", &getting("sidecar", pod));
    }
    assert_eq!(whole_gangs(&cluster.wait_until_bound(7)), 1);
}

/// No node is full, so by itself the scheduler of Kubernetes 1.32 to 1.35 would try the pods again only after five
/// minutes, which is longer than a test waits.
#[test]
fn a_gang_behind_an_obstacle_is_woken_in_one_other_zone() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.add_nodes([2, 2, 2]);
    cluster.add_obstacle("b-0", 1);
    let install = install(&cluster, 2);
    let is_for_b = |pod: &Value| label(pod, PIN) == Some("b");
    let mut created = 1;
    let gang = wait_for("a gang whose home is b", || {
        created += 4;
        let gang = created.to_string();
        [(); 4].map(|()| cluster.create_pod("default", &member(&gang, 1))).iter().all(is_for_b).then_some(gang)
    });
    assert_eq!(zones_by_gang(&cluster.wait_until_bound(created))[&*gang].len(), 1);
    assert_eq!(lifts(&install, "cannot_grow"), 1.0);
    cluster.wait_for_fences(&["a", "b", "c"]);
}

#[test]
fn a_gang_with_a_host_port_is_woken_when_its_zone_runs_out_of_nodes() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.add_nodes([2, 2, 2]);
    let _install = install(&cluster, 2);
    let mut pod = member("app", 1);
    pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    (0..4).for_each(|_| assert!(label(&cluster.create_pod("default", &pod), PIN).is_some()));
    assert_eq!(zones_by_gang(&cluster.wait_until_bound(4))["app"].len(), 2);
}

#[test]
fn a_pause_lifts_the_pins_in_its_scope_and_one_of_all_pods_deletes_the_fences() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let install = install(&cluster, 2);
    cluster.create_namespace("other", json!({}));
    ["default", "other"].iter().for_each(|namespace| drop(cluster.create_pod(namespace, &member("app", 1))));
    install.configure("pause", "pause", "podsIn: other");
    wait_until("a lift", || lifts(&install, "paused") == 1.0);
    assert!(label(&cluster.dry_run(&sized(1)).unwrap(), PIN).is_some());
    assert_eq!(install.replicas[0].metric("pauses"), 1.0);

    install.configure("pause", "pause", "{}");
    cluster.wait_for_fences(&[]);
    wait_until("the other lift", || lifts(&install, "paused") == 2.0);
    cluster.delete(&Cluster::config_path("pause"));
    cluster.wait_for_fences(&["a", "b", "c"]);
}
