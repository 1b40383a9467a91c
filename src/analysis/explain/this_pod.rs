//! A pod that exists: its state, what zonespread gave it, and why it waits.

use jiff::Timestamp;
use serde::Serialize;

use crate::analysis::replay::Replay;
use crate::analysis::report::{AutoscalerEvent, Facts, Pin, State, refusal, required_zone};
use crate::model::labels::{Requirement, keys};
use crate::model::pod::{Pod, Spec};
use crate::placement::Record;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ThisPod {
    pub phase: String,
    pub age_seconds: i64,
    pub is_gated: bool,
    pub node: Option<String>,
    /// That of its node, if the node was read.
    pub zone: Option<String>,
    pub admitted: Admitted,
    /// The zone that zonespread gave it, with `pinned`, `required` or `preferred`.
    pub given_zone: Option<String>,
    pub enforcement: Option<&'static str>,
    /// Each rule that zonespread added, in words.
    pub given_rules: Vec<String>,
    pub pin: Option<Pin>,
    /// At the latest. `None` if it is not known or has passed, or if the pod does not wait behind a pin.
    pub pin_lifted_by: Option<Timestamp>,
    /// Only for a pod that waits for the scheduler.
    pub waiting: Option<State>,
    pub scheduler_message: Option<String>,
    pub autoscaler_event: Option<AutoscalerEvent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Admitted {
    Patched,
    Audited,
    Unchanged,
}

impl ThisPod {
    /// `fresh` is the decision on the pod as its author wrote it.
    pub(super) fn of(pod: &Pod<'_>, phase: Option<&str>, fresh: &Replay<'_>, facts: &Facts<'_>) -> Self {
        let has_ended = pod.status.has_finished() || pod.metadata.deletion_timestamp.0;
        let waits = pod.node().is_none() && !pod.spec.is_gated() && !has_ended;
        let zone =
            facts.view.and_then(|view| view.zone_of_pod(pod.namespace(), &pod.metadata.uid)).map(ToString::to_string);
        let (record, (pin, lifted_by)) =
            (Record::of(pod), Pin::of(pod, zone.as_deref(), facts.patience(fresh), facts).unzip());
        let chosen = record.as_ref().and_then(|record| record.stamp.as_ref()?.zone.as_deref()).map(String::from);
        let given = (pin.as_ref().map(|pin| (pin.zone.clone(), "pinned")))
            .or_else(|| required_zone(pod, fresh.pod).map(|zone| (zone, "required")))
            .or(chosen.map(|zone| (zone, "preferred")));
        let (given_zone, enforcement) = given.unzip();
        let created = pod.metadata.creation_timestamp.0.unwrap_or(facts.now);
        let (waiting, event) = waits.then(|| State::of(pod, fresh, facts)).unzip();
        Self {
            phase: if pod.metadata.deletion_timestamp.0 { "Terminating" } else { phase.unwrap_or("Pending") }.into(),
            age_seconds: facts.now.duration_since(created).as_secs().max(0),
            is_gated: pod.spec.is_gated(),
            node: pod.node().map(Into::into),
            admitted: match (&record, pod.annotation(keys::AUDIT)) {
                (Some(_), _) => Admitted::Patched,
                (None, Some(_)) => Admitted::Audited,
                (None, None) => Admitted::Unchanged,
            },
            given_rules: if record.is_some() { added(&pod.spec, &fresh.pod.spec) } else { Vec::new() },
            pin_lifted_by: lifted_by.flatten().filter(|_| waits),
            waiting,
            autoscaler_event: event.flatten(),
            scheduler_message: if waits { refusal(pod).map(Into::into) } else { None },
            zone,
            given_zone,
            enforcement,
            pin,
        }
    }
}

/// What the stored spec has, and the author's lacks.
fn added(stored: &Spec<'_>, written: &Spec<'_>) -> Vec<String> {
    let mut required: Vec<&Requirement<'_>> = Vec::new();
    for (index, term) in stored.required_terms().unwrap_or_default().iter().enumerate() {
        for rule in &term.match_expressions {
            if !written.required_rules(index).iter().any(|own| own.same_as(rule)) && !required.contains(&rule) {
                required.push(rule);
            }
        }
    }
    let preferred = stored.preferred_terms().iter();
    let preferred = preferred.filter(|term| !written.preferred_terms().iter().any(|own| own.same_as(term)));
    let spread =
        stored.spread.iter().filter(|one| !written.spread.iter().any(|own| own.to_string() == one.to_string()));
    let tolerations = stored.tolerations.iter().filter(|one| !written.tolerations.iter().any(|own| own.same_as(one)));
    (required.iter().map(|rule| format!("require {rule}")))
        .chain(preferred.map(|term| format!("prefer {term}")))
        .chain(spread.map(|spread| format!("spread {spread}")))
        .chain(tolerations.map(|toleration| format!("tolerate {toleration}")))
        .collect()
}
