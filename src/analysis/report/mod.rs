//! Where a cluster's batch pods are, and which of them need a look.

mod audit;
mod gangs;
mod pending;
mod room;
mod run;
mod stuck;
mod zones;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

pub use self::audit::Audit;
use self::gangs::Gangs;
pub use self::gangs::SplitGang;
use self::pending::PendingPods;
pub use self::pending::{Advice, Cause, Pending, State};
use self::room::Room;
pub use self::run::Run;
use self::run::{BatchPod, RunKey, is_zone};
pub use self::stuck::Stuck;
use self::stuck::StuckPods;
pub use self::zones::{AddressesPage, ZoneHealth};
use crate::analysis::inventory::{Inventory, PoolView};
use crate::analysis::replay::{as_written, replay};
use crate::config::{Config, Mode};
use crate::health::History;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::quantity::Quantity;
use crate::placement::{Note, Outcome};

/// Which of a cluster's pods were read, and which are to be reported on.
pub struct Scope<'a> {
    /// `None` for all.
    pub namespace: Option<&'a str>,
    pub has_every_pod: bool,
    /// The namespaces whose pods the API server does not send to the webhook.
    pub unreached: &'a BTreeSet<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The time at which a saved cluster was judged. `None` for a live one, and for files that hold no time.
    pub saved_at: Option<Timestamp>,
    pub nodes: usize,
    pub pools: Vec<PoolReport>,
    pub zone_health: Vec<ZoneHealth>,
    pub addresses_page: Option<AddressesPage>,
    /// Pods that have had a node and no sandbox for `autoCordon.after` or longer.
    pub stuck: Vec<Stuck>,
    /// If not, the evidence from pods is of one namespace only.
    pub has_every_pod: bool,
    pub split_gangs: Vec<SplitGang>,
    /// Pods that have no record, and would be patched if they were created now.
    pub unpatched: Vec<Missed>,
    /// Patched pods that wait for a node.
    pub pending: Vec<Pending>,
    /// Unpatched ones that must go where other pods are, which our rules may have placed.
    pub pending_followers: Vec<Pending>,
}

#[derive(Debug, Serialize)]
pub struct Missed {
    #[serde(flatten)]
    pub run: Run,
    pub pods: Vec<String>,
    /// When the last of them was created.
    pub newest: Option<Timestamp>,
}

#[derive(Debug, Default, Serialize)]
pub struct PoolReport {
    pub name: String,
    pub pods: u64,
    pub patched: u64,
    pub pending: u64,
    /// Behind a scheduling gate.
    pub gated: u64,
    pub zones: Vec<Zone>,
    pub skew: Skew,
    /// Only in audit mode.
    pub audit: Option<Audit>,
}

#[derive(Debug, Default, Serialize)]
pub struct Zone {
    pub name: String,
    pub pods: u64,
    pub cpu: Quantity,
    pub cordoned: bool,
}

/// The fullest zone less the emptiest, among those that are not cordoned.
#[derive(Debug, Default, Serialize)]
pub struct Skew {
    pub pods: u64,
    pub cpu: Quantity,
}

impl Report {
    pub fn has_findings(&self) -> bool {
        !(self.split_gangs.is_empty()
            && self.stuck.is_empty()
            && self.unpatched.is_empty()
            && self.pending.is_empty()
            && self.pending_followers.is_empty())
            || self.zone_health.iter().any(|zone| zone.sick)
    }
}

pub fn report(config: &Config, inventory: &Inventory, history: &History, scope: &Scope<'_>, now: Timestamp) -> Report {
    let (mut room, mut pools) = (Room::new(inventory, scope.has_every_pod), BTreeMap::<String, PoolReport>::new());
    let (mut gangs, mut missed) = (Gangs::default(), BTreeMap::<RunKey, Missed>::new());
    let (mut pending, mut followers) = (PendingPods::default(), PendingPods::default());
    let mut stuck = StuckPods::default();
    // Where zonespread places no pod, it cannot be why a follower waits.
    let mut touched = BTreeSet::<String>::new();
    let pods = inventory.pods.iter().filter(|pod| scope.namespace.is_none_or(|only| pod.namespace() == only));
    for pod in pods.filter(|pod| !pod.metadata.deletion_timestamp.0) {
        let node = pod.node().and_then(|name| room.node(name));
        stuck.add(&pod, node, config, now);
        let written = as_written(&pod);
        let replay = replay(config, &written, pod.namespace(), now);
        let Some(workload) = replay.workload() else { continue };
        let mode = config.snapshot.pool(replay.governing_pool()).map(|pool| pool.mode);
        let pool = pools.entry(replay.pool().name.into()).or_default();
        let batch = BatchPod {
            pod: &pod,
            replay,
            workload,
            node,
            is_patched: pod.annotation(keys::DECISION).is_some(),
            is_reached: !scope.unreached.contains(pod.namespace()),
        };
        pool.count(&batch);
        gangs.add(&batch);
        if batch.is_patched || batch.replay.decision.notes.contains(&Note::Follower) {
            touched.insert(pod.namespace().into());
        }
        if mode == Some(Mode::Audit) {
            pool.audit.get_or_insert_default().add(&batch, &mut room);
        }
        if batch.is_pending() && batch.is_patched {
            pending.add(&batch, &mut room);
        } else if batch.is_pending() && batch.replay.is_follower() && batch.is_reached && mode == Some(Mode::Enforce) {
            followers.add(&batch, &mut room);
        }
        if was_missed(&batch) {
            let run = missed.entry(batch.key()).or_insert(Missed { run: batch.run(), pods: Vec::new(), newest: None });
            run.pods.push(pod.metadata.name.to_string());
            run.newest = run.newest.max(pod.metadata.creation_timestamp.0);
        }
    }

    let (split_gangs, left_alone): (Vec<_>, Vec<_>) = gangs.split().into_iter().partition(|gang| gang.is_enforced);
    for gang in left_alone.iter().filter(|gang| gang.is_audited) {
        pools
            .get_mut(&gang.run.pool)
            .into_iter()
            .flat_map(|pool| &mut pool.audit)
            .for_each(|audit| audit.split_gangs += 1);
    }
    let pools = pools.into_iter().map(|(name, pool)| PoolReport { name, ..pool }.finish(config, &inventory.nodes, now));
    Report {
        saved_at: None,
        nodes: inventory.nodes.len(),
        pools: pools.collect(),
        zone_health: zones::health(
            &inventory.view_of(config, |_, _| true, now).census(),
            history,
            &config.snapshot,
            now,
        ),
        addresses_page: zones::addresses_page(history, now),
        stuck: stuck.finish(),
        has_every_pod: scope.has_every_pod,
        split_gangs,
        unpatched: missed.into_values().collect(),
        pending: pending.finish(),
        pending_followers: followers
            .finish()
            .into_iter()
            .filter(|waiting| touched.contains(&waiting.run.namespace))
            .collect(),
    }
}

fn was_missed(batch: &BatchPod<'_>) -> bool {
    let was_seen = batch.is_patched || batch.pod.annotation(keys::AUDIT).is_some();
    batch.is_reached && !was_seen && batch.replay.decision.outcome == Outcome::Patched
}

impl PoolReport {
    fn zone(&mut self, name: &str) -> Option<&mut Zone> {
        if !self.zones.iter().any(|zone| zone.name == name) {
            self.zones.push(Zone { name: name.into(), ..Zone::default() });
        }
        self.zones.iter_mut().find(|zone| zone.name == name)
    }

    fn count(&mut self, batch: &BatchPod<'_>) {
        self.pods += 1;
        self.patched += u64::from(batch.is_patched);
        self.pending += u64::from(batch.is_pending());
        self.gated += u64::from(batch.pod.spec.is_gated());
        if let Some(zone) = batch.zone().and_then(|name| self.zone(name)) {
            zone.pods += 1;
            zone.cpu += batch.pod.requests().cpu();
        }
    }

    /// Adds the pool's empty zones, which count towards the skew.
    fn finish(mut self, config: &Config, nodes: &[Node], now: Timestamp) -> Self {
        let name = self.name.clone();
        if let Some(view) = PoolView::new(&config.snapshot, &name, nodes) {
            view.zones().into_iter().for_each(|zone| _ = self.zone(zone));
            self.zones.iter_mut().for_each(|zone| zone.cordoned = view.is_cordoned(&zone.name, now));
        }
        self.zones.sort_by(|a, b| (!is_zone(&a.name), &a.name).cmp(&(!is_zone(&b.name), &b.name)));
        let open = || self.zones.iter().filter(|zone| is_zone(&zone.name) && !zone.cordoned);
        self.skew = Skew { pods: range(open().map(|zone| zone.pods)), cpu: range(open().map(|zone| zone.cpu)) };
        self
    }
}

fn range<T: Ord + Default + std::ops::Sub<Output = T>>(values: impl Iterator<Item = T> + Clone) -> T {
    values.clone().max().unwrap_or_default() - values.min().unwrap_or_default()
}
