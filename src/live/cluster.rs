//! The cluster view, and what is counted and worked out beside it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use strum::{IntoStaticStr, VariantArray};

use super::pins::Pins;
use crate::health::Findings;
use crate::health::addresses::Reading;
use crate::view::{Blindness, Kind, View};

/// After this a replica takes reviews and decides blind, which is better than a rollout that never ends.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// How a call about a run's Lease ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum LeaseOutcome {
    Created,
    Updated,
    Conflict,
    Read,
    Absent,
    Deleted,
    /// No call was made, since a cap was reached.
    Capped,
    /// No call was made, since the last few had failed.
    Paused,
    Forbidden,
    Timeout,
    Failed,
}

pub struct Cluster {
    /// Held for microseconds at a time, and never across a call. The standard library's lock is not fair, so a
    /// watch that takes it for one object after another could keep a review waiting for all of them.
    pub view: Mutex<View>,
    /// `None` while the view is blind.
    pub findings: ArcSwapOption<Findings>,
    /// This replica's last reading of the addresses page. `None` if it has no page to read.
    pub addresses: ArcSwapOption<Reading>,
    pub unreadable: HashMap<Kind, Counter>,
    pub lease_calls: HashMap<LeaseOutcome, Counter>,
    /// Reviews that came from a tenant's pod, and were answered as dry runs.
    pub tenant_calls: Counter,
    pub pins: Pins,
    started: Instant,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            view: Mutex::new(View::unsynced()),
            findings: ArcSwapOption::empty(),
            addresses: ArcSwapOption::empty(),
            unreadable: Kind::ALL.iter().map(|kind| (*kind, Counter::default())).collect(),
            lease_calls: LeaseOutcome::VARIANTS.iter().map(|outcome| (*outcome, Counter::default())).collect(),
            tenant_calls: Counter::default(),
            pins: Pins::new(false),
            started: Instant::now(),
        }
    }
}

impl Cluster {
    pub fn new(has_pins: bool) -> Self {
        let cluster = Self { pins: Pins::new(has_pins), ..Self::default() };
        cluster.view().fencing.fails = has_pins;
        cluster
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock()
    }

    /// Brings the view up to this time, and says whether it sees the nodes and the pods.
    pub fn is_ready_for_survey(&self, now: Timestamp) -> bool {
        let mut view = self.view();
        view.advance(now);
        view.pin_waits.drain(..).for_each(|seconds| self.pins.waits.observe(seconds as f64));
        view.blindness_to_nodes_or_pods().is_none()
    }

    pub fn count_lease_call(&self, outcome: LeaseOutcome) {
        self.lease_calls.get(&outcome).map(Counter::inc);
    }

    pub(super) fn is_worth_waiting_for(&self) -> bool {
        let view = self.view();
        // The others come a moment later, and the first pods would be sent to worse zones without them.
        let lacks_the_rest = view.blindness().is_none()
            && ([Kind::NodePool, Kind::ClusterAutoscalerStatus, Kind::Quota]
                .iter()
                .any(|kind| view.blindness_to(*kind) == Some(Blindness::NotSynced))
                || self.pins.are_on && !self.pins.has_looked());
        self.started.elapsed() < LONGEST_WAIT && (view.blindness() == Some(Blindness::NotSynced) || lacks_the_rest)
    }
}
