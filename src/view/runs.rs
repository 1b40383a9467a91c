//! The runs that may have a home: where their pods and volumes are, and the room that a new one holds for the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::waiting::Group;
use super::{Deadline, Key, Phase, PodInfo, View};
use crate::model::text::Text;
use crate::model::volume::Reach;

/// A driver comes before its executors.
const RESERVATION_SECONDS: i64 = 60;
/// How many of a run's oldest pods are asked where they are, so that a review's time has a bound.
const MAX_ASKED: usize = 256;
/// The same for its pods with claims, which every review of the run asks.
const MAX_CLAIMANTS_ASKED: usize = 8;

#[derive(Default)]
pub struct Run {
    /// The oldest first.
    members: BTreeSet<(i64, Key)>,
    claimants: BTreeSet<(i64, Key)>,
    pub reserved: Option<(Group, i64)>,
}

impl View {
    pub fn has_pods_of(&self, run: u64) -> bool {
        self.runs.contains_key(&run)
    }

    /// The zones of the run's pods, the one with the most first.
    pub fn zones_of_run(&self, run: u64, with_assumed: bool) -> Vec<&Arc<str>> {
        let mut counts = BTreeMap::<_, usize>::new();
        let members = self.runs.get(&run).into_iter().flat_map(|run| &run.members).take(MAX_ASKED);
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
        let pods =
            self.runs.get(&run)?.claimants.iter().take(MAX_CLAIMANTS_ASKED).filter_map(|(_, key)| self.pods.get(*key));
        pods.filter_map(|pod| pod.batch.as_ref()).flat_map(|batch| &batch.claims).find_map(|claim| {
            match self.volumes.reach(*claim) {
                Reach::Zones(zones) if zones.len() == 1 => zones.first(),
                _ => None,
            }
        })
    }

    pub(super) fn join_run(&mut self, pod: &PodInfo) {
        let Some(id) = pod.homed_run() else { return };
        let run = self.runs.entry(id).or_default();
        run.members.insert((pod.created, pod.key));
        if pod.batch.as_ref().is_some_and(|batch| !batch.claims.is_empty()) {
            run.claimants.insert((pod.created, pod.key));
        }
        self.reserve(id);
    }

    pub(super) fn leave_run(&mut self, pod: &PodInfo) {
        let Some((id, run)) = pod.homed_run().and_then(|id| Some((id, self.runs.get_mut(&id)?))) else { return };
        run.members.remove(&(pod.created, pod.key));
        run.claimants.remove(&(pod.created, pod.key));
        self.reserve(id);
    }

    /// Works out anew what the run holds. It follows from the run's pods alone, so every replica holds the same.
    pub(super) fn reserve(&mut self, id: u64) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        if let Some((group, count)) = run.reserved.take() {
            self.waiting.remove(&group, count, self.shapes.get_mut());
        }
        let Some(first) = run.members.first().and_then(|(_, key)| self.pods.get(*key)) else {
            self.runs.remove(&id);
            return;
        };
        let size = first.batch.as_ref().and_then(|batch| batch.gang_size).unwrap_or(0);
        let (missing, until) = (i64::from(size) - run.members.len() as i64, first.created + RESERVATION_SECONDS);
        if missing > 0 && until > self.now && first.phase != Phase::Held {
            run.reserved = self
                .waiting
                .add(first, true, missing, self.shapes.get_mut(), &self.nodes)
                .map(|group| (group, missing));
            self.deadlines.insert((until, Deadline::Reservation(id)));
        }
    }
}
