use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::*;

impl World {
    fn host_in(&mut self, zone: &str) -> Option<String> {
        self.run_until(self.second + 3);
        let mut found = self.fences.iter().filter(|(pod, _)| pod.zone == zone);
        let host = found.next().map(|(_, manifest)| manifest["spec"]["nodeName"].as_str().unwrap().to_owned());
        assert!(found.next().is_none());
        host
    }
}

fn tainted(key: &str) -> Value {
    json!({"metadata": {"creationTimestamp": at(0)}, "spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})
}

#[test]
fn stands_only_on_a_linux_node_with_places_and_no_pressure() {
    let condition = |kind, status| json!({"status": {"conditions": [{"type": kind, "status": status}]}});
    for (changes, is_fit) in [
        (tainted("dedicated"), true),
        (tainted("karpenter.sh/unregistered"), true),
        (json!({"status": {"allocatable": {"pods": 3}}}), true),
        (json!({"status": {"allocatable": {"pods": 2}}}), false),
        (json!({"metadata": {"labels": {"kubernetes.io/os": "windows"}}}), false),
        (json!({"metadata": {"labels": {"eks.amazonaws.com/compute-type": "fargate"}}}), false),
        (condition("DiskPressure", "True"), false),
        (condition("Ready", "Unknown"), false),
        (json!({"spec": {"unschedulable": true}}), false),
        (tainted("karpenter.sh/disrupted"), false),
    ] {
        let mut world = World::new("a");
        world.set_node("n", "b", changes.clone());
        assert_eq!(world.host_in("b").is_some(), is_fit, "{changes}");
    }
}

#[test]
fn prefers_an_old_node_of_no_autoscaler_and_moves_only_when_it_must() {
    let mut world = World::new("a");
    let aged = |seconds: i64, pool| json!({"metadata": {"creationTimestamp": at(-seconds), "labels": {"karpenter.sh/nodepool": pool}}});
    for (name, seconds, pool) in [("young", 1, None), ("old", 2, None), ("karpenters", 3, Some("p"))] {
        world.set_node(name, "b", aged(seconds, pool));
    }
    assert_eq!(world.host_in("b").unwrap(), "old");
    world.set_node("older", "b", aged(9, None));
    assert_eq!(world.host_in("b").unwrap(), "old");
    world.set_node("old", "b", tainted("ToBeDeletedByClusterAutoscaler"));
    assert_eq!(world.host_in("b").unwrap(), "older");
    world.apply(Event::Gone(Kind::Node, key(["older"])));
    for next in [Some("karpenters"), None] {
        world.host_in("b");
        world.fences.iter_mut().filter(|(pod, _)| pod.zone == "b").for_each(|(pod, _)| pod.state = State::Rejected);
        assert_eq!(world.host_in("b").as_deref(), next);
    }
    world.run_until(700);
    assert_eq!(world.host_in("b").unwrap(), "young");
}

#[test]
fn changes_at_least_once_a_slot_and_at_most_once_in_two_seconds() {
    let (mut world, mut generations) = (World::new("a b"), Vec::new());
    for second in 1..600 {
        if second < 20 {
            world.pin(&second.to_string(), "a", None, json!({"metadata": {"namespace": format!("t{second}")}}));
        }
        world.run_until(second);
        generations.push(world.ledger().fences["b"].generation);
    }
    generations.dedup();
    let gaps = Vec::from_iter(generations.windows(2).map(|pair| (pair[1] - pair[0]) / 1000));
    assert!(gaps.iter().min() == Some(&2) && gaps.iter().max() <= Some(&120) && gaps.len() > 12, "{gaps:?}");
}

#[test]
fn a_damaged_ledger_counts_as_empty_and_so_does_each_impossible_part() {
    let read = |text: &str| {
        let annotations = Some([(Ledger::ANNOTATION.into(), text.into())].into());
        Ledger::read(&ObjectMeta { annotations, ..ObjectMeta::default() }, at(0))
    };
    let mut world = World::new("a b");
    world.pin("pod", "a", Some("app"), json!({}));
    world.run_until(5);
    assert_eq!(read(&serde_json::to_string(world.ledger()).unwrap()), *world.ledger());
    let lift = |at: i64| json!({"from": "a", "cause": "patience", "at": at, "slot": 0});
    let impossible = json!({
        "firstSlot": i64::MAX, "fences": {"a": {"generation": i64::MAX}, "b": {"generation": i64::MIN}},
        "lifts": {"1a7e": lift(i64::MAX)}, "releasedZones": {"a": i64::MAX}, "keptSlots": [i64::MAX],
        "clocks": {"1a7e": {"at": i64::MAX, "stopped": true}}, "releasedNamespaces": {"a": i64::MAX, "no name": 0},
    });
    for text in ["", "[", "7", &impossible.to_string()] {
        assert_eq!(read(text), Ledger::default(), "{text}");
    }

    // Release 0.2 let go of whole zones. Their pins stay lifted.
    let slot = slot_of(at(0).as_second());
    let old = read(
        &json!({"firstSlot": slot - 5, "lastSlot": slot + 5, "lifts": {"1a7e": lift(0)}, "releasedZones": {"a": slot}})
            .to_string(),
    );
    assert_eq!((old.first_slot, old.last_slot, old.lifts.len()), (slot + 1, slot + 5, 1));
}

#[test]
fn is_renewed_once_a_slot_and_on_another_node_if_its_own_has_filled_up() {
    let mut world = World::new("a b");
    world.run_until(10);
    world.set_node("other", "b", json!({}));
    world.set_node("b", "b", json!({"status": {"allocatable": {"pods": 1}}}));
    assert_eq!(world.host_in("b").unwrap(), "b");
    let generations = std::collections::BTreeSet::from_iter((20..620).map(|second| {
        world.run_until(second);
        world.ledger().fences["b"].generation
    }));
    assert_eq!((world.host_in("b").unwrap(), generations.len()), ("other".into(), 6));
}

#[test]
fn obeys_the_templates_node_selector_and_needs_no_fence_where_none_could_run() {
    let mut world = World::new("a");
    let labelled = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    world.set_node("arm", "b", labelled("kubernetes.io/arch", "arm64"));
    world.set_node("x86", "b", labelled("kubernetes.io/arch", "amd64"));
    world.set_node("windows", "c", labelled("kubernetes.io/os", "windows"));
    let template =
        Template { pod: json!({"spec": {"nodeSelector": {"kubernetes.io/arch": "amd64"}}}), daemon_set_uid: None };
    let hosts = Hosts::of(&world.view).for_template(&template);
    let best = Vec::from_iter(
        hosts.by_zone().into_iter().map(|(zone, own)| (zone, own.best(|_| false).map(|host| host.name))),
    );
    assert_eq!(best, [("a", None), ("b", Some("x86".into()))]);
}
