//! One pool's figures, from where its pods are.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Members;
use crate::analysis::inventory::Inventory;
use crate::model::quantity::Quantity;
use crate::model::resources::Resources;

const GB_PER_TB: f64 = 1000.0;

/// A pod, where it is.
#[derive(Clone, Debug)]
pub(super) struct Placed {
    /// That of its node.
    pub capacity_type: Option<&'static str>,
    pub zone: Option<String>,
    pub is_pending: bool,
    pub cpu: Quantity,
    pub gang: Option<u64>,
    pub wait_seconds: Option<i64>,
    pub is_audited: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub pods: usize,
    pub pending: usize,
    pub zones: Vec<ZoneFigures>,
    /// Only gangs with two or more pods in known zones count.
    pub whole_gangs: u64,
    pub split_gangs: u64,
    /// From 0 to 1. `None` without gangs, as the cost is.
    pub cross_zone_share: Option<f64>,
    pub cost_per_tb: Option<f64>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneFigures {
    pub zone: String,
    pub pods: usize,
    pub cpu: Quantity,
    /// Of the pool's requested CPUs, or of its pods if they request none. From 0 to 1.
    pub share: f64,
    /// From a pod's creation to its binding.
    pub median_wait_seconds: Option<i64>,
    pub longest_wait_seconds: Option<i64>,
    pub cpu_by_capacity_type: BTreeMap<&'static str, Quantity>,
    /// What no pod requests, on the nodes that the pool can use. `None` if not every pod was read.
    pub idle_cpu: Option<Quantity>,
}

impl Figures {
    pub(super) fn of(members: &Members, inventory: &Inventory, requested: &[Resources], price: f64) -> Self {
        let mut zones: BTreeMap<&str, Vec<&Placed>> = members.zones.iter().map(|zone| (&**zone, Vec::new())).collect();
        let mut gangs = BTreeMap::<u64, BTreeMap<&str, u64>>::new();
        for pod in &members.pods {
            let Some(zone) = &pod.zone else { continue };
            zones.entry(zone).or_default().push(pod);
            if let Some(run) = pod.gang {
                *gangs.entry(run).or_default().entry(zone).or_default() += 1;
            }
        }
        let gangs = gangs.into_values().map(|zones| Vec::from_iter(zones.into_values()));
        let gangs = Vec::from_iter(gangs.filter(|counts| counts.iter().sum::<u64>() > 1));
        let split_gangs = gangs.iter().filter(|counts| counts.len() > 1).count() as u64;
        let cross_zone_share = cross_zone_share(&gangs);

        let all_cpu: Quantity = zones.values().flatten().map(|pod| pod.cpu).sum();
        let all_pods = zones.values().flatten().count();
        let idle_in = |zone: &str, places: &[usize]| -> Quantity {
            let nodes = places.iter().filter_map(|at| inventory.nodes.get(*at).zip(requested.get(*at)));
            let nodes = nodes.filter(|(node, _)| node.zone() == Some(zone));
            nodes.map(|(node, used)| (node.allocatable.cpu() - used.cpu()).max(Quantity::ZERO)).sum()
        };
        let zones = zones.iter().map(|(zone, pods)| {
            let cpu: Quantity = pods.iter().map(|pod| pod.cpu).sum();
            let mut waits = Vec::from_iter(pods.iter().filter_map(|pod| pod.wait_seconds));
            waits.sort_unstable();
            let mut cpu_by_capacity_type = BTreeMap::new();
            for (kind, cpu) in pods.iter().filter_map(|pod| Some((pod.capacity_type?, pod.cpu))) {
                *cpu_by_capacity_type.entry(kind).or_default() += cpu;
            }
            ZoneFigures {
                zone: (*zone).into(),
                pods: pods.len(),
                cpu,
                share: share((cpu, pods.len()), (all_cpu, all_pods)),
                median_wait_seconds: waits.get(waits.len().saturating_sub(1) / 2).copied(),
                longest_wait_seconds: waits.last().copied(),
                cpu_by_capacity_type,
                idle_cpu: members.nodes.as_ref().map(|places| idle_in(zone, places)),
            }
        });
        Self {
            pods: members.pods.len(),
            pending: members.pods.iter().filter(|pod| pod.is_pending).count(),
            zones: zones.collect(),
            whole_gangs: gangs.len() as u64 - split_gangs,
            split_gangs,
            cross_zone_share,
            cost_per_tb: cross_zone_share.map(|share| share * price * GB_PER_TB),
        }
    }
}

/// Of the CPUs, or of the pods if they request none.
pub(super) fn share((cpu, pods): (Quantity, usize), (all_cpu, all_pods): (Quantity, usize)) -> f64 {
    if all_cpu > Quantity::ZERO {
        cpu.nanos() as f64 / all_cpu.nanos() as f64
    } else {
        pods as f64 / all_pods.max(1) as f64
    }
}

/// Every pod is taken to send the same amount, in equal parts to each other pod of its gang. In a gang of `n` pods,
/// one that shares its zone with `own - 1` others then sends `(n - own) / (n - 1)` of that to other zones.
fn cross_zone_share(gangs: &[Vec<u64>]) -> Option<f64> {
    let (mut crossing, mut pods) = (0.0, 0);
    for counts in gangs {
        let size: u64 = counts.iter().sum();
        crossing += counts.iter().map(|own| (own * (size - own)) as f64 / (size - 1) as f64).sum::<f64>();
        pods += size;
    }
    (pods > 0).then(|| crossing / pods as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weighs_each_gangs_crossing_traffic_by_its_pods() {
        assert_eq!(cross_zone_share(&[]), None);
        assert_eq!(cross_zone_share(&[vec![8]]), Some(0.0));
        assert_eq!(cross_zone_share(&[vec![1, 1]]), Some(1.0));
        assert_eq!(cross_zone_share(&[vec![3, 3, 3]]), Some(0.75));
        assert_eq!(cross_zone_share(&[vec![1, 1], vec![6]]), Some(0.25));
    }
}
