//! `doctor` says when the cluster view is not what the config counts on.

use serde_json::json;

use crate::support::objects::THREE_ZONES;
use crate::support::{Cluster, wait_until};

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
    cluster.wait_for_view_findings(&[]);

    cluster.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/zonespread");
    cluster.wait_for_view_findings(&["cluster view: view-forbidden"]);
    cluster.command("doctor").says("the replicas may not list nodes, watch nodes");
}
