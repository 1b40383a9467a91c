//! Whether a chosen zone is required, or only preferred.
//!
//! On a large cluster a preference is often not heard. A requirement is, but can strand the pod.

use super::reason::Hold;
use super::subject::Subject;
use super::zones::Zones;
use crate::config::Firmness;
use crate::model::pod::{Spec, Spread};

/// The scheduler scores every fitting node up to this many, and only a sample beyond.
const ALL_SCORED: i64 = 100;
/// Other replicas admit about as many pods as this one before the watch shows any, and pods that are not ours race for
/// the same room. So the margin grows with the pace: a fixed one strands a burst.
const MARGIN: i64 = 10;
const MARGIN_PER_UNSEEN: i64 = 4;

pub(super) fn hold(subject: Subject<'_>, zones: &Zones<'_>, zone: &str, firmness: Firmness) -> Hold {
    let offer = zones.survey.as_ref().and_then(|survey| survey.of(zone));
    let is_soft = zones.soft && !(zones.trusts_nodes && offer.is_some_and(|offer| offer.nodes > 0));
    match firmness {
        Firmness::Preferred => return Hold::Preferred,
        _ if is_soft => return Hold::Soft,
        Firmness::Required => return Hold::Required,
        Firmness::Auto => {}
    }
    let spec = &subject.pod.spec;
    if let Some(what) = unmodelled(spec, zones) {
        return Hold::Unmodelled(what);
    }
    if spec.has_preferences() {
        return Hold::AuthorsPreferences;
    }
    if let Some(recent) = subject.recent.filter(|recent| recent.zone.as_deref() == Some(zone)) {
        return Hold::Kept { is_required: recent.is_pinned };
    }
    let Some((survey, offer)) = zones.survey.as_ref().zip(offer) else { return Hold::Blind };
    let fitting = survey.fitting_elsewhere + survey.zones.iter().map(|offer| offer.fitting).sum::<i64>();
    let (room, margin) = (offer.room, MARGIN + MARGIN_PER_UNSEEN * survey.unseen as i64);
    if fitting <= ALL_SCORED {
        Hold::Heard { fitting }
    } else if room <= margin {
        Hold::Tight { room, margin }
    } else {
        Hold::Safe { fitting, room, margin }
    }
}

/// What about the pod could keep it off nodes that the view counts as room.
fn unmodelled(spec: &Spec<'_>, zones: &Zones<'_>) -> Option<&'static str> {
    let causes = [
        (spec.is_gated(), "a gate"),
        (spec.has_another_scheduler(), "another scheduler"),
        (spec.anti_affinity_keys().next().is_some(), "pod anti-affinity"),
        (spec.spread.iter().any(Spread::is_hard), "hard spread"),
        (spec.has_host_port(), "a host port"),
        (spec.has_resource_claim(), "a resource claim"),
        (zones.mounts.has_unknown, "a claim that may be anywhere"),
    ];
    causes.into_iter().find(|(holds, _)| *holds).map(|(_, what)| what)
}
