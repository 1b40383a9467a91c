//! The config and the namespaces that the view's pods were read under.
//!
//! The view keeps conclusions about a pod, such as its run and its pool, and not the pod. When what they rest on
//! changes, the pods must be listed again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::config::{Namespace, Snapshot};
use crate::live::Live;
use crate::view::PodInfo;

/// A pod can overtake its new namespace. One that has not come after this long was deleted.
const WAIT_FOR_NAMESPACE: Duration = Duration::from_secs(300);

pub struct Inputs {
    config: Arc<Snapshot>,
    /// Only those with a batch pod, so that making a namespace does not cause a list. Each with when it was last known.
    namespaces: HashMap<Arc<str>, (Arc<Namespace>, Instant)>,
    has_changed: bool,
}

impl Inputs {
    pub fn new(live: &Live) -> Self {
        Self { config: Arc::clone(&live.snapshot()), namespaces: HashMap::new(), has_changed: false }
    }

    /// Takes note of what a pod was read under, so that a change is not missed if it is soon undone.
    pub fn note(&mut self, pod: &PodInfo, config: &Arc<Snapshot>, namespace: Arc<Namespace>) {
        self.note_config(config);
        if pod.batch.is_some() || pod.held_to_zone.is_some() {
            let before = self.namespaces.insert(pod.namespace.clone(), (namespace.clone(), Instant::now()));
            self.has_changed |= before.is_some_and(|(before, _)| !before.classifies_like(&namespace));
        }
    }

    /// Whether some pod might be read differently now. It says so once for each change.
    pub fn take_change(&mut self, live: &Live) -> bool {
        self.note_config(&live.snapshot());
        self.namespaces.retain(|name, (used, known_at)| {
            if let Some(current) = live.namespace(name) {
                self.has_changed |= !used.classifies_like(&current);
                (*used, *known_at) = (current, Instant::now());
            }
            known_at.elapsed() < WAIT_FOR_NAMESPACE
        });
        std::mem::take(&mut self.has_changed)
    }

    fn note_config(&mut self, config: &Arc<Snapshot>) {
        if !Arc::ptr_eq(&self.config, config) {
            self.has_changed |= !self.config.classifies_like(config);
            self.config = config.clone();
        }
    }
}
