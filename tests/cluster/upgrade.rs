//! Upgrades from the earlier releases. `fixtures` has a folder for each, named for its commit, with its chart and what its
//! binary wrote.
//! The Secret was made with a lifetime of a hundred years, and its key guards nothing.

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::config::in_zone;
use crate::support::objects::{DECISION, first_required_values, pod, with};
use crate::support::work::{PIN, label, member};
use crate::support::{CHART, Cluster, Connection, Install, NAMESPACE, Server, run, wait_until};

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/fixtures/11a9a95");
const RELEASE_WITH_VIEW: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/fixtures/9e1b8bd");
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases";
const SECRET: &str = "/api/v1/namespaces/zonespread/secrets/zonespread-tls";

fn kubectl(cluster: &Cluster, line: &str) -> String {
    run(cluster.tool("kubectl").args(["--namespace", NAMESPACE]).args(line.split(' ')).current_dir(RELEASE))
}

fn reusing_values(cluster: &Cluster) -> Command {
    let mut helm = cluster.tool("helm");
    helm.args(["upgrade", "zonespread", CHART, "--namespace", NAMESPACE, "--reuse-values"]);
    helm
}

/// What an upgrade must leave as it is: the config, the certificate, and every role and binding.
fn state(cluster: &Cluster) -> Vec<Value> {
    let listed = kubectl(cluster, "get configmaps,roles,rolebindings,clusterroles,clusterrolebindings --output=json");
    let listed: Value = serde_json::from_str(&listed).unwrap();
    let ours =
        listed["items"].as_array().unwrap().iter().filter(|item| item["metadata"].to_string().contains("zonespread"));
    let parts = ours.map(|item| json!([item["metadata"]["uid"], item["data"], item["rules"], item["subjects"]]));
    let bundles = ["mutating", "validating"].map(|kind| json!(cluster.ca_bundle(kind)));
    parts.chain(bundles).chain([cluster.get(SECRET)]).collect()
}

#[test]
fn loses_nothing_and_grants_nothing_unasked() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let values = json!({"system": {"mode": "enforce"}, "pools": {"batch": in_zone("[a, b]")}});
    for reuses_values in [false, true] {
        run(&mut cluster.helm_command("install", &format!("{RELEASE}/zonespread-0.1.0.tgz"), values.clone()));
        kubectl(&cluster, "apply --filename=secret.json --filename=cordon.yaml");
        let ca = cluster.get(SECRET)["data"]["ca.crt"].take();
        for kind in ["mutating", "validating"] {
            let patch = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": ca}]);
            cluster.patch(&format!("{}?fieldManager=zonespread", Cluster::registration_path(kind)), &patch);
        }
        let before = state(&cluster);
        assert_eq!(before.len(), 10);

        run(&mut if reuses_values {
            reusing_values(&cluster)
        } else {
            cluster.helm_command("upgrade", CHART, values.clone())
        });
        let install = Install::start(&cluster, 1);
        let ca = BASE64_STANDARD.decode(ca.as_str().unwrap()).unwrap();
        Connection::tls(install.replicas[0].address, "zonespread.zonespread.svc", &ca).unwrap();
        let patched = cluster.dry_run(&pod("batch")).unwrap();
        assert_eq!(first_required_values(&patched), ["a", "b"]);
        assert!(patched["spec"]["affinity"].to_string().contains(r#""operator":"NotIn","values":["a"]"#));
        assert_eq!(install.replicas[0].metric("config_errors"), 0.0);
        assert_eq!(state(&cluster), before);

        // Each new value, with none of its neighbours' defaults.
        for value in ["clusterView.enabled", "clusterView.writeCordons", "dashboard.enabled", "userRoles.enabled"] {
            run(reusing_values(&cluster).arg(format!("--set={value}=true")));
        }
        assert_eq!(state(&cluster).len(), before.len() + 5);
        run(cluster.tool("helm").args(["uninstall", "zonespread", "--namespace", NAMESPACE]));
    }
}

/// Starts the release's own binary in place of the replicas, if ZONESPREAD_TEST_RELEASE names it.
fn start_release(install: &mut Install<'_>) -> bool {
    let Some(binary) = std::env::var_os("ZONESPREAD_TEST_RELEASE") else { return false };
    let (ours, log) = install.cluster.replica_command(install.cluster.api_address, None);
    let mut command = Command::new(binary);
    command.args(ours.get_args()).envs(ours.get_envs().filter_map(|(key, value)| Some((key, value?))));
    install.replicas = vec![Server::start(&mut command, &log).ready()];
    install.update_endpoints();
    install.cluster.wait_for_webhook();
    true
}

fn values_with_view() -> Value {
    let system = json!({"strategy": "balance", "autoCordon": {"mode": "enforce", "after": "5s"}});
    json!({"system": system, "pools": {"batch": in_zone("[a, b, c]")}, "clusterView": {"enabled": true, "writeCordons": true}})
}

fn zone_on_record(pod: &Value) -> &str {
    let record = pod["metadata"]["annotations"][DECISION].as_str().unwrap();
    record.split(' ').find_map(|field| field.strip_prefix("zone=")).unwrap()
}

/// `stored.json` has a gang's pod and its home, another pod, and the Lease and the cordon for a zone c that was down.
#[test]
fn opens_the_leases_and_records_of_9e1b8bd_turns_nothing_on_and_rolls_back() {
    let Some(cluster) = &Cluster::api_server(&[]) else { return };
    cluster.add_nodes([3, 3, 3]);
    // The pods come first: with the chart there and no replica, they would be refused.
    cluster.create_namespace(NAMESPACE, json!({}));
    run(cluster.tool("kubectl").args(["create", "--filename", &format!("{RELEASE_WITH_VIEW}/stored.json")]));
    run(&mut cluster.helm_command("install", &format!("{RELEASE_WITH_VIEW}/zonespread-0.1.0.tgz"), values_with_view()));
    let rights = || {
        kubectl(
            cluster,
            "get roles,clusterroles --all-namespaces --selector=app.kubernetes.io/name=zonespread --output=jsonpath={..rules}",
        )
    };
    let homes = || cluster.list(&format!("{LEASES}?labelSelector=zonespread.dev/lease%3Dhome"));
    let (rights_before, homes_before, pods) = (rights(), homes(), cluster.list("/api/v1/pods"));
    let of_gang = pods.iter().find(|pod| label(pod, "spark-app-selector").is_some()).unwrap();
    assert_eq!((homes_before.len(), pods.len(), rights_before.contains("leases")), (1, 2, true));
    // So that only the Lease can name the home.
    cluster.clear();

    run(&mut reusing_values(cluster));
    let mut install = Install::start(cluster, 1);
    assert_eq!(rights(), rights_before);
    let joined = cluster.dry_run(&member("app", 1)).unwrap();
    assert_eq!((zone_on_record(&joined), label(&joined, PIN), homes()), (zone_on_record(of_gang), None, homes_before));
    // A copy's record is read, so its rules are replaced and not doubled.
    for pod in &pods {
        let stored = json!({"name": null, "uid": null, "resourceVersion": null});
        let copy = cluster.dry_run(&with(pod.clone(), json!({"metadata": stored}))).unwrap();
        let preferences = |pod: &Value| pod["spec"]["affinity"].to_string().matches("\"preference\"").count();
        assert_eq!((preferences(&copy), preferences(pod)), (1, 1));
    }
    // The cordon has expired since. A replica that could not read the ledger would leave its entry there.
    wait_until("the ledger's entry to end", || {
        cluster.get(&format!("{LEASES}/zone-health"))["metadata"]["annotations"]["zonespread.dev/ledger"]
            == r#"{"claims":{},"overruled":{}}"#
    });
    assert_eq!(
        install.replicas[0].metric("config_errors") + install.replicas[0].metric("view_unreadable_objects"),
        0.0
    );

    run(reusing_values(cluster).arg("--set=pins.enabled=true"));
    install.replicas = vec![cluster.start_replica(cluster.api_address).ready()];
    install.update_endpoints();
    cluster.wait_for_fences(&["a", "b", "c"]);
    cluster.wait_for_webhook();
    let pinned = cluster.create_pod("default", &member("later", 1));
    assert!(label(&pinned, PIN).is_some());

    run(cluster.tool("helm").args(["rollback", "zonespread", "1", "--namespace", NAMESPACE]));
    wait_until("the fences' rights to go", || rights() == rights_before);
    let namespace = cluster.get("/api/v1/namespaces/zonespread-fences");
    assert_eq!(namespace["status"]["phase"], "Terminating");
    if start_release(&mut install) {
        let joined = cluster.create_pod("default", &member("later", 1));
        assert_eq!(zone_on_record(&joined), zone_on_record(&pinned));
        assert_eq!(
            install.replicas[0].metric("config_errors") + install.replicas[0].metric("view_unreadable_objects"),
            0.0
        );
    }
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
