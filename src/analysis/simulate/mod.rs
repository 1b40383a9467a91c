//! Places a snapshot's batch pods again under a proposed config, with a model of kube-scheduler.
//!
//! `intake` reads the snapshot into a `World`, where every rule is a number and every filter a set of nodes.
//! `runs` fills the cluster with a `Scheduler`, and `autoscaler` finds new nodes for the pods that are left.
//! `verdict` and `summary` turn the result into a [`Forecast`].

mod autoscaler;
mod blame;
mod counts;
mod fits;
pub mod forecast;
mod ids;
mod intake;
mod matching;
mod nodes;
mod pins;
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

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use self::autoscaler::Autoscaler;
use self::forecast::{Forecast, LeftOut, Verdict};
use self::intake::Intake;
use self::nodes::Nodes;
use self::runs::Runs;
use self::scheduler::Scheduler;
pub use self::scheduler::sample_size;
use self::with_view::Webhook;
use self::world::{Origin, World};
use crate::admission::Turns;
use crate::analysis::inventory::Inventory;
use crate::analysis::omissions::Omission;
use crate::config::{Config, Mode, Snapshot};
use crate::manifest::workload::PodTemplate;
use crate::model::labels::keys;
use crate::model::pod::OwnedPod;
use crate::model::text::Quoted;
use crate::view::View;

/// Kubernetes supports 150,000 pods in a cluster. A Job may ask for two billion.
const MAX_NEW_PODS: u64 = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there are no nodes, and no NodePool or pool with `autoscaled: true` that could add any")]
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
    /// It needs `cluster_view`.
    pub pins: bool,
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
    let has_autoscaler = autoscaler::exists(&config.snapshot, cluster, options);
    if cluster.nodes.is_empty() && !has_autoscaler {
        return Err(Error::NoNodes);
    }
    let has_zone = |zone: &str| {
        has_autoscaler
            && (config.snapshot.pools().any(|(_, pool)| pool.listed_zones.iter().any(|listed| listed == zone))
                || cluster.view_of(config, |_, _| false, options.now).knows_zone(zone))
    };
    let (turns, nodes) = (Turns::default(), Nodes::new(&cluster.nodes, has_zone, options)?);
    let mut intake = Intake::new(config, &turns, options.now, nodes, has_autoscaler);
    cluster.pods.iter().enumerate().for_each(|(index, pod)| intake.add_stored(index, &pod));
    new.iter().enumerate().for_each(|(index, template)| intake.add_new(index, template));
    let (mut world, gaps) = intake.finish();

    let mut scheduler = Scheduler::new(&world, world.compiler.matcher.nodes.live, options.percentage_to_score);
    let (view, nodes) = (view(config, cluster, &world, options), &world.compiler.matcher.nodes);
    let mut autoscaler = Autoscaler::new(view, &config.snapshot, cluster, &nodes.all[nodes.live..], options);
    let mut placement = if options.cluster_view {
        let webhook = Webhook { config, cluster, new, now: options.now, pins: options.pins };
        webhook.admit_all(&mut world, &mut scheduler, &mut autoscaler)
    } else {
        vec![None; world.queue.len()]
    };
    let percentage = options.percentage_to_score;
    Runs { world: &world, percentage }.complete(&mut scheduler, &mut placement);
    let refusals = if has_autoscaler { autoscaler.add_for_the_rest(&mut world, &placement) } else { HashMap::new() };
    let unplaced = verdict::unplaced(&Runs { world: &world, percentage }, scheduler, &placement, &refusals);

    let nodes = &world.compiler.matcher.nodes;
    let pauses = config.snapshot.pauses.iter().filter(|pause| pause.is_live(options.now));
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
        waiting: world.queue.iter().filter(|pod| pod.new_node.is_some()).count(),
        lifted_pins: world.queue.iter().filter(|pod| pod.is_pin_lifted).count(),
        pools: summary::pools(&world, &placement),
        new_nodes: summary::new_nodes(&world),
        unplaced,
        left_out: LeftOut::list(gaps),
        unused_pools: unused_pools.into_iter().map(Into::into).collect(),
        cluster_view: options.cluster_view,
        pins: options.pins,
        node_pools: cluster.node_pools.len(),
        lacks_node_pools: cluster.node_pools.is_empty()
            && cluster.nodes.iter().any(|node| node.label(keys::NODE_POOL).is_some()),
        pauses: pauses.map(|pause| pause.name.clone()).collect(),
        omitted: options.omitted.clone(),
        scheduler_version: room::SCHEDULER_VERSION,
    })
}

/// The nodes and the NodePools. If decisions use the view, it also has the pods that stay on nodes that are not lost.
fn view(config: &Config, cluster: &Inventory, world: &World<'_>, options: &Options) -> View {
    if !options.cluster_view {
        return if world.has_autoscaler { cluster.view_of(config, |_, _| false, options.now) } else { View::default() };
    }
    let queued: HashSet<_> = world.queue.iter().map(|pod| pod.origin).collect();
    let nodes = &world.compiler.matcher.nodes;
    let stays = |index, pod: &OwnedPod| {
        !queued.contains(&Origin::Stored(index))
            && pod.node().and_then(|name| nodes.find(name)).is_some_and(|node| node < nodes.live)
    };
    cluster.view_of(config, stays, options.now)
}

/// The config as it will be at the end of its rollout. A pool that is off stays off, and a flag that says no holds.
pub fn roll_out_fully(config: &mut Snapshot) {
    for pool in config.pools.values_mut().flatten().chain([&mut config.defaults]).filter(|pool| pool.mode != Mode::Off)
    {
        (pool.mode, pool.rollout_percent) = (Mode::Enforce, 100);
    }
}
