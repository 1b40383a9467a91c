//! A few figures for each pool: how even it is, what split gangs cost, and what spreading costs.

mod classes;
mod enforced;
mod figures;

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

pub use self::classes::ClassChange;
use self::classes::Classes;
pub use self::enforced::{Enforced, add_enforced};
pub use self::figures::Figures;
use self::figures::Placed;
use super::facts::{Facts, PauseInForce, Unseen};
use super::pools::PoolTally;
use super::run::{BatchPod, Scope, for_each_batch_pod, is_zone};
use crate::analysis::inventory::Inventory;
use crate::config::Mode;
use crate::health::capacity_type;
use crate::model::node::Node;
use crate::model::node_pool::{CapacityType, Class};
use crate::model::resources::Resources;
use crate::placement::Outcome;
use crate::view::View;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub saved_at: Option<Timestamp>,
    /// For each GB that crosses zones.
    pub cross_zone_price: f64,
    pub pools: Vec<PoolSummary>,
    /// Each with the class of its newest launch, which was worse than another zone's.
    pub costly_zones: BTreeMap<String, String>,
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
    pub enforced: Option<Enforced>,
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
    classes: Classes,
}

/// What each node's pods request, by the node's place in the inventory.
fn requested(inventory: &Inventory) -> Vec<Resources> {
    let places: HashMap<_, _> = inventory.nodes.iter().enumerate().map(|(at, node)| (node.name.as_str(), at)).collect();
    let mut sums = vec![Resources::default(); places.len()];
    for pod in inventory.pods.iter() {
        if let Some(sum) = pod.node().and_then(|name| sums.get_mut(*places.get(name)?)) {
            *sum += &pod.requests();
        }
    }
    sums
}

/// With their places in the inventory.
fn nodes_that_take_pods<'i>(inventory: &'i Inventory, facts: &Facts<'_>) -> Vec<(usize, &'i Node)> {
    let usable = facts.view.iter().flat_map(|view| view.nodes()).filter(|(info, _)| info.takes_pods());
    let names: HashSet<&str> = usable.map(|(info, _)| info.node.name.as_str()).collect();
    inventory.nodes.iter().enumerate().filter(|(_, node)| names.contains(node.name.as_str())).collect()
}

pub fn summary(inventory: &Inventory, facts: &Facts<'_>, scope: &Scope<'_>, price: f64) -> Summary {
    let mut pools = BTreeMap::<String, (PoolTally, Vec<Placed>, Classes)>::new();
    let census = facts.view.map(View::census);
    for_each_batch_pod(inventory, facts, scope, |batch| {
        let (tally, pods, classes) = pools.entry(batch.replay.governing_pool().into()).or_default();
        tally.add(batch);
        pods.push(placed(batch));
        let class = census.as_ref().zip(batch.node).and_then(|(census, node)| census.class_of(node));
        if let Some((class, zone)) = class.zip(batch.zone()) {
            *classes.today.entry((class, zone.into())).or_default() += batch.pod.requests().cpu().millis();
        }
    });
    let (requested, config) = (requested(inventory), &facts.config.snapshot);
    let usable = nodes_that_take_pods(inventory, facts);
    let knows_use = facts.view.is_some() && !facts.unseen.contains(&Unseen::OtherPods);
    let pools = pools.into_iter().map(|(name, (tally, pods, mut classes))| {
        let lightest = inventory.node_pools.iter().map(|pool| pool.weight).min();
        classes.worst = lightest.map(|weight| Class { weight, capacity_type: CapacityType::OnDemand });
        for own in tally.offers(facts) {
            own.class
                .into_iter()
                .for_each(|class| classes.by_zone.entry(own.zone.to_string()).or_default().push(class));
        }
        let is_pools = |node| tally.shapes().any(|shape| shape.fits_when_empty(node) && shape.rules.matches(node));
        let nodes = knows_use.then(|| usable.iter().filter(|(_, node)| is_pools(node)).map(|(at, _)| *at).collect());
        let zones = tally.finish(&name, facts).zones.into_iter().filter(|zone| zone.usable).map(|zone| zone.name);
        let members = Members { pods, zones: zones.collect(), nodes, classes };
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
    let costly = facts.ledger.iter().flat_map(|ledger| ledger.launches.costly_zones(facts.now.as_second()));
    Summary {
        costly_zones: costly.map(|(zone, (class, ..))| (zone.into(), class.to_string())).collect(),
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
        capacity_type: batch.node.map(capacity_type),
        zone: batch.zone().filter(|zone| is_zone(zone)).map(Into::into),
        is_pending: batch.is_pending(),
        cpu: pod.requests().cpu(),
        gang: workload.is_gang().then_some(workload.run),
        wait_seconds: wait.map(|wait| wait.as_secs().max(0)),
        is_audited: batch.is_reached && batch.replay.decision.outcome == Outcome::Audited,
    }
}
