//! The end of a decision: whether the rules change the pod at all, and the record that says so.

use std::sync::Arc;

use super::additions::Additions;
use super::earlier::Earlier;
use super::stamp::Stamp;
use super::subject::Subject;
use super::{Note, Outcome, Placement, Skip, assumption, lines};
use crate::config::{Mode, Strategy};
use crate::model::labels::keys;
use crate::view::Assumption;

/// Its fields are explained on [`super::Decision`].
pub(super) struct Change<'a> {
    pub outcome: Outcome,
    pub additions: Additions<'a>,
    pub removals: &'a [String],
    pub annotation: Option<(&'static str, String)>,
    pub assumption: Option<Assumption>,
}

impl Change<'_> {
    pub fn none(why: Skip) -> Self {
        let (additions, outcome) = (Additions::default(), Outcome::Skipped(why));
        Self { outcome, additions, removals: &[], annotation: None, assumption: None }
    }
}

pub(super) fn of<'a>(
    subject: Subject<'a>,
    has_view: bool,
    earlier: Option<&'a Earlier<'a>>,
    additions: Additions<'a>,
    placement: Option<&Placement<'a>>,
    notes: &mut Vec<Note<'a>>,
) -> Change<'a> {
    let is_audit = subject.pool.mode == Mode::Audit;
    let stamp = placement.and_then(|placement| stamp(subject, has_view, placement));
    // A zone that was chosen afresh must be stamped even if the pod has it, or a second pass would choose again.
    let is_stamped = subject.recent.is_some() || stamp.as_ref().is_none_or(|stamp| stamp.zone.is_none());
    let is_as_received = earlier.map_or(additions.is_empty(), |earlier| earlier.equals(&additions, subject.pod));
    if is_as_received && (is_stamped || additions.is_empty() || is_audit) {
        return Change::none(Skip::NothingToAdd);
    }
    let strategy = placement.map_or(Strategy::None, |placement| placement.choice.applied);
    if is_audit {
        let annotation = annotation(subject, keys::AUDIT, lines::audit(subject, strategy, &additions), notes);
        return Change { outcome: Outcome::Audited, additions, removals: &[], annotation, assumption: None };
    }

    let removals = earlier.map_or(&[][..], |earlier| &earlier.removals);
    if !removals.is_empty() {
        notes.push(Note::TookBack);
    }
    let line = lines::decision(subject, strategy, &additions, earlier, stamp.as_ref());
    Change {
        outcome: Outcome::Patched,
        annotation: annotation(subject, keys::DECISION, line, notes),
        assumption: placement.zip(stamp).and_then(|(placement, stamp)| assumption::of(subject, placement, &stamp)),
        additions,
        removals,
    }
}

/// A hashed home needs none: every pass comes to the same.
fn stamp(Subject { context, recent, .. }: Subject<'_>, has_view: bool, placement: &Placement<'_>) -> Option<Stamp> {
    if !has_view && (placement.zone().is_none() || placement.choice.applied == Strategy::Colocate) {
        return None;
    }
    let zone = placement.zone().map(|zone| Arc::from(zone.as_str()));
    let at = recent.filter(|recent| recent.zone == zone).map_or(context.now.as_second(), |recent| recent.at);
    let admission = has_view.then(|| recent.and_then(|recent| recent.admission).unwrap_or(context.admission));
    Some(Stamp { zone, at, admission, is_required: placement.is_required() })
}

/// `None` if the pod has it already, or has no room for it.
fn annotation<'a>(
    Subject { pod, .. }: Subject<'a>,
    key: &'static str,
    line: String,
    notes: &mut Vec<Note<'a>>,
) -> Option<(&'static str, String)> {
    if !pod.metadata.has_room_for(key, &line) {
        notes.push(Note::NoRoomForRecord);
        return None;
    }
    (pod.annotation(key) != Some(&line)).then_some((key, line))
}
