//! How long the real Karpenter takes to plan nodes for 3,000 waiting pods.

use std::thread::sleep;
use std::time::Duration;

use jiff::SignedDuration;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::budget::against;
use crate::cloud::start_karpenter;
use crate::measure::cpu_micros;
use crate::rules::{self, Rule, ZONES, in_parallel};
use crate::support::objects::{node, with};
use crate::support::work::{PIN, label};
use crate::support::{Cluster, wait_for, wait_until};

const PODS: usize = 3_000;
const RUN_SIZE: usize = 100;

pub fn compare() {
    if std::env::var_os("ZONESPREAD_TEST_KARPENTER").is_none() {
        return println!("SKIPPED: it needs ZONESPREAD_TEST_KARPENTER, as `make test-autoscalers` does");
    }
    println!("| 3,000 pods with | Planning | CPU until then | Nodes planned |\n|---|---|---|---|");
    let rows: [(_, Rule, _); 3] = [
        ("no webhook", rules::no_rule, false),
        ("pins", rules::flagged, true),
        ("hard spread", rules::hard_spread, false),
    ];
    let [Some(plain), Some(pinned), Some(spread)] = rows.map(|(name, rule, has_pins)| plan(name, rule, has_pins))
    else {
        return;
    };
    println!("\nPins take {} times as long as no webhook,", against(pinned / plain, 1.25));
    println!("and {} times as long as hard spread.", against(pinned / spread, 1.0));
}

/// In seconds, by Karpenter's own log. It is stopped while the pods are created, so that it finds them all at once.
fn plan(name: &str, rule: Rule, has_pins: bool) -> Option<f64> {
    let cluster = &Cluster::api_server(&[])?;
    for zone in ZONES {
        let taints = json!({"spec": {"taints": [{"key": "system", "effect": "NoSchedule"}]}});
        cluster.post("/api/v1/nodes", &with(node(&format!("system-{zone}"), zone), taints));
    }
    let karpenter = start_karpenter(cluster, &ZONES, "Never");
    let install = has_pins.then(|| rules::install_pins(cluster));
    karpenter.signal(Signal::STOP);
    in_parallel(PODS, |index| {
        assert_eq!(label(&cluster.create_pod("default", &rule(index / RUN_SIZE)), PIN).is_some(), has_pins);
    });
    install.map(rules::freeze_fences);
    let scheduler = cluster.start_scheduler();
    wait_until("the scheduler to turn each pod down", || {
        sleep(Duration::from_secs(2));
        cluster.users_pods().iter().all(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });
    drop(scheduler);

    let before = cpu_micros(&karpenter);
    karpenter.signal(Signal::CONT);
    let logged = |message: &str| -> Value {
        wait_for(message, || serde_json::from_str(karpenter.log().lines().find(|line| line.contains(message))?).ok())
    };
    let duration: SignedDuration = logged("found provisionable pod(s)")["duration"].as_str().unwrap().parse().unwrap();
    let (seconds, cpu) = (duration.as_secs_f64(), (cpu_micros(&karpenter) - before) / 1e6);
    let planned = logged("computed new nodeclaim(s) to fit pod(s)");
    assert_eq!(planned["pods"], PODS);
    println!("| {name} | {seconds:.2} s | {cpu:.2} s | {} |", planned["nodeclaims"]);
    Some(seconds)
}
