//! The least loaded zone, for `balance` and for a new home.

use xxhash_rust::xxh64::xxh64;

use super::reason::Basis;
use crate::config::Pool;
use crate::model::node_pool::CapacityType;
use crate::view::{Capacity, RECENT_CHOICES, ZoneCapacity};

/// What the zone is for.
#[derive(Clone, Copy)]
pub struct Need {
    /// The room that it takes: 1 for an independent pod.
    pub places: i64,
    pub is_gang: bool,
    /// The pods will be pinned to the zone or require it. Only then do they wait for a node while other zones have room.
    pub is_enforced: bool,
    /// A zone that can grow is as good as one with room.
    pub growth_is_room: bool,
    /// It is a gang that is leaving another zone.
    pub is_spill: bool,
}

/// How many times its own load an untried zone must be behind, before a gang that cannot leave again tries it.
const TRIAL_GAP: f64 = 4.0;

type Weighted<'c> = (&'c ZoneCapacity, f64);

/// Drops the stalled zones, if the pod can go anywhere else. Returns whether it dropped any.
pub fn drop_stalled(capacity: &Capacity, weighted: &mut Vec<(&str, u8)>) -> bool {
    let is_stalled = |zone: &str| capacity.of(zone).is_some_and(|own| own.is_stalled);
    let is_a_way_out = |zone: &str| !is_stalled(zone) && capacity.of(zone).is_some_and(ZoneCapacity::has_room_or_grows);
    let before = weighted.len();
    if weighted.iter().any(|(zone, _)| is_a_way_out(zone)) {
        weighted.retain(|(zone, _)| !is_stalled(zone));
    }
    weighted.len() < before
}

/// The least loaded zone with room; else the least loaded that can grow in the best class; else the one with the most
/// room. `seed` breaks a tie between zones with room. Other ties go by name, so that all replicas grow the same zone.
pub fn least_loaded<'c>(
    pool: &Pool,
    capacity: &'c Capacity,
    weighted: &[(&str, u8)],
    need: Need,
    seed: u64,
) -> Option<(&'c ZoneCapacity, Basis)> {
    let all = weighted.iter().filter_map(|(zone, weight)| Some((capacity.of(zone)?, f64::from(*weight))));
    let mut zones: Vec<Weighted<'_>> = all.filter(|(zone, _)| zone.offers()).collect();
    let had_room = zones.iter().any(|(zone, _)| zone.room >= need.places);
    let mut drops_a_pile = false;
    if let (Some(points), true) = (pool.max_imbalance, need.is_enforced) {
        let others = without_piles(&zones, points);
        if others.iter().any(|(zone, _)| zone.room >= need.places || zone.grows()) {
            drops_a_pile = others.len() < zones.len();
            zones = others;
        }
    }
    let is_costly = |zone: &ZoneCapacity| zones.iter().any(|(other, _)| other.is_cheaper_than(zone));
    let grows = |zone: &ZoneCapacity| zone.grows() && !is_costly(zone) && !is_a_gamble(zone, &zones, capacity, need);
    // Karpenter removes an empty node of a worse class, if we leave it empty. A gang of unknown size may outgrow the rest.
    let has_room = |zone: &ZoneCapacity| {
        zone.room >= need.places
            && (!is_costly(zone)
                || zone.room - zone.free_on_idle_nodes >= need.places && !(need.is_gang && need.growth_is_room))
    };

    // An empty zone may be empty because pods die there. So with three equal zones, one gets at most 20 of the last
    // 30 pods, as long as another has room.
    let total_weight: f64 = zones.iter().map(|(_, weight)| weight).sum();
    let has_had_enough = |(zone, weight): &Weighted<'_>| {
        zone.recent as f64 >= RECENT_CHOICES as f64 * (1.0 + weight / total_weight) / 2.0
            && zones.iter().any(|(other, _)| other.zone != zone.zone && has_room(other))
    };
    let first_by = |rank: &dyn Fn(&Weighted<'_>) -> f64, is_among: &dyn Fn(&ZoneCapacity) -> bool| {
        let open = zones.iter().filter(|own| is_among(own.0) && !has_had_enough(own));
        let tie_breaker = |zone: &'c ZoneCapacity| {
            (if has_room(zone) || !zone.grows() { xxh64(zone.zone.as_bytes(), seed) } else { u64::MAX }, &zone.zone)
        };
        let order = |a: &&Weighted<'c>, b: &&Weighted<'c>| {
            rank(a).total_cmp(&rank(b)).then_with(|| tie_breaker(a.0).cmp(&tie_breaker(b.0)))
        };
        open.min_by(order).map(|(zone, _)| *zone)
    };
    let least = |is_among: &dyn Fn(&ZoneCapacity) -> bool| first_by(&|(zone, weight)| zone.load / weight, is_among);

    let with_room = least(&|zone| has_room(zone) || need.growth_is_room && grows(zone));
    if let Some(zone) = with_room.filter(|zone| has_room(zone)) {
        return Some((zone, Basis::Room));
    }
    if let Some(zone) = with_room.or_else(|| least(&grows)) {
        // Replicas that race for a full zone's last room leave a pod or two waiting there. That must not draw more.
        let weighted = |own: &ZoneCapacity, less: f64| {
            zones.iter().find(|(other, _)| other.zone == own.zone).map(|(_, weight)| (own.load - less) / weight)
        };
        let is_started = |own: &ZoneCapacity| {
            (!need.is_gang && grows(own) && own.unserved > 0.0 && own.unserved < 1.0)
                && (capacity.is_market_unknown || weighted(own, capacity.load_of_usual_node) <= weighted(zone, 0.0))
        };
        if let Some(started) = first_by(&|(own, _)| -own.unserved, &is_started).filter(|_| zone.unserved < 1.0) {
            return Some((started, Basis::Join));
        }
        // Work piles up where the autoscaler buys best. A launch there shows the class that the others must match.
        let may_show = |own: &ZoneCapacity| {
            capacity.is_market_unknown && !capacity.awaits_a_launch && grows(own) && !has_room(own)
        };
        if let Some(fullest) = first_by(&|(own, _)| -own.load, &may_show).filter(|own| own.load > zone.load) {
            return Some((fullest, Basis::FirstLaunch));
        }
        let passes_over_costly =
            least(&ZoneCapacity::grows).is_some_and(|other| other.zone != zone.zone && is_costly(other));
        let basis = match () {
            () if drops_a_pile && had_room && !need.growth_is_room => Basis::Imbalance,
            () if passes_over_costly => Basis::Class,
            () => Basis::Growth,
        };
        return Some((zone, basis));
    }
    let most = zones.iter().map(|(zone, _)| zone.room).max()?;
    least(&|zone| zone.room == most).map(|zone| (zone, if need.is_gang { Basis::MostRoom } else { Basis::Offer }))
}

/// Only a launch shows what a zone sells, and a gang that has spilled or has members there cannot leave whole. So
/// while another zone is known to sell better than on-demand, a large one leaves the trial to work that can move.
fn is_a_gamble(zone: &ZoneCapacity, zones: &[Weighted<'_>], capacity: &Capacity, need: Need) -> bool {
    let would_stay = need.is_spill || need.is_gang && !need.growth_is_room && zone.room > 0;
    let Some(untried) = zone.class.filter(|class| would_stay && class.newest.is_none()) else { return false };
    let load = need.places as f64 * capacity.measure.amount(&capacity.shape.requests.nonzero());
    zones.iter().any(|(other, _)| {
        let newest = other.class.filter(|class| other.grows() && class.best >= untried.best).and_then(|own| own.newest);
        newest.is_some_and(|own| own.capacity_type > CapacityType::OnDemand)
            && other.load < zone.load + TRIAL_GAP * load
    })
}

/// A zone is a pile if its load is above its share by more than `points` percent of all load, and by more than a node.
fn without_piles<'c>(zones: &[Weighted<'c>], points: u8) -> Vec<Weighted<'c>> {
    let (load, weights) = zones.iter().fold((0.0, 0.0), |sum, (zone, weight)| (sum.0 + zone.load, sum.1 + weight));
    let is_a_pile = |(zone, weight): &Weighted<'_>| {
        zone.load - load * weight / weights > zone.load_of_one_node.max(load * f64::from(points) / 100.0)
    };
    zones.iter().copied().filter(|zone| !is_a_pile(zone)).collect()
}
