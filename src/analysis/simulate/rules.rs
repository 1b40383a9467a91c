//! A pod's scheduling rules as numbers, and the sets of nodes that they come to. Pods with the same rules share both.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::ids::{Id, NodeSet};
use super::matching::Matcher;
use super::nodes::Nodes;
use super::selectors::Selectors;
use crate::model::labels::{Operator, Requirement};
use crate::model::pod::{Pod, Preferred};
use crate::model::text::Text;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Rules {
    /// From `nodeSelector`.
    pub selector: Vec<Id>,
    /// The author's required terms, of which a node must pass one.
    pub terms: Option<Vec<Vec<Id>>>,
    /// The config's rules, each with the index of its term.
    pub added: Vec<(usize, Id)>,
    pub taint_filter: Id,
    pub preferred: Vec<(u32, Vec<Id>)>,
    pub spread: Vec<SpreadRule>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpreadRule {
    pub column: Id,
    pub selector: Id,
    pub max_skew: u32,
    pub min_domains: usize,
    pub is_hard: bool,
    pub is_added: bool,
    honors_affinity: bool,
    honors_taints: bool,
}

/// [`Rules`] in the form that the scheduling loop reads.
pub struct Plan {
    pub rules: Rules,
    /// The set of nodes that pass every filter that does not depend on other pods.
    pub allowed: Id,
    /// Each weight with its set of nodes.
    pub preferences: Vec<(u32, Id)>,
    pub hard: Vec<Spread>,
    pub soft: Vec<Spread>,
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub rule: SpreadRule,
    pub counter: Id,
}

/// The domains of a topology, as far as they lie in one set of nodes.
#[derive(PartialEq, Eq, Hash)]
pub struct Topology {
    pub column: Id,
    pub nodes: Id,
}

#[derive(Clone)]
struct NodeSets {
    allowed: Id,
    preferences: Vec<(u32, Id)>,
    /// One for each spread rule.
    topologies: Vec<Id>,
}

pub struct Compiler<'a> {
    pub matcher: Matcher<'a>,
    pub selectors: Selectors,
    pub sets: IndexSet<NodeSet>,
    pub topologies: IndexSet<Topology>,
    /// A selector with a topology: the pods to count, and where.
    pub counters: IndexSet<(Id, Id)>,
    pub plans: IndexMap<Rules, Plan>,
    /// By rules with no selectors: runs that differ only in whom they count have the same nodes.
    node_sets: HashMap<Rules, NodeSets>,
}

impl Rules {
    /// The nodes that pass the selector and the required terms, with those of the config's rules that `keep` picks.
    pub fn affinity(&self, matcher: &Matcher<'_>, keep: impl Fn(Id) -> bool) -> NodeSet {
        let added = |index| self.added.iter().filter(move |added| added.0 == index).map(|added| added.1);
        let mut nodes = match &self.terms {
            None => matcher.all_of(added(0).filter(|rule| keep(*rule))),
            Some(terms) => {
                let mut any = NodeSet::with_capacity(matcher.nodes.len());
                for (index, own) in terms.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
                    any.union_with(&matcher.all_of(own.iter().copied().chain(added(index).filter(|rule| keep(*rule)))));
                }
                any
            }
        };
        self.selector.iter().for_each(|rule| nodes.intersect_with(&matcher.rules[*rule].nodes));
        nodes
    }

    /// Without what the config narrows the pod by.
    pub fn relaxed(&self, taint_filter: Id) -> Self {
        let spread = self.spread.iter().copied().filter(|rule| !rule.is_added).collect();
        Self { added: Vec::new(), taint_filter, spread, ..self.clone() }
    }
}

impl<'a> Compiler<'a> {
    pub fn new(nodes: Nodes<'a>) -> Self {
        Self {
            matcher: Matcher::new(nodes),
            selectors: Selectors::default(),
            sets: IndexSet::new(),
            topologies: IndexSet::new(),
            counters: IndexSet::new(),
            plans: IndexMap::new(),
            node_sets: HashMap::new(),
        }
    }

    /// The rules of `patched`. Those beyond what `written` has, which a decision appended, are the config's.
    pub fn rules(&mut self, written: &Pod<'_>, patched: &Pod<'_>, namespace: &Text<'static>) -> Rules {
        let (matcher, own, spec) = (&mut self.matcher, written.spec.required_terms(), &patched.spec);
        let selector = spec.node_selector.iter().map(|(key, value)| Requirement::new(key, Operator::In, [value]));
        let added = spec.required_terms().unwrap_or_default().iter().enumerate().flat_map(|(index, term)| {
            let authors = own.and_then(|terms| terms.get(index)).map_or(0, |term| term.match_expressions.len());
            term.match_expressions.iter().skip(authors).map(move |rule| (index, rule))
        });
        let mut rules = Rules {
            selector: selector.map(|rule| matcher.rule(&rule)).collect(),
            terms: own.map(|terms| terms.iter().map(|term| matcher.term(term)).collect()),
            added: added.map(|(index, rule)| (index, matcher.rule(rule))).collect(),
            taint_filter: matcher.taint_filter(&spec.tolerations),
            preferred: Vec::new(),
            spread: Vec::new(),
        };
        for Preferred { weight, preference } in spec.preferred_terms().iter().filter(|term| !term.preference.is_empty())
        {
            rules.preferred.push(((*weight).clamp(0, 100) as u32, matcher.term(preference)));
        }

        let count = |number: i32| number.max(1) as u32;
        for (index, spread) in spec.spread.iter().enumerate() {
            let mut selector = spread.label_selector.clone();
            for key in
                spread.match_label_keys.iter().filter(|key| spread.label_selector.match_labels.get(key).is_none())
            {
                patched.label(key).into_iter().for_each(|value| selector.match_labels.set(key.as_str(), value));
            }
            rules.spread.push(SpreadRule {
                column: matcher.column(&spread.topology_key),
                selector: self.selectors.add(namespace, &selector),
                max_skew: count(spread.max_skew),
                min_domains: spread.min_domains.map_or(1, count) as usize,
                is_hard: spread.is_hard(),
                is_added: index >= written.spec.spread.len(),
                honors_affinity: spread.honors_affinity(),
                honors_taints: spread.honors_taints(),
            });
        }
        rules
    }

    pub fn plan(&mut self, rules: &Rules) -> Id {
        if let Some(id) = self.plans.get_index_of(rules) {
            return id;
        }
        let mut general = rules.clone();
        general.spread.iter_mut().for_each(|rule| rule.selector = 0);
        let sets = self.node_sets.get(&general).cloned().unwrap_or_else(|| self.node_sets_of(rules));
        let spread = rules.spread.iter().zip(&sets.topologies).map(|(rule, topology)| Spread {
            rule: *rule,
            counter: self.counters.insert_full((rule.selector, *topology)).0,
        });
        let (hard, soft) = spread.partition(|spread| spread.rule.is_hard);
        let plan =
            Plan { rules: rules.clone(), allowed: sets.allowed, preferences: sets.preferences.clone(), hard, soft };
        self.node_sets.insert(general, sets);
        self.plans.insert_full(rules.clone(), plan).0
    }

    fn node_sets_of(&mut self, rules: &Rules) -> NodeSets {
        let affinity = rules.affinity(&self.matcher, |_| true);
        let tolerated = self.matcher.taint_filters[rules.taint_filter].nodes.clone();
        let mut allowed = self.labelled(rules, true);
        allowed.intersect_with(&affinity);
        allowed.intersect_with(&tolerated);

        let topology = |rule: &SpreadRule| {
            // Only a node that has the key of every constraint of the same strictness is in any of their domains.
            let mut nodes = self.labelled(rules, rule.is_hard);
            let policies = [(rule.honors_affinity, &affinity), (rule.honors_taints, &tolerated)];
            policies.iter().filter(|(honors, _)| *honors).for_each(|(_, passing)| nodes.intersect_with(passing));
            let topology = Topology { column: rule.column, nodes: self.set(nodes) };
            self.topologies.insert_full(topology).0
        };
        let topologies = rules.spread.iter().map(topology).collect();
        let preferences = (rules.preferred.iter())
            .map(|(weight, term)| (*weight, self.set(self.matcher.all_of(term.iter().copied()))))
            .collect();
        NodeSets { allowed: self.set(allowed), preferences, topologies }
    }

    /// The nodes that have the key of each hard, or each soft, constraint.
    fn labelled(&self, rules: &Rules, is_hard: bool) -> NodeSet {
        let mut nodes = self.matcher.everywhere.clone();
        for rule in rules.spread.iter().filter(|rule| rule.is_hard == is_hard) {
            nodes.intersect_with(&self.matcher.columns[rule.column].labelled);
        }
        nodes
    }

    fn set(&mut self, nodes: NodeSet) -> Id {
        self.sets.insert_full(nodes).0
    }
}
