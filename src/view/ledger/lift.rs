//! What the ledger holds for one cohort.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

/// A cohort that is let into other zones than its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lift {
    #[serde(default)]
    pub namespace: String,
    /// The zone that could not take it.
    pub from: String,
    /// The zones that it is let into, the newest last. `None` for all zones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub into: Option<Vec<String>>,
    /// The zones that are closed to it, even to its pods that are pinned there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub closed: Vec<String>,
    pub cause: Cause,
    /// In seconds since 1970.
    pub at: i64,
    /// The last slot of its waiting pods. The lift is dropped when that has ended.
    pub slot: i64,
}

/// The clock of a cohort for which no zone was better at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// When it stopped, or started again.
    pub at: i64,
    pub stopped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Refused,
    CannotGrow,
    Cordoned,
    NothingLaunched,
    Patience,
    Costly,
    NoCheaper,
    Paused,
    TooManyCohorts,
}

impl Cause {
    /// Whether it says that the zone could not take the pod.
    pub fn stalls_the_zone(self) -> bool {
        matches!(self, Self::Refused | Self::CannotGrow | Self::NothingLaunched | Self::Patience)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Refused => "the autoscaler said that it cannot add a node for the pod",
            Self::CannotGrow => "the scheduler found no node there, and the zone cannot grow",
            Self::Cordoned => "the zone was cordoned",
            Self::NothingLaunched => "Karpenter launched no node there that could hold the pod",
            Self::Patience => "the pod waited for as long as `patience` allows",
            Self::Costly => "Karpenter launched a worse class of nodes there than in another zone",
            Self::NoCheaper => "the zone that it was moved to got no better nodes, so its own is open again",
            Self::Paused => "zonespread was paused",
            Self::TooManyCohorts => "too many of its namespace's pins were lifted, so all of them were released",
        }
    }
}

impl Lift {
    /// Whether the zone's first fence lets the cohort in.
    pub fn lets_into(&self, zone: &str) -> bool {
        self.into.as_ref().is_none_or(|zones| zones.iter().any(|own| own == zone))
    }

    pub fn newest_zone(&self) -> Option<&str> {
        Some(self.into.as_ref()?.last()?)
    }
}
