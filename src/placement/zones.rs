//! The zone half of step 5, and step 6: the pool's zones and the cordons, as requirements or as a preference.

use std::borrow::Cow;

use super::terms::Terms;
use super::{Additions, Note, Subject};
use crate::config::{Cordon, Strictness};
use crate::model::labels::{Operator, Requirement, Requirements, keys};
use crate::model::pod::Preferred;

/// The heaviest weight there is. Karpenter tries only a pod's heaviest preference as a requirement.
pub const ZONE_WEIGHT: i32 = 100;

pub struct Zones<'a> {
    /// For a `soft` pod, the zones that it would have if the rules were required.
    pub known: Option<Vec<&'a str>>,
    /// The pod may need any zone, so what concerns zones is only preferred.
    pub soft: bool,
    pub has_preferred_cordon: bool,
}

/// What steps 5 and 6 would require of the pod's zone.
struct Plan<'a> {
    terms: Terms<'a>,
    takes_pool_zones: bool,
    known: Option<Vec<&'a str>>,
    /// Unforced cordons that the plan applies: as requirements if the zones are known.
    unforced: Vec<&'a str>,
    notes: Vec<Note<'a>>,
}

pub(super) fn settle<'a>(
    subject: Subject<'a>,
    terms: &mut Terms<'a>,
    additions: &mut Additions<'a>,
    notes: &mut Vec<Note<'a>>,
) -> Zones<'a> {
    let mut forced = Vec::new();
    let (plan, softened) = loop {
        let plan = Plan::new(subject, terms.clone());
        let softened = why_soft(subject, plan.known.as_deref());
        // A forced cordon is required even of a soft pod. The plan is then made again from the terms as they
        // will stand, which is what a second pass starts from, so that it finds nothing to add.
        let is_due = |cordon: &&'a Cordon| {
            cordon.force
                && !plan.notes.contains(&Note::CordonLeavesNoZone(&cordon.zone))
                && terms.reaches(&cordon.zone)
                && terms.survives_without(&cordon.zone, subject.config)
        };
        let Some(cordon) = softened.and_then(|_| cordons(subject).find(is_due)) else { break (plan, softened) };
        terms.require(&cordon.rule);
        forced.push(Note::CordonOutOfReach(&cordon.zone));
    };
    notes.extend(plan.notes.iter().filter(|note| !forced.contains(note)));
    notes.extend(softened);

    let soft = softened.is_some();
    let avoided = if soft || plan.known.is_none() { plan.unforced } else { Vec::new() };
    notes.extend(avoided.iter().map(|zone| Note::CordonOnlyPreferred(zone)));
    let wanted = if soft && plan.takes_pool_zones { &subject.pool.zone_rules[..] } else { &[] };
    if let Some(preference) = preference(wanted, &avoided) {
        additions.prefer(subject.pod, Cow::Owned(preference));
    }
    if !soft {
        *terms = plan.terms;
    }
    Zones { known: plan.known, soft, has_preferred_cordon: !avoided.is_empty() }
}

impl<'a> Plan<'a> {
    fn new(subject: Subject<'a>, mut terms: Terms<'a>) -> Self {
        let (config, mut notes, mut unforced) = (subject.config, Vec::new(), Vec::new());
        let takes_pool_zones = terms.add_zone_rules(&subject.pool.zone_rules, config, &mut notes);
        let mut known = terms.known_zones(config);
        let mut seen = Vec::new();
        // Forced cordons come first: one can rule out the only term that kept the zones from being known.
        for cordon in cordons(subject) {
            let zone = cordon.zone.as_str();
            if seen.contains(&zone) {
                continue;
            }
            seen.push(zone);
            if !terms.reaches(zone) {
                notes.push(Note::CordonOutOfReach(zone));
            } else if !cordon.force && known.is_none() {
                unforced.push(zone);
            } else if terms.survives_without(zone, config) {
                terms.require(&cordon.rule);
                known = terms.known_zones(config);
                unforced.extend((!cordon.force).then_some(zone));
            } else {
                notes.push(Note::CordonLeavesNoZone(zone));
            }
        }
        Self { terms, takes_pool_zones, known, unforced, notes }
    }
}

fn cordons<'a>(subject: Subject<'a>) -> impl Iterator<Item = &'a Cordon> {
    let all = subject.config.cordons.iter().map(|cordon| &**cordon);
    all.filter(move |cordon| cordon.is_live(subject.context.now) && cordon.covers(subject.pool_name))
}

/// Why requiring zones of this pod might strand it, if it might.
fn why_soft<'a>(Subject { config, pod, pool, .. }: Subject<'a>, known: Option<&[&str]>) -> Option<Note<'a>> {
    let left = known.map_or(1, <[_]>::len);
    let needs_more = pod.spec.spread.iter().any(|own| {
        own.is_hard()
            && config.is_zone_key(&own.topology_key)
            && (!own.honors_affinity()
                || own.min_domains.is_some_and(|min| usize::try_from(min).is_ok_and(|min| min > left)))
    });
    if pool.pods_with_claims == Strictness::Preferred && pod.spec.has_claim() {
        Some(Note::SoftForClaim)
    } else if pod.spec.anti_affinity_keys().any(|key| config.is_zone_key(key)) {
        Some(Note::SoftForAntiAffinity)
    } else {
        needs_more.then_some(Note::SoftForOwnSpread)
    }
}

/// One preferred term for the wanted zones and against the avoided ones. Where the two clash, the cordons win.
fn preference<'a>(wanted: &'a [Requirement<'a>], avoided: &[&'a str]) -> Option<Preferred<'a>> {
    let avoid = (!avoided.is_empty()).then(|| Requirement::new(keys::ZONE, Operator::NotIn, avoided.iter().copied()));
    let agree = Requirements::from_iter(wanted.iter().chain(&avoid)).is_satisfiable();
    let rules: Vec<_> = wanted.iter().filter(|_| agree).cloned().chain(avoid).collect();
    (!rules.is_empty()).then(|| Preferred::new(ZONE_WEIGHT, rules))
}
