//! The calls by which replicas agree on a run's home, and the removal of Leases whose runs have ended.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::{DeleteParams, PostParams, Preconditions};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::warn;

use super::{Error, call};
use crate::live::{Cluster, LeaseOutcome, Live};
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
    writes: Bucket,
    reads: Bucket,
    failures: u32,
    paused_until: Instant,
}

/// Holds one second's calls.
struct Bucket {
    rate: f64,
    left: f64,
    filled: Instant,
}

impl Bucket {
    fn new(rate: f64) -> Self {
        Self { rate, left: rate, filled: Instant::now() }
    }

    fn take(&mut self) -> bool {
        let since = std::mem::replace(&mut self.filled, Instant::now());
        self.left = (self.left + (self.filled - since).as_secs_f64() * self.rate).min(self.rate);
        let has_one = self.left >= 1.0;
        self.left -= f64::from(u8::from(has_one));
        has_one
    }
}

impl Homes {
    pub fn new(api: Api<Lease>, live: Arc<Live>) -> Self {
        let (writes, reads) = (Bucket::new(WRITES_PER_SECOND), Bucket::new(READS_PER_SECOND));
        let limits = Mutex::new(Limits { writes, reads, failures: 0, paused_until: Instant::now() });
        Self { api, live, locks: std::array::from_fn(|_| tokio::sync::Mutex::default()), limits }
    }

    /// Brings the view's copy of a run's Lease up to date, with the proposed home if no other replica was first.
    /// Returns whether deciding again will find more than before.
    pub async fn settle(&self, request: LeaseRequest, namespace: &str, deadline: Instant) -> bool {
        let Some(cluster) = &self.live.cluster else { return false };
        if Instant::now() < self.limits.lock().paused_until {
            cluster.count_lease_call(LeaseOutcome::Paused);
            return false;
        }
        let Ok(mut fallback) = timeout_at(deadline, self.locks[request.run as usize % LOCKS].lock()).await else {
            cluster.count_lease_call(LeaseOutcome::Timeout);
            return false;
        };
        let has_fallen_back = fallback.is_some_and(|(run, at)| run == request.run && at.elapsed() < FALLBACK_LASTS);
        let request = LeaseRequest { home: request.home.filter(|_| !has_fallen_back), ..request };
        let (run, writes) = (request.run, request.home.is_some());
        let settled =
            timeout_at(deadline, self.agree(cluster, request, namespace)).await.unwrap_or(Err(Error::Timeout));
        if writes && !matches!(settled, Ok(true)) {
            *fallback = Some((run, Instant::now()));
        }
        let mut limits = self.limits.lock();
        // The pods that queued behind one slow call have little time left, and are no further failures.
        limits.failures = if settled.is_ok() { 0 } else { limits.failures.saturating_add((!has_fallen_back).into()) };
        if limits.failures >= FAILURES_BEFORE_PAUSE {
            limits.paused_until = Instant::now() + PAUSE;
        }
        drop(limits);
        settled.inspect_err(|error| failed(cluster, error)).unwrap_or(false)
    }

    async fn agree(&self, cluster: &Cluster, request: LeaseRequest, namespace: &str) -> Result<bool, Error> {
        let LeaseRequest { run, home, homes_seen } = request;
        let (held, is_full) = {
            let leases = &cluster.view().leases;
            let held = leases.get(run).cloned();
            let is_full = home.is_some() && held.is_none() && !has_room(leases, namespace);
            (held, is_full)
        };
        if held.as_ref().map_or(0, |lease| lease.homes.len()) != homes_seen {
            return Ok(true);
        }

        let (name, mut has_news) = (HomeLease::name_of(run), false);
        if let Some(home) = home {
            if is_full || !self.limits.lock().writes.take() {
                // Another replica may have had room to write it.
                cluster.count_lease_call(LeaseOutcome::Capped);
            } else {
                let lease = HomeLease::with_home(held.as_ref(), run, namespace, home);
                let (written, outcome) = match held {
                    Some(_) => (
                        self.api.replace(&name, &PostParams::default(), &lease.to_object()).await,
                        LeaseOutcome::Updated,
                    ),
                    None => (self.api.create(&PostParams::default(), &lease.to_object()).await, LeaseOutcome::Created),
                };
                match written.map_err(Error::from) {
                    Ok(stored) => {
                        cluster.count_lease_call(outcome);
                        // The watch may already have brought a home that another replica added after ours.
                        let is_outdated =
                            |held: &HomeLease| held.uid == stored.metadata.uid && held.homes.len() > lease.homes.len();
                        let is_outdated = cluster.view().leases.get(run).is_some_and(is_outdated);
                        return Ok(is_outdated || keep(cluster, run, Some(&stored)));
                    }
                    Err(error) if matches!(error.code(), Some(404 | 409)) => {
                        cluster.count_lease_call(LeaseOutcome::Conflict)
                    }
                    Err(error) => return Err(error),
                }
                has_news = true;
            }
        }

        if !self.limits.lock().reads.take() {
            cluster.count_lease_call(LeaseOutcome::Capped);
            return Ok(false);
        }
        let stored = self.api.get_opt(&name).await?;
        cluster.count_lease_call(if stored.is_some() { LeaseOutcome::Read } else { LeaseOutcome::Absent });
        // Deleted since the conflict: the next attempt creates it.
        Ok(keep(cluster, run, stored.as_ref()) || has_news && stored.is_none())
    }

    /// Deletes each Lease whose run has had no unfinished pod for `retention`. Every replica does, and one is first.
    pub async fn sweep(&self, retention: Duration) {
        let Some(cluster) = &self.live.cluster else { return };
        let mut idle_since = HashMap::new();
        loop {
            sleep((retention / 10).min(Duration::from_secs(10))).await;
            let (now, idle) = (Instant::now(), idle_runs(cluster));
            idle_since = idle.into_iter().map(|run| (run, idle_since.get(&run).copied().unwrap_or(now))).collect();
            for (run, _) in idle_since.iter().filter(|(_, since)| now - **since >= retention) {
                if let Err(error) = self.delete(cluster, *run).await {
                    failed(cluster, &error);
                    break;
                }
                // Leaves most of the writes to reviews.
                sleep(Duration::from_secs_f64(2.5 / WRITES_PER_SECOND)).await;
            }
        }
    }

    async fn delete(&self, cluster: &Cluster, run: u64) -> Result<(), Error> {
        let lease = {
            let view = cluster.view();
            view.leases.get(run).filter(|_| view.blindness().is_none() && !view.has_pods_of(run)).cloned()
        };
        let Some(HomeLease { uid, version, .. }) = lease.filter(|_| self.limits.lock().writes.take()) else {
            return Ok(());
        };
        let only_this = DeleteParams::default().preconditions(Preconditions { uid, resource_version: version });
        let outcome = match call(self.api.delete(&HomeLease::name_of(run), &only_this)).await {
            Ok(_) => LeaseOutcome::Deleted,
            Err(error) if error.code() == Some(404) => LeaseOutcome::Absent,
            Err(error) if error.code() == Some(409) => LeaseOutcome::Conflict,
            Err(error) => return Err(error),
        };
        cluster.count_lease_call(outcome);
        if outcome != LeaseOutcome::Conflict {
            keep(cluster, run, None);
        }
        Ok(())
    }
}

fn has_room(leases: &Leases, namespace: &str) -> bool {
    let of_namespace = leases.iter().filter(|lease| &*lease.namespace == namespace);
    leases.iter().len() < MAX_LEASES && of_namespace.count() < MAX_LEASES_PER_NAMESPACE
}

/// None while the view is blind, so that the time starts over when it sees again.
fn idle_runs(cluster: &Cluster) -> Vec<u64> {
    let mut view = cluster.view();
    view.advance(Timestamp::now());
    let is_synced = view.blindness().is_none() && view.blindness_to(Kind::Lease).is_none();
    view.leases.iter().map(|lease| lease.run).filter(|run| is_synced && !view.has_pods_of(*run)).collect()
}

/// Tells the view what the API server holds, and returns whether that is a Lease of ours.
fn keep(cluster: &Cluster, run: u64, stored: Option<&Lease>) -> bool {
    let lease = stored.and_then(|stored| HomeLease::read(&stored.metadata));
    let is_ours = lease.is_some();
    cluster.view().apply(lease.map_or(Event::Gone(Kind::Lease, run), Event::Lease), Timestamp::now());
    is_ours
}

fn failed(cluster: &Cluster, error: &Error) {
    warn!(%error, "a call about a run's Lease failed");
    cluster.count_lease_call(match error {
        Error::Timeout => LeaseOutcome::Timeout,
        _ if error.is_forbidden() => LeaseOutcome::Forbidden,
        _ => LeaseOutcome::Failed,
    });
}
