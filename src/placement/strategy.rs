//! Step 7: which strategy applies, and the zone that it chooses.

use strum::VariantArray;

use super::balance::{self, Need};
use super::chosen::Chosen;
use super::home::{self, Home};
use super::reason::Basis;
use super::subject::Subject;
use super::zones::Zones;
use super::{LeaseRequest, Note, pick};
use crate::config::{Firmness, Mode, Strategy};
use crate::model::labels::keys;
use crate::model::pod::Preferred;
use crate::view::{GangSize, View, ZoneCapacity};

#[derive(Clone, Debug)]
pub struct Choice<'a> {
    pub asked: Strategy,
    /// Whether the pod's annotation asked, rather than its pool.
    pub by_annotation: bool,
    /// Differs from `asked` if that could not be applied.
    pub applied: Strategy,
    pub chosen: Option<Chosen<'a>>,
    /// An audit found that the strategy would choose a zone. It names none, since it takes no turn and no Lease.
    pub would_choose: bool,
    /// The home is only a proposal until this has been done, and the decision made again.
    pub lease: Option<LeaseRequest>,
    /// For a home that was chosen with the view.
    pub gang_size: Option<GangSize>,
}

/// Why a strategy chooses no zone.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NoChoice {
    ZonesUnknown,
    SingleZone,
    PrefersOwnZones,
    PrefersOtherPods,
    AlreadySpread,
    NoWeightedZone,
    ClaimOutlivesPod,
}

/// `view` is there whenever the view is on. Even a blind one has the Leases.
pub(super) fn choose<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    zones: &Zones<'a>,
    notes: &mut Vec<Note<'a>>,
) -> Choice<'a> {
    let Subject { pool, workload, .. } = subject;
    let annotated = annotated(subject, notes);
    let asked = annotated.unwrap_or(if workload.is_gang() { pool.gang_strategy } else { pool.strategy });
    // A zone that `balance` has just required stays required, even if this replica is blind.
    let is_blind = zones.capacity.is_none() && !subject.recent.is_some_and(|recent| recent.is_required);
    let strategy = if asked == Strategy::Balance && is_blind { Strategy::Rotate } else { asked };
    let no_zone = |applied| Choice {
        asked,
        by_annotation: annotated.is_some(),
        applied,
        chosen: None,
        would_choose: false,
        lease: None,
        gang_size: None,
    };
    if subject.pause().is_some() {
        notes.push(Note::Paused);
        return no_zone(Strategy::None);
    }
    if matches!(strategy, Strategy::Spread | Strategy::None) {
        return no_zone(strategy);
    }

    let is_audit = pool.mode == Mode::Audit;
    let view = if is_audit { None } else { view };
    match (weighted_zones(subject, zones, strategy, notes), strategy) {
        // A hashed home is the only choice that an audit can name.
        (Ok(_), _) if is_audit && (strategy != Strategy::Colocate || zones.capacity.is_some()) => {
            Choice { would_choose: true, ..no_zone(strategy) }
        }
        (Ok(weighted), Strategy::Colocate) => {
            let gang_size = home::expected_size(subject, view, zones);
            let Home { chosen, lease } = home::choose(subject, view, zones, &weighted, gang_size.as_ref(), notes);
            Choice { chosen, lease, gang_size, ..no_zone(strategy) }
        }
        (Ok(weighted), _) => {
            let (applied, chosen) = for_independent_pod(subject, zones, &weighted, strategy);
            Choice { chosen, ..no_zone(applied) }
        }
        (Err(NoChoice::ZonesUnknown), Strategy::Colocate) => {
            let Home { chosen, lease } = match view {
                Some(view) if authors_say(subject).is_none() => home::of_lease(subject, view, zones),
                _ => Home::default(),
            };
            if chosen.is_none() {
                notes.push(Note::ZonesUnknown);
            }
            let applied = if chosen.is_some() { strategy } else { Strategy::None };
            Choice { chosen, lease, ..no_zone(applied) }
        }
        (Err(why), _) => {
            notes.push(why.into());
            no_zone(if why == NoChoice::ZonesUnknown { Strategy::Spread } else { Strategy::None })
        }
    }
}

/// `rotate` and `balance`. Also says which of the two was applied.
fn for_independent_pod<'a>(
    subject: Subject<'a>,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    strategy: Strategy,
) -> (Strategy, Option<Chosen<'a>>) {
    let earlier = subject.recent.and_then(|recent| recent.zone.as_deref());
    // Another webhook may have made the pod too large for the zone of the first pass.
    let can_take = |zone: &str| zones.capacity_of(zone).is_some_and(ZoneCapacity::has_room_or_grows);
    let still_serves = |zone: &str| {
        weighted.iter().any(|(candidate, _)| *candidate == zone)
            && (strategy != Strategy::Balance || can_take(zone) || !weighted.iter().any(|(other, _)| can_take(other)))
    };
    let kept = earlier.filter(|zone| still_serves(zone));
    let (applied, found) = match (kept, &zones.capacity) {
        (Some(zone), _) => (strategy, Some((zone, Basis::Kept))),
        (None, Some(capacity)) if strategy == Strategy::Balance => {
            let is_enforced = zones.will_hold(subject, subject.pool.balancing);
            let growth_is_room = is_enforced && subject.pool.balancing == Firmness::Required;
            let need = Need { places: 1, is_gang: false, is_enforced, growth_is_room };
            let found = balance::least_loaded(subject.pool, capacity, weighted, need, subject.context.admission);
            (strategy, found.map(|(own, basis)| (&*own.zone, basis)))
        }
        (None, _) => {
            let pool = subject.choice.governed_by();
            let zone = pick::in_turn(pool, (subject.context.turn)(pool), weighted);
            (Strategy::Rotate, zone.map(|zone| (zone, Basis::Turn)))
        }
    };
    (applied, found.and_then(|(zone, basis)| Chosen::among(zones, zone, basis)))
}

fn annotated<'a>(subject: Subject<'a>, notes: &mut Vec<Note<'a>>) -> Option<Strategy> {
    let value = subject.pod.annotation(keys::STRATEGY)?;
    let found = Strategy::VARIANTS.iter().copied().find(|known| value.trim().eq_ignore_ascii_case(known.into()));
    if found.is_none() {
        notes.push(Note::UnknownStrategy(value));
    }
    found
}

/// The zones to choose from, with their weights.
fn weighted_zones<'z>(
    subject: Subject<'_>,
    zones: &'z Zones<'_>,
    strategy: Strategy,
    notes: &mut Vec<Note<'_>>,
) -> Result<Vec<(&'z str, u8)>, NoChoice> {
    let candidates = zones.candidates.as_ref().ok_or(NoChoice::ZonesUnknown)?;
    // A gang needs a home even if only one zone has nodes today: another may get some.
    let may_get_more = zones.capacity.is_some() && zones.listed_count.is_none_or(|count| count > 1);
    let fewest = if strategy == Strategy::Colocate && may_get_more { 1 } else { 2 };
    if candidates.len() < fewest {
        return Err(NoChoice::SingleZone);
    }
    authors_say(subject).map_or(Ok(()), Err)?;
    if zones.mounts.makes_lasting_volume {
        return Err(NoChoice::ClaimOutlivesPod);
    }
    let mut weighted: Vec<_> = candidates
        .iter()
        .map(|zone| (zone.as_str(), subject.pool.zone_weight(zone)))
        .filter(|(_, weight)| *weight > 0)
        .collect();
    if zones.capacity.as_ref().is_some_and(|capacity| balance::drop_stalled(capacity, &mut weighted)) {
        notes.push(Note::ZoneStalled);
    }
    if weighted.is_empty() { Err(NoChoice::NoWeightedZone) } else { Ok(weighted) }
}

/// How the author has had a say in the pod's zone, if at all.
fn authors_say(Subject { config, pod, .. }: Subject<'_>) -> Option<NoChoice> {
    if pod.spec.preferred_terms().iter().flat_map(Preferred::rules).any(|rule| config.is_zone_key(&rule.key)) {
        Some(NoChoice::PrefersOwnZones)
    } else if pod.spec.attraction_keys().any(|key| config.is_zone_key(key)) {
        Some(NoChoice::PrefersOtherPods)
    } else {
        pod.spec.spread.iter().any(|own| config.is_zone_key(&own.topology_key)).then_some(NoChoice::AlreadySpread)
    }
}

impl From<NoChoice> for Note<'_> {
    fn from(why: NoChoice) -> Self {
        match why {
            NoChoice::ZonesUnknown => Self::ZonesUnknown,
            NoChoice::SingleZone => Self::SingleZone,
            NoChoice::PrefersOwnZones => Self::PrefersOwnZones,
            NoChoice::PrefersOtherPods => Self::PrefersOtherPods,
            NoChoice::AlreadySpread => Self::AlreadySpread,
            NoChoice::ClaimOutlivesPod => Self::ClaimOutlivesPod,
            NoChoice::NoWeightedZone => Self::NoWeightedZone,
        }
    }
}
