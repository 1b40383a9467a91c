//! Adds a placement up, pool by pool.

use std::collections::{BTreeMap, HashMap};

use super::forecast::{AddedBy, Change, Gangs, PoolForecast, Unchanged, Usage, Waiting, ZoneForecast};
use super::runs::Placement;
use super::world::{Before, QueuedPod, World};
use crate::model::quantity::Quantity;
use crate::placement::Outcome;
use crate::view::Growth;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place<'w> {
    /// `None` for a node with no zone.
    Zone(Option<&'w str>),
    /// On a new node, in a zone that the autoscaler chooses.
    AnyZone,
    Pending,
}

#[derive(Default)]
struct Sums<'w> {
    pods: usize,
    patched: usize,
    changed: usize,
    unchanged: BTreeMap<&'static str, Unchanged>,
    usage: BTreeMap<Place<'w>, Change<Usage>>,
    gangs: Change<HashMap<u64, Vec<Place<'w>>>>,
}

pub fn pools(world: &World<'_>, placement: &Placement) -> Vec<PoolForecast> {
    let mut pools = BTreeMap::<&str, Sums<'_>>::new();
    let place = |node: Option<usize>| {
        node.map_or(Place::Pending, |node| Place::Zone(world.compiler.matcher.nodes.all[node].zone()))
    };
    for (pod, node) in world.queue.iter().zip(placement) {
        let before = (pod.before != Before::New).then(|| place(pod.before.node()));
        let cpu = world.requests[pod.load.request].stated.cpu();
        let after = match &pod.new_node {
            Some(new) => new.zone.as_deref().map_or(Place::AnyZone, |zone| Place::Zone(Some(zone))),
            None => place(*node),
        };
        pools.entry(&world.pools[pod.pool]).or_default().add(pod, cpu, before, after);
    }
    pools.into_iter().map(|(name, sums)| sums.finish(name)).collect()
}

pub fn new_nodes(world: &World<'_>) -> Vec<Waiting> {
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for pod in &world.queue {
        let Some(new) = &pod.new_node else { continue };
        let by = match &new.growth {
            Growth::ByNodePool(name, _) => AddedBy::NodePool(name.to_string()),
            Growth::ByClusterAutoscaler => AddedBy::ClusterAutoscaler,
            Growth::ByConfig => AddedBy::Config,
            Growth::Guessed | Growth::No(_) => AddedBy::Guess,
        };
        groups.entry((&world.pools[pod.pool], new.zone.as_deref(), by)).or_default().push(pod.name.clone());
    }
    let groups = groups.into_iter();
    groups
        .map(|((pool, zone, by), pods)| Waiting { pool: pool.clone(), zone: zone.map(Into::into), by, pods })
        .collect()
}

impl<'w> Sums<'w> {
    fn add(&mut self, pod: &QueuedPod, cpu: Quantity, before: Option<Place<'w>>, after: Place<'w>) {
        self.pods += 1;
        self.changed += usize::from(pod.is_changed);
        let mut unchanged = |reason, message: &dyn ToString| {
            self.unchanged
                .entry(reason)
                .or_insert_with(|| Unchanged { reason, message: message.to_string(), pods: 0 })
                .pods += 1;
        };
        match pod.outcome {
            Outcome::Patched => self.patched += 1,
            Outcome::Audited => unchanged(pod.outcome.into(), &"the mode is audit"),
            Outcome::Skipped(why) => unchanged(why.into(), &why),
        }

        let count = |usage: &mut Usage, gangs: &mut HashMap<u64, Vec<_>>, place| {
            *usage = Usage { pods: usage.pods + 1, cpu: usage.cpu + cpu };
            pod.gang.into_iter().for_each(|run| gangs.entry(run).or_default().push(place));
        };
        if let Some(before) = before {
            count(&mut self.usage.entry(before).or_default().before, &mut self.gangs.before, before);
        }
        count(&mut self.usage.entry(after).or_default().after, &mut self.gangs.after, after);
    }

    fn finish(self, name: &str) -> PoolForecast {
        let zone = |(place, usage): (&Place<'_>, &_)| match place {
            Place::Zone(zone) => Some(ZoneForecast { zone: zone.map(Into::into), usage: *usage }),
            Place::AnyZone | Place::Pending => None,
        };
        let usage = |place| self.usage.get(&place).copied().unwrap_or_default();
        PoolForecast {
            name: name.into(),
            pods: self.pods,
            patched: self.patched,
            changed: self.changed,
            unchanged: self.unchanged.into_values().collect(),
            zones: self.usage.iter().filter_map(zone).collect(),
            any_zone: usage(Place::AnyZone).after,
            pending: usage(Place::Pending),
            gangs: Change { before: gangs(&self.gangs.before), after: gangs(&self.gangs.after) },
        }
    }
}

fn gangs(runs: &HashMap<u64, Vec<Place<'_>>>) -> Gangs {
    let gangs = || runs.values().filter(|places| places.len() > 1);
    let is_whole = |places: &&Vec<Place<'_>>| {
        places.iter().all(|place| matches!(place, Place::Zone(_)) && Some(place) == places.first())
    };
    Gangs { total: gangs().count(), whole: gangs().filter(is_whole).count() }
}
