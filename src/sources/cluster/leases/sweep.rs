//! The removal of Leases whose runs have ended. Every replica does it, and one is first.

use std::collections::HashMap;
use std::time::Duration;

use kube::api::{DeleteParams, Preconditions};
use tokio::time::{Instant, sleep};

use super::{Homes, MAX_LEASES, MAX_LEASES_PER_NAMESPACE, WRITES_PER_SECOND, failed, keep};
use crate::live::{Cluster, LeaseOutcome, clock};
use crate::sources::cluster::{Error, call};
use crate::view::{HomeLease, Kind, View};

/// Above four fifths of a cap, finished runs lose their Leases early, so that new runs find room.
const CROWDED: usize = MAX_LEASES / 5 * 4;
const CROWDED_NAMESPACE: usize = MAX_LEASES_PER_NAMESPACE / 5 * 4;
/// Even then: a new Lease comes before its first pod, and a run may be between two pods.
const SHORTEST_RETENTION: Duration = Duration::from_secs(10);
/// A Lease whose run has never shown a pod was written for one that was refused, or for a caller that made none.
const UNPROVEN_RETENTION: Duration = Duration::from_secs(30);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
const AFTER_FAILURE: Duration = Duration::from_secs(10);
/// The view is looked at again after this many.
const DELETIONS_PER_ROUND: usize = 40;

impl Homes {
    /// Deletes each Lease whose run has had no unfinished pod for `retention`, and sooner near a cap.
    pub async fn sweep(&self, retention: Duration) {
        let Some(cluster) = &self.live.cluster else { return };
        let mut idle_since = HashMap::new();
        loop {
            let due = {
                let (mut view, now) = (cluster.view(), Instant::now());
                view.advance(clock::now());
                // None is idle while the view is blind, so that the time starts over when it sees again.
                let idle = view.leases.iter().filter(|lease| is_idle(&view, lease.run));
                idle_since =
                    idle.map(|lease| (lease.run, idle_since.get(&lease.run).copied().unwrap_or(now))).collect();
                due(&view, &idle_since, retention)
            };
            for run in &due {
                if let Err(error) = self.delete(cluster, *run).await {
                    failed(cluster, &error);
                    sleep(AFTER_FAILURE).await;
                    break;
                }
                // Leaves most of the writes to reviews.
                sleep(Duration::from_secs_f64(2.5 / WRITES_PER_SECOND)).await;
            }
            if due.len() < DELETIONS_PER_ROUND {
                sleep((retention / 10).min(LONGEST_INTERVAL)).await;
            }
        }
    }

    async fn delete(&self, cluster: &Cluster, run: u64) -> Result<(), Error> {
        let lease = {
            let view = cluster.view();
            if is_idle(&view, run) { view.leases.get(run).cloned() } else { None }
        };
        let Some(lease) = lease else { return Ok(()) };
        if !self.limits.lock().writes.take("") {
            return Ok(());
        }
        let only_this = Preconditions { uid: lease.uid.clone(), resource_version: lease.version.clone() };
        let (name, params) = (HomeLease::name_of(run), DeleteParams::default().preconditions(only_this));
        let outcome = match call(self.api.delete(&name, &params)).await {
            Ok(_) => LeaseOutcome::Deleted,
            Err(error) if error.code() == Some(404) => LeaseOutcome::Absent,
            Err(error) if error.code() == Some(409) => LeaseOutcome::Conflict,
            Err(error) => return Err(error),
        };
        cluster.count_lease_call(outcome);
        if outcome != LeaseOutcome::Conflict {
            keep(cluster, run, Some(&lease), None);
        }
        Ok(())
    }
}

fn is_idle(view: &View, run: u64) -> bool {
    view.blindness_to_nodes_or_pods().is_none() && view.blindness_to(Kind::Lease).is_none() && !view.has_pods_of(run)
}

/// The runs whose Leases are to go next. Those that make room come first, and among them the longest idle.
fn due(view: &View, idle_since: &HashMap<u64, Instant>, retention: Duration) -> Vec<u64> {
    let (now, mut total, mut counts) = (Instant::now(), view.leases.iter().len(), HashMap::<&str, usize>::new());
    let mut idle = Vec::new();
    for lease in view.leases.iter() {
        *counts.entry(&lease.namespace).or_default() += 1;
        if let Some(since) = idle_since.get(&lease.run) {
            idle.push((now - *since, lease.run, &*lease.namespace));
        }
    }
    idle.sort_unstable_by_key(|(time, run, _)| (std::cmp::Reverse(*time), *run));
    let (mut for_room, mut expired) = (Vec::new(), Vec::new());
    for (time, run, namespace) in idle {
        let count = counts.entry(namespace).or_default();
        if (total > CROWDED || *count > CROWDED_NAMESPACE) && time >= SHORTEST_RETENTION {
            (total, *count) = (total - 1, *count - 1);
            for_room.push(run);
        } else if time >= retention || time >= UNPROVEN_RETENTION && view.leases.has_shown_no_pod(run) {
            expired.push(run);
        }
    }
    for_room.into_iter().chain(expired).take(DELETIONS_PER_ROUND).collect()
}
