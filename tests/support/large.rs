//! Work for the real scheduler on 1,000 nodes, of which it scores only a sample.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Cluster;
use super::objects::with;

pub const PODS: usize = 600;
const TENANTS: usize = 60;

/// Adds the nodes, split 800/100/100, and the tenants' namespaces.
pub fn fill(cluster: Cluster) -> Cluster {
    cluster.add_nodes([800, 100, 100]);
    (0..TENANTS).for_each(|tenant| cluster.create_namespace(&format!("team-{tenant}"), json!({})));
    cluster
}

/// Ten pods in each of 60 namespaces: the pods per zone.
pub fn run_tenants(cluster: &Cluster, pod: &Value) -> [usize; 3] {
    run(cluster, |_| pod.clone()).1
}

/// A Spark application of ten pods in each of 60 namespaces: how many stayed in one zone, and the pods per zone.
pub fn run_gangs(cluster: &Cluster, pod: &Value) -> (usize, [usize; 3]) {
    let labelled = |tenant| json!({"metadata": {"labels": {"spark-app-selector": format!("app-{tenant}")}}});
    run(cluster, |tenant| with(pod.clone(), labelled(tenant)))
}

/// Four clients create the pods, so that the API server opens several connections and every replica gets some.
fn run(cluster: &Cluster, pod_of: impl Fn(usize) -> Value + Sync) -> (usize, [usize; 3]) {
    const CLIENTS: usize = 4;
    cluster.clear();
    let create = &|client: usize| {
        for tenant in (client..PODS).step_by(CLIENTS).map(|index| index / (PODS / TENANTS)) {
            cluster.create_pod(&format!("team-{tenant}"), &pod_of(tenant));
        }
    };
    std::thread::scope(|scope| (0..CLIENTS).for_each(|client| drop(scope.spawn(move || create(client)))));

    let (placed, mut by_tenant) = (cluster.placements(PODS), BTreeMap::<_, BTreeSet<_>>::new());
    for (pod, zone) in &placed {
        by_tenant.entry(pod["metadata"]["namespace"].as_str()).or_default().insert(zone);
    }
    let whole = by_tenant.values().filter(|zones| zones.len() == 1 && !zones.contains(&None)).count();
    (whole, ["a", "b", "c"].map(|name| placed.iter().filter(|(_, zone)| zone.as_deref() == Some(name)).count()))
}
