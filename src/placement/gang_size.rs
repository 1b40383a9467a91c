//! How large a pod says that its gang will be.

use std::sync::Arc;

use super::Note;
use crate::config::Pool;
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::model::quantity::Quantity;
use crate::model::resources::{CPU, MEMORY, Resources, is_extended};
use crate::view::GangSize;

const KUEUE_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
pub(super) const MAX_GANG_SIZE: u32 = 10_000;
const MAX_RESOURCES: usize = 16;

/// What the pod states; else `usual`, the size of the workload's other gangs; else the pool's guess.
pub(super) fn of(pod: &Pod<'_>, pool: &Pool, usual: impl FnOnce() -> Option<u32>) -> GangSize {
    let pods = stated_pods(pod).find_map(Result::ok);
    match (stated_requests(pod).and_then(Result::ok), pods) {
        (Some(total), pods) => GangSize::Requests { total: Arc::new(total), pods },
        (None, Some(pods)) => GangSize::Pods(pods),
        (None, None) => match usual() {
            Some(places) => GangSize::Places(places.clamp(1, MAX_GANG_SIZE)),
            None => GangSize::Pods(pool.assumed_gang_size),
        },
    }
}

pub(super) fn is_stated(pod: &Pod<'_>) -> bool {
    stated_pods(pod).any(|size| size.is_ok()) || stated_requests(pod).is_some_and(|total| total.is_ok())
}

pub(super) fn warnings<'p>(pod: &'p Pod<'_>) -> impl Iterator<Item = Note<'p>> {
    let sizes = stated_pods(pod).map_while(Result::err).map(Note::InvalidGangSize);
    sizes.chain(stated_requests(pod).and_then(Result::err).map(Note::InvalidGangRequests))
}

/// Each number of pods that it states, or what it wrote if that is no such number.
fn stated_pods<'p>(pod: &'p Pod<'_>) -> impl Iterator<Item = Result<u32, &'p str>> {
    let stated = [keys::GANG_SIZE, KUEUE_SIZE].into_iter().filter_map(|key| pod.annotation(key));
    stated.map(|text| text.trim().parse().ok().filter(|size| (1..=MAX_GANG_SIZE).contains(size)).ok_or(text))
}

/// Reads `cpu=71,memory=11Gi`.
fn stated_requests<'p>(pod: &'p Pod<'_>) -> Option<Result<Resources, &'p str>> {
    let text = pod.annotation(keys::GANG_REQUESTS)?;
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let read = |entry: &'p str| {
        let (name, amount) = entry.split_once('=')?;
        let (name, amount) = (name.trim(), amount.trim().parse::<Quantity>().ok()?);
        let is_known = [CPU, MEMORY, "ephemeral-storage"].contains(&name) || name.starts_with("hugepages-");
        ((is_known || is_extended(name)) && amount >= Quantity::default()).then_some((name, amount))
    };
    let count = entries.clone().take(MAX_RESOURCES + 1).count();
    let total: Option<Resources> = if count <= MAX_RESOURCES { entries.map(read).collect() } else { None };
    // A name that comes twice leaves fewer.
    Some(total.filter(|total| total.iter().count() == count && total.iter().any(|(_, amount)| amount > 0)).ok_or(text))
}
