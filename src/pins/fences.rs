//! When each zone's fence gets a new generation, and which pods are then to be made and deleted.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::hosts::{Hosts, ZoneHosts};
use super::manifest::{self, GENERATION, Role};
use crate::config::Snapshot;
use crate::model::labels::keys;
use crate::view::{FENCE_LIFETIME_SECONDS, Fence, Ledger, SLOT_SECONDS};

/// The scheduler looks at its waiting pods again whenever a fence goes.
const LEAST_MILLISECONDS_BETWEEN_CHANGES: i64 = 2_000;
/// The slots change every fence once a slot. One that is much older has no replica that can see and write.
const ABANDONED_SECONDS: i64 = SLOT_SECONDS + 60;
/// If this many nodes of a zone reject the fence, the others will too.
const MAX_REJECTIONS: usize = 8;

/// A fence's pod, as the API server has it.
#[derive(Clone, Debug)]
pub struct FencePod {
    pub name: String,
    pub uid: String,
    /// Empty for a wake pod that was left behind.
    pub zone: String,
    pub role: Role,
    pub generation: i64,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The scheduler obeys it, whether or not its container runs.
    Standing,
    /// It has ended, or is being deleted.
    Ended,
    /// Its kubelet would not have it.
    Rejected,
}

impl FencePod {
    pub fn of(pod: &Pod) -> Self {
        let label = |key| pod.metadata.labels.as_ref().and_then(|all| all.get(key));
        let status = pod.status.as_ref();
        let state = match (status.and_then(|own| own.phase.as_deref()), status.and_then(|own| own.reason.as_deref())) {
            (Some("Failed"), Some("DeadlineExceeded")) | (Some("Succeeded"), _) => State::Ended,
            _ if pod.metadata.deletion_timestamp.is_some() => State::Ended,
            (Some("Failed"), _) => State::Rejected,
            _ => State::Standing,
        };
        Self {
            name: pod.metadata.name.clone().unwrap_or_default(),
            uid: pod.metadata.uid.clone().unwrap_or_default(),
            zone: label(keys::FENCE).cloned().unwrap_or_default(),
            role: if label(keys::CLOSES).is_some() { Role::Closing } else { Role::Main },
            generation: label(GENERATION).and_then(|text| text.parse::<u64>().ok()?.try_into().ok()).unwrap_or(0),
            state,
        }
    }

    fn is(&self, role: Role, zone: &str, fence: &Fence) -> bool {
        self.role == role && self.zone == zone && self.generation == fence.generation
    }

    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        (now.as_second() - self.generation / 1000).abs() > ABANDONED_SECONDS
    }
}

/// A pause of all pods takes every fence away.
pub fn are_paused(config: &Snapshot, now: Timestamp) -> bool {
    config.pauses.iter().any(|pause| pause.is_live(now) && pause.is_for_all_pods())
}

/// Gives a new generation to each fence that is out of date, has lost its node, or has ended.
pub fn step(ledger: &mut Ledger, hosts: &Hosts, pods: &[FencePod], now: Timestamp) {
    let (by_zone, no_hosts) = (hosts.by_zone(), ZoneHosts::default());
    let of_zones = |ledger: &Ledger, role, zones: BTreeSet<&str>| {
        let fences = zones.into_iter().filter_map(|zone| {
            let fence = next(ledger, role, zone, by_zone.get(zone).unwrap_or(&no_hosts), pods, now);
            (fence.host.is_some() || !fence.rejected_by.is_empty()).then(|| (zone.to_owned(), fence))
        });
        BTreeMap::from_iter(fences)
    };
    ledger.fences =
        of_zones(ledger, Role::Main, by_zone.keys().copied().chain(ledger.fences.keys().map(String::as_str)).collect());
    // A zone is closed only once the others are open, so that a cohort always has one.
    let closed = BTreeSet::from_iter(ledger.closed_zones().into_keys());
    if closed.is_empty()
        || ledger.fences.iter().all(|(zone, own)| own.digest == manifest::digest(ledger, Role::Main, zone))
    {
        ledger.closing_fences = of_zones(ledger, Role::Closing, closed);
    }
}

/// The nodes that a fence would be put on or taken off, were they as `hosts` has them.
pub fn changing_hosts(ledger: &Ledger, hosts: &Hosts, pods: &[FencePod], now: Timestamp) -> BTreeSet<String> {
    let nodes = |ledger: &Ledger| {
        BTreeSet::from_iter(ledger.fences.values().filter_map(|own| Some(own.host.as_ref()?.name.clone())))
    };
    let mut planned = ledger.clone();
    step(&mut planned, hosts, pods, now);
    &nodes(ledger) ^ &nodes(&planned)
}

fn next(ledger: &Ledger, role: Role, zone: &str, hosts: &ZoneHosts<'_>, pods: &[FencePod], now: Timestamp) -> Fence {
    let before = role.fences(ledger).get(zone).cloned().unwrap_or_default();
    let state = pods.iter().find(|pod| pod.is(role, zone, &before)).map(|pod| pod.state);
    let is_too_soon = now.as_millisecond() < before.generation + LEAST_MILLISECONDS_BETWEEN_CHANGES;
    // A rejected fence leaves its zone open, so it is replaced at once.
    let is_newly_rejected = state == Some(State::Rejected) && now.as_millisecond() > before.generation;
    if is_too_soon && !is_newly_rejected {
        return before;
    }
    let mut rejected_by = before.rejected_by.clone();
    rejected_by.retain(|_, until| *until > now.as_second());
    if let (Some(State::Rejected), Some(host)) = (state, &before.host) {
        rejected_by.insert(host.name.clone(), now.as_second() + FENCE_LIFETIME_SECONDS);
    }
    let digest = manifest::digest(ledger, role, zone);
    let is_current = digest == before.digest && state.is_none_or(|own| own == State::Standing);
    let best = || hosts.best(|name| rejected_by.contains_key(name));
    let host = match &before.host {
        Some(host) if hosts.can_keep(host) && !rejected_by.contains_key(&host.name) => {
            if is_current || hosts.can_renew_on(host) { Some(host.clone()) } else { best().or(Some(host.clone())) }
        }
        _ if rejected_by.len() >= MAX_REJECTIONS => None,
        _ => best(),
    };
    let is_as_before = host == before.host && is_current;
    let generation = if is_as_before { before.generation } else { now.as_millisecond() };
    Fence { generation, host, digest, rejected_by }
}

/// The fences that are to be created, by zone.
pub fn missing(ledger: &Ledger, pods: &[FencePod], now: Timestamp) -> Vec<(Role, String)> {
    let all = Role::BOTH
        .into_iter()
        .flat_map(|role| role.fences(ledger).iter().map(move |(zone, fence)| (role, zone, fence)));
    let missing = all.filter(|(role, zone, fence)| {
        fence.host.is_some()
            && now.as_second() - fence.generation / 1000 <= ABANDONED_SECONDS
            && !pods.iter().any(|pod| pod.is(*role, zone, fence))
    });
    missing.map(|(role, zone, _)| (role, zone.clone())).collect()
}

/// The pods that are to be deleted. They must have been listed before the ledger was read, so that none is newer.
pub fn outdated(ledger: &Ledger, pods: &[FencePod]) -> Vec<FencePod> {
    let is_current = |pod: &FencePod| {
        pod.role
            .fences(ledger)
            .get(&pod.zone)
            .is_some_and(|fence| fence.host.is_some() && fence.generation == pod.generation)
    };
    pods.iter().filter(|pod| !is_current(pod)).cloned().collect()
}

/// A fence for each zone as a replica would first make it, for a dry run.
pub fn trial(
    template: &manifest::Template,
    config: &Snapshot,
    hosts: &Hosts,
    now: Timestamp,
) -> Vec<serde_json::Value> {
    let mut ledger = Ledger::default();
    ledger.advance(config, &BTreeSet::new(), now);
    step(&mut ledger, hosts, &[], now);
    ledger.fences.keys().filter_map(|zone| manifest::pod(template, &ledger, Role::Main, zone)).collect()
}
