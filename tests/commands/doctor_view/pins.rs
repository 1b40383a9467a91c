//! `doctor` says whether pins work.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::objects::{THREE_ZONES, ZONE, pod, with};
use crate::support::work::{PIN, label};
use crate::support::{Cluster, Install, wait_until};

const FENCES: &str = "/api/v1/namespaces/zonespread-fences";

#[test]
fn names_each_fault_of_the_fences() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.helm("install", json!({"pins": {"enabled": true}, "webhook": {"failurePolicy": "Ignore"}}));
    // Stands in for the quota controller, without which the quota refuses every pod.
    let set_quota = |used: &str| {
        let status = json!({"status": {"hard": {"pods": "64"}, "used": {"pods": used}}});
        cluster.patch(&format!("{FENCES}/resourcequotas/zonespread-fence/status"), &status);
    };
    set_quota("0");
    cluster.add_nodes([1, 1, 1]);
    cluster.wait_for_view_findings(&["fences: fence-missing"]);

    set_quota("64");
    cluster.wait_for_view_findings(&["fences: fence-refused", "fences: fence-missing"]);
    cluster.command("doctor").says("the API server refuses a fence").says("exceeded quota: zonespread-fence");
    set_quota("0");

    let install = Install::start(&cluster, 1);
    cluster.set_endpoints(true);
    cluster.wait_for_view_findings(&[]);
    let ran = cluster.command("doctor").exits(0);
    let text = Vec::from_iter(ran.text().lines().skip_while(|line| !line.contains("dry run"))).join("\n");
    assert_snapshot!(text);

    let (registration, second) = (Cluster::registration_path("mutating"), "/webhooks/1");
    let hook = cluster.get(&registration)["webhooks"][1].take();
    cluster.patch(&registration, &json!([{"op": "remove", "path": format!("{second}/matchConditions")}]));
    assert_eq!(cluster.findings(""), ["gates: wrong-rules"]);
    cluster.patch(&registration, &json!([{"op": "remove", "path": second}]));
    assert_eq!(cluster.findings(""), ["gates: no-gate-webhook"]);
    let elsewhere = with(hook.clone(), json!({"clientConfig": {"service": {"name": "other"}}}));
    cluster.patch(&registration, &json!([{"op": "add", "path": second, "value": elsewhere}]));
    assert_eq!(cluster.findings(""), ["gates: no-gate-webhook"]);
    cluster.patch(&registration, &json!([{"op": "replace", "path": second, "value": hook}]));

    // Cluster Autoscaler's zone d has no node to hold a fence.
    install.configure("pool", "p", &format!("{{autoscaled: true, nodeAffinity: {{{ZONE}: [a, d]}}}}"));
    cluster.wait_for_view_findings(&["pool p: zone-not-offered", "pool p: no-standing-node"]);
    install.configure("pool", "p", &format!("autoscaled: true\n{THREE_ZONES}"));
    cluster.wait_for_view_findings(&[]);

    install.configure("pause", "pause", "reason: test");
    wait_until("the fences to go", || cluster.list(&format!("{FENCES}/pods")).is_empty());
    assert_eq!(cluster.findings(""), ["pause: paused"]);
    drop(install);

    let labels = json!({"zonespread.dev/fence": "a", "zonespread.dev/generation": "1"});
    let mut old = cluster.get(&format!("{FENCES}/podtemplates/zonespread-fence"))["template"].take();
    old["metadata"] = json!({"name": "old", "labels": labels});
    cluster.post(&format!("{FENCES}/pods"), &old);
    cluster.wait_for_view_findings(&["pause: paused", "fences: fence-stale"]);
    cluster.delete(&format!("{FENCES}/pods/old"));

    cluster.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/zonespread-fences/rolebindings/zonespread-fence");
    cluster.delete(&format!("{FENCES}/podtemplates/zonespread-fence"));
    cluster.wait_for_view_findings(&["pause: paused", "pins: pins-forbidden", "fences: fence-refused"]);
}

#[test]
fn shows_stalled_and_closed_zones_and_released_namespaces() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    cluster.add_nodes([1, 1, 1]);
    let system = json!({"patience": "30s", "autoscaled": true, "zoneWeights": {"b": 0, "c": 0}});
    let install = cluster.install(1, json!({"pins": {"enabled": true}, "system": system}));
    cluster.set_endpoints(true);
    cluster.wait_for_fences(&["a", "b", "c"]);
    cluster.command("doctor").exits(0).says("none is stalled or closed");

    // Zone a is said to grow, and does not.
    cluster.fill_node("a-0");
    cluster.wait_for_effect(&pod("batch"), |pod| label(pod, PIN) == Some("a"));
    (0..2).for_each(|_| drop(cluster.create_pod("default", &pod("batch"))));
    install.configure("system", "zonespread", "{patience: 30s, autoscaled: true}");
    cluster.wait_for_view_findings(&["zones: zone-stalled"]);
    cluster.command("doctor").says("a is stalled for").says("They were in: default");

    // These last only while pods wait, so they are written into the ledger of replicas that have stopped.
    drop(install);
    let path = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases/fences";
    let lift = json!({"namespace": "etl", "from": "b", "closed": ["b"], "cause": "patience", "at": 1, "slot": 1});
    let ledger = json!({"lifts": {"00000000000000ff": lift}, "releasedNamespaces": {"noisy": 1}});
    cluster.patch(path, &json!({"metadata": {"annotations": {"zonespread.dev/fences": ledger.to_string()}}}));
    let flags = "--allow call-failed,fence-missing";
    assert_eq!(cluster.findings(flags), ["zones: zone-closed", "pins: namespace-released"]);
    cluster.command("doctor").says("b should be closed to some pods, but has no fence").says("split: noisy");
    let mut closing = cluster.get(&format!("{FENCES}/podtemplates/zonespread-fence"))["template"].take();
    closing["metadata"] =
        json!({"name": "closing", "labels": {"zonespread.dev/fence": "b", "zonespread.dev/closes": "true"}});
    cluster.post(&format!("{FENCES}/pods"), &closing);
    cluster.command("doctor").says("b is closed to some pods whose pins were lifted, in: etl");
}
