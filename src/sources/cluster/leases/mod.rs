//! The calls by which replicas agree on a run's home.

mod sweep;
#[cfg(test)]
mod tests;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::PostParams;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::Error;
use super::bucket::{Bucket, SharedBucket};
use crate::live::{Cluster, LeaseOutcome, Live, clock};
use crate::placement::LeaseRequest;
use crate::view::{Event, HomeLease, Kind, Leases};

/// Callers are not authenticated, and each Lease is an object in etcd.
const MAX_LEASES: usize = 5_000;
const MAX_LEASES_PER_NAMESPACE: usize = 500;
const WRITES_PER_SECOND: f64 = 50.0;
const READS_PER_SECOND: f64 = 200.0;
/// After this many failures in a row no review waits for a call, for a while.
const FAILURES_BEFORE_PAUSE: u32 = 3;
const PAUSE: Duration = Duration::from_secs(2);
/// A run's pods come together, and only the first should call. Runs that share a lock wait for each other's call.
const LOCKS: usize = 256;
/// A pod that got no Lease has gone to the run's hash. Until the watch shows it there, no other home may be written.
const FALLBACK_LASTS: Duration = Duration::from_secs(2);

/// The run whose write last came to nothing, and when.
type Fallback = Option<(u64, Instant)>;

pub struct Homes {
    api: Api<Lease>,
    live: Arc<Live>,
    locks: [tokio::sync::Mutex<Fallback>; LOCKS],
    limits: Mutex<Limits>,
}

struct Limits {
    writes: SharedBucket,
    reads: Bucket,
    failures: u32,
    paused_until: Instant,
}

impl Homes {
    pub fn new(api: Api<Lease>, live: Arc<Live>) -> Self {
        let (writes, reads) = (SharedBucket::new(WRITES_PER_SECOND), Bucket::new(READS_PER_SECOND));
        let limits = Mutex::new(Limits { writes, reads, failures: 0, paused_until: Instant::now() });
        Self { api, live, locks: std::array::from_fn(|_| tokio::sync::Mutex::default()), limits }
    }

    /// Brings the view's copy of a run's Lease up to date, with the proposed home if no other replica was first.
    /// Returns whether deciding again will find more than before.
    pub async fn sync_home(&self, request: LeaseRequest, namespace: &str, deadline: Instant) -> bool {
        let Some(cluster) = &self.live.cluster else { return false };
        let LeaseRequest { run, homes_seen, .. } = request;
        let has_news = || cluster.view().leases.homes(run).len() != homes_seen;
        if Instant::now() < self.limits.lock().paused_until {
            cluster.count_lease_call(LeaseOutcome::Paused);
            return has_news();
        }
        let Ok(mut fallback) = timeout_at(deadline, self.locks[run as usize % LOCKS].lock()).await else {
            cluster.count_lease_call(LeaseOutcome::Timeout);
            return has_news();
        };
        let held = cluster.view().leases.get(run).cloned();
        if held.as_ref().map_or(0, |lease| lease.homes.len()) != homes_seen {
            return true;
        }
        let has_fallen_back = fallback.is_some_and(|(other, at)| other == run && at.elapsed() < FALLBACK_LASTS);
        let proposed = request.proposal(held.as_ref(), namespace).filter(|_| !has_fallen_back);

        let exchange = Exchange { homes: self, cluster, run, held: held.as_ref(), deadline };
        let result = match &proposed {
            Some(lease) => exchange.write(lease).await,
            None => exchange.read().await,
        };
        self.count_failure(result.is_err(), has_fallen_back);
        let decide_again = result.inspect_err(|error| failed(cluster, error)).unwrap_or(false) || has_news();
        if proposed.is_some() && !decide_again {
            *fallback = Some((run, Instant::now()));
        }
        decide_again
    }

    fn count_failure(&self, has_failed: bool, has_fallen_back: bool) {
        let mut limits = self.limits.lock();
        // The pods that queued behind one slow call have little time left, and are no further failures.
        limits.failures = if has_failed { limits.failures.saturating_add((!has_fallen_back).into()) } else { 0 };
        if limits.failures >= FAILURES_BEFORE_PAUSE {
            limits.paused_until = Instant::now() + PAUSE;
        }
    }
}

/// One review's calls about one Lease. Each returns whether to decide again.
struct Exchange<'a> {
    homes: &'a Homes,
    cluster: &'a Cluster,
    run: u64,
    /// What the view held before the first call.
    held: Option<&'a HomeLease>,
    deadline: Instant,
}

impl Exchange<'_> {
    async fn write(&self, lease: &HomeLease) -> Result<bool, Error> {
        let Homes { api, limits, .. } = self.homes;
        let is_full = self.held.is_none() && !has_room(&self.cluster.view().leases, &lease.namespace);
        if is_full || !limits.lock().writes.take(&lease.namespace) {
            self.cluster.count_lease_call(LeaseOutcome::Capped);
            // Another replica may have had room to write it.
            return self.read().await;
        }
        let (name, params, object) = (HomeLease::name_of(self.run), PostParams::default(), lease.to_object());
        let (written, outcome) = match lease.version {
            Some(_) => (self.in_time(api.replace(&name, &params, &object)).await, LeaseOutcome::Updated),
            None => (self.in_time(api.create(&params, &object)).await, LeaseOutcome::Created),
        };
        match written {
            Ok(stored) => {
                self.cluster.count_lease_call(outcome);
                Ok(self.keep(HomeLease::read(&stored.metadata)))
            }
            Err(error) if matches!(error.code(), Some(404 | 409)) => {
                self.cluster.count_lease_call(LeaseOutcome::Conflict);
                self.fetch(true).await
            }
            // If it was stored, the run's later pods will follow the Lease. If not, they will follow this pod.
            // So they stay together in both cases only if this pod takes the home that it proposed.
            Err(error) if may_be_stored(&error) => {
                self.keep(Some(lease.clone()));
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    async fn read(&self) -> Result<bool, Error> {
        self.fetch(false).await
    }

    async fn fetch(&self, is_after_conflict: bool) -> Result<bool, Error> {
        if !self.homes.limits.lock().reads.take() {
            self.cluster.count_lease_call(LeaseOutcome::Capped);
            return Ok(false);
        }
        let stored = self.in_time(self.homes.api.get_opt(&HomeLease::name_of(self.run))).await?;
        self.cluster.count_lease_call(if stored.is_some() { LeaseOutcome::Read } else { LeaseOutcome::Absent });
        let is_held = self.keep(stored.as_ref().and_then(|stored| HomeLease::read(&stored.metadata)));
        // Deleted since the conflict: the next attempt creates it.
        Ok(is_held || is_after_conflict && stored.is_none())
    }

    async fn in_time<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        Ok(timeout_at(self.deadline, request).await.map_err(|_| Error::Timeout)??)
    }

    fn keep(&self, answer: Option<HomeLease>) -> bool {
        keep(self.cluster, self.run, self.held, answer)
    }
}

fn has_room(leases: &Leases, namespace: &str) -> bool {
    let of_namespace = leases.iter().filter(|lease| &*lease.namespace == namespace);
    leases.iter().len() < MAX_LEASES && of_namespace.count() < MAX_LEASES_PER_NAMESPACE
}

/// Whether a write that failed so may have been stored all the same.
fn may_be_stored(error: &Error) -> bool {
    match error {
        Error::Refused(status) => matches!(status.code, 500 | 502 | 504),
        Error::Call(cause) => {
            let mut causes = std::iter::successors(cause.source(), |&cause| cause.source());
            !causes.any(|cause| cause.downcast_ref::<legacy::Error>().is_some_and(legacy::Error::is_connect))
        }
        _ => true,
    }
}

/// Tells the view a call's answer, and returns whether the view then has a Lease for the run.
///
/// If the view no longer holds what it did `before` the call, the watch has spoken since. The answer may be older than
/// that, and the watch would never correct it. So it is dropped: if it is newer, the watch will bring it too.
fn keep(cluster: &Cluster, run: u64, before: Option<&HomeLease>, answer: Option<HomeLease>) -> bool {
    let mut view = cluster.view();
    if view.leases.get(run) == before {
        view.apply(answer.map_or(Event::Gone(Kind::Lease, run), Event::Lease), clock::now());
    }
    view.leases.get(run).is_some()
}

fn failed(cluster: &Cluster, error: &Error) {
    warn!(%error, "a call about a run's Lease failed");
    cluster.count_lease_call(match error {
        Error::Timeout => LeaseOutcome::Timeout,
        _ if error.is_forbidden() => LeaseOutcome::Forbidden,
        _ => LeaseOutcome::Failed,
    });
}
