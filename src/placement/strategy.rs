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
use crate::model::pod::{PodTerm, Preferred};
use crate::view::{Capacity, GangSize, View, ZoneCapacity};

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
    /// The pod is gated, and gets its zone when the last gate is removed.
    pub waits_for_gate: bool,
    /// The home is only a proposal until this has been done, and the decision made again.
    pub lease: Option<LeaseRequest>,
    /// For a home that was chosen with the view.
    pub gang_size: Option<GangSize>,
}

/// The zones to choose from, with their weights.
type Weighted<'z> = Vec<(&'z str, u8)>;

/// `view` is there whenever the view is on. Even a blind one has the Leases.
pub(super) fn choose<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    zones: &Zones<'a>,
    notes: &mut Vec<Note<'a>>,
) -> Choice<'a> {
    let Subject { pool, workload, context, .. } = subject;
    let annotated = annotated(subject, notes);
    let asked =
        annotated.unwrap_or(if workload.is_gang() { pool.gang_strategy } else { pool.strategy_under(context.pins) });
    let (applied, among) = applicable(subject, zones, asked);
    let no_zone = Choice {
        asked,
        by_annotation: annotated.is_some(),
        applied,
        chosen: None,
        would_choose: false,
        waits_for_gate: among == Err(Some(Note::ChosenAtGate)),
        lease: None,
        gang_size: None,
    };
    let is_audit = pool.mode == Mode::Audit;
    let view = view.filter(|_| !is_audit);
    let mut weighted = match among {
        Ok(weighted) => weighted,
        Err(why) => {
            // The gang's other pods may have been given a home by a replica that knew the zones.
            let is_lost =
                asked == Strategy::Colocate && why == Some(Note::ZonesUnknown) && authors_say(subject).is_none();
            let Home { chosen, lease } =
                view.filter(|_| is_lost).map(|view| home::of_lease(subject, view, zones)).unwrap_or_default();
            notes.extend(why.filter(|_| chosen.is_none()));
            return Choice { applied: if chosen.is_some() { asked } else { applied }, chosen, lease, ..no_zone };
        }
    };
    notes.extend(zones.avoids_sick_zone.then_some(Note::ZoneSick));
    if zones.capacity.as_ref().is_some_and(|capacity| balance::drop_stalled(capacity, &mut weighted)) {
        notes.push(Note::ZoneStalled);
    }
    match applied {
        // A hashed home is the only choice that an audit can name.
        _ if is_audit && (applied != Strategy::Colocate || zones.capacity.is_some()) => {
            Choice { would_choose: true, ..no_zone }
        }
        Strategy::Colocate => {
            let gang_size = home::expected_size(subject, view, zones);
            let Home { chosen, lease } = home::choose(subject, view, zones, &weighted, gang_size.as_ref(), notes);
            Choice { chosen, lease, gang_size, ..no_zone }
        }
        Strategy::Balance => Choice { chosen: by_load(subject, zones, &weighted), ..no_zone },
        _ => Choice { chosen: in_turn(subject, zones, &weighted), ..no_zone },
    }
}

/// The strategy that applies, and the zones that it chooses among. If it chooses none, why that is not as asked.
fn applicable<'z>(
    subject: Subject<'_>,
    zones: &'z Zones<'_>,
    asked: Strategy,
) -> (Strategy, Result<Weighted<'z>, Option<Note<'static>>>) {
    if subject.pause().is_some() {
        return (Strategy::None, Err(Some(Note::Paused)));
    }
    if matches!(asked, Strategy::Spread | Strategy::None) {
        return (asked, Err(None));
    }
    // Only when the gate goes are the queue's own selector and that day's load there to see.
    let is_required = subject.firmness(asked) == Firmness::Required && !zones.may_need_any_zone;
    if subject.context.pins && subject.stays_gated() && !is_required && subject.pool.mode != Mode::Audit {
        return (Strategy::None, Err(authors_say(subject).or(Some(Note::ChosenAtGate))));
    }
    match weighted_zones(subject, zones, asked) {
        Err(Note::ZonesUnknown) if asked != Strategy::Colocate => (Strategy::Spread, Err(Some(Note::ZonesUnknown))),
        Err(why) => (Strategy::None, Err(Some(why))),
        Ok(weighted) => {
            // A zone that `balance` has just required stays required, even if this replica is blind.
            let is_kept = subject.recent.is_some_and(|recent| recent.is_required) && kept(subject, &weighted).is_some();
            let is_blind = asked == Strategy::Balance && zones.capacity.is_none() && !is_kept;
            (if is_blind { Strategy::Rotate } else { asked }, Ok(weighted))
        }
    }
}

/// The zone of a first pass, if it is still among these.
fn kept<'a>(subject: Subject<'a>, weighted: &[(&str, u8)]) -> Option<&'a str> {
    subject.recent?.zone.as_deref().filter(|zone| weighted.iter().any(|(candidate, _)| candidate == zone))
}

/// `balance`.
fn by_load<'a>(subject: Subject<'a>, zones: &Zones<'a>, weighted: &[(&str, u8)]) -> Option<Chosen<'a>> {
    // Another webhook may have made the pod too large for the zone of the first pass.
    let can_take = |zone: &str| zones.capacity_of(zone).is_some_and(ZoneCapacity::has_room_or_grows);
    if let Some(zone) =
        kept(subject, weighted).filter(|zone| can_take(zone) || !weighted.iter().any(|own| can_take(own.0)))
    {
        return Chosen::among(zones, zone, Basis::Kept);
    }
    let is_enforced = zones.will_hold(subject, Strategy::Balance);
    let growth_is_room = is_enforced && subject.firmness(Strategy::Balance) == Firmness::Required;
    let need = Need { places: 1, is_gang: false, is_enforced, growth_is_room, is_spill: false };
    let (found, basis) =
        balance::least_loaded(subject.pool, zones.capacity.as_ref()?, weighted, need, subject.context.admission)?;
    Chosen::among(zones, &found.zone, basis)
}

/// `rotate`.
fn in_turn<'a>(subject: Subject<'a>, zones: &Zones<'a>, weighted: &[(&str, u8)]) -> Option<Chosen<'a>> {
    if let Some(zone) = kept(subject, weighted) {
        return Chosen::among(zones, zone, Basis::Kept);
    }
    let pool = subject.choice.governed_by();
    Chosen::among(zones, pick::in_turn(pool, (subject.context.turn)(pool), weighted)?, Basis::Turn)
}

fn annotated<'a>(subject: Subject<'a>, notes: &mut Vec<Note<'a>>) -> Option<Strategy> {
    let value = subject.pod.annotation(keys::STRATEGY)?;
    let found = Strategy::VARIANTS.iter().copied().find(|known| value.trim().eq_ignore_ascii_case(known.into()));
    if found.is_none() {
        notes.push(Note::UnknownStrategy(value));
    }
    found
}

fn weighted_zones<'z>(
    subject: Subject<'_>,
    zones: &'z Zones<'_>,
    strategy: Strategy,
) -> Result<Weighted<'z>, Note<'static>> {
    let (pool, candidates) = (subject.pool, zones.candidates.as_ref().ok_or(Note::ZonesUnknown)?);
    // A gang needs a home even if only one zone has nodes today: another may get some.
    let may_get_more = zones.capacity.is_some() && zones.listed_count.is_none_or(|count| count > 1);
    let fewest = if strategy == Strategy::Colocate && may_get_more || zones.avoids_sick_zone { 1 } else { 2 };
    if candidates.len() < fewest {
        // All that is known is one zone's nodes. An autoscaler that we cannot see may know of more zones.
        let is_all_we_see = |capacity: &Capacity| capacity.zones.len() == 1 && !capacity.is_karpenters;
        let is_unknown = zones.listed_count.is_none()
            && zones.cordons.is_empty()
            && zones.capacity.as_ref().is_some_and(is_all_we_see);
        return Err(if is_unknown { Note::ZonesUnknown } else { Note::SingleZone });
    }
    authors_say(subject).map_or(Ok(()), Err)?;
    if zones.mounts.makes_lasting_volume {
        return Err(Note::ClaimOutlivesPod);
    }
    let weighted = candidates.iter().map(|zone| (zone.as_str(), pool.share_of(zone, zones.listed_count.is_some())));
    Some(Vec::from_iter(weighted.filter(|(_, weight)| *weight > 0)))
        .filter(|all| !all.is_empty())
        .ok_or(Note::NoWeightedZone)
}

/// How the author has had a say in the pod's zone, if at all.
fn authors_say(Subject { config, pod, workload, .. }: Subject<'_>) -> Option<Note<'static>> {
    // A gang's pod that wants to be near its own run agrees with its home.
    let is_own_run = |term: &PodTerm<'_>| {
        let names_run = |key: &String| pod.label(key).is_some_and(|value| term.asks_for(key, value));
        workload.is_gang() && (workload.run_labels().iter().any(names_run) || term.selects(pod))
    };
    if pod.spec.preferred_terms().iter().flat_map(Preferred::rules).any(|rule| config.is_zone_key(&rule.key)) {
        Some(Note::PrefersOwnZones)
    } else if pod.spec.attractions().any(|term| config.is_zone_key(&term.topology_key) && !is_own_run(term)) {
        Some(Note::PrefersOtherPods)
    } else {
        pod.spec.spread.iter().any(|own| config.is_zone_key(&own.topology_key)).then_some(Note::AlreadySpread)
    }
}
