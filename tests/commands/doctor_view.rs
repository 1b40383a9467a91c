//! `doctor` says when the cluster view is not what the config counts on.

mod pins;
mod shipping;

use serde_json::json;

use crate::running::Ran;
use crate::support::objects::{THREE_ZONES, ZONE, is_patched, pod};
use crate::support::{Cluster, Install, NAMESPACE, Relay, Server, wait_until, zonespread};

const ENFORCE: &str = "autoCordon: {mode: enforce}";

impl Cluster {
    /// The API server takes a moment to act on a changed role.
    #[track_caller]
    fn wait_for_view_findings(&self, expected: &[&str]) {
        let flags = "--allow no-endpoints,no-ca-bundle,not-patched";
        wait_until(&format!("the findings {expected:?}"), || self.findings(flags) == expected);
    }
}

#[test]
fn holds_the_config_against_the_deployment_and_its_rights() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let helm = |verb, view| cluster.helm(verb, json!({"webhook": {"failurePolicy": "Ignore"}, "clusterView": view}));
    helm("install", json!({"enabled": false}));
    cluster.add_nodes([1, 1, 1]);
    cluster.put_config("pool", "p", &format!("{THREE_ZONES}\nstrategy: balance")).unwrap();
    cluster.command("doctor").says("off, so balance acts as rotate");
    cluster.put_config("system", "system", ENFORCE).unwrap();
    cluster.put_config("pool", "open", "strategy: rotate").unwrap();
    cluster.wait_for_view_findings(&["autoCordon: view-off", "cluster view: view-off"]);

    helm("upgrade", json!({"enabled": true}));
    cluster.wait_for_view_findings(&["autoCordon: cannot-cordon"]);
    cluster.command("doctor").says("unknown cluster view it is on, but");
    helm("upgrade", json!({"enabled": true, "writeCordons": true}));
    cluster.wait_for_view_findings(&[]);

    cluster.patch("/api/v1/nodes/c-0", &json!({"spec": {"unschedulable": true}}));
    cluster.wait_for_view_findings(&["pool p: zone-offers-nothing"]);
    cluster.put_config("pool", "p", &format!("{THREE_ZONES}\nautoscaled: true")).unwrap();
    cluster.wait_for_view_findings(&["pins: gangs-split"]);
    cluster.put_config("system", "system", &format!("{ENFORCE}\ngangStrategy: none")).unwrap();
    cluster.wait_for_view_findings(&[]);

    cluster.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/zonespread");
    cluster.wait_for_view_findings(&["cluster view: view-forbidden"]);
    cluster.command("doctor").says("the replicas may not list nodes, watch nodes");
}

#[test]
fn tells_a_current_view_from_a_stale_one() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.helm("install", json!({"clusterView": {"enabled": true}}));
    cluster.add_node("only", "a", json!({}));
    let link = Relay::start(cluster.runtime.handle(), (cluster.api_address.ip(), 0).into());
    link.route_to([cluster.api_address]);
    let (mut command, log) = cluster.replica_command(link.address, Some(cluster.service_address()));
    let _replica = Server::start(&mut command, &log).ready();
    cluster.wait_for_webhook();
    cluster.set_endpoints(true);
    cluster.command("doctor").exits(0).says("ok cluster view on, and current");

    // The view adds no spread here, which is not a stale config.
    let label = |zone| cluster.patch("/api/v1/nodes/only", &json!({"metadata": {"labels": {ZONE: zone}}}));
    label(None);
    wait_until("the view", || cluster.dry_run(&pod("probe")).is_ok_and(|pod| !is_patched(&pod)));
    assert_eq!(cluster.findings(""), ["nodes: no-zone-label"]);
    label(Some("a"));
    cluster.wait_for_webhook();
    // The view is seen to be current even where there is nothing to add.
    cluster.put_config("system", "system", "strategy: none").unwrap();
    cluster.wait_for_effect(&pod("p"), |pod| !is_patched(pod));
    cluster.command("doctor").exits(0).says("with nothing to add").says("ok cluster view on, and current");
    cluster.delete(&Cluster::config_path("system"));
    cluster.wait_for_effect(&pod("p"), is_patched);

    link.route_to([]);
    link.drop_connections();
    wait_until("view-stale", || cluster.findings("") == ["cluster view: view-stale"]);
    link.route_to([cluster.api_address]);
    wait_until("no finding", || cluster.findings("").is_empty());
}

#[test]
fn sees_that_only_the_view_of_volumes_is_blind() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.helm("install", json!({"clusterView": {"enabled": true}}));
    cluster.add_nodes([1, 1, 1]);
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let path = format!("{rbac}/clusterroles/zonespread");
    let role = cluster.get(&path).to_string().replace(r#","persistentvolumes""#, "");
    cluster.request("PUT", &path, Some(&serde_json::from_str(&role).unwrap())).unwrap();
    let _install = Install::start(&cluster, 1);
    cluster.set_endpoints(true);

    // This user may not ask for the replicas' rights, so only the dry run can tell.
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]},
    ]);
    cluster.post(&format!("{rbac}/clusterroles"), &json!({"metadata": {"name": "user"}, "rules": rules}));
    let binding = json!({
        "metadata": {"name": "user"},
        "roleRef": {"kind": "ClusterRole", "name": "user"},
        "subjects": [{"kind": "ServiceAccount", "name": "user", "namespace": NAMESPACE}],
    });
    cluster.post(&format!("{rbac}/clusterrolebindings"), &binding);
    cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts"), &json!({"metadata": {"name": "user"}}));
    let kubeconfig = cluster.kubeconfig_of("user", cluster.api_address);
    let doctor = || {
        let mut command = zonespread();
        command.env("KUBECONFIG", &kubeconfig);
        Ran::of(command, "doctor", b"")
    };
    wait_until("the refused watch", || doctor().out.contains("may not watch volumes"));
    doctor().exits(1).says("so it decides on pods with a volume claim as if the view were off");
}
