//! The zone half of step 5, and step 6: the zones that the pool, the cordons and the pod's volumes allow.
//!
//! It works from rules alone. Nodes come into it only afterwards, in `offers`.

use super::Note;
use super::mounts::Mounts;
use super::subject::Subject;
use super::terms::{Terms, ZoneRulesFit};
use crate::config::{Cordon, Firmness};
use crate::model::labels::Requirement;
use crate::model::text::Text;

pub(super) struct Allowed<'a> {
    /// The pod's required node affinity, with what it is safe to require.
    pub required: Terms<'a>,
    /// `Some` if the pod may need any zone. The pool's zones and the cordons are then only preferred.
    pub soft: Option<Soft<'a>>,
    /// The zones by name, if the rules or the volumes list them. Cordoned zones are left out.
    pub listed: Option<Vec<Text<'a>>>,
    /// Forced cordons first, then the oldest. Each zone comes once.
    pub cordons: Vec<(&'a Cordon, CordonEffect)>,
    pub mounts: Mounts,
    pub pool_zones_fit: ZoneRulesFit,
}

pub(super) struct Soft<'a> {
    /// Why requiring zones of the pod might strand it.
    pub why: Note<'static>,
    /// The pool's zone rules, if the pod takes them.
    pub pool_zones: &'a [Requirement<'a>],
    /// What would be required of the pod, if that were safe.
    pub if_required: Terms<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CordonEffect {
    Required,
    Preferred,
    /// The pod's rules exclude the zone anyway.
    OutOfReach,
    /// It is not applied, since the pod has no other zone.
    LeavesNoZone,
}

/// The pod's terms if the pool's zones and the cordons are all required, as far as the rules show that to be safe.
struct Plan<'a> {
    terms: Terms<'a>,
    pool_zones: &'a [Requirement<'a>],
    pool_zones_fit: ZoneRulesFit,
    listed: Option<Vec<&'a str>>,
    cordons: Vec<(&'a Cordon, CordonEffect)>,
}

/// `terms` are the author's, with the pool's rules on other keys than zones.
pub(super) fn allowed<'a>(subject: Subject<'a>, mounts: Mounts, terms: Terms<'a>) -> Allowed<'a> {
    let pool_zones = if mounts.zones.is_some() { &[][..] } else { &subject.pool.zone_rules };
    let (mut required, mut forced) = (terms, Vec::new());
    let mut plan = Plan::new(subject, pool_zones, &required);
    // A forced cordon is required even of a soft pod. The plan is then made again from the terms as they will stand,
    // because a second pass starts from those where they are not taken back.
    for cordon in subject.cordons().filter(|cordon| cordon.force) {
        if why_soft(subject, &mounts, &plan).is_some()
            && plan.effect_on(&cordon.zone) != Some(CordonEffect::LeavesNoZone)
            && required.reaches(&cordon.zone)
            && required.survives_without(&cordon.zone, subject.config)
        {
            required.require(&cordon.rule);
            forced.push(&cordon.zone);
            plan = Plan::new(subject, plan.pool_zones, &required);
        }
    }

    let why = why_soft(subject, &mounts, &plan);
    let Plan { terms, pool_zones, pool_zones_fit, listed, cordons } = plan;
    let effect_on_pod = |(cordon, planned): (&'a Cordon, _)| match planned {
        _ if forced.contains(&&cordon.zone) => (cordon, CordonEffect::Required),
        CordonEffect::Required if why.is_some() && !cordon.force => (cordon, CordonEffect::Preferred),
        planned => (cordon, planned),
    };
    let cordons: Vec<_> = cordons.into_iter().map(effect_on_pod).collect();
    let pool_zones = if pool_zones_fit.is_taken { pool_zones } else { &[] };
    let (required, soft) = match why {
        Some(why) => (required, Some(Soft { why, pool_zones, if_required: terms })),
        None => (terms, None),
    };
    let listed = match &mounts.zones {
        Some(of_volumes) => {
            let is_open = |zone: &&Text<'_>| required.reaches(zone) && !is_avoided(&cordons, zone);
            Some(of_volumes.iter().filter(is_open).cloned().collect())
        }
        None => listed.map(|zones| zones.into_iter().map(Text::from).collect()),
    };
    Allowed { required, soft, listed, cordons, mounts, pool_zones_fit }
}

/// Whether the zone has a cordon that is only preferred.
pub(super) fn is_avoided(cordons: &[(&Cordon, CordonEffect)], zone: &str) -> bool {
    cordons.iter().any(|(cordon, effect)| *effect == CordonEffect::Preferred && cordon.zone == zone)
}

impl<'a> Plan<'a> {
    fn new(subject: Subject<'a>, pool_zones: &'a [Requirement<'a>], terms: &Terms<'a>) -> Self {
        let plan = Self::with_zones(subject, pool_zones, terms.clone());
        // A guest is no member of its host, so it need not stay in the host's zones when all of those are cordoned.
        if subject.is_guest() && plan.pool_zones_fit.is_taken && plan.leaves_no_zone() {
            return Self::with_zones(subject, &[], terms.clone());
        }
        plan
    }

    fn with_zones(subject: Subject<'a>, pool_zones: &'a [Requirement<'a>], mut terms: Terms<'a>) -> Self {
        let config = subject.config;
        let pool_zones_fit = terms.add_zone_rules(pool_zones, config);
        let (mut listed, mut cordons) = (terms.known_zones(config), Vec::<(&Cordon, _)>::new());
        // Forced cordons come first: one can rule out the only term that kept the zones from being listed.
        for cordon in subject.cordons() {
            let zone = cordon.zone.as_str();
            if cordons.iter().any(|(earlier, _)| earlier.zone == zone) {
                continue;
            }
            // The host's cordon was not written for its guest, whose hardware may be in no other of its zones.
            let is_hosts = !cordon.covers(subject.choice.name);
            let effect = if !terms.reaches(zone) {
                CordonEffect::OutOfReach
            } else if !cordon.force && (listed.is_none() || is_hosts && terms.survives_without(zone, config)) {
                CordonEffect::Preferred
            } else if terms.survives_without(zone, config) {
                terms.require(&cordon.rule);
                listed = terms.known_zones(config);
                CordonEffect::Required
            } else {
                CordonEffect::LeavesNoZone
            };
            cordons.push((cordon, effect));
        }
        if let Some(listed) = &mut listed {
            listed.retain(|zone| !is_avoided(&cordons, zone));
        }
        Self { terms, pool_zones, pool_zones_fit, listed, cordons }
    }

    fn effect_on(&self, zone: &str) -> Option<CordonEffect> {
        self.cordons.iter().find(|(cordon, _)| cordon.zone == zone).map(|(_, effect)| *effect)
    }

    fn leaves_no_zone(&self) -> bool {
        self.listed.as_ref().is_some_and(Vec::is_empty)
            || self.cordons.iter().any(|(_, effect)| *effect == CordonEffect::LeavesNoZone)
    }
}

fn why_soft(subject: Subject<'_>, mounts: &Mounts, plan: &Plan<'_>) -> Option<Note<'static>> {
    let Subject { config, pod, pool, .. } = subject;
    let zones_left = plan.listed.as_ref().map_or(1, Vec::len);
    let spread_needs_more = pod.spec.spread.iter().any(|own| {
        own.is_hard()
            && config.is_zone_key(&own.topology_key)
            && (!own.honors_affinity()
                || own.min_domains.is_some_and(|min| usize::try_from(min).is_ok_and(|min| min > zones_left)))
    });
    let causes = [
        (pool.pods_with_claims == Firmness::Preferred && mounts.has_unknown, Note::SoftForClaim),
        (pod.spec.anti_affinity_keys().any(|key| config.is_zone_key(key)), Note::SoftForAntiAffinity),
        (spread_needs_more, Note::SoftForOwnSpread),
        (pool.pods_with_gates == Firmness::Preferred && pod.spec.is_gated(), Note::SoftForGate),
        (mounts.zones.is_some(), Note::VolumesZones),
        (subject.is_guest() && plan.pool_zones_fit.is_taken, Note::SoftForGuest),
    ];
    causes.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
}
