//! Installing, upgrading and removing.

use serde_json::json;

use crate::config::in_zone;
use crate::support::objects::{first_required_values, is_patched, pod};
use crate::support::{Cluster, NAMESPACE, run, wait_until};

#[test]
fn helm_installs_upgrades_and_leaves_nothing_behind() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_controllers) else { return };
    let install = cluster.install(1, json!({"pools": {"batch": in_zone("a")}}));
    let bundle = cluster.ca_bundle("mutating");

    let webhook = json!({
        "namespaceSelector": {"matchExpressions": [{"key": "opt-out", "operator": "DoesNotExist"}]},
        "matchConditions": [{"name": "named", "expression": "object.metadata.labels['zonespread.dev/pool'] != 'left-out'"}],
    });
    let pools = json!({"batch": {"nodeAffinity": {"topology.kubernetes.io/zone": ["b"]}}, "Big_Pool": in_zone("c"), "bare": {}});
    let policy = json!({"enabled": true, "reviewsFrom": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]});
    let values = json!({"system": {"mode": "enforce"}, "pools": pools, "webhook": webhook, "networkPolicy": policy});
    cluster.helm("upgrade", values);
    cluster.wait_for_effect(&pod("batch"), |pod| first_required_values(pod) == ["b"]);
    cluster.wait_for_effect(&pod("Big_Pool"), |pod| first_required_values(pod) == ["c"]);
    cluster.wait_for_effect(&pod("left-out"), |pod| !is_patched(pod));
    assert!(
        !is_patched(&cluster.create_pod(NAMESPACE, &pod("batch")))
            && !is_patched(&cluster.create_pod("kube-system", &pod("batch")))
    );
    assert_eq!(cluster.ca_bundle("mutating"), bundle);
    assert_eq!(install.replicas[0].process.log().matches("caBundle written").count(), 2, "the upgrade wiped a bundle");
    assert_eq!(install.replicas[0].metric("config_errors"), 0.0);

    cluster.put_config("cordon", "cordon-a", "zone: a").unwrap();
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases");
    cluster.post(&leases, &json!({"metadata": {"name": "run", "labels": {"zonespread.dev/lease": "home"}}}));
    run(cluster.tool("helm").args(["uninstall", "zonespread", "--namespace", NAMESPACE]));
    for kind in ["mutating", "validating"] {
        assert_eq!(cluster.request("GET", &Cluster::registration_path(kind), None).unwrap_err().code, 404);
    }
    wait_until("the key to go", || cluster.list(&format!("/api/v1/namespaces/{NAMESPACE}/secrets")).is_empty());
    cluster.wait_for_effect(&pod("batch"), |pod| !is_patched(pod));

    // The manual's commands remove the rest.
    let manual = include_str!("../../docs/install.md").lines();
    for line in manual.filter(|line| line.starts_with("kubectl -n zonespread delete")) {
        run(cluster.tool("kubectl").args(line.split(" #").next().unwrap().split_whitespace().skip(1)));
    }
    assert!(
        cluster.list(&leases).is_empty() && cluster.list(Cluster::config_path("").trim_end_matches('/')).is_empty()
    );
}

#[test]
fn kustomize_installs_pods_that_meet_the_restricted_profile_with_narrow_rights() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let manifests = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests");
    run(cluster.tool("kubectl").args(["apply", "--warnings-as-errors", "--kustomize", manifests]));
    let replica = cluster.start_replica(cluster.api_address).ready();
    wait_until("both bundles", || !cluster.ca_bundle("validating").is_empty());
    let bundle = cluster.ca_bundle("mutating");
    drop(replica);
    run(cluster.tool("kubectl").args(["apply", "--kustomize", manifests]));
    assert_eq!(cluster.ca_bundle("mutating"), bundle);

    let pods = format!("/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All");
    assert!(cluster.request("POST", &pods, Some(&pod("x"))).unwrap_err().message.contains("restricted"));
    let deployment = cluster.get(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/zonespread"));
    cluster.post(&pods, &json!({"metadata": {"name": "z"}, "spec": deployment["spec"]["template"]["spec"]}));

    let may = |what: &str| {
        let mut kubectl = cluster.tool("kubectl");
        kubectl.args(["auth", "can-i", "--namespace", NAMESPACE, "--as=system:serviceaccount:zonespread:zonespread"]);
        kubectl.args(what.split(' ')).output().unwrap().status.success()
    };
    assert!(may("get secret/zonespread-tls"));
    for what in [
        "get secret/other",
        "list secrets",
        "patch mutatingwebhookconfiguration/other",
        "get pods",
        "update configmaps",
    ] {
        assert!(!may(what), "{what}");
    }
}
