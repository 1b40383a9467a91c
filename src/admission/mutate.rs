//! Answers the review of a pod. The answer is always `allowed: true`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;

use super::Request;
use super::response::Response;
use crate::config::Snapshot;
use crate::model::text::clip;
use crate::placement::{Context, Decision, Skip, decide};

/// A decision in a few words: the audit annotations, the log line and the metric labels.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    pub outcome: &'static str,
    pub reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<&'a str>,
    /// The codes of its notes, joined by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    pub revision: &'a str,
}

impl<'a> Summary<'a> {
    pub fn of(config: &'a Snapshot, decision: &Decision<'a>) -> Self {
        let codes: Vec<&str> = decision.notes.iter().map(Into::into).collect();
        Self {
            outcome: decision.outcome.into(),
            reason: decision.reason(),
            workload: decision.workload.map(|workload| workload.name()),
            pool: decision.pool.map(|pool| pool.name),
            strategy: decision.strategy.map(|choice| choice.applied.into()),
            zone: decision.strategy.and_then(|choice| choice.zone).map(|zone| clip(zone, 63)),
            notes: (!codes.is_empty()).then(|| codes.join(",")),
            revision: &config.revision,
        }
    }
}

/// The response's JSON. `observe` sees the decision that it carries.
pub fn mutate<'a>(
    config: &'a Snapshot,
    request: &'a Request<'a>,
    context: Context<'a>,
    observe: impl FnOnce(&Decision<'a>, &Summary<'a>),
) -> Vec<u8> {
    let decided = request.pod.as_ref().map_err(|why| *why).and_then(|pod| {
        // Nothing that the closure touches is left half changed: it only reads, and takes a turn.
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let decision = decide(config, pod, context);
            let patch = Some(decision.patch(pod)).filter(|patch| !patch.is_empty());
            (patch.and_then(|patch| serde_json::to_vec(&patch).ok()), decision)
        }));
        attempt.map_err(|_| Skip::Panic)
    });
    let (patch, decision) = decided.unwrap_or_else(|why| (None, Decision::skipped(why)));
    let summary = Summary::of(config, &decision);
    observe(&decision, &summary);
    Response {
        uid: &request.uid,
        allowed: true,
        status: None,
        warnings: decision.warnings().map(ToString::to_string).collect(),
        audit_annotations: Some(&summary),
        patch: patch.as_deref(),
    }
    .to_json()
}
