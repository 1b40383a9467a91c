//! Pins and pauses, in a saved cluster.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::autoscaled::{at_its_limit, node_pool};
use super::{BATCH, admitted, ago, on, report, report_on, sized};
use crate::running::Ran;
use crate::support::objects::{ZONE, node, pod, with};

pub const FENCED: &str = "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) didn't satisfy existing pods anti-affinity \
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
    let metadata = json!({"generateName": run, "uid": run, "labels": labels, "creationTimestamp": ago(1)});
    with(admitted(&BATCH, &pod("batch")), json!({"metadata": metadata, "status": {"conditions": [refused]}}))
}

pub fn fences(ledger: Value) -> Value {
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

/// It keeps the pods with these labels out of the zone.
pub fn fence(zone: &str, rules: Value) -> Value {
    let term = json!({"topologyKey": ZONE, "namespaceSelector": {}, "labelSelector": {"matchExpressions": rules}});
    let labels = json!({"zonespread.dev/fence": zone, "zonespread.dev/pool": null});
    let metadata =
        json!({"name": format!("fence-{zone}"), "namespace": "fences", "labels": labels, "annotations": null});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    with(on(zone, pod("")), json!({"metadata": metadata, "spec": {"affinity": affinity}}))
}

pub fn of_cohort(operator: &str, cohort: u64) -> Value {
    json!([{"key": "zonespread.dev/cohort", "operator": operator, "values": [format!("{cohort:016x}")]}])
}

/// Of the cohort 1, out of a.
fn lift(changes: Value) -> Value {
    let lift = with(json!({"from": "a", "cause": "refused", "at": ago(0).as_second(), "slot": slot(1)}), changes);
    json!({"lifts": {format!("{:016x}", 1): lift}})
}

fn waiting(ledger: Value, others: &[Value], flags: &str) -> Ran {
    report_on(&[&cluster(fences(ledger)), others].concat(), &BATCH, &[pinned("waits", 1)], flags).exits(1)
}

#[test]
fn calls_a_pin_lifted_only_if_its_fences_are_gone() {
    let (holding, open) = ([fence("b", of_cohort("In", 1))], [fence("b", of_cohort("NotIn", 1))]);
    let failed = [with(holding[0].clone(), json!({"status": {"phase": "Failed"}})), fence("c", of_cohort("In", 2))];
    let others = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]});
    let mut for_others = holding.clone();
    for_others[0]["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]["namespaceSelector"] =
        others;
    let released = json!({"releasedNamespaces": {"default": slot(0)}});
    let table: [(_, &[Value], _); 12] = [
        (json!({}), &holding, ["holds", "pin", "wait"]),
        (json!({}), &[], ["holds", "pin", "wait"]),
        (lift(json!({})), &holding, ["still_fenced", "stale_fence", "delete_fences"]),
        (lift(json!({})), &open, ["lifted", "not_retried", "resubmit"]),
        (lift(json!({})), &failed, ["lifted", "not_retried", "resubmit"]),
        (lift(json!({})), &[], ["unconfirmed", "pin", "run_doctor"]),
        (lift(json!({"into": ["c"]})), &holding, ["lifted", "not_retried", "resubmit"]),
        (json!({"firstSlot": slot(-1)}), &holding, ["still_fenced", "stale_fence", "delete_fences"]),
        (json!({"firstSlot": slot(-1)}), &open, ["ended", "not_retried", "resubmit"]),
        (json!({"fences": null}), &[], ["ended", "not_retried", "resubmit"]),
        (released.clone(), &holding, ["still_fenced", "stale_fence", "delete_fences"]),
        (released, &for_others, ["lifted", "not_retried", "resubmit"]),
    ];
    for (ledger, fences, expected) in table {
        let found = waiting(ledger.clone(), fences, "-o json").json()["pending"][0].take();
        assert_eq!([&found["pin"]["state"], &found["cause"], &found["advice"]], expected, "{ledger} {fences:?}");
    }
    let stale = waiting(lift(json!({})), &holding, "").says("still fenced out of b").says("kubectl -n fences delete");
    assert!(!stale.out.contains("was lifted"));
    assert!(
        !waiting(lift(json!({})), &[], "").says("Whether the fences have gone is not known").out.contains("was lifted")
    );

    let without_lease = |others: Value| {
        report_on(&cluster(others), &BATCH, &[pinned("waits", 1)], "-o json").json()["pending"][0]["pin"]["state"]
            .take()
    };
    assert_eq!([node("d", "d"), holding[0].clone(), open[0].clone()].map(without_lease), ["unknown", "holds", "ended"]);
}

#[test]
fn gives_no_time_for_a_lift_that_is_late_or_whose_clock_is_stopped() {
    let late = waiting(json!({}), &[], "--saved-at 2025-01-01T12:06:00Z");
    assert!(!late.says("The time for a lift has passed").says("run `zonespread doctor`").out.contains("12:04"));

    let clock =
        |is_stopped| json!({"clocks": {format!("{:016x}", 1): {"at": ago(0).as_second(), "stopped": is_stopped}}});
    let stopped = waiting(clock(true), &[at_its_limit(node_pool(&["a", "b", "c"]))], "");
    assert!(
        !stopped
            .says("Its clock is stopped, because no zone is better")
            .says("raise the limit")
            .out
            .contains("lifted by")
    );
    waiting(clock(false), &[], "").says("The pin is lifted by 2025-01-01T12:05:00Z");
}

#[test]
fn shows_stalled_and_closed_zones_and_released_namespaces() {
    let like = json!({"hardware": 0, "sizes": [1000, 0, 0, 0], "unmodelled": 0});
    let stall = json!({"zone": "a", "namespace": "default", "like": like, "pods": [1, 2], "until": ago(-2).as_second(), "seconds": 180});
    let more =
        json!({"stalls": [stall], "closingFences": {"a": {"generation": 1}}, "releasedNamespaces": {"noisy": slot(0)}});
    let ledger = with(lift(json!({"closed": ["a"]})), more);
    let closing = [fence("a", of_cohort("In", 1))];
    (waiting(ledger.clone(), &closing, "").says("a: not found sick, stalled, closed"))
        .says("similar pods avoid it until 2025-01-01T12:02:00Z")
        .says("The zone a is closed to it")
        .says("Released namespaces noisy");
    assert_eq!(waiting(ledger.clone(), &closing, "-n default -o json").json()["releasedNamespaces"], json!([]));
    assert!(!waiting(ledger, &[fence("b", of_cohort("In", 2))], "").out.contains("is closed to it"));
}

#[test]
fn quotes_the_event_of_the_autoscaler_that_could_serve_the_pod() {
    let event = |source: &str, reason: &str, message: &str| {
        json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": source}, "source": {"component": source},
            "involvedObject": {"kind": "Pod", "uid": "waits"}, "reason": reason, "message": message, "lastTimestamp": ago(0),
        })
    };
    let mut others = vec![
        event("karpenter", "FailedScheduling", "no offering\u{1b}[2J"),
        event("default-scheduler", "FailedScheduling", "from the scheduler"),
        event("cluster-autoscaler", "NotTriggerScaleUp", "no node group"),
    ];
    let updated = json!({"cluster-autoscaler.kubernetes.io/last-updated": "2025-01-01 11:59:50 +0000 UTC"});
    others
        .push(json!({"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status", "annotations": updated}}));
    (waiting(json!({}), &others, "").says("a can grow, by Cluster Autoscaler. But no node has come"))
        .says("Cluster Autoscaler said at 2025-01-01T12:00:00Z: \"no node group\"");
    others.push(node_pool(&["a", "b", "c"]));
    let ran = waiting(json!({}), &others, "").says("Karpenter said at 2025-01-01T12:00:00Z: \"no offering\\u{1b}[2J\"");
    assert!(!ran.out.contains("wait for the new node"));
}

#[test]
fn counts_and_names_the_nodes_that_never_became_ready() {
    let labels = json!({ZONE: "a", "karpenter.sh/nodepool": "general"});
    let metadata = |name: &str| json!({"name": name, "labels": labels, "creationTimestamp": ago(8)});
    let not_ready = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "KubeletNotReady", "lastTransitionTime": ago(8)}]});
    let nodes = (0..4)
        .map(|index| with(node("", "a"), json!({"metadata": metadata(&format!("new-{index}")), "status": not_ready})));
    let others = Vec::from_iter(nodes.chain([node_pool(&["a", "b", "c"])]));
    let ran = waiting(json!({}), &others, "")
        .says("4 of 5 nodes are not Ready")
        .says("4 nodes in a did not become Ready in time");
    assert!(!ran.says("zonespread lifts the pin by itself").out.contains("wait for the new node"));

    // With no Node the zone cannot be closed, so the lift frees nothing.
    let status = json!({"providerID": "machine", "allocatable": {"cpu": "16", "memory": "64Gi"}});
    let claim = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata("general-x"), "status": status});
    let lease = fences(with(lift(json!({"closed": ["a"]})), json!({"fences": null})));
    let ran = report_on(&[claim, node_pool(&["a", "b"]), lease], &BATCH, &[pinned("waits", 1)], "").exits(1);
    let ran = ran.says("a has no Node, so it cannot be closed. It has 1 NodeClaim: general-x");
    assert!(!ran.says("run `zonespread cordon a`, and delete those").out.contains("closed to"));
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
