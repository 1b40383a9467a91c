//! The runs that may have a home: where their pods and volumes are, and the room that a new one reserves for the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::gang_size::places;
use super::waiting::Group;
use super::{Deadline, Key, Phase, PodInfo, View};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::volume::Reach;

/// A driver comes before its executors.
const RESERVATION_SECONDS: i64 = 60;
/// How many of a run's oldest pods are asked where they are, so that a review's time has a bound.
const MAX_ASKED: usize = 256;
/// The same for its pods with volume claims, which every review of the run asks.
const MAX_ASKED_FOR_VOLUMES: usize = 8;
/// How many runs of a workload show how large its next one will be.
const MAX_EXAMPLES: usize = 9;

#[derive(Default)]
pub struct Runs {
    by_id: HashMap<u64, Run>,
    /// Each run under its workload and the time at which the view first saw a pod of it created.
    by_workload: BTreeSet<(Key, i64, u64)>,
}

#[derive(Default)]
pub struct Run {
    /// The oldest first.
    members: BTreeSet<(i64, Key)>,
    with_volumes: BTreeSet<(i64, Key)>,
    requests: Resources,
    bound_pods: usize,
    listed_as: (Key, i64),
    pub reserved: Option<(Group, i64)>,
}

impl Runs {
    pub fn get(&self, id: u64) -> Option<&Run> {
        self.by_id.get(&id)
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty() && self.by_workload.is_empty()
    }
}

impl View {
    pub fn has_pods_of(&self, run: u64) -> bool {
        self.runs.get(run).is_some()
    }

    /// The zones of the run's pods, the one with the most first.
    pub fn zones_of_run(&self, run: u64, with_assumed: bool) -> Vec<&Arc<str>> {
        let mut counts = BTreeMap::<_, usize>::new();
        let members = self.runs.get(run).into_iter().flat_map(|run| &run.members).take(MAX_ASKED);
        let members = members.filter(|(_, key)| with_assumed || !self.assumed.contains(key));
        for pod in members.filter_map(|(_, key)| self.pods.get(*key)) {
            if let Some(zone) = pod.node.map_or(pod.chosen_zone(), |node| self.nodes.zone_of(node)) {
                *counts.entry(zone).or_default() += 1;
            }
        }
        let mut zones = Vec::from_iter(counts);
        zones.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        zones.into_iter().map(|(zone, _)| zone).collect()
    }

    /// The zone that a volume ties one of the run's pods to. Of several, the oldest pod's.
    pub fn zone_of_runs_volume(&self, run: u64) -> Option<&Text<'static>> {
        let asked = self.runs.get(run)?.with_volumes.iter().take(MAX_ASKED_FOR_VOLUMES);
        let batches = asked.filter_map(|(_, key)| self.pods.get(*key)?.batch.as_ref());
        batches.flat_map(|batch| &batch.claims).find_map(|claim| match self.volumes.reach(*claim) {
            Reach::Zones(zones) if zones.len() == 1 => zones.first(),
            _ => None,
        })
    }

    /// The median size of the workload's other running gangs, measured in pods with these requests.
    pub fn usual_gang_size(&self, workload: Key, own_run: u64, requests: &Resources) -> Option<u32> {
        let sizes_up_to = |began: i64| {
            let newest = self.runs.by_workload.range((workload, i64::MIN, 0)..=(workload, began, u64::MAX)).rev();
            let others =
                newest.filter(|(.., id)| *id != own_run).take(MAX_ASKED).filter_map(|(.., id)| self.runs.get(*id));
            let running = others.filter(|run| run.bound_pods > 0).take(MAX_EXAMPLES);
            Vec::from_iter(running.map(|run| places(requests, &run.requests)))
        };
        // A young gang may not have made all its pods yet, so it counts only if there is no older one.
        let mut sizes = sizes_up_to(self.now - RESERVATION_SECONDS);
        if sizes.is_empty() {
            sizes = sizes_up_to(i64::MAX);
        }
        sizes.sort_unstable();
        u32::try_from(*sizes.get(sizes.len() / 2)?).ok()
    }

    pub(super) fn join_run(&mut self, pod: &PodInfo) {
        let Some(batch) = pod.homed_run() else { return };
        let run = self.runs.by_id.entry(batch.run).or_insert_with(|| {
            self.runs.by_workload.insert((batch.workload, pod.created, batch.run));
            Run { listed_as: (batch.workload, pod.created), ..Run::default() }
        });
        run.members.insert((pod.created, pod.key));
        if !batch.claims.is_empty() {
            run.with_volumes.insert((pod.created, pod.key));
        }
        run.requests += &pod.shape.requests;
        run.bound_pods += usize::from(pod.node.is_some());
        self.reserve(batch.run);
    }

    pub(super) fn leave_run(&mut self, pod: &PodInfo) {
        let Some(id) = pod.homed_run().map(|batch| batch.run) else { return };
        let Some(run) = self.runs.by_id.get_mut(&id) else { return };
        run.members.remove(&(pod.created, pod.key));
        run.with_volumes.remove(&(pod.created, pod.key));
        run.requests -= &pod.shape.requests;
        run.bound_pods -= usize::from(pod.node.is_some());
        self.reserve(id);
    }

    /// Works out anew what the run reserves. It follows from the run's pods alone, so every replica reserves the same.
    pub(super) fn reserve(&mut self, id: u64) {
        let Some(run) = self.runs.by_id.get_mut(&id) else { return };
        if let Some((group, count)) = run.reserved.take() {
            self.waiting.remove(&group, count, self.shapes.get_mut());
        }
        let Some(first) = run.members.first().and_then(|(_, key)| self.pods.get(*key)) else {
            self.runs.by_workload.remove(&(run.listed_as.0, run.listed_as.1, id));
            self.runs.by_id.remove(&id);
            return;
        };
        let until = first.created + RESERVATION_SECONDS;
        let Some(size) = first.batch.as_ref().and_then(|batch| batch.gang_size.as_ref()) else { return };
        if until <= self.now || first.phase == Phase::Gated {
            return;
        }
        let (shape, missing) = size.missing(&first.shape, &run.requests);
        if missing > 0 {
            let group = self.waiting.add(first, &shape, true, missing, self.shapes.get_mut(), &self.nodes);
            run.reserved = group.map(|group| (group, missing));
            self.deadlines.insert((until, Deadline::Reservation(id)));
        }
    }
}
