//! Step 7: which strategy applies, and the zone that `rotate` or `colocate` chooses.

use std::borrow::Cow;

use strum::VariantArray;

use super::terms::Terms;
use super::zones::{ZONE_WEIGHT, Zones};
use super::{Additions, Note, Subject, pick, spread};
use crate::config::{Firmness, Mode, Strategy};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::pod::Preferred;

#[derive(Clone, Copy, Debug)]
pub struct StrategyChoice<'a> {
    pub asked: Strategy,
    /// Whether the pod's annotation asked, rather than its pool.
    pub by_annotation: bool,
    /// Differs from `asked` where that stood back.
    pub applied: Strategy,
    /// The zone that was chosen. An audit of `rotate` chooses none.
    pub zone: Option<&'a str>,
}

pub(super) fn apply<'a>(
    subject: Subject<'a>,
    zones: &Zones<'a>,
    terms: &mut Terms<'a>,
    additions: &mut Additions<'a>,
    notes: &mut Vec<Note<'a>>,
) -> StrategyChoice<'a> {
    let Subject { pod, pool, pool_name, workload, context, .. } = subject;
    let annotated = annotated(subject, notes);
    let asked = annotated.unwrap_or(if workload.gang { pool.gang_strategy } else { pool.strategy });
    let mut choice = StrategyChoice { asked, by_annotation: annotated.is_some(), applied: asked, zone: None };

    if matches!(asked, Strategy::Rotate | Strategy::Balance | Strategy::Colocate) {
        match candidates(subject, zones) {
            Ok(zones) if asked == Strategy::Colocate => choice.zone = pick::home(workload.run, &zones),
            Ok(_) if pool.mode == Mode::Audit => additions.would_rotate = true,
            Ok(zones) => choice.zone = pick::in_turn(pool_name, (context.turn)(pool_name), &zones),
            Err(why) => {
                why.add_to(notes);
                let spreads = asked != Strategy::Colocate && why == Note::ZonesUnknown;
                choice.applied = if spreads { Strategy::Spread } else { Strategy::None };
            }
        }
    }
    match choice.zone {
        Some(zone) if asked == Strategy::Colocate && pool.colocation == Firmness::Required && !zones.soft => {
            terms.pin(zone);
        }
        Some(zone) => {
            let rule = Requirement::new(keys::ZONE, Operator::In, [zone]);
            additions.prefer(pod, Cow::Owned(Preferred::new(ZONE_WEIGHT, vec![rule])));
        }
        None if choice.applied == Strategy::Spread => additions.spread = spread::constraints(subject, zones, notes),
        None => {}
    }
    choice
}

fn annotated<'a>(subject: Subject<'a>, notes: &mut Vec<Note<'a>>) -> Option<Strategy> {
    let value = subject.pod.annotation(keys::STRATEGY)?;
    let found = Strategy::VARIANTS.iter().copied().find(|known| value.trim().eq_ignore_ascii_case(known.into()));
    notes.extend(found.is_none().then_some(Note::UnknownStrategy(value)));
    found
}

/// The zones to choose from, with their weights, or why none is chosen.
///
/// A zone chosen on the first pass is a preference of the pod's own on the second, or its only zone.
fn candidates<'a>(
    Subject { config, pod, pool, .. }: Subject<'a>,
    zones: &Zones<'a>,
) -> Result<Vec<(&'a str, u8)>, Note<'a>> {
    let known = zones.known.as_ref().ok_or(Note::ZonesUnknown)?;
    if known.len() == 1 {
        return Err(Note::SingleZone);
    }
    if pod.spec.preferred_terms().iter().flat_map(Preferred::rules).any(|rule| config.is_zone_key(&rule.key)) {
        return Err(Note::PrefersOwnZones);
    }
    if pod.spec.spread.iter().any(|own| config.is_zone_key(&own.topology_key)) {
        return Err(Note::AlreadySpread);
    }
    let weighted: Vec<_> =
        known.iter().map(|zone| (*zone, pool.zone_weight(zone))).filter(|(_, weight)| *weight > 0).collect();
    if weighted.is_empty() { Err(Note::NoWeightedZone) } else { Ok(weighted) }
}
