//! `zonespread simulate`, where an autoscaler can add nodes, and with pins.

use serde_json::{Value, json};

use crate::case::{Case, list, pods_per_zone};
use crate::support::objects::{THREE_ZONES, ZONE, job, manifests, node, pod, with};
use crate::support::{Cluster, wait_until};

const BALANCE: &str = "strategy: balance";
const TYPE: &str = "node.kubernetes.io/instance-type";

fn node_pool(zones: &[&str], spec: Value) -> Value {
    let template = json!({"spec": {"requirements": [{"key": ZONE, "operator": "In", "values": zones}]}});
    let spec = with(json!({"template": template}), spec);
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"}, "spec": spec})
}

fn everywhere() -> Value {
    node_pool(&["a", "b", "c"], json!({}))
}

/// A pod of 4 CPUs, so that a node holds four.
fn large() -> Value {
    with(pod("batch"), json!({"spec": {"containers": [{"name": "work", "resources": {"requests": {"cpu": 4}}}]}}))
}

fn work(count: usize) -> [Value; 1] {
    [job("work", count, &large())]
}

fn gang(name: &str, count: usize) -> Value {
    let metadata =
        json!({"labels": {"spark-app-selector": name}, "annotations": {"zonespread.dev/gang-size": count.to_string()}});
    job(name, count, &with(large(), json!({"metadata": metadata})))
}

fn simulate(pool: &str, cluster: &[Value], new: &[Value]) -> Case {
    Case::new("simulate").pool("batch", pool).objects("-f", cluster).objects("--add", new)
}

/// The exit code, the pods in a, b, c and Pending, and how many of them wait for a new node.
fn outcome(case: Case) -> (i32, [u64; 4], u64) {
    let (code, forecast) = case.json();
    (code, pods_per_zone(&forecast, "after"), forecast["waiting"].as_u64().unwrap())
}

#[test]
fn shows_the_pods_that_wait_for_a_new_node() {
    let cluster = [node("a0", "a"), node_pool(&["a", "b", "c"], json!({"limits": {"cpu": 80}}))];
    let (code, text) = simulate(BALANCE, &cluster, &work(26)).args("--pins").text();
    assert_eq!(code, 0);
    insta::assert_snapshot!(text);
}

#[test]
fn works_with_no_nodes() {
    for (pool, flags) in [("", ""), (THREE_ZONES, ""), (BALANCE, "--cluster-view"), (BALANCE, "--pins")] {
        let case = simulate(pool, &[everywhere()], &work(24)).args(flags);
        assert_eq!(outcome(case), (0, [8, 8, 8, 0], 24), "{pool} {flags}");
    }
    let (_, forecast) = simulate(&format!("autoscaled: true\n{THREE_ZONES}"), &[], &work(3)).json();
    let first = json!({"pool": "batch", "zone": "a", "by": "config", "pods": ["default/work-0"]});
    assert_eq!((&forecast["waiting"], &forecast["newNodes"][0]), (&json!(3), &first));
}

#[test]
fn names_no_zone_where_the_autoscaler_is_free_to_choose() {
    let (_, forecast) = simulate("strategy: none", &[everywhere()], &work(5)).json();
    let group = &forecast["newNodes"][0];
    assert_eq!((&group["zone"], &group["nodePool"]), (&Value::Null, &json!("general")));
    assert_eq!(forecast["pools"][0]["anyZone"]["pods"], 5);
}

#[test]
fn strands_a_pod_that_the_config_keeps_from_every_node_pool() {
    let in_two = [node_pool(&["a", "b"], json!({}))];
    let (code, forecast) = simulate("nodeAffinity: {disk: ssd}", &in_two, &work(4)).json();
    let why = "the NodePool general disagrees with the pod on disk";
    assert_eq!((code, &forecast["stranded"], &forecast["unplaced"][0]["noGrowth"]), (1, &json!(4), &json!(why)));
    assert_eq!(outcome(simulate(&format!("nodeAffinity: {{{ZONE}: c}}"), &in_two, &work(4))), (1, [0, 0, 0, 4], 0));
}

#[test]
fn adds_nothing_past_a_limit() {
    let limited =
        with(node_pool(&["a"], json!({"limits": {"cpu": 32}})), json!({"status": {"resources": {"cpu": 16}}}));
    let (code, forecast) = simulate("", &[limited], &work(10)).json();
    let group = &forecast["unplaced"][0];
    assert_eq!((code, &forecast["waiting"], list(&group["pods"]).len()), (0, &json!(4), 6));
    assert_eq!(group["noGrowth"], "the NodePool general is at its limit of 32 cpu");
}

#[test]
fn adds_nothing_that_a_what_if_takes_away() {
    assert_eq!(outcome(simulate("", &[everywhere()], &work(6)).args("--lose-zone c")), (0, [3, 3, 0, 0], 6));
    let only_c = format!("nodeAffinity: {{{ZONE}: c}}");
    assert_eq!(outcome(simulate(&only_c, &[everywhere()], &work(6)).args("--lose-zone c")), (1, [0, 0, 0, 6], 0));
    let typed = with(node("a0", "a"), json!({"metadata": {"labels": {TYPE: "m6i.4xlarge"}}}));
    let code = |pool: &str| {
        simulate(pool, &[typed.clone(), everywhere()], &work(2)).args("--lose-instance-type m6i.4xlarge").json().0
    };
    assert_eq!(code("instanceTypes: [m6i.4xlarge, m7i.4xlarge]"), 0);
    assert_eq!(code("instanceTypes: [m6i.4xlarge]"), 1);
    assert_eq!(code(&format!("instanceTypes: [m6i.4xlarge]\nautoscaled: true\n{THREE_ZONES}")), 1);
}

#[test]
fn lets_hard_spread_stall_beside_a_zone_that_cannot_grow() {
    let pool = format!("{THREE_ZONES}\nspread: [{{whenUnsatisfiable: DoNotSchedule}}]");
    let cluster = [node("a0", "a"), node("b0", "b"), node("c0", "c"), node_pool(&["a", "b"], json!({}))];
    assert_eq!(outcome(simulate(&pool, &cluster, &work(20))), (1, [5, 5, 4, 6], 2));
}

#[test]
fn says_what_it_takes_on_trust() {
    let (_, text) = simulate(BALANCE, &[everywhere()], &work(3)).args("--cluster-view").text();
    assert!(text.contains("Pins are off") && text.contains("the replicas may read NodePools"), "{text}");
    let paused = simulate("", &[everywhere()], &work(3)).file("--config", &manifests(&[("pause", "night", "")]));
    assert!(paused.text().1.contains("The pause night is in force"));
    let karpenters = with(node("a0", "a"), json!({"metadata": {"labels": {"karpenter.sh/nodepool": "general"}}}));
    let (_, text) = simulate("", &[karpenters], &work(8)).text();
    assert!(text.contains("but no NodePool was read"), "{text}");
}

#[test]
fn keeps_a_pinned_gang_waiting_in_its_zone() {
    // Each zone has room for a part of the gang, and a preference would lose to that.
    let cluster = [node("a0", "a"), node("b0", "b"), node("c0", "c"), everywhere()];
    let whole = |flags| simulate("", &cluster, &[gang("x", 10)]).args(flags).json().1["pools"][0]["gangs"].take();
    assert_eq!([&whole("--cluster-view")["after"]["whole"], &whole("--pins")["after"]["whole"]], [0, 1]);
}

#[test]
fn lets_a_gang_into_one_more_zone_at_a_time() {
    let cluster = ["a0", "a1", "a2", "b0", "b1", "c0"].map(|name| node(name, &name[..1]));
    let pinned = |count| simulate("", &cluster, &[gang("x", count)]).args("--pins");
    assert_eq!(outcome(pinned(18)), (0, [12, 6, 0, 0], 0));
    assert_eq!(pinned(18).json().1["liftedPins"], 1);
    assert_eq!(outcome(pinned(24)), (0, [12, 8, 4, 0], 0));
    assert_eq!(
        outcome(simulate("colocation: required", &cluster, &[gang("x", 18)]).args("--pins")),
        (1, [12, 0, 0, 6], 0)
    );
}

#[test]
fn never_splits_a_gang_that_uses_efa() {
    let efa = json!({"vpc.amazonaws.com/efa": 1});
    let cluster = ["a", "b"].map(|zone| with(node(zone, zone), json!({"status": {"allocatable": efa}})));
    let mut work = gang("x", 2);
    work["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = efa;
    assert_eq!(outcome(simulate("", &cluster, &[work]).args("--pins")).1[3], 1);
}

#[test]
fn lifts_the_pins_to_a_zone_that_is_lost() {
    let (code, forecast) = simulate(BALANCE, &[everywhere()], &work(24)).args("--pins --lose-zone c").json();
    assert_eq!((code, pods_per_zone(&forecast, "after")), (0, [8, 8, 0, 0]));
    assert_eq!([&forecast["liftedPins"], &forecast["pools"][0]["anyZone"]["pods"]], [8, 8]);
}

#[test]
fn reads_node_pools_and_pins_from_a_live_cluster() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.helm("install", json!({"pins": {"enabled": true}, "webhook": {"failurePolicy": "Ignore"}}));
    let crd = serde_json::from_str(include_str!("../commands/fixtures/nodepool-crd.json")).unwrap();
    cluster.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    wait_until("the CRD", || cluster.request("POST", "/apis/karpenter.sh/v1/nodepools", Some(&everywhere())).is_ok());
    let run = |flags| {
        let case =
            Case::of(cluster.zonespread(), "simulate").file("--config", &manifests(&[("pool", "batch", BALANCE)]));
        let (_, forecast) = case.objects("--add", &work(12)).args(flags).json();
        assert_eq!(pods_per_zone(&forecast, "after"), [4, 4, 4, 0], "{flags}");
        [forecast["clusterView"] == true, forecast["pins"] == true]
    };
    assert_eq!(
        [run(""), run("--pins=false"), run("--cluster-view=false")],
        [[true, true], [true, false], [false, false]]
    );
}

#[test]
fn cluster_autoscalers_status_lets_zones_grow_while_it_is_recent() {
    for (updated, expected) in [(jiff::Timestamp::now(), 0), (jiff::Timestamp::UNIX_EPOCH, 4)] {
        let annotations =
            json!({"cluster-autoscaler.kubernetes.io/last-updated": updated.strftime("%F %T +0000 UTC").to_string()});
        let metadata =
            json!({"name": "cluster-autoscaler-status", "namespace": "kube-system", "annotations": annotations});
        let cluster =
            [node("a0", "a"), node("b0", "b"), json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})];
        let (_, [.., pending], _) = outcome(simulate(BALANCE, &cluster, &work(12)).args("--pins"));
        assert_eq!(pending, expected);
    }
}
