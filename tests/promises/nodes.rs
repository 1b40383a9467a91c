//! Which nodes a pod fits, by trying every node there could be. It shares nothing with the webhook's algebra.

use std::collections::BTreeSet;

use serde_json::Value;

use super::objects::ZONE;

pub const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
pub const ZONE_ID: &str = "topology.k8s.aws/zone-id";

/// For each of a node's four traits, every value that a generated rule names, one that none does, and no label.
const TRAITS: [&[Option<&str>]; 4] = [
    &[Some("a"), Some("b"), Some("c"), Some("d"), Some("e"), None],
    &[Some("x"), Some("y"), Some("z"), Some("other"), None],
    &[Some("x"), Some("y"), Some("z"), Some("other"), None],
    &[Some("3"), Some("4"), Some("5"), Some("6"), Some("7"), Some("other"), None],
];

/// A node, as the index of its value for each trait.
pub type Node = [usize; 4];

fn trait_of(key: &str) -> usize {
    match key {
        ZONE | EBS_ZONE | ZONE_ID => 0,
        "kubernetes.io/arch" => 1,
        "node.kubernetes.io/instance-type" => 2,
        "generation" => 3,
        other => panic!("no node has the label {other}"),
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn holds(rule: &Value, label: Option<&str>) -> bool {
    let values: Vec<_> =
        items(&rule["values"]).iter().map(|value| value.as_str().unwrap().trim_start_matches("id-")).collect();
    let order = || Some(label?.parse::<i64>().ok()?.cmp(&values[0].parse().unwrap()));
    match rule["operator"].as_str().unwrap() {
        "In" => label.is_some_and(|label| values.contains(&label)),
        "NotIn" => !label.is_some_and(|label| values.contains(&label)),
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        "Gt" => order().is_some_and(std::cmp::Ordering::is_gt),
        "Lt" => order().is_some_and(std::cmp::Ordering::is_lt),
        other => panic!("unknown operator {other}"),
    }
}

pub fn fitting(pod: &Value) -> BTreeSet<Node> {
    let selector = pod["spec"]["nodeSelector"].as_object().into_iter().flatten();
    let selector: Vec<_> =
        selector.map(|(key, value)| serde_json::json!({"key": key, "operator": "In", "values": [value]})).collect();
    let terms =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    let is_empty = |term: &Value| items(&term["matchExpressions"]).is_empty() && items(&term["matchFields"]).is_empty();
    let terms: Vec<&[Value]> = match terms.as_array() {
        Some(terms) => {
            terms.iter().filter(|term| !is_empty(term)).map(|term| items(&term["matchExpressions"])).collect()
        }
        None => vec![&[]],
    };
    let mut nodes = BTreeSet::new();
    for rules in terms {
        let [zones, arches, types, generations] = [0, 1, 2, 3].map(|index| {
            let on_trait =
                || rules.iter().chain(&selector).filter(|rule| trait_of(rule["key"].as_str().unwrap()) == index);
            (0..TRAITS[index].len())
                .filter(|value| on_trait().all(|rule| holds(rule, TRAITS[index][*value])))
                .collect::<Vec<_>>()
        });
        for zone in &zones {
            for arch in &arches {
                nodes.extend(
                    types
                        .iter()
                        .flat_map(|kind| generations.iter().map(|generation| [*zone, *arch, *kind, *generation])),
                );
            }
        }
    }
    nodes
}
