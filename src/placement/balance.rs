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

/// A gang passes over the least loaded zone only for one that is ahead by less than so many such gangs.
const MAX_LEAD_IN_GANGS: f64 = 4.0;
/// The scheduler's longest back-off. A pod that has waited longer is tried after every newer one.
const BACK_OFF_SECONDS: i64 = 10;

#[derive(Clone, Copy)]
struct Candidate<'c> {
    zone: &'c ZoneCapacity,
    weight: f64,
    is_costly: bool,
    has_room: bool,
    /// It can grow, and as far as we know in the best class.
    grows: bool,
    has_had_enough: bool,
}

struct Candidates<'c> {
    all: Vec<Candidate<'c>>,
    capacity: &'c Capacity,
    need: Need,
    seed: u64,
}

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
    let drops_a_pile = need.is_enforced && pool.max_imbalance.is_some_and(|most| drop_piles(&mut zones, most, need));
    let zones = Candidates::new(&zones, capacity, need, seed);

    let first = zones.least(|own| own.has_room || need.growth_is_room && own.grows);
    let (chosen, basis) = match first.or_else(|| zones.least(|own| own.grows)) {
        Some(least) if least.has_room => (least, Basis::Room),
        Some(least) if let Some(started) = zones.started(least) => (started, Basis::Join),
        Some(least) if let Some(fullest) = zones.for_first_launch(least) => (fullest, Basis::FirstLaunch),
        Some(least) if let Some(next) = zones.beside_oldest_wait(least) => (next, Basis::OlderPodsWait),
        Some(least) if drops_a_pile && had_room && !need.growth_is_room => (least, Basis::Imbalance),
        Some(least) if zones.least(|own| own.zone.grows()).is_some_and(|own| own.is_costly) => (least, Basis::Class),
        Some(least) => (least, Basis::Growth),
        None => (zones.with_most_room()?, if need.is_gang { Basis::MostRoom } else { Basis::Offer }),
    };
    Some((chosen.zone, basis))
}

impl Need {
    /// The most load by which a zone may be ahead of one that is passed over for it.
    fn max_lead(self, capacity: &Capacity) -> f64 {
        MAX_LEAD_IN_GANGS * self.places as f64 * capacity.measure.amount(&capacity.shape.requests.nonzero())
    }
}

impl Candidate<'_> {
    fn load(&self) -> f64 {
        self.zone.load / self.weight
    }
}

impl<'c> Candidates<'c> {
    fn new(zones: &[Weighted<'c>], capacity: &'c Capacity, need: Need, seed: u64) -> Self {
        let mut all = Vec::from_iter(zones.iter().map(|&(zone, weight)| {
            let is_costly = zones.iter().any(|(other, _)| other.is_cheaper_than(zone));
            let room = match is_costly {
                // An autoscaler refuses a pod only once. So a second zone that may be sold out is worth no wait.
                true if need.is_spill && !zones.iter().any(|(other, _)| other.has_launched_cheaper_than(zone)) => {
                    zone.room
                }
                // A gang of unknown size may outgrow the room, and would then buy the worse class.
                true if need.is_gang && need.growth_is_room => 0,
                true => zone.lasting_room(),
                false => zone.room,
            };
            let has_room = room >= need.places;
            let grows = zone.grows() && !is_costly && !is_a_gamble(zone, zones, capacity, need);
            Candidate { zone, weight, is_costly, has_room, grows, has_had_enough: false }
        }));
        // An empty zone may be empty because pods die there. So with three equal zones, one gets at most 20 of the last
        // 30 pods, as long as another has room.
        let total_weight: f64 = all.iter().map(|own| own.weight).sum();
        let with_room = all.iter().filter(|own| own.has_room).count();
        for own in all.iter_mut().filter(|own| with_room > usize::from(own.has_room)) {
            let most = RECENT_CHOICES as f64 * (1.0 + own.weight / total_weight) / 2.0;
            own.has_had_enough = own.zone.recent as f64 >= most;
        }
        Self { all, capacity, need, seed }
    }

    fn first_by(
        &self,
        rank: impl Fn(&Candidate<'c>) -> f64,
        is_among: impl Fn(&Candidate<'c>) -> bool,
    ) -> Option<Candidate<'c>> {
        let tie_breaker = |&Candidate { zone, has_room, .. }: &Candidate<'c>| {
            (if has_room || !zone.grows() { xxh64(zone.zone.as_bytes(), self.seed) } else { u64::MAX }, &zone.zone)
        };
        let open = self.all.iter().filter(|own| is_among(own) && !own.has_had_enough);
        open.min_by(|a, b| rank(a).total_cmp(&rank(b)).then_with(|| tie_breaker(a).cmp(&tie_breaker(b)))).copied()
    }

    fn least(&self, is_among: impl Fn(&Candidate<'c>) -> bool) -> Option<Candidate<'c>> {
        self.first_by(Candidate::load, is_among)
    }

    fn with_most_room(&self) -> Option<Candidate<'c>> {
        let most = self.all.iter().map(|own| own.zone.room).max()?;
        self.least(|own| own.zone.room == most)
    }

    /// A zone in which independent pods wait for less than a node, so that no other is opened.
    fn started(&self, least: Candidate<'c>) -> Option<Candidate<'c>> {
        // Replicas that race for a full zone's last room leave a pod or two waiting there. That must not draw more.
        let is_no_pile = |own: &Candidate<'_>| {
            self.capacity.is_market_unknown
                || (own.zone.load - self.capacity.load_of_usual_node) / own.weight <= least.load()
        };
        let is_started = |own: &Candidate<'_>| own.zone.unserved > 0.0 && own.zone.unserved < 1.0;
        let found = self.first_by(|own| -own.zone.unserved, |own| own.grows && is_started(own) && is_no_pile(own));
        found.filter(|_| !self.need.is_gang && least.zone.unserved < 1.0)
    }

    /// Work piles up where the autoscaler buys best. A launch there shows the class that the others must match.
    fn for_first_launch(&self, least: Candidate<'c>) -> Option<Candidate<'c>> {
        let fullest = self.first_by(|own| -own.zone.load, |own| own.grows && !own.has_room)?;
        let is_first = self.capacity.is_market_unknown && !self.capacity.awaits_a_launch;
        (is_first && fullest.zone.load > least.zone.load).then_some(fullest)
    }

    /// The scheduler gives each new node to the newest pods. So those that have waited longest get theirs only once no
    /// more gangs follow them into their zone.
    fn beside_oldest_wait(&self, least: Candidate<'c>) -> Option<Candidate<'c>> {
        let wait = least.zone.longest_wait;
        if !self.need.is_gang || wait < BACK_OFF_SECONDS {
            return None;
        }
        let is_longest = self.all.iter().all(|own| !own.grows || own.zone.longest_wait <= wait);
        let next = self.least(|own| own.grows && !own.has_room && own.zone.longest_wait < wait)?;
        (is_longest && next.load() < (least.zone.load + self.need.max_lead(self.capacity)) / least.weight)
            .then_some(next)
    }
}

/// Only a launch shows what a zone sells, and a gang that has spilled or has members there cannot leave whole. So
/// while another zone is known to sell better than on-demand, a large one leaves the trial to work that can move.
fn is_a_gamble(zone: &ZoneCapacity, zones: &[Weighted<'_>], capacity: &Capacity, need: Need) -> bool {
    let would_stay = need.is_spill || need.is_gang && !need.growth_is_room && zone.room > 0;
    let Some(untried) = zone.class.filter(|class| would_stay && class.newest.is_none()) else { return false };
    zones.iter().any(|(other, _)| {
        let newest = other.class.filter(|class| other.grows() && class.best >= untried.best).and_then(|own| own.newest);
        newest.is_some_and(|own| own.capacity_type > CapacityType::OnDemand)
            && other.load < zone.load + need.max_lead(capacity)
    })
}

/// A zone is a pile if its load is above its share by more than `points` percent of all load, and by more than a node.
/// Piles are dropped if another zone can take the pods. Returns whether any was.
fn drop_piles(zones: &mut Vec<Weighted<'_>>, points: u8, need: Need) -> bool {
    let (load, weights) = zones.iter().fold((0.0, 0.0), |sum, (zone, weight)| (sum.0 + zone.load, sum.1 + weight));
    let is_a_pile = |(zone, weight): &Weighted<'_>| {
        zone.load - load * weight / weights > zone.load_of_one_node.max(load * f64::from(points) / 100.0)
    };
    let before = zones.len();
    if zones.iter().any(|own| !is_a_pile(own) && (own.0.room >= need.places || own.0.grows())) {
        zones.retain(|own| !is_a_pile(own));
    }
    zones.len() < before
}
