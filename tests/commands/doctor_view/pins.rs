//! `doctor` says whether pins work.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::objects::{THREE_ZONES, ZONE, with};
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
