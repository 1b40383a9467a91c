//! What a decision works from.

use jiff::Timestamp;

use super::stamp::Stamp;
use super::{PoolChoice, Workload};
use crate::config::{Cordon, Namespace, Pause, Pool, Snapshot};
use crate::model::pod::{Pod, Preferred};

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
}

impl<'a> Context<'a> {
    /// With `rotate` at its first turn.
    pub fn new(namespace_name: &'a str, namespace: &'a Namespace, now: Timestamp) -> Self {
        Self { namespace_name, namespace, now, turn: &|_| 0, admission: 0, lease_failed: false, pins: false }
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

    /// Kueue cannot see a pin, and would admit a gated pod to a zone that the fences keep it out of.
    pub fn may_be_pinned(&self) -> bool {
        self.context.pins && !self.pod.spec.is_gated()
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
