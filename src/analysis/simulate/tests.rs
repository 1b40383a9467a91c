//! Properties of the model. Its agreement with the real scheduler is tested in `tests/planning`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::config::Store;
use crate::manifest::objects::Object;
use crate::model::labels::keys;
use crate::testing::{job_pod, source};

const ZONES: [&str; 3] = ["a", "b", "c"];

/// A node's zone and cores, and the cores of the pods that are put on it while they fit.
type Packed = (usize, u32, Vec<u32>);

fn packed_nodes() -> impl Strategy<Value = Vec<Packed>> {
    prop::collection::vec((0..3_usize, 4..17_u32, prop::collection::vec(1..8_u32, 0..12)), 1..12)
}

fn inventory(nodes: &[Packed]) -> Inventory {
    let mut all = Inventory::default();
    let mut add = |kind, name: &str, object: Value| all.add(Object { kind, name, json: &object.to_string() }).unwrap();
    for (index, (zone, cores, pods)) in nodes.iter().enumerate() {
        let (name, mut free) = (format!("n{index}"), *cores);
        let labels = json!({keys::ZONE: ZONES[*zone]});
        add(
            "Node",
            &name,
            json!({"metadata": {"name": name, "labels": labels}, "status": {"allocatable": {"cpu": cores}}}),
        );
        for cpu in pods.iter().filter(|cpu| free.checked_sub(**cpu).map(|rest| free = rest).is_some()) {
            let containers = json!([{"resources": {"requests": {"cpu": cpu}}}]);
            add("Pod", "", job_pod(json!({"spec": {"nodeName": name, "containers": containers}})));
        }
    }
    all
}

fn forecast(cluster: &Inventory, pool: &str) -> Forecast {
    let snapshot = Store::from_iter([source("pool", "batch", pool)]).compile();
    assert!(snapshot.problems.is_empty());
    simulate(&Config { snapshot, namespaces: Default::default() }, cluster, &[], &Options::default()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn soft_rules_strand_no_pod_however_full_the_cluster(
        nodes in packed_nodes(),
        strategy in prop::sample::select(&["spread", "rotate", "colocate", "none"][..]),
    ) {
        let pool = format!("{{strategy: {strategy}, nodeAffinity: {{{}: [a, b, c]}}}}", keys::ZONE);
        prop_assert_eq!(forecast(&inventory(&nodes), &pool).stranded, 0);
    }

    #[test]
    fn each_pod_is_counted_once_and_only_where_it_may_go(nodes in packed_nodes()) {
        let cluster = inventory(&nodes);
        let found = forecast(&cluster, &format!("nodeAffinity: {{{}: [a, b]}}", keys::ZONE));
        let (mut placed, mut cpu) = (0, 0);
        for row in found.pools.iter().flat_map(|pool| &pool.zones) {
            let allowed = |(zone, ..): &&Packed| *zone < 2 && row.zone.as_deref() == Some(ZONES[*zone]);
            let cores: u32 = nodes.iter().filter(allowed).map(|(_, cores, _)| cores).sum();
            prop_assert!(row.usage.after.cpu.units() <= cores.into());
            (placed, cpu) = (placed + row.usage.after.pods, cpu + row.usage.before.cpu.units());
        }
        let unplaced: usize = found.unplaced.iter().map(|group| group.pods.len()).sum();
        prop_assert_eq!(placed + unplaced, cluster.pods.len());
        let cores: u32 = nodes.iter().filter(|(zone, ..)| *zone < 2).map(|(_, cores, _)| cores).sum();
        prop_assert!(cpu <= cores.into() || found.stranded > 0);
    }
}
