use serde_json::{Value, json};

use super::*;
use crate::model::labels::Operator;

const FAMILY: &str = "karpenter.k8s.aws/instance-family";

fn node_pool(group: &str, requirements: Value) -> NodePool {
    let spec = json!({"requirements": requirements, "nodeClassRef": {"group": group}});
    let template = json!({"metadata": {"labels": {"team": "ml"}}, "spec": spec});
    serde_json::from_value(json!({"spec": {"template": template}})).unwrap()
}

#[track_caller]
fn assert_offers(pool: &NodePool, table: &[(&str, &str, bool)]) {
    for &(key, value, is_offered) in table {
        let rule = Requirement::new(key, Operator::In, [value]);
        assert_eq!(pool.conflict([&rule]), (!is_offered).then_some(key), "{key}={value}");
    }
}

#[test]
fn finds_the_label_that_rules_a_node_out() {
    let requirements = json!([
        {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m"], "minValues": 2},
        {"key": "karpenter.k8s.aws/instance-generation", "operator": "Gte", "values": ["6"]},
    ]);
    let table = [
        (keys::INSTANCE_TYPE, "m6id.24xlarge", true),
        (keys::INSTANCE_TYPE, "m5.large", false),
        (keys::INSTANCE_TYPE, "r7g.large", false),
        (keys::INSTANCE_TYPE, "m6id.lrage", false),
        (FAMILY, "c7i-flex", true),
        (FAMILY, "mac2", false),
        (keys::ARCH, "arm64", true),
        ("team", "ml", true),
        ("team", "web", false),
        ("disk", "ssd", false),
    ];
    assert_offers(&node_pool("karpenter.k8s.aws", requirements), &table);
}

#[test]
fn takes_only_its_providers_own_labels_as_built_in() {
    let table = [
        ("karpenter.k8s.aws/instance-cpu", "8", true),
        ("karpenter.k8s.aws/instance-cpus", "8", false),
        ("eks.amazonaws.com/instance-cpu", "8", false),
        ("eks.amazonaws.com/nodegroup", "a", false),
        ("node-role.kubernetes.io/batch", "true", false),
        ("node.kubernetes.io/lifecycle", "spot", false),
        (keys::ZONE_ID, "usw2-az1", true),
    ];
    assert_offers(&node_pool("karpenter.k8s.aws", json!([])), &table);
    let table =
        [("karpenter.azure.com/sku-family", "D", true), (FAMILY, "m6i", false), (keys::INSTANCE_TYPE, "D4.v3", true)];
    assert_offers(&node_pool("karpenter.azure.com", json!([])), &table);
}

#[test]
fn reads_the_keys_of_eks_auto_mode() {
    let category = json!([{"key": "eks.amazonaws.com/instance-category", "operator": "In", "values": ["c"]}]);
    let table = [
        (keys::INSTANCE_TYPE, "c7i.large", true),
        (keys::INSTANCE_TYPE, "m7i.large", false),
        ("eks.amazonaws.com/instance-family", "r6i", false),
        ("eks.amazonaws.com/compute-type", "auto", true),
        (FAMILY, "c7i", false),
    ];
    assert_offers(&node_pool("eks.amazonaws.com", category), &table);
}

#[test]
fn knows_a_types_architecture_by_its_name() {
    let arm = ["m7g.large", "c7gn.large", "g5g.xlarge", "im4gn.large", "a1.large", "p6e-gb200.36xlarge"];
    let x86 = ["m7i.large", "g4dn.xlarge", "g6.xlarge", "c7a.large", "m7i-flex.large"];
    for (arch, offered, others) in [("arm64", &arm[..], &x86[..]), ("amd64", &x86, &arm)] {
        let pool = node_pool("", json!([{"key": keys::ARCH, "operator": "In", "values": [arch]}]));
        let table = offered.iter().chain(others).map(|name| (keys::INSTANCE_TYPE, *name, offered.contains(name)));
        assert_offers(&pool, &Vec::from_iter(table));
    }
}

#[test]
fn counts_the_values_that_are_left_against_min_values() {
    let pool = node_pool("", json!([{"key": FAMILY, "operator": "Exists", "minValues": 2}]));
    let left = |key, values: &[&'static str]| {
        pool.too_few([&Requirement::new(key, Operator::In, values.iter().copied())]).map(|few| few.left)
    };
    assert_eq!(left(keys::INSTANCE_TYPE, &["m6i.large", "m6i.xlarge"]), Some(1));
    assert_eq!(left(keys::INSTANCE_TYPE, &["m6i.large", "m7i.large"]), None);
    assert_eq!(left(FAMILY, &["m6i"]), Some(1));
    assert_eq!(left(keys::ZONE, &["a"]), None);
}
