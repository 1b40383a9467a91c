//! The end of a decision: whether the rules change the pod at all, its pin's labels, and the record that says so.

use std::sync::Arc;

use super::additions::Additions;
use super::earlier::Earlier;
use super::enforcement::Enforcement;
use super::pin::{self, PinLabels};
use super::stamp::Stamp;
use super::subject::Subject;
use super::{Context, Note, Outcome, Placement, Skip, assumption, lines, workload};
use crate::config::{Mode, Strategy};
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::view::{Assumption, Cohort, GangSize, Pin, slot_of};

/// What is to be done to the pod.
#[derive(Debug, Default)]
pub struct Change<'a> {
    /// What the pod gains, or would gain but for audit mode.
    pub additions: Additions<'a>,
    pub pin: Option<PinLabels>,
    /// The record to write on the pod.
    pub annotation: Option<(&'static str, String)>,
    /// The paths of our earlier rules, which are taken back first.
    pub(super) removals: &'a [String],
    /// The pod came with a pin's labels that it is not to keep.
    pub(super) removes_pin: bool,
    /// The same for a wake term.
    pub(super) removes_wake: bool,
    pub(super) removes_record: bool,
    /// What the view should count, if the pod is really created.
    pub assumption: Option<Assumption>,
}

/// A skipped pod keeps the rules that it came with, unless they would get in the way of the program that places it.
pub(super) fn of_skipped<'a>(
    pod: &Pod<'_>,
    context: Context<'_>,
    why: Skip,
    earlier: Option<&'a Earlier<'a>>,
    notes: &mut Vec<Note<'a>>,
) -> Change<'a> {
    let removals = if why.is_placed_by_another() { taken_back(earlier, notes) } else { &[] };
    // A controller may select its pods by any label of its template, and would replace such a pod for ever.
    let is_selected = workload::is_a_services(pod) || why == Skip::DaemonSet;
    Change {
        removals,
        removes_record: !removals.is_empty(),
        removes_pin: has_pin(pod) && !is_selected,
        removes_wake: !context.is_ungating && !is_selected,
        ..Change::default()
    }
}

pub(super) fn of<'a>(
    subject: Subject<'a>,
    has_view: bool,
    earlier: Option<&'a Earlier<'a>>,
    additions: Additions<'a>,
    placement: Option<&Placement<'a>>,
    notes: &mut Vec<Note<'a>>,
) -> (Outcome, Change<'a>) {
    let (pod, is_audit) = (subject.pod, subject.pool.mode == Mode::Audit);
    let stamp = placement.and_then(|placement| stamp(subject, has_view, placement));
    let pin = placement.zip(stamp.as_ref()).and_then(|(placement, stamp)| pin(subject, placement, stamp));
    // A zone that was chosen afresh must be stamped even if the pod has it, or a second pass would choose again.
    let is_stamped = subject.recent.is_some() || stamp.as_ref().is_none_or(|stamp| stamp.zone.is_none());
    let is_as_received = earlier.map_or(additions.is_empty(), |earlier| earlier.equals(&additions, pod))
        && pin.as_ref().is_none_or(|pin| pin.are_on(pod));
    let removes_wake = !subject.context.is_ungating && placement.is_none_or(|own| own.wakes_from.is_none());
    let only_pin = Change { removes_pin: pin.is_none() && has_pin(pod), removes_wake, pin, ..Change::default() };
    // A pod that `balance` has no choice for is still its pool's load, and was not missed.
    let lacks_record = subject.context.pins
        && earlier.is_none()
        && !is_audit
        && placement.is_some_and(|own| own.choice.asked == Strategy::Balance);
    if is_as_received && !lacks_record && (is_stamped || additions.is_empty() || is_audit) {
        return (Outcome::Skipped(Skip::NothingToAdd), only_pin);
    }
    let strategy = placement.map_or(Strategy::None, |placement| placement.choice.applied);
    if is_audit {
        let annotation = annotation(subject, keys::AUDIT, lines::audit(subject, strategy, &additions), notes);
        return (Outcome::Audited, Change { additions, annotation, ..only_pin });
    }

    let removals = taken_back(earlier, notes);
    let line = lines::decision(subject, strategy, &additions, earlier, stamp.as_ref());
    let annotation = annotation(subject, keys::DECISION, line, notes);
    let assumption = placement.zip(stamp).and_then(|(placement, stamp)| assumption::of(subject, placement, &stamp));
    (Outcome::Patched, Change { additions, annotation, removals, assumption, ..only_pin })
}

fn taken_back<'a>(earlier: Option<&'a Earlier<'a>>, notes: &mut Vec<Note<'a>>) -> &'a [String] {
    let removals = earlier.map_or(&[][..], |earlier| &earlier.removals);
    if !removals.is_empty() {
        notes.push(Note::TookBack);
    }
    removals
}

fn has_pin(pod: &Pod<'_>) -> bool {
    pod.label(keys::PIN).is_some()
}

/// A hashed home needs none: every pass comes to the same.
fn stamp(subject: Subject<'_>, has_view: bool, placement: &Placement<'_>) -> Option<Stamp> {
    if !has_view && (placement.zone().is_none() || placement.choice.applied == Strategy::Colocate) {
        return None;
    }
    let zone = placement.zone().map(|zone| Arc::from(zone.as_str()));
    let earlier = subject.recent.filter(|recent| recent.zone == zone);
    Some(Stamp {
        zone,
        at: earlier.map_or(subject.context.now.as_second(), |earlier| earlier.at),
        admission: has_view.then(|| subject.admission()),
        expects: if let Some(GangSize::Places(places)) = placement.choice.gang_size { Some(places) } else { None },
        is_required: placement.is_required(),
    })
}

fn pin(subject: Subject<'_>, placement: &Placement<'_>, stamp: &Stamp) -> Option<PinLabels> {
    let Subject { pod, workload, context, .. } = subject;
    if placement.enforcement != Some(Enforcement::Pinned) {
        return None;
    }
    let (zone, slot, namespace) = (stamp.zone.clone()?, slot_of(stamp.at), context.namespace_name);
    let is_this_pin = |own: &PinLabels| own.zone == zone && own.pin.slot == slot && own.pin.cohort.is_of(namespace);
    let cohort = match placement.choice.applied {
        Strategy::Colocate => Cohort::new(namespace, workload.run),
        // On a second pass the pod's shape may include rules of ours that were not taken back.
        _ if let Some(earlier) = subject.recent.and_then(|_| PinLabels::of(pod)).filter(is_this_pin) => {
            earlier.pin.cohort
        }
        _ => pin::cohort_of_alike(namespace, &placement.capacity.as_ref()?.shape, &zone, slot),
    };
    Some(PinLabels::new(zone, Pin { slot, cohort }))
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
