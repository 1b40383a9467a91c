//! Which nodes a rule or a list of tolerations lets a pod onto. Each distinct one is held against the nodes once.

use bounded_static::ToBoundedStatic;
use indexmap::IndexMap;

use super::ids::{Id, NodeSet, id_of};
use super::nodes::{Column, Nodes};
use crate::model::labels::Requirement;
use crate::model::node::Node;
use crate::model::pod::Term;
use crate::model::taint::Toleration;

pub struct Rule {
    pub text: String,
    pub nodes: NodeSet,
}

pub struct TaintFilter {
    /// The nodes with no `NoSchedule` or `NoExecute` taint that it does not tolerate.
    pub nodes: NodeSet,
    /// For each list of taints, the first such taint.
    pub blocked_by: Vec<Option<usize>>,
    /// The nodes with a `PreferNoSchedule` taint that it does not tolerate, those with two or more, and so on.
    pub dislikes: Vec<NodeSet>,
}

pub struct Matcher<'a> {
    pub nodes: Nodes<'a>,
    pub everywhere: NodeSet,
    pub columns: IndexMap<String, Column>,
    /// With each requirement, whether it is on the node's name.
    pub rules: IndexMap<(Requirement<'static>, bool), Rule>,
    pub taint_filters: IndexMap<Vec<Toleration<'static>>, TaintFilter>,
}

impl<'a> Matcher<'a> {
    pub fn new(nodes: Nodes<'a>) -> Self {
        Self {
            everywhere: nodes.set_of(|_| true),
            nodes,
            columns: IndexMap::new(),
            rules: IndexMap::new(),
            taint_filters: IndexMap::new(),
        }
    }

    pub fn column(&mut self, key: &str) -> Id {
        let known = self.columns.get_index_of(key);
        known.unwrap_or_else(|| self.columns.insert_full(key.into(), self.nodes.column(key)).0)
    }

    pub fn rule(&mut self, rule: &Requirement<'_>) -> Id {
        self.requirement(rule, false)
    }

    pub fn term(&mut self, term: &Term<'_>) -> Vec<Id> {
        let labels = term.match_expressions.iter().map(|rule| (rule, false));
        let fields = term.match_fields.iter().map(|rule| (rule, true));
        labels.chain(fields).map(|(rule, on_name)| self.requirement(rule, on_name)).collect()
    }

    /// The nodes that pass every rule.
    pub fn all_of(&self, rules: impl IntoIterator<Item = Id>) -> NodeSet {
        let mut nodes = self.everywhere.clone();
        rules.into_iter().for_each(|rule| nodes.intersect_with(&self.rules[rule].nodes));
        nodes
    }

    pub fn taint_filter(&mut self, tolerations: &[Toleration<'_>]) -> Id {
        let nodes = &self.nodes;
        id_of(&mut self.taint_filters, tolerations.iter().map(Toleration::to_static).collect(), |_| {
            let (mut blocked_by, mut dislikes) = (Vec::new(), Vec::new());
            for taints in &nodes.taints {
                let disliked = taints.iter().filter(|taint| taint.is_soft() && !taint.is_tolerated_by(tolerations));
                dislikes.push(disliked.count());
                blocked_by.push(taints.iter().position(|taint| taint.repels(tolerations)));
            }
            let counts = 1..=dislikes.iter().copied().max().unwrap_or(0);
            let dislikes = counts.map(|count| nodes.set_of(|node| dislikes[nodes.taints_of[node]] >= count)).collect();
            TaintFilter {
                nodes: nodes.set_of(|node| blocked_by[nodes.taints_of[node]].is_none()),
                blocked_by,
                dislikes,
            }
        })
    }

    /// `on_name` is for `matchFields`, whose only field is the node's name.
    fn requirement(&mut self, rule: &Requirement<'_>, on_name: bool) -> Id {
        let nodes = &self.nodes;
        id_of(&mut self.rules, (rule.to_static(), on_name), |_| {
            let passes = |node: &Node| if on_name { rule.matches(Some(&node.name)) } else { node.meets(rule) };
            Rule { text: rule.to_string(), nodes: nodes.set_of(|node| passes(nodes.all[node])) }
        })
    }
}
