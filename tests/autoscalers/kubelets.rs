//! The kwok providers make Node objects and no machines, so this plays their kubelets.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::outcome::PRICE;
use crate::pods::path_of;
use crate::support::Cluster;
use crate::support::objects::ZONE;
use crate::support::work::{label, name_of};

const NOT_READY: &str = "node.kubernetes.io/not-ready";

/// Runs until the sender of `ended` is dropped. A bought node is Ready 6 to 16 s after it registers, unless its zone
/// is `broken`. Calls may lose a race with the autoscaler, and are made again in the next round.
pub fn play(cluster: &Cluster, broken: Option<&str>, ended: Receiver<()>) {
    let (mut random, mut boots) = (StdRng::seed_from_u64(1), HashMap::new());
    while ended.recv_timeout(Duration::from_millis(700)) == Err(RecvTimeoutError::Timeout) {
        let now = Timestamp::now().round(jiff::Unit::Second).unwrap();
        for node in cluster.list("/api/v1/nodes") {
            let is_bought = label(&node, PRICE).is_some();
            let boot = *boots.entry(name_of(&node).to_owned()).or_insert_with(|| {
                Instant::now() + Duration::from_secs_f64(if is_bought { random.random_range(6.0..16.0) } else { 0.0 })
            });
            let is_broken = is_bought && label(&node, ZONE) == broken;
            if !is_broken && boot <= Instant::now() && taints(&node).any(|taint| taint["key"] == NOT_READY) {
                make_ready(cluster, name_of(&node), now);
            }
        }
        for pod in cluster.list("/api/v1/pods?fieldSelector=spec.nodeName!%3D,status.phase%3DPending") {
            let running = json!({"status": {"phase": "Running", "startTime": now}});
            let _ = cluster.request("PATCH", &format!("{}/status", path_of(&pod)), Some(&running));
        }
        // The tests' own pods have no grace period, so only a fence waits for its kubelet.
        for fence in cluster.fences().iter().filter(|fence| fence["metadata"]["deletionTimestamp"].is_string()) {
            let _ = cluster.request("DELETE", &format!("{}?gracePeriodSeconds=0", path_of(fence)), None);
        }
    }
}

fn taints(node: &Value) -> impl Iterator<Item = &Value> {
    node["spec"]["taints"].as_array().into_iter().flatten()
}

fn make_ready(cluster: &Cluster, name: &str, now: Timestamp) {
    let path = format!("/api/v1/nodes/{name}");
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}]}});
    if let Ok(node) = cluster.request("PATCH", &format!("{path}/status"), Some(&ready)) {
        let kept = Vec::from_iter(taints(&node).filter(|taint| taint["key"] != NOT_READY));
        let version = &node["metadata"]["resourceVersion"];
        let change = json!({"metadata": {"resourceVersion": version}, "spec": {"taints": kept}});
        let _ = cluster.request("PATCH", &path, Some(&change));
    }
}
