//! What a pin's labels say besides the zone: when the pod was pinned, and with whom it is let go.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::key;

/// A fence names the slots that it applies to, so every pin ends by itself. Otherwise the pin of a running pod would
/// keep Karpenter from replacing its node, and a fence that Cluster Autoscaler has copied would never end.
pub const SLOT_SECONDS: i64 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pin {
    pub slot: i64,
    pub cohort: Cohort,
}

/// The pods that are lifted together. Its upper half comes from their namespace, so that no tenant can have another's
/// pins lifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cohort(u64);

pub fn slot_of(second: i64) -> i64 {
    second.div_euclid(SLOT_SECONDS)
}

impl Cohort {
    /// `members` is a gang's run, or a digest of what independent pods have in common.
    pub fn new(namespace: &str, members: u64) -> Self {
        Self(key([namespace]) << 32 | members & u64::from(u32::MAX))
    }

    pub fn is_of(self, namespace: &str) -> bool {
        Self::new(namespace, self.0) == self
    }

    pub fn all_of(namespace: &str) -> std::ops::RangeInclusive<Self> {
        Self::new(namespace, 0)..=Self::new(namespace, u64::MAX)
    }
}

impl std::str::FromStr for Cohort {
    type Err = std::num::ParseIntError;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(label, 16).map(Self)
    }
}

impl fmt::Display for Cohort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl TryFrom<String> for Cohort {
    type Error = std::num::ParseIntError;

    fn try_from(label: String) -> Result<Self, Self::Error> {
        label.parse()
    }
}

impl From<Cohort> for String {
    fn from(cohort: Cohort) -> Self {
        cohort.to_string()
    }
}
