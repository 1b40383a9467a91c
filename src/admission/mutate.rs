//! Answers the review of a pod. The answer is always `allowed: true`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::response::Response;
use super::{Request, Summary, size};
use crate::config::Snapshot;
use crate::placement::{Context, Decision, LeaseRequest, Note, Skip, Submission};
use crate::view::{Blindness, View};

/// The answer to one review, before it is sent.
pub struct Answer<'a> {
    request: &'a Request<'a>,
    pub decision: Decision<'a>,
    patch: Option<Vec<u8>>,
}

/// Decides on the pod, counts it in the view, and gives the answer to `finish`.
pub fn mutate<T>(
    config: &Snapshot,
    view: Option<&Mutex<View>>,
    request: &Request<'_>,
    context: Context<'_>,
    finish: impl FnOnce(&Answer<'_>) -> T,
) -> T {
    let context = Context { is_ungating: request.is_ungating, is_second_pass: request.is_second_pass(), ..context };
    let submission = request.pod.as_ref().map_err(|why| *why).and_then(|pod| {
        catch_unwind(AssertUnwindSafe(|| Submission::new(config, pod, context))).map_err(|_| Skip::Panic)
    });

    // One lock covers deciding and assuming, so that two reviews on two threads cannot be given the same room.
    let mut view = view.map(Mutex::lock);
    if let Some(view) = &mut view {
        view.advance(context.now);
    }
    let decided = submission.as_ref().map_err(|why| *why).and_then(|submission| {
        // Nothing that this touches is left half changed: it only reads, fills caches, and takes a turn.
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let decision = submission.decide(config, view.as_deref(), context);
            (decision.patch_json(submission.pod()), decision)
        }));
        let (patch, decision) = attempt.map_err(|_| Skip::Panic)?;
        let overflows = patch.as_ref().is_some_and(|patch| size::may_overflow(request.body, patch.len()));
        if overflows { Err(Skip::TooLarge) } else { Ok((patch, decision)) }
    });
    let (patch, mut decision) = decided.unwrap_or_else(|why| (None, Decision::skipped(why)));
    // Also for a home that is only proposed, so that the gangs which arrive during the Lease's call see it.
    if let (Some(view), Some(assumption), false) = (&mut view, decision.change.assumption.take(), request.dry_run) {
        view.assume(assumption, context.now);
    }
    drop(view);

    finish(&Answer { request, decision, patch })
}

impl Answer<'_> {
    /// What to do about the run's Lease, after which the pod must be decided again. A dry run asks for nothing.
    pub fn lease(&self) -> Option<&LeaseRequest> {
        if self.request.dry_run { None } else { self.decision.lease() }
    }

    pub fn to_json(&self, summary: &Summary<'_>) -> Vec<u8> {
        let Self { request, decision, patch } = self;
        // Only a dry run is warned of these. They are how `doctor` learns that this replica's view is blind.
        let of_the_view =
            decision.notes.iter().filter(|note| request.dry_run && Blindness::ALL.map(Note::from).contains(note));
        let response = Response {
            uid: &request.uid,
            allowed: true,
            status: None,
            warnings: decision.warnings().chain(of_the_view).map(ToString::to_string).collect(),
            audit_annotations: Some(summary),
            patch: patch.as_deref(),
        };
        response.to_json()
    }
}
