//! How a pod is sent to its chosen zone: by a pin, a requirement or a preference.
//!
//! A preference is often ignored: by the scheduler on a large cluster, and whenever new nodes come up in another zone
//! first. A requirement is obeyed, but can strand the pod. A pin is obeyed, and can be lifted.

use std::fmt;
use std::sync::Arc;

use bounded_static::ToBoundedStatic;

use super::pin::PIN_LABELS;
use super::strategy::Choice;
use super::subject::Subject;
use super::zones::Zones;
use super::{offers, wake};
use crate::config::{Firmness, Strategy};
use crate::model::labels::{Operator, keys};
use crate::model::pod::Preferred;
use crate::view::{Capacity, Shape, View, ZoneCapacity};

/// Each of the author's preferences makes a shape, and a new shape takes a scan of the nodes.
const MAX_PREFERENCES_CHECKED: usize = 4;

/// What the pod got. What the config asked for is a [`Firmness`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Required,
    Pinned,
    Preferred(WhyPreferred),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum WhyPreferred {
    #[strum(to_string = "the config says so")]
    Config,
    #[strum(to_string = "the install has no pins")]
    NoPins,
    #[strum(to_string = "the pod may need another zone")]
    MayNeedAnotherZone,
    #[strum(to_string = "no nodes are in view")]
    Blind,
    #[strum(to_string = "this replica cannot create and delete fences")]
    NoFences,
    #[strum(to_string = "the namespace's pins are released, because too many were lifted")]
    Released,
    #[strum(to_string = "the zone has no room for the pod, and cannot grow")]
    NoRoomOrGrowth,
    #[strum(to_string = "a volume of the pod may be in another zone")]
    Volume,
    #[strum(to_string = "the pod's anti-affinity needs several zones")]
    AntiAffinity,
    #[strum(to_string = "the pod would preempt others there, and another zone has room")]
    WouldPreempt,
    #[strum(to_string = "an autoscaler is moving the gang's pods off a node, and counts on the room in another zone")]
    Drained,
    #[strum(to_string = "the scheduler would not try the pod again after a lift, and another zone has room")]
    CannotWake,
    #[strum(to_string = "the author prefers nodes that the zone neither has nor can get")]
    AuthorPrefersOtherNodes,
    #[strum(to_string = "the pod's matchLabelKeys name a label of the pin")]
    SelectsPinLabel,
}

impl fmt::Display for Enforcement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Required => f.write_str("required: the config says so"),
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
    let chosen = choice.chosen.as_ref().filter(|_| choice.applied != Strategy::Rotate)?;
    Some(match subject.firmness(choice.applied) {
        Firmness::Preferred => Enforcement::Preferred(WhyPreferred::Config),
        Firmness::Required if chosen.is_a_guess => Enforcement::Preferred(WhyPreferred::Blind),
        Firmness::Required if zones.may_require(&chosen.zone) => Enforcement::Required,
        Firmness::Required => Enforcement::Preferred(WhyPreferred::MayNeedAnotherZone),
        Firmness::Auto if !subject.may_be_pinned() => Enforcement::Preferred(WhyPreferred::NoPins),
        Firmness::Auto => match (view, &zones.capacity, zones.capacity_of(&chosen.zone)) {
            (Some(view), Some(capacity), Some(zone)) => {
                let pin = Pin { subject, view, zones, capacity, zone, is_gang: choice.applied == Strategy::Colocate };
                pin.obstacle().map_or(Enforcement::Pinned, Enforcement::Preferred)
            }
            _ => Enforcement::Preferred(WhyPreferred::Blind),
        },
    })
}

/// A pin that the pod is to get. It can be lifted, so it needs no proof that the pod fits.
struct Pin<'p, 'a, 'z> {
    subject: Subject<'a>,
    view: &'p View,
    zones: &'p Zones<'z>,
    capacity: &'p Capacity,
    zone: &'p ZoneCapacity,
    is_gang: bool,
}

impl Pin<'_, '_, '_> {
    /// Why the pod would be worse off with it.
    fn obstacle(&self) -> Option<WhyPreferred> {
        let Self {
            subject: subject @ Subject { config, pod, workload, context, .. }, view, zones, zone, is_gang, ..
        } = *self;
        // Room in another zone is of no use to a gang that works only within one.
        let could_run_elsewhere =
            zones.has_room_outside(&zone.zone) && !(is_gang && self.capacity.shape.needs_one_zone());
        let is_drained = || is_gang && zone.room == 0 && view.is_being_drained(workload.run, context.namespace_name);
        let cannot_wake = || {
            wake::is_needed(subject, view, zone)
                && wake::term_for(subject, view).is_none()
                && !self.capacity.zones.iter().any(|own| own.has_full_node)
        };
        let obstacles = [
            (view.fencing.fails, WhyPreferred::NoFences),
            (view.ledger().released_namespaces.contains_key(context.namespace_name), WhyPreferred::Released),
            // A gang is pinned even to a full zone, so that it spills into one more zone and not into all.
            (!is_gang && !zone.has_room_or_grows(), WhyPreferred::NoRoomOrGrowth),
            (PIN_LABELS.iter().any(|key| pod.spec.merges_label(key)), WhyPreferred::SelectsPinLabel),
            (zones.mounts.may_be_elsewhere, WhyPreferred::Volume),
            (pod.spec.anti_affinity_keys().any(|key| config.is_zone_key(key)), WhyPreferred::AntiAffinity),
            (could_run_elsewhere && subject.would_preempt_in(zone), WhyPreferred::WouldPreempt),
            (could_run_elsewhere && is_drained(), WhyPreferred::Drained),
            (could_run_elsewhere && cannot_wake(), WhyPreferred::CannotWake),
        ];
        let found = obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why);
        found.or_else(|| (!self.meets_the_authors_wishes()).then_some(WhyPreferred::AuthorPrefersOtherNodes))
    }

    fn meets_the_authors_wishes(&self) -> bool {
        let can_be_met = |wish: &Preferred<'_>| {
            with_preference(&self.capacity.shape, wish).is_none_or(|shape| {
                shape.rules.size() <= Shape::MAX_RULES_SIZE
                    && offers::for_variant(self.subject, self.view, self.capacity, Arc::new(shape))
                        .is_some_and(|found| found.of(&self.zone.zone).is_some_and(ZoneCapacity::offers))
            })
        };
        let mut wishes = Vec::from_iter(self.subject.pod.spec.preferred_terms());
        wishes.sort_by_key(|wish| std::cmp::Reverse(wish.weight));
        wishes.into_iter().take(MAX_PREFERENCES_CHECKED).all(can_be_met)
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
