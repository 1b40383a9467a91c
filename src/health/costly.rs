//! Pods that run in the zone that we chose, in a worse class than another zone is getting. For the metrics and `report`.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::node_pool::Class;
use crate::view::{Census, Likeness, PodInfo};

pub struct CostlyPod<'c> {
    pub pod: &'c PodInfo,
    pub zone: &'c Arc<str>,
    /// That of its node.
    pub class: Class,
    /// The other zone whose newest launch for such pods was the best.
    pub better_zone: &'c str,
    pub better_class: Class,
}

/// Only a launch for pods with the same node rules counts, so a pod that asks for on-demand is not held against spot.
pub fn costly_pods(census: &Census) -> impl Iterator<Item = CostlyPod<'_>> {
    let (launches, mut newest_by_shape) = (&census.ledger.launches, HashMap::default());
    census.pods().filter(|_| !launches.is_empty()).filter_map(move |pod| {
        let zone = census.zone_of(pod.node?).filter(|zone| pod.chosen_zone() == Some(zone))?;
        let class = census.class_of(census.node(pod.node?)?)?;
        // Pods of one shape share one copy of it.
        let newest = newest_by_shape.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| {
            let mut all = Vec::from_iter(launches.for_hardware(Likeness::of(&pod.shape, pod.unmodelled).hardware));
            all.sort_unstable();
            BTreeMap::from_iter(all.into_iter().map(|(zone, _, class)| (zone, class)))
        });
        let better = newest.iter().filter(|(other, got)| **other != &**zone && **got > class);
        let (better_zone, better_class) = better.max_by_key(|(_, got)| **got)?;
        Some(CostlyPod { pod, zone, class, better_zone, better_class: *better_class })
    })
}
