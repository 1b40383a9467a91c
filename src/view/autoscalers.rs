//! What the autoscalers have said.

use foldhash::HashMap;

use super::event::refusal_key;
use super::{Capacity, Key, Kind, PodInfo, View};
use crate::model::autoscaler::{Autoscaler, AutoscalerStatus, Blame, Refusal};

/// Karpenter repeats a refusal every five minutes.
const RECENT_SECONDS: i64 = 600;
/// Those of pods that the view does not have. Events outlive their pods by an hour.
const MAX_STRAY_REFUSALS: usize = 2_000;

#[derive(Default)]
pub struct Autoscalers {
    /// Each autoscaler's newest for each pod.
    pub refusals: HashMap<Key, Refusal>,
    pub status: Option<AutoscalerStatus>,
    limits_blamed_at: Option<i64>,
}

impl View {
    /// What the autoscaler that could serve a waiting pod has last said against it. Each refuses the other's pods.
    pub fn refusal_of(&self, pod: &PodInfo, capacity: &Capacity) -> Option<&Refusal> {
        let of =
            |by| self.autoscalers.refusals.get(&refusal_key(pod.key, by)).filter(|own| own.namespace == pod.namespace);
        match self.blindness_to(Kind::NodePool) {
            _ if capacity.is_karpenters => of(Autoscaler::Karpenter),
            None => of(Autoscaler::ClusterAutoscaler),
            // Without the NodePools, we cannot tell whose pod it is where both autoscalers run.
            Some(_) if self.has_cluster_autoscaler() => None,
            Some(_) => of(Autoscaler::Karpenter),
        }
    }

    pub fn has_cluster_autoscaler(&self) -> bool {
        self.autoscalers.status.is_some_and(|status| status.is_recent(self.now))
    }

    /// Whether Karpenter has lately turned some pod down for a NodePool's limits.
    pub(super) fn are_limits_blamed(&self) -> bool {
        self.autoscalers.limits_blamed_at.is_some_and(|at| at + RECENT_SECONDS > self.now)
    }

    pub(super) fn set_refusal(&mut self, key: Key, mut refusal: Refusal) {
        refusal.at = refusal.at.min(self.now);
        let own = &mut self.autoscalers;
        if refusal.blames == Blame::NodePoolLimits {
            own.limits_blamed_at = own.limits_blamed_at.max(Some(refusal.at));
        }
        let is_wanted = match self.pods.get(super::key([&refusal.pod_uid])) {
            Some(pod) => pod.node.is_none() && pod.namespace == refusal.namespace,
            // The Event can overtake its pod.
            None => refusal.at + RECENT_SECONDS > self.now && own.refusals.len() < MAX_STRAY_REFUSALS,
        };
        let is_older = |other: &Refusal| other.namespace == refusal.namespace && other.at > refusal.at;
        if is_wanted && !own.refusals.get(&key).is_some_and(is_older) {
            (refusal.namespace, refusal.message) =
                (self.names.text(&refusal.namespace), self.names.text(&refusal.message));
            own.refusals.insert(key, refusal);
        }
    }

    pub(super) fn forget_refusals_of(&mut self, pod: Key) {
        for by in [Autoscaler::Karpenter, Autoscaler::ClusterAutoscaler] {
            self.autoscalers.refusals.remove(&refusal_key(pod, by));
        }
    }
}
