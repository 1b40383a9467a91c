//! When a pod has waited too long for a zone.

use jiff::Timestamp;

use super::Cause;
use crate::config::{Pool, Snapshot};
use crate::view::{Growth, HeldToZone, PodInfo, ZoneCapacity};

/// A pod that waits for a zone, with the config that applies to it.
#[derive(Clone, Copy)]
pub struct Waiter<'a> {
    pub config: &'a Snapshot,
    pub pod: &'a PodInfo,
    pub held: &'a HeldToZone,
    pub pool: &'a Pool,
}

/// What the view says about the pod's chances in the zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// No node is on its way, and none can come.
    CannotGrow,
    /// Karpenter should grow the zone, and has launched nothing that could hold the pod.
    NothingLaunched,
    /// Also where the view cannot say.
    MayYetRun,
}

impl Outlook {
    /// `zone` is `None` for one that has no node for the pod and no NodePool. A zone that was just opened to the pod
    /// gets the benefit of its room, because the scheduler may not have tried the pod again yet.
    pub fn of(zone: Option<&ZoneCapacity>, sees_node_claims: bool, was_just_opened: bool) -> Self {
        let Some(zone) = zone else { return Self::CannotGrow };
        match zone.growth {
            // This comes first: the nodes that were launched for the pod may have taken its NodePool to the limit.
            _ if zone.free_on_new_nodes > 0 || was_just_opened && zone.free > 0 => Self::MayYetRun,
            Growth::No(_) => Self::CannotGrow,
            Growth::ByNodePool(_) if sees_node_claims => Self::NothingLaunched,
            _ => Self::MayYetRun,
        }
    }
}

impl<'a> Waiter<'a> {
    /// `None` for a pod that is held to no zone.
    pub fn new(config: &'a Snapshot, pod: &'a PodInfo) -> Option<Self> {
        let held = pod.held_to_zone.as_deref()?;
        Some(Self { config, pod, held, pool: config.pool(&held.governed_by).unwrap_or(&config.defaults) })
    }

    /// Its own pool, and the one whose settings it follows.
    pub fn pools(&self) -> [&'a str; 2] {
        [self.pod.pool.as_deref().unwrap_or(&self.held.governed_by), &self.held.governed_by]
    }

    pub fn is_paused(&self, now: Timestamp) -> bool {
        self.config.pause_for(self.pools(), &self.pod.namespace, now).is_some()
    }

    pub fn is_cordoned(&self, zone: &str, now: Timestamp) -> bool {
        let mut cordons = self.config.cordons.iter().filter(|cordon| cordon.zone == zone && cordon.is_live(now));
        cordons.any(|cordon| self.pools().iter().any(|pool| cordon.covers(pool)))
    }

    /// Whether "unschedulable" means that its zone has no node for it. A preemptor is about to get one, and Volcano
    /// says so of a pod that is only queued.
    pub fn was_turned_down(&self) -> bool {
        self.held.is_unschedulable && self.pod.nominated.is_none() && !self.held.has_another_scheduler
    }

    /// The second at which its wait for the zone is over, if nothing changes, and why then.
    /// The wait began at `since`. `outlook` is called only if it matters.
    pub fn deadline(&self, zone: &str, since: i64, now: Timestamp, outlook: impl FnOnce() -> Outlook) -> (i64, Cause) {
        let patience = self.pool.patience.as_secs();
        if self.is_cordoned(zone, now) {
            return (since.min(now.as_second()), Cause::Cordoned);
        }
        match if self.was_turned_down() { outlook() } else { Outlook::MayYetRun } {
            Outlook::CannotGrow => (since, Cause::CannotGrow),
            Outlook::NothingLaunched => (since + patience / 6, Cause::NothingLaunched),
            Outlook::MayYetRun => (since + patience, Cause::Patience),
        }
    }
}
