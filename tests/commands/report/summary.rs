//! `report --summary`

use insta::assert_snapshot;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::autoscaled::node_pool;
use super::{BATCH, ago, on, report, report_on, sized};
use crate::support::objects::{THREE_ZONES, node, pod, with};

/// A pod of the gang that waited so long for its node.
fn member(gang: &str, node: &str, waited: i64) -> Value {
    let bound = ago(10) + SignedDuration::from_secs(waited);
    let conditions = json!([{"type": "PodScheduled", "status": "True", "lastTransitionTime": bound}]);
    let metadata = json!({"labels": {"spark-app-selector": gang}, "creationTimestamp": ago(10)});
    on(node, with(pod("batch"), json!({"metadata": metadata, "status": {"conditions": conditions}})))
}

fn gangs() -> Vec<Value> {
    let split = [("a", 1), ("a", 2), ("b", 40), ("b", 90)].map(|(node, waited)| member("split", node, waited));
    [vec![member("whole", "a", 3); 4], split.to_vec()].concat()
}

fn column(figures: &Value, key: &str) -> Value {
    figures["zones"].as_array().unwrap().iter().map(|zone| zone[key].clone()).collect()
}

#[test]
fn gives_shares_gangs_cost_waits_and_idle_cpus() {
    let service = on("c", with(sized(10), json!({"metadata": {"annotations": null, "namespace": "web"}})));
    let pods = Vec::from_iter(gangs().into_iter().chain([service]));
    let summary = report(&BATCH, &pods, "--summary --cross-zone-price 0.03 -o json").exits(0).json();
    let (today, enforced) = (&summary["pools"][0]["today"], &summary["pools"][0]["enforced"]);
    assert_eq!(column(today, "share"), json!([0.75, 0.25, 0.0]));
    assert_eq!(column(today, "idleCpu"), json!(["10", "14", "6"]));
    assert_eq!(column(today, "longestWaitSeconds"), json!([3, 90, null]));
    assert_eq!([&today["wholeGangs"], &today["splitGangs"], enforced], [&json!(1), &json!(1), &Value::Null]);
    // Half of the pods are in the split gang, and each of those has 2 of its 3 peers in another zone.
    assert!((today["crossZoneShare"].as_f64().unwrap() - 1.0 / 3.0).abs() < 1e-9);
    assert!((today["costPerTb"].as_f64().unwrap() - 10.0).abs() < 1e-9);
}

#[test]
fn shows_enforce_beside_audit() {
    let audit = format!("{THREE_ZONES}\nmode: audit");
    assert_snapshot!(report(&[("pool", "batch", &audit)], &gangs(), "--summary --cluster-view").exits(0).text());
}

#[test]
fn estimates_what_enforce_would_do_to_a_pile() {
    let enforced = |settings: &str, cpu, flags: &str| {
        let (config, pods) = (format!("mode: audit\nstrategy: balance\n{settings}"), vec![on("a", sized(cpu)); 12]);
        let cluster = [node("a", "a"), node_pool(&["a", "b", "c"])];
        let ran = report_on(&cluster, &[("pool", "batch", &config)], &pods, &format!("--summary -o json {flags}"));
        let figures = ran.exits(0).json()["pools"][0]["enforced"].take();
        (column(&figures, "pods"), column(&figures, "podsOnNewNodes"))
    };
    assert_eq!(enforced("", 1, "--pins"), (json!([12, 0, 0]), json!([0, 0, 0])), "free room comes first");
    assert_eq!(enforced("balancing: required", 16, "--cluster-view"), (json!([4, 4, 4]), json!([3, 4, 4])));
    assert_eq!(enforced("", 4, "--pins"), (json!([4, 4, 4]), json!([0, 4, 4])));
}

#[test]
fn rejects_a_price_that_is_none() {
    for price in ["-1", "NaN", "inf", "$0.02", "1e300"] {
        report(&BATCH, &[], &format!("--summary --cross-zone-price {price}")).exits(2).says("the price of one GB");
    }
    report(&BATCH, &[], "--cross-zone-price 0.01").exits(2).says("--summary");
    report(&BATCH, &[], "--summary").exits(0).says("0 batch pods");
}
