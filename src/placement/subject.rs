//! What a decision works from.

use jiff::Timestamp;

use super::stamp::Stamp;
use super::{PoolChoice, Workload};
use crate::config::{Cordon, Firmness, Namespace, Pause, Pool, Snapshot, Strategy};
use crate::model::pod::{Pod, Preferred};
use crate::view::ZoneCapacity;

/// What a decision depends on, besides the config, the pod and the view.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub namespace_name: &'a str,
    pub namespace: &'a Namespace,
    pub now: Timestamp,
    /// Gives the named pool's turn. It is called once for a pod that is really rotated, and otherwise never.
    pub turn: &'a dyn Fn(&str) -> u64,
    /// A random number that names this admission, and breaks its ties.
    pub admission: u64,
    /// Whether the run's Lease was asked for in vain.
    pub lease_failed: bool,
    /// Whether fences are kept, so that a pod can be pinned.
    pub pins: bool,
    /// The review is of the update that removes the pod's last gate. The pod is then read with the gates that it had.
    pub is_ungating: bool,
    /// The API server shows that the pod's record came from a webhook, and not from the client.
    pub is_second_pass: bool,
}

impl<'a> Context<'a> {
    /// With `rotate` at its first turn.
    pub fn new(namespace_name: &'a str, namespace: &'a Namespace, now: Timestamp) -> Self {
        let [lease_failed, pins, is_ungating, is_second_pass] = [false; 4];
        Self {
            namespace_name,
            namespace,
            now,
            turn: &|_| 0,
            admission: 0,
            lease_failed,
            pins,
            is_ungating,
            is_second_pass,
        }
    }
}

/// What steps 4 to 7 work from.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub config: &'a Snapshot,
    pub pod: &'a Pod<'a>,
    pub choice: PoolChoice<'a>,
    /// The pool whose settings it follows.
    pub pool: &'a Pool,
    pub workload: Workload<'a>,
    pub context: Context<'a>,
    /// It must go where a node or other pods are.
    pub is_follower: bool,
    /// What a pass chose for it in the last few seconds.
    pub recent: Option<&'a Stamp>,
}

impl<'a> Subject<'a> {
    pub fn is_guest(&self) -> bool {
        self.choice.host.is_some()
    }

    pub fn pause(&self) -> Option<&'a Pause> {
        self.config.pause_for(
            [self.choice.name, self.choice.governed_by()],
            self.context.namespace_name,
            self.context.now,
        )
    }

    /// Whether it stays behind a gate after this review.
    pub fn stays_gated(&self) -> bool {
        self.pod.spec.is_gated() && !self.context.is_ungating
    }

    /// Kueue cannot see a pin, and would admit a gated pod to a zone that the fences keep it out of.
    pub fn may_be_pinned(&self) -> bool {
        self.context.pins && !self.stays_gated()
    }

    /// What the config asks for the zone that this strategy chooses. When a gate is removed, it is too late to require.
    pub fn firmness(&self, strategy: Strategy) -> Firmness {
        let asked = match strategy {
            Strategy::Colocate => self.pool.colocation,
            Strategy::Balance => self.pool.balancing,
            Strategy::Rotate | Strategy::Spread | Strategy::None => Firmness::Preferred,
        };
        if asked == Firmness::Required && self.context.is_ungating { Firmness::Auto } else { asked }
    }

    /// Whether it would take a place from another pod in the zone, and not wait.
    pub fn would_preempt_in(&self, zone: &ZoneCapacity) -> bool {
        let spec = &self.pod.spec;
        zone.room == 0 && spec.may_preempt() && zone.lowest_priority.is_some_and(|lowest| lowest < spec.priority)
    }

    /// A second pass keeps the id of the first.
    pub fn admission(&self) -> u64 {
        self.recent.and_then(|recent| recent.admission).unwrap_or(self.context.admission)
    }

    /// A guest gets none of its host's.
    pub fn pool_preferences(&self) -> &'a [Preferred<'static>] {
        if self.is_guest() { &[] } else { &self.pool.own.preferred }
    }

    /// The cordons in force for the pod: forced ones first, then the oldest.
    pub fn cordons(self) -> impl Iterator<Item = &'a Cordon> {
        let all = self.config.cordons.iter().map(|cordon| &**cordon);
        all.filter(move |cordon| cordon.is_live(self.context.now) && self.choice.is_under(cordon))
    }
}
