//! Zones in which pods that we sent there could not be scheduled in time.
//!
//! The evidence is kept by namespace and by kind of pod, so that one tenant, or pods that want GPUs, do not steer the
//! others. Every replica may add the same evidence, and it counts once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::likeness::Likeness;
use crate::model::labels::syntax;
use crate::view::key::Key;
use crate::view::pod::PodInfo;

const FIRST_SECONDS: i64 = 180;
const LONGEST_SECONDS: i64 = 1_800;
/// A stall that comes back within this time after its end is twice as long.
const MEMORY_SECONDS: i64 = 1_800;
/// Every review reads them all, and they must fit in a Lease.
const MAX_RECORDS: usize = 128;
const MAX_RECORDS_PER_NAMESPACE: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    zone: String,
    namespace: String,
    like: Likeness,
    /// The last two that counted.
    pods: Vec<Key>,
    until: i64,
    seconds: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stalls(Vec<Record>);

/// The stalls of one zone that steer some pods now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stall<'a> {
    /// The whole length of the longest.
    pub seconds: i64,
    /// The end of the last, in seconds since 1970.
    pub until: i64,
    /// Those whose pods got no node.
    pub namespaces: Vec<&'a str>,
}

impl Stalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_zone(&self, zone: &str) -> bool {
        self.0.iter().any(|record| record.zone == zone)
    }

    /// A pod that we sent to the zone has waited too long.
    pub fn add(&mut self, zone: &str, pod: &PodInfo, now: i64) {
        let like = Likeness::of(&pod.shape, pod.unmodelled);
        let is_own = |record: &Record| *record.namespace == *pod.namespace;
        let is_alike = |record: &&mut Record| {
            is_own(record) && record.zone == zone && record.like.covers(&like) && like.covers(&record.like)
        };
        if let Some(record) = self.0.iter_mut().find(is_alike) {
            let has_ended = record.until <= now;
            if record.pods.contains(&pod.key) || record.pods.len() >= 2 && !has_ended {
                return;
            }
            record.pods = record.pods.last().copied().into_iter().chain([pod.key]).collect();
            if has_ended {
                record.seconds = (record.seconds * 2).min(LONGEST_SECONDS);
                record.until = now + record.seconds;
            }
            return;
        }
        let is_namespace_full = self.0.iter().filter(|record| is_own(record)).count() >= MAX_RECORDS_PER_NAMESPACE;
        if is_namespace_full || self.0.len() >= MAX_RECORDS {
            let candidates = self.0.iter().enumerate().filter(|(_, record)| !is_namespace_full || is_own(record));
            if let Some((index, _)) = candidates.min_by_key(|(_, record)| record.until) {
                self.0.swap_remove(index);
            }
        }
        let (zone, namespace, pods) = (zone.into(), pod.namespace.to_string(), vec![pod.key]);
        self.0.push(Record { zone, namespace, like, pods, until: now + FIRST_SECONDS, seconds: FIRST_SECONDS });
    }

    /// A pod was bound in the zone at this second.
    pub fn end(&mut self, zone: &str, pod: &PodInfo, at: i64) {
        let like = Likeness::of(&pod.shape, pod.unmodelled);
        self.0
            .retain(|record| record.zone != zone || !record.like.covers(&like) || at <= record.until - record.seconds);
    }

    pub(super) fn forget_old(&mut self, now: i64) {
        self.0.retain(|record| record.until + MEMORY_SECONDS > now);
    }

    /// A stall's zone becomes a metric's label, and its times are added up.
    pub(super) fn retain_sound(&mut self, latest: i64) {
        self.0.truncate(MAX_RECORDS);
        self.0.retain(|record| {
            syntax::check_name(&record.zone).is_ok()
                && (FIRST_SECONDS..=LONGEST_SECONDS).contains(&record.seconds)
                && (0..=latest + record.seconds).contains(&record.until)
        });
    }

    /// A namespace is steered by two of its own pods, or by pods of two namespaces.
    pub fn steers(&self, zone: &str, namespace: &str, like: &Likeness, now: i64) -> bool {
        let (mut own_pods, mut first_namespace) = (0, None);
        let mut records =
            self.0.iter().filter(|record| record.until > now && record.zone == zone && record.like.covers(like));
        records.any(|record| {
            own_pods += if record.namespace == namespace { record.pods.len() } else { 0 };
            own_pods >= 2 || *first_namespace.get_or_insert(&record.namespace) != &record.namespace
        })
    }

    /// By zone.
    pub fn in_force(&self, now: i64) -> BTreeMap<&str, Stall<'_>> {
        let mut zones = BTreeMap::<_, Stall<'_>>::new();
        for own in self.0.iter().filter(|own| own.until > now && self.steers(&own.zone, &own.namespace, &own.like, now))
        {
            let stall = zones.entry(own.zone.as_str()).or_default();
            (stall.seconds, stall.until) = (stall.seconds.max(own.seconds), stall.until.max(own.until));
            if !stall.namespaces.contains(&&*own.namespace) {
                stall.namespaces.push(&own.namespace);
            }
        }
        zones
    }
}
