//! Pins and pauses, in a saved cluster.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{BATCH, admitted, ago, on, report, report_on, sized};
use crate::support::objects::{node, pod, with};

const FENCED: &str = "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) didn't satisfy existing pods anti-affinity \
                      rules. preemption: 0/3 nodes are available.";

fn slot(minutes_ago: i64) -> i64 {
    ago(minutes_ago).as_second() / 120
}

/// Pinned to a, a minute ago.
fn pinned(run: &str, cohort: u64) -> Value {
    let labels = json!({
        "zonespread.dev/pin": "a", "zonespread.dev/slot": slot(1).to_string(),
        "zonespread.dev/cohort": format!("{cohort:016x}"),
    });
    let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": FENCED});
    let metadata = json!({"generateName": run, "labels": labels, "creationTimestamp": ago(1)});
    with(admitted(&BATCH, &pod("batch")), json!({"metadata": metadata, "status": {"conditions": [refused]}}))
}

fn fences(ledger: Value) -> Value {
    let ledger =
        with(json!({"firstSlot": slot(10), "lastSlot": slot(-10), "fences": {"b": {"generation": 1}}}), ledger);
    let metadata = json!({"name": "fences", "annotations": {"zonespread.dev/fences": ledger.to_string()}});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": {"renewTime": ago(0)}})
}

fn cluster(lease: Value) -> [Value; 5] {
    let service = with(sized(16), json!({"metadata": {"name": "service", "annotations": null}}));
    [node("a", "a"), node("b", "b"), node("c", "c"), on("a", service), lease]
}

#[test]
fn lists_pins_that_wait_and_pins_that_were_lifted() {
    let lift =
        json!({"from": "a", "into": ["a", "c"], "cause": "cannot_grow", "at": ago(0).as_second(), "slot": slot(1)});
    let lease = fences(json!({"lifts": {format!("{:016x}", 2): lift}}));
    let pods =
        [pinned("waits", 1), on("c", pinned("spilled", 2)), on("b", pinned("moved", 3)), on("a", pinned("home", 4))];
    let ran = report_on(&cluster(lease), &BATCH, &pods, "").exits(1);
    assert_snapshot!(ran.text().split_once("Patched and Pending\n").unwrap().1);
}

#[test]
fn does_not_blame_a_pin_that_no_fence_holds() {
    let table = [
        (fences(json!({})), "holds", "pin"),
        (fences(json!({"firstSlot": slot(-1)})), "ended", "unknown"),
        (fences(json!({"fences": null})), "ended", "unknown"),
        (fences(json!({"releasedZones": {"a": slot(0)}})), "lifted", "unknown"),
        (
            with(fences(json!({})), json!({"metadata": {"annotations": {"zonespread.dev/fences": "{"}}})),
            "ended",
            "unknown",
        ),
        (node("d", "d"), "unknown", "pin"),
    ];
    for (lease, state, cause) in table {
        let found = report_on(&cluster(lease), &BATCH, &[pinned("waits", 1)], "-o json").json()["pending"][0].take();
        assert_eq!([&found["pin"]["state"], &found["cause"]], [state, cause]);
    }
}

#[test]
fn shows_a_pause_that_is_in_force() {
    let pods = [on("a", admitted(&BATCH, &pod("batch")))];
    let paused = |text, flags| report(&[BATCH[0], ("pause", "stop", text)], &pods, flags).exits(0);
    for flags in ["", "--summary"] {
        (paused("{pools: [batch], reason: INC-7}", flags))
            .says("paused for all pods of the pool batch until `zonespread resume`, by the ConfigMap stop")
            .says("INC-7");
    }
    assert_eq!(paused("allChanges: true", "-o json").json()["pauses"][0]["allChanges"], true);
    assert_eq!(paused("until: 2020-01-01T00:00:00Z", "-o json").json()["pauses"], json!([]));
    assert_eq!(paused("podsIn: [other]", "-n default -o json").json()["pauses"], json!([]));
}
