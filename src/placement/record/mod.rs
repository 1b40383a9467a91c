//! The annotation that says what was done, and the way back from a patched pod to what its author wrote.
//!
//! `workload=job strategy=spread rev=1f0c33aa added=pool,term0:0+1@5be1,spread:0+1@09c2` reads: we set the pool
//! label, one rule from index 0 of required term 0, and one spread constraint from index 0. After `@` comes a
//! checksum of those items, so that a record that another webhook has outdated claims nothing of the author's.
//!
//! `zone=a at=1798761600 id=9c0e…`, where present, say which zone was chosen, when, and in which admission.
//! `expects=12` says that its gang, which states no size, was expected to be as large as twelve such pods.

pub(super) mod removal;
pub(super) mod span;

use serde_json::Value;

use self::span::Span;
use super::lists::{Item, List, member, wake_path};
use super::pin::PIN_LABELS;
use super::stamp::Stamp;
use crate::model::labels::{Requirement, keys, syntax};
use crate::model::pod::Pod;

/// A pod's `zonespread.dev/decision`, as far as the pod still bears it out.
#[derive(Debug, Default)]
pub struct Record {
    pub workload: String,
    pub strategy: String,
    pub revision: String,
    pub stamp: Option<Stamp>,
    /// Whether the pool label is ours, and not the author's.
    pub(super) set_pool_label: bool,
    /// Whether the pod bears all of it out.
    pub(super) is_whole: bool,
    /// In order.
    items: Vec<Item>,
}

impl Record {
    pub fn of(pod: &Pod<'_>) -> Option<Self> {
        let (mut record, mut spans) = (Self::default(), Vec::new());
        let (mut zone, mut at, mut admission, mut expects) = (None, None, None, None);
        for (name, value) in pod.annotation(keys::DECISION)?.split(' ').filter_map(|word| word.split_once('=')) {
            match name {
                "workload" => record.workload = value.into(),
                "strategy" => record.strategy = value.into(),
                "rev" => record.revision = value.into(),
                "zone" => zone = syntax::check_name(value).is_ok().then(|| value.into()),
                "at" => at = value.parse().ok(),
                "id" => admission = u64::from_str_radix(value, 16).ok(),
                "expects" => expects = value.parse().ok(),
                "added" => {
                    record.set_pool_label = value.split(',').any(|entry| entry == "pool");
                    spans = value.split(',').filter_map(Span::parse).collect();
                }
                _ => {}
            }
        }
        spans.sort_unstable();
        spans.dedup_by(|next, kept| kept.overlaps(next));
        record.is_whole = spans.extract_if(.., |span| !span.holds_for(&pod.spec)).count() == 0;
        record.items = spans.iter().flat_map(Span::items).collect();
        record.stamp = at.map(|at| {
            let stamp = Stamp { zone, at, admission, expects, is_required: false };
            let is_required = record.rules(pod).any(|(_, rule)| stamp.requires_zone(rule));
            Stamp { is_required, ..stamp }
        });
        Some(record)
    }

    /// In order.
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
    pub fn own_labels(&self) -> Vec<&'static str> {
        [keys::GROUP].into_iter().chain(self.set_pool_label.then_some(keys::POOL)).chain(PIN_LABELS).collect()
    }

    /// Takes all that the record names, and the record itself, out of the pod that it was read from.
    /// Returns the paths of what went, in the order in which they can be removed from its JSON.
    pub fn take_back(&self, pod: &mut Pod<'_>) -> Vec<String> {
        let mut paths = removal::remove(&mut pod.spec, &self.items, &mut []);
        paths.extend(wake_path(&pod.spec));
        pod.spec.remove_wake_term();
        let maps = [
            ("/metadata/labels", &mut pod.metadata.labels, self.own_labels()),
            ("/metadata/annotations", &mut pod.metadata.annotations, vec![keys::DECISION]),
        ];
        for (path, map, own) in maps {
            let Some(map) = map else { continue };
            paths.extend(own.iter().filter(|key| map.get(key).is_some()).map(|key| member(path, key)));
            map.retain(|key, _| !own.contains(&key));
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
