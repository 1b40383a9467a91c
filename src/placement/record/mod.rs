//! The annotations that say what was done, and the way back from a patched pod to what its author wrote.
//!
//! `workload=job strategy=spread rev=1f0c33aa added=pool,term0:0+1@5be1,spread:0+1@09c2` reads: we set the pool
//! label, one rule from index 0 of required term 0, and one spread constraint from index 0. After `@` comes a
//! checksum of those items, so that a record that another webhook has outdated claims nothing of the author's.
//!
//! `zone=a at=1798761600 id=9c0e…`, where present, say which zone was chosen, when, and in which admission.

pub(super) mod removal;
mod span;

use std::fmt::Write;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use self::span::Span;
use super::Decision;
use super::lists::{Item, List};
use super::patch::member;
use super::subject::Subject;
use super::submission::Earlier;
use crate::model::labels::{Operator, Requirement, keys, syntax};
use crate::model::pod::Pod;

/// How long a chosen zone stays: long enough for a second pass, and too short for a copy.
const RECENT_SECONDS: i64 = 10;

/// When a pod was admitted, and the zone that was chosen for it then.
#[derive(Clone, Debug)]
pub struct Stamp {
    pub zone: Option<Arc<str>>,
    /// In seconds since 1970.
    pub at: i64,
    /// Only with the cluster view, which matches the stored pod to its admission by it.
    pub admission: Option<u64>,
    /// Whether the zone is required. The line does not say: its items show it.
    pub is_pinned: bool,
}

impl Stamp {
    pub fn is_recent(&self, now: Timestamp) -> bool {
        (0..=RECENT_SECONDS).contains(&now.as_second().saturating_sub(self.at))
    }

    pub fn is_pin(&self, rule: &Requirement<'_>) -> bool {
        let is_zone = |zone: &Arc<str>| matches!(rule.values.as_slice(), [only] if **only == **zone);
        &*rule.key == keys::ZONE && rule.operator == Operator::In && self.zone.as_ref().is_some_and(is_zone)
    }
}

/// A pod's `zonespread.dev/decision`, as far as the pod still bears it out.
#[derive(Debug, Default)]
pub struct Record {
    pub workload: String,
    pub strategy: String,
    pub revision: String,
    pub stamp: Option<Stamp>,
    /// Whether the pool label is ours, and not the author's.
    set_pool_label: bool,
    /// In order.
    items: Vec<Item>,
}

impl Record {
    pub fn of(pod: &Pod<'_>) -> Option<Self> {
        let (mut record, mut spans) = (Self::default(), Vec::new());
        let (mut zone, mut at, mut admission) = (None, None, None);
        for (name, value) in pod.annotation(keys::DECISION)?.split(' ').filter_map(|word| word.split_once('=')) {
            match name {
                "workload" => record.workload = value.into(),
                "strategy" => record.strategy = value.into(),
                "rev" => record.revision = value.into(),
                "zone" => zone = syntax::check_name(value).is_ok().then(|| value.into()),
                "at" => at = value.parse().ok(),
                "id" => admission = u64::from_str_radix(value, 16).ok(),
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
        record.stamp = at.map(|at| {
            let stamp = Stamp { zone, at, admission, is_pinned: false };
            let is_pinned = record.rules(pod).any(|(_, rule)| stamp.is_pin(rule));
            Stamp { is_pinned, ..stamp }
        });
        Some(record)
    }

    pub(super) fn items(&self) -> &[Item] {
        &self.items
    }

    /// The required rules that are ours.
    pub(super) fn rules<'p, 'a>(&self, pod: &'p Pod<'a>) -> impl Iterator<Item = (Item, &'p Requirement<'a>)> {
        self.items.iter().filter_map(|item| match *item {
            (List::Term(term), index) => Some((*item, pod.spec.required_rules(term).get(index)?)),
            _ => None,
        })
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
    let strategy = decision.strategy.as_ref().map_or("none", |choice| choice.applied.into());
    let mut line = String::with_capacity(192);
    line.extend(["workload=", subject.workload.name(), " strategy=", strategy, " rev=", &subject.config.revision]);
    line
}

/// What an earlier pass added, and the pod keeps, stays on record beside what this pass adds.
pub(super) fn decision_line(
    subject: Subject<'_>,
    decision: &Decision<'_>,
    earlier: Option<&Earlier<'_>>,
    stamp: Option<&Stamp>,
) -> String {
    let (pod, mut line) = (subject.pod, heading(subject, decision));
    if let Some(Stamp { zone, at, admission, .. }) = stamp {
        line.extend(zone.iter().flat_map(|zone| [" zone=", zone]));
        let _ = write!(line, " at={at}");
        let _ = admission.iter().try_for_each(|id| write!(line, " id={id:016x}"));
    }
    line.push_str(" added=");
    if earlier.is_some_and(|earlier| earlier.record.set_pool_label)
        || pod.label(keys::POOL) != Some(subject.choice.name)
    {
        line.push_str("pool,");
    }
    let kept = earlier.map_or(&[][..], |earlier| &earlier.kept);
    for span in Span::over(kept, &pod.spec).chain(Span::appended(&decision.additions, &pod.spec)) {
        let _ = write!(line, "{span},");
    }
    line.truncate(line.trim_end_matches(',').len());
    line
}

pub(super) fn audit_line(subject: Subject<'_>, decision: &Decision<'_>) -> String {
    format!(
        "{} pool={} would: {}",
        heading(subject, decision),
        subject.choice.name,
        decision.additions.describe().join("; ")
    )
}
