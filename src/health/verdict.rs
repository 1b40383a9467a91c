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
    /// Counts only: no text of a pod's.
    pub evidence: String,
}

/// When each zone's automatic cordon was last deleted. Evidence from before then does not count.
pub type Overruled = BTreeMap<String, Timestamp>;
