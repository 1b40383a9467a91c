//! What `simulate` says of the audited pools under `enforce`, once Karpenter has replaced today's nodes.
//!
//! On today's nodes the work would seem to stay where it is, since room that exists comes first.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::super::facts::Install;
use super::classes::ClassChange;
use super::{PoolSummary, Summary};
use crate::analysis::inventory::Inventory;
use crate::analysis::simulate::forecast::{Forecast, Usage};
use crate::analysis::simulate::{Options, simulate};
use crate::config::{Config, Mode};
use crate::model::labels::keys;
use crate::model::quantity::Quantity;
use crate::model::resources::PODS;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Enforced {
    pub zones: Vec<EnforcedZone>,
    /// They wait for a new node, in a zone that the autoscaler chooses.
    pub any_zone: Usage,
    pub pending: usize,
    /// Those that `simulate` does not place, such as gated pods and followers.
    pub left_out: usize,
    pub whole_gangs: usize,
    /// With those that have a pod whose zone is not known.
    pub split_gangs: usize,
    pub replaced_nodes: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EnforcedZone {
    pub zone: String,
    pub pods: usize,
    pub cpu: Quantity,
    /// Of the pool's requested CPUs, or of its pods if they request none. From 0 to 1.
    pub share: f64,
    pub pods_on_new_nodes: usize,
    /// Whether it would have more of the work than today.
    pub gains_work: bool,
    /// Only for a zone that gains work on new nodes.
    pub class: Option<ClassChange>,
}

/// It needs every node and pod. It takes the config and the inventory, since it changes both.
pub fn add_enforced(
    summary: &mut Summary,
    mut config: Config,
    mut cluster: Inventory,
    install: Install,
    now: Timestamp,
) {
    let is_audited =
        |pool: &PoolSummary| pool.members.nodes.is_some() && pool.members.pods.iter().any(|pod| pod.is_audited);
    if !summary.pools.iter().any(is_audited) {
        return;
    }
    let snapshot = &mut config.snapshot;
    for pool in snapshot.pools.values_mut().flatten().chain([&mut snapshot.defaults]) {
        if pool.mode == Mode::Audit {
            pool.mode = Mode::Enforce;
        }
    }
    let replaced_nodes = retire_karpenters_nodes(&mut cluster);
    let options = Options { now, cluster_view: install.has_view, pins: install.has_pins, ..Options::default() };
    // With no what-if and no new workload, it fails only where there are no nodes.
    let Ok(forecast) = simulate(&config, &cluster, &[], &options) else { return };
    for pool in summary.pools.iter_mut().filter(|pool| is_audited(pool)) {
        pool.enforced = Enforced::of(pool, &forecast, replaced_nodes);
    }
}

/// They stay in the inventory with no place for a pod, since they show which hardware their NodePools can buy.
fn retire_karpenters_nodes(Inventory { nodes, node_pools, .. }: &mut Inventory) -> usize {
    let mut count = 0;
    for node in nodes {
        let name = node.label(keys::NODE_POOL);
        if let Some(pool) = node_pools.iter_mut().find(|pool| Some(&*pool.name) == name && !pool.is_static) {
            pool.used = pool.used.without(&node.allocatable);
            node.allocatable.set(PODS, 0);
            count += 1;
        }
    }
    count
}

impl Enforced {
    fn of(pool: &PoolSummary, forecast: &Forecast, replaced_nodes: usize) -> Option<Self> {
        let own = forecast.pools.iter().find(|own| own.name == pool.name)?;
        let placed = || own.zones.iter().map(|zone| zone.usage.after).chain([own.any_zone]);
        let all = Usage { pods: placed().map(|own| own.pods).sum(), cpu: placed().map(|own| own.cpu).sum() };
        let names = own.zones.iter().filter_map(|zone| zone.zone.as_ref()).chain(&pool.members.zones);
        let zones = BTreeSet::from_iter(names).into_iter().map(|name| {
            let usage = own.zones.iter().find(|zone| zone.zone.as_ref() == Some(name)).map(|zone| zone.usage);
            let (before, after) = usage.map(|usage| (usage.before, usage.after)).unwrap_or_default();
            let waiting =
                forecast.new_nodes.iter().filter(|new| new.pool == pool.name && new.zone.as_ref() == Some(name));
            let pods_on_new_nodes = waiting.map(|new| new.pods.len()).sum();
            let gains_work = (after.cpu, after.pods) > (before.cpu, before.pods);
            EnforcedZone {
                zone: name.clone(),
                pods: after.pods,
                cpu: after.cpu,
                share: super::figures::share((after.cpu, after.pods), (all.cpu, all.pods)),
                pods_on_new_nodes,
                gains_work,
                class: (gains_work && pods_on_new_nodes > 0).then(|| pool.members.classes.change_in(name)),
            }
        });
        Some(Self {
            zones: zones.collect(),
            any_zone: own.any_zone,
            pending: own.pending.after.pods,
            left_out: pool.today.pods.saturating_sub(own.pods),
            whole_gangs: own.gangs.after.whole,
            split_gangs: own.gangs.after.total - own.gangs.after.whole,
            replaced_nodes,
        })
    }
}
