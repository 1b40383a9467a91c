//! The few facts that the view keeps of a pod.

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use super::gang_size::GangSize;
use super::{Key, Pin, Shape, Unmodelled, key};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The scheduler does not look at it yet.
    Gated,
    Waiting,
    /// Bound and Pending, with what the kubelet says of its sandbox.
    Starting {
        has_sandbox: Option<bool>,
    },
    Running,
    /// Also a pod that is being deleted before it got a node.
    Finished,
}

/// The view holds one for every pod of the cluster, so it has only what differs between the pods of one owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodInfo {
    pub key: Key,
    /// In seconds since 1970, as `bound` is.
    pub created: i64,
    /// For an unbound pod, when it began to wait for the scheduler.
    pub bound: i64,
    pub phase: Phase,
    /// kube-scheduler, under whatever name, has tried it and found no node.
    pub is_turned_down: bool,
    /// Their keys, if it is a tenant's pod that has any. Else 0.
    pub addresses: [Key; 2],
    pub node: Option<Key>,
    pub profile: Arc<Profile>,
}

/// The rest, which like pods share. A [`PodInfo`] derefs to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Profile {
    pub namespace: Arc<str>,
    /// Without the cordons and the chosen zone that we required of it.
    pub shape: Arc<Shape>,
    pub unmodelled: Unmodelled,
    /// It has a negative priority and is not batch work: it only keeps room for others.
    pub is_placeholder: bool,
    /// It belongs to its node, which is as good as empty with it.
    pub is_daemon: bool,
    pub priority: i32,
    pub repels: Repels,
    /// The node on which the scheduler keeps room for it, while it preempts.
    pub nominated: Option<Key>,
    /// The pool whose label it carries. An unbound pod has none that it may not use.
    pub pool: Option<Arc<str>>,
    /// The run or the owner that it votes with on its zone's health. `None` if its author tied or drew it there.
    pub voter: Option<u64>,
    pub batch: Option<Batch>,
    pub held_to_zone: Option<Box<HeldToZone>>,
}

impl Deref for PodInfo {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

/// Whose pods its required anti-affinity may keep off more than one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Repels {
    #[default]
    Nobody,
    OwnNamespace,
    AnyNamespace,
}

pub fn address_key(address: IpAddr) -> Key {
    match address.to_canonical() {
        IpAddr::V4(own) => own.to_bits().into(),
        IpAddr::V6(own) => xxhash_rust::xxh64::xxh64(&own.octets(), 0),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Batch {
    pub run: u64,
    /// The key of its namespace and its workload's name.
    pub workload: Key,
    pub is_gang: bool,
    pub is_patched: bool,
    /// The pool that it is a guest of.
    pub host: Option<Arc<str>>,
    /// The id in its record. The view drops it, once it has replaced the pod that was assumed under it.
    pub admission: Option<u64>,
    /// The zone that we chose.
    pub zone: Option<Arc<str>>,
    /// The size of its gang, if the zone is its home.
    pub gang_size: Option<GangSize>,
    /// Its volume claims, if it is in a gang.
    pub claims: Box<[Key]>,
    pub missed: Option<Box<Missed>>,
}

/// A pod with no node, which we pinned to a zone, or whose zone we required.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HeldToZone {
    pub zone: Arc<str>,
    /// `None` if the zone is required.
    pub pin: Option<Pin>,
    /// The pool whose settings it follows: its own, or its host.
    pub governed_by: Arc<str>,
    /// The zones whose cordons we required of it. They stay closed to it when the cordons end.
    pub excluded_zones: Box<[Arc<str>]>,
    pub has_wake_term: bool,
}

/// A pod with no record, which would gain something if zonespread were enabled for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Missed {
    pub pool: Arc<str>,
    /// The pool whose settings it follows: its own, or its host.
    pub governed_by: Arc<str>,
    /// What its own flag says.
    pub flag: Option<bool>,
}

impl PodInfo {
    pub fn chosen_zone(&self) -> Option<&Arc<str>> {
        self.batch.as_ref()?.zone.as_ref()
    }

    /// The pool whose load it is. A guest shares its host's.
    pub fn load_pool(&self) -> Option<&Arc<str>> {
        let pool = self.pool.as_ref()?;
        Some(self.batch.as_ref().and_then(|batch| batch.host.as_ref()).unwrap_or(pool))
    }

    /// When it began to wait for the scheduler: at its creation, or when its gate was lifted.
    pub fn waiting_since(&self) -> i64 {
        self.created.max(self.bound)
    }

    /// Its run, if that may have a home.
    pub(super) fn homed_run(&self) -> Option<&Batch> {
        self.batch.as_ref().filter(|batch| batch.is_gang || batch.gang_size.is_some())
    }

    /// For a gated pod with a chosen zone, the key of its namespace, its pool and that zone.
    pub(super) fn gated_under(&self) -> Option<Key> {
        if self.phase == Phase::Gated {
            Some(key([&self.namespace, self.load_pool()?, self.chosen_zone()?]))
        } else {
            None
        }
    }
}
