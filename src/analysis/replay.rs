//! The decision run on a pod's JSON, and a stored pod's rules held against those that it would get now.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::config::{Config, Strategy};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::pod::{Pod, Preferred};
use crate::placement::{Context, Decision, decide};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the pod is malformed: {}", crate::manifest::objects::without_position(.0))]
    Pod(#[from] serde_json::Error),
    #[error("the patch does not apply: {0}")]
    Patch(#[from] json_patch::PatchError),
}

/// What the server would answer, with `rotate` at its first turn.
pub struct Replay<'a> {
    pub config: &'a Config,
    pub pod: &'a Pod<'a>,
    pub decision: Decision<'a>,
    pub patch: json_patch::Patch,
    pub patched: Value,
}

/// The decision borrows from the pod's text, so it is lent to `look` and not returned.
pub fn replay<T>(
    config: &Config,
    pod: &Value,
    namespace: &str,
    now: Timestamp,
    look: impl FnOnce(Replay<'_>) -> T,
) -> Result<T, Error> {
    let (text, mut patched) = (pod.to_string(), pod.clone());
    let pod = serde_json::from_str(&text)?;
    let context = Context { namespace_name: namespace, namespace: config.namespace(namespace), now, turn: &|_| 0 };
    let decision = decide(&config.snapshot, &pod, context);
    let patch: json_patch::Patch =
        decision.patch(&pod).map(|bytes| serde_json::from_slice(&bytes)).transpose()?.unwrap_or_default();
    json_patch::patch(&mut patched, &patch)?;
    Ok(look(Replay { config, pod: &pod, decision, patch, patched }))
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

impl Replay<'_> {
    /// Compares with the stored pod, of which this is the replay as its author wrote it. Empty if the rules agree.
    ///
    /// Revisions would not do: they change with any pool's config, and stay when a cordon expires.
    pub fn outdates(&self, stored: &Pod<'_>) -> Result<Vec<Outdated>, Error> {
        let text = self.patched.to_string();
        let fresh: Pod<'_> = serde_json::from_str(&text)?;
        let (had, would) = (self.rules(stored), self.rules(&fresh));
        let (before, after) = (avoided_zones(stored), avoided_zones(&fresh));
        let is_cordoned = |zone: &str| self.config.snapshot.cordons.iter().any(|cordon| cordon.zone == zone);
        let came = after.difference(&before).filter(|zone| is_cordoned(zone));
        // A pod that would get nothing now has lost its cordons with all the rest.
        let went = before.difference(&after).filter(|_| self.decision.strategy.is_some());
        let mut causes: Vec<_> = (came.map(|zone| Outdated::CordonCame((*zone).into())))
            .chain(went.map(|zone| Outdated::CordonWent((*zone).into())))
            .collect();
        if causes.is_empty() && had != would {
            causes.push(Outdated::ConfigChanged);
        }
        Ok(causes)
    }

    /// A pod's scheduling rules in words, where any zone that `rotate` might choose reads the same.
    fn rules(&self, pod: &Pod<'_>) -> BTreeSet<String> {
        let Decision { strategy, zones, pool, .. } = &self.decision;
        let pool = pool.and_then(|pool| self.config.snapshot.pool(pool.name));
        let is_in_turn = |zone: &str| {
            strategy.is_some_and(|choice| choice.applied == Strategy::Rotate)
                && zones.iter().flatten().any(|known| *known == zone)
                && pool.is_some_and(|pool| pool.zone_weight(zone) > 0)
        };
        let preferred = pod.spec.preferred_terms().iter().map(|term| match term.rules() {
            [Requirement { key, operator: Operator::In, values }]
                if &**key == keys::ZONE && matches!(values.as_slice(), [zone] if is_in_turn(zone)) =>
            {
                "prefer the next zone".into()
            }
            _ => format!("prefer {term}"),
        });
        let terms = pod.spec.required_terms().unwrap_or_default().iter().enumerate();
        let required =
            terms.flat_map(|(index, term)| term.match_expressions.iter().map(move |rule| format!("{index} {rule}")));
        let spread = pod.spec.spread().iter().map(|own| {
            let labels = BTreeSet::from_iter(own.label_selector.match_labels.iter());
            format!("{:?}", (&own.topology_key, own.when_unsatisfiable, own.max_skew, own.min_domains, labels))
        });
        let tolerations = pod.spec.tolerations().iter().map(|toleration| format!("tolerate {toleration}"));
        required.chain(preferred).chain(spread).chain(tolerations).collect()
    }
}

fn avoided_zones<'p>(pod: &'p Pod<'p>) -> BTreeSet<&'p str> {
    let required = pod.spec.required_terms().unwrap_or_default().iter().flat_map(|term| &term.match_expressions);
    let rules = required.chain(pod.spec.preferred_terms().iter().flat_map(Preferred::rules));
    let avoiding = rules.filter(|rule| &*rule.key == keys::ZONE && rule.operator == Operator::NotIn);
    avoiding.flat_map(|rule| &rule.values).map(|zone| &**zone).collect()
}
