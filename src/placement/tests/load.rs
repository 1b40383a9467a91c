//! Growth, stalls and piles in the choice of a zone, and how real workloads are counted.

use super::view::{BALANCE, Cluster, GPU};
use super::*;
use crate::model::labels::keys::{DECISION, GANG_REQUESTS, GANG_SIZE};
use crate::placement::{Outcome, Skip, workload_of};
use crate::testing::{node_pool, observed, parsed};
use crate::view::{Blindness, Kind};

pub(super) fn member(app: &str, annotations: Value, spec: Value) -> Value {
    job_pod(json!({"metadata": {"labels": {"spark-app-selector": app}, "annotations": annotations}, "spec": spec}))
}

fn count(choices: &[String]) -> [usize; 3] {
    ["a", "b", "c"].map(|zone| choices.iter().filter(|choice| choice.starts_with(zone)).count())
}

impl Cluster {
    /// So many pods of 1 CPU in `team` have waited too long for the zone.
    fn stall(&self, zone: &str, pods: usize) {
        let pods = (0..pods).map(|uid| observed(&self.config, &uid.to_string(), json!({})));
        crate::testing::edit_ledger(&mut self.view.lock(), |ledger| {
            pods.for_each(|pod| ledger.stalls.add(zone, &pod, NOW.as_second()))
        });
    }
}

#[test]
fn a_pool_that_lists_no_zone_is_balanced_over_its_node_pools_zones() {
    let cluster = Cluster::new(&[BALANCE], [1, 0, 0]);
    cluster.apply(node_pool("general", &["a", "b", "c"], json!({})));
    assert_eq!(cluster.burst(90, requesting("cpu", "2")), [30, 30, 30]);
}

#[test]
fn a_stalled_zone_is_avoided_unless_nothing_else_can_take_the_pod() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 1]);
    cluster.stall("b", 2);
    assert!(cluster.gains(requesting("cpu", "1")).ends_with("[zone_stalled]"));
    assert_eq!(cluster.burst(32, requesting("cpu", "1")), [16, 0, 16]);
    assert_eq!(cluster.burst(4, requesting("cpu", "1")), [0, 4, 0]);
}

#[test]
fn max_imbalance_sends_pods_from_a_pile_to_zones_that_must_grow_if_they_will_wait_there() {
    let pod = job_pod(json!({"spec": requesting("cpu", "1")}));
    for (settings, pins, full_nodes, expected) in [
        ("maxImbalance: 25", true, 5, "Imbalance"),
        ("maxImbalance: 70", true, 5, "Room"),
        ("maxImbalance: 25", true, 1, "Room"),
        ("maxImbalance: 25", false, 5, "Room"),
        ("", true, 5, "Room"),
    ] {
        let mut cluster = Cluster::new(&[BALANCE, ("pool", settings)], [10, 0, 0]);
        cluster.pins = pins;
        cluster.apply(node_pool("general", &["a", "b", "c"], json!({})));
        (0..full_nodes).for_each(|index| cluster.load(&format!("a-{index}"), "16"));
        assert!(cluster.admit(&pod).ends_with(expected), "{settings} {pins} {full_nodes}");
        assert!(cluster.admit(&member("app", json!({GANG_SIZE: "4"}), requesting("cpu", "1"))).ends_with(expected));
    }
}

#[test]
fn aks_zone_0_gets_no_share_and_no_gang() {
    let cluster = Cluster::new(&[("system", "{strategy: balance, zoneWeights: {'0': 5}}")], [1, 1, 0]);
    cluster.add_node("anywhere", "0", json!({}));
    assert_eq!(cluster.burst(8, requesting("cpu", "1")), [4, 4, 0]);
    let pod = member("app", json!({}), requesting("cpu", "1"));
    cluster.run(pod.clone(), "anywhere");
    assert!(!cluster.admit(&pod).starts_with('0'));
}

#[test]
fn gated_pods_are_load_for_their_own_namespace() {
    let cluster = Cluster::new(&[], [10, 10, 10]);
    ["a-0", "c-0"].iter().for_each(|node| cluster.load(node, "1"));
    let spec = with(requesting("cpu", "4"), gated(&["queue"]));
    let gangs = Vec::from_iter(
        (0..12).map(|app| cluster.admit(&member(&app.to_string(), json!({GANG_SIZE: "1"}), spec.clone()))),
    );
    assert_eq!(count(&gangs), [4, 4, 4]);
}

#[test]
fn pods_that_request_no_cpu_are_load_too() {
    let cluster = Cluster::new(&[BALANCE], [3, 3, 3]);
    (0..30).for_each(|_| drop(cluster.run(job_pod(json!({})), "a-0")));
    assert_eq!(cluster.burst(60, json!({})), [0, 30, 30]);
}

#[test]
fn pods_that_request_only_gpus_are_balanced_by_gpus() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 1]);
    cluster.add_gpu_nodes(&["b", "c"]);
    cluster.load("c-0", "12");
    assert_eq!(cluster.burst(8, requesting(GPU, "1")), [0, 4, 4]);
}

#[test]
fn a_gang_that_states_its_requests_gets_a_zone_that_holds_them_and_reserves_them() {
    for annotations in
        [json!({GANG_REQUESTS: "cpu=71,memory=11Gi", GANG_SIZE: "11"}), json!({GANG_REQUESTS: " cpu = 71, "})]
    {
        let cluster = Cluster::new(&[], [11, 2, 2]);
        cluster.load("a-10", "1");
        assert_eq!(cluster.admit(&member("first", annotations, requesting("cpu", "1"))), "a Room");
        let load = cluster.look(&job_pod(json!({})), |decision, _| decision.capacity().unwrap().zones[0].load);
        assert_eq!(load, 72.0);
    }
    // The driver needs no GPU, and only c has enough for its workers.
    let cluster = Cluster::new(&[], [2, 2, 2]);
    cluster.add_gpu_nodes(&["c"]);
    cluster.load("c-0", "8");
    assert_eq!(
        cluster.admit(&member("app", json!({GANG_REQUESTS: format!("cpu=9,{GPU}=8")}), requesting("cpu", "1"))),
        "c Room"
    );
}

#[test]
fn rejects_gang_requests_that_are_no_list_of_amounts() {
    let cluster = Cluster::new(&[], [1, 1, 1]);
    for text in ["", "71", "cpus=71", "cpu=many", "cpu=-1", "cpu=0", "cpu=1,cpu=2", "cpu: 71"] {
        let found = cluster.look(&member("app", json!({GANG_REQUESTS: text}), json!({})), words);
        assert!(found.ends_with("[invalid_gang_requests]"), "{text}: {found}");
    }
}

#[test]
fn a_gang_that_states_nothing_is_expected_to_be_like_its_namespaces_others() {
    let cluster = Cluster::new(&[], [1, 1, 1]);
    let head = |app: &str| member(app, json!({}), requesting("cpu", "2"));
    let expects = |app| {
        let record = cluster.patched(&head(app))["metadata"]["annotations"][DECISION].take();
        record.as_str().unwrap().split(' ').find_map(|word| Some(word.strip_prefix("expects=")?.to_owned()))
    };
    assert_eq!(expects("first"), None);
    cluster.run(head("first"), "a-0");
    cluster.run(member("first", json!({}), requesting("cpu", "4")), "a-0");
    assert_eq!((expects("second").as_deref(), expects("first")), (Some("3"), None));
    assert!(cluster.admit(&head("second")).ends_with(" Room"));
}

#[test]
fn chooses_no_zone_for_a_pod_that_makes_a_volume_which_outlives_it() {
    for strategy in ["balance", "spread"] {
        let cluster = Cluster::new(&[("system", &format!("strategy: {strategy}"))], [1, 1, 1]);
        assert_eq!(cluster.gains(claim()), "[soft_for_claim]; [claim_outlives_pod]");
        assert!(!cluster.gains(json!({"volumes": [{"ephemeral": {}}]})).contains("outlives"));
        assert!(cluster.look(&member("app", json!({}), claim()), |decision, _| decision.zone().is_some()));
    }
}

#[test]
fn a_second_pass_looks_at_the_room_for_a_pod_that_has_grown() {
    let cluster = Cluster::new(&[BALANCE], [9, 2, 0]);
    cluster.load("a-0", "1");
    let first = cluster.patched(&job_pod(json!({"spec": requesting("cpu", "1")})));
    let again = |cpus| cluster.look(&with(first.clone(), json!({"spec": requesting("cpu", cpus)})), words);
    assert_eq!(again("5"), "");
    ["b-0", "b-1"].iter().for_each(|node| cluster.load(node, "12"));
    assert_eq!(again("5"), "prefer zone in (a) (weight 100); [took_back]");
}

#[test]
fn only_pods_with_a_claim_are_blind_when_the_volumes_watch_fails() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 1]);
    cluster.view.lock().set_blindness(Kind::Volume, Some(Blindness::Stale));
    assert!(!cluster.gains(json!({})).contains("view_stale") && cluster.gains(claim()).contains("view_stale"));
}

#[test]
fn a_kueue_group_is_a_gang_by_its_annotation_but_never_a_services_replicas() {
    const GROUP: &str = "kueue.x-k8s.io/pod-group-name";
    let stateful = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "uid": "s", "controller": true}]);
    let (config, bare) = (config(&[]), json!({"ownerReferences": null, "annotations": null}));
    for (metadata, is_gang) in [
        (json!({"annotations": {GROUP: "g"}}), Some(true)),
        (json!({"labels": {GROUP: "g"}}), Some(true)),
        (json!({"labels": {GROUP: "g"}, "ownerReferences": stateful}), None),
        (json!({"annotations": {GROUP: "g"}, "ownerReferences": stateful}), None),
        (json!({"labels": {GROUP: "g"}, "annotations": {"kueue.x-k8s.io/pod-group-serving": "true"}}), None),
    ] {
        let pod = with(job_pod(json!({"metadata": bare})), json!({"metadata": metadata}));
        assert_eq!(workload_of(&config, &parsed(&pod), "team").map(|found| found.is_gang()), is_gang, "{metadata}");
    }
}

#[test]
fn a_second_pass_that_finds_kueues_topology_gate_takes_our_rules_back() {
    let cluster = Cluster::new(&[BALANCE, ("pool", ABC)], [1, 1, 1]).with_pins();
    let (pod, gate) = (job_pod(json!({})), json!({"spec": gated(&["kueue.x-k8s.io/topology"])}));
    let queued = with(cluster.patched(&pod), gate.clone());
    assert_eq!(cluster.look(&queued, |decision, _| decision.outcome), Outcome::Skipped(Skip::KueueTopology));
    assert_eq!(cluster.patched(&queued), with(with(pod, gate), json!({"spec": {"affinity": {"nodeAffinity": {}}}})));
}
