//! The reconciler of the ledger and the fences: look, make one plan, carry it out.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{info, warn};

use super::api::{Calls, Stored};
use crate::config::Snapshot;
use crate::live::Cluster;
use crate::pins::fences::{self, FencePod, State};
use crate::pins::hosts::Hosts;
use crate::pins::manifest::{self, Role, Template};
use crate::pins::{Fences, Lifted, Memory, Plan, Survey, plan};
use crate::sources::cluster::Error;
use crate::view::{Event, Fencing, Kind, Ledger};

/// How long a look at the fences and the ledger serves, if this replica changes neither.
const LOOK_LASTS: Duration = Duration::from_millis(1_900);
/// The same for the template, the version and the right to delete.
const SET_UP_LASTS: Duration = Duration::from_secs(10);
/// A look that takes this long may mean that the process was frozen. The view then seems current and is not, until the
/// watches have brought what it missed or have failed.
pub const FREEZE: Duration = Duration::from_secs(5);
/// A fence that was planned longer ago may lack a lift that another replica has made since.
const PLAN_LASTS: Duration = Duration::from_secs(10);
/// How often one look checks the fences' nodes with the API server.
const MAX_NODE_CHECKS: usize = 3;
const REPEAT_WARNING_AFTER: Duration = Duration::from_secs(60);
/// The versions whose scheduler may not try a pod again when a fence goes.
const SLEEPY_VERSIONS: std::ops::RangeInclusive<u32> = 32..=35;

pub struct Keeper<'c, C> {
    calls: C,
    cluster: &'c Cluster,
    /// `None` with pins off.
    fence_namespace: Option<Arc<str>>,
    look: Option<Look>,
    set_up: Option<SetUp>,
    stored: Stored,
    memory: Memory,
    /// This replica took the fences away because it could not write the Lease, and makes none until it has.
    owes_a_write: bool,
    /// A fence has gone, and the scheduler has not been woken since.
    owes_a_wake_up: bool,
    /// In the last plan that was carried out, a call to create or delete a fence failed.
    has_failed: bool,
    was_frozen: bool,
    warned: Vec<(&'static str, Instant)>,
}

/// What the API server said at one time.
struct Look {
    at: Instant,
    /// `None` if they could not be listed, or with pins off.
    fences: Option<(Vec<FencePod>, Hosts)>,
    has_read_ledger: bool,
}

struct SetUp {
    at: Instant,
    /// `None` if it cannot be read, or if no fence could be deleted again.
    template: Option<Template>,
    must_wake: bool,
}

impl<'c, C: Calls> Keeper<'c, C> {
    pub fn new(calls: C, cluster: &'c Cluster, fence_namespace: Option<Arc<str>>) -> Self {
        let (look, set_up, stored, memory, warned) = Default::default();
        let [owes_a_write, owes_a_wake_up, has_failed, was_frozen] = [false; 4];
        Self {
            calls,
            cluster,
            fence_namespace,
            look,
            set_up,
            stored,
            memory,
            owes_a_write,
            owes_a_wake_up,
            has_failed,
            was_frozen,
            warned,
        }
    }

    /// `config` is `None` until it has been read. Returns the zones whose stall this replica has just written.
    pub async fn reconcile(&mut self, config: Option<&Snapshot>, now: impl Fn() -> Timestamp) -> Vec<String> {
        let look = match self.look.take().filter(|look| look.at.elapsed() < LOOK_LASTS) {
            Some(look) => look,
            None => self.take_a_look(now()).await,
        };
        // Only once, or a slow API server would stop every lift.
        self.was_frozen = look.at.elapsed() > FREEZE && !self.was_frozen;
        let (before, now) = (self.stored.ledger.clone(), now());
        let is_current = match config.filter(|_| !self.was_frozen && self.cluster.is_ready_for_survey(now)) {
            Some(config) => {
                let survey = Survey::take(config, || self.cluster.view(), now);
                let fences = look.fences.as_ref().map(|(pods, hosts)| Fences { pods, hosts });
                self.publish(fences.filter(|_| !fences::are_paused(config, now)));
                // Without a list, a plan would take the fences for gone.
                let plan = (fences.is_some() == self.fence_namespace.is_some())
                    .then(|| plan(config, &survey, &before, fences, &self.memory));
                match plan {
                    Some(plan) => self.carry_out(plan, &look, now).await,
                    None => true,
                }
            }
            // A blind replica can lift no pin. It deletes the fences that no other replica keeps current.
            None => {
                self.publish(None);
                let is_paused = config.is_some_and(|config| fences::are_paused(config, now));
                let pods = look.pods().iter().filter(|pod| is_paused || pod.is_abandoned(now));
                !self.delete(pods, true).await
            }
        };
        self.wake(now).await;
        self.tell_the_view(&look);
        self.look = is_current.then_some(look);
        let stalled = |ledger: &Ledger| {
            BTreeSet::from_iter(ledger.stalls.in_force(now.as_second()).into_keys().map(String::from))
        };
        (&stalled(&self.stored.ledger) - &stalled(&before)).into_iter().collect()
    }

    async fn take_a_look(&mut self, now: Timestamp) -> Look {
        let (at, mut pods) = (Instant::now(), None);
        // The pods first: none of them is then newer than the ledger.
        if self.fence_namespace.is_some() {
            if self.set_up.as_ref().is_none_or(|own| own.template.is_none() || own.at.elapsed() >= SET_UP_LASTS) {
                self.set_up = Some(self.read_set_up().await);
            }
            let listed = self.calls.list_fences().await;
            pods = self.or_warn("cannot list the fences", listed);
        }
        let read = self.calls.read_ledger().await;
        let read = self.or_warn("cannot read the Lease `fences`", read);
        let has_read_ledger = read.map(|stored| self.store(stored)).is_some();
        let fences = match pods {
            Some(pods) => Some(self.with_hosts(pods, now).await),
            None => None,
        };
        Look { at, fences, has_read_ledger }
    }

    async fn read_set_up(&mut self) -> SetUp {
        // RBAC refuses before the API server finds that there is no such pod.
        let (template, deleted, version) = tokio::join!(
            self.calls.template(),
            self.calls.delete("zonespread-probe", None),
            self.calls.minor_version()
        );
        let may_delete = self.or_warn("cannot delete fences, so no pod is pinned", deleted).is_some();
        let template = self.or_warn("cannot read the PodTemplate of the fences, so no pod is pinned", template);
        let must_wake = version.ok().flatten().is_none_or(|minor| SLEEPY_VERSIONS.contains(&minor));
        SetUp { at: Instant::now(), template: template.filter(|_| may_delete), must_wake }
    }

    /// A fence is put on a node, or taken off one, only on the API server's word. Otherwise two replicas whose views
    /// differ would move it back and forth.
    async fn with_hosts(&mut self, pods: Vec<FencePod>, now: Timestamp) -> (Vec<FencePod>, Hosts) {
        let (hosts, mut checked) = (Hosts::of(&self.cluster.view()), BTreeSet::new());
        let mut hosts = match self.template() {
            Some(template) => hosts.for_template(template),
            None => hosts,
        };
        let can_see = self.cluster.view().blindness_to_nodes_or_pods().is_none();
        for _ in (0..MAX_NODE_CHECKS).filter(|_| can_see) {
            let changing = &fences::changing_hosts(&self.stored.ledger, &hosts, &pods, now) - &checked;
            if changing.is_empty() {
                break;
            }
            for (name, found) in join_all(changing.iter().map(async |name| (name, self.calls.node(name).await))).await {
                if let Some(node) = self.or_warn("cannot check a fence's node", found) {
                    hosts.correct(name, node, now.as_second());
                }
            }
            checked.extend(changing);
        }
        (pods, hosts)
    }

    /// The gangs' Leases, then the ledger, then the new fences, then the old ones. Returns whether the look still holds.
    async fn carry_out(&mut self, plan: Plan, look: &Look, now: Timestamp) -> bool {
        let Plan { ledger, lifted, missing, outdated, frees_pods, has_sleepers, memory } = plan;
        let must_write = ledger != *self.stored.ledger || self.owes_a_write || !look.has_read_ledger;
        let is_stored = if !must_write {
            Some(true)
        } else if !look.has_read_ledger {
            None
        } else if self.write_homes(&lifted, now).await {
            self.write_ledger(ledger).await
        } else {
            Some(false)
        };
        // A pod that was counted in a ledger which was not stored must count again.
        self.memory = if is_stored == Some(true) { memory } else { memory.with_evidence_of(&self.memory) };
        match is_stored {
            Some(true) => {
                lifted.iter().for_each(|lifted| self.announce(lifted));
                self.has_failed = false;
                for role in Role::BOTH {
                    let zones = missing.iter().filter(|(own, _)| *own == role && look.at.elapsed() < PLAN_LASTS);
                    self.create(role, zones.map(|(_, zone)| zone.as_str())).await;
                    // Even if no new fence could be made: an old one may keep out pods whose pin has been lifted.
                    self.delete(outdated.iter().filter(|pod| pod.role == role), has_sleepers).await;
                }
                !must_write && missing.is_empty() && outdated.is_empty()
            }
            // Another replica was first. The next plan starts from what that one wrote.
            Some(false) => {
                self.delete(&fences::outdated(&self.stored.ledger, look.pods()), has_sleepers).await;
                false
            }
            // Every failure must end in "no fence".
            None => {
                self.owes_a_write |= frees_pods;
                let outdated =
                    if look.has_read_ledger { fences::outdated(&self.stored.ledger, look.pods()) } else { Vec::new() };
                let must_go = |pod: &&FencePod| {
                    frees_pods || pod.is_abandoned(now) || outdated.iter().any(|own| own.uid == pod.uid)
                };
                !self.delete(look.pods().iter().filter(must_go), has_sleepers).await
            }
        }
    }

    /// Adds each gang's next zone to its Lease. False if one had changed meanwhile, so that the plan is void.
    async fn write_homes(&mut self, lifted: &[Lifted], now: Timestamp) -> bool {
        let homes = lifted.iter().filter_map(|lifted| lifted.home.as_ref());
        let mut holds = true;
        for (run, result) in join_all(homes.map(async |home| (home.run, self.calls.write_home(home).await))).await {
            // The gang is let in all the same. Its later pods only have to wait for the old home first.
            let Some((was_written, lease)) = self.or_warn("cannot add a zone to a gang's Lease", result) else {
                continue;
            };
            let mut view = self.cluster.view();
            if !lease.as_ref().is_some_and(|lease| view.leases.has_newer_than(lease)) {
                view.apply(lease.map_or(Event::Gone(Kind::Lease, run), Event::Lease), now);
            }
            holds &= was_written;
        }
        holds
    }

    /// False if another replica was first, and `None` if the call failed.
    async fn write_ledger(&mut self, ledger: Ledger) -> Option<bool> {
        let written = self.calls.write_ledger(&self.stored, ledger).await;
        let stored =
            self.or_warn("cannot write the Lease `fences`, so the fences are deleted when a lift is due", written)?;
        self.owes_a_write &= stored.is_none();
        Some(stored.map(|stored| self.store(stored)).is_some())
    }

    async fn create(&mut self, role: Role, zones: impl Iterator<Item = &str>) {
        let Some(template) = self.template() else { return };
        let new = Vec::from_iter(zones.filter_map(|zone| manifest::pod(template, &self.stored.ledger, role, zone)));
        for result in join_all(new.iter().map(|pod| self.calls.create(pod))).await {
            self.has_failed |= self.or_warn("cannot create a fence, so no pod is pinned", result).is_none();
        }
    }

    /// Returns whether any has gone.
    async fn delete<'p>(&mut self, pods: impl IntoIterator<Item = &'p FencePod>, has_sleepers: bool) -> bool {
        let deletions = pods.into_iter().map(async |pod| (pod, self.calls.delete(&pod.name, Some(&pod.uid)).await));
        let (deletions, mut has_deleted) = (Vec::from_iter(deletions), false);
        for (pod, result) in join_all(deletions).await {
            let is_gone = self.or_warn("cannot delete a fence, so no pod is pinned", result).is_some();
            self.has_failed |= !is_gone;
            self.owes_a_wake_up |= is_gone && has_sleepers && !pod.zone.is_empty();
            has_deleted |= is_gone;
        }
        has_deleted
    }

    /// The scheduler tries a pod again when a pod goes that its wake term matches.
    async fn wake(&mut self, now: Timestamp) {
        self.owes_a_wake_up &= self.set_up.as_ref().is_some_and(|own| own.must_wake);
        let Some(template) = self.template().filter(|_| self.owes_a_wake_up) else { return };
        let name = format!("wake-{}", now.as_microsecond());
        let created = self.calls.create(&manifest::wake_pod(template, &name)).await;
        // Also after a failure, which may have stored it.
        let deleted = self.calls.delete(&name, None).await;
        self.owes_a_wake_up = self.or_warn("cannot wake the scheduler", created.and(deleted)).is_none();
    }

    fn template(&self) -> Option<&Template> {
        self.set_up.as_ref()?.template.as_ref()
    }

    fn store(&mut self, stored: Stored) {
        self.cluster.view().set_ledger(stored.ledger.clone());
        self.stored = stored;
    }

    fn tell_the_view(&self, look: &Look) {
        let fails = self.template().is_none() || look.fences.is_none() || self.has_failed || self.owes_a_write;
        let wakes_from = self.fence_namespace.clone().filter(|_| self.set_up.as_ref().is_some_and(|own| own.must_wake));
        self.cluster.view().fencing = Fencing { fails, wakes_from };
        self.cluster.pins.mark_as_looked();
    }

    fn publish(&self, fences: Option<Fences<'_>>) {
        let by_zone = fences.map(|Fences { pods, hosts }| {
            let made = |zone: &str| {
                let own = pods
                    .iter()
                    .filter(|pod| pod.zone == zone && pod.role == Role::Main && pod.state == State::Standing);
                own.map(|pod| pod.generation / 1000).min()
            };
            Arc::new(hosts.by_zone().into_keys().map(|zone| (zone.into(), made(zone))).collect())
        });
        self.cluster.pins.fences.store(by_zone);
    }

    fn announce(&self, Lifted { cohort, pods, lift, .. }: &Lifted) {
        self.cluster.pins.count_lift(lift.cause);
        let (cohort, cause) = (cohort.map(|own| own.to_string()).unwrap_or_default(), <&str>::from(lift.cause));
        let (into, closed) = (lift.newest_zone().unwrap_or("*"), lift.closed.join(","));
        info!(namespace = lift.namespace, cohort, pods, zone = lift.from, into, closed, cause, "a pin is lifted");
    }

    fn or_warn<T>(&mut self, what: &'static str, result: Result<T, Error>) -> Option<T> {
        let Err(error) = &result else { return result.ok() };
        self.cluster.pins.errors.inc();
        self.warned.retain(|(_, at)| at.elapsed() < REPEAT_WARNING_AFTER);
        if !self.warned.iter().any(|(said, _)| *said == what) {
            warn!(%error, "{what}");
            self.warned.push((what, Instant::now()));
        }
        None
    }
}

impl Look {
    fn pods(&self) -> &[FencePod] {
        self.fences.as_ref().map_or(&[], |(pods, _)| pods)
    }
}
