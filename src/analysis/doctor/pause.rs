//! The pauses that are in force.

use jiff::Timestamp;

use super::{Check, Code, Subject, some_of};
use crate::config::{Pause, Snapshot};
use crate::model::text::Quoted;

const PAUSE: Subject<'_> = Subject("pause");

pub fn pauses(config: &Snapshot, now: Timestamp) -> impl Iterator<Item = Check> {
    config.pauses.iter().filter(move |pause| pause.is_live(now)).map(|pause| {
        let effect = if pause.all_changes { "changes nothing in" } else { "chooses no zone for" };
        let end = pause.until.map_or_else(|| "with no end time".into(), |until| format!("until {until}"));
        let reason = pause.reason.as_ref().map(|reason| format!(". Reason: {}", Quoted(reason))).unwrap_or_default();
        PAUSE.warning(
            Code::Paused,
            format!("zonespread {effect} {}, {end} (the ConfigMap {}){reason}", scope(pause), pause.name),
            "when the pause is no longer needed, end it with `zonespread resume`",
        )
    })
}

fn scope(pause: &Pause) -> String {
    let names = |names: &Vec<String>| some_of(names.iter().map(String::as_str));
    match (pause.pools.as_ref().map(names), pause.pods_in.as_ref().map(names)) {
        (None, None) => "any pod".into(),
        (Some(pools), None) => format!("pods of the pool {pools}"),
        (None, Some(namespaces)) => format!("pods in the namespace {namespaces}"),
        (Some(pools), Some(namespaces)) => format!("pods of the pool {pools} in the namespace {namespaces}"),
    }
}
