//! The part of the record that says when a pod was admitted, and to which zone.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::labels::{Operator, Requirement, keys};

/// How long a chosen zone stays: long enough for a second pass, and too short for a copy.
const RECENT_SECONDS: i64 = 10;

#[derive(Clone, Debug)]
pub struct Stamp {
    pub zone: Option<Arc<str>>,
    /// In seconds since 1970.
    pub at: i64,
    /// Only with the cluster view, which matches the stored pod to its admission by it.
    pub admission: Option<u64>,
    /// The size of the workload's other gangs, in pods like this one, if its own gang states none.
    pub expects: Option<u32>,
    /// Whether the zone is required. The line does not say: its items show it.
    pub is_required: bool,
}

impl Stamp {
    pub fn is_recent(&self, now: Timestamp) -> bool {
        (0..=RECENT_SECONDS).contains(&now.as_second().saturating_sub(self.at))
    }

    pub fn requires_zone(&self, rule: &Requirement<'_>) -> bool {
        let is_zone = |zone: &Arc<str>| matches!(rule.values.as_slice(), [only] if **only == **zone);
        &*rule.key == keys::ZONE && rule.operator == Operator::In && self.zone.as_ref().is_some_and(is_zone)
    }
}
