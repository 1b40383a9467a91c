//! One round over the fences: read, plan, write the Leases, create the new fences, delete the old ones.
//!
//! Each write is safe to be the last. Another replica, or the next round, carries on from what is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{info, warn};

use super::FREEZE;
use super::calls::{Calls, Stored};
use crate::config::Snapshot;
use crate::live::Cluster;
use crate::pins::fences::{self, FencePod, State};
use crate::pins::hosts::Hosts;
use crate::pins::lifts::{self, Lifted, Step};
use crate::pins::{BadNews, Ledger, manifest};
use crate::sources::cluster::Error;
use crate::view::{Event, Kind};

/// Between rounds, if no lift is due.
const INTERVAL: Duration = Duration::from_millis(1_900);
/// A fence that was planned longer ago may lack a lift that another replica has made since.
const PLAN_LASTS: Duration = Duration::from_secs(10);
/// How often one round checks the nodes of its plan with the API server, and plans again.
const MAX_NODE_CHECKS: usize = 3;
const REPEAT_WARNING_AFTER: Duration = Duration::from_secs(60);

pub struct Keeper<'c> {
    calls: Calls,
    cluster: &'c Cluster,
    stored: Stored,
    next_round: Instant,
    /// This replica took the fences away because it could not write the Lease, and makes none until it has.
    owes_a_write: bool,
    /// The last round took so long to read that the view may have fallen behind.
    was_frozen: bool,
    warned: Vec<(&'static str, Instant)>,
}

impl<'c> Keeper<'c> {
    pub fn new(calls: Calls, cluster: &'c Cluster) -> Self {
        let (stored, next_round) = (Stored::default(), Instant::now());
        Self { calls, cluster, stored, next_round, owes_a_write: false, was_frozen: false, warned: Vec::new() }
    }

    /// As last read or written.
    pub fn ledger(&self) -> &Ledger {
        &self.stored.ledger
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_round
    }

    /// A blind replica can lift no pin. It deletes the fences that no other replica keeps current.
    pub async fn round_while_blind(&mut self, config: &Snapshot) {
        self.cluster.pins.fences.store(None);
        if !self.is_due() {
            return;
        }
        self.next_round = Instant::now() + INTERVAL;
        let Some(pods) = self.list().await else { return };
        let now = Timestamp::now();
        self.delete(pods.iter().filter(|pod| pod.is_abandoned(now) || fences::are_paused(config, now))).await;
    }

    pub async fn round(&mut self, config: &Snapshot, bad_news: &mut BadNews) {
        let began = Instant::now();
        self.next_round = began + INTERVAL;
        // The pods first: none of them is then newer than the ledger.
        let mut listed = self.list().await;
        let hosts = Hosts::of(&self.cluster.view());
        let is_paused = fences::are_paused(config, Timestamp::now());
        if is_paused {
            self.cluster.pins.fences.store(None);
            // Before anything else can fail. The round goes on, so that the pins stay lifted after the pause.
            self.delete(&listed.replace(Vec::new()).unwrap_or_default()).await;
        } else {
            self.publish(&hosts, listed.as_deref().unwrap_or_default());
        }
        let Some(pods) = listed else { return };

        let read = self.calls.read_ledger().await;
        let can_read = read.is_ok();
        match read {
            Ok(stored) => self.stored = stored,
            Err(error) => self.warn("cannot read the Lease `fences`", &error),
        }
        // Only once, or a slow API server would stop every lift.
        self.was_frozen = began.elapsed() > FREEZE && !self.was_frozen;
        if self.was_frozen {
            return;
        }
        let now = Timestamp::now();
        let Some(waiting) = self.cluster.pods_held_to_zones(now) else { return };
        let step = lifts::step(config, &self.cluster.view, &waiting, &self.stored.ledger, bad_news, now);
        if !can_read {
            let is_lift_due = !step.lifted.is_empty();
            return self.delete(pods.iter().filter(|pod| is_lift_due || pod.is_abandoned(now))).await;
        }
        let Step { ledger, lifted, .. } = self.write_homes(step).await;
        let ledger = if is_paused {
            Ledger { fences: BTreeMap::new(), ..ledger }
        } else {
            self.place_fences(&ledger, hosts, &pods).await
        };

        if ledger != self.stored.ledger || self.owes_a_write {
            match self.calls.write_ledger(&self.stored, ledger).await {
                Ok(Some(stored)) => (self.stored, self.owes_a_write) = (stored, false),
                // Another replica was first. The next pass starts from what that one wrote.
                Ok(None) => {
                    self.next_round = Instant::now();
                    return self.delete(fences::outdated(&self.stored.ledger, &pods)).await;
                }
                Err(error) if lifted.is_empty() => {
                    self.warn("cannot write the Lease `fences`", &error);
                    let outdated = fences::outdated(&self.stored.ledger, &pods);
                    let is_outdated = |pod: &FencePod| outdated.iter().any(|old| old.uid == pod.uid);
                    return self.delete(pods.iter().filter(|pod| is_outdated(pod) || pod.is_abandoned(now))).await;
                }
                Err(error) => {
                    self.warn("cannot write the Lease `fences` while a lift is due, so the fences are deleted", &error);
                    self.owes_a_write = true;
                    return self.delete(&pods).await;
                }
            }
            lifted.iter().for_each(|lifted| self.announce(lifted));
        }
        if began.elapsed() < PLAN_LASTS {
            self.create_missing(&pods).await;
        }
        // Even if no new fence could be made: an old one may keep out pods whose pin has been lifted.
        self.delete(fences::outdated(&self.stored.ledger, &pods)).await;
    }

    /// Adds each gang's next zone to its Lease. A gang whose Lease has changed meanwhile is planned again next time.
    async fn write_homes(&mut self, mut step: Step) -> Step {
        let writes = step.lifted.iter().filter_map(|lifted| Some((lifted.cohort.clone(), lifted.home.as_ref()?)));
        let results =
            join_all(writes.map(async |(cohort, home)| (cohort, home.run, self.calls.write_home(home).await))).await;
        for (cohort, run, result) in results {
            match result {
                Ok((was_written, lease)) => {
                    let mut view = self.cluster.view();
                    if !lease.as_ref().is_some_and(|lease| view.leases.has_newer_than(lease)) {
                        view.apply(lease.map_or(Event::Gone(Kind::Lease, run), Event::Lease), Timestamp::now());
                    }
                    if !was_written && step.ledger.lifts.remove(&cohort).is_some() {
                        step.lifted.retain(|lifted| lifted.cohort != cohort);
                        step.ledger
                            .lifts
                            .extend(self.stored.ledger.lifts.get(&cohort).map(|lift| (cohort, lift.clone())));
                    }
                }
                // The gang is let in all the same. Its later pods only have to wait for the old home first.
                Err(error) => self.warn("cannot add a zone to a gang's Lease", &error),
            }
        }
        step
    }

    /// A fence is put on a node, or taken off one, only on the API server's word. Otherwise two replicas whose views
    /// differ would move it back and forth.
    async fn place_fences(&mut self, ledger: &Ledger, mut hosts: Hosts, pods: &[FencePod]) -> Ledger {
        let nodes = |ledger: &Ledger| {
            BTreeSet::from_iter(ledger.fences.values().filter_map(|fence| Some(fence.host.as_ref()?.name.clone())))
        };
        let (before, mut checked) = (nodes(ledger), BTreeSet::new());
        let mut planned = fences::step(ledger, &hosts, pods, Timestamp::now());
        for _ in 0..MAX_NODE_CHECKS {
            let changed = &(&before ^ &nodes(&planned)) - &checked;
            if changed.is_empty() {
                break;
            }
            for (name, found) in join_all(changed.iter().map(async |name| (name, self.calls.node(name).await))).await {
                match found {
                    Ok(node) => hosts.correct(name, node, Timestamp::now().as_second()),
                    Err(error) => self.warn("cannot check a fence's node", &error),
                }
            }
            checked.extend(changed);
            planned = fences::step(ledger, &hosts, pods, Timestamp::now());
        }
        planned
    }

    async fn create_missing(&mut self, pods: &[FencePod]) {
        let ledger = &self.stored.ledger;
        let zones = fences::missing(ledger, pods, Timestamp::now());
        if zones.is_empty() {
            return;
        }
        let template = match self.calls.template().await {
            Ok(template) => template,
            Err(error) => return self.warn("cannot read the PodTemplate of the fences", &error),
        };
        let new = Vec::from_iter(zones.iter().filter_map(|zone| manifest::pod(&template, ledger, zone)));
        for error in join_all(new.iter().map(|pod| self.calls.create(pod))).await.into_iter().filter_map(Result::err) {
            self.warn("cannot create a fence, so pins do not keep pods out of its zone", &error);
        }
    }

    async fn list(&mut self) -> Option<Vec<FencePod>> {
        self.calls.list_fences().await.inspect_err(|error| self.warn("cannot list the fences", error)).ok()
    }

    async fn delete<'p>(&mut self, pods: impl IntoIterator<Item = &'p FencePod>) {
        let deletions = Vec::from_iter(pods.into_iter().map(|pod| self.calls.delete(pod)));
        for error in join_all(deletions).await.into_iter().filter_map(Result::err) {
            self.warn("cannot delete a fence", &error);
        }
    }

    fn publish(&self, hosts: &Hosts, pods: &[FencePod]) {
        let made = |zone: &str| {
            let standing = pods.iter().filter(|pod| pod.zone == zone && pod.state == State::Standing);
            standing.map(|pod| pod.generation / 1000).min()
        };
        self.cluster
            .pins
            .fences
            .store(Some(Arc::new(hosts.by_zone().into_keys().map(|zone| (zone.into(), made(zone))).collect())));
    }

    fn announce(&self, Lifted { cohort, namespace, pods, lift, .. }: &Lifted) {
        self.cluster.pins.count_lift(lift.cause);
        let into = lift.into.as_ref().and_then(|zones| zones.last()).map_or("*", String::as_str);
        let cause = <&str>::from(lift.cause);
        info!(namespace = &**namespace, cohort, pods, zone = lift.from, into, cause, "a pin is lifted");
    }

    fn warn(&mut self, what: &'static str, error: &Error) {
        self.cluster.pins.errors.inc();
        self.warned.retain(|(_, at)| at.elapsed() < REPEAT_WARNING_AFTER);
        if !self.warned.iter().any(|(said, _)| *said == what) {
            warn!(%error, "{what}");
            self.warned.push((what, Instant::now()));
        }
    }
}
