//! The term that lets us wake the scheduler for a pod whose pin is lifted.
//!
//! Kubernetes 1.32 to 1.35 try a pod again when a fence goes only if some node was too full for it. They also do when a
//! pod is deleted that the pod's own anti-affinity matches. So a pod that may need it gets such a term, which excludes
//! no node. It costs the scheduler a little for the pod's whole life, so other pods do not.

use std::sync::Arc;

use serde_json::{Value, json};

use super::subject::Subject;
use crate::model::labels::keys;
use crate::view::{Unmodelled, View, ZoneCapacity};

/// Whether a pod that is pinned to the zone might wait on after its pin is lifted.
pub(super) fn is_needed(Subject { pod, context, .. }: Subject<'_>, view: &View, zone: &ZoneCapacity) -> bool {
    let is_sure_to_fit = zone.room > zone.free_on_arriving_nodes
        && Unmodelled::of(&pod.spec).is_empty()
        && !view.may_be_repelled(context.namespace_name);
    view.fencing.wakes_from.is_some() && !is_sure_to_fit && !zone.has_full_node
}

/// The fences' namespace, if the pod can have the term. The scheduler wants *all* of a pod's terms to match.
pub(super) fn term_for(Subject { pod, context, .. }: Subject<'_>, view: &View) -> Option<Arc<str>> {
    let may_have = if context.is_ungating {
        pod.spec.wake_term().is_some()
    } else {
        !view.may_refuse_wake_term(context.namespace_name)
    };
    view.fencing.wakes_from.clone().filter(|_| may_have && pod.spec.own_anti_affinity().next().is_none())
}

pub(super) fn term(fence_namespace: &str) -> Value {
    json!({
        "topologyKey": keys::HOSTNAME,
        "namespaces": [fence_namespace],
        "labelSelector": {"matchExpressions": [{"key": keys::WAKE, "operator": "Exists"}]},
    })
}
