//! The decision run outside the server, and a stored pod's rules held against those that it would get now.

use std::collections::BTreeSet;

use bounded_static::ToBoundedStatic;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::config::{Config, Strategy};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::pod::{OwnedPod, Pod, Preferred, Spec, Spread};
use crate::placement::{Context, Decision, PoolChoice, Record, Skip, Workload, decide, pool_of, record, workload_of};

/// What the server would answer, with `rotate` at its first turn.
pub struct Replay<'a> {
    pub config: &'a Config,
    pub pod: &'a Pod<'a>,
    pub namespace: &'a str,
    pub decision: Decision<'a>,
}

pub fn replay<'a>(config: &'a Config, pod: &'a Pod<'a>, namespace: &'a str, now: Timestamp) -> Replay<'a> {
    let context = Context::new(namespace, config.namespace(namespace), now);
    Replay { config, pod, namespace, decision: decide(&config.snapshot, None, pod, context) }
}

/// A stored pod as its author wrote it: without its node, its status, and what zonespread added.
///
/// Only `managedFields` tell a `nodeName` that the author set from the scheduler's. Without them it goes too.
pub fn as_written<'a>(stored: &Pod<'a>) -> Pod<'a> {
    let mut pod = without_our_rules(stored);
    if !pod.metadata.author_set_node_name() {
        pod.spec.node_name = Default::default();
    }
    pod.metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| key != keys::AUDIT));
    pod
}

/// A copy of a patched pod, as a decision would take it.
pub fn without_our_rules<'a>(given: &Pod<'a>) -> Pod<'a> {
    let mut pod = Pod { metadata: given.metadata.clone(), spec: given.spec.clone(), status: Default::default() };
    if let Some(record) = Record::of(given) {
        record.take_back(&mut pod);
    }
    pod
}

/// Does to the JSON of `stored` what [`as_written`] does to the pod.
pub fn rewind(stored: &Pod<'_>, json: &mut Value) -> serde_json::Result<()> {
    record::undo(json)?;
    let added = [("", "status"), ("/metadata", "managedFields"), ("/metadata/annotations", keys::AUDIT)];
    let binding = (!stored.metadata.author_set_node_name()).then_some(("/spec", "nodeName"));
    for (parent, key) in added.into_iter().chain(binding) {
        if let Some(Value::Object(map)) = json.pointer_mut(parent) {
            map.remove(key);
        }
    }
    Ok(())
}

/// Why a pod's rules are not those that it would get now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, thiserror::Error)]
#[serde(tag = "cause", content = "zone", rename_all = "snake_case")]
pub enum Outdated {
    #[error("{0} has been cordoned since")]
    CordonCame(String),
    #[error("the cordon on {0} is gone")]
    CordonWent(String),
    #[error("the config or the flag has changed")]
    ConfigChanged,
}

impl<'a> Replay<'a> {
    /// `None` for a pod that is not batch work. The decision may have stopped before it asked.
    pub fn workload(&self) -> Option<Workload<'a>> {
        let workload =
            self.decision.selection.workload.or_else(|| workload_of(&self.config.snapshot, self.pod, self.namespace));
        workload.filter(|_| !self.pod.metadata.is_owned_by("DaemonSet"))
    }

    pub fn pool(&self) -> PoolChoice<'a> {
        self.decision
            .selection
            .pool
            .unwrap_or_else(|| pool_of(&self.config.snapshot, self.pod, self.config.namespace(self.namespace)))
    }

    pub fn is_follower(&self) -> bool {
        matches!(self.decision.selection.follows, Some(Skip::PodAffinity | Skip::NamesNodes))
    }

    /// The pool whose mode, zones and cordons count for the pod.
    pub fn governing_pool(&self) -> &'a str {
        self.pool().governed_by()
    }

    pub fn patch(&self) -> json_patch::Patch {
        self.decision.patch(self.pod)
    }

    /// The pod as it would be stored.
    pub fn patched(&self) -> OwnedPod {
        let mut pod = self.pod.to_static();
        self.decision.apply(&mut pod);
        pod
    }

    /// Compares with the stored pod, of which this is the replay as its author wrote it. Empty if the rules agree.
    ///
    /// Revisions would not do: they change with any pool's config, and stay when a cordon expires.
    pub fn outdates(&self, stored: &Pod<'_>) -> Vec<Outdated> {
        let fresh = self.patched();
        let (before, after) = (avoided_zones(stored), avoided_zones(&fresh));
        let is_cordoned = |zone: &str| self.config.snapshot.cordons.iter().any(|cordon| cordon.zone == zone);
        let came = after.difference(&before).filter(|zone| is_cordoned(zone));
        // A pod that would get nothing now has lost its cordons with all the rest.
        let went = before.difference(&after).filter(|_| self.decision.placement.is_some());
        let mut causes: Vec<_> = (came.map(|zone| Outdated::CordonCame((*zone).into())))
            .chain(went.map(|zone| Outdated::CordonWent((*zone).into())))
            .collect();
        let had_view = Record::of(stored).and_then(|record| record.stamp?.admission).is_some();
        let is_same = if had_view || self.decision.capacity().is_some() {
            self.has_same_rules(&self.apart_from_view(&stored.spec), &self.apart_from_view(&fresh.spec))
        } else {
            self.has_same_rules(&stored.spec, &fresh.spec)
        };
        if causes.is_empty() && !is_same {
            causes.push(Outdated::ConfigChanged);
        }
        causes
    }

    /// Whether `fresh`, which this decision patched, has other rules than `stored` by more than the luck of the draw.
    pub fn changes(&self, stored: &Pod<'_>, fresh: &Pod<'_>) -> bool {
        let applied = self.decision.placement.as_ref().map(|placement| <&str>::from(placement.choice.applied));
        let was_alike = |record: Record| {
            Some(&*record.strategy) == applied && record.stamp.is_some_and(|stamp| stamp.admission.is_some())
        };
        if self.decision.capacity().is_some() && Record::of(stored).is_some_and(was_alike) {
            return !self.outdates(stored).is_empty();
        }
        !self.has_same_rules(&stored.spec, &fresh.spec)
    }

    /// Without what the cluster view has a say in, and which so changes with the cluster and not with the config.
    fn apart_from_view<'s>(&self, spec: &Spec<'s>) -> Spec<'s> {
        let on_zones = |rule: &Requirement<'_>| self.config.snapshot.is_zone_key(&rule.key);
        let (mut spec, has_claim) = (spec.clone(), spec.has_claim());
        spec.spread.clear();
        let affinity = spec.node_affinity_mut();
        affinity.preferred.retain(|term| !term.rules().iter().any(on_zones));
        if let Some(required) = &mut affinity.required {
            for term in &mut required.terms {
                term.match_expressions.retain(|rule| !(on_zones(rule) && (has_claim || rule.values.len() == 1)));
            }
            required.terms.retain(|term| !term.is_empty());
        }
        spec
    }

    /// Whether two pods have the same scheduling rules, in any order. One turn's zone is as good as another's.
    fn has_same_rules(&self, a: &Spec<'_>, b: &Spec<'_>) -> bool {
        let same_rule =
            |a: &Requirement<'_>, b: &Requirement<'_>| a.same_as(b) || self.is_in_turn(a) && self.is_in_turn(b);
        let same_preference =
            |a: &Preferred<'_>, b: &Preferred<'_>| a.weight == b.weight && same_sets(a.rules(), b.rules(), same_rule);
        let same_spread = |a: &Spread<'_>, b: &Spread<'_>| {
            let (own, other) = (&a.label_selector.match_labels, &b.label_selector.match_labels);
            (&*a.topology_key, a.when_unsatisfiable, a.max_skew, a.min_domains, own.iter().len())
                == (&*b.topology_key, b.when_unsatisfiable, b.max_skew, b.min_domains, other.iter().len())
                && own.iter().all(|(key, value)| other.get(key) == Some(value))
        };
        let terms = (a.required_terms().unwrap_or_default(), b.required_terms().unwrap_or_default());
        terms.0.len() == terms.1.len()
            && terms
                .0
                .iter()
                .zip(terms.1)
                .all(|(a, b)| same_sets(&a.match_expressions, &b.match_expressions, |a, b| a.same_as(b)))
            && same_sets(a.preferred_terms(), b.preferred_terms(), same_preference)
            && same_sets(&a.spread, &b.spread, same_spread)
            && same_sets(&a.tolerations, &b.tolerations, |a, b| a.same_as(b))
    }

    /// Whether the rule names one zone, which this pod might as well have been given.
    fn is_in_turn(&self, rule: &Requirement<'_>) -> bool {
        let Some(placement) = &self.decision.placement else { return false };
        let ([zone], Operator::In, keys::ZONE) = (&rule.values[..], rule.operator, &*rule.key) else { return false };
        matches!(placement.choice.applied, Strategy::Rotate | Strategy::Balance)
            && placement.zones.iter().flatten().any(|known| known.as_str() == &**zone)
            && self.decision.selection.pool.and_then(|pool| pool.rules).is_some_and(|pool| pool.zone_weight(zone) > 0)
    }
}

fn same_sets<T>(a: &[T], b: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    let is_within = |a: &[T], b: &[T]| a.iter().all(|own| b.iter().any(|other| is_same(own, other)));
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)) || is_within(a, b) && is_within(b, a)
}

fn avoided_zones<'p>(pod: &'p Pod<'p>) -> BTreeSet<&'p str> {
    let required = pod.spec.required_terms().unwrap_or_default().iter().flat_map(|term| &term.match_expressions);
    let rules = required.chain(pod.spec.preferred_terms().iter().flat_map(Preferred::rules));
    let avoiding = rules.filter(|rule| &*rule.key == keys::ZONE && rule.operator == Operator::NotIn);
    avoiding.flat_map(|rule| &rule.values).map(|zone| &**zone).collect()
}
