//! `simulate` against the real kube-scheduler. It forecasts first; then the same pods go through the real webhook.
//!
//! With `--nocapture`, each comparison is printed as a row of a table.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::case::{Case, list, pods_per_zone};
use crate::random::Scene;
use crate::support::objects::{THREE_ZONES, ZONE, job, node, pod, with};
use crate::support::scenarios::PODS;
use crate::support::{Cluster, wait_for};

/// Reads the nodes, the pods and the config from the cluster.
fn forecast(cluster: &Cluster, new: &[Value]) -> Value {
    Case::of(cluster.zonespread(), "simulate").objects("--add", new).json().1
}

/// The pods in a, b and c, and those that are Pending, once the scheduler has stopped retrying.
fn settled(cluster: &Cluster, count: usize) -> ([u64; 4], Vec<Value>) {
    let mut last = None;
    wait_for("the pods to stay put", || {
        let placed = cluster.placements(count);
        let batch = || placed.iter().filter(|(pod, _)| pod["metadata"]["annotations"].is_object());
        let counts = [Some("a"), Some("b"), Some("c"), None]
            .map(|name| batch().filter(|(_, zone)| zone.as_deref() == name).count() as u64);
        let is_still = counts[3] == 0 || last.replace(counts) == Some(counts);
        is_still.then(|| (counts, batch().filter(|(_, zone)| zone.is_none()).map(|(pod, _)| pod.clone()).collect()))
    })
}

/// Within 5% of all the pods, for each zone and for Pending.
#[track_caller]
fn assert_agrees(what: &str, forecast: &Value, real: [u64; 4]) {
    let simulated = pods_per_zone(forecast, "after");
    let worst = simulated.iter().zip(real).map(|(simulated, real)| simulated.abs_diff(real)).max().unwrap();
    let total: u64 = real.iter().sum();
    println!("| {what} | {real:?} | {simulated:?} | {:.1}% |", worst as f64 * 100.0 / total as f64);
    assert_eq!(simulated.iter().sum::<u64>(), total);
    assert!(worst * 20 <= total, "{what}: simulated {simulated:?}, real {real:?}");
}

#[test]
fn agrees_on_the_table_of_strategies() {
    let Some(cluster) = Cluster::start() else { return };
    let hard = |zones: &str, more: &str| format!("{zones}\nspread: [{{whenUnsatisfiable: DoNotSchedule, {more}}}]");
    let pools = json!({
        "none": "{strategy: none, gangStrategy: none}",
        "soft": THREE_ZONES,
        "hard": hard(THREE_ZONES, "nodeTaintsPolicy: Honor"),
        "ignore": hard(THREE_ZONES, "nodeTaintsPolicy: Ignore"),
        "rotate": format!("{THREE_ZONES}\nstrategy: rotate"),
    });
    let _install = cluster.install(1, json!({"pools": pools}));
    cluster.add_skewed_nodes();

    let one_job = |what: &str, pod: &Value| {
        cluster.clear();
        let work = job("work", PODS, pod);
        let forecast = forecast(&cluster, std::slice::from_ref(&work));
        cluster.create_job("default", &work);
        assert_agrees(what, &forecast, settled(&cluster, PODS).0);
    };
    one_job("one Job, no rule", &pod("none"));
    one_job("one Job, soft spread", &pod("soft"));
    one_job("one Job, hard spread", &pod("hard"));
    // The webhook would lower `minDomains` to the zones that are left, so here the author writes the rules.
    let constraint = json!({
        "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "minDomains": 3,
        "labelSelector": {"matchLabels": {"job-name": "work"}},
    });
    let not_c =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "NotIn", "values": ["c"]}]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": not_c}});
    let spec = json!({"spec": {"affinity": affinity, "topologySpreadConstraints": [constraint]}});
    one_job("one Job, c excluded, hard spread, `minDomains: 3`", &with(pod("none"), spec));

    for (what, pool) in [("soft spread", "soft"), ("hard spread", "hard"), ("`rotate`", "rotate")] {
        cluster.clear();
        let in_namespace = |index| with(pod(pool), json!({"metadata": {"namespace": format!("team-{index}")}}));
        let forecast = forecast(&cluster, &Vec::from_iter((0..PODS).map(in_namespace)));
        cluster.run_in_many_namespaces(&pod(pool), |_| ());
        assert_agrees(&format!("90 namespaces, {what}"), &forecast, settled(&cluster, PODS).0);
    }

    for (what, pool) in [("no rule", "none"), ("`colocate`", "soft")] {
        cluster.clear();
        let labels = |index| json!({"metadata": {"labels": {"spark-app-selector": format!("app-{}", index / 10)}}});
        let forecast = forecast(&cluster, &Vec::from_iter((0..PODS).map(|index| with(pod(pool), labels(index)))));
        let (whole, _) = cluster.run_gangs(&pod(pool), 10);
        assert_agrees(&format!("9 runs of 10 pods, {what}"), &forecast, settled(&cluster, PODS).0);
        // With no rule, a run lands in the large zone alone now and then, by chance.
        let simulated = forecast["pools"][0]["gangs"]["after"]["whole"].as_u64().unwrap() as usize;
        println!("whole runs: {whole} real, {simulated} simulated");
        assert!(if pool == "none" { whole.max(simulated) < 5 } else { whole == simulated }, "{whole}, {simulated}");
    }

    for index in 0..3 {
        let taints = json!({"spec": {"taints": [{"key": "down", "effect": "NoSchedule"}]}});
        cluster.patch(&format!("/api/v1/nodes/c-{index}"), &taints);
    }
    one_job("one Job, c tainted, hard spread, `nodeTaintsPolicy: Ignore`", &pod("ignore"));
    one_job("one Job, c tainted, hard spread, `nodeTaintsPolicy: Honor`", &pod("hard"));
}

/// `simulate` is not told of the view: it finds that the install has it on.
#[test]
fn agrees_with_the_cluster_view() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    // A pool for each case, since a replica remembers a pool's recent choices and `simulate` starts with none.
    let mut pools = Value::from_iter(["loaded", "full", "gangs", "large"].map(|name| (name, "strategy: balance")));
    pools["weighted"] = format!("{THREE_ZONES}\nstrategy: balance\nzoneWeights: {{a: 4}}").into();
    cluster.add_skewed_nodes();
    let _install = cluster.install(1, json!({"pools": pools, "clusterView": {"enabled": true}}));
    let compare = |what: &str, services: usize, pods: &[Value]| {
        let forecast = forecast(&cluster, pods);
        assert_eq!(forecast["clusterView"], true);
        pods.iter().for_each(|pod| drop(cluster.create_pod("default", pod)));
        assert_agrees(what, &forecast, settled(&cluster, services + pods.len()).0);
        cluster.clear();
    };
    let sized = |pool, cpu: usize| {
        let containers = json!([{"name": "work", "image": "work", "resources": {"requests": {"cpu": cpu}}}]);
        with(pod(pool), json!({"spec": {"containers": containers}}))
    };

    compare("`balance`, with weights", 0, &vec![pod("weighted"); PODS]);
    for node in ["b-0", "b-1"] {
        let service = json!({"metadata": {"annotations": null}, "spec": {"nodeName": node}});
        cluster.create_pod("default", &with(sized("loaded", 15), service));
    }
    compare("`balance`, where b starts with 30 CPUs", 2, &vec![pod("loaded"); PODS]);
    compare("`balance`, until b and c are full", 0, &vec![sized("full", 3); PODS]);
    let member = |index| {
        let metadata = json!({"labels": {"spark-app-selector": format!("app-{}", index / 10)}, "annotations": {"zonespread.dev/gang-size": "10"}});
        with(pod("gangs"), json!({"metadata": metadata}))
    };
    compare("9 runs of 10 pods, with homes", 0, &Vec::from_iter((0..PODS).map(member)));
    // The scheduler now scores only a sample, and `auto` requires the zone.
    (0..270).for_each(|index| {
        drop(cluster.post("/api/v1/nodes", &node(&format!("more-{index}"), ["b", "c", "a"][(index % 10).min(2)])))
    });
    compare("`balance`, on 300 nodes", 0, &vec![pod("large"); 150]);
}

/// The scheduler gives each node's first failed filter, and tries taints and affinity before room and spread.
fn matches_no_node(pod: &&Value) -> bool {
    let message = pod["status"]["conditions"][0]["message"].as_str().unwrap();
    !["Insufficient", "Too many pods", "topology spread"].iter().any(|later| message.contains(later))
}

fn unmatched(forecast: &Value) -> BTreeSet<String> {
    let groups = list(&forecast["unplaced"]).iter().filter(|group| group["cause"] == "no_node_matches");
    groups.flat_map(|group| list(&group["pods"])).map(|name| name.as_str().unwrap().to_owned()).collect()
}

/// `ZONESPREAD_TEST_SEEDS=40` runs more of them.
#[test]
fn agrees_on_random_clusters() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    let seeds = std::env::var("ZONESPREAD_TEST_SEEDS").map_or(5, |count| count.parse().unwrap());
    let scenes: Vec<_> = (0..seeds).map(Scene::new).collect();
    let pools: Value = scenes.iter().flat_map(|scene| scene.pools.clone()).collect();
    let _install = cluster.install(1, json!({"pools": pools}));

    let mut seen_unmatched = 0;
    for (seed, scene) in scenes.iter().enumerate() {
        cluster.clear();
        cluster.delete("/api/v1/nodes");
        scene.nodes.iter().for_each(|node| drop(cluster.post("/api/v1/nodes", node)));
        scene.services.iter().for_each(|pod| drop(cluster.create_pod("default", pod)));
        let ahead = forecast(&cluster, &scene.pods);
        scene.pods.iter().for_each(|pod| drop(cluster.create_pod("default", pod)));
        let (real, pending) = settled(&cluster, scene.pods.len() + scene.services.len());
        let name = |pod: &Value| format!("default/{}", pod["metadata"]["name"].as_str().unwrap());
        let really_unmatched: BTreeSet<_> = pending.iter().filter(matches_no_node).map(name).collect();

        assert_agrees(&format!("{seed} | {} | {}", scene.nodes.len(), really_unmatched.len()), &ahead, real);
        assert_eq!(unmatched(&ahead), really_unmatched, "seed {seed}");
        // The same again from the patched pods, which `simulate` must first take back to what was written.
        let (_, again) = Case::of(cluster.zonespread(), "simulate").json();
        assert_eq!((pods_per_zone(&again, "before"), &unmatched(&again)), (real, &really_unmatched), "seed {seed}");
        seen_unmatched += really_unmatched.len();
    }
    assert!(seen_unmatched > 0);
}
