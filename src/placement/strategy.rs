//! Step 7: which strategy applies, and the zone that it chooses.

use strum::VariantArray;

use super::additions::Additions;
use super::balance::{self, Need};
use super::reason::{Basis, Hold};
use super::subject::Subject;
use super::terms::Terms;
use super::zones::Zones;
use super::{LeaseRequest, Note, firmness, home, pick, preferences, spread};
use crate::config::{Firmness, Mode, Strategy};
use crate::model::labels::keys;
use crate::model::pod::Preferred;
use crate::model::text::Text;
use crate::view::View;

#[derive(Clone, Debug)]
pub struct StrategyChoice<'a> {
    pub asked: Strategy,
    /// Whether the pod's annotation asked, rather than its pool.
    pub by_annotation: bool,
    /// Differs from `asked` where that stood back.
    pub applied: Strategy,
    /// The zone that was chosen. An audit chooses only a hashed home.
    pub zone: Option<Text<'a>>,
    /// Why it was that zone.
    pub basis: Option<Basis>,
    /// Why it is or is not required. `rotate` never requires.
    pub hold: Option<Hold>,
}

impl StrategyChoice<'_> {
    pub fn is_required(&self) -> bool {
        self.hold.is_some_and(Hold::is_required)
    }
}

pub(super) fn apply<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    zones: &Zones<'a>,
    terms: &mut Terms<'a>,
    additions: &mut Additions<'a>,
    notes: &mut Vec<Note<'a>>,
) -> (StrategyChoice<'a>, Option<LeaseRequest>) {
    let Subject { pool, workload, .. } = subject;
    let annotated = annotated(subject, notes);
    let asked = annotated.unwrap_or(if workload.is_gang() { pool.gang_strategy } else { pool.strategy });
    // A zone that `balance` has just chosen stays as firm as it was, even if this replica is blind.
    let is_blind = zones.survey.is_none() && !subject.recent.is_some_and(|recent| recent.is_pinned);
    let applied = if asked == Strategy::Balance && is_blind { Strategy::Rotate } else { asked };
    let mut choice =
        StrategyChoice { asked, by_annotation: annotated.is_some(), applied, zone: None, basis: None, hold: None };

    let (mut home, mut lease) = (None, None);
    let view = view.filter(|_| pool.mode != Mode::Audit);
    if !matches!(applied, Strategy::Spread | Strategy::None) {
        match candidates(subject, zones, applied) {
            Ok(_) if pool.mode == Mode::Audit && (applied != Strategy::Colocate || zones.survey.is_some()) => {
                additions.would_choose = Some(applied);
            }
            Ok(weighted) if applied == Strategy::Colocate => {
                (home, lease) = home::choose(subject, view, zones, &weighted, notes);
            }
            Ok(weighted) => choose_for_pod(subject, zones, &weighted, &mut choice),
            Err(why) => {
                let may_follow =
                    applied == Strategy::Colocate && why == Note::ZonesUnknown && authors_say(subject).is_none();
                if let Some(view) = view.filter(|_| may_follow) {
                    (home, lease) = home::of_lease(subject, view, zones, terms);
                }
                if home.is_none() {
                    why.add_to(notes);
                    let spreads = applied != Strategy::Colocate && why == Note::ZonesUnknown;
                    choice.applied = if spreads { Strategy::Spread } else { Strategy::None };
                }
            }
        }
    }
    let is_a_guess = home.as_ref().is_some_and(|home| home.is_a_guess);
    if let Some(home) = home {
        (choice.zone, choice.basis) = (Some(home.zone), Some(home.basis));
    }

    let firmness = match choice.applied {
        Strategy::Colocate if is_a_guess && pool.colocation == Firmness::Required => Some(Firmness::Auto),
        Strategy::Colocate => Some(pool.colocation),
        Strategy::Balance => Some(pool.balancing),
        _ => None,
    };
    choice.hold =
        choice.zone.as_ref().zip(firmness).map(|(zone, firmness)| firmness::hold(subject, zones, zone, firmness));
    match &choice.zone {
        Some(zone) if choice.is_required() => terms.pin(zone),
        zone => {
            preferences::soft_zones(subject, zones, zone.is_some() || additions.would_choose.is_some(), additions);
            zone.iter().for_each(|zone| preferences::chosen_zone(subject, zone, additions));
        }
    }
    if choice.applied == Strategy::Spread {
        additions.spread = spread::constraints(subject, zones, notes);
    }
    (choice, lease)
}

/// `rotate` and `balance`.
fn choose_for_pod<'a>(
    subject: Subject<'a>,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    choice: &mut StrategyChoice<'a>,
) {
    let kept = subject
        .recent
        .and_then(|recent| recent.zone.as_deref())
        .filter(|zone| weighted.iter().any(|(known, _)| known == zone));
    let chosen = match (kept, zones.survey.as_ref().filter(|_| choice.applied == Strategy::Balance)) {
        (Some(zone), _) => Some((zone, Basis::Kept)),
        (None, Some(survey)) => {
            let need = Need::Pod { is_required: subject.pool.balancing == Firmness::Required && !zones.soft };
            balance::least_loaded(subject, survey, weighted, need).map(|(offer, basis)| (&*offer.zone, basis))
        }
        (None, None) => {
            let pool = subject.choice.governed_by();
            choice.applied = Strategy::Rotate;
            pick::in_turn(pool, (subject.context.turn)(pool), weighted).map(|zone| (zone, Basis::Turn))
        }
    };
    let Some((zone, basis)) = chosen else { return };
    (choice.zone, choice.basis) =
        (zones.known.iter().flatten().find(|known| known.as_str() == zone).cloned(), Some(basis));
}

fn annotated<'a>(subject: Subject<'a>, notes: &mut Vec<Note<'a>>) -> Option<Strategy> {
    let value = subject.pod.annotation(keys::STRATEGY)?;
    let found = Strategy::VARIANTS.iter().copied().find(|known| value.trim().eq_ignore_ascii_case(known.into()));
    notes.extend(found.is_none().then_some(Note::UnknownStrategy(value)));
    found
}

/// The zones to choose from, with their weights, or why none is chosen.
fn candidates<'z, 'a>(
    subject: Subject<'a>,
    zones: &'z Zones<'a>,
    strategy: Strategy,
) -> Result<Vec<(&'z str, u8)>, Note<'a>> {
    let known = zones.known.as_ref().ok_or(Note::ZonesUnknown)?;
    // A gang needs its home even so: another zone may get nodes, and its other pods may need others.
    let fewest = if strategy == Strategy::Colocate && zones.may_stray { 1 } else { 2 };
    if known.len() < fewest {
        return Err(Note::SingleZone);
    }
    authors_say(subject).map_or(Ok(()), Err)?;
    let weighted: Vec<_> = known
        .iter()
        .map(|zone| (zone.as_str(), subject.pool.zone_weight(zone)))
        .filter(|(_, weight)| *weight > 0)
        .collect();
    if weighted.is_empty() { Err(Note::NoWeightedZone) } else { Ok(weighted) }
}

/// How the author has had a say in the pod's zone, if at all.
fn authors_say<'a>(Subject { config, pod, .. }: Subject<'a>) -> Option<Note<'a>> {
    if pod.spec.preferred_terms().iter().flat_map(Preferred::rules).any(|rule| config.is_zone_key(&rule.key)) {
        Some(Note::PrefersOwnZones)
    } else if pod.spec.attraction_keys().any(|key| config.is_zone_key(key)) {
        Some(Note::PrefersOtherPods)
    } else {
        pod.spec.spread.iter().any(|own| config.is_zone_key(&own.topology_key)).then_some(Note::AlreadySpread)
    }
}
