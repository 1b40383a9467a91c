//! Where a cluster's batch pods are, and which of them need a look.

mod findings;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

pub use self::findings::{Missed, Pending, Recreated, Run, SplitGang};
use crate::analysis::inventory::{Inventory, PoolView};
use crate::config::Config;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::quantity::Quantity;
use crate::placement::{Workload, pool_of, workload_of};

/// Stand-ins for a zone. No label value has brackets.
const NO_ZONE: &str = "(no zone label)";
const NO_NODE: &str = "(unknown node)";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub nodes: usize,
    pub pools: Vec<PoolReport>,
    pub split_gangs: Vec<SplitGang>,
    /// Pods that have no record, and would be patched if they were created now.
    pub unpatched: Vec<Missed>,
    /// Patched pods that have no node.
    pub pending: Vec<Pending>,
}

#[derive(Debug, Default, Serialize)]
pub struct PoolReport {
    pub name: String,
    pub pods: u64,
    pub patched: u64,
    pub pending: u64,
    pub zones: Vec<Zone>,
    pub skew: Skew,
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
        !(self.split_gangs.is_empty() && self.unpatched.is_empty() && self.pending.is_empty())
    }
}

/// One batch pod, with what the config makes of it.
struct BatchPod<'a> {
    pod: &'a Pod<'a>,
    workload: Workload<'a>,
    pool: &'a str,
    /// `None` while it has no node.
    zone: Option<&'a str>,
    is_patched: bool,
}

/// `unreached` names the namespaces whose pods the API server does not send to the webhook.
pub fn report(config: &Config, inventory: &Inventory, unreached: &BTreeSet<String>, now: Timestamp) -> Report {
    let zones: HashMap<_, _> =
        inventory.nodes.iter().map(|node| (node.name.as_str(), node.zone().unwrap_or(NO_ZONE))).collect();
    let (mut pools, mut findings) = (BTreeMap::<String, PoolReport>::new(), findings::Findings::default());
    for pod in inventory.pods.iter().filter(|pod| !pod.metadata.deletion_timestamp.0) {
        let pod = &pod;
        let workload = workload_of(&config.snapshot, pod, pod.namespace());
        let Some(workload) = workload.filter(|_| !pod.metadata.is_owned_by("DaemonSet")) else { continue };
        let batch = BatchPod {
            pod,
            workload,
            pool: pool_of(&config.snapshot, pod, config.namespace(pod.namespace())).name,
            zone: pod.node().map(|node| zones.get(node).copied().unwrap_or(NO_NODE)),
            is_patched: pod.annotation(keys::DECISION).is_some(),
        };
        pools.entry(batch.pool.into()).or_default().count(&batch);
        findings.look_at(&batch, config, !unreached.contains(pod.namespace()), now);
    }
    let pools = pools.into_iter().map(|(name, pool)| PoolReport { name, ..pool }.finish(config, &inventory.nodes, now));
    findings.into_report(Report { nodes: inventory.nodes.len(), pools: pools.collect(), ..Report::default() })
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
        self.pending += u64::from(batch.zone.is_none());
        if let Some(zone) = batch.zone.and_then(|name| self.zone(name)) {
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

fn is_zone(name: &str) -> bool {
    name != NO_ZONE && name != NO_NODE
}

fn range<T: Ord + Default + std::ops::Sub<Output = T>>(values: impl Iterator<Item = T> + Clone) -> T {
    values.clone().max().unwrap_or_default() - values.min().unwrap_or_default()
}
