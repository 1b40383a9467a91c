//! `explain`, `pause` and `cordon` on a real API server. No replica runs, so the test writes the ledger and the fences.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::report::autoscaled::node_pool;
use crate::report::pins::{FENCED, fence, of_cohort};
use crate::running::{Ran, fixture};
use crate::support::objects::{POOL, ZONE, pod, with};
use crate::support::{Cluster, wait_until};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

/// With pins, a NodePool of spot and on-demand in a, b and c, and a node in each.
fn cluster() -> Option<Cluster> {
    let cluster = Cluster::api_server(&[])?;
    let values = json!({"pins": {"enabled": true}, "webhook": {"failurePolicy": "Ignore", "timeoutSeconds": 1}});
    cluster.helm("install", values);
    let crd = serde_json::from_str(&fixture("nodepool-crd.json")).unwrap();
    cluster.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    let mut general = node_pool(&["a", "b", "c"]);
    let types = json!({"key": CAPACITY_TYPE, "operator": "In", "values": ["spot", "on-demand"]});
    general["spec"]["template"]["spec"]["requirements"].as_array_mut().unwrap().push(types);
    wait_until("the CRD", || cluster.request("POST", "/apis/karpenter.sh/v1/nodepools", Some(&general)).is_ok());
    ["a", "b", "c"].into_iter().for_each(|zone| cluster.add_node(zone, zone, json!({})));
    cluster.post(LEASES, &json!({"metadata": {"name": "fences"}}));
    Some(cluster)
}

fn set_ledger(cluster: &Cluster, changes: Value) {
    let slot = Timestamp::now().as_second() / 120;
    let ledger =
        with(json!({"firstSlot": slot - 5, "lastSlot": slot + 4, "fences": {"b": {"generation": 1}}}), changes);
    cluster.patch(
        &format!("{LEASES}/fences"),
        &json!({"metadata": {"annotations": {"zonespread.dev/fences": ledger.to_string()}}}),
    );
}

fn sized(cpu: u32) -> Value {
    let containers = json!([{"name": "work", "image": "work", "resources": {"requests": {"cpu": cpu}}}]);
    with(pod("default"), json!({"spec": {"containers": containers}}))
}

fn bind(cluster: &Cluster, node: &str, pod: Value) {
    cluster.create_pod("default", &with(pod, json!({"spec": {"nodeName": node}})));
}

#[test]
fn explain_and_pause_say_that_a_pin_is_lifted_only_once_its_fence_has_gone() {
    let Some(cluster) = cluster() else { return };
    let now = Timestamp::now().as_second();
    let (slot, cohort) = ((now / 120).to_string(), format!("{:016x}", 1));
    let labels = json!({"zonespread.dev/pin": "a", "zonespread.dev/slot": slot, "zonespread.dev/cohort": cohort});
    bind(&cluster, "a", sized(16));
    let stored = cluster.create_pod("default", &with(sized(1), json!({"metadata": {"name": "p", "labels": labels}})));
    let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": FENCED});
    cluster.patch("/api/v1/namespaces/default/pods/p/status", &json!({"status": {"conditions": [refused]}}));
    let subject = json!({"kind": "Pod", "namespace": "default", "name": "p", "uid": stored["metadata"]["uid"]});
    let event = json!({
        "metadata": {"name": "refusal"}, "involvedObject": subject, "source": {"component": "karpenter"},
        "reason": "FailedScheduling", "message": "no instance type has an offering",
    });
    cluster.post("/api/v1/namespaces/default/events", &event);
    cluster.create_namespace("fences", json!({}));
    cluster.create_pod("fences", &fence("b", of_cohort("In", 1)));

    set_ledger(&cluster, json!({}));
    (cluster.command("explain pod/p").exits(0).says("pinned to a. The pin is lifted by 20"))
        .says("Karpenter said at 20")
        .says("\"no instance type has an offering\"");
    set_ledger(&cluster, json!({"lifts": {cohort: {"from": "a", "cause": "refused", "at": now, "slot": now / 120}}}));
    assert!(!cluster.command("explain pod/p").says("it is still fenced out of b").out.contains("was lifted"));
    cluster.command("pause").exits(1).says("has not lifted the pin of 1 waiting pod: the fences still stand");

    cluster.delete("/api/v1/namespaces/fences/pods/fence-b");
    cluster.command("pause").exits(0).says("has lifted the pin of 1 waiting pod");
    cluster.command("resume").exits(0);
    let ran = cluster.command("explain pod/p").says("the pin to a was lifted at").says("has not tried the pod again");
    assert!(!ran.says("A new pod would go to").out.contains("leave the pod"));

    set_ledger(&cluster, json!({"releasedNamespaces": {"default": now / 120}}));
    (cluster.command("explain pod/p").says("too many of its namespace's pins were lifted"))
        .says("only preferred: the namespace's pins are released");
}

#[test]
fn explain_shows_the_class_a_gangs_size_and_the_zone_behind_a_gate() {
    let Some(cluster) = cluster() else { return };
    let explain = |flags: &str, pod: &Value| {
        Ran::of(cluster.zonespread(), &format!("explain -f - {flags}"), pod.to_string().as_bytes()).exits(0)
    };
    for (node, cpu) in [("a", 10), ("b", 4), ("c", 6)] {
        bind(&cluster, node, sized(cpu));
    }

    // A gated pod is a guest.
    let gated =
        with(sized(1), json!({"metadata": {"labels": {POOL: null}}, "spec": {"schedulingGates": [{"name": "queue"}]}}));
    let column =
        |rows: &Value, key: &str| Value::from_iter(rows.as_array().unwrap().iter().map(|row| row[key].clone()));
    assert_eq!(column(&explain("-o json", &gated).json()["items"][0]["zones"], "load"), json!([10.0, 4.0, 6.0]));
    assert_eq!(column(&cluster.command("report -o json").json()["pools"][0]["zones"], "cpu"), json!(["10", "4", "6"]));
    cluster.create_pod("default", &with(gated.clone(), json!({"metadata": {"name": "queued"}})));
    for ran in [explain("", &gated), cluster.command("explain pod/queued")] {
        ran.says("when its last gate is removed, it would get the zone b now").says("- pinned: fences keep it out");
    }

    let member = |annotations| {
        with(sized(1), json!({"metadata": {"labels": {"spark-app-selector": "app"}, "annotations": annotations}}))
    };
    explain("", &member(json!({}))).says("the gang states no size, so it is taken to have").says("(assumedGangSize)");
    explain("", &member(json!({"zonespread.dev/gang-size": "7"})))
        .says("expected to have 7 pods, as the annotation zonespread.dev/gang-size says");
    explain("", &member(json!({"zonespread.dev/gang-requests": "cpu=71,memory=11Gi"})))
        .says("expected to request 71 CPUs and 11.0 GiB of memory, as the annotation");

    let (now, class) = (Timestamp::now().as_second(), |capacity_type| json!({"weight": 0, "type": capacity_type}));
    let launches = [("b", "on-demand"), ("c", "spot")].map(|(zone, got)| {
        json!({"zone": zone, "hardware": 0, "best": class("spot"), "got": class(got), "at": now, "until": now + 600, "seconds": 600})
    });
    set_ledger(&cluster, json!({"launches": launches}));
    (explain("", &sized(14)).says("choose c, of a, b, c: it is the least loaded that can grow in the best class"))
        .says("b is costly: it would get on-demand, and c would get spot");
}

#[test]
fn cordon_counts_only_the_pods_that_could_run_in_the_zone() {
    let Some(cluster) = cluster() else { return };
    for zone in ["a", "c"] {
        cluster.add_node(&format!("fast-{zone}"), zone, json!({"metadata": {"labels": {"disk": "fast"}}}));
    }
    for selector in [json!({}), json!({ZONE: "a"}), json!({"disk": "fast"})] {
        cluster.create_pod("default", &with(sized(1), json!({"spec": {"nodeSelector": selector}})));
    }
    let pools = cluster.command("cordon b --pool default --dry-run -o json").exits(0).json()["pools"].take();
    assert_eq!(pools[0]["pods"], json!({"keptOut": 1, "discouraged": 0, "unaffected": 2}));
}
