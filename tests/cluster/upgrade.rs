//! Upgrades from the earlier releases. `fixtures` has a folder for each, named for its commit, with its chart and what its
//! binary wrote.
//! The Secret was made with a lifetime of a hundred years, and its key guards nothing.

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::config::in_zone;
use crate::support::objects::{DECISION, POOL, first_required_values, pod, with};
use crate::support::work::{PIN, label, member};
use crate::support::{CHART, Cluster, Connection, FENCE_NAMESPACE, Install, NAMESPACE, run, wait_until};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/fixtures");
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases";
const SECRET: &str = "/api/v1/namespaces/zonespread/secrets/zonespread-tls";

fn kubectl(cluster: &Cluster, line: &str) -> String {
    run(cluster.tool("kubectl").args(["--namespace", NAMESPACE]).args(line.split(' ')).current_dir(FIXTURES))
}

fn reusing_values(cluster: &Cluster) -> Command {
    let mut helm = cluster.tool("helm");
    helm.args(["upgrade", "zonespread", CHART, "--namespace", NAMESPACE, "--reuse-values"]);
    helm
}

fn install_release(cluster: &Cluster, commit: &str, values: Value) {
    let version = if commit == "ba705ac" { "0.2.0" } else { "0.1.0" };
    run(&mut cluster.helm_command("install", &format!("{FIXTURES}/{commit}/zonespread-{version}.tgz"), values));
}

/// What an upgrade must leave as it is: the config and the certificate.
fn state(cluster: &Cluster) -> Vec<Value> {
    let maps = cluster.list(Cluster::config_path("").trim_end_matches('/'));
    let maps = maps.iter().map(|map| json!([map["metadata"]["uid"], map["data"]]));
    let bundles = ["mutating", "validating"].map(|kind| json!(cluster.ca_bundle(kind)));
    maps.chain(bundles).chain([cluster.get(SECRET)]).collect()
}

fn rights(cluster: &Cluster) -> String {
    let ours = "--all-namespaces --selector=app.kubernetes.io/name=zonespread";
    kubectl(cluster, &format!("get roles,clusterroles {ours} --output=jsonpath={{..rules}}"))
}

fn assert_read_everything(install: &Install<'_>) {
    let replica = &install.replicas[0];
    assert_eq!(replica.metric("config_errors") + replica.metric("view_unreadable_objects"), 0.0);
}

/// From the release's default install, first with `--reuse-values` and then without.
fn loses_nothing_and_turns_pins_on_only_with_the_new_defaults(commit: &str) {
    let Some(cluster) = &Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let values = json!({"system": {"mode": "enforce"}, "pools": {"batch": in_zone("[a, b]")}});
    for reuses_values in [true, false] {
        install_release(cluster, commit, values.clone());
        kubectl(cluster, "apply --filename=11a9a95/secret.json --filename=11a9a95/cordon.yaml");
        let ca = cluster.get(SECRET)["data"]["ca.crt"].take();
        for kind in ["mutating", "validating"] {
            let patch = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": ca}]);
            cluster.patch(&format!("{}?fieldManager=zonespread", Cluster::registration_path(kind)), &patch);
        }
        let (before, rights_before) = (state(cluster), rights(cluster));
        assert_eq!(before.len(), 6);

        run(&mut if reuses_values {
            reusing_values(cluster)
        } else {
            cluster.helm_command("upgrade", CHART, values.clone())
        });
        let install = Install::start(cluster, 1);
        let pem = BASE64_STANDARD.decode(ca.as_str().unwrap()).unwrap();
        Connection::tls(install.replicas[0].address, "zonespread.zonespread.svc", &pem).unwrap();
        let patched = cluster.dry_run(&pod("batch")).unwrap();
        assert_eq!(first_required_values(&patched), ["a", "b"]);
        assert!(patched["spec"]["affinity"].to_string().contains(r#""operator":"NotIn","values":["a"]"#));
        assert_eq!(install.replicas[0].metric("config_errors"), 0.0);
        assert_eq!(state(cluster), before);

        let bundles = || {
            let hooks = cluster.get(&Cluster::registration_path("mutating"))["webhooks"].take();
            Vec::from_iter(hooks.as_array().unwrap().iter().map(|hook| hook["clientConfig"]["caBundle"].clone()))
        };
        if reuses_values {
            assert_eq!((rights(cluster), bundles(), label(&patched, PIN)), (rights_before, vec![ca], None));
            assert!(cluster.request("GET", &format!("/api/v1/namespaces/{FENCE_NAMESPACE}"), None).is_err());
            // Each later value, with none of its neighbours' defaults.
            for value in ["clusterView.enabled", "clusterView.writeCordons", "dashboard.enabled", "userRoles.enabled"] {
                run(reusing_values(cluster).arg(format!("--set={value}=true")));
            }
            assert!(rights(cluster).contains("nodepools"));
        } else {
            cluster.wait_for_fences(&["a", "b", "c"]);
            let of_any_zone = with(member("app", 1), json!({"metadata": {"labels": {POOL: "other"}}}));
            cluster.wait_for_effect(&of_any_zone, |pod| matches!(label(pod, PIN), Some("b" | "c")));
            wait_until("the new webhook's caBundle", || bundles() == [ca.clone(), ca.clone()]);
        }
        run(cluster.tool("helm").args(["uninstall", "zonespread", "--namespace", NAMESPACE]));
    }
}

#[test]
fn from_11a9a95() {
    loses_nothing_and_turns_pins_on_only_with_the_new_defaults("11a9a95");
}

#[test]
fn from_9e1b8bd() {
    loses_nothing_and_turns_pins_on_only_with_the_new_defaults("9e1b8bd");
}

#[test]
fn from_ba705ac() {
    loses_nothing_and_turns_pins_on_only_with_the_new_defaults("ba705ac");
}

/// A copy's record is read, so its rules are replaced and not doubled.
#[track_caller]
fn assert_a_copy_has_one_preference(cluster: &Cluster, pod: &Value) {
    let stored = json!({"name": null, "uid": null, "resourceVersion": null, "managedFields": null});
    let copy = cluster.dry_run(&with(pod.clone(), json!({"metadata": stored, "spec": {"nodeName": null}}))).unwrap();
    let preferences = |pod: &Value| pod["spec"]["affinity"].to_string().matches("\"preference\"").count();
    assert_eq!((preferences(&copy), preferences(pod)), (1, 1));
}

fn zone_on_record(pod: &Value) -> &str {
    let record = pod["metadata"]["annotations"][DECISION].as_str().unwrap();
    record.split(' ').find_map(|field| field.strip_prefix("zone=")).unwrap()
}

/// `stored.json` has a gang's pod and its home, another pod, and the Lease and the cordon for a zone c that was down.
#[test]
fn opens_the_leases_and_records_of_9e1b8bd_turns_no_pins_on_and_rolls_back() {
    let Some(cluster) = &Cluster::api_server(&[]) else { return };
    cluster.add_nodes([3, 3, 3]);
    // The pods come first: with the chart there and no replica, they would be refused.
    cluster.create_namespace(NAMESPACE, json!({}));
    run(cluster.tool("kubectl").args(["create", "--filename=9e1b8bd/stored.json"]).current_dir(FIXTURES));
    let system = json!({"strategy": "balance", "autoCordon": {"mode": "enforce", "after": "5s"}});
    let view = json!({"enabled": true, "writeCordons": true});
    install_release(
        cluster,
        "9e1b8bd",
        json!({"system": system, "pools": {"batch": in_zone("[a, b, c]")}, "clusterView": view}),
    );
    let homes = || cluster.list(&format!("{LEASES}?labelSelector=zonespread.dev/lease%3Dhome"));
    let (rights_before, homes_before, pods) = (rights(cluster), homes(), cluster.list("/api/v1/pods"));
    let of_gang = pods.iter().find(|pod| label(pod, "spark-app-selector").is_some()).unwrap();
    assert_eq!((homes_before.len(), pods.len(), rights_before.contains("leases")), (1, 2, true));
    // So that only the Lease can name the home.
    cluster.clear();

    run(&mut reusing_values(cluster));
    let mut install = Install::start(cluster, 1);
    assert!(!rights(cluster).contains("podtemplates"));
    let joined = cluster.dry_run(&member("app", 1)).unwrap();
    assert_eq!((zone_on_record(&joined), label(&joined, PIN), homes()), (zone_on_record(of_gang), None, homes_before));
    pods.iter().for_each(|pod| assert_a_copy_has_one_preference(cluster, pod));
    // The cordon has expired since. A replica that could not read the ledger would leave its entry there.
    wait_until("the ledger's entry to end", || {
        cluster.get(&format!("{LEASES}/zone-health"))["metadata"]["annotations"]["zonespread.dev/ledger"]
            == r#"{"claims":{},"overruled":{}}"#
    });
    assert_read_everything(&install);

    run(reusing_values(cluster).arg("--set=pins.enabled=true"));
    install.replicas = vec![cluster.start_replica(cluster.api_address).ready()];
    install.update_endpoints();
    cluster.wait_for_fences(&["a", "b", "c"]);
    cluster.wait_for_webhook();
    cluster.wait_for_effect(&member("later", 1), |pod| label(pod, PIN).is_some());

    run(cluster.tool("helm").args(["rollback", "zonespread", "1", "--namespace", NAMESPACE]));
    wait_until("the fences' rights to go", || rights(cluster) == rights_before);
    let namespace = cluster.get("/api/v1/namespaces/zonespread-fences");
    assert_eq!(namespace["status"]["phase"], "Terminating");
}

/// `stored.json` has three fences and their Lease, a pause of the pool `paused`, and the history of a cordon of b.
/// Its four pods are pinned. Two are of the gang `app`, whose records say `expects`, and which spilled from c to b.
#[test]
fn opens_what_ba705ac_stored_and_takes_over_its_fences() {
    let Some(cluster) = &Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let values = json!({
        "pins": {"enabled": true}, "clusterView": {"nodePools": true}, "webhook": {"failurePolicy": "Ignore"},
        "system": {"strategy": "balance"}, "pools": {"batch": in_zone("[a, b, c]"), "paused": in_zone("[a, b, c]")},
    });
    install_release(cluster, "ba705ac", values);
    run(cluster.tool("kubectl").args(["create", "--filename=ba705ac/stored.json"]).current_dir(FIXTURES));
    let (old_fences, pods) = (cluster.fences(), cluster.users_pods());
    let cordon_of_b = || {
        let lease = cluster.get(&format!("{LEASES}/zone-history"));
        let history = lease["metadata"]["annotations"]["zonespread.dev/history"].as_str().unwrap();
        serde_json::from_str::<Value>(history).unwrap()["cordoned"]["b"][0].take()
    };
    let period = cordon_of_b();
    assert_eq!((old_fences.len(), pods.len(), period["from"].is_string()), (3, 4, true));

    run(&mut reusing_values(cluster));
    let install = Install::start(cluster, 1);
    let is_old = |fence: &Value| old_fences.iter().any(|old| old["metadata"]["uid"] == fence["metadata"]["uid"]);
    wait_until("the old fences to go", || !cluster.fences().iter().any(is_old));
    cluster.wait_for_fences(&["a", "b", "c"]);
    cluster.wait_for_effect(&member("app", 1), |pod| label(pod, PIN) == Some("b"));
    let paused = cluster.dry_run(&pod("paused")).unwrap();
    assert_eq!((first_required_values(&paused), label(&paused, PIN)), (vec!["a", "b", "c"], None));
    pods.iter().for_each(|pod| assert_a_copy_has_one_preference(cluster, pod));
    // A replica that could not read the history would start a new one.
    wait_until("the cordon's period to end", || cordon_of_b()["to"].is_string());
    assert_eq!(cordon_of_b()["from"], period["from"]);
    assert_read_everything(&install);
}

/// AKS adds to the namespaceSelector of each registration that does not opt out. Helm 4 then owns it no longer.
#[test]
fn goes_through_after_another_managers_edit() {
    const OPT_OUT: &str = "admissions.enforcer/disabled";
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let enforce = || {
        for path in ["mutating", "validating"].map(Cluster::registration_path) {
            if cluster.get(&path)["metadata"]["annotations"][OPT_OUT] != "true" {
                let rule = json!({"key": "control-plane", "operator": "DoesNotExist"});
                let patch =
                    json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [rule]}]);
                cluster.patch(&format!("{path}?fieldManager=admissionsenforcer"), &patch);
            }
        }
    };
    cluster.helm("install", json!({}));
    let selector = || cluster.get(&Cluster::registration_path("mutating"))["webhooks"][0]["namespaceSelector"].take();
    let ours = selector();
    enforce();
    let mut opting_out = reusing_values(&cluster);
    opting_out.arg(format!("--set=webhook.annotations.{}=true", OPT_OUT.replace('.', "\\.")));
    if !run(cluster.tool("helm").args(["version", "--short"])).starts_with("v3") {
        let refusal = reusing_values(&cluster).output().unwrap().stderr;
        assert!(String::from_utf8_lossy(&refusal).contains("admissionsenforcer"));
        opting_out.arg("--force-conflicts");
    }
    run(&mut opting_out);
    enforce();
    run(&mut reusing_values(&cluster));
    assert_eq!(selector(), ours);
}
