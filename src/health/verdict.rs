//! What one signal says of one zone.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::Signal;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub zone: Arc<str>,
    pub signal: Signal,
    pub is_sick: bool,
    /// It holds counts, and never text from a pod or from the addresses page.
    pub evidence: String,
}

/// When each zone's automatic cordon was last deleted. Evidence from before then does not count.
pub type Overruled = BTreeMap<String, Timestamp>;

/// Whether someone deleted the zone's automatic cordon after a symptom began.
pub fn is_overruled(overruled: &Overruled, zone: &str, began: Timestamp) -> bool {
    overruled.get(zone).is_some_and(|deleted| began <= *deleted)
}
