//! The rules that teams write by hand to spread a run, or to keep it together. Pins are held against them.

use serde_json::{Value, json};

use crate::support::objects::{ZONE, unflagged, with};
use crate::support::work::sized;
use crate::support::{Cluster, Install};

const RUN: &str = "job-name";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const ZONES: [&str; 3] = ["a", "b", "c"];

/// Makes a pod of the run that has this number.
pub type Rule = fn(usize) -> Value;

/// The webhook pins it. Runs differ in their requests.
pub fn flagged(run: usize) -> Value {
    let mut pod = with(sized(1), json!({"metadata": {"labels": {RUN: format!("run-{run}")}}}));
    pod["spec"]["containers"][0]["resources"]["requests"] =
        json!({"cpu": format!("{}m", 500 + run % 4 * 500), "memory": format!("{}Mi", 1024 + run % 5 * 512)});
    pod
}

pub fn no_rule(run: usize) -> Value {
    unflagged(flagged(run))
}

pub fn required_zone(run: usize) -> Value {
    with(no_rule(run), json!({"spec": {"nodeSelector": {ZONE: ZONES[run % 3]}}}))
}

pub fn hard_spread(run: usize) -> Value {
    let rule = with(on_zones_of(run), json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
    with(no_rule(run), json!({"spec": {"topologySpreadConstraints": [rule]}}))
}

pub fn pod_affinity(run: usize) -> Value {
    with(no_rule(run), json!({"spec": {"affinity": {"podAffinity": {REQUIRED: [on_zones_of(run)]}}}}))
}

fn on_zones_of(run: usize) -> Value {
    json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {RUN: format!("run-{run}")}}})
}

/// The chart with pins, once each zone has its fence.
pub fn install_pins(cluster: &Cluster) -> Install<'_> {
    let system = json!({"strategy": "balance", "patience": "30m"});
    let pools = json!({"batch": {"nodeAffinity": {ZONE: ZONES}, "autoscaled": true}});
    let install = cluster.install(1, json!({"pins": {"enabled": true}, "system": system, "pools": pools}));
    cluster.wait_for_fences(&ZONES);
    install
}

/// Ends the replica as a crash would, so that its fences stay as they are and no pin is lifted.
pub fn freeze_fences(install: Install<'_>) {
    install.cluster.delete(&Cluster::registration_path("mutating"));
}

/// Calls `work` with each number below `count`, on a few threads.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    const LANES: usize = 4;
    let work = &work;
    std::thread::scope(|scope| {
        (0..LANES).for_each(|lane| drop(scope.spawn(move || (lane..count).step_by(LANES).for_each(work))));
    });
}
