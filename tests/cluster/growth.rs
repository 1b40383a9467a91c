//! Growth and stalls, with stand-in CRDs and NodeClaims that the test writes.

use serde_json::{Value, json};

use crate::support::objects::{DECISION, ZONE, node, with};
use crate::support::work::{NODE_CLAIMS, NODE_POOLS, PIN, label, member, name_of, node_pool, sized, whole_gangs};
use crate::support::{Cluster, wait_until};

fn chosen_zone(pod: &Value) -> Option<&str> {
    pod["metadata"]["annotations"][DECISION].as_str()?.split(' ').find_map(|word| word.strip_prefix("zone="))
}

#[test]
fn takes_zones_from_node_pools_once_they_are_installed() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 0, 0]);
    let install = cluster.install(1, json!({"clusterView": {"enabled": true}}));
    let (replica, large) = (&install.replicas[0], sized(20));
    let wait_for_zone = |zone| cluster.wait_for_effect(&large, |pod| chosen_zone(pod) == zone);
    let assert_sees = || {
        assert_eq!(replica.metric("view_synced"), 1.0);
        assert!(!replica.get("/metrics").unwrap().body.contains(r#"watch="nodepools""#));
    };
    assert_sees();

    cluster.stand_in_crd("karpenter.sh", "NodePool", "nodepools");
    cluster.stand_in_crd("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses");
    let on_aws = json!({"spec": {"template": {"spec": {"nodeClassRef": {"group": "karpenter.k8s.aws"}}}}});
    cluster.post(NODE_POOLS, &with(node_pool("general", &["b", "c", "d"]), on_aws));
    let subnets = json!({"subnets": [{"zone": "a"}, {"zone": "c"}, {"zone": "d"}]});
    let class = json!({"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"}, "status": subnets});
    cluster.post("/apis/karpenter.k8s.aws/v1/ec2nodeclasses", &class);
    install.configure("pool", "batch", "{strategy: balance, zoneWeights: {d: 0}}");
    let objects = |kind| replica.metric(&format!(r#"view_objects{{kind="{kind}"}}"#));
    wait_until("both kinds", || objects("node_pool") == 1.0 && objects("ec2_node_class") == 1.0);
    (0..10).for_each(|_| assert_eq!(chosen_zone(&cluster.dry_run(&large).unwrap()), Some("c")));

    let at_limit = json!({"spec": {"limits": {"cpu": "100"}}, "status": {"resources": {"cpu": "96"}}});
    cluster.patch(&format!("{NODE_POOLS}/general"), &at_limit);
    wait_for_zone(None);
    cluster.delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh");
    wait_until("the kind to go", || !replica.get("/metrics").unwrap().body.contains(r#"watch="nodepools""#));
    assert_sees();
}

#[test]
fn a_gang_waits_for_a_launched_node_and_leaves_a_zone_that_launches_none() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.stand_in_crd("karpenter.sh", "NodePool", "nodepools");
    cluster.stand_in_crd("karpenter.sh", "NodeClaim", "nodeclaims");
    cluster.post(NODE_POOLS, &node_pool("general", &["a", "b"]));
    cluster.add_nodes([1, 1, 0]);
    ["a-0", "b-0"].iter().for_each(|node| cluster.fill_node(node));
    let install =
        cluster.install(2, json!({"pins": {"enabled": true}, "system": {"patience": "4m", "assumedGangSize": 2}}));
    cluster.wait_for_fences(&["a", "b"]);

    let create =
        |gang| label(&[(); 2].map(|()| cluster.create_pod("default", &member(gang, 4)))[0], PIN).unwrap().to_owned();
    let served = create("served");
    wait_until("both replicas to see it", || {
        install.replicas.iter().all(|replica| replica.metric("pins_waiting") == 2.0)
    });
    let sold_out = create("sold-out");
    assert_ne!(served, sold_out);
    let status = json!({"providerID": "machine", "allocatable": {"cpu": "16", "memory": "64Gi"}});
    let metadata = json!({"name": "claim", "labels": {ZONE: served, "karpenter.sh/nodepool": "general"}});
    cluster.post(
        NODE_CLAIMS,
        &json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "status": status}),
    );

    let lifts = |cause: &str| {
        install.replicas.iter().map(|replica| replica.metric(&format!("pin_lifts_total{cause}"))).sum::<f64>()
    };
    wait_until("a lift", || lifts(r#"{cause="nothing_launched"}"#) == 1.0);
    let stall = format!(r#"zone_stall_seconds{{zone="{sold_out}"}}"#);
    wait_until("a stall on both replicas", || install.replicas.iter().all(|replica| replica.metric(&stall) == 180.0));
    assert_eq!(label(&cluster.dry_run(&member("next", 4)).unwrap(), PIN), Some(&*served));

    cluster.post("/api/v1/nodes", &with(node("new", &served), json!({"spec": {"providerID": "machine"}})));
    let placed = cluster.wait_until_bound(6);
    assert_eq!((whole_gangs(&placed), lifts("")), (2, 1.0));
}

#[test]
fn karpenters_refusal_lifts_a_pin_unless_it_blames_the_limits() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.stand_in_crd("karpenter.sh", "NodePool", "nodepools");
    cluster.post(NODE_POOLS, &node_pool("general", &["a", "b", "c"]));
    cluster.add_nodes([1, 1, 1]);
    let install = crate::pins::install(&cluster, 2);
    let refused = |gang, message| {
        let pod = cluster.create_pod("default", &member(gang, 20));
        let about =
            json!({"kind": "Pod", "namespace": "default", "name": name_of(&pod), "uid": pod["metadata"]["uid"]});
        let event = json!({
            "metadata": {"name": gang}, "involvedObject": about, "source": {"component": "karpenter"},
            "reason": "FailedScheduling", "message": message, "lastTimestamp": pod["metadata"]["creationTimestamp"],
        });
        cluster.post("/api/v1/namespaces/default/events", &event);
        label(&pod, "zonespread.dev/cohort").unwrap().to_owned()
    };
    let kept = refused("limits", r#"Failed to schedule pod, all available instance types exceed limits for nodepool"#);
    let lifted = refused("sold-out", "Failed to schedule pod, no instance type has the required offering");
    let is_let_in = |cohort: &str| cluster.fences().iter().any(|fence| fence["spec"].to_string().contains(cohort));
    wait_until("the lift", || is_let_in(&lifted) && crate::pins::lifts(&install, "refused") == 1.0);
    assert!(!is_let_in(&kept));
}
