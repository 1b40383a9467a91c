//! The real Cluster Autoscaler, with its kwok provider.

use std::process::Command;

use serde_json::{Value, json};

use crate::ZONES;
use crate::karpenter::Market;
use crate::outcome::PRICE;
use crate::support::objects::{node, with};
use crate::support::{Cluster, Process, located, wait_for};

/// With a node group for each of the zones a, b and c, of at most so many nodes.
pub fn start(cluster: &Cluster, most: [u32; 3], args: &[&str]) -> Process {
    let templates = ZONES.into_iter().zip(most).map(|(zone, most)| {
        let (name, price) = (format!("kwok-{zone}"), Market::ORDINARY.price(16, zone));
        let labels = json!({"group": name, PRICE: price.to_string(), "kubernetes.io/hostname": null});
        let annotations = json!({"cluster-autoscaler.kwok.nodegroup/max-count": most.to_string()});
        with(node(&name, zone), json!({"metadata": {"labels": labels, "annotations": annotations}}))
    });
    let templates = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(templates)});
    let config = json!({
        "apiVersion": "v1alpha1", "readNodesFrom": "configmap", "configmap": {"name": "templates"},
        "nodegroups": {"fromNodeLabelKey": "group"}, "nodes": {"skipTaint": true},
    });
    for (name, key, value) in [("kwok-provider-config", "config", config), ("templates", "templates", templates)] {
        cluster.post(
            "/api/v1/namespaces/default/configmaps",
            &json!({"metadata": {"name": name}, "data": {key: value.to_string()}}),
        );
    }
    let program = located("ZONESPREAD_TEST_CLUSTER_AUTOSCALER", "Cluster Autoscaler's program, with its kwok provider");
    let mut command = Command::new(program);
    command.args(["--cloud-provider=kwok", "--address=127.0.0.1:0", "--leader-elect=false", "--scan-interval=3s"]);
    command.args(["--kube-client-qps=200", "--kube-client-burst=200", "--max-total-unready-percentage=100"]).args(args);
    command
        .arg("--kubeconfig")
        .arg(cluster.path("kubeconfig"))
        .env_clear()
        .env("KUBECONFIG", cluster.path("kubeconfig"));
    command.envs([("KWOK_PROVIDER_MODE", "local"), ("POD_NAMESPACE", "default")]);
    let autoscaler = Process::spawn(&mut command, &cluster.path("autoscaler.log"));
    let status = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status";
    wait_for("Cluster Autoscaler's status", || cluster.request("GET", status, None).ok());
    autoscaler
}
