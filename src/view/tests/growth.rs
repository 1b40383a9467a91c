//! Growth from NodePools and node classes, and nodes on their way.

use serde_json::{Value, json};

use super::answers::World;
use super::{capacity, requesting, shape};
use crate::model::labels::keys::{ARCH, CAPACITY_TYPE, HOSTNAME, NODE_POOL, ZONE_ID};
use crate::testing::{at, from_json, node, node_claim, node_pool};
use crate::view::{Event, Kind, key};

const GPU: &str = "nvidia.com/gpu";

impl World {
    fn with(&mut self, event: Event) -> &mut Self {
        self.view.apply(event, at(0));
        self
    }

    fn growth_in_c(&self, spec: &Value) -> String {
        capacity(&self.view, &self.config, &shape(&self.config, spec), 0).of("c").unwrap().growth.to_string()
    }

    fn growing(&self, spec: Value) -> String {
        let zones = capacity(&self.view, &self.config, &shape(&self.config, &spec), 0).zones;
        zones.iter().filter(|zone| zone.grows()).map(|zone| &*zone.zone).collect()
    }
}

fn template(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn requiring(key: &str, operator: &str, values: &[&str]) -> Value {
    let terms =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]});
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

#[test]
fn a_node_pool_grows_a_zone_or_says_why_not() {
    let taint = json!([{"key": "ml", "effect": "NoSchedule"}]);
    let (plain, gpu, can) = (json!({}), requesting(json!({GPU: 1})), "can grow, by the NodePool p");
    let tolerating = |mut spec: Value| {
        spec["tolerations"] = json!([{"key": "ml", "operator": "Exists"}]);
        spec
    };
    let limited = |limits, used| json!({"spec": {"limits": limits}, "status": {"resources": used}});
    let labelled = |key: &str, value| json!({"spec": {"template": {"metadata": {"labels": {key: value}}}}});
    let table = [
        (json!({}), plain.clone(), can),
        (json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}), plain.clone(), "is not Ready"),
        (json!({"metadata": {"deletionTimestamp": at(0)}}), plain.clone(), "is not Ready"),
        (json!({"spec": {"replicas": 3}}), plain.clone(), "has a fixed number of nodes"),
        (limited(json!({"cpu": 64}), json!({"cpu": "63"})), plain.clone(), can),
        (limited(json!({"cpu": 64}), json!({"cpu": "63500m"})), plain.clone(), "is at its limit of 64 cpu"),
        (limited(json!({"memory": "8Gi"}), json!({"memory": "8Gi"})), plain.clone(), "is at its limit of 8Gi memory"),
        (
            json!({"spec": {"limits": {"nodes": 2}}, "status": {"nodes": 2}}),
            plain.clone(),
            "is at its limit of 2 nodes",
        ),
        (limited(json!({GPU: 8}), json!({GPU: 8})), plain.clone(), can),
        (limited(json!({GPU: 8}), json!({GPU: 8})), gpu.clone(), "is at its limit of 8 nvidia.com/gpu"),
        (template(json!({"taints": taint})), plain.clone(), "has the taint ml"),
        (template(json!({"startupTaints": taint})), plain.clone(), can),
        (
            labelled(ARCH, "amd64"),
            json!({"nodeSelector": {ARCH: "arm64"}}),
            "disagrees with the pod on kubernetes.io/arch",
        ),
        (json!({}), json!({"nodeSelector": {"team": "x"}}), "disagrees with the pod on team"),
        (json!({}), requiring(HOSTNAME, "NotIn", &["n"]), "disagrees with the pod on kubernetes.io/hostname"),
        (json!({}), gpu.clone(), "has no node with nvidia.com/gpu, and the pod does not select it"),
        (json!({}), requesting(json!({"vpc.amazonaws.com/pod-eni": 1})), can),
        (json!({"status": {"resources": {GPU: 8}}}), gpu.clone(), can),
        (template(json!({"taints": taint})), tolerating(gpu.clone()), can),
        (json!({}), json!({"nodeSelector": {NODE_POOL: "p"}, "containers": gpu["containers"]}), can),
        (json!({}), json!({"nodeSelector": {CAPACITY_TYPE: "reserved"}}), "has no node with reserved capacity"),
        (json!({}), requesting(json!({"cpu": 10_000})), "no machine could hold the pod"),
    ];
    for (changes, spec, expected) in table {
        let found = World::new("").with(node_pool("p", &["c"], changes.clone())).growth_in_c(&spec);
        assert!(found.ends_with(expected), "{changes} {spec}: {found}");
    }
}

#[test]
fn names_the_node_pool_that_comes_closest_and_follows_its_changes() {
    let (mut world, gpu) = (World::new(""), requesting(json!({GPU: 1})));
    world.with(node_pool("a-static", &["c"], json!({"spec": {"replicas": 1}})));
    world.with(node_pool("b-full", &["c"], json!({"spec": {"limits": {"cpu": 0}}})));
    assert_eq!(world.growth_in_c(&json!({})), "cannot grow: the NodePool b-full is at its limit of 0 cpu");
    assert_eq!(world.with(node_pool("b-full", &["c"], json!({}))).growing(json!({})), "c");
    assert_eq!(world.growing(gpu.clone()), "");
    world.set_node("a", json!({"metadata": {"labels": {NODE_POOL: "b-full"}}, "status": {"allocatable": {GPU: 1}}}));
    assert_eq!(world.growing(gpu), "c");
    assert_eq!(world.with(Event::Gone(Kind::NodePool, key(["b-full"]))).growing(json!({})), "");
}

#[test]
fn a_node_pools_zones_are_its_subnets_its_requirements_or_those_with_a_node() {
    for (group, kind) in [("karpenter.k8s.aws", Kind::Ec2NodeClass), ("eks.amazonaws.com", Kind::AutoModeNodeClass)] {
        let (mut world, class) = (World::new(""), template(json!({"nodeClassRef": {"group": group, "name": "main"}})));
        assert_eq!(world.with(node_pool("p", &[], class.clone())).growing(json!({})), "ab");
        assert_eq!(world.growing(requiring(ZONE_ID, "In", &["az2"])), "");
        let subnets =
            json!([{"zone": "b", "zoneID": "az2"}, {"zone": "d", "zoneID": "az4"}, {"zone": "d", "zoneID": "az4"}]);
        world.with(Event::NodeClass(
            kind,
            from_json(json!({"metadata": {"name": "main"}, "status": {"subnets": subnets}})),
        ));
        assert_eq!(world.growing(json!({})), "bd");
        assert_eq!(world.growing(requiring(ZONE_ID, "In", &["az2"])), "b");
        assert_eq!(world.growing(requiring("topology.ebs.csi.eks.amazonaws.com/zone", "NotIn", &["b"])), "d");
        assert_eq!(world.with(node_pool("p", &["c", "d"], class)).growing(json!({})), "d");
    }
}

#[test]
fn autoscaled_overrides_the_node_pools_but_not_a_zonal_shift() {
    let with_pool = |config| {
        let mut world = World::new(config);
        world.with(node_pool("p", &["a"], json!({})));
        world
    };
    assert_eq!(with_pool("autoscaled: false").growing(json!({})), "");
    let mut world = with_pool("autoscaled: true");
    assert_eq!(world.growing(json!({})), "abc");
    world.set_node(
        "b",
        json!({"spec": {"taints": [{"key": "eks-arc-zonal-shift/impaired-zone", "effect": "NoSchedule"}]}}),
    );
    for (name, expected) in [("a", "ac"), ("a-1", "ac"), ("a-2", "c")] {
        world.with(Event::Node(node(name, "a", json!({"spec": {"unschedulable": true}}))));
        assert_eq!(world.growing(json!({})), expected);
    }
}

#[test]
fn a_machine_is_room_once_from_its_launch_until_it_is_set_up() {
    let mut world = World::new("");
    let in_c = |world: &mut World| world.each(|zone| (zone.room, zone.free_on_new_nodes, zone.fitting))[2];
    let startup = json!([{"key": "agent", "effect": "NoSchedule"}]);
    let claim = |status| node_claim("m", "c", json!({"spec": {"startupTaints": startup}, "status": status}));
    let machine = |taints: &Value| {
        let spec = json!({"providerID": "m", "taints": taints});
        Event::Node(node("n", "c", json!({"metadata": {"creationTimestamp": at(0)}, "spec": spec})))
    };
    assert_eq!(in_c(world.with(claim(json!({"providerID": null})))), (0, 0, 0));
    assert_eq!(in_c(world.with(claim(json!({})))), (16, 16, 0));
    assert_eq!(world.view.count(Kind::Node), 2);
    assert_eq!(in_c(world.with(machine(&startup))), (16, 16, 0));
    assert_eq!(in_c(world.with(machine(&json!([])))), (16, 16, 1));
    world.with(claim(json!({"conditions": [{"type": "Initialized", "status": "True"}]}))).view.advance(at(20));
    assert_eq!(in_c(&mut world), (16, 0, 1));

    // A launch that fails, and one that never ends.
    let mut world = World::new("");
    assert_eq!(in_c(world.with(claim(json!({}))).with(Event::Gone(Kind::NodeClaim, key(["m"])))), (0, 0, 0));
    world.with(claim(json!({}))).view.advance(at(900));
    assert_eq!(in_c(&mut world), (0, 0, 0));
}

#[test]
fn a_node_that_is_not_initialized_is_room_despite_its_node_pools_startup_taints() {
    let taints = json!([{"key": "agent", "effect": "NoExecute"}]);
    for (initialized, room) in [(None, 16), (Some("true"), 0)] {
        let mut world = World::new("");
        let labels = json!({NODE_POOL: "p", "karpenter.sh/initialized": initialized});
        world.set_node(
            "c",
            json!({"metadata": {"creationTimestamp": at(0), "labels": labels}, "spec": {"taints": taints}}),
        );
        world.with(node_pool("p", &[], template(json!({"startupTaints": taints}))));
        assert_eq!(world.each(|zone| zone.room)[2], room);
    }
}
