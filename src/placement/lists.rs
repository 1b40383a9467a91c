//! The lists of a pod's spec that zonespread appends to, and where each is in the pod's JSON.

use std::fmt;

use json_patch::jsonptr::Token;

use crate::model::pod::{Spec, Term};

pub const NODE_AFFINITY: &str = "/spec/affinity/nodeAffinity";
pub const REQUIRED: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub const ANTI_AFFINITY: &str = "/spec/affinity/podAntiAffinity";
pub const REQUIRED_KEY: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    /// The `matchExpressions` of the required term of this number.
    Term(usize),
    Preferred,
    Spread,
    Tolerations,
}

/// A place in one of the lists.
pub type Item = (List, usize);

impl List {
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "preferred" => Self::Preferred,
            "spread" => Self::Spread,
            "tolerations" => Self::Tolerations,
            term => Self::Term(term.strip_prefix("term")?.parse().ok()?),
        })
    }

    pub fn path(self) -> String {
        match self {
            Self::Term(index) => format!("{REQUIRED}/nodeSelectorTerms/{index}/matchExpressions"),
            Self::Preferred => format!("{NODE_AFFINITY}/preferredDuringSchedulingIgnoredDuringExecution"),
            Self::Spread => "/spec/topologySpreadConstraints".into(),
            Self::Tolerations => "/spec/tolerations".into(),
        }
    }

    pub fn length_in(self, spec: &Spec<'_>) -> usize {
        match self {
            Self::Term(index) => spec.required_rules(index).len(),
            Self::Preferred => spec.preferred_terms().len(),
            Self::Spread => spec.spread.len(),
            Self::Tolerations => spec.tolerations.len(),
        }
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Term(index) => write!(f, "term{index}"),
            Self::Preferred => f.write_str("preferred"),
            Self::Spread => f.write_str("spread"),
            Self::Tolerations => f.write_str("tolerations"),
        }
    }
}

/// Which parts of its spec a pod has, and so where an addition goes.
pub struct Layout {
    pub has_affinity: bool,
    pub has_node_affinity: bool,
    pub has_anti_affinity: bool,
    /// For each required term, whether it has `matchExpressions`. `None` without required node affinity.
    pub terms_with_rules: Option<Vec<bool>>,
    has_preferred: bool,
    has_spread: bool,
    has_tolerations: bool,
}

impl Layout {
    pub fn of(spec: &Spec<'_>) -> Self {
        let has_rules = |term: &Term<'_>| !term.match_expressions.is_empty();
        Self {
            has_affinity: spec.affinity.is_some(),
            has_node_affinity: spec.node_affinity().is_some(),
            has_anti_affinity: spec.anti_affinity().is_some(),
            terms_with_rules: spec.required_terms().map(|terms| terms.iter().map(has_rules).collect()),
            has_preferred: !spec.preferred_terms().is_empty(),
            has_spread: !spec.spread.is_empty(),
            has_tolerations: !spec.tolerations.is_empty(),
        }
    }

    pub fn has_items(&self, list: List) -> bool {
        match list {
            List::Term(index) => self.terms_with_rules.as_ref().is_some_and(|terms| terms.get(index) == Some(&true)),
            List::Preferred => self.has_preferred,
            List::Spread => self.has_spread,
            List::Tolerations => self.has_tolerations,
        }
    }
}

/// What to remove so that the pod loses its wake term, if it has one.
pub(super) fn wake_path(spec: &Spec<'_>) -> Option<String> {
    let (index, list) = (spec.wake_term()?, member(ANTI_AFFINITY, REQUIRED_KEY));
    Some(if spec.anti_affinity()?.len() == 1 { list } else { format!("{list}/{index}") })
}

/// The path of a key in a map.
pub(super) fn member(map: &str, key: &str) -> String {
    [map, "/", Token::new(key).encoded()].concat()
}
