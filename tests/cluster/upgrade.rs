//! Upgrades from the earlier releases. `fixtures` has a folder for each, named for its commit, with its chart and what its
//! binary wrote.
//! The Secret was made with a lifetime of a hundred years, and its key guards nothing.

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::config::in_zone;
use crate::support::objects::{first_required_values, pod};
use crate::support::{CHART, Cluster, Connection, Install, NAMESPACE, run};

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/fixtures/11a9a95");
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
