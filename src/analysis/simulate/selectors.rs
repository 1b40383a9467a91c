//! Which pods each spread constraint counts.

use std::collections::HashMap;

use super::table::{Id, Names, Table};
use crate::model::labels::Operator;

/// A key and its value.
type Label = (Id, Id);

/// A pod's namespace and labels, as numbers.
pub struct Identity {
    namespace: Id,
    labels: Vec<Label>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Test {
    key: Id,
    /// `None` for any value.
    values: Option<Vec<Id>>,
    negated: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Selector {
    namespace: Id,
    tests: Vec<Test>,
}

#[derive(Default)]
pub struct Selectors {
    words: Names,
    all: Table<Selector, Selector>,
    /// Each selector under its namespace and one label that it needs, so that a pod meets only those it may match.
    by_label: HashMap<(Id, Option<Label>), Vec<Id>>,
}

impl Selectors {
    pub fn len(&self) -> usize {
        self.all.values().len()
    }

    pub fn identity<'l>(&mut self, namespace: &str, labels: impl Iterator<Item = (&'l str, &'l str)>) -> Identity {
        let labels = labels.map(|(key, value)| (self.words.name(key), self.words.name(value))).collect();
        Identity { namespace: self.words.name(namespace), labels }
    }

    pub fn add<'t>(&mut self, namespace: &str, tests: impl Iterator<Item = (&'t str, Operator, Vec<&'t str>)>) -> Id {
        let tests = tests.map(|(key, operator, values)| Test {
            key: self.words.name(key),
            values: (!matches!(operator, Operator::Exists | Operator::DoesNotExist))
                .then(|| values.into_iter().map(|value| self.words.name(value)).collect()),
            negated: matches!(operator, Operator::NotIn | Operator::DoesNotExist),
        });
        let selector = Selector { tests: tests.collect(), namespace: self.words.name(namespace) };
        let next = self.len();
        self.all.id(&selector, || {
            let needed = selector.tests.iter().filter_map(|test| match test.values.as_deref() {
                Some(&[value]) if !test.negated => Some((selector.namespace, Some((test.key, value)))),
                _ => None,
            });
            let rarest = needed.min_by_key(|label| self.by_label.get(label).map_or(0, Vec::len));
            // A selector with no test counts no pods.
            if !selector.tests.is_empty() {
                self.by_label.entry(rarest.unwrap_or((selector.namespace, None))).or_default().push(next);
            }
            selector.clone()
        })
    }

    /// The selectors that count the pod.
    pub fn matching(&self, pod: &Identity) -> Vec<Id> {
        let passes = |test: &Test| {
            let own = pod.labels.iter().find(|(key, _)| *key == test.key);
            own.is_some_and(|(_, own)| test.values.as_ref().is_none_or(|values| values.contains(own))) != test.negated
        };
        let labels = pod.labels.iter().copied().map(Some).chain([None]);
        let candidates = labels.filter_map(|label| self.by_label.get(&(pod.namespace, label))).flatten();
        candidates.copied().filter(|id| self.all[*id].tests.iter().all(passes)).collect()
    }
}
