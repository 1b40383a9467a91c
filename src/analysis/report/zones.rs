//! Each zone's health, judged as the webhook judges it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::config::AutoCordon;
use crate::health::{Overruled, judge};
use crate::view::{Census, Phase};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneHealth {
    pub zone: String,
    pub sick: bool,
    pub signals: Vec<Evidence>,
    /// Pods of any kind that are in ContainerCreating, with no sandbox since `autoCordon.after` or longer.
    pub stuck_pods: u64,
}

#[derive(Debug, Serialize)]
pub struct Evidence {
    pub signal: &'static str,
    pub sick: bool,
    pub evidence: String,
}

/// An operator who overruled a cordon still needs to see the evidence, so none is left out.
pub fn health(census: &Census, settings: &AutoCordon, now: Timestamp) -> Vec<ZoneHealth> {
    let mut zones: BTreeMap<_, _> = census.nodes().map(|(zone, ..)| (zone.clone(), ZoneHealth::default())).collect();
    for verdict in judge(census, settings, &Overruled::new(), now) {
        let zone = zones.entry(verdict.zone).or_default();
        zone.sick |= verdict.is_sick;
        zone.signals.push(Evidence {
            signal: verdict.signal.into(),
            sick: verdict.is_sick,
            evidence: verdict.evidence,
        });
    }
    let is_late = |bound: i64| now.as_second() - bound >= settings.after.as_secs();
    let stuck =
        census.pods().filter(|pod| pod.phase == Phase::Starting { has_sandbox: Some(false) } && is_late(pod.bound));
    for zone in stuck.filter_map(|pod| census.zone_of(pod.node?)) {
        zones.entry(zone.clone()).or_default().stuck_pods += 1;
    }
    zones.into_iter().map(|(zone, health)| ZoneHealth { zone: zone.to_string(), ..health }).collect()
}
