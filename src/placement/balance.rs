//! The least loaded zone, for `balance` and for a new home.

use xxhash_rust::xxh64::xxh64;

use super::reason::Basis;
use super::subject::Subject;
use crate::view::{Capacity, RECENT_CHOICES, ZoneCapacity};

/// What the zone is for.
#[derive(Clone, Copy)]
pub(super) enum Need {
    /// With whether the zone will be required. Then an autoscaler acts on the pod even while other zones have room.
    Pod {
        is_required: bool,
    },
    Gang {
        size: u32,
    },
}

pub(super) fn least_loaded<'s>(
    subject: Subject<'_>,
    capacity: &'s Capacity,
    weighted: &[(&str, u8)],
    need: Need,
) -> Option<(&'s ZoneCapacity, Basis)> {
    let zones: Vec<_> =
        weighted.iter().filter_map(|(zone, weight)| Some((capacity.of(zone)?, f64::from(*weight)))).collect();
    let total: f64 = zones.iter().map(|(_, weight)| weight).sum();
    let (size, growth_is_room) = match need {
        Need::Pod { is_required } => (1, is_required),
        Need::Gang { size } => (i64::from(size), false),
    };
    let has_room = |offer: &ZoneCapacity| offer.room >= size;
    // An empty zone may be empty because pods die there, so it takes no more than halfway between its share and all.
    let is_sated =
        |offer: &ZoneCapacity, weight: f64| offer.recent as f64 >= RECENT_CHOICES as f64 * (1.0 + weight / total) / 2.0;
    let another_has_room =
        |own: &ZoneCapacity| zones.iter().any(|(other, _)| other.zone != own.zone && has_room(other));
    let least = |among: &dyn Fn(&ZoneCapacity) -> bool| {
        let open = zones
            .iter()
            .filter(|(offer, weight)| among(offer) && !(is_sated(offer, *weight) && another_has_room(offer)));
        let rank = |(offer, weight): &(&ZoneCapacity, f64)| {
            (offer.requested / weight, xxh64(offer.zone.as_bytes(), subject.context.admission))
        };
        open.min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal)).map(|(offer, _)| *offer)
    };

    if let Some(offer) =
        least(&|offer| has_room(offer) || growth_is_room && offer.grows).or_else(|| least(&|offer| offer.grows))
    {
        return Some((offer, if has_room(offer) { Basis::Room } else { Basis::Growth }));
    }
    let most = zones.iter().map(|(offer, _)| offer.room).max()?;
    let basis = if matches!(need, Need::Gang { .. }) { Basis::MostRoom } else { Basis::Offer };
    least(&|offer| offer.room == most).map(|offer| (offer, basis))
}
