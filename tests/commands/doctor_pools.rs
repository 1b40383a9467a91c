//! `doctor` names each way in which a pool does not suit the cluster, once it is planted.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::running::fixture;
use crate::support::objects::{THREE_ZONES, ZONE};
use crate::support::{Cluster, NAMESPACE, wait_until};

const TYPE: &str = "node.kubernetes.io/instance-type";
const NODE_POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
const NONE: [&str; 0] = [];

/// Nothing is installed, since pools are judged without the webhook.
fn start() -> Option<Cluster> {
    let cluster = Cluster::api_server(&[])?;
    cluster.create_namespace(NAMESPACE, json!({}));
    Some(cluster)
}

impl Cluster {
    /// The codes of the findings on nodes and pools, with this as the config of the pool `p`.
    #[track_caller]
    fn pool_findings(&self, text: &str) -> Vec<String> {
        self.put_config("pool", "p", text).unwrap();
        let all = self.findings("--webhook-namespace zonespread");
        all.iter()
            .filter_map(|line| line.strip_prefix("pool p: ").or(line.strip_prefix("nodes: ")))
            .map(Into::into)
            .collect()
    }

    fn add_node_pool(&self, name: &str, requirements: Value) {
        let spec = json!({"template": {"spec": {"requirements": requirements}}});
        let object =
            json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec});
        wait_until("the CRD", || self.request("POST", NODE_POOLS, Some(&object)).is_ok());
    }
}

#[test]
fn holds_pools_against_nodes_and_node_pools() {
    let Some(cluster) = start() else { return };
    for zone in ["a", "b", "c"] {
        cluster.add_node(zone, zone, json!({"metadata": {"labels": {TYPE: "m6id.large"}}}));
    }
    assert_eq!(cluster.pool_findings(&format!("{THREE_ZONES}\ninstanceTypes: [m6id.large]")), NONE);
    let four_zones = format!("nodeAffinity: {{{ZONE}: [a, b, c, d]}}");
    assert_eq!(cluster.pool_findings(&four_zones), ["zone-not-offered"]);
    assert_eq!(cluster.pool_findings("instanceTypes: [m6id.large, c7g.large]"), ["instance-type-not-offered"]);
    assert_eq!(cluster.pool_findings("nodeAffinity: {disk: ssd}"), ["nothing-matches"]);

    cluster.post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &serde_json::from_str(&fixture("nodepool-crd.json")).unwrap(),
    );
    let recent = json!({"key": "karpenter.k8s.aws/instance-generation", "operator": "Gte", "values": ["6"]});
    cluster.add_node_pool("general", json!([{"key": ZONE, "operator": "In", "values": ["a", "d"]}, recent]));
    assert_eq!(cluster.pool_findings(&four_zones), NONE);
    assert_eq!(cluster.pool_findings("instanceTypes: [m6id.large, c7g.large]"), NONE);
    assert_eq!(cluster.pool_findings("instanceTypes: [m6id.large, c5.large]"), ["instance-type-not-offered"]);
    cluster
        .add_node_pool("p", json!([{"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["r"]}]));
    assert_eq!(cluster.pool_findings("instanceTypes: [m6id.large, c7g.large]"), ["nodepool-conflict"]);

    cluster.add_node("bare", "", json!({"metadata": {"labels": {ZONE: null}}}));
    cluster.put_config("pool", "typo", "instanceTypes: [m6id.lrage]\nnodeAffinity: {disk: ssd}").unwrap();
    cluster.put_config("pool", "fine", THREE_ZONES).unwrap();
    assert_snapshot!(cluster.command("doctor --webhook-namespace zonespread").exits(1).text());
    assert_eq!(cluster.pool_findings(""), ["no-zone-label"]);
}

#[test]
fn finds_what_defeats_a_strategy() {
    let Some(cluster) = start() else { return };
    let hard = |more: &str| format!("{THREE_ZONES}\nspread: [{{whenUnsatisfiable: DoNotSchedule, {more}}}]");
    let change_c = |change: Value| cluster.patch("/api/v1/nodes/c-0", &change);
    cluster.add_nodes([1, 1, 1]);
    assert_eq!(cluster.pool_findings(&hard("minDomains: 3")), NONE);

    change_c(json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    assert_eq!(cluster.pool_findings(&hard("")), ["hard-spread-gap"]);
    assert_eq!(cluster.pool_findings(&hard("minDomains: 3")), ["hard-spread-stalls"]);
    assert_eq!(cluster.pool_findings(&hard("nodeTaintsPolicy: Ignore")), ["hard-spread-stalls"]);
    assert_eq!(cluster.pool_findings(&format!("{}\ntolerations: [{{key: gpu, operator: Exists}}]", hard(""))), NONE);
    change_c(json!({"spec": {"taints": null, "unschedulable": true}}));
    assert_eq!(cluster.pool_findings(&hard("")), ["hard-spread-stalls"]);
    change_c(json!({"spec": {"unschedulable": null}}));
    cluster.patch("/api/v1/nodes/c-0/status", &json!({"status": {"allocatable": {"nvidia.com/gpu": "8"}}}));
    assert_eq!(cluster.pool_findings(&hard("")), ["hard-spread-stalls"; 2]);

    // More than one page of them.
    (0..510).for_each(|index| cluster.add_node(&format!("more-{index}"), "a", json!({})));
    assert_eq!(cluster.pool_findings(THREE_ZONES), ["weak-preferences"]);
    assert_eq!(cluster.pool_findings(&format!("{THREE_ZONES}\ncolocation: required")), NONE);
    cluster.command("doctor").says("511 in a, 1 in b, 1 in c");
}
