//! What a decision works from.

use jiff::Timestamp;
use parking_lot::Mutex;

use super::stamp::Stamp;
use super::{PoolChoice, Workload};
use crate::config::{Namespace, Pool, Snapshot};
use crate::model::pod::Pod;
use crate::view::View;

/// What a decision depends on, besides the config and the pod.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub namespace_name: &'a str,
    pub namespace: &'a Namespace,
    pub now: Timestamp,
    /// Gives the named pool's turn. It is called once for a pod that is really rotated, and otherwise never.
    pub turn: &'a dyn Fn(&str) -> u64,
    /// `None` with the cluster view off. A decision changes nothing in it but its caches.
    pub view: Option<&'a Mutex<View>>,
    /// A random number that names this admission, and breaks its ties.
    pub admission: u64,
    /// Whether the run's Lease was asked for in vain.
    pub lease_failed: bool,
}

impl<'a> Context<'a> {
    /// With no view, and `rotate` at its first turn.
    pub fn new(namespace_name: &'a str, namespace: &'a Namespace, now: Timestamp) -> Self {
        Self { namespace_name, namespace, now, turn: &|_| 0, view: None, admission: 0, lease_failed: false }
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
    /// What a pass chose for it in the last few seconds.
    pub recent: Option<&'a Stamp>,
}
