//! Which zones each claim can be mounted in.

use foldhash::HashMap;

use super::{Key, View, key};
use crate::model::volume::{Claim, Reach, StorageClass, Volume};

#[derive(Default)]
pub struct Volumes {
    pub(super) claims: HashMap<Key, ClaimInfo>,
    /// With whether the zones are IDs.
    pub(super) volumes: HashMap<Key, (Reach, bool)>,
    pub(super) classes: HashMap<Key, StorageClass>,
}

pub(super) struct ClaimInfo {
    volume: Option<Key>,
    class: Option<Key>,
}

impl Volumes {
    /// False for a claim that is not known.
    pub fn is_bound(&self, claim: Key) -> bool {
        self.claims.get(&claim).is_some_and(|own| own.volume.is_some())
    }

    /// Whether the claim's volume will be made where its pod goes. Spark makes a claim after its pod, so one that does
    /// not exist is taken to be of the default class.
    pub fn waits_for_pod(&self, claim: Key) -> bool {
        self.class_waits(self.claims.get(&claim).and_then(|own| own.class))
    }

    /// `None` is the default class. Where no class is the default, all must wait.
    pub fn class_waits(&self, class: Option<Key>) -> bool {
        let has_default = || self.classes.values().any(|own| own.is_default);
        match class {
            Some(class) => self.classes.get(&class).is_some_and(|own| own.waits_for_pod),
            None if has_default() => self.classes.values().all(|own| own.waits_for_pod || !own.is_default),
            None => !self.classes.is_empty() && self.classes.values().all(|own| own.waits_for_pod),
        }
    }

    pub(super) fn set_claim(&mut self, own: Key, claim: &Claim) {
        let [volume, class] = [&claim.volume, &claim.storage_class].map(|name| name.as_ref().map(|name| key([name])));
        self.claims.insert(own, ClaimInfo { volume, class });
    }

    pub(super) fn set_volume(&mut self, own: Key, volume: Volume) {
        self.volumes.insert(own, (volume.reach, volume.names_zone_ids));
    }
}

impl View {
    /// [`Reach::Other`] for a claim that is unbound or not known, and for a zone ID that nothing translates.
    pub fn reach_of(&self, claim: Key) -> Reach {
        let volume = self.volumes.claims.get(&claim).and_then(|own| self.volumes.volumes.get(&own.volume?));
        match volume {
            Some((Reach::Zones(ids), true)) => {
                let names: Option<Vec<_>> = ids.iter().map(|id| self.zone_with_id(id)).collect();
                names.map_or(Reach::Other, |names| Reach::of(names.into_iter()))
            }
            Some((reach, _)) => reach.clone(),
            None => Reach::Other,
        }
    }

    fn zone_with_id(&self, id: &str) -> Option<&str> {
        let of_nodes = self.nodes.zones.iter().find(|(_, zone)| zone.id.as_deref() == Some(id));
        of_nodes.map(|(_, zone)| &*zone.name).or_else(|| self.node_pools.zone_with_id(id))
    }
}
