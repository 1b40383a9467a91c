//! When a cluster was saved. kubectl writes no such time, but the cluster was saved after everything that its objects date.

use jiff::Timestamp;
use serde::Deserialize;

use crate::manifest::objects::Object;
use crate::model::json::{Time, or_default};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dated {
    #[serde(deserialize_with = "or_default")]
    metadata: Times,
    #[serde(deserialize_with = "or_default")]
    spec: Times,
    #[serde(deserialize_with = "or_default")]
    status: Times,
    /// Of an Event.
    #[serde(rename = "lastTimestamp")]
    last_timestamp: Time,
}

/// The fields that date something which has happened. `deletionTimestamp` is not one: it is the end of a grace period.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Times {
    creation_timestamp: Time,
    renew_time: Time,
    start_time: Time,
    last_heartbeat_time: Time,
    last_transition_time: Time,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Times>,
}

impl Times {
    fn latest(&self, now: Timestamp) -> Option<Timestamp> {
        let own = [
            self.creation_timestamp,
            self.renew_time,
            self.start_time,
            self.last_heartbeat_time,
            self.last_transition_time,
        ];
        let own = own.into_iter().filter_map(|time| time.0).filter(|time| *time <= now);
        own.chain(self.conditions.iter().filter_map(|condition| condition.latest(now))).max()
    }
}

/// The latest time in an object. A time after `now` comes from a wrong clock, and is ignored.
pub fn latest_time(object: Object<'_>, now: Timestamp) -> Option<Timestamp> {
    let Dated { metadata, spec, status, last_timestamp } = object.parse().ok()?;
    let event = last_timestamp.0.filter(|time| *time <= now);
    [metadata, spec, status].iter().filter_map(|times| times.latest(now)).chain(event).max()
}
