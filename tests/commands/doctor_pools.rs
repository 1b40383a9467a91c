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

    fn add_node_pool_crd(&self) {
        let crd = serde_json::from_str(&fixture("nodepool-crd.json")).unwrap();
        self.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    }

    fn add_node_pool(&self, name: &str, requirements: Value) {
        self.post_node_pool(name, json!({"template": {"spec": {"requirements": requirements}}}));
    }

    fn post_node_pool(&self, name: &str, spec: Value) {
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

    cluster.add_node_pool_crd();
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
    cluster.delete("/api/v1/nodes/bare");

    // A NodePool is a pool's by its template's labels, or by an alias.
    cluster.delete(&format!("{NODE_POOLS}/p"));
    cluster.put_config("system", "system", "poolKeys: [team]").unwrap();
    let arm = json!([{"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}, {"key": TYPE, "operator": "Exists", "minValues": 2}]);
    cluster.post_node_pool(
        "arm",
        json!({"template": {"metadata": {"labels": {"team": "p"}}, "spec": {"requirements": arm}}}),
    );
    assert_eq!(cluster.pool_findings("instanceTypes: [m7g.large, c7g.large]"), NONE);
    assert_eq!(cluster.pool_findings("instanceTypes: [m7i.large, c7i.large]"), ["nodepool-conflict"]);
    assert_eq!(cluster.pool_findings("instanceTypes: [m7g.large]"), ["nodepool-conflict"]);
    cluster
        .command("doctor --webhook-namespace zonespread")
        .says("1 of the 2 values of node.kubernetes.io/instance-type");
    assert_eq!(cluster.pool_findings("{instanceTypes: [m6g.large, a1.large]}"), NONE);
    assert_eq!(
        cluster.pool_findings("{instanceTypes: [a1.large, a1.xlarge], aliases: [general]}"),
        ["nodepool-conflict"]
    );

    // A static NodePool launches nothing for a pod.
    cluster.patch(&format!("{NODE_POOLS}/arm"), &json!({"spec": {"replicas": 0}}));
    assert_eq!(
        cluster.pool_findings("instanceTypes: [m7g.large, c7g.large]"),
        ["instance-type-not-offered", "nothing-matches"]
    );
}

#[test]
fn finds_a_zone_that_is_down_and_nodes_without_one() {
    let Some(cluster) = start() else { return };
    cluster.add_node("bare", "", json!({"metadata": {"labels": {ZONE: null}}}));
    cluster.command("doctor").says("soft zone spread then cancels a pod's own soft spread over hosts");
    cluster.delete("/api/v1/nodes/bare");

    cluster.add_nodes([1, 1, 5]);
    let lose = |name: &str| {
        let conditions = json!([{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]);
        cluster.patch(&format!("/api/v1/nodes/{name}/status"), &json!({"status": {"conditions": conditions}}));
    };
    ["c-0", "c-1"].into_iter().for_each(lose);
    assert_eq!(cluster.pool_findings(THREE_ZONES), NONE);
    lose("c-2");
    assert_eq!(cluster.pool_findings(THREE_ZONES), ["zone-down"]);
    let leaving = json!({"spec": {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}});
    cluster.patch("/api/v1/nodes/c-2", &leaving);
    assert_eq!(cluster.pool_findings(THREE_ZONES), NONE);

    lose("b-0");
    let doctor = "doctor --webhook-namespace zonespread";
    cluster.command(doctor).says("error nodes 1 of 1 in b are not Ready").says("`zonespread cordon b`");
    cluster.put_config("cordon", "cordon-b", "zone: b").unwrap();
    cluster.command(doctor).says("warning nodes 1 of 1 in b are not Ready; the zone is cordoned");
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
    assert_eq!(cluster.pool_findings(&hard("")), ["hard-spread-gap"]);
    assert_eq!(cluster.pool_findings(&hard("nodeTaintsPolicy: Ignore")), ["hard-spread-stalls"]);
    change_c(json!({"spec": {"unschedulable": null}}));
    cluster.patch("/api/v1/nodes/c-0/status", &json!({"status": {"allocatable": {"nvidia.com/gpu": "8"}}}));
    assert_eq!(cluster.pool_findings(&hard("")), ["hard-spread-stalls"; 2]);

    // More than one page of them.
    (0..510).for_each(|index| cluster.add_node(&format!("more-{index}"), "a", json!({})));
    assert_eq!(cluster.pool_findings(THREE_ZONES), ["weak-preferences"]);
    assert_eq!(cluster.pool_findings(&format!("{THREE_ZONES}\ncolocation: required")), NONE);
    cluster.command("doctor").says("511 in a, 1 in b, 1 in c");

    // Only the view chooses among zones that are not listed, and only pins hold a pod to one.
    assert_eq!(cluster.pool_findings("strategy: rotate"), NONE);
    cluster.helm("install", json!({"clusterView": {"enabled": true}}));
    assert_eq!(cluster.pool_findings("strategy: rotate"), ["weak-preferences"]);
    assert_eq!(cluster.pool_findings("strategy: balance"), ["weak-preferences"]);
    cluster.put_config("pool", "p", "strategy: rotate").unwrap();
    cluster.command("doctor").says("upgrade the chart with pins.enabled=true, use `strategy: balance`");
    cluster.helm("upgrade", json!({"pins": {"enabled": true}}));
    cluster.command("doctor").says("to do: use `strategy: balance`").says("Pins are on");
    assert_eq!(cluster.pool_findings("strategy: balance"), NONE);
}

#[test]
fn counts_only_the_nodes_that_the_view_does() {
    let Some(cluster) = start() else { return };
    cluster.add_nodes([1, 1, 0]);
    // Its kubelet has never reported Ready. For 15 minutes it counts as starting, which a unit test goes past.
    let never = json!([{"type": "Ready", "status": "False", "reason": "KubeletNotReady", "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
    cluster.add_node("c-0", "c", json!({"status": {"conditions": never}}));
    let doctor = || cluster.command("doctor --webhook-namespace zonespread");
    doctor().says("1 in a, 1 in b, 1 in c (1 starting)");
    cluster.delete("/api/v1/nodes/c-0");

    let taint = json!({"spec": {"taints": [{"key": "team", "value": "ci", "effect": "NoSchedule"}]}});
    cluster.patch("/api/v1/nodes/a-0", &taint);
    assert_eq!(cluster.pool_findings(""), NONE);
    doctor().says("1 of 2 nodes can take its pods");
    cluster.patch("/api/v1/nodes/b-0", &taint);
    assert_eq!(cluster.pool_findings(""), ["taint-not-tolerated"]);
    doctor().says("does not tolerate: team=ci:NoSchedule");
    assert_eq!(cluster.pool_findings("tolerations: [{key: team, operator: Exists}]"), NONE);
}

#[test]
fn says_where_karpenter_can_add_nodes_and_whether_the_replicas_know() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let helm =
        |verb, pins| cluster.helm(verb, json!({"webhook": {"failurePolicy": "Ignore"}, "pins": {"enabled": pins}}));
    let expect = |expected: &[&str]| {
        let flags = "--allow no-endpoints,no-ca-bundle,not-patched,fence-missing";
        wait_until(&format!("the findings {expected:?}"), || cluster.findings(flags) == expected);
    };
    helm("install", false);
    expect(&[]);
    cluster.put_config("system", "system", "autoscaled: true").unwrap();
    expect(&["pins: gangs-split"]);
    cluster.put_config("system", "system", "").unwrap();
    let updated = |at: jiff::Timestamp| {
        let annotations =
            json!({"cluster-autoscaler.kubernetes.io/last-updated": at.strftime("%F %T%.f +0000 UTC").to_string()});
        json!({"metadata": {"name": "cluster-autoscaler-status", "annotations": annotations}})
    };
    let maps = "/api/v1/namespaces/kube-system/configmaps";
    cluster.post(maps, &updated(jiff::Timestamp::now()));
    cluster.command("doctor").says("Cluster Autoscaler adds nodes here, so gangs will be split");
    cluster.patch(&format!("{maps}/cluster-autoscaler-status"), &updated(jiff::Timestamp::UNIX_EPOCH));
    expect(&[]);
    cluster.add_node_pool_crd();
    cluster.add_node_pool("general", json!([{"key": ZONE, "operator": "In", "values": ["a", "b", "c"]}]));
    cluster.add_node("only", "a", json!({"metadata": {"labels": {"karpenter.sh/nodepool": "general"}}}));
    expect(&["pins: gangs-split"]);
    cluster.command("doctor").says("Karpenter adds nodes here, so gangs will be split").says("pins.enabled=true");
    cluster.put_config("system", "system", "colocation: required").unwrap();
    expect(&[]);
    cluster.put_config("system", "system", "").unwrap();

    helm("upgrade", true);
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/zonespread";
    let rules = cluster.get(path)["rules"].take();
    for (resource, finding) in
        [("nodeclaims", "NodePools: nodepools-forbidden"), ("events", "cluster view: view-forbidden")]
    {
        let fewer: Value = serde_json::from_str(&rules.to_string().replace(&format!(r#","{resource}""#), "")).unwrap();
        cluster.patch(path, &json!({"rules": fewer}));
        expect(&[finding]);
        cluster.command("doctor").says(&format!("may not list {resource}, watch {resource}"));
    }
    cluster.patch(path, &json!({"rules": rules}));

    // AWS's node classes list their zones. Azure's do not.
    let on = |group| json!({"template": {"spec": {"nodeClassRef": {"group": group, "name": "default"}}}});
    cluster.post_node_pool("aws", on("karpenter.k8s.aws"));
    expect(&[]);
    cluster.post_node_pool("azure", on("karpenter.azure.com"));
    expect(&["NodePools: nodepool-without-zones"]);
    cluster.command("doctor").says("piled there: azure to do: add to each one's spec.template.spec.requirements");
    ["aws", "azure"].iter().for_each(|name| cluster.delete(&format!("{NODE_POOLS}/{name}")));

    cluster.put_config("pool", "default", "").unwrap();
    expect(&[]);
    cluster.command("doctor").says("the NodePool general can add nodes in a, b, c");
    cluster.put_config("pool", "default", &format!("nodeAffinity: {{{ZONE}: [a, b]}}")).unwrap();
    expect(&[]);
    cluster.command("doctor").says("its zone rules leave out c, where a NodePool could add nodes");

    let general = format!("{NODE_POOLS}/general");
    cluster.patch(&general, &json!({"spec": {"limits": {"cpu": 16}}, "status": {"resources": {"cpu": "16"}}}));
    expect(&["pool default: nodepool-cannot-grow"]);
    cluster.command("doctor").says("no node can be added in a, b: the NodePool general is at its limit of 16 cpu");

    cluster.delete("/api/v1/nodes/only");
    cluster.put_config("pool", "default", "").unwrap();
    let taints = json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}});
    cluster.patch(&general, &json!({"spec": {"limits": null, "template": taints}}));
    expect(&["pool default: taint-not-tolerated"]);
}
