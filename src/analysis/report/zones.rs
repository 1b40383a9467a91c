//! Each zone's health, judged as the webhook judges it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::stuck::is_stuck;
use crate::config::{Signal, Snapshot};
use crate::health::{History, Overruled, judge};
use crate::view::{Census, Phase};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneHealth {
    pub zone: String,
    pub sick: bool,
    pub signals: Vec<Evidence>,
    /// Pods of any kind that are in ContainerCreating, with no sandbox since `autoCordon.after` or longer.
    pub stuck_pods: u64,
    /// Pods that have had no sandbox for less than that.
    pub starting_pods: u64,
    /// `None` if the webhook has published no current count.
    pub free_addresses: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Evidence {
    pub signal: &'static str,
    pub sick: bool,
    pub evidence: String,
}

impl Evidence {
    pub fn is_of(&self, signal: Signal) -> bool {
        self.signal == <&str>::from(signal)
    }
}

/// The state of the page from which the webhook reads free addresses.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddressesPage {
    pub read_at: Option<Timestamp>,
    /// `None` if the counts are current.
    pub why_unknown: Option<String>,
}

/// `None` if the webhook is not known to read one.
pub fn addresses_page(history: &History, now: Timestamp) -> Option<AddressesPage> {
    let reading = history.addresses.as_ref()?;
    Some(AddressesPage { read_at: reading.read_at, why_unknown: reading.why_unknown(now) })
}

/// An operator who overruled a cordon still needs to see the evidence, so none is left out.
pub fn health(census: &Census, history: &History, config: &Snapshot, now: Timestamp) -> Vec<ZoneHealth> {
    let (mut history, settings) = (history.clone(), &config.auto_cordon);
    history.update(census, config, now);
    let mut zones: BTreeMap<_, _> = census.nodes().map(|(zone, ..)| (zone.clone(), ZoneHealth::default())).collect();
    for verdict in judge(census, &history, settings, &Overruled::new(), now) {
        let zone = zones.entry(verdict.zone).or_default();
        zone.sick |= verdict.is_sick;
        zone.signals.push(Evidence {
            signal: verdict.signal.into(),
            sick: verdict.is_sick,
            evidence: verdict.evidence,
        });
    }
    for (zone, count) in history.free_addresses(now) {
        zones.entry(zone.into()).or_default().free_addresses = Some(count);
    }
    for pod in census.pods().filter(|pod| pod.phase == Phase::Starting { has_sandbox: Some(false) }) {
        let Some(zone) = pod.node.and_then(|node| zones.get_mut(census.zone_of(node)?)) else { continue };
        if is_stuck(pod, settings, now) {
            zone.stuck_pods += 1;
        } else {
            zone.starting_pods += 1;
        }
    }
    zones.into_iter().map(|(zone, health)| ZoneHealth { zone: zone.to_string(), ..health }).collect()
}
