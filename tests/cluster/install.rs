//! Installing, upgrading and removing.

use serde_json::json;

use crate::config::in_zone;
use crate::support::objects::{FLAG, first_required_values, is_patched, job, pod, unflagged, with};
use crate::support::work::{GANG, PIN, label, per_zone, whole_gangs};
use crate::support::{CHART, Cluster, Install, NAMESPACE, run, wait_until};

/// It sets only the ports, since only root may listen on the chart's 443.
#[test]
fn with_no_values_a_job_is_balanced_and_a_gang_is_whole() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.add_nodes([6, 2, 2]);
    let mut helm = cluster.tool("helm");
    helm.args(["install", "zonespread", CHART, "--create-namespace", "--namespace", NAMESPACE]);
    let notes = run(helm.arg("--set=service.port=14443,port=18443,adminPort=18080"));
    assert!(!notes.contains("gangs will be split"), "{notes}");
    let _install = Install::start(&cluster, 2);
    cluster.wait_for_fences(&["a", "b", "c"]);

    cluster.patch("/api/v1/namespaces/default", &json!({"metadata": {"annotations": {FLAG: "true"}}}));
    let plain = |labels| {
        with(with(unflagged(pod("")), json!({"metadata": {"labels": null}})), json!({"metadata": {"labels": labels}}))
    };
    let (independent, of_gang) = (plain(json!({})), plain(json!({GANG: "app"})));
    // Each call may reach either replica.
    (0..10).for_each(|_| cluster.wait_for_effect(&of_gang, |pod| label(pod, PIN).is_some()));
    cluster.create_job("default", &job("nightly", 30, &independent));
    let placed = cluster.wait_until_bound(30);
    assert!(placed.iter().all(|(pod, zone)| label(pod, PIN) == zone.as_deref()));
    assert!(per_zone(&placed).iter().all(|count| count.abs_diff(10) <= 2), "{:?}", per_zone(&placed));
    cluster.create_job("default", &job("gang", 12, &of_gang));
    assert_eq!(whole_gangs(&cluster.wait_until_bound(42)), 1);

    let notes = run(&mut cluster.helm_command("upgrade", CHART, json!({"pins": {"enabled": false}})));
    assert!(notes.contains("gangs will be split"), "{notes}");
}

/// Its calls fail here, and the API server counts each one. The user's own conditions narrow both webhooks.
#[test]
fn the_second_webhook_is_called_only_when_the_last_gate_goes_and_never_blocks_that() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let gates = json!([{"name": "example.com/one"}, {"name": "example.com/two"}]);
    let metadata = |name| json!({"name": name, "finalizers": ["example.com/keep"]});
    for name in ["queued", "left-out"] {
        cluster.create_pod(
            "default",
            &with(pod("batch"), json!({"metadata": metadata(name), "spec": {"schedulingGates": gates}})),
        );
    }
    let conditions = json!([{"name": "named", "expression": "object.metadata.name != 'left-out'"}]);
    cluster.helm("install", json!({"pins": {"enabled": true}, "webhook": {"matchConditions": conditions}}));
    let new = with(pod("batch"), json!({"metadata": {"name": "new"}}));
    wait_until("failurePolicy Fail to take effect", || cluster.dry_run(&new).is_err());

    let calls = || {
        let metrics = cluster.get("/metrics");
        let lines = metrics.as_str().unwrap().lines();
        let ours = lines.filter(|line| line.starts_with("apiserver_admission_webhook_fail_open_count{name=\"gates."));
        ours.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>()
    };
    let update = |name: &str, change| drop(cluster.patch(&format!("/api/v1/namespaces/default/pods/{name}"), &change));
    update("queued", json!({"metadata": {"labels": {"new": "label"}}}));
    update("queued", json!({"spec": {"schedulingGates": [gates[0]]}}));
    update("left-out", json!({"spec": {"schedulingGates": null}}));
    assert_eq!(calls(), 0);
    update("queued", json!({"spec": {"schedulingGates": null}}));
    assert_eq!(calls(), 1);
    update("queued", json!({"metadata": {"finalizers": null}}));
    assert_eq!(calls(), 1);
}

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
    assert!(
        may("get secret/zonespread-tls") && may("watch configmap/cluster-autoscaler-status --namespace=kube-system")
    );
    for what in [
        "get secret/other",
        "list secrets",
        "patch mutatingwebhookconfiguration/other",
        "create pods",
        "delete pods",
        "list configmaps --namespace=kube-system",
        "update configmaps",
    ] {
        assert!(!may(what), "{what}");
    }
}
