//! Which pods each spread constraint counts.

use std::collections::HashMap;
use std::hash::BuildHasher;

use bounded_static::ToBoundedStatic;
use indexmap::IndexSet;

use super::ids::Id;
use crate::model::labels::{LabelSelector, Labels};

#[derive(Default)]
pub struct Selectors<'a> {
    /// Each with its namespace.
    all: IndexSet<(&'a str, LabelSelector<'static>)>,
    /// Each under a hash of its namespace and one label that it needs, so that a pod meets only those it may match.
    by_label: HashMap<u64, Vec<Id>>,
}

impl<'a> Selectors<'a> {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn add(&mut self, namespace: &'a str, selector: &LabelSelector<'_>) -> Id {
        let (id, is_new) = self.all.insert_full((namespace, selector.to_static()));
        // An empty selector counts no pods.
        if is_new && !selector.is_empty() {
            let needed = selector.match_labels.iter().map(|label| self.hash(namespace, Some(label)));
            let rarest = needed.min_by_key(|hash| self.by_label.get(hash).map_or(0, Vec::len));
            self.by_label.entry(rarest.unwrap_or(self.hash(namespace, None))).or_default().push(id);
        }
        id
    }

    /// The selectors that count a pod with these labels.
    pub fn matching(&self, namespace: &str, labels: &Labels<'_>) -> Vec<Id> {
        let hashes = labels.iter().map(Some).chain([None]).map(|label| self.hash(namespace, label));
        let candidates = hashes.filter_map(|hash| self.by_label.get(&hash)).flatten().copied();
        candidates.filter(|id| self.all[*id].0 == namespace && self.all[*id].1.matches(labels)).collect()
    }

    fn hash(&self, namespace: &str, label: Option<(&str, &str)>) -> u64 {
        self.by_label.hasher().hash_one((namespace, label))
    }
}
