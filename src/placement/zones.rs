//! The zone half of step 5, and step 6: the pool's zones and the cordons, as requirements or as a preference.

use super::Note;
use super::subject::Subject;
use super::terms::Terms;
use crate::config::{Cordon, Strictness};
use crate::model::labels::Requirement;
use crate::model::pod::Pod;
use crate::model::text::Text;
use crate::view::Survey;

#[derive(Default)]
pub struct Zones<'a> {
    /// For a soft pod, the zones that it would have if the rules were required.
    pub known: Option<Vec<Text<'a>>>,
    /// The pod may need any zone, so what concerns zones is only preferred.
    pub soft: bool,
    /// It is soft for nothing but want of sight: a node for it in a zone shows that it can run there.
    pub trusts_nodes: bool,
    pub mounts: Mounts,
    /// The pool's zone rules and the cordoned zones, as far as they are only preferred.
    pub wanted: &'a [Requirement<'a>],
    pub avoided: Vec<&'a str>,
    pub survey: Option<Survey>,
    /// Its rules allow several zones, though perhaps only one offers it anything today.
    pub may_stray: bool,
    /// The keys of the pool's spread that none of the pod's nodes has.
    pub missing_keys: Vec<String>,
}

/// What is known of the pod's volumes.
#[derive(Clone, Default)]
pub struct Mounts {
    /// The zones that some of them tie it to.
    pub zones: Option<Vec<Text<'static>>>,
    /// Some may be anywhere, or on one node.
    pub has_unknown: bool,
}

impl Mounts {
    pub fn unknown(pod: &Pod<'_>) -> Self {
        Self { zones: None, has_unknown: pod.spec.has_claim() }
    }
}

/// What steps 5 and 6 would require of the pod's zone.
struct Plan<'a> {
    terms: Terms<'a>,
    takes_pool_zones: bool,
    known: Option<Vec<&'a str>>,
    /// Unforced cordons that the plan applies, and those of them that it does not require.
    unforced: Vec<&'a str>,
    preferred: Vec<&'a str>,
    notes: Vec<Note<'a>>,
}

/// Also gives the terms that a soft pod would have, were it not soft.
pub(super) fn settle<'a>(
    subject: Subject<'a>,
    mounts: Mounts,
    terms: &mut Terms<'a>,
    notes: &mut Vec<Note<'a>>,
) -> (Zones<'a>, Option<Terms<'a>>) {
    let mut pool_zones = if mounts.zones.is_some() { &[][..] } else { &subject.pool.zone_rules };
    let mut forced = Vec::new();
    let (plan, softened) = loop {
        let plan = Plan::new(subject, pool_zones, terms.clone());
        // A guest is no member, and is not bound to stay in its host's zones when all of those are cordoned.
        let leaves_no_zone = || {
            plan.known.as_ref().is_some_and(Vec::is_empty)
                || plan.notes.iter().any(|note| matches!(note, Note::CordonLeavesNoZone(_)))
        };
        if subject.choice.host.is_some() && plan.takes_pool_zones && leaves_no_zone() {
            pool_zones = &[];
            continue;
        }
        let softened = why_soft(subject, &mounts, &plan);
        // A forced cordon is required even of a soft pod. The plan is then made again from the terms as they
        // will stand, which is what a second pass starts from where they are not taken back.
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

    let avoided = if softened.is_some() { plan.unforced } else { plan.preferred };
    notes.extend(avoided.iter().map(|zone| Note::CordonOnlyPreferred(zone)));
    let zones = Zones {
        known: plan.known.map(|known| known.into_iter().map(Text::from).collect()),
        // A guest that lists its own zones is held to its cordons like any pod, but to no zone and no spread.
        soft: softened.is_some() || subject.choice.host.is_some(),
        trusts_nodes: !subject.pod.spec.has_resource_claim()
            && !mounts.has_unknown
            && match softened {
                None if subject.choice.host.is_none() => true,
                None | Some(Note::SoftForGuest | Note::VolumesZones) => !subject.pod.spec.is_gated(),
                Some(_) => false,
            },
        wanted: if softened.is_some() && plan.takes_pool_zones { pool_zones } else { &[] },
        avoided,
        mounts,
        ..Zones::default()
    };
    if softened.is_some() {
        return (zones, Some(plan.terms));
    }
    *terms = plan.terms;
    (zones, None)
}

impl<'a> Plan<'a> {
    fn new(subject: Subject<'a>, pool_zones: &'a [Requirement<'a>], mut terms: Terms<'a>) -> Self {
        let (config, mut notes, mut unforced) = (subject.config, Vec::new(), Vec::new());
        let takes_pool_zones = terms.add_zone_rules(pool_zones, config, &mut notes);
        let mut known = terms.known_zones(config);
        let (mut seen, mut preferred) = (Vec::new(), Vec::new());
        // Such a cordon was not written with a guest in mind, whose hardware may be in no other of its zones.
        let is_hosts = |cordon: &Cordon| !cordon.covers(subject.choice.name);
        // Forced cordons come first: one can rule out the only term that kept the zones from being known.
        for cordon in cordons(subject) {
            let zone = cordon.zone.as_str();
            if seen.contains(&zone) {
                continue;
            }
            seen.push(zone);
            if !terms.reaches(zone) {
                notes.push(Note::CordonOutOfReach(zone));
            } else if !cordon.force && (known.is_none() || is_hosts(cordon) && terms.survives_without(zone, config)) {
                unforced.push(zone);
                preferred.push(zone);
            } else if terms.survives_without(zone, config) {
                terms.require(&cordon.rule);
                known = terms.known_zones(config);
                unforced.extend((!cordon.force).then_some(zone));
            } else {
                notes.push(Note::CordonLeavesNoZone(zone));
            }
        }
        known.iter_mut().for_each(|known| known.retain(|zone| !preferred.contains(zone)));
        Self { terms, takes_pool_zones, known, unforced, preferred, notes }
    }
}

pub(super) fn cordons<'a>(subject: Subject<'a>) -> impl Iterator<Item = &'a Cordon> {
    let all = subject.config.cordons.iter().map(|cordon| &**cordon);
    all.filter(move |cordon| cordon.is_live(subject.context.now) && subject.choice.is_under(cordon))
}

/// Why requiring zones of this pod might strand it, if it might.
fn why_soft<'a>(
    Subject { config, pod, pool, choice, .. }: Subject<'a>,
    mounts: &Mounts,
    plan: &Plan<'_>,
) -> Option<Note<'a>> {
    let left = plan.known.as_ref().map_or(1, Vec::len);
    let needs_more = pod.spec.spread.iter().any(|own| {
        own.is_hard()
            && config.is_zone_key(&own.topology_key)
            && (!own.honors_affinity()
                || own.min_domains.is_some_and(|min| usize::try_from(min).is_ok_and(|min| min > left)))
    });
    let causes = [
        (pool.pods_with_claims == Strictness::Preferred && mounts.has_unknown, Note::SoftForClaim),
        (pod.spec.anti_affinity_keys().any(|key| config.is_zone_key(key)), Note::SoftForAntiAffinity),
        (needs_more, Note::SoftForOwnSpread),
        (pool.pods_with_gates == Strictness::Preferred && pod.spec.is_gated(), Note::SoftForGate),
        (mounts.zones.is_some(), Note::VolumesZones),
        (choice.host.is_some() && plan.takes_pool_zones, Note::SoftForGuest),
    ];
    causes.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
}
