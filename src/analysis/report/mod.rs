//! Where a cluster's batch pods are, and which of them need a look.

mod audit;
mod cause;
mod costly;
mod facts;
mod gangs;
mod missed;
mod new_nodes;
mod pending;
mod pins;
mod pools;
mod prospects;
mod room;
mod run;
mod stuck;
pub mod summary;
mod waiting;
mod zones;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

pub use self::audit::Audit;
pub use self::cause::{Cause, FENCED, refusal};
pub use self::costly::CostlyWork;
pub use self::facts::{Facts, Install, PauseInForce, Unseen};
use self::gangs::Gangs;
pub use self::gangs::SplitGang;
pub use self::missed::Missed;
use self::missed::MissedPods;
pub use self::new_nodes::NewNodes;
pub use self::pending::Pending;
use self::pending::PendingPods;
use self::pins::PinTally;
pub use self::pins::{Pin, PinState, PinnedPods, Pins};
use self::pools::PoolTally;
pub use self::pools::{Pile, PoolReport};
pub use self::room::shape_in_pool;
pub use self::run::Run;
pub use self::run::Scope;
use self::run::for_each_batch_pod;
pub use self::stuck::Stuck;
use self::stuck::StuckPods;
pub use self::waiting::{Advice, AutoscalerEvent, State, required_zone};
pub use self::zones::{AddressesPage, CostlyZone, Stall, ZoneHealth, sick_zones};
use crate::analysis::inventory::Inventory;
use crate::config::Mode;
use crate::health::History;
use crate::placement::Note;
use crate::view::View;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The time at which a saved cluster was judged. `None` for a live one, and for files that hold no time.
    pub saved_at: Option<Timestamp>,
    pub nodes: usize,
    pub pauses: Vec<PauseInForce>,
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
    pub pins: Pins,
    pub costly_work: Vec<CostlyWork>,
    /// No fence applies to their pods, because too many of their pins were lifted.
    pub released_namespaces: Vec<String>,
    pub unseen: Vec<Unseen>,
}

impl Report {
    pub fn has_findings(&self) -> bool {
        !(self.split_gangs.is_empty()
            && self.stuck.is_empty()
            && self.costly_work.is_empty()
            && self.released_namespaces.is_empty()
            && self.unpatched.is_empty()
            && self.pending.is_empty()
            && self.pending_followers.is_empty())
            || self.zone_health.iter().any(ZoneHealth::is_a_finding)
            || self.pools.iter().any(|pool| pool.pile.is_some())
    }
}

pub fn report(inventory: &Inventory, facts: &Facts<'_>, history: &History, scope: &Scope<'_>) -> Report {
    let Facts { config, now, .. } = *facts;
    let (mut pools, mut gangs) = (BTreeMap::<String, PoolTally>::new(), Gangs::default());
    let census = facts.view.map(View::census);
    let (mut missed, mut pins) = (MissedPods::new(facts, census.as_ref()), PinTally::default());
    let (mut pending, mut followers) = (PendingPods::default(), PendingPods::default());
    // Where zonespread places no pod, it cannot be why a follower waits.
    let mut touched = BTreeSet::<String>::new();
    for_each_batch_pod(inventory, facts, scope, |batch| {
        let mode = config.snapshot.pool(batch.replay.governing_pool()).map(|pool| pool.mode);
        let pool = pools.entry(batch.replay.governing_pool().into()).or_default();
        pool.add(batch);
        gangs.add(batch);
        missed.add(batch, facts);
        pins.add(batch, facts);
        if batch.is_patched || batch.replay.decision.notes.contains(&Note::Follower) {
            touched.insert(batch.pod.namespace().into());
        }
        if mode == Some(Mode::Audit) {
            pool.report.audit.get_or_insert_default().add(batch, facts);
        }
        if batch.is_pending() && batch.is_patched {
            pending.add(batch, facts);
        } else if batch.is_pending() && batch.replay.is_follower() && batch.is_reached && mode == Some(Mode::Enforce) {
            followers.add(batch, facts);
        }
    });

    let (split_gangs, left_alone): (Vec<_>, Vec<_>) = gangs.split().into_iter().partition(|gang| gang.is_enforced);
    for gang in left_alone.iter().filter(|gang| gang.is_audited) {
        if let Some(audit) = pools.get_mut(&gang.run.pool).and_then(|pool| pool.report.audit.as_mut()) {
            audit.split_gangs += 1;
        }
    }
    let (mut stuck, nodes) = (StuckPods::default(), inventory.nodes_by_name());
    for pod in inventory.pods.iter().filter(|pod| scope.includes(pod)) {
        stuck.add(&pod, pod.node().and_then(|name| nodes.get(name).copied()), config, now);
    }
    let mut pending_followers = followers.finish();
    pending_followers.retain(|waiting| touched.contains(&waiting.run.namespace));
    let health =
        facts.view.zip(census.as_ref()).map(|(view, all)| zones::health(view, all, history, &config.snapshot, now));
    let released = facts.ledger.iter().flat_map(|ledger| ledger.released_namespaces.keys());
    Report {
        saved_at: None,
        nodes: inventory.nodes.len(),
        pauses: facts.pauses(scope.namespace),
        pools: pools.into_iter().map(|(name, pool)| pool.finish(&name, facts)).collect(),
        zone_health: health.unwrap_or_default(),
        addresses_page: zones::addresses_page(history, now),
        stuck: stuck.finish(),
        has_every_pod: scope.has_every_pod,
        split_gangs,
        unpatched: missed.finish(),
        pending: pending.finish(),
        pending_followers,
        pins: pins.finish(),
        costly_work: census.iter().flat_map(|census| costly::costly_work(census, scope.namespace)).collect(),
        released_namespaces: released
            .filter(|name| scope.namespace.is_none_or(|only| only == *name))
            .cloned()
            .collect(),
        unseen: facts.unseen.iter().copied().collect(),
    }
}
