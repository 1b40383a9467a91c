//! The decision from start to end: `selection` has steps 1 to 4, `rules` steps 5 to 7, and `change` the record.
//!
//! A gang's first pod is decided twice. The first decision chooses the home by load and asks for a Lease, which
//! `server::reviews` writes. The second follows the Lease, which may hold another replica's choice.

use super::change::{self, Change};
use super::earlier::Earlier;
use super::selection::{self, Selection};
use super::stamp::Stamp;
use super::subject::Subject;
use super::{Context, LeaseRequest, Note, Outcome, Placement, Skip, rules};
use crate::config::Snapshot;
use crate::model::pod::Pod;
use crate::view::{Capacity, View};

#[derive(Debug)]
pub struct Decision<'a> {
    pub outcome: Outcome,
    pub selection: Selection<'a>,
    /// `None` for a follower, and for a pod that was skipped before step 7.
    pub placement: Option<Placement<'a>>,
    pub notes: Vec<Note<'a>>,
    pub change: Change<'a>,
}

/// Decides on a pod as its author wrote it. One that may have been patched before is a [`super::Submission`].
///
/// The view must have been advanced to the context's time.
pub fn decide<'a>(config: &'a Snapshot, view: Option<&View>, pod: &'a Pod<'a>, context: Context<'a>) -> Decision<'a> {
    Decision::new(config, view, pod, None, context)
}

impl<'a> Decision<'a> {
    pub(super) fn new(
        config: &'a Snapshot,
        view: Option<&View>,
        pod: &'a Pod<'a>,
        earlier: Option<&'a Earlier<'a>>,
        context: Context<'a>,
    ) -> Self {
        let mut notes = Vec::new();
        // The stamp that a pod got behind its gate is of another admission.
        let is_recent = |stamp: &&Stamp| stamp.is_recent(context.now) && (stamp.zone.is_some() || !context.is_ungating);
        let recent = earlier.and_then(|earlier| earlier.record.stamp.as_ref()).filter(is_recent);
        let (selection, subject) = selection::select(config, pod, context, &mut notes);
        let ruled = subject.and_then(|subject| {
            let subject = Subject { recent, ..subject };
            Ok((subject, rules::for_pod(subject, view, &mut notes)?))
        });
        let ((outcome, change), placement) = match ruled {
            Ok((subject, (additions, placement))) => {
                (change::of(subject, view.is_some(), earlier, additions, placement.as_ref(), &mut notes), placement)
            }
            Err(why) => ((Outcome::Skipped(why), change::of_skipped(pod, context, why, earlier, &mut notes)), None),
        };
        let outcome = match (outcome, selection.follows) {
            // A follower that gains nothing is reported as a follower.
            (Outcome::Skipped(why), Some(follows)) if !why.is_about_the_patch() => Outcome::Skipped(follows),
            _ => outcome,
        };
        Self { outcome, selection, placement, notes, change }
    }

    pub fn skipped(why: Skip) -> Self {
        let (selection, notes, change) = Default::default();
        Self { outcome: Outcome::Skipped(why), selection, placement: None, notes, change }
    }

    /// Why the pod was skipped; else why its strategy was not applied; else the strategy.
    pub fn reason(&self) -> &'static str {
        match self.outcome {
            Outcome::Skipped(why) => why.into(),
            Outcome::Patched | Outcome::Audited => {
                let not_applied = self.notes.iter().find(|note| note.is_about_strategy()).map(Into::into);
                not_applied.or(self.placement.as_ref().map(|own| own.choice.applied.into())).unwrap_or_default()
            }
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Note<'a>> {
        self.notes.iter().filter(|note| note.is_warning())
    }

    pub fn zone(&self) -> Option<&str> {
        Some(self.placement.as_ref()?.zone()?)
    }

    /// `None` if the decision was blind.
    pub fn capacity(&self) -> Option<&Capacity> {
        self.placement.as_ref()?.capacity.as_ref()
    }

    /// What must be done about the run's Lease before this decision is final.
    pub fn lease(&self) -> Option<&LeaseRequest> {
        let request = self.placement.as_ref()?.choice.lease.as_ref()?;
        // A pod that stays as it is writes no home. But a Lease that has yet to be read may give it one.
        (self.outcome == Outcome::Patched || request.home.is_none()).then_some(request)
    }
}
