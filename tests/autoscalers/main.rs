//! The chart with the real Karpenter and Cluster Autoscaler: `make test-autoscalers`.

mod cloud;
mod quick_start;
#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use self::cloud::{hourly_cost, start_cluster_autoscaler, start_karpenter, with_cluster};
use self::support::Cluster;
use self::support::objects::{ZONE, with};
use self::support::work::{NODE_POOLS, member, per_zone, sized, whole_gangs, zones_by_gang};

const ZONES: [&str; 3] = ["a", "b", "c"];
type Placed = Vec<(Value, Option<String>)>;

/// The README's install, in which no zone is listed.
fn with_pins(system: Value) -> Value {
    json!({"pins": {"enabled": true}, "system": with(json!({"strategy": "balance"}), system)})
}

/// Gangs of twelve pods of 3 CPUs, all at once.
fn run_gangs(cluster: &Cluster, count: usize) -> Placed {
    for gang in (0..count).map(|index| format!("app-{index}")) {
        let pod = with(member(&gang, 3), json!({"metadata": {"annotations": {"zonespread.dev/gang-size": "12"}}}));
        (0..12).for_each(|_| drop(cluster.create_pod("default", &pod)));
    }
    cluster.wait_until_bound(count * 12)
}

fn print_row(title: &str, cluster: &Cluster, placed: &Placed) {
    let second = |time: &Value| time.as_str().unwrap().parse::<Timestamp>().unwrap().as_second();
    let wait = |pod: &Value| {
        second(&pod["status"]["conditions"][0]["lastTransitionTime"]) - second(&pod["metadata"]["creationTimestamp"])
    };
    let mut waits = Vec::from_iter(placed.iter().map(|(pod, _)| wait(pod)));
    waits.sort_unstable();
    let ([a, b, c], whole, gangs) = (per_zone(placed), whole_gangs(placed), zones_by_gang(placed).len());
    let (median, longest, cost) = (waits[waits.len() / 2], waits[waits.len() - 1], hourly_cost(cluster));
    println!(
        "{title}: {a} / {b} / {c}, {whole} of {gangs} gangs whole, waits of {median} s (median) and {longest} s, ${cost:.2} an hour"
    );
}

/// For what takes a pin's slots to end, which is longer than `wait_until` allows.
fn wait_minutes_until(what: &str, mut check: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(420);
    while !check() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// It prints the README's first table.
#[test]
fn under_karpenter_only_pins_keep_gangs_both_whole_and_spread() {
    let preference = json!({"clusterView": {"enabled": true}});
    let [piled, split, pinned] =
        [("no webhook", None), ("a preference", Some(preference)), ("pins", Some(with_pins(json!({}))))].map(
            |(title, values)| {
                with_cluster(&ZONES, |cluster| {
                    let _karpenter = start_karpenter(cluster, &ZONES, "Never");
                    let _install = values.map(|values| cluster.install(2, values));
                    if title == "pins" {
                        cluster.wait_for_fences(&ZONES);
                    }
                    let placed = run_gangs(cluster, 12);
                    print_row(title, cluster, &placed);
                    (per_zone(&placed), whole_gangs(&placed))
                })
            },
        );
    assert_eq!((piled, pinned), (([144, 0, 0], 12), ([48; 3], 12)));
    assert!(split.1 < 12);
}

#[test]
fn under_karpenter_a_pool_with_no_zones_listed_is_balanced_from_no_nodes() {
    with_cluster(&["a"], |cluster| {
        let _karpenter = start_karpenter(cluster, &ZONES, "Never");
        let _install = cluster.install(2, with_pins(json!({})));
        cluster.wait_for_fences(&["a"]);
        (0..150).for_each(|_| drop(cluster.create_pod("default", &sized(1))));
        let placed = cluster.wait_until_bound(150);
        print_row("150 independent pods", cluster, &placed);
        assert!(per_zone(&placed).iter().all(|count| count.abs_diff(50) <= 5));
    });
}

#[test]
fn under_karpenter_a_zone_that_is_sold_out_strands_nothing() {
    with_cluster(&ZONES, |cluster| {
        let _karpenter = start_karpenter(cluster, &["a", "b"], "Never");
        let _install = cluster.install(2, with_pins(json!({})));
        cluster.wait_for_fences(&ZONES);
        let placed = run_gangs(cluster, 6);
        print_row("c is sold out", cluster, &placed);
        assert_eq!((whole_gangs(&placed), per_zone(&placed)[2]), (6, 0));
    });
}

#[test]
fn under_karpenter_a_pinned_pods_node_is_replaced_for_drift_and_a_fence_keeps_no_node_alive() {
    with_cluster(&["a"], |cluster| {
        let _karpenter = start_karpenter(cluster, &ZONES, "140s");
        let _install = cluster.install(2, with_pins(json!({"patience": "1m", "zoneWeights": {"a": 0}})));
        cluster.wait_for_fences(&["a"]);
        (0..2).for_each(|_| drop(cluster.create_pod("default", &sized(3))));
        assert_eq!(per_zone(&cluster.wait_until_bound(2)), [0, 1, 1]);
        cluster.wait_for_fences(&ZONES);

        // The pod in c can then only go to a zone that its pin keeps it out of.
        let zones = json!([{"key": ZONE, "operator": "In", "values": ["a", "b"]}]);
        cluster
            .patch(&format!("{NODE_POOLS}/general"), &json!({"spec": {"template": {"spec": {"requirements": zones}}}}));
        let has_node_in =
            |zone| cluster.list("/api/v1/nodes").iter().any(|node| node["metadata"]["labels"][ZONE] == zone);
        wait_minutes_until("the drifted node to go", || !has_node_in("c"));

        // The wait is longer than a slot, so b's fence is renewed meanwhile.
        cluster.clear();
        wait_minutes_until("the empty nodes to go", || hourly_cost(cluster) == 0.0);
        cluster.wait_for_fences(&["a"]);
    });
}

#[test]
fn under_cluster_autoscaler_gangs_stay_whole_and_a_full_zone_strands_nothing() {
    with_cluster(&ZONES, |cluster| {
        let _autoscaler = start_cluster_autoscaler(cluster, [50, 50, 1]);
        let pool = json!({"nodeAffinity": {ZONE: ZONES}, "autoscaled": true, "patience": "1m"});
        let install = cluster.install(2, with(with_pins(json!({})), json!({"pools": {"batch": pool}})));
        cluster.wait_for_fences(&ZONES);
        let placed = run_gangs(cluster, 6);
        print_row("c holds one node", cluster, &placed);
        assert!(whole_gangs(&placed) >= 4 && zones_by_gang(&placed).values().all(|zones| zones.len() <= 2));
        assert!(install.replicas.iter().any(|replica| replica.metric(r#"pin_lifts_total{cause="patience"}"#) > 0.0));
    });
}
