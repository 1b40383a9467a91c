//! What a cordon will really do: to each pool, and to pods like those of today.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Request, known_pools};
use crate::analysis::inventory::{Inventory, PoolView};
use crate::analysis::replay::{Replay, as_written};
use crate::analysis::report::{Facts, Install, shape_in_pool};
use crate::config::{Config, Mode, Snapshot};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::placement::{Note, Outcome};
use crate::view::ZoneCapacity;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolEffect {
    pub pool: String,
    pub effect: Effect,
    /// The zones that it has besides, and that are not cordoned.
    pub remaining: Vec<String>,
    /// Below 100, the effect is on flagged pods and on this share of the other runs.
    pub rollout_percent: u8,
    /// `None` if the pods could not be read.
    pub pods: Option<PodCounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Required,
    /// The pool lists no zones, the cluster view is off, and the cordon is not forced.
    Preferred,
    /// No zone would remain. A cordon then gives way, unless it is forced on a pool that lists no zones.
    NoZoneLeft,
    Stranded,
    /// In these four states the webhook changes none of the pool's pods.
    ModeAudit,
    ModeOff,
    ConfigBroken,
    /// A pause of all changes covers the pool in every namespace.
    Paused,
}

/// A pool's batch pods, by what would become of them if they were created now.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodCounts {
    pub kept_out: u64,
    /// They would only prefer other zones.
    pub discouraged: u64,
    /// With those that could not run in the zone anyway.
    pub unaffected: u64,
}

/// By pool. `config` holds the cordon, and `unreached` names the namespaces that are not sent to the webhook.
pub fn count_pods(
    zone: &str,
    config: &Config,
    cluster: &Inventory,
    install: Install,
    unreached: &BTreeSet<String>,
    now: Timestamp,
) -> BTreeMap<String, PodCounts> {
    let mut pools = BTreeMap::<String, PodCounts>::new();
    let (view, unseen) = (cluster.view_of(config, |_, _| true, now), BTreeSet::new());
    let facts = Facts { config, view: Some(&view), install, ledger: None, fences: None, unseen: &unseen, now };
    let has_nodes = cluster.nodes.iter().any(|node| node.zone() == Some(zone));
    for pod in cluster.pods.iter().filter(|pod| !pod.metadata.deletion_timestamp.0) {
        let written = as_written(&pod);
        let replay = facts.decide(&written, pod.namespace());
        if replay.workload().is_none() {
            continue;
        }
        let (counts, Replay { decision, .. }) = (pools.entry(replay.governing_pool().into()).or_default(), &replay);
        let gets_zones = decision.placement.is_some() && decision.outcome != Outcome::Audited;
        let notes = |note| decision.notes.contains(&note);
        // Where the zone has no node at all, an autoscaler that we cannot see may add one.
        let lacks_its_nodes = || {
            let capacity = facts.capacity_for(replay.governing_pool(), Arc::new(shape_in_pool(&replay)));
            let could_run = |own: &ZoneCapacity| own.selected_nodes > 0 || own.grows();
            has_nodes
                && capacity.is_some_and(|all| !all.of(zone).is_some_and(could_run) && all.zones.iter().any(could_run))
        };
        let is_moot = notes(Note::CordonLeavesNoZone(zone)) || notes(Note::CordonOutOfReach(zone));
        if !gets_zones || unreached.contains(pod.namespace()) || is_moot || lacks_its_nodes() {
            counts.unaffected += 1;
        } else if notes(Note::CordonOnlyPreferred(zone)) {
            counts.discouraged += 1;
        } else {
            counts.kept_out += 1;
        }
    }
    pools
}

impl Request {
    /// For each pool that it covers and that has the zone.
    pub fn effects(
        &self,
        config: &Snapshot,
        nodes: &[Node],
        has_view: bool,
        pods: Option<&BTreeMap<String, PodCounts>>,
        now: Timestamp,
    ) -> Vec<PoolEffect> {
        let mut names: BTreeSet<_> = self.pools.iter().map(|name| config.resolve(name)).collect();
        if names.is_empty() {
            names.extend(
                known_pools(config, nodes).into_iter().chain(pods.into_iter().flatten().map(|(name, _)| &**name)),
            );
        }
        let effect = |name: &str| {
            let view = PoolView::of(config, name, config.pool(name).unwrap_or(&config.defaults), nodes);
            let mut zones = view.zones();
            zones.remove(self.zone.as_str()).then_some(())?;
            zones.retain(|zone| !view.is_cordoned(zone, now));
            let effect = match (view.listed(keys::ZONE).is_some(), self.force, zones.is_empty()) {
                (false, true, true) => Effect::Stranded,
                (_, _, true) => Effect::NoZoneLeft,
                (false, false, false) if !has_view => Effect::Preferred,
                _ => Effect::Required,
            };
            Some(PoolEffect {
                pool: name.into(),
                effect: Effect::of_idle_pool(config, name, now).unwrap_or(effect),
                remaining: zones.into_iter().map(Into::into).collect(),
                rollout_percent: view.pool.rollout_percent,
                pods: pods.map(|all| all.get(name).copied().unwrap_or_default()),
            })
        };
        names.into_iter().filter_map(effect).collect()
    }
}

impl Effect {
    /// `None` for a pool whose pods the webhook may change.
    pub fn of_idle_pool(config: &Snapshot, pool: &str, now: Timestamp) -> Option<Self> {
        // No namespace has the empty name, so only a pause for all namespaces is found.
        let is_paused = config.pause_for([pool; 2], "", now).is_some_and(|pause| pause.all_changes);
        match config.pool(pool).filter(|_| !config.system_is_broken).map(|pool| pool.mode) {
            None => Some(Self::ConfigBroken),
            Some(Mode::Off) => Some(Self::ModeOff),
            Some(Mode::Audit) => Some(Self::ModeAudit),
            Some(Mode::Enforce) => is_paused.then_some(Self::Paused),
        }
    }
}
