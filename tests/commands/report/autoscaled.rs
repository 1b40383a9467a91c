//! `report` where nodes come and go.

use serde_json::{Value, json};

use super::{BATCH, admitted, in_gang, on, report, report_on};
use crate::running::Ran;
use crate::support::objects::{THREE_ZONES, ZONE, node, pod, with};
use crate::support::{Cluster, run};

const BALANCE: [(&str, &str, &str); 1] = [("pool", "batch", "strategy: balance")];

pub fn node_pool(zones: &[&str]) -> Value {
    let requirements = json!([{"key": ZONE, "operator": "In", "values": zones}]);
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"},
        "spec": {"template": {"spec": {"requirements": requirements}}},
    })
}

pub fn at_its_limit(node_pool: Value) -> Value {
    with(node_pool, json!({"spec": {"limits": {"cpu": "16"}}, "status": {"resources": {"cpu": "16"}}}))
}

#[test]
fn counts_zones_that_could_grow_and_names_max_imbalance() {
    let (pods, all) = (vec![on("a", admitted(&BALANCE, &pod("batch"))); 9], node_pool(&["a", "b", "c"]));
    let ran = report_on(&[node("a", "a"), all.clone()], &BALANCE, &pods, "").exits(1).says("pods (skew 9)");
    let ran = ran.says("a has 100% of the pool's load, and its share is 33%. b, c could get nodes");
    assert!(!ran.says("set the pool's maxImbalance").says("pins.enabled").out.contains("did not answer"));

    let ran = report_on(&[node("a", "a"), at_its_limit(all.clone())], &BALANCE, &pods, "").exits(0);
    ran.says("pods (skew 0)").says("cannot grow: the NodePool general is at its limit of 16 cpu");

    // One gang belongs in one zone.
    let gang = vec![on("a", admitted(&BATCH, &in_gang(pod("batch")))); 9];
    report_on(&[node("a", "a"), all], &BATCH, &gang, "").exits(0).says("pods (skew 9)");
}

#[test]
fn leaves_zones_that_the_pool_cannot_use_out_of_the_skew() {
    let tainted = with(node("b", "b"), json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    let down = with(node("c", "c"), json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    let pods = vec![on("a", admitted(&BATCH, &pod("batch"))); 4];
    let found = report_on(&[node("a", "a"), tainted, down], &BATCH, &pods, "-o json").json()["pools"][0].take();
    let usable = Vec::from_iter(found["zones"].as_array().unwrap().iter().map(|zone| zone["usable"] == true));
    assert_eq!((usable, &found["skew"]["pods"]), (vec![true, false, false], &json!(0)));
}

#[test]
fn calls_a_pod_missed_only_if_there_was_a_zone_to_choose() {
    let missed = |zones: &[&str], pod: Value, flags: &str| {
        let ran = report_on(&[node("a", "a"), node_pool(zones)], &BALANCE, &[pod], &format!("-o json {flags}"));
        ran.json()["unpatched"].as_array().unwrap().len()
    };
    let (bound, gates) = (on("a", pod("batch")), json!({"spec": {"schedulingGates": [{"name": "queue"}]}}));
    assert_eq!(missed(&["a"], bound.clone(), "--pins"), 0);
    assert_eq!(missed(&["a", "b"], bound.clone(), "--pins"), 1);
    assert_eq!(missed(&["a"], bound.clone(), "--cluster-view=false"), 1);
    assert_eq!(missed(&["a", "b"], with(pod("batch"), gates), "--pins"), 0);
    assert_eq!(missed(&["a", "b"], in_gang(bound.clone()), "--pins"), 1);
    assert_eq!(missed(&["a", "b"], in_gang(bound), "--cluster-view=false"), 0);
}

#[test]
fn finds_a_pile_of_a_few_large_gangs() {
    let gang = |name: &str, zone, count| {
        let member = with(pod("batch"), json!({"metadata": {"labels": {"spark-app-selector": name}}}));
        vec![on(zone, admitted(&BATCH, &member)); count]
    };
    let cluster = [node("a", "a"), node("b", "b"), node_pool(&["a", "b", "c"])];
    let pods = [gang("large", "a", 9), gang("second", "a", 5), gang("small", "b", 2)].concat();
    let ran = report_on(&cluster, &BATCH, &pods, "--pins").exits(1).says("a has 88% of the pool's load");
    assert!(!ran.says("default/large (9 pods), default/second (5 pods)").out.contains("maxImbalance"));
    report_on(&cluster, &BATCH, &[gang("one", "a", 2), gang("two", "a", 2)].concat(), "--pins").exits(0);
}

#[test]
fn says_that_a_pod_waits_for_a_new_node_or_names_the_limit() {
    let in_b = format!("nodeAffinity: {{{ZONE}: b}}");
    let config = [("pool", "batch", &*in_b)];
    let pods = [admitted(&config, &pod("batch"))];
    let waiting = |node_pool| report_on(&[node("a", "a"), node_pool], &config, &pods, "").exits(1);
    waiting(node_pool(&["a", "b"])).says("no node in b has room yet").says("wait for the new node");
    waiting(at_its_limit(node_pool(&["a", "b"]))).says("requires the zone b").says("at its limit of 16 cpu");
}

#[test]
fn names_a_gang_by_its_application() {
    let named = with(in_gang(pod("batch")), json!({"metadata": {"labels": {"spark-app-name": "daily-sales"}}}));
    let pods = ["a", "b"].map(|node| on(node, admitted(&BATCH, &named)));
    report(&BATCH, &pods, "").exits(1).says("default/daily-sales (spark");
    let gang = report(&BATCH, &pods, "-o json").json()["splitGangs"][0].take();
    assert_eq!([&gang["run"], &gang["application"]], ["app", "daily-sales"]);
}

/// In each case the pod's rules agree with the config, and a new pod runs at once all the same.
#[test]
fn advises_by_a_fresh_copy_where_a_required_zone_has_no_node() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let pool =
        |more: &str| format!("{THREE_ZONES}\nstrategy: balance\nbalancing: required\ncolocation: required\n{more}");
    let pools = json!({"batch": pool("autoscaled: false"), "grows": pool("autoscaled: true")});
    let _install = cluster.install(1, json!({"clusterView": {"enabled": true}, "pools": pools}));
    cluster.add_nodes([1, 1, 1]);
    let zone_of = |pod: &Value| {
        let record = pod["metadata"]["annotations"]["zonespread.dev/decision"].as_str().unwrap_or_default();
        record.split(' ').find_map(|word| word.strip_prefix("zone=")).map(String::from)
    };
    let fill = |zone: &str| {
        let service = with(pod("batch"), json!({"metadata": {"annotations": null, "labels": null}}));
        let service = with(
            service,
            json!({"spec": {"containers": [{"name": "w", "image": "w", "resources": {"requests": {"cpu": "16"}}}]}}),
        );
        cluster.create_pod("kube-system", &on(&format!("{zone}-0"), service))
    };
    let later = || {
        let saved = run(cluster.tool("kubectl").args(["get", "nodes,pods,leases", "-A", "-o", "json"]));
        let time = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(6);
        Ran::of(cluster.zonespread(), &format!("report -f - --saved-at {time}"), saved.as_bytes()).exits(1)
    };

    for (waiting, advice) in [(pod("batch"), "resubmit"), (in_gang(pod("batch")), "resubmit"), (pod("grows"), "wait")] {
        cluster.wait_for_effect(&waiting, |pod| pod.to_string().contains(" id=") && zone_of(pod).is_some());
        let stored = cluster.create_pod("default", &waiting);
        let zone = zone_of(&stored).unwrap();
        fill(&zone);
        let found = cluster.command("report -o json").exits(1).json()["pending"][0].take();
        assert_eq!((&found["zone"], &found["advice"], &found["outdated"]), (&json!(zone), &json!(advice), &json!([])));
        let new_zone = found["newPodZone"].as_str().unwrap();
        assert_ne!(new_zone, zone);

        let ran = cluster.command(&format!("explain pod/{}", stored["metadata"]["name"].as_str().unwrap())).exits(0);
        let ran = ran.says(&format!("given the zone {zone}, required")).says("would go to");
        assert!(ran.out.lines().next().unwrap().contains("Pending with no node") && !ran.out.contains("up to date"));
        if advice == "wait" {
            later().says("it may be sold out").says("new pod would go to");
            // With load in the other zones, a new pod would be sent to the sold-out one again.
            for other in ["a", "b", "c"].into_iter().filter(|other| *other != zone) {
                cluster.create_pod("default", &on(&format!("{other}-0"), pod("grows")));
            }
            later().says(&format!("`zonespread cordon {zone}`")).says("With it, a new pod would go to");
        }
        cluster.clear();
    }
}
