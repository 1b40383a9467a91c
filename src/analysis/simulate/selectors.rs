//! Which pods each spread constraint counts. Selectors and pods may come in any order.

use std::collections::HashMap;
use std::hash::BuildHasher;

use bounded_static::ToBoundedStatic;
use indexmap::IndexSet;

use super::ids::Id;
use crate::model::labels::{LabelSelector, Labels};
use crate::model::text::Text;

#[derive(Default)]
pub struct Selectors {
    /// Each with its namespace.
    all: IndexSet<(Text<'static>, LabelSelector<'static>)>,
    /// An identity is a namespace and labels, which many pods may share.
    identities: IndexSet<(Text<'static>, Labels<'static>)>,
    /// For each identity, the selectors that count it.
    pub counted_by: Vec<Vec<Id>>,
    /// For each selector, the identities that it counts.
    pub members: Vec<Vec<Id>>,
    /// By the hash of a namespace and a label, or of the namespace alone, so that only likely pairs are compared:
    /// each selector under one label that it needs, and each identity under all that it has.
    selectors_by_label: HashMap<u64, Vec<u32>>,
    identities_by_label: HashMap<u64, Vec<u32>>,
}

impl Selectors {
    pub fn add(&mut self, namespace: &Text<'static>, selector: &LabelSelector<'_>) -> Id {
        let (id, is_new) = self.all.insert_full((namespace.clone(), selector.to_static()));
        if is_new {
            self.members.push(Vec::new());
        }
        // An empty selector counts no pods.
        if is_new && !selector.is_empty() {
            let needed = selector.match_labels.iter().map(|label| self.hash(namespace, Some(label)));
            let rarest = needed.min_by_key(|hash| self.identities_by_label.get(hash).map_or(0, Vec::len));
            let hash = rarest.unwrap_or(self.hash(namespace, None));
            self.selectors_by_label.entry(hash).or_default().push(id as u32);
            for identity in self.identities_by_label.get(&hash).cloned().unwrap_or_default() {
                self.pair(id, identity as Id);
            }
        }
        id
    }

    pub fn identity(&mut self, namespace: &Text<'static>, labels: Option<&Labels<'static>>) -> Id {
        let (id, is_new) = self.identities.insert_full((namespace.clone(), labels.cloned().unwrap_or_default()));
        if is_new {
            self.counted_by.push(Vec::new());
            for label in labels.into_iter().flat_map(Labels::iter).map(Some).chain([None]) {
                let hash = self.hash(namespace, label);
                self.identities_by_label.entry(hash).or_default().push(id as u32);
                for selector in self.selectors_by_label.get(&hash).cloned().unwrap_or_default() {
                    self.pair(selector as Id, id);
                }
            }
        }
        id
    }

    fn pair(&mut self, selector: Id, identity: Id) {
        let ((scope, test), (namespace, labels)) = (&self.all[selector], &self.identities[identity]);
        if scope == namespace && test.matches(labels) {
            self.members[selector].push(identity);
            self.counted_by[identity].push(selector);
        }
    }

    fn hash(&self, namespace: &str, label: Option<(&str, &str)>) -> u64 {
        self.selectors_by_label.hasher().hash_one((namespace, label))
    }
}
