//! The cluster view, and what is counted and worked out beside it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use strum::{IntoStaticStr, VariantArray};

use super::pins::Pins;
use crate::health::Findings;
use crate::health::addresses::Reading;
use crate::view::{Blindness, Kind, PodInfo, View};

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
            pins: Pins::new(false),
            started: Instant::now(),
        }
    }
}

impl Cluster {
    pub fn new(has_pins: bool) -> Self {
        Self { pins: Pins::new(has_pins), ..Self::default() }
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock()
    }

    /// The pods that wait for a zone that they are pinned to or require. `None` while the view is blind.
    pub fn pods_held_to_zones(&self, now: Timestamp) -> Option<Vec<Arc<PodInfo>>> {
        let mut view = self.view();
        view.advance(now);
        view.pin_waits.drain(..).for_each(|seconds| self.pins.waits.observe(seconds as f64));
        view.blindness_to_nodes_or_pods().is_none().then(|| view.pods_held_to_zones().cloned().collect())
    }

    pub fn count_lease_call(&self, outcome: LeaseOutcome) {
        self.lease_calls.get(&outcome).map(Counter::inc);
    }

    pub(super) fn is_worth_waiting_for(&self) -> bool {
        let view = self.view();
        let lacks_node_pools =
            view.blindness().is_none() && view.blindness_to(Kind::NodePool) == Some(Blindness::NotSynced);
        self.started.elapsed() < LONGEST_WAIT && (view.blindness() == Some(Blindness::NotSynced) || lacks_node_pools)
    }
}
