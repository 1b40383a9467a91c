//! The state that the watchers keep current and the server reads. It is all that the two share.

pub mod clock;
mod cluster;
mod pins;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption, Guard};
use jiff::Timestamp;
use tracing::{info, warn};

pub use self::cluster::{Cluster, LeaseOutcome};
use crate::config::{Namespace, Problem, Snapshot, Store};
use crate::pki::Serving;

/// Shared by all the namespaces that say nothing, which are most.
static PLAIN: LazyLock<Arc<Namespace>> = LazyLock::new(Arc::default);

pub struct Live {
    /// `None` with the cluster view off.
    pub cluster: Option<Cluster>,
    snapshot: ArcSwap<Snapshot>,
    /// Apart from the snapshot, so that a namespace's change compiles nothing.
    namespaces: RwLock<HashMap<Box<str>, Arc<Namespace>>>,
    certificate: ArcSwapOption<Serving>,
    has_config: AtomicBool,
    has_namespaces: AtomicBool,
    draining: AtomicBool,
    contacts: Mutex<BTreeMap<&'static str, Instant>>,
    /// Config files that cannot be read as they stand.
    pub unreadable_files: AtomicU64,
    /// Failed attempts to load, issue or publish a certificate.
    pub certificate_errors: AtomicU64,
}

impl Default for Live {
    fn default() -> Self {
        Self {
            cluster: None,
            snapshot: ArcSwap::from_pointee(Store::default().compile()),
            namespaces: RwLock::default(),
            certificate: ArcSwapOption::empty(),
            has_config: AtomicBool::new(false),
            has_namespaces: AtomicBool::new(false),
            draining: AtomicBool::new(false),
            contacts: Mutex::default(),
            unreadable_files: AtomicU64::new(0),
            certificate_errors: AtomicU64::new(0),
        }
    }
}

/// The form in which [`Live`] holds a namespace.
pub fn share(namespace: Namespace) -> Arc<Namespace> {
    if namespace == Namespace::PLAIN { PLAIN.clone() } else { Arc::new(namespace) }
}

impl Live {
    pub fn new(cluster: Option<Cluster>) -> Self {
        Self { cluster, ..Self::default() }
    }

    pub fn snapshot(&self) -> Guard<Arc<Snapshot>> {
        self.snapshot.load()
    }

    /// Puts the store's config in force, and returns the problems that are new with it.
    pub fn publish(&self, store: &Store) -> Vec<Problem> {
        let after = Arc::new(store.compile());
        let before = self.snapshot.swap(after.clone());
        if !self.has_config.swap(true, Ordering::AcqRel) || before.revision != after.revision {
            info!(
                revision = after.revision,
                pools = after.pools().count(),
                cordons = after.cordons.len(),
                "config loaded"
            );
        }
        let new: Vec<_> = after.problems.iter().filter(|problem| !before.problems.contains(problem)).cloned().collect();
        for problem in &new {
            warn!(configmap = problem.source.name, %problem, "config is not in force as written");
        }
        new
    }

    pub fn has_config(&self) -> bool {
        self.has_config.load(Ordering::Acquire)
    }

    pub fn has_namespaces(&self) -> bool {
        self.has_namespaces.load(Ordering::Acquire)
    }

    /// For a stored pod, whose namespace is not worth a call.
    pub fn namespace_or_plain(&self, name: &str) -> Arc<Namespace> {
        self.namespace(name).unwrap_or_else(|| PLAIN.clone())
    }

    pub fn namespace(&self, name: &str) -> Option<Arc<Namespace>> {
        self.namespaces.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    pub fn edit_namespaces<T>(&self, edit: impl FnOnce(&mut HashMap<Box<str>, Arc<Namespace>>) -> T) -> T {
        edit(&mut self.namespaces.write().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn replace_namespaces(&self, all: impl IntoIterator<Item = (Box<str>, Arc<Namespace>)>) {
        let all = all.into_iter().collect();
        drop(self.edit_namespaces(|held| std::mem::replace(held, all)));
        self.has_namespaces.store(true, Ordering::Release);
    }

    pub fn certificate(&self) -> Option<Arc<Serving>> {
        self.certificate.load_full()
    }

    pub fn set_certificate(&self, serving: Serving) {
        info!(expires = %serving.not_after, "certificate loaded");
        self.certificate.store(Some(Arc::new(serving)));
    }

    /// Notes that the API server has just answered this watch.
    pub fn touch(&self, watch: &'static str) {
        self.contacts.lock().unwrap_or_else(PoisonError::into_inner).insert(watch, Instant::now());
    }

    /// For a kind that the cluster lacks, whose watch is not stale for being silent.
    pub fn forget_watch(&self, watch: &'static str) {
        self.contacts.lock().unwrap_or_else(PoisonError::into_inner).remove(watch);
    }

    /// How long ago each watch last heard from the API server.
    pub fn staleness(&self) -> Vec<(&'static str, Duration)> {
        let contacts = self.contacts.lock().unwrap_or_else(PoisonError::into_inner);
        contacts.iter().map(|(watch, at)| (*watch, at.elapsed())).collect()
    }

    pub fn start_draining(&self) {
        self.draining.store(true, Ordering::Release);
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Acquire)
    }

    /// Why the process should get no traffic, if so. An API outage is no reason: the last config still serves.
    pub fn why_not_ready(&self, now: Timestamp) -> Option<&'static str> {
        let certificate = self.certificate();
        let reasons = [
            (self.is_draining(), "shutting down"),
            (certificate.is_none(), "no certificate yet"),
            (
                certificate.is_some_and(|serving| !serving.is_valid_at(now)),
                "the certificate is expired or not yet valid",
            ),
            (!self.has_config(), "the config has not been read yet"),
            (!self.has_namespaces(), "the namespaces have not been read yet"),
            (self.cluster.as_ref().is_some_and(Cluster::is_worth_waiting_for), "the cluster view is not synced yet"),
        ];
        reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::pki::Issued;

    #[test]
    fn is_ready_only_with_a_valid_certificate_and_the_first_config() {
        let (live, now, day) = (Live::default(), Timestamp::now(), SignedDuration::from_hours(24));
        assert_eq!(live.why_not_ready(now), Some("no certificate yet"));
        live.set_certificate(Issued::new(&["a".into()], now, day).unwrap().serving().unwrap());
        assert_eq!(live.why_not_ready(now), Some("the config has not been read yet"));
        live.publish(&Store::default());
        live.replace_namespaces([]);
        assert_eq!(live.why_not_ready(now), None);
        assert!(live.why_not_ready(now + day * 2).unwrap().contains("expired"));
        live.start_draining();
        assert_eq!(live.why_not_ready(now), Some("shutting down"));
    }
}
