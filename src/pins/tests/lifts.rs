use super::*;

#[test]
fn a_pin_is_lifted_when_its_zone_has_had_its_chance() {
    let (plain, karpenter) = (json!({}), || node_pool("general", &["a", "b", "c"], json!({})));
    let at_limit = || node_pool("general", &["a", "b", "c"], json!({"spec": {"limits": {"cpu": 0}}}));
    let launched = |cpus| node_claim("m", "a", json!({"status": {"allocatable": {"cpu": cpus}}}));
    let stock = json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes are available: 1 Insufficient cpu."}]}, "spec": {"schedulerName": "packer"}});
    let unlaunched =
        json!({"status": null, "spec": {"requirements": [{"key": ZONE, "operator": "In", "values": ["a"]}]}});
    let table = [
        (vec![], vec![], plain.clone(), "0 cannot_grow a>*"),
        (vec![], vec![karpenter()], plain.clone(), "90 nothing_launched a>*"),
        (vec![("system", "patience: 1m")], vec![karpenter()], plain.clone(), "60 nothing_launched a>*"),
        (vec![], vec![karpenter(), launched("16")], plain.clone(), "300 patience a>* -a"),
        (vec![], vec![karpenter(), launched("500m")], plain.clone(), "90 nothing_launched a>*"),
        (vec![], vec![karpenter(), node_claim("m", "a", unlaunched)], plain.clone(), "300 patience a>*"),
        (vec![], vec![at_limit()], plain.clone(), "2 cannot_grow a>*"),
        (vec![], vec![at_limit(), launched("16")], plain.clone(), "300 patience a>* -a"),
        (vec![("system", "autoscaled: true")], vec![], plain.clone(), "300 patience a>*"),
        (vec![], vec![], json!({"status": null}), "300 patience a>*"),
        (vec![], vec![], json!({"status": {"nominatedNodeName": "a"}}), "300 patience a>*"),
        (vec![], vec![], json!({"spec": {"schedulerName": "volcano"}}), "300 patience a>*"),
        (vec![], vec![], stock, "0 cannot_grow a>*"),
        (vec![("cordon", "zone: a")], vec![], json!({"spec": {"schedulerName": "volcano"}}), "0 cordoned a>* -a"),
        (vec![("cordon", "{zone: a, pools: other}")], vec![karpenter()], plain.clone(), "90 nothing_launched a>*"),
        (vec![("pause", "podsIn: team")], vec![karpenter()], plain.clone(), "0 paused a>*"),
    ];
    for (config, objects, changes, expected) in table {
        let mut world = World::new("a b c");
        world.configure(&config);
        world.fill("a");
        objects.into_iter().for_each(|object| world.apply(object));
        let labels = world.pin("pod", "a", None, changes.clone());
        assert_eq!(world.run_until(310), [expected], "{config:?} {changes}");
        assert!(["", "a"].contains(&&*world.closed_to(&labels)));
    }
}

#[test]
fn a_refusal_lifts_a_pin_if_it_is_about_the_zone_and_from_the_pods_own_autoscaler() {
    const KARPENTER: &str = "FailedScheduling";
    const GROUPS: &str = "NotTriggerScaleUp";
    for (has_node_pool, reason, message, expected) in [
        (true, KARPENTER, "unsatisfiable topology constraint", "5 refused a>*"),
        (true, KARPENTER, "all available instance types exceed limits for nodepool", "90 nothing_launched a>*"),
        (true, KARPENTER, "failed to validate pvc", "90 nothing_launched a>*"),
        (true, GROUPS, "1 max node group size reached", "90 nothing_launched a>*"),
        (false, GROUPS, "1 max node group size reached", "5 refused a>*"),
        (false, GROUPS, "max total nodes in cluster reached", "300 patience a>*"),
        (false, KARPENTER, "incompatible requirements", "300 patience a>*"),
    ] {
        let mut world = World::new("a b");
        let updated = at(0).strftime("%Y-%m-%d %H:%M:%S +0000 UTC").to_string();
        let status = json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/last-updated": updated}}});
        world.apply(Event::ClusterAutoscalerStatus(from_json(status)));
        world.apply(node_pool("general", &["a", "b"], json!({"spec": {"replicas": (!has_node_pool).then_some(3)}})));
        world.fill("a");
        world.pin("pod", "a", None, json!({}));
        world.run_until(5);
        world.refuse("another", reason, message);
        world.refuse("pod", reason, message);
        assert_eq!(world.run_until(310), [expected], "{reason} {message}");
    }
}

#[test]
fn a_refusal_counts_only_against_a_gangs_first_zone_and_under_any_scheduler() {
    let mut world = World::new("a b c");
    world.apply(node_pool("general", &["a", "b", "c"], json!({})));
    ["a", "b"].into_iter().for_each(|zone| world.fill(zone));
    world.configure(&[("system", "zoneWeights: {c: 0}")]);
    for uid in ["1", "2"] {
        world.pin(uid, "a", Some("app"), json!({"spec": {"schedulerName": "volcano"}}));
    }
    world.refuse("1", "FailedScheduling", "no offering");
    assert_eq!((world.run_until(20), world.stalled()), (vec!["0 refused a>b".into()], "a".into()));
    world.refuse("2", "FailedScheduling", "no offering");
    assert_eq!(world.run_until(310), ["300 patience b>*"]);
}

#[test]
fn a_gang_does_not_wait_long_in_a_later_zone_that_has_stalled_meanwhile() {
    let mut world = World::new("a b c");
    world.apply(node_pool("general", &["a", "b", "c"], json!({})));
    world.configure(&[("system", "zoneWeights: {b: 9}")]);
    ["a", "b", "c"].into_iter().for_each(|zone| world.fill(zone));
    world.pin("gang", "a", Some("app"), json!({}));
    world.refuse("gang", "FailedScheduling", "no offering");
    assert_eq!(world.run_until(5), ["0 refused a>b"]);
    for uid in ["1", "2"] {
        world.pin(uid, "b", None, json!({}));
        world.refuse(uid, "FailedScheduling", "no offering");
    }
    assert_eq!(world.run_until(30), ["5 refused b>*", "5 refused b>*", "16 nothing_launched b>c"]);
}

#[test]
fn without_events_a_zone_has_a_sixth_of_patience_for_a_launch() {
    let mut world = World::new("a b");
    world.apply(node_pool("general", &["a", "b"], json!({})));
    world.view.set_blindness(Kind::KarpenterEvent, Some(Blindness::Forbidden));
    world.pin("pod", "a", None, json!({}));
    assert_eq!(world.run_until(60), ["50 nothing_launched a>*"]);
}

#[test]
fn gangs_that_are_lifted_together_do_not_pick_the_same_room_and_then_count_in_their_new_zones() {
    let mut world = World::new("a b c");
    world.fill("a");
    let large = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": 12}}}]}});
    for app in ["one", "two"] {
        world.pin(app, "a", Some(app), large.clone());
    }
    let into = BTreeSet::from_iter(world.run_until(1));
    assert_eq!(Vec::from_iter(into), ["0 cannot_grow a>b", "0 cannot_grow a>c"]);
    let shape = observed(&world.config, "next", json!({})).shape.clone();
    let query = crate::view::CapacityQuery::new(&world.config, "batch", &world.config.defaults, shape, &[]);
    let zones = world.view.capacity(&query).unwrap().zones;
    assert_eq!(Vec::from_iter(zones.iter().map(|own| (own.room, own.load))), [(0, 16.0), (4, 12.0), (4, 12.0)]);
}

#[test]
fn only_patience_lifts_a_pin_where_node_claims_or_node_pools_cannot_be_seen() {
    let mut world = World::new("a b");
    world.apply(node_pool("general", &["a", "b"], json!({})));
    world.view.set_blindness(Kind::NodeClaim, Some(Blindness::Forbidden));
    world.pin("pod", "a", None, json!({}));
    assert_eq!(world.run_until(310), ["300 patience a>*"]);

    let mut world = World::new("a b");
    world.view.set_blindness(Kind::NodePool, Some(Blindness::Forbidden));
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
    let view = &world.view;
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
    let lease = world.view.leases.iter().next().unwrap().clone();
    world.apply(Event::Lease(HomeLease::with_home(Some(&lease), lease.run, "team", "d".into())));
    world.configure(&[("cordon", "zone: b")]);
    assert_eq!(world.run_until(20), ["0 cannot_grow a>d", "15 cannot_grow d>c"]);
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
    assert!(world.ledger().lifts.is_empty());
}

#[test]
fn pods_that_are_given_up_on_stall_their_zone_until_one_like_them_is_bound_there() {
    for (waited, expected) in [(20, ""), (30, "a")] {
        let mut world = World::new("a b");
        world.configure(&[("system", "autoscaled: true")]);
        for uid in ["1", "2"] {
            world.pin(uid, "a", None, json!({}));
        }
        world.run_until(waited);
        ["1", "2"].into_iter().for_each(|uid| world.remove_pod(uid));
        assert_eq!((world.run_until(50), world.stalled()), (vec![], expected.into()));
        for (node, stays) in [("b", expected), ("a", "")] {
            world.pin(node, "a", None, json!({}));
            world.bind(node, "app", node, json!({"cpu": 1}));
            world.run_until(world.second + 1);
            assert_eq!(world.stalled(), stays);
        }
    }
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
        for start in [100, 130] {
            assert!(world.run_until(start).is_empty());
            world.apply(Event::Gone(Kind::NodeClaim, launched().subject().1));
            assert!(world.run_until(start + gap).is_empty());
            world.apply(launched());
        }
        world.run_until(170);
        world.apply(Event::Gone(Kind::NodeClaim, launched().subject().1));
        assert!(world.run_until(200)[0].starts_with(&format!("{} ", 170 + gap)));
    }
}

#[test]
fn node_pools_that_cannot_be_seen_are_not_taken_to_be_absent() {
    let mut world = World::new("a b");
    world.fill("a");
    world.view.set_blindness(Kind::NodePool, Some(Blindness::NotSynced));
    world.pin("pod", "a", None, json!({}));
    assert!(world.run_until(20).is_empty());

    let general = || node_pool("general", &["a", "b"], json!({}));
    world.view.set_blindness(Kind::NodePool, None);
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
