//! Seeded random clusters, with pools and work for them.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::objects::{THREE_ZONES, ZONE, node, pod, with};

const TYPE: &str = "node.kubernetes.io/instance-type";
const PODS: usize = 300;

pub struct Scene {
    pub nodes: Vec<Value>,
    /// Pods that are not batch work, each on its node.
    pub services: Vec<Value>,
    /// Each pool's name and config.
    pub pools: Vec<(String, String)>,
    pub pods: Vec<Value>,
}

impl Scene {
    /// The work asks for between a third of the cluster's CPU and a little more than all of it.
    pub fn new(seed: u64) -> Self {
        let random = &mut StdRng::seed_from_u64(seed);
        let (count, skew) = (random.random_range(20..=100), random.random_range(0.0..0.7));
        let nodes: Vec<_> = (0..count).map(|index| random_node(random, index, skew)).collect();
        let service = |node: &Value| {
            let (metadata, name) =
                (json!({"name": node["metadata"]["name"], "annotations": null}), &node["metadata"]["name"]);
            with(sized(random.random_range(100..4000), 4096), json!({"metadata": metadata, "spec": {"nodeName": name}}))
        };
        let services = nodes.iter().step_by(4).map(service).collect();
        let pools: Vec<_> = (0..3).map(|index| (format!("pool-{seed}-{index}"), random_pool(random))).collect();

        let mean_millicores = (count as f64 * 18_000.0 * random.random_range(0.3..1.1) / PODS as f64) as u32;
        let mut pods = Vec::new();
        for run in 0..PODS / 20 {
            let cpu = mean_millicores * random.random_range(50..150) / 100;
            let kind = if random.random_bool(0.3) { "spark-app-selector" } else { "runner-pod" };
            let labels = json!({kind: format!("run-{run}"), "zonespread.dev/pool": pools.choose(random).unwrap().0});
            let template =
                with(sized(cpu, cpu * random.random_range(1..6)), json!({"spec": authors_rules(random, kind, run)}));
            let named = |index| json!({"metadata": {"name": format!("run-{run:02}-{index:02}"), "labels": labels}});
            pods.extend((0..20).map(|index| with(template.clone(), named(index))));
        }
        Self { nodes, services, pools, pods }
    }
}

fn sized(millicores: u32, mebibytes: u32) -> Value {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")});
    let containers = json!([{"name": "work", "image": "work", "resources": {"requests": requests}}]);
    with(pod("none"), json!({"spec": {"containers": containers}}))
}

fn random_node(random: &mut StdRng, index: usize, skew: f64) -> Value {
    let zone = if random.random_bool(skew) { "a" } else { ["a", "b", "c"][index % 3] };
    let (name, cores, gibibytes) = *[("small", 8, 32), ("medium", 16, 64), ("large", 32, 96)].choose(random).unwrap();
    let capacity = if random.random_bool(0.3) { "spot" } else { "on-demand" };
    let labels = json!({TYPE: name, "capacity": capacity, "generation": random.random_range(5..8).to_string()});
    let effect = [Some("NoSchedule"), Some("PreferNoSchedule")].get(random.random_range(0..12)).copied().flatten();
    let taints = Vec::from_iter(effect.map(|effect| json!({"key": "team", "value": "ci", "effect": effect})));
    let resources = json!({"cpu": cores.to_string(), "memory": format!("{gibibytes}Gi")});
    let status = json!({"capacity": resources, "allocatable": resources});
    with(
        node(&format!("node-{index}"), zone),
        json!({"metadata": {"labels": labels}, "spec": {"taints": taints}, "status": status}),
    )
}

fn random_pool(random: &mut StdRng) -> String {
    let two_zones = format!("nodeAffinity: {{{ZONE}: [a, c]}}");
    let choices: [&[&str]; 5] = [
        &[THREE_ZONES, THREE_ZONES, &two_zones],
        &[
            "",
            "strategy: rotate",
            "strategy: none",
            "spread: [{whenUnsatisfiable: DoNotSchedule, maxSkew: 2}]",
            "spread: [{groupBy: run}, {topologyKey: kubernetes.io/hostname}]",
        ],
        &["", "", "colocation: required"],
        &["", "", "instanceTypes: [medium, large]", "preferredNodeAffinity: [{weight: 30, match: {capacity: spot}}]"],
        &["", "tolerations: [{key: team, operator: Exists}]"],
    ];
    choices.map(|lines| *lines.choose(random).unwrap()).join("\n")
}

fn authors_rules(random: &mut StdRng, label: &str, run: usize) -> Value {
    let rule = |key: &str, operator: &str, value: &str| json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
    let required = |terms: &[Value]| json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}});
    let own_run = json!({"matchExpressions": [{"key": label, "operator": "In", "values": [format!("run-{run}")]}]});
    match random.random_range(0..14) {
        0 => json!({"nodeSelector": {"capacity": "spot"}}),
        1 => json!({"nodeSelector": {"disk": "none-has-this"}}),
        2 => json!({"nodeSelector": {"capacity": "spot", "generation": "7", ZONE: "b", TYPE: "large"}}),
        3 => required(&[rule("generation", "Gt", "5"), rule(TYPE, "In", "small")]),
        4 => required(&[rule(ZONE, "NotIn", "a")]),
        5 => json!({"tolerations": [{"key": "team", "value": "ci", "effect": "NoSchedule"}]}),
        6 => json!({"topologySpreadConstraints": [
            {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own_run},
        ]}),
        _ => json!({}),
    }
}
