//! A run of items that zonespread appended to one list, as `spread:0+1@09c2`.

use std::fmt;
use std::ops::Range;

use xxhash_rust::xxh64::xxh64;

use crate::model::labels::Requirement;
use crate::model::pod::{Preferred, Spec, Spread};
use crate::model::taint::Toleration;
use crate::placement::additions::Additions;
use crate::placement::lists::{Item, List};
use crate::placement::pick;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    list: List,
    start: usize,
    count: usize,
    checksum: u16,
}

impl Span {
    pub fn parse(entry: &str) -> Option<Self> {
        let (list, rest) = entry.split_once(':')?;
        let (start, rest) = rest.split_once('+')?;
        let (count, checksum) = rest.split_once('@')?;
        Some(Self {
            list: List::parse(list)?,
            start: start.parse().ok()?,
            count: count.parse().ok().filter(|count| *count > 0)?,
            checksum: u16::from_str_radix(checksum, 16).ok()?,
        })
    }

    /// Of these items, which are in order and in the spec.
    pub fn over(items: &[Item], spec: &Spec<'_>) -> impl Iterator<Item = Self> {
        items.chunk_by(|a, b| (a.0, a.1 + 1) == *b).filter_map(|run| {
            let (&(list, start), count) = (run.first()?, run.len());
            Some(Self { list, start, count, checksum: checksum(spec, list, start..start + count)? })
        })
    }

    /// Of what is about to be appended to the spec's lists.
    pub fn appended(additions: &Additions<'_>, spec: &Spec<'_>) -> impl Iterator<Item = Self> {
        let span = |list: List, count, digest: u64| {
            (count > 0).then(|| Self { list, start: list.length_in(spec), count, checksum: digest as u16 })
        };
        let Additions { required, preferred: preferences, spread: constraints, tolerations, .. } = additions;
        let terms = required.iter().map(move |(index, rules)| {
            span(List::Term(*index), rules.len(), combine(rules.iter().map(|added| rule(added))))
        });
        let others = [
            span(List::Preferred, preferences.len(), combine(preferences.iter().map(|term| preferred(term)))),
            span(List::Spread, constraints.len(), combine(constraints.iter().map(spread))),
            span(List::Tolerations, tolerations.len(), combine(tolerations.iter().copied().map(toleration))),
        ];
        terms.chain(others).flatten()
    }

    /// `next` must not sort before it.
    pub fn overlaps(&self, next: &Self) -> bool {
        next.list == self.list && next.start - self.start < self.count
    }

    pub fn holds_for(&self, spec: &Spec<'_>) -> bool {
        let end = self.start.checked_add(self.count);
        end.and_then(|end| checksum(spec, self.list, self.start..end)) == Some(self.checksum)
    }

    /// Only for a span that holds, whose end cannot overflow.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        (self.start..self.start + self.count).map(|index| (self.list, index))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}+{}@{:04x}", self.list, self.start, self.count, self.checksum)
    }
}

// Digests are of parsed fields, not of JSON text, which the API server rewrites. Stored records depend on them.

fn checksum(spec: &Spec<'_>, list: List, range: Range<usize>) -> Option<u16> {
    let whole = match list {
        List::Term(index) => combine(spec.required_rules(index).get(range)?.iter().map(rule)),
        List::Preferred => combine(spec.preferred_terms().get(range)?.iter().map(preferred)),
        List::Spread => combine(spec.spread.get(range)?.iter().map(spread)),
        List::Tolerations => combine(spec.tolerations.get(range)?.iter().map(toleration)),
    };
    Some(whole as u16)
}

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

fn spread(own: &Spread<'_>) -> u64 {
    let labels = own.label_selector.match_labels.iter();
    let in_any_order = labels.fold(0, |sum: u64, (key, value)| sum.wrapping_add(pick::hash([key, value])));
    combine([pick::hash([&*own.topology_key, own.when_unsatisfiable.into()]), own.max_skew as u64, in_any_order])
}
