use serde_json::{Value, json};

use super::{AFTER, World, overlay};
use crate::testing::at;

fn down_since(second: i64) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": at(second)}]}})
}

fn with_down(zones: &str, down: &[usize]) -> World {
    let mut world = World::new(zones, &[]);
    zones.chars().zip(down).for_each(|(zone, count)| world.set_nodes(zone, 0..*count, &down_since(0)));
    world
}

#[test]
fn a_zone_is_sick_from_after_until_its_nodes_return() {
    let mut world = with_down("abc", &[6]);
    assert_eq!([world.sick(AFTER - 1), world.sick(AFTER), world.sick(100 * AFTER)], ["", "a", "a"]);
    assert_eq!(world.verdicts(100 * AFTER)[0].evidence, "6 of 10 nodes are not Ready; 2 of 2 other zones are well");
    world.set_nodes('a', 0..1, &json!({}));
    assert_eq!(world.sick(100 * AFTER), "");
}

#[test]
fn needs_three_nodes_and_55_in_100() {
    for (down, all, sick) in [(2, 2, ""), (3, 3, "d"), (3, 5, "d"), (3, 6, ""), (11, 20, "d"), (54, 100, "")] {
        let mut world = World::new("abc", &[]);
        world.set_nodes('d', 0..all, &json!({}));
        world.set_nodes('d', 0..down, &down_since(0));
        assert_eq!(world.sick(AFTER), sick, "{down} of {all}");
    }
}

#[test]
fn needs_half_of_the_other_zones_to_be_well() {
    let table: [(_, &[usize], _); 6] = [
        ("a", &[10], ""),
        ("ab", &[10], "a"),
        ("abc", &[10, 10], "ab"),
        ("abc", &[10, 10, 10], ""),
        ("abcd", &[10, 10], "ab"),
        ("abcd", &[10, 10, 10], ""),
    ];
    for (zones, down, sick) in table {
        assert_eq!(with_down(zones, down).sick(AFTER), sick, "{zones} {down:?}");
    }
}

#[test]
fn leaves_out_nodes_that_leave_and_those_that_arrive_in_time() {
    let tainted = |key| json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
    let starting =
        json!({"type": "Ready", "status": "False", "reason": "KubeletNotReady", "lastTransitionTime": at(0)});
    for (changes, much_later) in [
        (tainted("karpenter.sh/disrupted"), ""),
        (tainted("ToBeDeletedByClusterAutoscaler"), ""),
        (json!({"metadata": {"deletionTimestamp": at(0)}}), ""),
        (tainted("karpenter.sh/unregistered"), "a"),
        (json!({"status": {"conditions": [starting]}}), "a"),
    ] {
        let (mut world, mut node) = (World::new("abc", &[]), down_since(0));
        overlay(&mut node, &json!({"metadata": {"creationTimestamp": at(0)}}));
        overlay(&mut node, &changes);
        world.set_nodes('a', 0..9, &node);
        assert_eq!([world.sick(AFTER), world.sick(3_600)], ["", much_later], "{changes}");
    }
}

#[test]
fn after_an_overruling_only_nodes_that_go_down_anew_count() {
    let mut world = with_down("abc", &[10]);
    world.overruled.insert("a".into(), at(400));
    assert_eq!(world.sick(1_000), "");
    world.set_nodes('a', 0..6, &down_since(1_000));
    assert_eq!(world.sick(1_000 + AFTER), "a");
}

#[test]
fn a_signal_that_is_not_listed_gives_no_verdict() {
    let mut world = World::new("abc", &[("system", "system", "autoCordon: {signals: [podsNotStarting]}")]);
    world.set_nodes('a', 0..10, &down_since(0));
    assert_eq!((world.verdicts(AFTER).len(), world.sick(AFTER)), (3, String::new()));
}

#[test]
fn leaves_out_machines_that_were_drained_stopped_or_reclaimed() {
    let tainted = |key| json!({"taints": [{"key": key, "effect": "NoSchedule"}]});
    for spec in [
        json!({"unschedulable": true}),
        tainted("node.cloudprovider.kubernetes.io/shutdown"),
        tainted("node.kubernetes.io/out-of-service"),
        tainted("aws-node-termination-handler/spot-itn"),
        tainted("cloud.google.com/impending-node-termination"),
    ] {
        let (mut world, mut node) = (World::new("abc", &[]), down_since(0));
        node["spec"] = spec;
        world.set_nodes('a', 0..6, &node);
        assert_eq!(world.sick(AFTER), "", "{node}");
        assert!(world.verdicts(AFTER)[0].evidence.starts_with("0 of 4 nodes"), "{node}");
    }
}

#[test]
fn nodes_that_have_been_down_for_a_day_are_no_evidence() {
    const DAY: i64 = 86_400;
    let mut world = with_down("abc", &[7]);
    assert_eq!([world.sick(DAY + AFTER), world.sick(DAY + AFTER + 1)], ["a", ""]);
    // Nor do they hide a new outage.
    world.set_nodes('a', 7..10, &down_since(2 * DAY));
    assert_eq!(world.sick(2 * DAY + AFTER), "a");
}
