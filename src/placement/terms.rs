//! A pod's required node affinity while rules are being added to it.

use std::borrow::Cow;

use super::additions::Rules;
use super::{Note, Skip};
use crate::config::Snapshot;
use crate::model::labels::{Operator, Requirement, Requirements, ValueSet, keys};
use crate::model::pod::Pod;
use crate::model::text::Text;

/// Each term is read together with the whole `nodeSelector`. This bounds the product of the two, and so the memory.
const MAX_TERMS_TIMES_SELECTORS: usize = 5_000;

/// The terms, which are ORed. A pod without any has one here that starts out allowing every node.
/// Empty terms, which match no node and must stay empty, are left out.
#[derive(Clone)]
pub struct Terms<'a>(Vec<Term<'a>>);

#[derive(Clone)]
struct Term<'a> {
    index: usize,
    given: &'a [Requirement<'a>],
    added: Rules<'a>,
    /// The `nodeSelector`, the given rules, and the zone rules added so far.
    allows: Requirements<'a>,
    satisfiable: bool,
}

/// What became of the pool's zone rules. Each field is true if it is so for some term.
#[derive(Clone, Copy, Default)]
pub struct ZoneRulesFit {
    pub is_taken: bool,
    author_chose_zones: bool,
    conflicts: bool,
}

impl ZoneRulesFit {
    pub fn notes<'a>(self) -> impl Iterator<Item = Note<'a>> {
        let notes = [(self.author_chose_zones, Note::AuthorsZones), (self.conflicts, Note::ZoneRulesConflict)];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note)
    }
}

impl<'a> Terms<'a> {
    pub fn of(pod: &'a Pod<'a>) -> Result<Self, Skip> {
        let (selector, required) = (&pod.spec.node_selector, pod.spec.required_terms());
        if required.map_or(1, <[_]>::len).saturating_mul(selector.iter().len() + 1) > MAX_TERMS_TIMES_SELECTORS {
            return Err(Skip::TooLarge);
        }
        let term = |index, given: &'a [Requirement<'a>]| {
            let mut allows = Requirements::from_iter(given);
            selector.iter().for_each(|(key, value)| allows.narrow(key, Operator::In, [value]));
            Term { index, given, added: Vec::new(), satisfiable: allows.is_satisfiable(), allows }
        };
        Ok(Self(match required {
            None => vec![term(0, &[])],
            Some(terms) => (terms.iter().enumerate())
                .filter(|(_, given)| !given.is_empty())
                .map(|(index, given)| term(index, &given.match_expressions))
                .collect(),
        }))
    }

    /// Adds the pool's rules on other keys than zones to each term that can take them all.
    pub fn add_node_rules(&mut self, rules: &'a [Requirement<'a>], notes: &mut Vec<Note<'a>>) {
        for term in self.0.iter_mut().filter(|term| term.satisfiable) {
            if term.allows.admits(rules) {
                let given = term.given;
                term.added.extend(rules.iter().filter(|rule| !has(given, rule)).map(Cow::Borrowed));
            } else {
                Note::NodeRulesConflict.add_to(notes);
            }
        }
    }

    /// Adds the pool's zone rules to each term that leaves zones to us.
    pub fn add_zone_rules(&mut self, rules: &'a [Requirement<'a>], config: &Snapshot) -> ZoneRulesFit {
        let mut fit = ZoneRulesFit::default();
        for term in self.0.iter_mut().filter(|term| term.satisfiable) {
            if rules.iter().all(|rule| has(term.given, rule)) {
                continue;
            }
            // Values under different zone keys cannot be compared, so a mix might match no node.
            let is_authors = |(key, values): (&str, &ValueSet<'_>)| {
                values.listed().is_some() || rules.iter().any(|rule| &*rule.key != key)
            };
            if term.on_zones(config).any(is_authors) {
                fit.author_chose_zones = true;
            } else if term.allows.admits(rules) {
                rules.iter().for_each(|rule| term.require(rule));
                fit.is_taken = true;
            } else {
                fit.conflicts = true;
            }
        }
        fit
    }

    /// Adds a rule to every term, also to those that it rules out.
    pub fn require(&mut self, rule: &'a Requirement<'a>) {
        self.0.iter_mut().for_each(|term| term.require(rule));
    }

    /// The pod's zones in order, if every satisfiable term lists them and uses no other zone key.
    pub fn known_zones(&self, config: &Snapshot) -> Option<Vec<&'a str>> {
        let mut zones = Vec::new();
        for term in self.satisfiable() {
            if term.on_zones(config).any(|(key, _)| key != keys::ZONE) {
                return None;
            }
            zones.extend(term.allows.get(keys::ZONE)?.listed()?);
        }
        zones.sort_unstable();
        zones.dedup();
        (!zones.is_empty()).then_some(zones)
    }

    pub fn reaches(&self, zone: &str) -> bool {
        self.satisfiable().any(|term| term.allows.zone_names().allows(zone))
    }

    /// Whether some term could still be met without the zone, as far as the rules show.
    pub fn survives_without(&self, zone: &'a str, config: &Snapshot) -> bool {
        self.satisfiable().any(|term| {
            let mut names = term.allows.zone_names();
            names.narrow(Operator::NotIn, [zone]);
            // A user's own zone key may hold zone names too.
            let has_another = |(_, values): (_, &ValueSet<'_>)| {
                values.listed().is_none_or(|mut listed| listed.any(|name| !names.excludes(name)))
            };
            names.is_satisfiable() && term.on_zones(config).all(has_another)
        })
    }

    /// The rules added so far, each with the index of its term.
    pub fn added(&self) -> impl Iterator<Item = (usize, &Requirement<'a>)> {
        self.0.iter().flat_map(|term| term.added.iter().map(|rule| (term.index, &**rule)))
    }

    /// The added rules, by the index of their term. With `zone`, each term also gets a rule that requires it.
    pub fn into_added(mut self, zone: Option<&Text<'a>>) -> Vec<(usize, Rules<'a>)> {
        if let Some(zone) = zone {
            for term in &mut self.0 {
                let rule = Requirement::new(keys::ZONE, Operator::In, [zone.clone()]);
                // A copy still has the rule that its original got.
                if !has(term.given, &rule) {
                    term.added.push(Cow::Owned(rule));
                }
            }
        }
        self.0.into_iter().filter(|term| !term.added.is_empty()).map(|term| (term.index, term.added)).collect()
    }

    fn satisfiable(&self) -> impl Iterator<Item = &Term<'a>> {
        self.0.iter().filter(|term| term.satisfiable)
    }
}

impl<'a> Term<'a> {
    fn require(&mut self, rule: &'a Requirement<'a>) {
        if !has(self.given, rule) {
            self.added.push(Cow::Borrowed(rule));
            self.allows.add(rule);
            self.satisfiable &= self.allows.get(&rule.key).is_none_or(ValueSet::is_satisfiable);
        }
    }

    fn on_zones(&self, config: &Snapshot) -> impl Iterator<Item = (&'a str, &ValueSet<'a>)> {
        self.allows.iter().filter(|(key, _)| config.is_zone_key(key))
    }
}

fn has(given: &[Requirement<'_>], rule: &Requirement<'_>) -> bool {
    given.iter().any(|other| other.same_as(rule))
}
