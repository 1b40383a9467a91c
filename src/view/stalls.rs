//! Zones in which pods that we sent there could not be scheduled in time.
//!
//! No autoscaler reliably says that a zone is sold out, so our own waiting pods are the evidence. It is kept by
//! namespace and by kind of pod, so that one tenant, or pods that want GPUs, do not steer the others.

use std::sync::Arc;

use super::{PodInfo, Shape, Unmodelled, key};
use crate::model::labels::keys;

const FIRST_SECONDS: i64 = 180;
const LONGEST_SECONDS: i64 = 1_800;
/// A stall that comes back within this time after its end is twice as long.
const MEMORY_SECONDS: i64 = 1_800;
/// Every review reads them all.
const MAX_RECORDS: usize = 256;
const MAX_RECORDS_PER_NAMESPACE: usize = 16;

/// What the evidence says about one zone, for one pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stall {
    #[default]
    None,
    /// Too little or too old to send the pod elsewhere, but enough not to require the zone.
    Suspected,
    Stalled,
}

/// What two pods must have in common for one's trouble to say something about the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Likeness {
    /// A digest of the node rules and of the names of the devices. Rules on zones are left out, and so are tolerations.
    hardware: u64,
    cpu_and_memory: [i64; 2],
    unmodelled: Unmodelled,
}

struct Record {
    zone: Arc<str>,
    namespace: Arc<str>,
    likeness: Likeness,
    pods: usize,
    until: i64,
    seconds: i64,
}

#[derive(Default)]
pub struct Stalls(Vec<Record>);

impl Likeness {
    pub fn of(Shape { rules, requests, .. }: &Shape, unmodelled: Unmodelled) -> Self {
        let required = rules.terms.iter().flatten().flat_map(|term| &term.match_expressions);
        let parts = (required.filter(|rule| !keys::ZONE_NAME_KEYS.contains(&&*rule.key)))
            .map(|rule| key([&*rule.key, rule.operator.into()].into_iter().chain(rule.values.iter().map(|own| &**own))))
            .chain(rules.selector.iter().map(|(name, value)| key([name, value])))
            .chain(requests.devices().map(|device| key([device])));
        Self { hardware: parts.fold(0, u64::wrapping_add), cpu_and_memory: requests.cpu_and_memory(), unmodelled }
    }

    /// Whether `other` would probably get stuck where this did: it wants the same nodes, and at least half as much.
    fn covers(&self, other: &Self) -> bool {
        self.hardware == other.hardware
            && other.unmodelled.includes(self.unmodelled)
            && self.cpu_and_memory.iter().zip(other.cpu_and_memory).all(|(own, other)| other * 2 >= *own)
    }
}

impl Stalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A pod that we sent to the zone has waited too long. Each pod must be added once.
    pub fn add(&mut self, zone: &Arc<str>, pod: &PodInfo, now: i64) {
        let likeness = Likeness::of(&pod.shape, pod.unmodelled);
        let is_own = |record: &Record| record.namespace == pod.namespace;
        let is_alike = |record: &&mut Record| {
            is_own(record)
                && record.zone == *zone
                && record.likeness.covers(&likeness)
                && likeness.covers(&record.likeness)
        };
        if let Some(record) = self.0.iter_mut().find(is_alike) {
            record.pods += 1;
            if record.until <= now {
                record.seconds = (record.seconds * 2).clamp(FIRST_SECONDS, LONGEST_SECONDS);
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
        let (zone, namespace) = (zone.clone(), pod.namespace.clone());
        self.0.push(Record { zone, namespace, likeness, pods: 1, until: now + FIRST_SECONDS, seconds: FIRST_SECONDS });
    }

    /// A pod has been bound in the zone.
    pub fn end(&mut self, zone: &str, pod: &PodInfo, now: i64) {
        let likeness = Likeness::of(&pod.shape, pod.unmodelled);
        self.0.retain_mut(|record| {
            if *record.zone != *zone || !record.likeness.covers(&likeness) {
                return true;
            }
            // What stopped another namespace's pods may be aimed at their labels. So that one keeps its suspicion.
            (record.until, record.seconds, record.pods) = (record.until.min(now), 0, 0);
            record.namespace != pod.namespace
        });
    }

    pub fn forget_old(&mut self, now: i64) {
        self.0.retain(|record| record.until + MEMORY_SECONDS > now);
    }

    /// A namespace is steered by two of its own pods, or by pods of two namespaces.
    pub(super) fn of(&self, zone: &str, namespace: &str, likeness: &Likeness, now: i64) -> Stall {
        let (mut stall, mut own_pods, mut first_namespace) = (Stall::None, 0, None);
        for record in self.0.iter().filter(|record| *record.zone == *zone && record.likeness.covers(likeness)) {
            let is_own = *record.namespace == *namespace;
            if is_own {
                stall = Stall::Suspected;
            }
            if record.until > now {
                own_pods += if is_own { record.pods } else { 0 };
                if own_pods >= 2 || *first_namespace.get_or_insert(&record.namespace) != &record.namespace {
                    return Stall::Stalled;
                }
            }
        }
        stall
    }

    /// Each stall that steers some pods now: its zone, and its whole length in seconds. A zone may come twice.
    pub fn in_force(&self, now: i64) -> impl Iterator<Item = (&Arc<str>, i64)> {
        let steers = move |record: &&Record| {
            record.until > now && self.of(&record.zone, &record.namespace, &record.likeness, now) == Stall::Stalled
        };
        self.0.iter().filter(steers).map(|record| (&record.zone, record.seconds))
    }
}
