//! Which pods a stall steers, and for how long.

use serde_json::{Value, json};

use super::answers::World;
use super::{capacity, requesting, shape};
use crate::testing::{at, edit_ledger, observed};

impl World {
    /// Another pod of the namespace has waited too long for b.
    fn overdue(&mut self, namespace: &str, spec: Value, second: i64, uid: usize) {
        let pod = observed(
            &self.config,
            &format!("{second}-{uid}"),
            json!({"metadata": {"namespace": namespace}, "spec": spec}),
        );
        edit_ledger(&mut self.view, |ledger| ledger.stalls.add("b", &pod, at(second).as_second()));
    }

    /// For a pod of the namespace `team`.
    fn stall_in_b(&mut self, spec: Value, second: i64) -> bool {
        self.view.advance(at(second));
        let zones = capacity(&self.view, &self.config, &shape(&self.config, &spec), 0).zones;
        assert!(!zones[0].is_stalled);
        zones[1].is_stalled
    }
}

#[test]
fn takes_two_pods_of_the_namespace_or_pods_of_two_namespaces() {
    let table: [(&[&str], _); 5] = [
        (&["team"], false),
        (&["team", "team"], true),
        (&["other"; 50], false),
        (&["other", "team"], true),
        (&["other", "third"], true),
    ];
    for (namespaces, expected) in table {
        let mut world = World::new("");
        namespaces.iter().enumerate().for_each(|(uid, namespace)| world.overdue(namespace, json!({}), 0, uid));
        assert_eq!(world.stall_in_b(json!({}), 0), expected, "{namespaces:?}");
    }
}

#[test]
fn steers_only_pods_that_want_the_same_nodes_and_at_least_half_as_much() {
    let (cpus, gpu) = (|count: u32| requesting(json!({"cpu": count})), requesting(json!({"cpu": 1, "a.io/gpu": 1})));
    let table = [
        (cpus(4), cpus(2), true),
        (cpus(4), cpus(64), true),
        (cpus(4), cpus(1), false),
        (gpu.clone(), cpus(1), false),
        (gpu.clone(), gpu, true),
        (json!({"nodeSelector": {"disk": "ssd"}}), cpus(1), false),
        (json!({"schedulerName": "nobody"}), cpus(1), false),
        (requesting(json!({"cpu": 1, "ephemeral-storage": "9Ti"})), cpus(1), false),
        (json!({"volumes": [{"ephemeral": {}}]}), cpus(1), false),
    ];
    for (stuck, asking, expected) in table {
        let mut world = World::new("");
        (0..2).for_each(|uid| world.overdue("team", stuck.clone(), 0, uid));
        assert_eq!(world.stall_in_b(asking.clone(), 0), expected, "{stuck} and {asking}");
    }
}

#[test]
fn lasts_three_minutes_and_doubles_up_to_thirty() {
    let (mut world, mut start) = (World::new(""), 0);
    for seconds in [180, 360, 720, 1_440, 1_800, 1_800] {
        (0..5).for_each(|uid| world.overdue("team", json!({}), start, uid));
        assert_eq!(world.view.ledger().stalls.in_force(at(start).as_second())["b"].seconds, seconds);
        start += seconds;
        assert_eq!([start - 1, start].map(|second| world.stall_in_b(json!({}), second)), [true, false]);
    }
    assert!(!world.stall_in_b(json!({}), start + 1_800));
}

#[test]
fn counts_a_pod_once_though_every_replica_adds_it() {
    let mut world = World::new("");
    (0..3).for_each(|_| world.overdue("team", json!({}), 0, 7));
    assert!(!world.stall_in_b(json!({}), 0));
}
