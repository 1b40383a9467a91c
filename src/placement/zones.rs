//! The result of steps 5 and 6: the zones that the rules allow, narrowed to those where the cluster offers something.

use super::Note;
use super::allowed::{Allowed, CordonEffect, is_avoided};
use super::mounts::Mounts;
use super::offers::{Blind, Offers};
use super::subject::Subject;
use super::terms::Terms;
use crate::config::{Cordon, Firmness, Strategy};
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
    /// Some rule of ours is only preferred, or the pod is a guest. Its hardware could then be in any zone.
    pub may_need_any_zone: bool,
    /// A node that matches the pod shows that the pod can run in that node's zone.
    nodes_tell: bool,
    /// A sick zone was left out of the candidates.
    pub avoids_sick_zone: bool,
    pub mounts: Mounts,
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
    let may_need_any_zone = why_soft.is_some() || subject.is_guest();
    let (pool_zones, listed_count) = (soft.map_or(&[][..], |soft| soft.pool_zones), listed.as_ref().map(Vec::len));
    let blind = offers.as_ref().err().and_then(Blind::note);
    let missing_keys = match &offers {
        Ok(offers) => offers.capacity.missing_keys.clone(),
        Err(Blind::NoOffer(keys)) => keys.clone(),
        Err(_) => Vec::new(),
    };

    let mut avoids_sick_zone = false;
    let (preferred_pool_zones, cordons, candidates, capacity) = match offers {
        Err(_) => (pool_zones, cordons, listed, None),
        Ok(offers) => {
            let cordons = cordons_by_nodes(&cordons, &offers, nodes_tell, &mut required);
            let Offers { mut capacity, is_outside_pool_zones } = offers;
            capacity.zones.retain(|own| required.reaches(&own.zone));
            let open = capacity.zones.iter().filter(|own| own.offers() && !is_avoided(&cordons, &own.zone));
            // A gang that works only within one zone cannot leave its home.
            avoids_sick_zone = open.clone().any(|own| own.is_sick)
                && open.clone().any(|own| !own.is_sick)
                && !capacity.shape.needs_one_zone();
            let candidates = open
                .filter(|own| !(own.is_sick && avoids_sick_zone))
                .map(|own| Text::Shared(own.zone.clone()))
                .collect();
            (if is_outside_pool_zones { &[] } else { pool_zones }, cordons, Some(candidates), Some(capacity))
        }
    };

    notes.extend(pool_zones_fit.notes());
    notes.extend(cordons.iter().filter_map(|(cordon, effect)| match effect {
        CordonEffect::OutOfReach => Some(Note::CordonOutOfReach(&cordon.zone)),
        CordonEffect::LeavesNoZone => Some(Note::CordonLeavesNoZone(&cordon.zone)),
        CordonEffect::Required | CordonEffect::Preferred => None,
    }));
    notes.extend(why_soft);
    let zones = Zones {
        required,
        preferred_pool_zones,
        cordons,
        candidates,
        listed_count,
        capacity,
        missing_keys,
        may_need_any_zone,
        nodes_tell,
        avoids_sick_zone,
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
fn nodes_show_where_it_can_run(subject: Subject<'_>, why_soft: Option<Note<'_>>, mounts: &Mounts) -> bool {
    let spec = &subject.pod.spec;
    !spec.has_resource_claim()
        && !mounts.has_unknown
        && match why_soft {
            None if !subject.is_guest() => true,
            None | Some(Note::SoftForGuest | Note::VolumesZones) => !spec.is_gated(),
            Some(_) => false,
        }
}

impl<'a> Zones<'a> {
    /// The cordoned zones that the pod only prefers to stay out of.
    pub fn avoided(&self) -> impl Iterator<Item = &'a str> + Clone {
        let preferred = self.cordons.iter().filter(|(_, effect)| *effect == CordonEffect::Preferred);
        preferred.map(|(cordon, _)| cordon.zone.as_str())
    }

    /// Whether a zone that this strategy chooses will keep the pod waiting, even while other zones have room.
    pub fn will_hold(&self, subject: Subject<'_>, strategy: Strategy) -> bool {
        match subject.firmness(strategy) {
            Firmness::Auto => subject.may_be_pinned(),
            Firmness::Required => !self.may_need_any_zone,
            Firmness::Preferred => false,
        }
    }

    /// Whether requiring the zone cannot strand the pod, as far as its rules and the nodes show.
    pub fn may_require(&self, zone: &str) -> bool {
        !self.may_need_any_zone || self.nodes_tell && self.capacity_of(zone).is_some_and(|own| own.nodes > 0)
    }

    /// Whether a zone other than this one, which the pod could be sent to, has room for it.
    pub fn has_room_outside(&self, zone: &str) -> bool {
        self.open().any(|own| *own.zone != *zone && self.has_room_in_any_class(own))
    }

    /// Where the pod would otherwise preempt or wait, a worse class will do. But with no webhook, Karpenter would not
    /// have launched the new nodes that showed a zone to be costly.
    pub fn has_room_in_any_class(&self, zone: &ZoneCapacity) -> bool {
        let is_being_left = zone.free_on_idle_nodes > 0
            && zone.class.is_some_and(|class| class.is_demoted)
            && self.open().any(|other| other.is_cheaper_than(zone));
        zone.room > if is_being_left { zone.free_on_new_nodes } else { 0 }
    }

    fn open(&self) -> impl Iterator<Item = &ZoneCapacity> {
        self.candidates.iter().flatten().filter_map(|zone| self.capacity_of(zone))
    }

    pub fn candidate(&self, zone: &str) -> Option<Text<'a>> {
        self.candidates.iter().flatten().find(|candidate| candidate.as_str() == zone).cloned()
    }

    pub fn capacity_of(&self, zone: &str) -> Option<&ZoneCapacity> {
        self.capacity.as_ref()?.of(zone)
    }
}
