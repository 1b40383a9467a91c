//! A pod's scheduling rules as numbers, and the sets of nodes that they come to. Pods with the same rules share both.

use super::matching::Matcher;
use super::nodes::Nodes;
use super::selectors::Selectors;
use super::set::NodeSet;
use super::spec::Constraint;
use super::table::{Id, Table};
use crate::model::labels::{Operator, Requirement};
use crate::model::pod::{Pod, Preferred, TaintsPolicy, WhenUnsatisfiable};
use crate::model::text::Text;
use crate::placement::Additions;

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
pub struct Topology {
    pub column: Id,
    pub nodes: Id,
}

pub struct Compiler<'a> {
    pub matcher: Matcher<'a>,
    pub selectors: Selectors,
    pub sets: Table<NodeSet, NodeSet>,
    pub topologies: Table<(Id, Id), Topology>,
    /// A selector with a topology: the pods to count, and where.
    pub counters: Table<(Id, Id), (Id, Id)>,
    pub plans: Table<Rules, Plan>,
}

impl Rules {
    /// The nodes that pass the selector and the required terms, with those of the config's rules that `keep` picks.
    pub fn affinity(&self, matcher: &Matcher<'_>, keep: impl Fn(Id) -> bool) -> NodeSet {
        let added = |index| self.added.iter().filter(move |added| added.0 == index).map(|added| added.1);
        let mut nodes = match &self.terms {
            None => matcher.all_of(added(0).filter(|rule| keep(*rule))),
            Some(terms) => {
                let mut any = NodeSet::none(matcher.nodes.len());
                for (index, own) in terms.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
                    any.unite(&matcher.all_of(own.iter().copied().chain(added(index).filter(|rule| keep(*rule)))));
                }
                any
            }
        };
        self.selector.iter().for_each(|rule| nodes.intersect(&matcher.rules[*rule].nodes));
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
            sets: Table::default(),
            topologies: Table::default(),
            counters: Table::default(),
            plans: Table::default(),
        }
    }

    /// The pod's selector, required terms and tolerations, with `additions`.
    pub fn filters(&mut self, pod: &Pod<'_>, additions: &Additions<'_>) -> Rules {
        let (matcher, spec) = (&mut self.matcher, &pod.spec);
        let selector = spec.node_selector.iter().map(|(key, value)| Requirement::new(key, Operator::In, [value]));
        let added = additions.required.iter().flat_map(|(index, rules)| rules.iter().map(move |rule| (*index, rule)));
        Rules {
            selector: selector.map(|rule| matcher.rule(&rule)).collect(),
            terms: spec.required_terms().map(|terms| terms.iter().map(|term| matcher.term(term)).collect()),
            added: added.map(|(index, rule)| (index, matcher.rule(rule))).collect(),
            taint_filter: matcher.taint_filter(spec.tolerations().iter().chain(additions.tolerations.iter().copied())),
            preferred: Vec::new(),
            spread: Vec::new(),
        }
    }

    /// All of the pod's rules, with `additions`. `constraints` are its own.
    pub fn rules(
        &mut self,
        pod: &Pod<'_>,
        namespace: &str,
        constraints: &[Constraint<'_>],
        additions: &Additions<'_>,
    ) -> Rules {
        let mut rules = self.filters(pod, additions);
        let preferred = pod.spec.preferred_terms().iter().chain(additions.preferred.iter().map(|term| &**term));
        for Preferred { weight, preference } in preferred.filter(|term| !term.preference.is_empty()) {
            rules.preferred.push(((*weight).clamp(0, 100) as u32, self.matcher.term(preference)));
        }

        let is = |(key, value)| (key, Operator::In, vec![value]);
        let count = |number: i32| number.max(1) as u32;
        for own in constraints {
            let by_key = own.match_label_keys.iter().filter_map(|key| Some((key.as_str(), pod.label(key)?)));
            let expressions = (own.label_selector.match_expressions.iter())
                .map(|rule| (rule.key.as_str(), rule.operator, rule.values.iter().map(Text::as_str).collect()));
            let tests = own.label_selector.match_labels.iter().chain(by_key).map(is).chain(expressions);
            rules.spread.push(SpreadRule {
                column: self.matcher.column(&own.topology_key),
                selector: self.selectors.add(namespace, tests),
                max_skew: count(own.max_skew),
                min_domains: own.min_domains.map_or(1, count) as usize,
                is_hard: own.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule,
                is_added: false,
                honors_affinity: &*own.node_affinity_policy != "Ignore",
                honors_taints: &*own.node_taints_policy == "Honor",
            });
        }
        for added in &additions.spread {
            rules.spread.push(SpreadRule {
                column: self.matcher.column(added.topology_key),
                selector: self.selectors.add(namespace, added.match_labels.iter().copied().map(is)),
                max_skew: count(added.max_skew),
                min_domains: added.min_domains.map_or(1, count) as usize,
                is_hard: added.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule,
                is_added: true,
                honors_affinity: true,
                honors_taints: added.node_taints_policy == TaintsPolicy::Honor,
            });
        }
        rules
    }

    pub fn plan(&mut self, rules: &Rules) -> Id {
        if let Some(id) = self.plans.find(rules) {
            return id;
        }
        let affinity = rules.affinity(&self.matcher, |_| true);
        let tolerated = self.matcher.taint_filters[rules.taint_filter].nodes.clone();
        let mut allowed = self.labelled(rules, true);
        allowed.intersect(&affinity);
        allowed.intersect(&tolerated);

        let [hard, soft] = [true, false].map(|is_hard| {
            let spread = |rule: &SpreadRule| {
                // Only a node that has the key of every constraint of the same strictness is in any of their domains.
                let mut nodes = self.labelled(rules, is_hard);
                let policies = [(rule.honors_affinity, &affinity), (rule.honors_taints, &tolerated)];
                policies.iter().filter(|(honors, _)| *honors).for_each(|(_, passing)| nodes.intersect(passing));
                let (column, nodes) = (rule.column, self.set(&nodes));
                let counted = (rule.selector, self.topologies.id(&(column, nodes), || Topology { column, nodes }));
                Spread { rule: *rule, counter: self.counters.id(&counted, || counted) }
            };
            rules.spread.iter().filter(|rule| rule.is_hard == is_hard).map(spread).collect()
        });
        let preferences = (rules.preferred.iter())
            .map(|(weight, term)| (*weight, self.set(&self.matcher.all_of(term.iter().copied()))))
            .collect();
        let plan = Plan { rules: rules.clone(), allowed: self.set(&allowed), preferences, hard, soft };
        self.plans.id(rules, || plan)
    }

    /// The nodes that have the key of each hard, or each soft, constraint.
    fn labelled(&self, rules: &Rules, is_hard: bool) -> NodeSet {
        let mut nodes = self.matcher.everywhere.clone();
        for rule in rules.spread.iter().filter(|rule| rule.is_hard == is_hard) {
            nodes.intersect(&self.matcher.columns[rule.column].labelled);
        }
        nodes
    }

    fn set(&mut self, nodes: &NodeSet) -> Id {
        self.sets.id(nodes, || nodes.clone())
    }
}
