//! A zone whose new nodes never come up, and a gang that works only within one zone.

use super::*;
use crate::view::EFA;

/// Zone c has a node on its way that will never be Ready.
fn with_dead_node() -> World {
    let mut world = World::new("a b c");
    world.configure(&[("system", "{patience: 60s, zoneWeights: {a: 0}}")]);
    world.apply(node_pool("general", &["a", "b", "c"], json!({})));
    ["a", "b", "c"].into_iter().for_each(|zone| world.fill(zone));
    world.register("dead", "c");
    world
}

#[test]
fn a_zone_with_dead_nodes_is_closed_until_the_cohort_has_no_waiting_pod() {
    let mut world = with_dead_node();
    let labels = ["1", "2"].map(|uid| world.pin(uid, "c", Some("app"), json!({})));
    assert_eq!(world.run_until(63), ["60 patience c>b -c"]);
    assert_eq!((world.closed_to(&labels[0]), world.stalled()), ("ac".into(), "c".into()));
    let closing = world.fences.iter().find(|(pod, _)| pod.name.starts_with("closing")).unwrap();
    assert_eq!(closing.1["metadata"]["annotations"], json!({}));

    ["1", "2"].into_iter().for_each(|uid| world.remove_pod(uid));
    world.run_until(66);
    assert_eq!((world.closed_to(&labels[0]), world.fences.len()), ("a".into(), 3));
}

#[test]
fn a_closed_zone_opens_again_if_no_other_has_taken_the_pod_after_patience() {
    let mut world = World::new("a b");
    world.configure(&[("system", "{patience: 60s, autoscaled: true}"), ("cordon", "zone: a")]);
    let labels = world.pin("pod", "a", None, json!({}));
    assert_eq!((world.run_until(60), world.closed_to(&labels)), (vec!["0 cordoned a>* -a".into()], "a".into()));
    assert_eq!((world.run_until(62), world.closed_to(&labels)), (vec![], "".into()));
}

#[test]
fn a_zone_is_not_closed_if_no_other_could_take_the_pod() {
    let mut world = World::new("a b");
    world.fill("b");
    world.configure(&[("cordon", "zone: a")]);
    world.pin("pod", "a", None, json!({}));
    assert_eq!(world.run_until(5), ["0 cordoned a>*"]);
}

#[test]
fn a_zone_that_holds_a_members_volume_is_not_closed() {
    let mut world = with_dead_node();
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["c"]}]}]}});
    world.apply(Event::Volume(from_json(json!({"metadata": {"name": "v"}, "spec": {"nodeAffinity": affinity}}))));
    let claim = json!({"metadata": {"name": "data", "namespace": "team"}, "spec": {"volumeName": "v"}, "status": {"phase": "Bound"}});
    world.apply(Event::VolumeClaim(from_json(claim)));
    world.pin("free", "c", Some("app"), json!({}));
    world.run_until(1);
    let tied = world.pin(
        "tied",
        "c",
        Some("app"),
        json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}}),
    );
    assert_eq!((world.run_until(65), world.closed_to(&tied)), (vec!["60 patience c>b".into()], "a".into()));
}

#[test]
fn dead_nodes_are_evidence_against_no_other_zone() {
    // With no Node, c has no fence and cannot be closed. Karpenter then launches nothing in b.
    let mut world = World::new("a b");
    world.configure(&[("system", "{patience: 60s, zoneWeights: {a: 0}}")]);
    world.apply(node_pool("general", &["a", "b", "c"], json!({})));
    ["a", "b"].into_iter().for_each(|zone| world.fill(zone));
    world.apply(node_claim("dead", "c", json!({})));
    for uid in ["1", "2"] {
        world.pin(uid, "c", Some("app"), json!({}));
    }
    assert_eq!(world.run_until(100), ["60 patience c>b -c", "75 nothing_launched b>* -c"]);
    assert_eq!(world.stalled(), "c");
}

#[test]
fn a_pod_that_was_let_in_everywhere_is_still_kept_from_dead_nodes() {
    let mut world = World::new("a b");
    world.configure(&[("system", "patience: 60s")]);
    world.apply(node_pool("general", &["a", "b"], json!({})));
    world.pin("pod", "a", None, json!({}));
    world.refuse("pod", "FailedScheduling", "no offering");
    assert_eq!(world.run_until(5), ["0 refused a>*"]);
    world.register("dead", "a");
    assert_eq!(world.run_until(100), ["65 cannot_grow a>* -a"]);
}

#[test]
fn a_gang_that_needs_one_zone_moves_whole_or_waits() {
    let fabric = json!({"spec": {"containers": [{"resources": {"requests": {EFA: 1}}}]}});
    for (is_one_bound, adapters, expected) in
        [(false, 4, vec!["0 cannot_grow a>b -a"]), (true, 4, vec![]), (false, 1, vec![])]
    {
        let mut world = World::new("a b");
        world.set_node("a", "a", json!({"status": {"allocatable": {EFA: 1}}}));
        world.set_node("b", "b", json!({"status": {"allocatable": {EFA: adapters}}}));
        world.bind("first", if is_one_bound { "app" } else { "another" }, "a", json!({EFA: 1}));
        let labels = ["1", "2"].map(|uid| world.pin(uid, "a", Some("app"), fabric.clone()));
        assert_eq!(world.run_until(1_000), expected);
        assert_eq!(world.closed_to(&labels[0]), if expected.is_empty() { "b" } else { "a" });
    }
}
