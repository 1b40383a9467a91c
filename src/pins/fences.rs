//! When each zone's fence gets a new generation, and which pods are then to be made and deleted.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::hosts::{Hosts, ZoneHosts};
use super::ledger::LIFETIME_SECONDS;
use super::manifest::{self, GENERATION};
use super::{Fence, Ledger};
use crate::config::Snapshot;
use crate::model::labels::keys;
use crate::placement::pin::SLOT_SECONDS;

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
    pub zone: String,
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
            generation: label(GENERATION).and_then(|text| text.parse::<u64>().ok()?.try_into().ok()).unwrap_or(0),
            state,
        }
    }

    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        (now.as_second() - self.generation / 1000).abs() > ABANDONED_SECONDS
    }
}

/// A pause of all pods takes every fence away.
pub fn are_paused(config: &Snapshot, now: Timestamp) -> bool {
    config.pauses.iter().any(|pause| pause.is_live(now) && pause.is_for_all_pods())
}

/// The ledger with a new generation for each fence that is out of date, has lost its node, or has ended.
pub fn step(ledger: &Ledger, hosts: &Hosts, pods: &[FencePod], now: Timestamp) -> Ledger {
    let (by_zone, no_hosts) = (hosts.by_zone(), ZoneHosts::default());
    let zones = BTreeSet::from_iter(by_zone.keys().copied().chain(ledger.fences.keys().map(String::as_str)));
    let fences = zones.into_iter().filter_map(|zone| {
        let fence = next(ledger, zone, by_zone.get(zone).unwrap_or(&no_hosts), pods, now);
        (fence.host.is_some() || !fence.rejected_by.is_empty()).then(|| (zone.to_owned(), fence))
    });
    Ledger { fences: fences.collect(), ..ledger.clone() }
}

fn next(ledger: &Ledger, zone: &str, hosts: &ZoneHosts<'_>, pods: &[FencePod], now: Timestamp) -> Fence {
    let before = ledger.fences.get(zone).cloned().unwrap_or_default();
    let state = pods.iter().find(|pod| pod.zone == zone && pod.generation == before.generation).map(|pod| pod.state);
    let is_too_soon = now.as_millisecond() < before.generation + LEAST_MILLISECONDS_BETWEEN_CHANGES;
    // A rejected fence leaves its zone open, so it is replaced at once.
    let is_newly_rejected = state == Some(State::Rejected) && now.as_millisecond() > before.generation;
    if is_too_soon && !is_newly_rejected {
        return before;
    }
    let mut rejected_by = before.rejected_by.clone();
    rejected_by.retain(|_, until| *until > now.as_second());
    if let (Some(State::Rejected), Some(host)) = (state, &before.host) {
        rejected_by.insert(host.name.clone(), now.as_second() + LIFETIME_SECONDS);
    }
    let digest = manifest::digest(ledger, zone);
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

/// The zones whose fence is to be created.
pub fn missing<'l>(ledger: &'l Ledger, pods: &[FencePod], now: Timestamp) -> Vec<&'l str> {
    let is_missing = |(zone, fence): &(&String, &Fence)| {
        fence.host.is_some()
            && now.as_second() - fence.generation / 1000 <= ABANDONED_SECONDS
            && !pods.iter().any(|pod| pod.zone == **zone && pod.generation == fence.generation)
    };
    ledger.fences.iter().filter(is_missing).map(|(zone, _)| zone.as_str()).collect()
}

/// The pods that are to be deleted. They must have been listed before the ledger was read, so that none is newer.
pub fn outdated<'p>(ledger: &Ledger, pods: &'p [FencePod]) -> Vec<&'p FencePod> {
    let is_current = |pod: &FencePod| {
        ledger.fences.get(&pod.zone).is_some_and(|fence| fence.host.is_some() && fence.generation == pod.generation)
    };
    pods.iter().filter(|pod| !is_current(pod)).collect()
}

/// A fence for each zone as a replica would first make it, for a dry run.
pub fn trial(
    template: &manifest::Template,
    config: &Snapshot,
    hosts: &Hosts,
    now: Timestamp,
) -> Vec<serde_json::Value> {
    let mut ledger = Ledger::default();
    ledger.advance(config, now);
    let ledger = step(&ledger, hosts, &[], now);
    ledger.fences.keys().filter_map(|zone| manifest::pod(template, &ledger, zone)).collect()
}
