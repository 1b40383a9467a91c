//! Which nodes a rule or a list of tolerations lets a pod onto. Each distinct one is held against the nodes once.

use super::nodes::{Column, Nodes};
use super::set::NodeSet;
use super::table::{Id, Names, Table};
use crate::model::labels::{Operator, Requirement, ValueSet};
use crate::model::pod::{Term, Toleration};
use crate::model::text::Text;

pub struct Rule {
    pub text: String,
    pub nodes: NodeSet,
}

pub struct TaintFilter {
    /// The nodes with no `NoSchedule` or `NoExecute` taint that it does not tolerate.
    pub nodes: NodeSet,
    /// For each list of taints, the first such taint.
    pub blocked_by: Vec<Option<usize>>,
    /// For each list of taints, the `PreferNoSchedule` ones that it does not tolerate. Empty if there are none at all.
    pub dislikes: Vec<u32>,
}

pub struct Matcher<'a> {
    pub nodes: Nodes<'a>,
    pub everywhere: NodeSet,
    pub columns: Table<String, Column>,
    pub rules: Table<Vec<Id>, Rule>,
    pub taint_filters: Table<Vec<Id>, TaintFilter>,
    words: Names,
    key: Vec<Id>,
}

impl<'a> Matcher<'a> {
    pub fn new(nodes: Nodes<'a>) -> Self {
        Self {
            everywhere: NodeSet::of(nodes.len(), |_| true),
            nodes,
            columns: Table::default(),
            rules: Table::default(),
            taint_filters: Table::default(),
            words: Names::default(),
            key: Vec::new(),
        }
    }

    pub fn column(&mut self, key: &str) -> Id {
        self.columns.id(key, || self.nodes.column(key))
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
        rules.into_iter().for_each(|rule| nodes.intersect(&self.rules[rule].nodes));
        nodes
    }

    pub fn taint_filter<'t>(&mut self, tolerations: impl Iterator<Item = &'t Toleration<'t>> + Clone) -> Id {
        self.key.clear();
        self.key.extend(tolerations.clone().flat_map(Toleration::fields).map(|word| self.words.name(word)));
        self.taint_filters.id(self.key.as_slice(), || {
            let (mut blocked_by, mut dislikes) = (Vec::new(), Vec::new());
            for taints in self.nodes.taints.values() {
                let mut rest = (taints.iter().enumerate())
                    .filter(|(_, taint)| !tolerations.clone().any(|toleration| taint.is_tolerated_by(toleration)));
                dislikes.push(rest.clone().filter(|(_, taint)| taint.is_soft()).count() as u32);
                blocked_by.push(rest.find(|(_, taint)| !taint.is_soft()).map(|(index, _)| index));
            }
            if dislikes.iter().all(|count| *count == 0) {
                dislikes.clear();
            }
            let nodes = NodeSet::of(self.nodes.len(), |node| blocked_by[self.nodes.all[node].taints].is_none());
            TaintFilter { nodes, blocked_by, dislikes }
        })
    }

    /// `on_name` is for `matchFields`, whose only field is the node's name.
    fn requirement(&mut self, rule: &Requirement<'_>, on_name: bool) -> Id {
        let column = self.column(&rule.key);
        self.key.clear();
        self.key.extend([column, usize::from(on_name), rule.operator as usize]);
        self.key.extend(rule.values.iter().map(|value| self.words.name(value)));
        self.rules.id(self.key.as_slice(), || {
            let mut allowed = ValueSet::default();
            allowed.narrow(rule.operator, rule.values.iter().map(Text::as_str));
            let column = &self.columns[column];
            let by_value: Vec<_> = column.values.values().iter().map(|value| allowed.allows(value)).collect();
            let passes = |node: usize| match column.of_node[node] {
                _ if on_name => allowed.allows(self.nodes.all[node].name),
                Some(value) => by_value[value as usize],
                None => matches!(rule.operator, Operator::NotIn | Operator::DoesNotExist),
            };
            Rule { text: rule.to_string(), nodes: NodeSet::of(self.nodes.len(), passes) }
        })
    }
}
