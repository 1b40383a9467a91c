use bounded_static::ToBoundedStatic;
use serde_json::{Value, json};

use super::{capacity, config, requesting, shape};
use crate::config::Snapshot;
use crate::model::labels::keys::{DECISION, GANG_SIZE, HOSTNAME, NODE_POOL, POOL};
use crate::model::node_rules::NodeRules;
use crate::testing::{at, node, observed};
use crate::view::shape_fits::MAX_SHAPES;
use crate::view::{Assumption, Blindness, Capacity, Event, HomeLease, Kind, PodInfo, Shape, View, ZoneCapacity, key};

/// One node of 16 CPUs in each of a and b, named as its zone, and none in c.
pub(super) struct World {
    pub config: Snapshot,
    pub view: View,
}

impl World {
    pub fn new(pool: &str) -> Self {
        let mut world = Self { config: config(pool), view: View::default() };
        ["a", "b"].iter().for_each(|zone| world.set_node(zone, json!({})));
        world
    }

    pub fn set_node(&mut self, zone: &str, changes: Value) {
        self.view.apply(Event::Node(node(zone, zone, changes)), at(0));
    }

    pub fn set_pod(&mut self, uid: &str, changes: Value) -> PodInfo {
        let pod = observed(&self.config, uid, changes);
        self.view.apply(Event::Pod(pod.clone()), at(0));
        pod
    }

    fn ask(&mut self, requests: Value, run: u64) -> Capacity {
        capacity(&self.view, &self.config, &shape(&self.config, &requesting(requests)), run)
    }

    /// For a pod of 1 CPU, in a, b and c.
    pub fn each<T>(&mut self, field: fn(&ZoneCapacity) -> T) -> Vec<T> {
        self.ask(json!({"cpu": 1}), 0).zones.iter().map(field).collect()
    }

    pub fn room_and_load(&mut self) -> Vec<(i64, f64)> {
        self.each(|offer| (offer.room, offer.load)).drain(..2).collect()
    }
}

fn on(node: &str, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    json!({"spec": spec})
}

fn sent_to(zone: &str, id: u64) -> Value {
    json!({"metadata": {"annotations": {DECISION: format!("strategy=balance zone={zone} at=0 id={id:x} added=")}}})
}

#[test]
fn a_node_offers_if_it_could_hold_the_pod_when_empty_and_is_ready_or_arriving() {
    let tainted = |key, effect| json!({"metadata": {"creationTimestamp": at(0)}, "spec": {"taints": [{"key": key, "effect": effect}]}});
    for (changes, offer_and_room) in [
        (json!({}), (1, 16)),
        (json!({"status": {"allocatable": {"pods": "3"}}}), (1, 3)),
        (json!({"status": {"allocatable": {"cpu": "900m"}}}), (0, 0)),
        (json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}), (0, 0)),
        (json!({"spec": {"unschedulable": true}}), (0, 0)),
        (json!({"metadata": {"deletionTimestamp": at(0)}}), (0, 0)),
        (tainted("team", "NoSchedule"), (0, 0)),
        (tainted("team", "PreferNoSchedule"), (1, 16)),
        (tainted("karpenter.sh/unregistered", "NoExecute"), (1, 16)),
        (tainted("node.kubernetes.io/not-ready", "NoSchedule"), (1, 16)),
        (tainted("node.cilium.io/agent-not-ready", "NoExecute"), (1, 16)),
    ] {
        let mut world = World::new("");
        world.set_node("a", changes.clone());
        assert_eq!(world.each(|offer| (offer.nodes, offer.room))[0], offer_and_room, "{changes}");
    }

    let mut world = World::new("");
    world.set_node("a", tainted("karpenter.sh/unregistered", "NoExecute"));
    world.set_pod("full", on("b", requesting(json!({"cpu": 20}))));
    assert_eq!(world.each(|offer| (offer.offers(), offer.room)), [(true, 16), (true, 0), (false, 0)]);
    world.view.advance(at(900));
    assert_eq!(world.each(ZoneCapacity::offers), [false, true, false]);
}

#[test]
fn a_listed_zone_grows_under_karpenter_or_where_the_pool_says_so() {
    for (pool, is_karpenters, cpus, grows) in [
        ("", false, 1, false),
        ("", true, 1, true),
        ("", true, 17, false),
        ("autoscaled: false", true, 1, false),
        ("autoscaled: true", false, 17, true),
        ("autoscaled: true", true, 10_000, false),
    ] {
        let mut world = World::new(&format!("{pool}\nnodeAffinity: {{topology.kubernetes.io/zone: [a, b, c]}}"));
        world.set_node("unlisted", json!({"metadata": {"labels": {NODE_POOL: is_karpenters.then_some("default")}}}));
        let found = Vec::from_iter(world.ask(json!({"cpu": cpus}), 0).zones.iter().map(|offer| offer.grows()));
        assert_eq!(found, [grows, grows, grows, false], "{pool} {is_karpenters} {cpus}");
    }
}

#[test]
fn every_bound_pod_takes_room_and_only_the_pools_own_are_load() {
    let requests = json!({"cpu": 2, "memory": "3Gi", "nvidia.com/gpu": 4});
    for (by, load) in [("cpu", 2.0), ("memory", 3.0), ("pods", 1.0), ("nvidia.com/gpu", 4.0)] {
        let mut world = World::new(&format!("balanceBy: {by}"));
        world.set_pod("ours", on("a", requesting(requests.clone())));
        world.set_pod("other", json!({"metadata": {"labels": {POOL: null}}, "spec": {"nodeName": "b"}}));
        assert_eq!(world.each(|zone| zone.room)[..2], [14, 15]);
        assert_eq!(Vec::from_iter(world.ask(requests.clone(), 0).zones.iter().map(|zone| zone.load)), [load, 0.0, 0.0]);
        world.set_pod("ours", json!({"spec": {"nodeName": "a"}, "status": {"phase": "Succeeded"}}));
        world.view.apply(Event::Gone(Kind::Pod, key(["other"])), at(0));
        assert_eq!(world.room_and_load(), [(16, 0.0); 2]);
    }
}

#[test]
fn counts_requests_as_the_scheduler_does_and_follows_a_resize() {
    let cpus = |count| json!({"name": "c", "restartPolicy": "Always", "resources": {"requests": {"cpu": count}}});
    let mut world = World::new("");
    for (spec, held, counted) in [
        (json!({"initContainers": [cpus(2)]}), None, 3),
        (json!({"overhead": {"cpu": 1}}), None, 2),
        (json!({"resources": {"requests": {"cpu": 5}}}), None, 5),
        (json!({"containers": [cpus(8)]}), Some(1), 8),
        (json!({"containers": [cpus(2)]}), Some(8), 8),
        (json!({"containers": [cpus(2)]}), Some(2), 2),
    ] {
        let mut changes = on("a", spec);
        changes["status"] = json!({"containerStatuses": Vec::from_iter(held.map(cpus))});
        world.set_pod("one", changes.clone());
        assert_eq!(world.room_and_load()[0], (16 - counted, counted as f64), "{changes}");
    }
}

#[test]
fn a_waiting_pod_counts_in_its_chosen_zone_for_five_minutes_if_it_could_run_there() {
    let (in_a, nowhere) = ([(15, 1.0), (16, 0.0)], [(16, 0.0); 2]);
    for (changes, expected) in [
        (json!({}), in_a),
        (json!({"metadata": {"namespace": "other"}, "spec": {"schedulingGates": [{"name": "queue"}]}}), nowhere),
        (json!({"spec": requesting(json!({"cpu": 10_000}))}), nowhere),
        (json!({"spec": {"nodeSelector": {"disk": "none"}}}), nowhere),
        (json!({"metadata": {"namespace": "stranger"}}), [(15, 0.0), (16, 0.0)]),
        // With no chosen zone it could take the room of either.
        (json!({"metadata": {"annotations": {DECISION: "strategy=spread"}}}), [(15, 0.0); 2]),
    ] {
        let (mut world, mut pod) = (World::new("namespaces: [team, other]"), sent_to("a", 1));
        json_patch::merge(&mut pod, &changes);
        world.set_pod("one", pod);
        world.view.advance(at(299));
        assert_eq!(world.room_and_load(), expected, "{changes}");
        world.view.advance(at(300));
        assert_eq!(world.room_and_load(), nowhere);
    }
}

#[test]
fn waiting_pods_that_their_zone_cannot_hold_take_room_elsewhere() {
    let mut world = World::new("");
    (0..20).for_each(|index| drop(world.set_pod(&index.to_string(), sent_to("a", index))));
    assert_eq!(world.room_and_load(), [(0, 20.0), (12, 0.0)]);
}

#[test]
fn an_assumed_pod_counts_once_until_the_watch_shows_it_or_for_a_few_seconds() {
    let mut world = World::new("");
    for id in [1, 1, 2] {
        let pod = PodInfo { key: id, ..observed(&world.config, "", sent_to("a", id)) };
        world.view.assume(Assumption { pod, chosen_for: Some("batch".into()) }, at(0));
    }
    let state = |world: &mut World| {
        let Capacity { zones, .. } = world.ask(json!({"cpu": 1}), 0);
        (zones[0].room, zones[0].recent, world.view.assumed.len(), world.view.census().pods().count())
    };
    assert_eq!(state(&mut world), (14, 2, 2, 0));
    // A new listing must not take them for deleted.
    assert!(world.view.keys(Kind::Pod).is_empty());
    world.set_pod("stored", sent_to("a", 1));
    assert_eq!(state(&mut world), (14, 2, 1, 1));
    world.view.advance(at(5));
    assert_eq!(state(&mut world), (15, 2, 0, 1));
}

#[test]
fn a_new_gang_holds_room_in_its_home_for_a_minute_against_all_but_itself() {
    for (size, held) in [("10", 10), ("10000", 1)] {
        let mut world = World::new("");
        let annotations = json!({DECISION: "strategy=colocate zone=a at=0 added=", GANG_SIZE: size});
        let driver =
            world.set_pod("driver", json!({"metadata": {"annotations": annotations}, "spec": {"nodeName": "a"}}));
        assert_eq!(world.room_and_load(), [(16 - held, held as f64), (16, 0.0)]);
        assert_eq!(world.ask(json!({"cpu": 1}), driver.batch.as_ref().unwrap().run).zones[0].room, 15);
        world.view.advance(at(60));
        assert_eq!(world.room_and_load()[0], (15, 1.0));
    }
}

#[test]
fn the_cache_of_shapes_is_bounded_and_answers_the_same_past_its_bound() {
    let mut world = World::new("");
    world.set_pod("waiting", sent_to("a", 1));
    for millicores in 1_000..1_000 + 2 * MAX_SHAPES as i64 {
        let requests = json!({"cpu": format!("{millicores}m")});
        assert_eq!(world.ask(requests, 0).zones[1].room, 16_000 / millicores);
    }
    assert!(world.view.shapes.borrow().get(MAX_SHAPES).is_none());
    assert_eq!(world.room_and_load(), [(15, 1.0), (16, 0.0)]);

    // Each waiting pod of a new shape holds an entry, until there are too many to tell apart.
    let uids = Vec::from_iter((1..=2 * MAX_SHAPES).map(|bytes| bytes.to_string()));
    uids.iter().for_each(|uid| drop(world.set_pod(uid, json!({"spec": requesting(json!({"memory": uid}))}))));
    assert!(world.view.shapes.borrow().get(MAX_SHAPES).is_none());
    assert_eq!(world.each(|offer| offer.room), [0; 3]);
    uids.iter().for_each(|uid| world.view.apply(Event::Gone(Kind::Pod, key([uid])), at(0)));
    assert_eq!(world.room_and_load(), [(15, 1.0), (16, 0.0)]);
}

#[test]
fn is_blind_until_all_but_the_leases_are_listed_and_names_the_gravest_cause() {
    let mut view = View::unsynced();
    for kind in [Kind::Node, Kind::Pod, Kind::VolumeClaim, Kind::Volume] {
        assert_eq!(view.blindness(), Some(Blindness::NotSynced));
        view.set_blindness(kind, None);
    }
    assert_eq!(view.blindness(), None);
    view.set_blindness(Kind::Pod, Some(Blindness::Forbidden));
    view.set_blindness(Kind::Node, Some(Blindness::Stale));
    assert_eq!(view.blindness(), Some(Blindness::Forbidden));
}

#[test]
fn a_lease_is_as_it_was_last_told_even_if_someone_took_a_home_out() {
    let mut view = View::default();
    for (uid, told) in [("1", "a,b"), ("1", "a"), ("2", "c")] {
        let homes = told.split(',').map(Into::into).collect();
        view.apply(Event::Lease(HomeLease { run: 7, homes, uid: Some(uid.into()), ..HomeLease::default() }), at(0));
        assert_eq!(view.leases.get(7).unwrap().homes.join(","), told);
    }
}

/// Nodes of one class are matched once, so each way to tell them apart must be known for one.
#[test]
fn a_rule_on_hosts_tells_like_nodes_apart() {
    let (config, mut view) = (config(""), View::default());
    for (name, host) in [("n1", json!("1")), ("n2", json!("2")), ("n3", json!("3")), ("n4", Value::Null)] {
        view.apply(Event::Node(node(name, "a", json!({"metadata": {"labels": {HOSTNAME: host}}}))), at(0));
    }
    let needing = |list: &str, key: &str, operator: &str, values: &[&str]| {
        let terms = json!({"nodeSelectorTerms": [{list: [{"key": key, "operator": operator, "values": values}]}]});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
    };
    for (spec, nodes) in [
        (json!({"nodeSelector": {HOSTNAME: "2"}}), 1),
        (needing("matchExpressions", HOSTNAME, "In", &["1", "3", "n2"]), 2),
        (needing("matchExpressions", HOSTNAME, "NotIn", &["1"]), 3),
        (needing("matchExpressions", HOSTNAME, "Exists", &[]), 3),
        (needing("matchExpressions", HOSTNAME, "Gt", &["0"]), 3),
        (needing("matchExpressions", HOSTNAME, "Lt", &["2"]), 1),
        (needing("matchFields", "metadata.name", "NotIn", &["n2"]), 3),
    ] {
        let text = spec.to_string();
        let rules = NodeRules::of(&serde_json::from_str(&text).unwrap()).to_static();
        let shape = Shape { rules: rules.into(), ..Shape::default() };
        assert_eq!(capacity(&view, &config, &shape.into(), 0).zones[0].nodes, nodes, "{spec}");
    }
}

#[test]
fn a_placeholders_room_is_free_and_a_nominated_nodes_is_taken() {
    let mut world = World::new("");
    let not_batch = json!({"ownerReferences": null, "annotations": null, "labels": null});
    let mut placeholder = json!({"metadata": not_batch, "spec": requesting(json!({"cpu": 16}))});
    placeholder["spec"]["priority"] = (-10).into();
    world.set_pod("replacement", placeholder.clone());
    placeholder["spec"]["nodeName"] = "a".into();
    world.set_pod("placeholder", placeholder);
    world.set_pod("preemptor", json!({"spec": requesting(json!({"cpu": 10})), "status": {"nominatedNodeName": "b"}}));
    assert_eq!(world.room_and_load(), [(16, 0.0), (6, 10.0)]);
    for cannot_preempt in [json!({"preemptionPolicy": "Never"}), json!({"priority": -10})] {
        assert_eq!(capacity(&world.view, &world.config, &shape(&world.config, &cannot_preempt), 0).zones[0].room, 0);
    }
}

#[test]
fn a_zone_that_has_lost_its_nodes_makes_way_for_another() {
    let mut world = World::new("");
    for index in 0..300 {
        let zone = format!("zone-{index}");
        world.set_node(&zone, json!({}));
        assert_eq!(world.ask(json!({"cpu": 1}), 0).of(&zone).map(|own| own.room), Some(16));
        world.view.apply(Event::Gone(Kind::Node, key([zone])), at(0));
    }
}
