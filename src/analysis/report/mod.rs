//! Where a cluster's batch pods are, and which of them need a look.

mod findings;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::findings::{Missed, Pending, Recreated, Run, SplitGang};
use crate::analysis::inventory::{Inventory, Node, PoolView, StoredPod};
use crate::analysis::replay;
use crate::config::Config;
use crate::model::pod::{Annotation, Pod};
use crate::model::quantity::{Demand, Quantity};
use crate::placement::{Workload, pool_of, workload_of};

/// Stand-ins for a zone. No label value has brackets.
const NO_ZONE: &str = "(no zone label)";
const NO_NODE: &str = "(unknown node)";

#[derive(Debug, thiserror::Error)]
#[error("the pod {pod}: {cause}")]
pub struct Error {
    pod: String,
    cause: replay::Error,
}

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
    stored: &'a StoredPod,
    pod: &'a Pod<'a>,
    workload: Workload<'a>,
    pool: &'a str,
    /// `None` while it has no node.
    zone: Option<&'a str>,
    is_patched: bool,
}

/// `unreached` names the namespaces whose pods the API server does not send to the webhook.
pub fn report(
    config: &Config,
    inventory: &Inventory,
    unreached: &BTreeSet<String>,
    now: Timestamp,
) -> Result<Report, Error> {
    let zones: HashMap<_, _> =
        inventory.nodes.iter().map(|node| (&node.name, node.zone().unwrap_or(NO_ZONE))).collect();
    let (mut pools, mut findings) = (BTreeMap::<String, PoolReport>::new(), findings::Findings::default());
    for stored in inventory.pods.iter().filter(|pod| !pod.is_terminating) {
        let failed = |cause: replay::Error| Error { pod: format!("{}/{}", stored.namespace, stored.name), cause };
        let pod = &stored.pod().map_err(|cause| failed(cause.into()))?;
        let is_daemon = pod.metadata.owner_references.iter().any(|owner| &*owner.kind == "DaemonSet");
        let Some(workload) = workload_of(&config.snapshot, pod, &stored.namespace).filter(|_| !is_daemon) else {
            continue;
        };
        let batch = BatchPod {
            stored,
            pod,
            workload,
            pool: pool_of(&config.snapshot, pod, config.namespace(&stored.namespace)).name,
            zone: stored.node.as_ref().map(|node| zones.get(node).copied().unwrap_or(NO_NODE)),
            is_patched: pod.annotation(Annotation::Decision).is_some(),
        };
        pools.entry(batch.pool.into()).or_default().count(&batch).map_err(|cause| failed(cause.into()))?;
        findings.look_at(&batch, config, !unreached.contains(&stored.namespace), now).map_err(failed)?;
    }
    let pools = pools.into_iter().map(|(name, pool)| PoolReport { name, ..pool }.finish(config, &inventory.nodes, now));
    Ok(findings.into_report(Report { nodes: inventory.nodes.len(), pools: pools.collect(), ..Report::default() }))
}

impl PoolReport {
    fn zone(&mut self, name: &str) -> Option<&mut Zone> {
        if !self.zones.iter().any(|zone| zone.name == name) {
            self.zones.push(Zone { name: name.into(), ..Zone::default() });
        }
        self.zones.iter_mut().find(|zone| zone.name == name)
    }

    fn count(&mut self, batch: &BatchPod<'_>) -> serde_json::Result<()> {
        #[derive(Deserialize)]
        struct Whole {
            spec: Demand,
        }

        self.pods += 1;
        self.patched += u64::from(batch.is_patched);
        self.pending += u64::from(batch.zone.is_none());
        if let Some(zone) = batch.zone.and_then(|name| self.zone(name)) {
            zone.pods += 1;
            zone.cpu += serde_json::from_str::<Whole>(&batch.stored.json)?.spec.requests().cpu();
        }
        Ok(())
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
