//! A few figures for each pool: how even it is, what split gangs cost, and what spreading costs.

mod enforced;
mod figures;

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

pub use self::enforced::add_enforced;
use self::figures::Placed;
pub use self::figures::{Figures, ZoneFigures};
use super::facts::{Facts, PauseInForce, Unseen};
use super::pools::PoolTally;
use super::run::{BatchPod, Scope, for_each_batch_pod, is_zone};
use crate::analysis::inventory::Inventory;
use crate::config::Mode;
use crate::model::resources::Resources;
use crate::placement::Outcome;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub saved_at: Option<Timestamp>,
    /// For each GB that crosses zones.
    pub cross_zone_price: f64,
    pub pools: Vec<PoolSummary>,
    pub pauses: Vec<PauseInForce>,
    pub unseen: Vec<Unseen>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolSummary {
    pub name: String,
    /// `None` if the config was not read.
    pub mode: Option<&'static str>,
    pub today: Figures,
    /// Only in audit mode: an estimate.
    pub enforced: Option<Figures>,
    #[serde(skip)]
    members: Members,
}

/// What a pool's figures are worked out from.
#[derive(Debug, Default)]
struct Members {
    pods: Vec<Placed>,
    zones: Vec<String>,
    /// The nodes that could take some of its pods, by their place in the inventory. `None` if their use is unknown.
    nodes: Option<Vec<usize>>,
}

/// What each node's pods request, by the node's place in the inventory.
fn requested(inventory: &Inventory, counts: impl Fn(usize) -> bool) -> Vec<Resources> {
    let places: HashMap<_, _> = inventory.nodes.iter().enumerate().map(|(at, node)| (node.name.as_str(), at)).collect();
    let mut sums = vec![Resources::default(); places.len()];
    for (_, pod) in inventory.pods.iter().enumerate().filter(|(index, _)| counts(*index)) {
        if let Some(sum) = pod.node().and_then(|name| sums.get_mut(*places.get(name)?)) {
            *sum += &pod.requests();
        }
    }
    sums
}

pub fn summary(inventory: &Inventory, facts: &Facts<'_>, scope: &Scope<'_>, price: f64) -> Summary {
    let mut pools = BTreeMap::<String, (PoolTally, Vec<Placed>)>::new();
    for_each_batch_pod(inventory, facts, scope, |batch| {
        let (tally, pods) = pools.entry(batch.replay.pool().name.into()).or_default();
        tally.add(batch);
        pods.push(placed(batch));
    });
    let (requested, config) = (requested(inventory, |_| true), &facts.config.snapshot);
    let usable = enforced::nodes_that_take_pods(inventory, facts);
    let knows_use = facts.view.is_some() && !facts.unseen.contains(&Unseen::OtherPods);
    let pools = pools.into_iter().map(|(name, (tally, pods))| {
        let is_pools = |node| tally.shapes().any(|shape| shape.fits_when_empty(node) && shape.rules.matches(node));
        let nodes = knows_use.then(|| usable.iter().filter(|(_, node)| is_pools(node)).map(|(at, _)| *at).collect());
        let zones = tally.finish(&name, facts).zones.into_iter().filter(|zone| zone.usable).map(|zone| zone.name);
        let members = Members { pods, zones: zones.collect(), nodes };
        let mode = if facts.has_config() { config.pool(&name).map(|pool| pool.mode) } else { None };
        let is_audited = members.pods.iter().any(|pod| pod.is_audited);
        PoolSummary {
            mode: if is_audited { Some(Mode::Audit) } else { mode }.map(Into::into),
            today: Figures::of(&members, inventory, &requested, price),
            enforced: None,
            name,
            members,
        }
    });
    Summary {
        saved_at: None,
        cross_zone_price: price,
        pools: pools.collect(),
        pauses: facts.pauses(scope.namespace),
        unseen: facts.unseen.iter().copied().collect(),
    }
}

fn placed(batch: &BatchPod<'_>) -> Placed {
    let BatchPod { pod, workload, .. } = batch;
    let bound = pod.status.scheduled().and_then(|condition| condition.last_transition_time.0);
    let wait = bound.zip(pod.metadata.creation_timestamp.0).map(|(bound, created)| bound.duration_since(created));
    Placed {
        index: batch.index,
        zone: batch.zone().filter(|zone| is_zone(zone)).map(Into::into),
        is_pending: batch.is_pending(),
        cpu: pod.requests().cpu(),
        gang: workload.is_gang().then_some(workload.run),
        wait_seconds: wait.map(|wait| wait.as_secs().max(0)),
        needs_new_node: false,
        is_audited: batch.is_reached && batch.replay.decision.outcome == Outcome::Audited,
    }
}
