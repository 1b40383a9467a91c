//! Answers the review of a pod. The answer is always `allowed: true`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::response::Response;
use super::{Request, Summary};
use crate::config::Snapshot;
use crate::placement::{Context, Decision, Skip, decide};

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
