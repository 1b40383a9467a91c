use super::*;
use crate::model::labels::keys::ZONE;
use crate::pins::evidence::Evidence;
use crate::pins::lifts::MAX_COHORTS;
use crate::testing::{node_claim, node_pool};
use crate::view::Blindness;

#[test]
fn a_pin_is_lifted_when_its_zone_has_had_its_chance() {
    let (plain, karpenter) = (json!({}), || node_pool("general", &["a", "b", "c"], json!({})));
    let at_limit = || node_pool("general", &["a", "b", "c"], json!({"spec": {"limits": {"cpu": 0}}}));
    let launched = |cpus| node_claim("m", "a", json!({"status": {"allocatable": {"cpu": cpus}}}));
    let table = [
        (vec![], vec![], plain.clone(), "0 cannot_grow a>*"),
        (vec![], vec![karpenter()], plain.clone(), "50 nothing_launched a>*"),
        (vec![("system", "patience: 1m")], vec![karpenter()], plain.clone(), "10 nothing_launched a>*"),
        (vec![], vec![karpenter(), launched("16")], plain.clone(), "300 patience a>*"),
        (vec![], vec![karpenter(), launched("500m")], plain.clone(), "50 nothing_launched a>*"),
        (vec![], vec![at_limit()], plain.clone(), "2 cannot_grow a>*"),
        (vec![], vec![at_limit(), launched("16")], plain.clone(), "300 patience a>*"),
        (vec![("system", "autoscaled: true")], vec![], plain.clone(), "300 patience a>*"),
        (vec![], vec![], json!({"status": null}), "300 patience a>*"),
        (vec![], vec![], json!({"status": {"nominatedNodeName": "a"}}), "300 patience a>*"),
        (vec![], vec![], json!({"spec": {"schedulerName": "volcano"}}), "300 patience a>*"),
        (vec![("cordon", "zone: a")], vec![], json!({"spec": {"schedulerName": "volcano"}}), "0 cordoned a>*"),
        (vec![("cordon", "{zone: a, pools: other}")], vec![karpenter()], plain.clone(), "50 nothing_launched a>*"),
        (vec![("pause", "podsIn: team")], vec![karpenter()], plain.clone(), "0 paused a>*"),
    ];
    for (config, objects, changes, expected) in table {
        let mut world = World::new("a b c");
        world.configure(&config);
        world.fill("a");
        objects.into_iter().for_each(|object| world.apply(object));
        let labels = world.pin("pod", "a", None, changes.clone());
        assert_eq!(world.run_until(310), [expected], "{config:?} {changes}");
        assert_eq!(world.closed_to(&labels), "");
    }
}

#[test]
fn only_patience_lifts_a_pin_where_node_claims_cannot_be_seen() {
    let mut world = World::new("a b");
    world.apply(node_pool("general", &["a", "b"], json!({})));
    world.view.lock().set_blindness(Kind::NodeClaim, Some(Blindness::Forbidden));
    world.pin("pod", "a", None, json!({}));
    assert_eq!(world.run_until(310), ["300 patience a>*"]);
}

#[test]
fn a_gang_is_let_into_one_zone_at_a_time_and_everywhere_after_its_fourth_home() {
    let mut world = World::new("a b c d e");
    world.configure(&[("system", "zoneWeights: {b: 4, c: 3, d: 2}")]);
    "a b c d e".split(' ').for_each(|zone| world.fill(zone));
    let labels = world.pin("pod", "a", Some("app"), json!({}));
    assert_eq!((world.run_until(3), world.closed_to(&labels)), (vec!["0 cannot_grow a>b".into()], "cde".into()));
    assert_eq!(world.run_until(60), ["15 cannot_grow b>c", "30 cannot_grow c>d", "45 cannot_grow d>*"]);
    let view = world.view.lock();
    let lease = view.leases.iter().next().unwrap();
    assert_eq!(Vec::from_iter(view.leases.homes_to_try(lease.run).map(|zone| &**zone)), ["d", "c", "b", "a"]);
}

#[test]
fn a_gang_waits_for_patience_while_the_zone_just_opened_has_room() {
    let mut world = World::new("a b c");
    world.fill("c");
    let labels = world.pin("pod", "a", Some("app"), json!({}));
    assert_eq!(world.run_until(305), ["0 cannot_grow a>b", "300 patience b>c"]);
    assert_eq!(world.closed_to(&labels), "");
}

#[test]
fn a_gang_follows_a_home_that_another_replica_added_and_keeps_out_of_closed_zones() {
    let mut world = World::new("a b c d");
    world.fill("d");
    world.pin("pod", "a", Some("app"), json!({}));
    let lease = world.view.lock().leases.iter().next().unwrap().clone();
    world.apply(Event::Lease(HomeLease::with_home(Some(&lease), lease.run, "team", "d".into())));
    world.configure(&[("cordon", "zone: b")]);
    assert_eq!(world.run_until(20), ["0 cannot_grow a>d", "15 cannot_grow d>c"]);
}

#[test]
fn no_tenant_can_have_another_namespaces_cohort_lifted() {
    let mut world = World::new("a b");
    let victim = world.pin("victim", "a", Some("app"), json!({"status": null}));
    world.pin("forged", "a", None, json!({"metadata": {"namespace": "stranger", "labels": victim}}));
    assert_eq!((world.run_until(100), world.closed_to(&victim)), (vec![], "b".into()));
}

#[test]
fn a_lift_lasts_until_the_slots_of_its_waiting_pods_have_ended() {
    let mut world = World::new("a b");
    world.pin("first", "a", Some("app"), json!({}));
    world.run_until(500);
    let later = world.pin("later", "a", Some("app"), json!({}));
    world.remove_pod("first");
    for second in (510..1_230).step_by(10) {
        world.run_until(second);
        assert_eq!(world.closed_to(&later), "", "at {second}");
    }
    assert!(world.ledger.lifts.is_empty());
}

#[test]
fn past_the_cap_the_zone_with_the_most_cohorts_is_released() {
    let mut world = World::new("a b c");
    let (first, other) =
        (world.pin("other", "b", None, json!({})), world.pin("patient", "b", None, json!({"status": null})));
    let pins = Vec::from_iter((0..MAX_COHORTS).map(|index| world.pin(&index.to_string(), "a", None, json!({}))));
    assert_eq!(world.run_until(4), ["0 cannot_grow b>*", "0 too_many_cohorts a>*"]);
    assert_eq!(world.ledger.lifts.len(), 1);
    assert_eq!([&first, &pins[7], &other].map(|labels| world.closed_to(labels)), ["", "", "ac"]);
}

#[test]
fn each_pod_is_evidence_once_even_if_another_replica_lifted_its_pin() {
    let (mut world, mut evidence) = (World::new("a b"), Evidence::default());
    world.pin("pod", "a", None, json!({}));
    world.pin("queued", "a", None, json!({"spec": {"schedulerName": "volcano"}}));
    world.configure(&[("system", "patience: 30s")]);
    let mut zones = |world: &World| {
        let found = evidence.gather(&world.waiting(), &[], &world.ledger, at(world.second));
        Vec::from_iter(found.into_iter().map(|(zone, _)| zone.to_string()))
    };
    assert!(zones(&world).is_empty());
    world.run_until(3);
    world.remove_pod("pod");
    assert_eq!(zones(&world), ["a"]);
    assert_eq!(world.run_until(31), ["30 patience a>*"]);
    assert!(zones(&world).is_empty());
}

#[test]
fn bad_news_that_does_not_last_lifts_no_pin() {
    let at_limit = || node_pool("general", &["a", "b"], json!({"spec": {"limits": {"cpu": 0}}}));
    let launched = || node_claim("m", "a", json!({"status": {"allocatable": {"cpu": 16}}}));
    for (node_pool, gap) in [(at_limit(), 2), (node_pool("general", &["a", "b"], json!({})), 15)] {
        let mut world = World::new("a b");
        world.fill("a");
        world.apply(node_pool);
        world.apply(launched());
        world.pin("pod", "a", None, json!({}));
        for start in [60, 100] {
            assert!(world.run_until(start).is_empty());
            world.apply(Event::Gone(Kind::NodeClaim, launched().subject().1));
            assert!(world.run_until(start + gap).is_empty());
            world.apply(launched());
        }
        world.run_until(150);
        world.apply(Event::Gone(Kind::NodeClaim, launched().subject().1));
        assert!(world.run_until(200)[0].starts_with(&format!("{} ", 150 + gap)));
    }
}

#[test]
fn node_pools_that_cannot_be_seen_are_not_taken_to_be_absent() {
    let mut world = World::new("a b");
    world.fill("a");
    world.view.lock().set_blindness(Kind::NodePool, Some(Blindness::NotSynced));
    world.pin("pod", "a", None, json!({}));
    assert!(world.run_until(20).is_empty());

    let general = || node_pool("general", &["a", "b"], json!({}));
    world.view.lock().set_blindness(Kind::NodePool, None);
    world.apply(general());
    world.run_until(21);
    world.apply(Event::Gone(Kind::NodePool, general().subject().1));
    assert_eq!(world.run_until(100), ["80 cannot_grow a>*"]);
}

#[test]
fn a_gang_that_moves_leaves_its_first_home_closed_to_its_later_pods() {
    let mut world = World::new("a b");
    world.fill("a");
    let driver = world.pin("driver", "a", Some("app"), json!({}));
    assert_eq!(world.run_until(6), ["0 cannot_grow a>b"]);
    let executor = world.pin("executor", "b", Some("app"), json!({}));
    assert_eq!([driver, executor].map(|labels| world.closed_to(&labels)), ["", "a"]);
}

#[test]
fn a_member_that_cannot_move_does_not_scatter_its_gang() {
    let mut world = World::new("a b");
    world.fill("a");
    world.run_until(1);
    let labels = world.pin("pod", "a", Some("app"), json!({"spec": {"nodeSelector": {ZONE: "a"}}}));
    assert_eq!((world.run_until(301), world.closed_to(&labels)), (vec![], "b".into()));
    assert_eq!(world.run_until(302), ["301 cannot_grow a>*"]);
}

#[test]
fn pins_to_made_up_zones_cannot_fill_the_ledger() {
    let mut world = World::new("a b");
    (0..1_100).for_each(|index| drop(world.pin(&index.to_string(), &format!("z{index}"), None, json!({}))));
    world.run_until(5);
    assert_eq!((world.ledger.lifts.len(), world.ledger.released_zones.len()), (100, 0));
}
