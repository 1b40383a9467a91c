//! The annotations that say what was done, and the way back from a patched pod to what its author wrote.
//!
//! `workload=job strategy=spread rev=1f0c33aa added=pool,term0:0+1@5be1,spread:0+1@09c2` reads: we set the pool
//! label, one rule from index 0 of required term 0, and one spread constraint from index 0. After `@` comes a
//! checksum of those items, so that a record that another webhook has outdated claims nothing of the author's.

use std::fmt::{self, Write};

use serde_json::Value;
use xxhash_rust::xxh64::xxh64;

use super::{Decision, Subject, pick};
use crate::model::labels::{Requirement, keys};
use crate::model::pod::{Annotation, Pod, Preferred, Toleration};

const TERMS: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
const PREFERRED: &str = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Term(usize),
    Preferred,
    Spread,
    Tolerations,
}

/// Items that one pass appended to one list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    list: List,
    start: usize,
    count: usize,
    checksum: u16,
}

/// A pod's `zonespread.dev/decision`, as far as the pod still bears it out.
#[derive(Debug, Default)]
pub struct Record<'a> {
    pub workload: &'a str,
    pub strategy: &'a str,
    pub revision: &'a str,
    /// Whether the pool label is ours, and not the author's.
    set_pool_label: bool,
    /// In order, and not overlapping.
    spans: Vec<Span>,
}

impl<'a> Record<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Option<Self> {
        let mut record = Self::default();
        for (name, value) in pod.annotation(Annotation::Decision)?.split(' ').filter_map(|word| word.split_once('=')) {
            match name {
                "workload" => record.workload = value,
                "strategy" => record.strategy = value,
                "rev" => record.revision = value,
                "added" => {
                    record.set_pool_label = value.split(',').any(|entry| entry == "pool");
                    record.spans = value.split(',').filter_map(Span::parse).collect();
                }
                _ => {}
            }
        }
        record.spans.sort_unstable();
        record.spans.dedup_by(|next, kept| next.list == kept.list && next.start - kept.start < kept.count);
        record.spans.retain(|span| span.checksum_in(pod) == Some(span.checksum));
        Some(record)
    }

    /// The keys of the pod's labels that are ours, and not the author's.
    pub fn own_labels(&self) -> [Option<&'static str>; 2] {
        [Some(keys::GROUP), self.set_pool_label.then_some(keys::POOL)]
    }

    /// Takes what the record names, and the record itself, out of the JSON of the pod that it was read from.
    pub fn undo(&self, pod: &mut Value) {
        for span in self.spans.iter().rev() {
            let path = match span.list {
                List::Term(index) => format!("{TERMS}/{index}/matchExpressions"),
                List::Preferred => PREFERRED.into(),
                List::Spread => "/spec/topologySpreadConstraints".into(),
                List::Tolerations => "/spec/tolerations".into(),
            };
            if let Some(Value::Array(items)) = pod.pointer_mut(&path) {
                items.drain(span.start.min(items.len())..span.start.saturating_add(span.count).min(items.len()));
                prune(pod, &path);
            }
        }
        let labels = self.own_labels();
        for (path, own) in [("/metadata/labels", labels), ("/metadata/annotations", [Some(keys::DECISION), None])] {
            if let Some(Value::Object(map)) = pod.pointer_mut(path) {
                map.retain(|key, _| !own.contains(&Some(key)));
                prune(pod, path);
            }
        }
    }
}

/// Removes an empty list or map, and each parent that this empties: we had created them.
fn prune(pod: &mut Value, path: &str) {
    let is_empty = |value: &Value| {
        value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|map| map.is_empty())
    };
    let Some((parent, last)) = path.rsplit_once('/').filter(|(parent, _)| !parent.is_empty()) else { return };
    if !pod.pointer(path).is_some_and(is_empty) {
        return;
    }
    match (pod.pointer_mut(parent), last.parse::<usize>()) {
        (Some(Value::Object(map)), _) => drop(map.remove(last)),
        (Some(Value::Array(items)), Ok(index)) => drop(items.remove(index)),
        _ => return,
    }
    prune(pod, parent);
}

impl Span {
    fn parse(entry: &str) -> Option<Self> {
        let (list, rest) = entry.split_once(':')?;
        let (start, rest) = rest.split_once('+')?;
        let (count, checksum) = rest.split_once('@')?;
        let list = match list {
            "preferred" => List::Preferred,
            "spread" => List::Spread,
            "tolerations" => List::Tolerations,
            term => List::Term(term.strip_prefix("term")?.parse().ok()?),
        };
        let count = count.parse().ok().filter(|count| *count > 0)?;
        Some(Self { list, start: start.parse().ok()?, count, checksum: u16::from_str_radix(checksum, 16).ok()? })
    }

    /// The span of the items with these digests, appended after `start` others.
    fn new(list: List, start: usize, digests: impl ExactSizeIterator<Item = u64>) -> Option<Self> {
        (digests.len() > 0).then(|| Self { list, start, count: digests.len(), checksum: combine(digests) as u16 })
    }

    fn checksum_in(&self, pod: &Pod<'_>) -> Option<u16> {
        let (range, spec) = (self.start..self.start.checked_add(self.count)?, &pod.spec);
        let whole = match self.list {
            List::Term(index) => {
                combine(spec.required_terms()?.get(index)?.match_expressions.get(range)?.iter().map(rule))
            }
            List::Preferred => combine(spec.preferred_terms().get(range)?.iter().map(preferred)),
            List::Tolerations => combine(spec.tolerations().get(range)?.iter().map(toleration)),
            List::Spread => combine(spec.spread().get(range)?.iter().map(|own| {
                spread(
                    &own.topology_key,
                    own.when_unsatisfiable.into(),
                    own.max_skew,
                    own.label_selector.match_labels.iter(),
                )
            })),
        };
        Some(whole as u16)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.list {
            List::Term(index) => write!(f, "term{index}"),
            List::Preferred => f.write_str("preferred"),
            List::Spread => f.write_str("spread"),
            List::Tolerations => f.write_str("tolerations"),
        }?;
        write!(f, ":{}+{}@{:04x}", self.start, self.count, self.checksum)
    }
}

// Digests are of parsed fields, not of JSON text, which the API server rewrites. Stored records depend on them.

fn combine(digests: impl IntoIterator<Item = u64>) -> u64 {
    digests.into_iter().fold(0, |seed, digest| xxh64(&digest.to_le_bytes(), seed))
}

fn rule(rule: &Requirement<'_>) -> u64 {
    pick::hash([&*rule.key, rule.operator.into()].into_iter().chain(rule.values.iter().map(|value| &**value)))
}

fn preferred(term: &Preferred<'_>) -> u64 {
    combine(term.rules().iter().map(rule).chain([term.weight as u64]))
}

fn toleration(toleration: &Toleration<'_>) -> u64 {
    pick::hash(toleration.fields())
}

fn spread<'s>(key: &str, action: &str, max_skew: i32, labels: impl Iterator<Item = (&'s str, &'s str)>) -> u64 {
    let in_any_order = labels.fold(0, |sum: u64, (key, value)| sum.wrapping_add(pick::hash([key, value])));
    combine([pick::hash([key, action]), max_skew as u64, in_any_order])
}

fn heading(subject: Subject<'_>, decision: &Decision<'_>) -> String {
    let strategy = decision.strategy.map_or("none", |choice| choice.applied.into());
    let mut line = String::with_capacity(192);
    line.extend(["workload=", subject.workload.name(), " strategy=", strategy, " rev=", &subject.config.revision]);
    line
}

/// What an earlier pass added, and the pod still has, stays on record beside what this pass adds.
pub(super) fn decision_line(subject: Subject<'_>, decision: &Decision<'_>) -> String {
    let (pod, additions) = (subject.pod, &decision.additions);
    let earlier = Record::of(pod).unwrap_or_default();
    let terms = additions.required.iter().map(|(index, rules)| {
        let given = pod.spec.required_terms().and_then(|terms| terms.get(*index));
        let start = given.map_or(0, |term| term.match_expressions.len());
        Span::new(List::Term(*index), start, rules.iter().map(|added| rule(added)))
    });
    let spreads = additions.spread.iter().map(|added| {
        spread(added.topology_key, added.when_unsatisfiable.into(), added.max_skew, added.match_labels.iter().copied())
    });
    let others = [
        Span::new(
            List::Preferred,
            pod.spec.preferred_terms().len(),
            additions.preferred.iter().map(|term| preferred(term)),
        ),
        Span::new(List::Spread, pod.spec.spread().len(), spreads),
        Span::new(
            List::Tolerations,
            pod.spec.tolerations().len(),
            additions.tolerations.iter().copied().map(toleration),
        ),
    ];

    let mut line = heading(subject, decision);
    line.push_str(" added=");
    if earlier.set_pool_label || pod.label(keys::POOL) != Some(subject.pool_name) {
        line.push_str("pool,");
    }
    for span in earlier.spans.into_iter().chain(terms.chain(others).flatten()) {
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
