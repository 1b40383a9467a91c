use serde_json::{Value, json};

use super::World;
use crate::testing::at;

fn cordoned() -> Value {
    json!({"spec": {"unschedulable": true}})
}

#[test]
fn a_zone_is_sick_at_once_while_all_its_nodes_are_cordoned() {
    let mut world = World::new("abc", &[]);
    world.set_nodes('d', 0..2, &cordoned());
    world.set_nodes('a', 0..9, &cordoned());
    assert_eq!(world.sick(0), "");
    world.set_nodes('a', 9..10, &cordoned());
    assert_eq!(world.sick(0), "a");
    assert_eq!(world.verdicts(0)[2].evidence, "10 of 10 nodes are cordoned");
    world.set_nodes('a', 0..1, &json!({}));
    assert_eq!(world.sick(0), "");
}

#[test]
fn one_tainted_node_is_enough() {
    let mut world = World::new("abc", &[]);
    let taint = json!({"key": "eks-arc-zonal-shift/impaired-zone", "effect": "NoSchedule"});
    world.set_nodes('b', 0..1, &json!({"spec": {"taints": [taint]}}));
    assert_eq!(world.sick(0), "b");
}

#[test]
fn after_an_overruling_only_a_new_shift_counts() {
    let mut world = World::new("abc", &[]);
    world.set_nodes('a', 0..10, &cordoned());
    assert_eq!(world.sick(0), "a");
    world.overruled.insert("a".into(), at(10));
    assert_eq!(world.sick(20), "");
    world.set_nodes('a', 0..10, &json!({}));
    assert_eq!(world.sick(30), "");
    world.set_nodes('a', 0..10, &cordoned());
    assert_eq!(world.sick(40), "a");
}
