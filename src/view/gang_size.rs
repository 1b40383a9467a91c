//! How large a gang is expected to become.

use std::sync::Arc;

use super::Shape;
use crate::model::resources::Resources;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GangSize {
    /// So many pods, each taken to be like the first.
    Pods(u32),
    /// Pods of any size, which together request as much as so many of the first.
    Places(u32),
    /// What its pods request together, and how many they are if it says so.
    Requests { total: Arc<Resources>, pods: Option<u32> },
}

impl GangSize {
    /// The pods that are still to come: their shape and number. `present` is the sum over those that exist.
    pub fn missing(&self, first: &Arc<Shape>, present: &Resources) -> (Arc<Shape>, i64) {
        match self {
            Self::Pods(count) => (first.clone(), i64::from(*count) - present.pods()),
            Self::Places(count) => (first.clone(), i64::from(*count) - places(&first.requests, present)),
            Self::Requests { total, pods } => {
                // A driver is small, so the others are measured by their own average.
                let rest = total.without(&first.requests);
                let mut others = pods.map_or_else(|| places(&first.requests, &rest), |pods| i64::from(pods) - 1);
                others = rest.devices().filter_map(|device| rest.get(device)).fold(others, i64::min);
                if others <= 0 {
                    return (first.clone(), places(&first.requests, &total.without(present)));
                }
                let member = Shape { requests: rest.shared_by(others), ..(**first).clone() };
                let missing = member.requests.displaced_by(&total.without(present)).round() as i64;
                (Arc::new(member), missing)
            }
        }
    }

    /// The whole gang, measured in pods like its first.
    pub fn in_places(&self, first: &Shape) -> i64 {
        match self {
            Self::Pods(count) | Self::Places(count) => i64::from(*count),
            Self::Requests { total, pods } => places(&first.requests, total).max(pods.map_or(1, i64::from)),
        }
    }
}

/// How many pods with the requests `one` take as much as `sum`.
pub(super) fn places(one: &Resources, sum: &Resources) -> i64 {
    one.displaced_by(sum).ceil() as i64
}
