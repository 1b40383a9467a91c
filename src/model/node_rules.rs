//! Does this pod match this node? The one answer, for the server and for every command.

use bounded_static::ToStatic;

use super::labels::{Labels, Operator, keys};
use super::node::Node;
use super::pod::{Spec, Term};
use super::taint::Toleration;

/// What a pod asks of a node, besides room. The default matches every node that has no taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, ToStatic)]
pub struct NodeRules<'a> {
    pub selector: Labels<'a>,
    /// A node must meet one of them, if there are any.
    pub terms: Option<Vec<Term<'a>>>,
    pub tolerations: Vec<Toleration<'a>>,
}

impl<'a> NodeRules<'a> {
    pub fn of(spec: &Spec<'a>) -> Self {
        let terms = spec.required_terms().map(<[_]>::to_vec);
        Self { selector: spec.node_selector.clone(), terms, tolerations: spec.tolerations.clone() }
    }

    /// kube-scheduler's filters NodeAffinity, TaintToleration and NodeUnschedulable.
    pub fn matches(&self, node: &Node) -> bool {
        self.selects(node) && self.tolerates(node)
    }

    /// The hosts that it can tell from other nodes with the same labels and taints, by name or by hostname label.
    /// `None` if that could be any, since it compares them as numbers.
    pub fn named_hosts(&self) -> Option<Vec<&str>> {
        let mut hosts = Vec::from_iter(self.selector.get(keys::HOSTNAME));
        for term in self.terms.iter().flatten() {
            let on_label = term.match_expressions.iter().filter(|rule| &*rule.key == keys::HOSTNAME);
            for rule in on_label.chain(&term.match_fields) {
                if matches!(rule.operator, Operator::Gt | Operator::Lt) {
                    return None;
                }
                hosts.extend(rule.values.iter().map(|value| value.as_str()));
            }
        }
        Some(hosts)
    }

    /// About how many comparisons one node takes.
    pub fn size(&self) -> usize {
        let rules =
            self.terms.iter().flatten().flat_map(|term| term.match_expressions.iter().chain(&term.match_fields));
        self.selector.iter().count() + self.tolerations.len() + rules.map(|rule| 1 + rule.values.len()).sum::<usize>()
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.selector.iter().all(|(key, value)| node.label(key) == Some(value))
            && self.terms.as_ref().is_none_or(|terms| terms.iter().any(|term| node.meets_term(term)))
    }

    /// Whether its rules on zones' names allow the zone.
    pub fn allows_zone(&self, zone: &str) -> bool {
        let is_on_zones = |key: &str| keys::ZONE_NAME_KEYS.contains(&key);
        let allows = |term: &Term<'_>| {
            !term.is_empty()
                && term.match_expressions.iter().all(|rule| !is_on_zones(&rule.key) || rule.matches(Some(zone)))
        };
        self.selector.iter().all(|(key, value)| !is_on_zones(key) || value == zone)
            && self.terms.as_ref().is_none_or(|terms| terms.iter().any(allows))
    }

    pub fn tolerates(&self, node: &Node) -> bool {
        !node.taints.iter().any(|taint| taint.repels(&self.tolerations))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::labels::Operator::*;
    use crate::model::labels::Requirement;
    use crate::testing::node;

    #[test]
    fn matches_as_the_scheduler_does() {
        let node = node("n", "a", json!({"metadata": {"labels": {"kubernetes.io/arch": "amd64", "size": 5}}}));
        let table: [(_, _, &[&str], _); 9] = [
            ("kubernetes.io/arch", In, &["amd64"], true),
            ("beta.kubernetes.io/arch", In, &["amd64"], false),
            ("beta.kubernetes.io/arch", NotIn, &["amd64"], true),
            ("beta.kubernetes.io/arch", DoesNotExist, &[], true),
            ("size", Exists, &[], true),
            ("size", Gt, &["4"], true),
            ("size", Lt, &["5"], false),
            ("size", Gt, &["four"], false),
            ("absent", Lt, &["9"], false),
        ];
        for (key, operator, values, expected) in table {
            let match_expressions = vec![Requirement::new(key, operator, values.iter().copied())];
            let rules =
                NodeRules { terms: Some(vec![Term { match_expressions, ..Term::default() }]), ..NodeRules::default() };
            assert_eq!(rules.matches(&node), expected, "{rules:?}");
        }
        assert!(!NodeRules { terms: Some(vec![Term::default()]), ..NodeRules::default() }.matches(&node));
    }

    #[test]
    fn only_a_toleration_gets_past_a_cordoned_node() {
        let node = node("n", "a", json!({"spec": {"unschedulable": true}}));
        let any = Toleration { operator: "Exists".into(), ..Toleration::default() };
        assert!(!NodeRules::default().matches(&node));
        assert!(NodeRules { tolerations: vec![any], ..NodeRules::default() }.matches(&node));
    }
}
