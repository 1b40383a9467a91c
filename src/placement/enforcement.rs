//! How a pod is sent to its chosen zone: by a pin, a requirement or a preference.
//!
//! A preference is often ignored: by the scheduler on a large cluster, and whenever new nodes come up in another zone
//! first. A requirement is obeyed, but can strand the pod. A pin is obeyed, and can be lifted.

use std::fmt;
use std::sync::Arc;

use bounded_static::ToBoundedStatic;

use super::offers;
use super::pin::PIN_LABELS;
use super::strategy::Choice;
use super::subject::Subject;
use super::zones::{MayRequire, Zones};
use crate::config::{Firmness, Strategy};
use crate::model::labels::{Operator, keys};
use crate::model::pod::{Preferred, Spec, Spread};
use crate::view::{Shape, Stall, View, ZoneCapacity};

/// The scheduler scores every fitting node up to this many, and only a sample beyond.
const ALL_SCORED: i64 = 100;
/// Other replicas admit about as many pods as this one before the watch shows any, and pods that are not ours race for
/// the same room. So the margin grows with the pace: a fixed one strands a burst.
const MARGIN: i64 = 10;
const MARGIN_PER_ASSUMED_POD: i64 = 4;
/// Each of the author's preferences makes a shape, and a new shape takes a scan of the nodes.
const MAX_PREFERENCES_CHECKED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Required(WhyRequired),
    Pinned,
    Preferred(WhyPreferred),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum WhyRequired {
    #[strum(to_string = "the config says so")]
    Config,
    #[strum(
        to_string = "{fitting} nodes fit, so the scheduler may ignore a preference, and its room of {room} is above the margin of {margin}"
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
    #[strum(to_string = "the zone has no room for the pod, and cannot grow")]
    NoRoomOrGrowth,
    #[strum(to_string = "a similar pod could not be scheduled there in time")]
    Stall,
    #[strum(to_string = "the author prefers nodes that the zone neither has nor can get")]
    AuthorPrefersOtherNodes,
    #[strum(to_string = "the pod's matchLabelKeys name a label of the pin")]
    SelectsPinLabel,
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
            Self::Pinned => f.write_str("pinned: fences keep it out of the other zones until the pin is lifted"),
            Self::Preferred(why) => write!(f, "only preferred: {why}"),
        }
    }
}

/// `None` if no zone was chosen, and for `rotate`, which always prefers.
pub(super) fn of(
    subject: Subject<'_>,
    view: Option<&View>,
    zones: &Zones<'_>,
    choice: &Choice<'_>,
) -> Option<Enforcement> {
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
        Firmness::Auto if subject.may_be_pinned() => {
            let is_gang = choice.applied == Strategy::Colocate;
            may_pin(subject, view, zones, &chosen.zone, is_gang)
                .map_or_else(Enforcement::Preferred, |()| Enforcement::Pinned)
        }
        _ if !may_require => Enforcement::Preferred(WhyPreferred::MayNeedAnotherZone),
        Firmness::Required => Enforcement::Required(WhyRequired::Config),
        Firmness::Auto => require_if_needed_and_safe(subject, zones, &chosen.zone)
            .map_or_else(Enforcement::Preferred, Enforcement::Required),
    })
}

/// A pin can be lifted, so it needs no proof that the pod fits.
fn may_pin(
    subject: Subject<'_>,
    view: Option<&View>,
    zones: &Zones<'_>,
    zone: &str,
    is_gang: bool,
) -> Result<(), WhyPreferred> {
    let (view, capacity) = view.zip(zones.capacity.as_ref()).ok_or(WhyPreferred::Blind)?;
    // A gang is pinned even to a full zone, so that it spills into one more zone and not into all.
    if !is_gang && !capacity.of(zone).is_some_and(ZoneCapacity::has_room_or_grows) {
        return Err(WhyPreferred::NoRoomOrGrowth);
    }
    let spec = &subject.pod.spec;
    if PIN_LABELS.iter().any(|key| spec.merges_label(key)) {
        return Err(WhyPreferred::SelectsPinLabel);
    }
    let can_be_met = |wish: &Preferred<'_>| {
        with_preference(&capacity.shape, wish).is_none_or(|shape| {
            shape.rules.size() <= Shape::MAX_RULES_SIZE
                && offers::for_variant(subject, view, capacity, Arc::new(shape))
                    .is_some_and(|found| found.of(zone).is_some_and(ZoneCapacity::offers))
        })
    };
    let mut wishes = Vec::from_iter(spec.preferred_terms());
    wishes.sort_by_key(|wish| std::cmp::Reverse(wish.weight));
    if wishes.into_iter().take(MAX_PREFERENCES_CHECKED).all(can_be_met) {
        Ok(())
    } else {
        Err(WhyPreferred::AuthorPrefersOtherNodes)
    }
}

/// The shape, if the preference were required. `None` if it only avoids some hosts, which any zone can.
fn with_preference(shape: &Shape, wish: &Preferred<'_>) -> Option<Shape> {
    let mut wanted = wish.preference.to_static();
    wanted.match_expressions.retain(|rule| rule.operator != Operator::NotIn || &*rule.key != keys::HOSTNAME);
    wanted.match_fields.retain(|rule| rule.operator != Operator::NotIn);
    if wanted.is_empty() {
        return None;
    }
    let mut rules = (*shape.rules).clone();
    match &mut rules.terms {
        Some(terms) => terms.iter_mut().filter(|term| !term.is_empty()).for_each(|term| {
            term.match_expressions.extend_from_slice(&wanted.match_expressions);
            term.match_fields.extend_from_slice(&wanted.match_fields);
        }),
        None => rules.terms = Some(vec![wanted]),
    }
    Some(Shape { rules: Arc::new(rules), ..shape.clone() })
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
    let earlier = subject.recent.filter(|recent| recent.zone.as_deref() == Some(zone)).map(|recent| recent.is_required);
    if earlier == Some(false) {
        return Err(WhyPreferred::EarlierPass);
    }
    let Some((capacity, own)) = zones.capacity.as_ref().zip(zones.capacity_of(zone)) else {
        return if earlier.is_some() { Ok(WhyRequired::EarlierPass) } else { Err(WhyPreferred::Blind) };
    };
    // A second pass looks at the room again, since another webhook may have made the pod larger.
    let fitting = capacity.fitting_elsewhere + capacity.zones.iter().map(|zone| zone.fitting).sum::<i64>();
    // A node that is on its way may never come.
    let room = (own.room - own.free_on_new_nodes).max(0);
    let margin = MARGIN + MARGIN_PER_ASSUMED_POD * capacity.assumed as i64;
    if fitting <= ALL_SCORED {
        Err(WhyPreferred::AllNodesScored { fitting })
    } else if room <= margin {
        Err(WhyPreferred::LittleRoom { room, margin })
    } else if own.stall != Stall::None {
        Err(WhyPreferred::Stall)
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
