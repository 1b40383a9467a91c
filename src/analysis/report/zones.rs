//! Each zone's health, judged as the webhook judges it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::new_nodes::NewNodes;
use super::stuck::is_stuck;
use crate::config::{AutoCordonMode, Signal, Snapshot};
use crate::health::{History, Overruled, Verdict, cordons, judge};
use crate::view::{Census, NodeState, Phase, View};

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
    pub stall: Option<Stall>,
    /// How many gangs, or groups of similar pods, it is closed to.
    pub closed_to: usize,
    pub costly: Option<CostlyZone>,
    pub new_nodes: Option<NewNodes>,
}

#[derive(Debug, Serialize)]
pub struct Stall {
    pub until: Option<Timestamp>,
    /// Those whose pods got no node.
    pub namespaces: Vec<String>,
}

/// Its newest launch, and that of the zone which got the best for the same kind of pod.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CostlyZone {
    pub class: String,
    pub better_zone: String,
    pub better_class: String,
}

impl ZoneHealth {
    pub fn is_a_finding(&self) -> bool {
        self.sick || self.stall.is_some() || self.new_nodes.as_ref().is_some_and(|own| own.is_overdue)
    }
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
fn verdicts(census: &Census, history: &History, config: &Snapshot, now: Timestamp) -> Vec<Verdict> {
    let mut history = history.clone();
    history.update(census, config, now);
    judge(census, &history, &config.auto_cordon, &Overruled::new(), now)
}

/// Those that the webhook does not choose.
pub fn sick_zones(view: &View, history: &History, config: &Snapshot, now: Timestamp) -> Vec<Arc<str>> {
    if config.system_is_broken || config.auto_cordon.mode == AutoCordonMode::Off {
        return Vec::new();
    }
    cordons::to_avoid(&verdicts(&view.census(), history, config, now), &config.cordons, now)
}

pub fn health(view: &View, census: &Census, history: &History, config: &Snapshot, now: Timestamp) -> Vec<ZoneHealth> {
    let settings = &config.auto_cordon;
    let mut zones: BTreeMap<_, _> = census.nodes().map(|(zone, ..)| (zone.clone(), ZoneHealth::default())).collect();
    for mut verdict in verdicts(census, history, config, now) {
        if verdict.signal == Signal::NodesDown && !verdict.is_sick {
            verdict.evidence = with_new_nodes(view, &verdict.zone).unwrap_or(verdict.evidence);
        }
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
    add_ledger(&mut zones, view, now);
    let pools = config.pools().map(|(_, pool)| pool).chain([&config.defaults]);
    let patience = pools.map(|pool| pool.patience).max().unwrap_or_default();
    for zone in BTreeSet::from_iter(view.starting_nodes().filter_map(|own| own.node.zone())) {
        zones.entry(zone.into()).or_default().new_nodes = NewNodes::of(view, zone, patience, now);
    }
    zones.into_iter().map(|(zone, health)| ZoneHealth { zone: zone.to_string(), ..health }).collect()
}

/// The signal leaves out nodes that have yet to come up, so its own count would say that none is down.
fn with_new_nodes(view: &View, zone: &str) -> Option<String> {
    let all = Vec::from_iter(view.nodes().map(|(own, _)| own).filter(|own| own.node.zone() == Some(zone)));
    let new = all.iter().filter(|own| own.starting_since.is_some()).count();
    let down = all.iter().filter(|own| own.starting_since.is_none() && own.state == NodeState::Down).count();
    (new > 0).then(|| format!("{} of {} nodes are not Ready; {new} of them never have been", new + down, all.len()))
}

fn add_ledger(zones: &mut BTreeMap<Arc<str>, ZoneHealth>, view: &View, now: Timestamp) {
    let ledger = view.ledger();
    for (zone, stall) in ledger.stalls.in_force(now.as_second()) {
        let namespaces = stall.namespaces.into_iter().map(Into::into).collect();
        zones.entry(zone.into()).or_default().stall =
            Some(Stall { until: Timestamp::from_second(stall.until).ok(), namespaces });
    }
    for (zone, cohorts) in ledger.closed_zones() {
        // A zone with no Node has no fence to close it.
        zones
            .get_mut(zone)
            .filter(|_| ledger.closing_fences.contains_key(zone))
            .into_iter()
            .for_each(|own| own.closed_to = cohorts.len());
    }
    for (zone, (class, better_zone, better_class)) in ledger.launches.costly_zones(now.as_second()) {
        let (class, better_class) = (class.to_string(), better_class.to_string());
        zones.entry(zone.into()).or_default().costly =
            Some(CostlyZone { class, better_zone: better_zone.into(), better_class });
    }
}
