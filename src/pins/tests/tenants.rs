//! What one namespace's pods can do to another's pins.

use super::*;
use crate::pins::caps::{MAX_LIFTS, MAX_LIFTS_PER_NAMESPACE};

fn of(namespace: &str) -> Value {
    json!({"metadata": {"namespace": namespace}})
}

#[test]
fn no_tenant_can_have_another_namespaces_cohort_lifted() {
    let mut world = World::new("a b");
    let victim = world.pin("victim", "a", Some("app"), json!({"status": null}));
    world.pin("forged", "a", None, json!({"metadata": {"namespace": "stranger", "labels": victim}}));
    assert_eq!((world.run_until(100), world.closed_to(&victim)), (vec![], "b".into()));
}

#[test]
fn a_flood_of_lifts_releases_its_own_namespace_and_no_other() {
    for zone in ["a", "made-up"] {
        let mut world = World::new("a b c");
        let patient = world.pin("patient", "a", None, json!({"status": null}));
        let flood = Vec::from_iter((0..1_600).map(|uid| world.pin(&uid.to_string(), zone, None, of("flood"))));
        assert_eq!(world.run_until(4), ["0 too_many_cohorts >*"]);
        assert_eq!([&patient, &flood[7]].map(|labels| world.closed_to(labels)), ["bc", ""]);
        assert!(world.ledger().lifts.is_empty());
        world.run_until(730);
        assert!(world.ledger().released_namespaces.is_empty());
    }
}

#[test]
fn past_the_cap_on_all_lifts_the_namespace_with_the_most_is_released() {
    let mut world = World::new("a b");
    for uid in 0..=MAX_LIFTS {
        let namespace = if uid < MAX_LIFTS_PER_NAMESPACE { "most".into() } else { format!("t{}", uid % 20) };
        world.pin(&uid.to_string(), "a", None, of(&namespace));
    }
    world.run_until(2);
    assert_eq!(Vec::from_iter(world.ledger().released_namespaces.keys()), ["most"]);
}

#[test]
fn a_pod_that_is_relabelled_for_ever_cannot_drive_the_fences() {
    let (mut world, mut generations) = (World::new("a b"), BTreeSet::new());
    for second in 1..=180 {
        let labels = json!({COHORT: Cohort::new("team", second as u64).to_string()});
        world.pin("pod", "a", None, json!({"metadata": {"labels": labels}}));
        world.run_until(second);
        generations.extend((second > 60).then(|| world.ledger().fences["b"].generation));
    }
    assert!((10..=20).contains(&generations.len()), "{} in two minutes", generations.len());
}

#[test]
fn hopeless_pods_with_a_hand_written_pin_stall_no_zone() {
    let elsewhere = json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]);
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let specs = [
        json!({"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": elsewhere}}}}),
        json!({"affinity": {"podAffinity": {required: [{"topologyKey": ZONE}]}}}),
        json!({"schedulerName": "nobody"}),
        json!({"volumes": [{"persistentVolumeClaim": {"claimName": "missing"}}]}),
    ];
    for spec in specs {
        let mut world = World::new("a b");
        for (uid, namespace) in [("1", "x"), ("2", "x"), ("3", "y"), ("4", "y")] {
            world.pin(uid, "a", None, json!({"metadata": {"namespace": namespace}, "spec": spec}));
        }
        let plain = observed(&world.config, "plain", json!({}));
        let like = crate::view::Likeness::of(&plain.shape, plain.unmodelled);
        for second in [5, 305] {
            world.run_until(second);
            assert!(!world.ledger().stalls.steers("a", "team", &like, at(second).as_second()), "{spec}");
        }
        assert_eq!(world.ledger().lifts.len(), 4);
    }
}
