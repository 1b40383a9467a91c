//! Answers the review of a pod. The answer is always `allowed: true`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use json_patch::Patch;

use super::response::Response;
use super::{Request, Summary, size};
use crate::config::Snapshot;
use crate::placement::{Context, Decision, LeaseRequest, Note, Skip, Submission};
use crate::view::Blindness;

/// The response's JSON. `observe` sees the decision that it carries.
///
/// With the cluster view, it may instead ask for the run's Lease, and must then be called again. It does not ask for a
/// dry run, or once the context says that asking has failed.
pub fn mutate(
    config: &Snapshot,
    request: &Request<'_>,
    context: Context<'_>,
    observe: impl FnOnce(&Decision<'_>, &Summary<'_>),
) -> Result<Vec<u8>, LeaseRequest> {
    // Nothing that these closures touch is left half changed: they only read, fill caches, and take a turn.
    let submission = request.pod.as_ref().map_err(|why| *why).and_then(|pod| {
        catch_unwind(AssertUnwindSafe(|| Submission::new(config, pod, context))).map_err(|_| Skip::Panic)
    });
    let decided = submission.as_ref().map_err(|why| *why).and_then(|submission| {
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let decision = submission.decide(config, context);
            let patch = Some(decision.patch(submission.pod())).filter(|patch| !patch.is_empty());
            (patch.as_ref().and_then(to_json), decision)
        }));
        let (patch, decision) = attempt.map_err(|_| Skip::Panic)?;
        let overflows = patch.as_ref().is_some_and(|patch| size::may_overflow(request.body, patch.len()));
        if overflows { Err(Skip::TooLarge) } else { Ok((patch, decision)) }
    });
    let (patch, mut decision) = decided.unwrap_or_else(|why| (None, Decision::skipped(why)));

    if let Some(view) = context.view.filter(|_| !request.dry_run) {
        // Also for a home that is only proposed, so that the gangs which arrive during the call see it.
        if let Some(assumption) = decision.assumption.take() {
            view.lock().assume(assumption, context.now);
        }
        if let Some(lease) = decision.lease.take() {
            return Err(lease);
        }
    }
    let summary = Summary::of(config, &decision);
    observe(&decision, &summary);
    // Only a dry run is warned of these. They are how `doctor` learns that this replica's view is blind.
    let of_the_view =
        decision.notes.iter().filter(|note| request.dry_run && Blindness::ALL.map(Note::from).contains(note));
    let response = Response {
        uid: &request.uid,
        allowed: true,
        status: None,
        warnings: decision.warnings().chain(of_the_view).map(ToString::to_string).collect(),
        audit_annotations: Some(&summary),
        patch: patch.as_deref(),
    };
    Ok(response.to_json())
}

fn to_json(patch: &Patch) -> Option<Vec<u8>> {
    // Most patches fit, so the buffer need not grow four times on the way.
    let mut json = Vec::with_capacity(1_000);
    serde_json::to_writer(&mut json, patch).ok().map(|()| json)
}
