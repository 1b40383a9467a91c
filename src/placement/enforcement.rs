//! How a pod is sent to its chosen zone: by a requirement, or by a preference.
//!
//! On a large cluster the scheduler often ignores a preference. It obeys a requirement, but that can strand the pod.

use std::fmt;

use super::strategy::Choice;
use super::subject::Subject;
use super::zones::{MayRequire, Zones};
use crate::config::{Firmness, Strategy};
use crate::model::pod::{Spec, Spread};

/// The scheduler scores every fitting node up to this many, and only a sample beyond.
const ALL_SCORED: i64 = 100;
/// Other replicas admit about as many pods as this one before the watch shows any, and pods that are not ours race for
/// the same room. So the margin grows with the pace: a fixed one strands a burst.
const MARGIN: i64 = 10;
const MARGIN_PER_ASSUMED_POD: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Required(WhyRequired),
    Preferred(WhyPreferred),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum WhyRequired {
    #[strum(to_string = "the config says so")]
    Config,
    #[strum(
        to_string = "{fitting} nodes fit, too many for a preference to be heard, and its room of {room} is above the margin of {margin}"
    )]
    AmpleRoom { fitting: i64, room: i64, margin: i64 },
    #[strum(to_string = "it was so a moment ago")]
    EarlierPass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum WhyPreferred {
    #[strum(to_string = "the config says so")]
    Config,
    #[strum(to_string = "the pod may need another zone")]
    MayNeedAnotherZone,
    #[strum(to_string = "no nodes are in view")]
    Blind,
    #[strum(to_string = "the pod has {0}, so where it fits is not known")]
    Unmodelled(&'static str),
    #[strum(to_string = "the author has preferences")]
    AuthorsPreferences,
    #[strum(to_string = "only {fitting} nodes fit, and the scheduler scores them all")]
    AllNodesScored { fitting: i64 },
    #[strum(to_string = "its room of {room} is not above the margin of {margin}")]
    LittleRoom { room: i64, margin: i64 },
    #[strum(to_string = "it was so a moment ago")]
    EarlierPass,
}

impl Enforcement {
    pub fn is_required(self) -> bool {
        matches!(self, Self::Required(_))
    }
}

impl fmt::Display for Enforcement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Required(why) => write!(f, "required: {why}"),
            Self::Preferred(why) => write!(f, "only preferred: {why}"),
        }
    }
}

/// `None` if no zone was chosen, and for `rotate`, which always prefers.
pub(super) fn of(subject: Subject<'_>, zones: &Zones<'_>, choice: &Choice<'_>) -> Option<Enforcement> {
    let chosen = choice.chosen.as_ref()?;
    let firmness = match choice.applied {
        Strategy::Colocate if chosen.is_a_guess && subject.pool.colocation == Firmness::Required => Firmness::Auto,
        Strategy::Colocate => subject.pool.colocation,
        Strategy::Balance => subject.pool.balancing,
        Strategy::Rotate | Strategy::Spread | Strategy::None => return None,
    };
    let may_require = match zones.may_require {
        MayRequire::Anywhere => true,
        MayRequire::WhereItHasANode => zones.capacity_of(&chosen.zone).is_some_and(|zone| zone.nodes > 0),
        MayRequire::Nowhere => false,
    };
    Some(match firmness {
        Firmness::Preferred => Enforcement::Preferred(WhyPreferred::Config),
        _ if !may_require => Enforcement::Preferred(WhyPreferred::MayNeedAnotherZone),
        Firmness::Required => Enforcement::Required(WhyRequired::Config),
        Firmness::Auto => require_if_needed_and_safe(subject, zones, &chosen.zone)
            .map_or_else(Enforcement::Preferred, Enforcement::Required),
    })
}

fn require_if_needed_and_safe(
    subject: Subject<'_>,
    zones: &Zones<'_>,
    zone: &str,
) -> Result<WhyRequired, WhyPreferred> {
    let spec = &subject.pod.spec;
    if let Some(what) = unmodelled(spec, zones) {
        return Err(WhyPreferred::Unmodelled(what));
    }
    if spec.has_preferences() {
        return Err(WhyPreferred::AuthorsPreferences);
    }
    if let Some(recent) = subject.recent.filter(|recent| recent.zone.as_deref() == Some(zone)) {
        return if recent.is_required { Ok(WhyRequired::EarlierPass) } else { Err(WhyPreferred::EarlierPass) };
    }
    let (capacity, own) = zones.capacity.as_ref().zip(zones.capacity_of(zone)).ok_or(WhyPreferred::Blind)?;
    let fitting = capacity.fitting_elsewhere + capacity.zones.iter().map(|zone| zone.fitting).sum::<i64>();
    let (room, margin) = (own.room, MARGIN + MARGIN_PER_ASSUMED_POD * capacity.assumed as i64);
    if fitting <= ALL_SCORED {
        Err(WhyPreferred::AllNodesScored { fitting })
    } else if room <= margin {
        Err(WhyPreferred::LittleRoom { room, margin })
    } else {
        Ok(WhyRequired::AmpleRoom { fitting, room, margin })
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
    causes.into_iter().find(|(applies, _)| *applies).map(|(_, what)| what)
}
