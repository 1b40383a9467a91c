use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::running::{Ran, piped};
use crate::support::objects::{DECISION, THREE_ZONES, is_patched, manifests, pod, with};
use crate::support::{Cluster, NAMESPACE, wait_until, zonespread};

fn has_zone(pod: &Value) -> bool {
    pod["metadata"]["annotations"][DECISION].as_str().is_some_and(|record| record.contains("zone="))
}

#[test]
fn lists_the_pauses() {
    let maps = manifests(&[
        ("pause", "old", "until: 2020-01-01T00:00:00Z"),
        ("pause", "teams", "{pools: [a], podsIn: [x, y], until: 2100-01-01T00:00:00Z, reason: \"one\\e[2J\"}"),
        ("pause", "stop", "{pools: [b], allChanges: true}"),
    ]);
    assert_snapshot!(piped("pause --list --config -", &maps).exits(0).text());
    piped("pause --list --config /dev/null", "").exits(0).says("No pause is in force.");
    piped("pause --config -", &maps).exits(2).says("--config works only with --list");
    piped("pause --list --pool a", "").exits(2).says("cannot be used with");
}

#[test]
fn an_operator_pauses_and_resumes_and_helm_does_not_undo_it() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let subject = |name| json!([{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}]);
    let batch =
        format!("{THREE_ZONES}\nstrategy: balance\nbalancing: required\naliases: [old]\ntolerations: [{{key: batch}}]");
    let values = json!({
        "pools": {"batch": batch, "trial": "mode: audit"},
        "clusterView": {"enabled": true},
        "userRoles": {"readers": subject("reader"), "operators": subject("operator")},
    });
    cluster.add_nodes([1, 1, 1]);
    let _install = cluster.install(1, values.clone());
    let [reader, operator] = ["reader", "operator"].map(|name| {
        cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts"), &json!({"metadata": {"name": name}}));
        let kubeconfig = cluster.kubeconfig_of(name, cluster.api_address);
        move |line: &str| {
            let mut command = zonespread();
            command.env("KUBECONFIG", &kubeconfig);
            Ran::of(command, line, b"")
        }
    });
    wait_until("the bindings", || reader("pause --list").code == 0 && operator("pause --list").code == 0);
    let listed = || {
        let items = reader("pause --list -o json").exits(0).json()["items"].take();
        Value::from_iter(items.as_array().unwrap().iter().map(|item| item["configMap"].clone()))
    };
    cluster.create_namespace("team", json!({}));
    assert!(has_zone(&cluster.create_pod("default", &pod("batch"))));
    let slot = jiff::Timestamp::now().as_second() / 120;
    let pin = json!({"zonespread.dev/pin": "a", "zonespread.dev/slot": slot.to_string(), "zonespread.dev/cohort": "0123456789abcdef"});
    cluster.create_pod("team", &with(pod("default"), json!({"metadata": {"name": "pinned"}})));
    cluster.patch("/api/v1/namespaces/team/pods/pinned", &json!({"metadata": {"labels": pin}}));

    reader("pause").exits(2).says("forbidden");
    operator("pause --pool bacth").exits(2).says("did you mean batch?");
    operator("pause --pods-in taem").exits(2).says("the cluster has no namespace \"taem\"");
    operator("pause -n team").exits(2).says("not in team: for the pods of a namespace, use --pods-in");
    operator("resume").exits(0).says("There is no pause to end.");
    operator("cordon c").exits(0);
    assert_snapshot!("says_what_it_would_do", operator("pause --all-changes --dry-run").exits(0).text());
    assert_eq!(listed(), json!([]));

    let paused = operator("pause --reason outage").exits(0);
    assert_snapshot!("says_what_it_did", paused.text());
    assert_eq!(paused.err, "");
    cluster.wait_for_effect(&pod("batch"), |pod| !has_zone(pod));
    let spec = cluster.dry_run(&pod("batch")).unwrap()["spec"].to_string();
    assert!(spec.contains(r#""key":"batch""#) && spec.contains("NotIn"), "{spec}");
    cluster.helm("upgrade", with(values.clone(), json!({"pins": {"enabled": true}})));
    assert_eq!(listed(), json!(["pause-all"]));
    operator("pause --dry-run").exits(0).says("kubectl -n zonespread-fences delete pods --all --force");
    let mut kubectl = cluster.tool("kubectl");
    kubectl.env("KUBECONFIG", cluster.kubeconfig_of("operator", cluster.api_address));
    let fence = with(pod("none"), json!({"spec": {"nodeName": "a-0"}}));
    cluster.patch("/api/v1/namespaces/zonespread-fences", &json!({"metadata": {"labels": null}}));
    cluster.delete("/api/v1/namespaces/zonespread-fences/resourcequotas");
    wait_until("a pod", || cluster.request("POST", "/api/v1/namespaces/zonespread-fences/pods", Some(&fence)).is_ok());
    Ran::of(kubectl, "-n zonespread-fences delete pods --all --force", b"").exits(0);
    assert!(cluster.list("/api/v1/namespaces/zonespread-fences/pods").is_empty());
    cluster.helm("upgrade", values);

    operator("pause --pool old --all-changes").exits(0).says("paused for the pool batch").says("pause-all: all pods");
    cluster.wait_for_effect(&pod("batch"), |pod| !is_patched(pod));
    operator("cordon b --dry-run").says("batch is paused with --all-changes, so its pods can still go to b");
    operator("pause --pods-in team,default").exits(0).says("unless a pause below stops all changes");
    assert_snapshot!("says_what_stays_paused", operator("resume --pool batch").exits(1).text());
    operator("resume --pods-in default --dry-run").exits(1).says("Would end: pause-all.in-default");
    assert_eq!(listed(), json!(["pause-all", "pause-all.in-default", "pause-all.in-team"]));
    assert_snapshot!("says_what_it_ended", operator("resume").exits(0).text());
    cluster.wait_for_effect(&pod("batch"), has_zone);

    operator("pause --pool batch --pods-in default --for 5s").exits(0);
    operator("resume --pool trial").exits(0).says("Nothing was ended");
    wait_until("its end", || reader("pause --list").out.contains("Expired pauses"));
    assert!(has_zone(&cluster.dry_run(&pod("batch")).unwrap()));

    cluster.delete(&Cluster::registration_path("validating"));
    wait_until("a broken pause", || cluster.put_config("pause", "broken", "x: 1").is_ok());
    operator("resume --pool batch").exits(1).says("An earlier version of it may be in force");
    operator("resume").exits(0).says("Deleted the ConfigMap broken").says("No pause is left");
}
