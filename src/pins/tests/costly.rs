//! The first burst, with scripted NodeClaims. A cohort is moved at most once, and only toward a better launch.

use super::*;
use crate::model::labels::keys::{CAPACITY_TYPE, NODE_POOL};
use crate::testing::buying;

/// Full nodes in a, b and c, and a gang of two that waits in each.
fn burst(changes: Value) -> (World, Value) {
    let (mut world, mut pool) = (World::new("a b c"), buying(&["a", "b", "c"], &["reserved", "spot", "on-demand"]));
    json_patch::merge(&mut pool, &changes);
    world.apply(node_pool("general", &[], pool));
    let mut in_c = Value::Null;
    for zone in ["a", "b", "c"] {
        world.fill(zone);
        (0..2).for_each(|index| in_c = world.pin(&format!("{zone}{index}"), zone, Some(zone), json!({})));
    }
    world.run_until(2);
    (world, in_c)
}

impl World {
    /// A NodeClaim of 2 CPUs.
    fn launch(&mut self, zone: &str, kind: &str) {
        let metadata = json!({"creationTimestamp": at(self.second), "labels": {CAPACITY_TYPE: kind}});
        let name = format!("{zone}-{kind}-{}", self.second);
        self.apply(node_claim(&name, zone, json!({"metadata": metadata, "status": {"allocatable": {"cpu": 2}}})));
    }

    fn launch_in_each(&mut self, kinds: [&str; 3]) {
        ["a", "b", "c"]
            .into_iter()
            .zip(kinds)
            .filter(|(_, kind)| !kind.is_empty())
            .for_each(|(zone, kind)| self.launch(zone, kind));
    }
}

#[test]
fn a_gang_is_moved_whole_from_a_costly_zone_to_one_that_has_launched_better() {
    let (mut world, in_c) = burst(json!({}));
    world.launch_in_each(["spot", "", "on-demand"]);
    assert_eq!((world.run_until(10), world.closed_to(&in_c)), (vec!["3 costly c>a -c".into()], "bc".into()));
    world.launch("a", "spot");
    assert!(world.run_until(80).is_empty() && world.stalled().is_empty());
    let costly = world.ledger().launches.costly_zones(at(80).as_second());
    assert_eq!(Vec::from_iter(costly.iter().map(|(zone, (_, better, _))| (*zone, *better))), [("c", "a")]);
}

#[test]
fn a_zone_that_runs_out_of_spot_keeps_the_gangs_that_its_spot_nodes_will_hold() {
    let (mut world, _) = burst(json!({}));
    (0..2).for_each(|index| drop(world.pin(&format!("more{index}"), "c", Some("more"), json!({}))));
    world.launch_in_each(["spot", "", "spot"]);
    world.launch("c", "on-demand");
    assert_eq!(world.run_until(10), ["3 costly c>a -c"]);
}

#[test]
fn a_launch_in_a_zone_with_no_fence_counts_though_no_pod_is_pinned_there() {
    let mut world = World::new("a b");
    world.apply(node_pool("general", &[], buying(&["a", "b", "c"], &["spot", "on-demand"])));
    world.fill("a");
    world.pin("pod", "a", None, json!({}));
    world.run_until(2);
    world.launch_in_each(["spot", "on-demand", "on-demand"]);
    world.run_until(4);
    assert_eq!(Vec::from_iter(world.ledger().launches.costly_zones(at(4).as_second()).into_keys()), ["c"]);
}

#[test]
fn a_gang_that_was_refused_is_moved_on_from_a_costly_second_zone() {
    let mut world = World::new("a b c");
    world.configure(&[("system", "zoneWeights: {c: 9}")]);
    world.apply(node_pool("general", &[], buying(&["a", "b", "c"], &["spot", "on-demand"])));
    ["a", "b", "c"].into_iter().for_each(|zone| world.fill(zone));
    world.pin("other", "a", None, json!({}));
    let gang = world.pin("gang", "b", Some("app"), json!({}));
    world.refuse("gang", "FailedScheduling", "no offering");
    assert_eq!(world.run_until(2), ["0 refused b>c"]);
    world.launch_in_each(["spot", "", "on-demand"]);
    assert_eq!((world.run_until(10), world.closed_to(&gang)), (vec!["3 costly c>a -c".into()], "c".into()));
}

#[test]
fn nothing_is_moved_where_that_cannot_gain() {
    let (never, no_budget) = (json!({"consolidateAfter": "Never"}), json!({"budgets": [{"nodes": "0"}]}));
    for (kinds, disruption) in [
        (["on-demand"; 3], json!({})),
        (["", "", "on-demand"], json!({})),
        (["spot", "spot", "on-demand"], never),
        (["spot", "spot", "on-demand"], no_budget),
        (["spot", "spot", "on-demand"], json!({"consolidateAfter": "1h"})),
    ] {
        let (mut world, _) = burst(json!({"spec": {"disruption": disruption}}));
        world.launch_in_each(kinds);
        assert_eq!(world.run_until(80), [""; 0], "{kinds:?} {disruption}");
    }
}

#[test]
fn a_reservation_that_the_burst_has_used_up_draws_no_more_work() {
    for order in [["reserved", "on-demand"], ["on-demand", "reserved"]] {
        let (mut world, _) = burst(json!({}));
        order.into_iter().for_each(|kind| world.launch("a", kind));
        world.launch_in_each(["", "on-demand", "on-demand"]);
        assert_eq!(world.run_until(80), [""; 0]);
    }
}

#[test]
fn the_gang_goes_back_once_if_the_better_zone_runs_out_refuses_or_launches_nothing() {
    let changes: [(fn(&mut World), _); 3] = [
        (|world| world.launch("a", "on-demand"), "11 no_cheaper a>c"),
        (|world| world.refuse("c0", "FailedScheduling", "no offering"), "10 no_cheaper a>c"),
        (|world| world.apply(Event::Gone(Kind::NodeClaim, key(["a-spot-2"]))), "33 no_cheaper a>c"),
    ];
    for (change, expected) in changes {
        let (mut world, in_c) = burst(json!({}));
        world.launch_in_each(["spot", "", "on-demand"]);
        assert_eq!(world.run_until(10), ["3 costly c>a -c"]);
        change(&mut world);
        assert_eq!((world.run_until(40), world.closed_to(&in_c)), (vec![expected.into()], "ab".into()));
        world.launch("b", "spot");
        assert!(!world.run_until(60).iter().any(|lift| lift.contains("costly c>")));
    }
}

#[test]
fn a_gang_moves_apart_from_its_driver_or_from_fewer_members_than_wait() {
    for (bound, waiting, is_moved) in [(1, 1, true), (2, 2, false), (2, 3, true)] {
        let mut world = World::new("a c");
        world.apply(node_pool("general", &[], buying(&["a", "c"], &["spot", "on-demand"])));
        (0..bound).for_each(|uid| world.bind(&uid.to_string(), "app", "c", json!({"cpu": 16})));
        world.run_until(1);
        world.pin("other", "a", None, json!({}));
        (0..waiting).for_each(|index| drop(world.pin(&format!("executor-{index}"), "c", Some("app"), json!({}))));
        world.launch_in_each(["spot", "", "on-demand"]);
        assert_eq!(world.run_until(10).contains(&"2 costly c>a -c".into()), is_moved);
    }
}

#[test]
fn a_driver_that_asks_for_on_demand_proves_nothing_about_its_executors() {
    let (mut world, _) = burst(json!({}));
    world.pin("driver", "c", Some("c"), json!({"spec": {"nodeSelector": {CAPACITY_TYPE: "on-demand"}}}));
    world.launch_in_each(["spot", "spot", "on-demand"]);
    assert_eq!(world.run_until(80), [""; 0]);
    assert!(world.ledger().launches.costly_zones(at(80).as_second()).is_empty());
}

#[test]
fn a_demotion_lasts_ten_minutes_doubles_up_to_an_hour_and_ends_at_a_better_launch() {
    use crate::model::node_pool::{CapacityType, Class};
    let [spot, on_demand] =
        [CapacityType::Spot, CapacityType::OnDemand].map(|capacity_type| Class { weight: 0, capacity_type });
    let (mut launches, mut start) = (Ledger::default().launches, 0);
    for seconds in [600, 1_200, 2_400, 3_600, 3_600] {
        (0..2).for_each(|_| launches.add("c", 1, spot, on_demand, start));
        start += seconds;
        assert_eq!([start - 1, start].map(|now| launches.class_of("c", 1, spot, now).is_demoted), [true, false]);
    }
    launches.add("c", 1, spot, on_demand, start);
    launches.add("c", 1, spot, spot, start + 10);
    assert_eq!(launches.class_of("c", 1, spot, start + 10).expected(), spot);
}

#[test]
fn a_refused_pod_is_kept_off_the_nodes_that_others_were_moved_from() {
    for (refused_at, expected) in [(2, &["2 refused b>*", "3 costly c>a -c"][..]), (6, &["6 refused b>a"])] {
        let (mut world, _) = burst(json!({}));
        (0..2).for_each(|index| world.remove_pod(&format!("b{index}")));
        let pod = world.pin("pod", "b", None, json!({}));
        world.launch_in_each(["spot", "", "on-demand"]);
        world.run_until(refused_at);
        world.refuse("pod", "FailedScheduling", "no offering");
        let mut lifts = world.run_until(12);
        lifts.dedup();
        assert_eq!(
            (lifts, world.closed_to(&pod)),
            (Vec::from_iter(expected.iter().map(|own| own.to_string())), "c".into())
        );
    }
}

#[test]
fn a_refused_pod_takes_idle_nodes_while_no_launch_has_shown_a_better_class() {
    let mut world = World::new("a b");
    let heavy = json!({"spec": {"weight": 10, "template": buying(&["a", "b"], &["spot"])["spec"]["template"]}});
    world.apply(node_pool("spot", &[], heavy));
    world.apply(node_pool("fallback", &[], buying(&["a", "b", "c"], &["on-demand"])));
    world.set_node("c", "c", json!({"metadata": {"labels": {NODE_POOL: "fallback", CAPACITY_TYPE: "on-demand"}}}));
    ["a", "b"].into_iter().for_each(|zone| world.fill(zone));
    for (uid, gang) in [("pod", None), ("gang", Some("app"))] {
        world.pin(uid, "a", gang, json!({}));
        world.refuse(uid, "FailedScheduling", "no offering");
    }
    assert_eq!(BTreeSet::from_iter(world.run_until(10)), ["0 refused a>*".into(), "0 refused a>c".into()].into());
}
