//! Pods that a pin would leave worse off, and the term that wakes the scheduler.

use super::load::member;
use super::view::{BALANCE, Cluster};
use super::*;
use crate::model::labels::keys::{HOSTNAME, ZONE_ID};
use crate::view::Kind;

fn apart_by(key: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": "x"}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

/// On a Kubernetes whose scheduler must be woken.
fn sleepy(nodes: [usize; 3]) -> Cluster {
    let cluster = Cluster::new(&[BALANCE], nodes).with_pins();
    cluster.view.lock().fencing.wakes_from = Some("fences".into());
    cluster
}

fn has_wake_term(pod: &Value) -> bool {
    crate::testing::parsed(pod).spec.wake_term().is_some()
}

#[test]
fn only_a_pod_that_may_not_fit_beside_idle_nodes_gets_the_wake_term() {
    let (cluster, port) = (
        sleepy([1, 1, 1]),
        json!({"containers": [{"ports": [{"hostPort": 80}], "resources": {"requests": {"cpu": 1}}}]}),
    );
    let gets_it = |cluster: &Cluster, spec: &Value| has_wake_term(&cluster.patched(&job_pod(json!({"spec": spec}))));
    assert!(gets_it(&cluster, &port) && gets_it(&cluster, &gated(&["queue"])) && !gets_it(&cluster, &json!({})));
    assert!(!gets_it(&Cluster::new(&[BALANCE], [1, 1, 1]).with_pins(), &port));

    let crowded = sleepy([2, 2, 2]);
    ["a-0", "b-0", "c-0"].iter().for_each(|node| crowded.load(node, "16"));
    assert!(!gets_it(&crowded, &port));
}

#[test]
fn a_copy_that_is_sure_to_fit_loses_the_wake_term() {
    let cluster = sleepy([1, 1, 1]);
    let first = cluster.patched(&job_pod(json!({"spec": {"containers": [{"ports": [{"hostPort": 80}]}]}})));
    assert!(!has_wake_term(&cluster.patched(&with(first, json!({"spec": requesting("cpu", "1")})))));
}

#[test]
fn a_pod_that_cannot_have_the_wake_term_is_not_pinned_while_another_zone_has_room() {
    let (cluster, port) = (sleepy([1, 1, 1]), json!({"spec": {"containers": [{"ports": [{"hostPort": 80}]}]}}));
    assert_eq!(cluster.enforcement(json!({"spec": apart_by(HOSTNAME)})), "Preferred CannotWake");
    assert_eq!(cluster.enforcement(port.clone()), "Pinned");
    let scope = json!({"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"});
    let spec = json!({"hard": {"pods": "0"}, "scopeSelector": {"matchExpressions": [scope]}});
    cluster.add(Kind::Quota, &json!({"metadata": {"name": "q", "namespace": "team"}, "spec": spec}));
    assert_eq!(cluster.enforcement(port), "Preferred CannotWake");
}

#[test]
fn no_pin_for_anti_affinity_over_zones_or_while_fences_cannot_be_kept() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 1]).with_pins();
    assert_eq!(cluster.enforcement(json!({"spec": apart_by(ZONE)})), "Preferred AntiAffinity");
    cluster.view.lock().fencing.fails = true;
    assert_eq!(cluster.enforcement(json!({})), "Preferred NoFences");
}

#[test]
fn no_pin_for_a_volume_that_may_be_elsewhere() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 1]).with_pins();
    let of_class = |name| {
        let template = json!({"volumeClaimTemplate": {"spec": {"storageClassName": name}}});
        cluster.enforcement(json!({"spec": {"volumes": [{"ephemeral": template}]}}))
    };
    cluster
        .add(Kind::StorageClass, &json!({"metadata": {"name": "late"}, "volumeBindingMode": "WaitForFirstConsumer"}));
    cluster.add(Kind::StorageClass, &json!({"metadata": {"name": "early"}, "volumeBindingMode": "Immediate"}));
    assert_eq!(["late", "early", "none"].map(of_class), ["Pinned", "Preferred Volume", "Preferred Volume"]);

    cluster.bind_claim(&[rule(HOSTNAME, "In", &["b-0"])]);
    assert_eq!(cluster.enforcement(json!({"spec": claim()})), "Preferred Volume");
}

#[test]
fn a_volumes_zone_id_is_read_as_its_zone() {
    let cluster = Cluster::new(&[], [1, 0, 1]).with_pins();
    cluster.add_node("b-0", "b", json!({"metadata": {"labels": {ZONE_ID: "usw2-az7"}}}));
    cluster.load("b-0", "8");
    cluster.bind_claim(&[rule(ZONE_ID, "In", &["usw2-az7"])]);
    let zones = cluster.look(&job_pod(json!({"spec": claim()})), |decision, _| {
        Vec::from_iter(decision.placement.as_ref().unwrap().zones.iter().flatten().map(ToString::to_string))
    });
    assert_eq!(zones, ["b"]);
}

#[test]
fn a_gang_spills_at_admission_where_it_would_preempt() {
    for (priority, expected) in [(100, "b NoVictims"), (0, "a MostPods")] {
        let cluster = Cluster::new(&[], [1, 1, 0]).with_pins();
        let pod = member("app", json!({}), with(requesting("cpu", "1"), json!({"priority": priority})));
        cluster.run(pod.clone(), "a-0");
        cluster.load("a-0", "15");
        assert_eq!(cluster.admit(&pod), expected);
    }
}

#[test]
fn a_sick_zone_is_never_chosen_while_the_pod_has_another() {
    let cluster = Cluster::new(&[BALANCE], [2, 2, 2]).with_pins();
    cluster.view.lock().sick_zones = vec!["b".into()];
    assert!(cluster.gains(requesting("cpu", "1")).ends_with("[zone_sick]"));
    assert_eq!(cluster.burst(20, requesting("cpu", "1")), [10, 0, 10]);
    assert!(!cluster.gains(json!({"nodeSelector": {ZONE: "b"}})).contains("notin"));
}
