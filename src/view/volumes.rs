//! Which zones each bound claim can be mounted in.

use foldhash::HashMap;

use super::{Key, key};
use crate::model::volume::{Claim, Reach, Volume};

#[derive(Default)]
pub struct Volumes {
    /// With the volume that each is bound to.
    pub(super) claims: HashMap<Key, Option<Key>>,
    pub(super) volumes: HashMap<Key, Reach>,
}

impl Volumes {
    /// [`Reach::Other`] for a claim that is unbound, or not known.
    pub fn reach(&self, claim: Key) -> &Reach {
        let volume = self.claims.get(&claim).copied().flatten();
        volume.and_then(|volume| self.volumes.get(&volume)).unwrap_or(&Reach::Other)
    }

    /// False for a claim that is not known.
    pub fn is_bound(&self, claim: Key) -> bool {
        self.claims.get(&claim).is_some_and(Option::is_some)
    }

    pub(super) fn set_claim(&mut self, claim: &Claim) {
        self.claims.insert(key([&claim.namespace, &claim.name]), claim.volume.as_ref().map(|name| key([name])));
    }

    pub(super) fn set_volume(&mut self, volume: Volume) {
        self.volumes.insert(key([&volume.name]), volume.reach);
    }
}
