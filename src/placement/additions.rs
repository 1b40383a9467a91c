//! What a decision adds to a pod's spec.

use std::borrow::Cow;
use std::sync::Arc;

use crate::config::Strategy;
use crate::model::labels::{Requirement, keys};
use crate::model::pod::{Pod, Preferred, Spread};
use crate::model::taint::Toleration;

/// Roughly the most that a pod may grow by. A pool's rules go into every term, and etcd refuses an object over 1.5 MiB.
const MAX_ADDED_BYTES: usize = 512 << 10;

pub type Rules<'a> = Vec<Cow<'a, Requirement<'a>>>;

#[derive(Debug, Default)]
pub struct Additions<'a> {
    /// Rules to append, by the index of their required term. A pod that has no term gets one, as number 0.
    pub required: Vec<(usize, Rules<'a>)>,
    pub preferred: Vec<Cow<'a, Preferred<'a>>>,
    pub spread: Vec<Spread<'a>>,
    pub tolerations: Vec<&'a Toleration<'a>>,
    /// The fences' namespace, for the term that lets us wake the scheduler.
    pub wake: Option<Arc<str>>,
    /// An audit found that this strategy would choose a zone. It names none, since it takes no turn and no Lease.
    pub would_choose: Option<Strategy>,
}

impl<'a> Additions<'a> {
    pub(super) fn prefer(&mut self, pod: &Pod<'_>, term: Cow<'a, Preferred<'a>>) {
        let is_there = pod.spec.preferred_terms().iter().any(|own| own.same_as(&term));
        if !is_there && !self.preferred.iter().any(|added| added.same_as(&term)) {
            self.preferred.push(term);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.required.is_empty()
            && self.preferred.is_empty()
            && self.spread.is_empty()
            && self.tolerations.is_empty()
            && self.wake.is_none()
            && self.would_choose.is_none()
    }

    pub(super) fn is_too_large(&self) -> bool {
        let size =
            |rule: &Requirement<'_>| 16 + rule.key.len() + rule.values.iter().map(|v| v.len() + 2).sum::<usize>();
        self.required.iter().flat_map(|(_, rules)| rules).map(|rule| size(rule)).sum::<usize>() > MAX_ADDED_BYTES
    }

    /// Whether a constraint selects the group label, which the pod must then carry.
    pub fn needs_group_label(&self) -> bool {
        self.spread.iter().any(|spread| spread.label_selector.match_labels.get(keys::GROUP).is_some())
    }

    /// Each addition in words. A rule that goes into several terms comes once.
    pub fn describe(&self) -> Vec<String> {
        let mut required: Vec<&Requirement<'_>> = Vec::new();
        for rule in self.required.iter().flat_map(|(_, rules)| rules) {
            if !required.contains(&&**rule) {
                required.push(rule);
            }
        }
        (required.iter().map(|rule| format!("require {rule}")))
            .chain(self.preferred.iter().map(|term| format!("prefer {term}")))
            .chain(self.would_choose.map(|strategy| match strategy {
                Strategy::Colocate => "choose the run's home".into(),
                Strategy::Balance => "choose the least loaded zone".into(),
                _ => "prefer the next zone in turn".into(),
            }))
            .chain(self.spread.iter().map(|spread| format!("spread {spread}")))
            .chain(self.tolerations.iter().map(|toleration| format!("tolerate {toleration}")))
            .chain(
                self.wake
                    .iter()
                    .map(|_| "an anti-affinity term that excludes no node, to wake the scheduler after a lift".into()),
            )
            .collect()
    }
}
