//! Steps 5 to 7 in one pass. Each step takes values and returns one, and no step undoes another's work.

use std::borrow::Cow;
use std::sync::Arc;

use super::additions::Additions;
use super::enforcement::{self, Enforcement};
use super::mounts::Mounts;
use super::strategy::{self, Choice};
use super::subject::Subject;
use super::terms::Terms;
use super::zones::{self, Zones};
use super::{Note, Skip, allowed, offers, preferences, spread, wake};
use crate::config::{Firmness, Strategy};
use crate::model::labels::keys;
use crate::model::taint::Toleration;
use crate::model::text::Text;
use crate::view::{Capacity, View};

/// Where a pod is sent, and why there.
#[derive(Debug)]
pub struct Placement<'a> {
    /// The zones that a strategy could choose from, if they are known.
    pub zones: Option<Vec<Text<'a>>>,
    /// What the view knows of the pod's zones. `None` if the decision was blind.
    pub capacity: Option<Capacity>,
    pub choice: Choice<'a>,
    pub enforcement: Option<Enforcement>,
    /// The fences' namespace, if the pod is to have a wake term.
    pub wakes_from: Option<Arc<str>>,
}

impl<'a> Placement<'a> {
    pub fn zone(&self) -> Option<&Text<'a>> {
        self.choice.chosen.as_ref().map(|chosen| &chosen.zone)
    }

    pub fn is_required(&self) -> bool {
        self.enforcement == Some(Enforcement::Required)
    }
}

/// What the pod gains. A follower has no placement. Notes are only written here, never read.
pub(super) fn for_pod<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    notes: &mut Vec<Note<'a>>,
) -> Result<(Additions<'a>, Option<Placement<'a>>), Skip> {
    // Step 5: the pool's tolerations and node rules.
    // When a gate is removed, only preferences can change. A patch that is refused would leave the pod gated for ever.
    let is_new = !subject.context.is_ungating;
    let tolerations = if is_new { pool_tolerations(subject, notes)? } else { Vec::new() };
    if subject.pod.label(keys::POOL) != Some(subject.choice.name) && subject.pod.spec.merges_label(keys::POOL) {
        return Err(Skip::SelectsOurLabel);
    }
    if subject.is_follower {
        notes.push(Note::Follower);
        return Ok((Additions { tolerations, ..Additions::default() }, None));
    }
    let mut terms = Terms::of(subject.pod)?;
    if is_new && !subject.is_guest() {
        terms.add_node_rules(&subject.pool.node_rules, notes);
    }

    // Steps 5 and 6: the zones that the pool, the cordons and the volumes allow.
    let usable_view = offers::usable(view, subject.pod);
    let allowed = allowed::allowed(subject, Mounts::of(subject, usable_view.as_ref().ok().copied()), terms);
    // What the cluster offers there.
    let offers = usable_view.and_then(|view| offers::offers(subject, view, &allowed, &tolerations));
    let zones = zones::resolve(subject, allowed, offers, notes);

    // Step 7: the chosen zone, and whether it is preferred, pinned or required.
    let choice = strategy::choose(subject, view, &zones, notes);
    let enforcement = enforcement::of(subject, view, &zones, &choice);

    // What all that adds to the pod's spec. A pin is a preference here, and `change` adds its labels.
    let required_zone = match (&choice.chosen, enforcement) {
        (Some(chosen), Some(Enforcement::Required)) => Some(&chosen.zone),
        _ => None,
    };
    let soft_rules = preferences_and_spread(subject, &zones, &choice, required_zone.is_some(), notes);
    let wakes_from = view.and_then(|view| {
        let zone = choice.chosen.as_ref().and_then(|chosen| zones.capacity_of(&chosen.zone));
        let is_needed = match enforcement {
            Some(Enforcement::Pinned) => zone.is_some_and(|zone| wake::is_needed(subject, view, zone)),
            // It cannot get the term when it is pinned.
            _ => choice.waits_for_gate && subject.firmness(choice.asked) != Firmness::Preferred && !view.fencing.fails,
        };
        wake::term_for(subject, view).filter(|_| is_needed)
    });
    let wake = wakes_from.clone().filter(|_| subject.pod.spec.wake_term().is_none());
    let required = if is_new { zones.required.into_added(required_zone) } else { Vec::new() };
    let additions = Additions { required, tolerations, wake, ..soft_rules };
    if additions.is_too_large() {
        return Err(Skip::TooLarge);
    }
    Ok((
        additions,
        Some(Placement { zones: zones.candidates, capacity: zones.capacity, choice, enforcement, wakes_from }),
    ))
}

/// Those that the pod lacks.
fn pool_tolerations<'a>(subject: Subject<'a>, notes: &mut Vec<Note<'a>>) -> Result<Vec<&'a Toleration<'a>>, Skip> {
    let mut lacking = Vec::new();
    for toleration in &subject.pool.own.tolerations {
        if subject.pod.spec.tolerations.iter().chain(lacking.iter().copied()).any(|own| own.same_as(toleration)) {
            continue;
        }
        if !subject.context.namespace.allows(toleration) {
            notes.push(Note::TolerationForbidden(&toleration.key));
            return Err(Skip::TolerationForbidden);
        }
        lacking.push(toleration);
    }
    Ok(lacking)
}

fn preferences_and_spread<'a>(
    subject: Subject<'a>,
    zones: &Zones<'a>,
    choice: &Choice<'a>,
    is_zone_required: bool,
    notes: &mut Vec<Note<'a>>,
) -> Additions<'a> {
    let mut additions =
        Additions { would_choose: choice.would_choose.then_some(choice.applied), ..Additions::default() };
    for term in subject.pool_preferences() {
        additions.prefer(subject.pod, Cow::Borrowed(term));
    }
    if !is_zone_required {
        preferences::soft_zones(subject, zones, choice.chosen.is_some() || choice.would_choose, &mut additions);
        if let Some(chosen) = &choice.chosen {
            preferences::chosen_zone(subject, &chosen.zone, &mut additions);
        }
    }
    if choice.applied == Strategy::Spread && !subject.context.is_ungating {
        additions.spread = spread::constraints(subject, zones, notes);
    }
    additions
}
