//! Whether a pin can be kept and lifted: the state of the fences, and what stands in the way of waking the scheduler.

use std::sync::Arc;

use foldhash::HashMap;

use super::counts::Counts;
use super::{Key, Kind, View, key};
use crate::model::quota::Quota;

/// The default is that of a replica which can keep fences, on a cluster whose scheduler needs no waking.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fencing {
    /// This replica cannot create and delete fences, or does not know yet that it can.
    pub fails: bool,
    /// The fences' namespace, if the scheduler may not try a pod again when a fence goes.
    pub wakes_from: Option<Arc<str>>,
}

/// The quotas that count pods with anti-affinity across namespaces.
#[derive(Default)]
pub struct Quotas {
    pub namespace_of: HashMap<Key, Key>,
    namespaces: Counts,
}

impl Quotas {
    pub fn set(&mut self, own: Key, quota: Option<&Quota>) {
        self.namespace_of.remove(&own).into_iter().for_each(|namespace| self.namespaces.add(namespace, -1));
        if let Some(quota) = quota.filter(|quota| quota.limits_cross_namespace_affinity) {
            self.namespace_of.insert(own, key([&quota.namespace]));
            self.namespaces.add(key([&quota.namespace]), 1);
        }
    }
}

impl View {
    /// Whether a quota might refuse a pod of the namespace for a wake term. One in the fences' namespace suggests that
    /// the API server refuses such terms wherever there is none.
    pub fn may_refuse_wake_term(&self, namespace: &str) -> bool {
        let mut namespaces = [namespace].into_iter().chain(self.fencing.wakes_from.as_deref());
        self.blindness_to(Kind::Quota).is_some() || namespaces.any(|own| self.quotas.namespaces.contains(key([own])))
    }

    /// Whether a running pod's anti-affinity might keep a pod of the namespace out of a whole zone.
    pub fn may_be_repelled(&self, namespace: &str) -> bool {
        [namespace, ""].iter().any(|own| self.repelling.contains(key([own])))
    }
}
