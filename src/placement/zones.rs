//! The result of steps 5 and 6: the zones that the rules allow, narrowed to those where the cluster offers something.

use super::Note;
use super::allowed::{Allowed, CordonEffect, WhySoft, is_avoided};
use super::mounts::Mounts;
use super::offers::{Blind, Offers};
use super::subject::Subject;
use super::terms::Terms;
use crate::config::{Cordon, Firmness};
use crate::model::labels::Requirement;
use crate::model::text::Text;
use crate::view::{Capacity, ZoneCapacity};

pub(super) struct Zones<'a> {
    /// The pod's required node affinity, but for a chosen zone.
    pub required: Terms<'a>,
    /// The pool's zone rules, if they are only preferred.
    pub preferred_pool_zones: &'a [Requirement<'a>],
    pub cordons: Vec<(&'a Cordon, CordonEffect)>,
    /// The zones that a strategy may choose from. `None` if they are not known.
    pub candidates: Option<Vec<Text<'a>>>,
    /// How many zones the rules list. Fewer may offer the pod something today.
    pub listed_count: Option<usize>,
    /// `None` if the decision is blind.
    pub capacity: Option<Capacity>,
    /// The keys of the pool's spread that none of the pod's nodes has.
    pub missing_keys: Vec<String>,
    pub may_require: MayRequire,
    pub mounts: Mounts,
}

/// In which zones it is safe to require a chosen zone or hard spread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MayRequire {
    Anywhere,
    /// The pod's hardware could be in any zone, so only a node for the pod shows that it can run in one.
    WhereItHasANode,
    Nowhere,
}

pub(super) fn resolve<'a>(
    subject: Subject<'a>,
    allowed: Allowed<'a>,
    offers: Result<Offers, Blind>,
    notes: &mut Vec<Note<'a>>,
) -> Zones<'a> {
    let Allowed { mut required, soft, listed, cordons, mounts, pool_zones_fit } = allowed;
    let why_soft = soft.as_ref().map(|soft| soft.why);
    let nodes_tell = nodes_show_where_it_can_run(subject, why_soft, &mounts);
    // A guest that lists its own zones gets its cordons required like any pod, but no zone and no hard spread.
    let may_require = match (why_soft.is_some() || subject.is_guest(), nodes_tell) {
        (false, _) => MayRequire::Anywhere,
        (true, true) => MayRequire::WhereItHasANode,
        (true, false) => MayRequire::Nowhere,
    };
    let (pool_zones, listed_count) = (soft.map_or(&[][..], |soft| soft.pool_zones), listed.as_ref().map(Vec::len));
    let blind = offers.as_ref().err().and_then(Blind::note);
    let missing_keys = match &offers {
        Ok(offers) => offers.capacity.missing_keys.clone(),
        Err(Blind::NoOffer(keys)) => keys.clone(),
        Err(_) => Vec::new(),
    };

    let (preferred_pool_zones, cordons, candidates, capacity) = match offers {
        Err(_) => (pool_zones, cordons, listed, None),
        Ok(offers) => {
            let cordons = cordons_by_nodes(&cordons, &offers, nodes_tell, &mut required);
            let Offers { mut capacity, is_outside_pool_zones } = offers;
            capacity.zones.retain(|own| required.reaches(&own.zone));
            let open = capacity.zones.iter().filter(|own| own.offers() && !is_avoided(&cordons, &own.zone));
            let candidates = open.map(|own| Text::Shared(own.zone.clone())).collect();
            (if is_outside_pool_zones { &[] } else { pool_zones }, cordons, Some(candidates), Some(capacity))
        }
    };

    notes.extend(pool_zones_fit.notes());
    notes.extend(cordons.iter().filter_map(|(cordon, effect)| match effect {
        CordonEffect::OutOfReach => Some(Note::CordonOutOfReach(&cordon.zone)),
        CordonEffect::LeavesNoZone => Some(Note::CordonLeavesNoZone(&cordon.zone)),
        CordonEffect::Required | CordonEffect::Preferred => None,
    }));
    notes.extend(why_soft.map(Note::from));
    let zones = Zones {
        required,
        preferred_pool_zones,
        cordons,
        candidates,
        listed_count,
        capacity,
        missing_keys,
        may_require,
        mounts,
    };
    notes.extend(zones.avoided().map(Note::CordonOnlyPreferred).chain(blind));
    zones
}

/// Each cordon's effect, now that the nodes are known. Those that become required are added to `required`.
fn cordons_by_nodes<'a>(
    cordons: &[(&'a Cordon, CordonEffect)],
    offers: &Offers,
    nodes_tell: bool,
    required: &mut Terms<'a>,
) -> Vec<(&'a Cordon, CordonEffect)> {
    let mut effects = Vec::with_capacity(cordons.len());
    for &(cordon, by_rules) in cordons {
        // A pod that leaves the pool's zones can reach cordoned zones that those had excluded.
        let applies =
            by_rules == CordonEffect::Preferred || offers.is_outside_pool_zones && required.reaches(&cordon.zone);
        // Growth does not count. A required rule stays on the pod for good, and the other zone may be sold out.
        let has_a_node_elsewhere =
            |own: &ZoneCapacity| own.nodes > 0 && *own.zone != cordon.zone && required.reaches(&own.zone);
        let effect = if !applies {
            by_rules
        } else if nodes_tell && offers.capacity.zones.iter().any(has_a_node_elsewhere) {
            required.require(&cordon.rule);
            CordonEffect::Required
        } else {
            CordonEffect::Preferred
        };
        effects.push((cordon, effect));
    }
    effects
}

/// Whether a node that matches the pod shows that the pod can run in that node's zone.
fn nodes_show_where_it_can_run(subject: Subject<'_>, why_soft: Option<WhySoft>, mounts: &Mounts) -> bool {
    let spec = &subject.pod.spec;
    !spec.has_resource_claim()
        && !mounts.has_unknown
        && match why_soft {
            None if !subject.is_guest() => true,
            None | Some(WhySoft::Guest | WhySoft::VolumeHasZones) => !spec.is_gated(),
            Some(_) => false,
        }
}

impl<'a> Zones<'a> {
    /// The cordoned zones that the pod only prefers to stay out of.
    pub fn avoided(&self) -> impl Iterator<Item = &'a str> + Clone {
        let preferred = self.cordons.iter().filter(|(_, effect)| *effect == CordonEffect::Preferred);
        preferred.map(|(cordon, _)| cordon.zone.as_str())
    }

    /// Whether a zone that is chosen under this setting will keep the pod waiting, even while other zones have room.
    pub fn will_hold(&self, subject: Subject<'_>, firmness: Firmness) -> bool {
        match firmness {
            Firmness::Auto => subject.may_be_pinned(),
            Firmness::Required => self.may_require == MayRequire::Anywhere,
            Firmness::Preferred => false,
        }
    }

    pub fn candidate(&self, zone: &str) -> Option<Text<'a>> {
        self.candidates.iter().flatten().find(|candidate| candidate.as_str() == zone).cloned()
    }

    pub fn capacity_of(&self, zone: &str) -> Option<&ZoneCapacity> {
        self.capacity.as_ref()?.of(zone)
    }
}
