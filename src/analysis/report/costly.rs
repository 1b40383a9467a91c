//! Work that zonespread sent to a zone, and that runs there in a worse class than another zone is getting.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::health::{CostlyPod, costly_pods};
use crate::model::quantity::Quantity;
use crate::view::Census;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CostlyWork {
    pub pool: String,
    pub zone: String,
    pub class: String,
    pub better_zone: String,
    pub better_class: String,
    pub pods: u64,
    pub cpu: Quantity,
}

/// Of one namespace or of all, the most CPUs first.
pub fn costly_work(census: &Census, namespace: Option<&str>) -> Vec<CostlyWork> {
    let mut groups = BTreeMap::<_, (u64, Quantity)>::new();
    for CostlyPod { pod, zone, class, better_zone, better_class } in costly_pods(census) {
        if let Some(pool) = pod.load_pool().filter(|_| namespace.is_none_or(|only| *only == *pod.namespace)) {
            let (pods, cpu) = groups.entry((pool, zone, class, better_zone, better_class)).or_default();
            *pods += 1;
            *cpu += pod.shape.requests.cpu();
        }
    }
    let mut all =
        Vec::from_iter(groups.into_iter().map(|((pool, zone, class, better_zone, better_class), (pods, cpu))| {
            let (pool, zone, class, better_class) =
                (pool.to_string(), zone.to_string(), class.to_string(), better_class.to_string());
            CostlyWork { pool, zone, class, better_zone: better_zone.into(), better_class, pods, cpu }
        }));
    all.sort_by_key(|work| std::cmp::Reverse(work.cpu));
    all
}
