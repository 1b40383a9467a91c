//! The annotations that say what was done, and the way back from a patched pod to what its author wrote.
//!
//! `workload=job strategy=spread rev=1f0c33aa added=pool,term0:0+1@5be1,spread:0+1@09c2` reads: we set the pool
//! label, one rule from index 0 of required term 0, and one spread constraint from index 0. After `@` comes a
//! checksum of those items, so that a record that another webhook has outdated claims nothing of the author's.

mod removal;
mod span;

use std::fmt::Write;

use serde_json::Value;

use self::span::Span;
use super::lists::Item;
use super::patch::member;
use super::{Decision, Subject};
use crate::model::labels::keys;
use crate::model::pod::Pod;

/// A pod's `zonespread.dev/decision`, as far as the pod still bears it out.
#[derive(Debug, Default)]
pub struct Record {
    pub workload: String,
    pub strategy: String,
    pub revision: String,
    /// Whether the pool label is ours, and not the author's.
    set_pool_label: bool,
    /// In order.
    items: Vec<Item>,
}

impl Record {
    pub fn of(pod: &Pod<'_>) -> Option<Self> {
        let (mut record, mut spans) = (Self::default(), Vec::new());
        for (name, value) in pod.annotation(keys::DECISION)?.split(' ').filter_map(|word| word.split_once('=')) {
            match name {
                "workload" => record.workload = value.into(),
                "strategy" => record.strategy = value.into(),
                "rev" => record.revision = value.into(),
                "added" => {
                    record.set_pool_label = value.split(',').any(|entry| entry == "pool");
                    spans = value.split(',').filter_map(Span::parse).collect();
                }
                _ => {}
            }
        }
        spans.sort_unstable();
        spans.dedup_by(|next, kept| kept.overlaps(next));
        record.items = spans.iter().filter(|span| span.holds_for(&pod.spec)).flat_map(Span::items).collect();
        Some(record)
    }

    /// The keys of the pod's labels that are ours, and not the author's.
    pub fn own_labels(&self) -> [Option<&'static str>; 2] {
        [Some(keys::GROUP), self.set_pool_label.then_some(keys::POOL)]
    }

    /// Takes all that the record names, and the record itself, out of the pod that it was read from.
    /// Returns the paths of what went, in the order in which they can be removed from its JSON.
    pub fn take_back(&self, pod: &mut Pod<'_>) -> Vec<String> {
        let mut paths = removal::remove(&mut pod.spec, &self.items, &mut []);
        let maps = [
            ("/metadata/labels", &mut pod.metadata.labels, self.own_labels()),
            ("/metadata/annotations", &mut pod.metadata.annotations, [Some(keys::DECISION), None]),
        ];
        for (path, map, own) in maps {
            let Some(map) = map else { continue };
            paths.extend(own.into_iter().flatten().filter(|key| map.get(key).is_some()).map(|key| member(path, key)));
            map.retain(|key, _| !own.contains(&Some(key)));
        }
        paths
    }
}

/// [`Record::take_back`] on a pod's JSON.
pub fn undo(json: &mut Value) -> serde_json::Result<()> {
    let text = json.to_string();
    let mut pod: Pod<'_> = serde_json::from_str(&text)?;
    let paths = Record::of(&pod).map(|record| record.take_back(&mut pod));
    paths.iter().flatten().for_each(|path| removal::prune(json, path));
    Ok(())
}

fn heading(subject: Subject<'_>, decision: &Decision<'_>) -> String {
    let strategy = decision.strategy.map_or("none", |choice| choice.applied.into());
    let mut line = String::with_capacity(192);
    line.extend(["workload=", subject.workload.name(), " strategy=", strategy, " rev=", &subject.config.revision]);
    line
}

/// What an earlier pass added, and the pod still has, stays on record beside what this pass adds.
pub(super) fn decision_line(subject: Subject<'_>, decision: &Decision<'_>) -> String {
    let pod = subject.pod;
    let earlier = Record::of(pod).unwrap_or_default();
    let mut line = heading(subject, decision);
    line.push_str(" added=");
    if earlier.set_pool_label || pod.label(keys::POOL) != Some(subject.pool_name) {
        line.push_str("pool,");
    }
    for span in Span::over(&earlier.items, &pod.spec).chain(Span::appended(&decision.additions, &pod.spec)) {
        let _ = write!(line, "{span},");
    }
    line.pop();
    line
}

pub(super) fn audit_line(subject: Subject<'_>, decision: &Decision<'_>) -> String {
    format!(
        "{} pool={} would: {}",
        heading(subject, decision),
        subject.pool_name,
        decision.additions.describe().join("; ")
    )
}
