use serde_json::{Value, json};

use super::{World, bound};
use crate::config::Namespace;
use crate::health::Outcomes;
use crate::model::labels::keys::{CAPACITY_TYPE, DECISION, ENABLED, NODE_POOL, POOL};
use crate::model::node_pool::{CapacityType, Class};
use crate::testing::{at, edit_ledger, observed};
use crate::view::Event;

const BATCH: (&str, &str, &str) = ("pool", "batch", "nodeAffinity: {topology.kubernetes.io/zone: [a, b, c]}");

impl World {
    /// The namespace `opted-in` has the flag, and the webhook is not called for `kube-system`.
    fn outcomes(&self, second: i64) -> Outcomes {
        let flagged = Namespace { flag: Some("true".into()), ..Namespace::PLAIN };
        let namespace = |name: &str| match name {
            "kube-system" => None,
            "opted-in" => Some(&flagged),
            _ => Some(&Namespace::PLAIN),
        };
        let growing = |pool: &str| crate::health::growing_zones(&self.view, &self.config, pool);
        Outcomes::of(&self.view.census(), &self.config, namespace, growing, at(second))
    }
}

fn sent_to(zone: &str) -> Value {
    json!({"metadata": {"annotations": {DECISION: format!("strategy=balance zone={zone} at=0 added=")}}})
}

fn labelled(key: &str, value: &str) -> Value {
    json!({"metadata": {"labels": {key: value}}})
}

#[test]
fn counts_pods_by_state_under_no_name_that_a_pod_gave() {
    let mut world = World::new("ab", &[BATCH]);
    world.add(&[bound("a0", 0, true), sent_to("b")]);
    world.add(&[bound("a1", 0, false)]);
    world.add(&[sent_to("b"), json!({"metadata": {"creationTimestamp": at(40)}})]);
    world.add(&[sent_to("forged"), json!({"metadata": {"creationTimestamp": at(30)}})]);
    world.add(&[sent_to("b"), json!({"spec": {"schedulingGates": [{"name": "queue"}]}})]);
    world.add(&[bound("b0", 0, true), labelled(POOL, "made-up")]);

    let Outcomes(pools) = world.outcomes(100);
    assert_eq!(Vec::from_iter(pools.keys()), ["(other)", "batch", "default", "unpooled"]);
    let zones = pools["batch"].zones.iter().map(|(zone, own)| (&**zone, own.pods, own.requests.cpu().units()));
    assert_eq!(Vec::from_iter(zones), [("", [0, 0, 1], 0), ("a", [1, 1, 0], 2), ("b", [0, 0, 1], 0)]);
    assert_eq!((pools["batch"].longest_wait_seconds, pools["(other)"].zones["b"].pods), (70, [1, 0, 0]));
}

#[test]
fn weighs_load_only_in_the_zones_that_the_pool_may_use() {
    let pool = "{nodeAffinity: {topology.kubernetes.io/zone: [a, b, c, d]}, zoneWeights: {a: 2, d: 0}}";
    let mut world = World::new("abcde", &[("pool", "batch", pool), ("cordon", "c", "zone: c")]);
    ["a0", "c0", "d0", "e0"].iter().for_each(|node| drop(world.add(&[bound(node, 0, true)])));
    let Outcomes(pools) = world.outcomes(0);
    let loads = pools["batch"].zones.iter().filter_map(|(zone, own)| Some((&**zone, own.load?)));
    assert_eq!(Vec::from_iter(loads), [("a", 0.5), ("b", 0.0)]);
}

#[test]
fn counts_each_gang_once_by_its_bound_pods() {
    let mut world = World::new("ab", &[BATCH, ("pool", "gpu", "")]);
    for (run, node, pool) in
        [("one", "a0", "batch"), ("one", "a1", "gpu"), ("two", "a0", "batch"), ("two", "b0", "batch")]
    {
        world.add(&[bound(node, 0, true), labelled("spark-app-selector", run), labelled(POOL, pool)]);
    }
    world.add(&[sent_to("b"), labelled("spark-app-selector", "one")]);
    let Outcomes(pools) = world.outcomes(0);
    assert_eq!(["batch", "gpu"].map(|name| (pools[name].whole, pools[name].split)), [(1, 1), (0, 0)]);
}

#[test]
fn a_pod_is_missed_only_if_it_would_be_patched_now() {
    let flag = |flag: Value, namespace| json!({"metadata": {"namespace": namespace, "annotations": {ENABLED: flag}}});
    let replica_set = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "r", "controller": true}]);
    for (setting, changes, missed) in [
        ("", json!({}), 1),
        ("", bound("a0", 0, true), 1),
        ("", sent_to("a"), 0),
        ("mode: audit", json!({}), 0),
        ("", flag(Value::Null, "team"), 0),
        ("", flag(Value::Null, "opted-in"), 1),
        ("", flag("false".into(), "opted-in"), 0),
        ("", flag("true".into(), "kube-system"), 0),
        ("rolloutPercent: 100", flag(Value::Null, "team"), 1),
        (
            "",
            json!({"metadata": {"labels": {"batch.kubernetes.io/controller-uid": null}, "ownerReferences": replica_set}}),
            0,
        ),
    ] {
        let mut world = World::new("ab", &[("pool", "batch", &format!("{}\n{setting}", BATCH.2))]);
        world.add(std::slice::from_ref(&changes));
        let counts = [900, 901].map(|second| world.outcomes(second).0.remove("batch").unwrap());
        let counts = counts.map(|pool| (pool.missed_recently, pool.missed_earlier));
        assert_eq!(counts, [(missed, 0), (0, missed)], "{setting} {changes}");
    }
}

#[test]
fn time_behind_a_gate_is_not_a_wait_for_a_node() {
    let mut world = World::new("ab", &[BATCH]);
    let uid = world.add(&[sent_to("a"), json!({"spec": {"schedulingGates": [{"name": "queue"}]}})]);
    // The gate is lifted after an hour. The pod's later changes do not restart the clock.
    for second in [3_600, 3_620] {
        world.view.apply(Event::Pod(observed(&world.config, &uid, sent_to("a"))), at(second));
    }
    assert_eq!(world.outcomes(3_630).0["batch"].longest_wait_seconds, 30);
}

#[test]
fn a_zone_with_no_node_has_a_load_if_a_node_pool_can_launch_there() {
    let mut world = World::new("a", &[("pool", "batch", "")]);
    world.add(&[bound("a0", 0, true)]);
    world.view.apply(crate::testing::node_pool("general", &["a", "b"], json!({})), at(0));
    let Outcomes(pools) = world.outcomes(100);
    let loads = pools["batch"].zones.iter().filter_map(|(zone, own)| Some((&**zone, own.load?)));
    assert_eq!(Vec::from_iter(loads), [("a", 1.0), ("b", 0.0)]);
}

#[test]
fn a_guest_is_its_hosts_load_and_on_demand_beside_spot_is_costly() {
    let mut world = World::new("ab", &[]);
    world.view.apply(crate::testing::node_pool("general", &["a", "b"], json!({})), at(0));
    for (zone, capacity_type) in [('a', "spot"), ('b', "on-demand")] {
        world.set_nodes(
            zone,
            0..1,
            &json!({"metadata": {"labels": {NODE_POOL: "general", CAPACITY_TYPE: capacity_type}}}),
        );
    }
    for zone in ["a", "b"] {
        world.add(&[bound(&format!("{zone}0"), 0, true), sent_to(zone), labelled(POOL, "unpooled")]);
    }
    // It is in b by no choice of ours.
    world.add(&[bound("b0", 0, true), sent_to("a"), labelled(POOL, "default")]);
    let costly = |world: &World| ["a", "b"].map(|zone| world.outcomes(0).0["default"].zones[zone].costly_cpus.units());
    assert_eq!(costly(&world), [0, 0]);

    let spot = Class { weight: 0, capacity_type: CapacityType::Spot };
    edit_ledger(&mut world.view, |ledger| ledger.launches.add("a", 0, spot, spot, at(0).as_second()));
    assert_eq!(costly(&world), [0, 1]);
    let b = &world.outcomes(0).0["default"].zones["b"];
    assert_eq!((b.load, b.cpus["on-demand"].units()), (Some(2.0), 2));
}
