//! The question that the view answers for one pod.

use std::sync::Arc;

use super::{Key, Shape, Unmodelled};
use crate::config::{Pool, Snapshot};

pub struct CapacityQuery<'a> {
    pub shape: Arc<Shape>,
    pub unmodelled: Unmodelled,
    pub namespace: &'a str,
    /// The pool whose load counts: the pod's own, or its host.
    pub label: Arc<str>,
    /// The name that the pool's recent choices are kept under.
    pub choices: &'a str,
    pub pool: &'a Pool,
    /// The zones that the pool lists and the pod may use.
    pub listed: &'a [&'a str],
    /// Extended resources that any node may have.
    pub neutral_resources: &'a [String],
    /// The room that this run has reserved is there for the pod.
    pub run: u64,
    /// The pod's own admission. If an earlier pass was assumed under it, that takes no room from the pod.
    pub admission: Option<Key>,
}

impl<'a> CapacityQuery<'a> {
    /// For a pod of the named pool that is in no run, and in no namespace that has gated pods or stalls of its own.
    pub fn new(config: &'a Snapshot, name: &'a str, pool: &'a Pool, shape: Arc<Shape>, listed: &'a [&'a str]) -> Self {
        Self {
            shape,
            unmodelled: Unmodelled::default(),
            namespace: "",
            label: name.into(),
            choices: config.metric_label(name),
            pool,
            listed,
            neutral_resources: &config.neutral_resources,
            run: 0,
            admission: None,
        }
    }
}
