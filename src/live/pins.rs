//! What the fences' keeper counts, for the metrics.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwapOption;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use strum::VariantArray;

use crate::view::Cause;

pub struct Pins {
    pub are_on: bool,
    /// Each zone that needs a fence, with the second at which its fence was made if it has one.
    /// `None` while this replica is blind, or all pods are paused.
    pub fences: ArcSwapOption<BTreeMap<String, Option<i64>>>,
    pub lifts: HashMap<Cause, Counter>,
    pub errors: Counter,
    pub waits: Histogram,
    has_looked: AtomicBool,
}

impl Pins {
    pub fn new(are_on: bool) -> Self {
        Self {
            are_on,
            fences: ArcSwapOption::empty(),
            lifts: Cause::VARIANTS.iter().map(|cause| (*cause, Counter::default())).collect(),
            errors: Counter::default(),
            has_looked: AtomicBool::new(false),
            waits: Histogram::new([1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1_800.0]),
        }
    }

    /// Whether the keeper has found out if it can keep fences.
    pub fn has_looked(&self) -> bool {
        self.has_looked.load(Ordering::Relaxed)
    }

    pub fn mark_as_looked(&self) {
        self.has_looked.store(true, Ordering::Relaxed);
    }

    pub fn count_lift(&self, cause: Cause) {
        self.lifts.get(&cause).map(Counter::inc);
    }
}
