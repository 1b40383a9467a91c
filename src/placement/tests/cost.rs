//! Balance among the zones that can grow in the best class, and no zone opened for less than a node.

use super::load::member;
use super::view::{BALANCE, Cluster};
use super::*;
use crate::model::node_pool::{CapacityType, Class};
use crate::testing::{buying, edit_ledger, node_claim, node_pool};
use crate::view::{Kind, Likeness};

const ALL: [&str; 3] = ["a", "b", "c"];

/// With no node, a heavy NodePool in a and b, and a light one everywhere.
fn with_fallback(settings: &str) -> Cluster {
    let cluster = Cluster::new(&[("system", settings)], [0; 3]).with_pins();
    cluster.apply(node_pool("spot", &[], with(buying(&["a", "b"], &["spot"]), json!({"spec": {"weight": 10}}))));
    cluster.apply(node_pool("fallback", &[], buying(&ALL, &["on-demand"])));
    cluster
}

/// One NodePool of the node class `main`, which has this status.
fn on_aws(types: &[&str], status: Value) -> Cluster {
    let cluster = Cluster::new(&[BALANCE], [0; 3]).with_pins();
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "main"});
    let mut pool = with(buying(&ALL, types), json!({"spec": {"template": {"spec": {"nodeClassRef": class}}}}));
    pool["spec"]["template"]["spec"]["requirements"].as_array_mut().unwrap().remove(0);
    cluster.apply(node_pool("general", &[], pool));
    cluster.add(Kind::Ec2NodeClass, &json!({"metadata": {"name": "main"}, "status": status}));
    cluster
}

impl Cluster {
    /// For pods like this one, where the NodePool promised spot.
    fn has_launched(&self, pod: &Value, zone: &str, got: CapacityType) {
        let shape = self.look(pod, |own, _| own.capacity().unwrap().shape.clone());
        let hardware = Likeness::of(&shape, Default::default()).hardware;
        let [best, got] = [CapacityType::Spot, got].map(|capacity_type| Class { weight: 0, capacity_type });
        edit_ledger(&mut self.view.lock(), |ledger| ledger.launches.add(zone, hardware, best, got, NOW.as_second()));
    }
}

fn subnets(zones: &[&str]) -> Value {
    Value::from_iter(zones.iter().map(|zone| json!({"id": zone, "zone": zone})))
}

#[test]
fn a_zone_of_a_worse_class_gets_no_new_node() {
    assert_eq!(with_fallback("").burst(8, requesting("cpu", "16")), [4, 4, 0]);
    let cluster = with_fallback("");
    let homes = ["1", "2", "3"].map(|app| cluster.admit(&member(app, json!({}), requesting("cpu", "1"))));
    assert_eq!(homes, ["a Growth", "b Growth", "a Class"]);
}

#[test]
fn a_pod_that_asks_for_the_worse_class_has_every_zone() {
    let on_demand = with(requesting("cpu", "16"), json!({"nodeSelector": {"karpenter.sh/capacity-type": "on-demand"}}));
    assert_eq!(with_fallback("").burst(9, on_demand), [3, 3, 3]);
}

#[test]
fn room_on_a_node_in_use_is_free_and_an_empty_node_of_a_worse_class_is_no_room() {
    let cluster = with_fallback("");
    let labels = json!({"karpenter.sh/nodepool": "fallback", "karpenter.sh/capacity-type": "on-demand"});
    cluster.add_node("c-0", "c", json!({"metadata": {"labels": labels}}));
    let zone =
        || cluster.look(&job_pod(json!({"spec": requesting("cpu", "1")})), |own, _| own.zone().unwrap().to_owned());
    assert_eq!(zone(), "a");
    cluster.load("c-0", "1");
    assert_eq!(zone(), "c");
    // The scheduler would pick this one.
    cluster.add_node("c-1", "c", json!({"metadata": {"labels": labels}}));
    assert_eq!(zone(), "a");
}

#[test]
fn max_imbalance_beats_the_class() {
    let [_, _, c] = with_fallback("maxImbalance: 10").burst(30, requesting("cpu", "16"));
    assert!(c >= 4, "{c}");
}

#[test]
fn reserved_exists_only_where_an_active_reservation_is() {
    for (state, expected) in [("active", [0, 6, 0]), ("expiring", [2, 2, 2])] {
        let reservation = json!({"availabilityZone": "b", "instanceType": "m6i.8xlarge", "state": state});
        let status = json!({"subnets": subnets(&ALL), "capacityReservations": [reservation]});
        assert_eq!(on_aws(&["reserved", "on-demand"], status).burst(6, requesting("cpu", "16")), expected, "{state}");
    }
}

#[test]
fn a_local_zone_is_chosen_only_where_it_is_named() {
    const LOCAL: &str = "us-west-2-lax-1a";
    let cluster = on_aws(&["on-demand"], json!({"subnets": subnets(&["us-west-2a", "us-west-2b", LOCAL])}));
    let goes_there = |spec: Value| {
        let pod = job_pod(json!({"spec": with(requesting("cpu", "16"), spec)}));
        (0..12).any(|_| cluster.admit(&pod).starts_with(LOCAL))
    };
    assert!(!goes_there(json!({})));
    assert!(goes_there(requiring(&[&[rule(ZONE, "In", &["us-west-2a", LOCAL])]])));
}

#[test]
fn small_pods_join_each_other_until_they_fill_a_node() {
    let cluster = on_aws(&["on-demand"], json!({"subnets": subnets(&ALL)}));
    assert_eq!(cluster.burst(4, requesting("cpu", "4")), [4, 0, 0]);
    assert_eq!(cluster.burst(8, requesting("cpu", "4")), [0, 4, 4]);
}

#[test]
fn a_burst_that_opens_every_zone_ends_even() {
    let cluster = Cluster::new(&[BALANCE], [2, 0, 0]).with_pins();
    cluster.apply(node_pool("general", &[], buying(&ALL, &["on-demand"])));
    assert_eq!(cluster.burst(120, requesting("cpu", "1")), [40, 40, 40]);
}

#[test]
fn a_pod_that_lost_the_race_for_a_piles_last_room_draws_no_more() {
    let cluster = Cluster::new(&[BALANCE], [2, 0, 0]).with_pins();
    cluster.apply(node_pool("general", &[], buying(&ALL, &["on-demand"])));
    assert_eq!(cluster.burst(8, requesting("cpu", "4")), [8, 0, 0]);
    cluster.run(job_pod(json!({"spec": requesting("cpu", "4")})), "a-0");
    assert_eq!(cluster.burst(8, requesting("cpu", "4")), [0, 4, 4]);
}

#[test]
fn a_heavy_node_pool_draws_no_more_than_its_limit_holds() {
    let cluster = Cluster::new(&[], [0; 3]).with_pins();
    let small = json!({"spec": {"weight": 10, "limits": {"cpu": 32}}});
    cluster.apply(node_pool("small", &[], with(buying(&["c"], &["on-demand"]), small)));
    cluster.apply(node_pool("general", &[], buying(&ALL, &["on-demand"])));
    assert_eq!(cluster.burst(2, requesting("cpu", "16")), [0, 0, 2]);
    assert_eq!(cluster.burst(7, requesting("cpu", "16")), [3, 3, 1]);
}

#[test]
fn a_large_gang_that_could_not_move_leaves_an_untried_zone_to_others() {
    let home = |nodes_in_b, launched, size: &str| {
        let cluster = Cluster::new(&[], [2, nodes_in_b, 0]).with_pins();
        cluster.apply(node_pool("general", &[], buying(&["a", "b"], &["spot", "on-demand"])));
        ["a-0", "a-1"].iter().for_each(|node| cluster.load(node, "16"));
        (0..nodes_in_b).for_each(|_| cluster.load("b-0", "15"));
        let pod = member("app", json!({"zonespread.dev/gang-size": size}), requesting("cpu", "1"));
        cluster.has_launched(&pod, "a", launched);
        cluster.admit(&pod)[..1].to_owned()
    };
    let (spot, on_demand) = (CapacityType::Spot, CapacityType::OnDemand);
    assert_eq!(
        [home(1, spot, "20"), home(0, spot, "20"), home(1, spot, "2"), home(1, on_demand, "20")],
        ["a", "b", "b", "b"]
    );
}

#[test]
fn an_empty_node_of_a_worse_class_saves_a_preemption_unless_it_was_just_launched_for_our_pins() {
    let cluster = Cluster::new(&[], [1, 0, 0]).with_pins();
    cluster.apply(node_pool("general", &[], buying(&["a", "c"], &["spot", "on-demand"])));
    let urgent = with(requesting("cpu", "8"), json!({"priority": 100}));
    let pod = member("app", json!({}), urgent.clone());
    cluster.run(pod.clone(), "a-0");
    cluster.load("a-0", "8");
    cluster.has_launched(&pod, "a", CapacityType::Spot);
    cluster.has_launched(&pod, "c", CapacityType::OnDemand);

    let labels = json!({"karpenter.sh/nodepool": "general", "karpenter.sh/capacity-type": "on-demand"});
    let metadata = json!({"labels": labels, "creationTimestamp": NOW});
    cluster.apply(node_claim("new", "c", json!({"metadata": metadata})));
    cluster.add_node("new", "c", json!({"metadata": metadata, "spec": {"providerID": "new"}}));
    assert!(cluster.look(&pod, |decision, _| decision.zone() == Some("a")));
    cluster.add_node("old", "c", json!({"metadata": {"labels": labels}}));
    assert_eq!(cluster.enforcement(json!({"spec": with(urgent, requesting("cpu", "2"))})), "Preferred WouldPreempt");
    assert_eq!(cluster.admit(&pod), "c NoVictims");
}

#[test]
fn an_empty_node_that_karpenter_keeps_is_room() {
    let cluster = with_fallback("");
    let labels = json!({"karpenter.sh/nodepool": "fallback", "karpenter.sh/capacity-type": "on-demand"});
    cluster.add_node("c-0", "c", json!({"metadata": {"labels": labels}}));
    let zones = ["Never", "5m", "1h"].map(|after| {
        let disruption = json!({"spec": {"disruption": {"consolidateAfter": after}}});
        cluster.apply(node_pool("fallback", &[], with(buying(&ALL, &["on-demand"]), disruption)));
        cluster.look(&job_pod(json!({"spec": requesting("cpu", "1")})), |own, _| own.zone().unwrap().to_owned())
    });
    assert_eq!(zones, ["c", "a", "c"]);
}
