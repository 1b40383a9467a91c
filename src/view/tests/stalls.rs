//! Which pods a stall steers, and for how long.

use serde_json::{Value, json};

use super::answers::World;
use super::{capacity, requesting, shape};
use crate::testing::{at, observed};
use crate::view::Stall::{self, Stalled, Suspected};

impl World {
    /// A pod of the namespace has waited too long for b.
    fn overdue(&mut self, namespace: &str, spec: Value, second: i64) {
        let pod = observed(&self.config, "late", json!({"metadata": {"namespace": namespace}, "spec": spec}));
        self.view.advance(at(second));
        self.view.stalls.add(&"b".into(), &pod, at(second).as_second());
    }

    /// For a pod of the namespace `team`.
    fn stall_in_b(&mut self, spec: Value, second: i64) -> Stall {
        self.view.advance(at(second));
        let zones = capacity(&self.view, &self.config, &shape(&self.config, &spec), 0).zones;
        assert_eq!(zones[0].stall, Stall::None);
        zones[1].stall
    }
}

#[test]
fn takes_two_pods_of_the_namespace_or_pods_of_two_namespaces() {
    let table: [(&[&str], _); 5] = [
        (&["team"], Suspected),
        (&["team", "team"], Stalled),
        (&["other"; 50], Stall::None),
        (&["other", "team"], Stalled),
        (&["other", "third"], Stalled),
    ];
    for (namespaces, expected) in table {
        let mut world = World::new("");
        namespaces.iter().for_each(|namespace| world.overdue(namespace, json!({}), 0));
        assert_eq!(world.stall_in_b(json!({}), 0), expected, "{namespaces:?}");
    }
}

#[test]
fn steers_only_pods_that_want_the_same_nodes_and_at_least_half_as_much() {
    let (cpus, gpu) = (|count: u32| requesting(json!({"cpu": count})), requesting(json!({"cpu": 1, "a.io/gpu": 1})));
    let table = [
        (cpus(4), cpus(2), Stalled),
        (cpus(4), cpus(64), Stalled),
        (cpus(4), cpus(1), Stall::None),
        (gpu.clone(), cpus(1), Stall::None),
        (gpu.clone(), gpu, Stalled),
        (json!({"nodeSelector": {"disk": "ssd"}}), cpus(1), Stall::None),
        (json!({"volumes": [{"ephemeral": {}}]}), cpus(1), Stall::None),
    ];
    for (stuck, asking, expected) in table {
        let mut world = World::new("");
        (0..2).for_each(|_| world.overdue("team", stuck.clone(), 0));
        assert_eq!(world.stall_in_b(asking.clone(), 0), expected, "{stuck} and {asking}");
    }
}

#[test]
fn lasts_three_minutes_and_doubles_up_to_thirty() {
    let (mut world, mut start) = (World::new(""), 0);
    for seconds in [180, 360, 720, 1_440, 1_800, 1_800] {
        (0..5).for_each(|_| world.overdue("team", json!({}), start));
        assert_eq!(
            Vec::from_iter(world.view.stalls.in_force(at(start).as_second()).map(|(_, length)| length)),
            [seconds]
        );
        start += seconds;
        assert_eq!([start - 1, start].map(|second| world.stall_in_b(json!({}), second)), [Stalled, Suspected]);
    }
    assert_eq!(world.stall_in_b(json!({}), start + 1_800), Stall::None);
}

#[test]
fn ends_when_a_similar_pod_is_bound_there() {
    let small = requesting(json!({"cpu": "100m"}));
    for (namespace, node, mut spec, expected) in [
        ("team", "b", json!({}), Stall::None),
        ("other", "b", json!({}), Suspected),
        ("team", "a", json!({}), Stalled),
        ("team", "b", small, Stalled),
    ] {
        let mut world = World::new("");
        (0..2).for_each(|_| world.overdue("team", json!({}), 0));
        world.set_pod("next", json!({"metadata": {"namespace": namespace}, "spec": spec}));
        spec["nodeName"] = node.into();
        world.set_pod("next", json!({"metadata": {"namespace": namespace}, "spec": spec}));
        assert_eq!(world.stall_in_b(json!({}), 0), expected, "{namespace} on {node}");
    }
}
