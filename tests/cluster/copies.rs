//! Pods that others have a hand in: a later webhook, a tool that submits a copy, an admission plugin.

use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::objects::{THREE_ZONES, is_patched, node, pod, unflagged, with};
use crate::support::{Cluster, serve_tls, wait_until};

const ARCH: &str = "kubernetes.io/arch";

/// Registers a webhook that is called after ours, and answers with the patch that it makes for each pod.
pub fn later_webhook(cluster: &Cluster, patch_for: impl Fn(&Value) -> Value + Clone + Send + Sync + 'static) {
    let answer = async move |Json(review): Json<Value>| {
        let patch = BASE64_STANDARD.encode(patch_for(&review["request"]["object"]).to_string());
        let response =
            json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        Json(with(review, json!({"request": null, "response": response})))
    };
    let listener = cluster.runtime.block_on(tokio::net::TcpListener::bind((cluster.api_address.ip(), 0))).unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    cluster.runtime.spawn(serve_tls(listener, cluster.path(""), Router::new().route("/", post(answer))));

    let webhook = json!({
        "name": "selector.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(std::fs::read(cluster.path("ca.crt")).unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    // Registrations are called in the order of their names.
    let registration = json!({"metadata": {"name": "zz-selector"}, "webhooks": [webhook]});
    cluster.post("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", &registration);
}

fn select_after_us(cluster: &Cluster, selector: &Value) {
    let patch = json!([{"op": "add", "path": "/spec/nodeSelector", "value": selector}]);
    later_webhook(cluster, move |_| patch.clone());
    cluster.wait_for_effect(&unflagged(pod("none")), |pod| pod["spec"]["nodeSelector"] == *selector);
}

#[test]
fn a_copy_and_a_pod_that_a_later_webhook_changes_both_run() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler) else { return };
    let pool = format!(
        "{{nodeAffinity: {{topology.kubernetes.io/zone: [a, b], {ARCH}: amd64}}, strategy: colocate, colocation: required}}"
    );
    let install = cluster.install(1, json!({"system": {"takeBack": "all"}, "pools": {"batch": pool}}));
    for (zone, arch) in [("a", "amd64"), ("a", "arm64"), ("b", "amd64"), ("b", "arm64")] {
        cluster.post(
            "/api/v1/nodes",
            &with(node(&format!("{zone}-{arch}"), zone), json!({"metadata": {"labels": {ARCH: arch}}})),
        );
    }
    let place = |pod: &Value| {
        cluster.clear();
        cluster.create_pod("default", pod);
        cluster.placements(1).remove(0)
    };

    let (stored, home) = place(&pod("batch"));
    install.configure("cordon", "cordon", &format!("zone: {}", home.as_ref().unwrap()));
    let renewed = json!({"name": null, "uid": null, "resourceVersion": null, "managedFields": null});
    let (_, zone) = place(&with(stored, json!({"metadata": renewed, "spec": {"nodeName": null}, "status": null})));
    assert!(zone.is_some() && zone != home, "{zone:?}");

    // A second pass needs no such setting.
    install.configure("system", "zonespread", "{}");
    select_after_us(&cluster, &json!({ARCH: "arm64"}));
    let (changed, _) = place(&pod("batch"));
    assert!(is_patched(&changed));
    assert_eq!(changed["spec"]["nodeName"], format!("{}-arm64", zone.unwrap()));
}

#[test]
fn no_admission_plugin_refuses_a_pod_for_our_patch() {
    let Some(cluster) = Cluster::api_server(&["--enable-admission-plugins=PodTolerationRestriction,PodNodeSelector"])
    else {
        return;
    };
    let _install =
        cluster.install(1, json!({"pools": {"batch": format!("{THREE_ZONES}\ntolerations: [{{key: batch}}]")}}));
    let create = |namespace: &str, pod: &Value| {
        cluster.request("POST", &format!("/api/v1/namespaces/{namespace}/pods"), Some(pod)).unwrap()
    };

    // The API server gives every pod two tolerations of its own, which a whitelist must allow.
    let builtin = json!({"operator": "Exists", "effect": "NoExecute"});
    for (name, allowed, expected) in [("closed", "other", false), ("open", "batch", true)] {
        let list =
            json!([builtin, {"operator": "Exists", "key": "node.kubernetes.io/memory-pressure"}, {"key": allowed}]);
        cluster.create_namespace(name, json!({"scheduler.alpha.kubernetes.io/tolerationsWhitelist": list.to_string()}));
        assert_eq!(is_patched(&create(name, &pod("batch"))), expected);
    }

    cluster.create_namespace(
        "data",
        json!({"scheduler.alpha.kubernetes.io/node-selector": "team=data", "zonespread.dev/pool": "batch"}),
    );
    wait_until("the plugin to see the namespace", || {
        create("data", &unflagged(pod("none")))["spec"]["nodeSelector"].is_object()
    });
    let selected = create("data", &with(pod("none"), json!({"metadata": {"labels": null}})));
    assert_eq!(selected["metadata"]["labels"]["zonespread.dev/pool"], "batch");

    let own = json!({
        "topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "matchLabelKeys": ["zonespread.dev/group"],
        "labelSelector": {"matchExpressions": [{"key": "zonespread.dev/group", "operator": "DoesNotExist"}]},
    });
    let naming = with(pod("batch"), json!({"spec": {"topologySpreadConstraints": [own]}}));
    // Before 1.34 the API server refuses this pod as it is written.
    assert_eq!(
        cluster.dry_run(&naming).ok().map(|pod| is_patched(&pod)),
        cluster.dry_run(&unflagged(naming)).ok().map(|_| true)
    );
}
