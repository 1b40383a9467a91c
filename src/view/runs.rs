//! The runs that may have a home: where their pods and volumes are, and the room that a new one reserves for the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::gang_size::places;
use super::waiting::{Claim, Group};
use super::{Deadline, HomeLease, Key, Kind, NodeState, Phase, PodInfo, View};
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
/// How soon after an eviction a controller makes the pod's replacement.
const DRAIN_SECONDS: i64 = 60;

#[derive(Default)]
pub struct Runs {
    by_id: HashMap<u64, Run>,
    /// Each run under its workload and the time at which the view first saw a pod of it created.
    by_workload: BTreeSet<(Key, i64, u64)>,
    /// When each run last lost a pod on a node that was being removed.
    drained: HashMap<u64, i64>,
}

/// How much of a gang has nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    #[default]
    NoneBound,
    /// Only its first pod, which was bound before the others were created, and can work from another zone.
    Driver,
    Members,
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

    pub fn forget_old_drains(&mut self, now: i64) {
        self.drained.retain(|_, at| *at + DRAIN_SECONDS > now);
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

    /// Its oldest pods. A tenant can make up a run with any hash, so those of other namespaces are left out.
    fn members<'v>(&'v self, run: u64, namespace: &'v str) -> impl Iterator<Item = &'v Arc<PodInfo>> {
        let keys = self.runs.get(run).into_iter().flat_map(|run| &run.members).take(MAX_ASKED);
        keys.filter_map(|(_, key)| self.pods.get(*key)).filter(move |pod| *pod.namespace == *namespace)
    }

    pub fn progress_of(&self, run: u64, namespace: &str) -> Progress {
        let mut members = self.members(run, namespace);
        match (self.bound_pods_of(run), members.next(), members.next()) {
            (0, ..) => Progress::NoneBound,
            (1, Some(first), next)
                if first.node.is_some()
                    && !first.shape.needs_one_zone()
                    && next.is_none_or(|own| own.created >= first.bound) =>
            {
                Progress::Driver
            }
            _ => Progress::Members,
        }
    }

    pub fn bound_pods_of(&self, run: u64) -> usize {
        self.runs.get(run).map_or(0, |run| run.bound_pods)
    }

    /// Whether the run has no pod but one that is bound, as before a driver makes its executors.
    pub fn has_only_driver(&self, run: u64) -> bool {
        self.runs.get(run).is_some_and(|run| run.members.len() == 1 && run.bound_pods == 1)
    }

    /// Whether an autoscaler is taking a node away from the run, or has just done so.
    pub fn is_being_drained(&self, run: u64, namespace: &str) -> bool {
        self.runs.drained.contains_key(&run) || self.members(run, namespace).any(|pod| self.is_on_leaving_node(pod))
    }

    fn is_on_leaving_node(&self, pod: &PodInfo) -> bool {
        pod.node.and_then(|node| self.nodes.get(node)).is_some_and(|node| node.state == NodeState::Leaving)
    }

    /// The zones of the run's pods, the one with the most first.
    pub fn zones_of_run<'v>(&'v self, run: u64, namespace: &'v str, with_assumed: bool) -> Vec<&'v Arc<str>> {
        let mut counts = BTreeMap::<_, usize>::new();
        let members = self.members(run, namespace).filter(|pod| with_assumed || !self.assumed.contains(&pod.key));
        for zone in members.filter_map(|pod| self.place_of(pod)) {
            *counts.entry(zone).or_default() += 1;
        }
        let mut zones = Vec::from_iter(counts);
        zones.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        zones.into_iter().map(|(zone, _)| zone).collect()
    }

    /// The zones that volumes tie the run's pods to, the oldest pod's first.
    pub fn zones_of_runs_volumes(&self, run: u64, namespace: &str) -> impl Iterator<Item = Text<'static>> {
        let asked = self.runs.get(run).into_iter().flat_map(|run| &run.with_volumes).take(MAX_ASKED_FOR_VOLUMES);
        let pods = asked.filter_map(|(_, key)| self.pods.get(*key)).filter(move |pod| *pod.namespace == *namespace);
        pods.filter_map(|pod| pod.batch.as_ref()).flat_map(|batch| &batch.claims).filter_map(|claim| {
            match self.reach_of(*claim) {
                Reach::Zones(mut zones) if zones.len() == 1 => zones.pop(),
                _ => None,
            }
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

    pub(super) fn set_lease(&mut self, run: u64, lease: Option<HomeLease>) {
        match lease {
            Some(lease) => {
                let is_stored = |pod: &Arc<PodInfo>| !self.assumed.contains(&pod.key);
                // The pods of a Lease that a list brings may have come and gone.
                let is_unproven = self.leases.get(run).is_none()
                    && self.blindness_to(Kind::Lease).is_none()
                    && !self.members(run, &lease.namespace).any(is_stored);
                self.leases.unproven.extend(is_unproven.then_some(run));
                self.leases.by_run.insert(run, lease);
            }
            None => {
                self.leases.unproven.remove(&run);
                self.leases.by_run.remove(&run);
            }
        }
        self.reserve(run);
    }

    pub(super) fn join_run(&mut self, pod: &PodInfo) {
        let Some(batch) = pod.homed_run() else { return };
        if !self.assumed.contains(&pod.key) {
            self.leases.unproven.remove(&batch.run);
        }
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
        if self.is_on_leaving_node(pod) {
            self.runs.drained.insert(id, self.now);
        }
        let Some(run) = self.runs.by_id.get_mut(&id) else { return };
        run.members.remove(&(pod.created, pod.key));
        run.with_volumes.remove(&(pod.created, pod.key));
        run.requests -= &pod.shape.requests;
        run.bound_pods -= usize::from(pod.node.is_some());
        self.reserve(id);
    }

    /// Works out anew what the run reserves. It follows from its pods and its Lease, so every replica reserves the same.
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
            let spilled = self.leases.get(id).filter(|lease| lease.has_spilled).and_then(|lease| lease.homes.last());
            let like = Group {
                shape: 0,
                pool: first.load_pool().cloned(),
                zone: spilled.or(first.chosen_zone()).cloned(),
                is_held_to_zone: true,
                is_of_gangs: true,
                claim: Claim::Missing { namespace: first.namespace.clone(), each: missing },
            };
            let group = self.waiting.add(like, &shape, missing, self.shapes.get_mut(), &self.nodes);
            run.reserved = group.map(|group| (group, missing));
            self.deadlines.insert((until, Deadline::Reservation(id)));
        }
    }
}
