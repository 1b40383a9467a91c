//! How long the real Karpenter takes to plan nodes for 3,000 waiting pods.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::budget::against;
use crate::cloud::{self, Market};
use crate::measure::cpu_micros;
use crate::rules::{self, Rule, ZONES, in_parallel};
use crate::support::objects::{ZONE, node, with};
use crate::support::work::{PIN, label};
use crate::support::{Cluster, wait_for};

const PODS: usize = 3_000;
const RUN_SIZE: usize = 100;

pub fn compare() {
    if std::env::var_os("ZONESPREAD_TEST_KARPENTER").is_none() {
        return println!("SKIPPED: it needs ZONESPREAD_TEST_KARPENTER, as `make test-autoscalers` does");
    }
    println!("| 3,000 pods with | Planning | CPU meanwhile | Nodes planned |\n|---|---|---|---|");
    let rows: [(_, Rule, _); 3] = [
        ("no webhook", rules::no_rule, false),
        ("pins", rules::flagged, true),
        ("hard spread", rules::hard_spread, false),
    ];
    let [Some(plain), Some(pinned), Some(spread)] = rows.map(|(name, rule, has_pins)| plan(name, rule, has_pins))
    else {
        return;
    };
    println!("\nPins take {} times the CPU of no webhook,", against(pinned / plain, 1.25));
    println!("and {} times that of hard spread.", against(pinned / spread, 1.0));
}

/// Seconds of CPU, while Karpenter's own log says that it planned. It starts last, so that it finds all pods at once.
fn plan(name: &str, rule: Rule, has_pins: bool) -> Option<f64> {
    let cluster = &Cluster::api_server(&[])?;
    for zone in ZONES {
        let taints = json!({"spec": {"taints": [{"key": "system", "effect": "NoSchedule"}]}});
        cluster.post("/api/v1/nodes", &with(node(&format!("system-{zone}"), zone), taints));
    }
    // There is no NodePool yet, so the config says where nodes can come.
    let pools = json!({"batch": {"nodeAffinity": {ZONE: ZONES}, "autoscaled": true}});
    let install = has_pins.then(|| rules::install_pins(cluster, pools));
    let name_of = |index| format!("pod-{index}");
    in_parallel(PODS, |index| {
        let pod = with(rule(index / RUN_SIZE), json!({"metadata": {"name": name_of(index)}}));
        assert_eq!(label(&cluster.create_pod("default", &pod), PIN).is_some(), has_pins);
    });
    install.into_iter().for_each(rules::freeze_fences);
    let turned_down =
        json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}});
    in_parallel(PODS, |index| {
        cluster.patch(&format!("/api/v1/namespaces/default/pods/{}/status", name_of(index)), &turned_down);
    });

    let (karpenter, mut readings) = (cloud::start(cluster, &Market::ORDINARY, "Never"), Vec::new());
    let logged = |message: &str| -> Option<Value> {
        serde_json::from_str(karpenter.log().lines().find(|line| line.contains(message))?).ok()
    };
    let found = wait_for("the plan", || {
        readings.push((Timestamp::now(), cpu_micros(&karpenter) / 1e6));
        logged("found provisionable pod(s)")
    });
    let ended: Timestamp = found["time"].as_str().unwrap().parse().unwrap();
    let duration: SignedDuration = found["duration"].as_str().unwrap().parse().unwrap();
    let cpu_at = |time| readings.iter().min_by_key(|(read, _)| read.duration_until(time).abs()).unwrap().1;
    assert!(readings[0].0 < ended - duration, "it began to plan before the first reading");
    let (seconds, cpu) = (duration.as_secs_f64(), cpu_at(ended) - cpu_at(ended - duration));
    let planned = wait_for("the nodes", || logged("computed new nodeclaim(s) to fit pod(s)"));
    assert_eq!(planned["pods"], PODS);
    println!("| {name} | {seconds:.2} s | {cpu:.2} s | {} |", planned["nodeclaims"]);
    Some(cpu)
}
