//! Capacity types, costly zones and guests, in a saved cluster.

use serde_json::{Value, json};

use super::autoscaled::node_pool;
use super::pins::fences;
use super::{ago, on, report_on, sized};
use crate::support::objects::{DECISION, POOL, node, with};

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

fn bought(zone: &str, capacity_type: &str) -> Value {
    with(
        node(zone, zone),
        json!({"metadata": {"labels": {"karpenter.sh/nodepool": "general", CAPACITY_TYPE: capacity_type}}}),
    )
}

fn general() -> Value {
    let mut pool = node_pool(&["a", "b", "c"]);
    let types = json!({"key": CAPACITY_TYPE, "operator": "In", "values": ["spot", "on-demand"]});
    pool["spec"]["template"]["spec"]["requirements"].as_array_mut().unwrap().push(types);
    pool
}

/// Each zone's newest launch, for pods with no node rules of their own.
fn launches(all: &[(&str, &str)]) -> Value {
    let class = |capacity_type| json!({"weight": 0, "type": capacity_type});
    let (at, until) = (ago(1).as_second(), ago(-9).as_second());
    let all = all.iter().map(|(zone, got)| {
        json!({"zone": zone, "hardware": 0, "best": class("spot"), "got": class(got), "at": at, "until": until, "seconds": 600})
    });
    fences(json!({"launches": Value::from_iter(all)}))
}

fn sent_to(zone: &str) -> Value {
    on(
        zone,
        with(
            sized(4),
            json!({"metadata": {"annotations": {DECISION: format!("strategy=balance zone={zone} at=0 added=")}}}),
        ),
    )
}

#[test]
fn finds_work_in_a_worse_class_than_another_zone_is_getting() {
    let cluster =
        |c| [bought("a", "spot"), bought("c", "on-demand"), general(), launches(&[("a", c), ("c", "on-demand")])];
    let config = [("pool", "batch", "zoneWeights: {b: 0}")];
    let pods = [sent_to("a"), sent_to("c")];
    (report_on(&cluster("spot"), &config, &pods, "--pins").exits(1))
        .says("CPUs on-demand spot a 0 4 b 0 0 c 4 0")
        .says("c: not found sick, costly")
        .says("pool batch: 1 pod with 4 CPUs on on-demand in c, while a is getting spot");
    (report_on(&cluster("spot"), &config, &pods, "--pins --summary").exits(0))
        .says("c is costly: its newest launch was on-demand")
        .says("CPUs on-demand spot a 0 4 c 4 0");
    report_on(&cluster("on-demand"), &config, &pods, "--pins").exits(0);

    let asks_for_it = with(sent_to("c"), json!({"spec": {"nodeSelector": {CAPACITY_TYPE: "on-demand"}}}));
    report_on(&cluster("spot"), &config, &[sent_to("a"), asks_for_it], "--pins").exits(0);
}

#[test]
fn forecasts_enforce_on_new_nodes_and_says_where_their_class_is_worse_or_unknown() {
    let summary = |settings: &str, known: &[(&str, &str)]| {
        let (config, pods) = (format!("mode: audit\n{settings}"), vec![on("a", sized(16)); 6]);
        let cluster = [bought("a", "spot"), general(), launches(known)];
        report_on(&cluster, &[("pool", "batch", &config)], &pods, "--pins --summary").exits(0)
    };
    (summary("", &[]).says("a 33% 2 32 2 b 33% 2 32 2 c 33% 2 32 2 Work would move to b, c."))
        .says("The class in b is unknown")
        .says("The class in c is unknown");
    let known = [("a", "spot"), ("b", "spot"), ("c", "on-demand")];
    assert!(!summary("", &known).says("c 0% 0 0 0 Work would move to b.").out.contains("The class in"));
    summary("maxImbalance: 5", &known)
        .says("The class in c is worse: on-demand, and most of the work runs on spot today");
}

#[test]
fn counts_a_guest_in_its_hosts_load() {
    let guest = json!({"metadata": {"labels": {POOL: null}}, "spec": {"nodeSelector": {CAPACITY_TYPE: "spot"}}});
    let pods = [on("a", sized(2)), on("a", with(sized(4), guest))];
    let config = [("system", "main", "{defaultPool: batch, mode: off}")];
    let pools = report_on(&[bought("a", "spot")], &config, &pods, "-o json").json()["pools"].take();
    assert_eq!(pools.as_array().unwrap().len(), 1);
    assert_eq!([&pools[0]["guests"], &pools[0]["zones"][0]["cpu"]], [&json!(1), &json!("6")]);
}
