//! Places a snapshot's batch pods again under a proposed config, with a model of kube-scheduler.
//!
//! `intake` reads the snapshot into a `World`, where every rule is a number and every filter a set of nodes.
//! `runs` fills the cluster with a `Scheduler`, and `verdict` and `summary` turn the result into a [`Forecast`].

mod blame;
mod counts;
mod fits;
pub mod forecast;
mod ids;
mod intake;
mod matching;
mod nodes;
mod queue;
mod room;
mod rules;
mod runs;
mod scheduler;
mod scores;
mod selectors;
mod summary;
#[cfg(test)]
mod tests;
mod verdict;
mod with_view;
mod world;

use std::collections::BTreeSet;

use jiff::Timestamp;

use self::forecast::{Forecast, LeftOut, Verdict};
use self::intake::Intake;
use self::nodes::Nodes;
use self::runs::Runs;
use self::scheduler::Scheduler;
pub use self::scheduler::sample_size;
use self::with_view::Webhook;
use crate::admission::Turns;
use crate::analysis::inventory::Inventory;
use crate::analysis::omissions::Omission;
use crate::config::{Config, Mode, Snapshot};
use crate::manifest::workload::PodTemplate;
use crate::model::text::Quoted;

/// Kubernetes supports 150,000 pods in a cluster. A Job may ask for two billion.
const MAX_NEW_PODS: u64 = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there are no nodes to place pods on")]
    NoNodes,
    #[error("no node has the {what} {}{hint}", Quoted(name))]
    NothingToLose { what: &'static str, name: String, hint: String },
    #[error("the new workloads run {0} pods at once, and at most {MAX_NEW_PODS} can be simulated")]
    TooManyPods(u64),
}

#[derive(Debug, Default)]
pub struct Options {
    pub now: Timestamp,
    pub lose_zones: Vec<String>,
    pub lose_instance_types: Vec<String>,
    /// The scheduler's `percentageOfNodesToScore`, where 0 is its default.
    pub percentage_to_score: u8,
    pub cluster_view: bool,
    /// What the config lacks of the cluster's own, if that is known.
    pub omitted: Option<Vec<Omission>>,
}

pub fn simulate(
    config: &Config,
    cluster: &Inventory,
    new: &[PodTemplate],
    options: &Options,
) -> Result<Forecast, Error> {
    let new_pods = new.iter().fold(0, |sum: u64, template| sum.saturating_add(template.count));
    if new_pods > MAX_NEW_PODS {
        return Err(Error::TooManyPods(new_pods));
    }
    let turns = Turns::default();
    let mut intake = Intake::new(config, &turns, options.now, Nodes::new(&cluster.nodes, options)?);
    cluster.pods.iter().enumerate().for_each(|(index, pod)| intake.add_stored(index, &pod));
    new.iter().enumerate().for_each(|(index, template)| intake.add_new(index, template));
    let (mut world, gaps) = intake.finish();

    let mut scheduler = Scheduler::new(&world, world.compiler.matcher.nodes.live, options.percentage_to_score);
    let mut placement = if options.cluster_view {
        Webhook { config, cluster, new, now: options.now }.admit_all(&mut world, &mut scheduler)
    } else {
        vec![None; world.queue.len()]
    };
    let runs = Runs { world: &world, percentage: options.percentage_to_score };
    runs.complete(&mut scheduler, &mut placement);
    let (nodes, unplaced) = (&world.compiler.matcher.nodes, verdict::unplaced(&runs, scheduler, &placement));
    let unused_pools = BTreeSet::from_iter(
        config.snapshot.pools().map(|(name, _)| name).filter(|name| !world.tried_pools.contains(*name)),
    );
    Ok(Forecast {
        nodes: nodes.live,
        lost_nodes: nodes.len() - nodes.live,
        pods: world.queue.len(),
        changed: world.queue.iter().filter(|pod| pod.is_changed).count(),
        stranded: unplaced
            .iter()
            .filter(|group| group.verdict == Verdict::Stranded)
            .map(|group| group.pods.len())
            .sum(),
        pools: summary::pools(&world, &placement),
        unplaced,
        left_out: LeftOut::list(gaps),
        unused_pools: unused_pools.into_iter().map(Into::into).collect(),
        cluster_view: options.cluster_view,
        omitted: options.omitted.clone(),
        scheduler_version: room::SCHEDULER_VERSION,
    })
}

/// The config as it will be at the end of its rollout. A pool that is off stays off, and a flag that says no holds.
pub fn roll_out_fully(config: &mut Snapshot) {
    for pool in config.pools.values_mut().flatten().chain([&mut config.defaults]).filter(|pool| pool.mode != Mode::Off)
    {
        (pool.mode, pool.rollout_percent) = (Mode::Enforce, 100);
    }
}
