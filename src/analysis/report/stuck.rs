//! Pods of any kind that have a node and hang in ContainerCreating, whether or not their zone is found sick.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::run::zone_name;
use crate::config::{AutoCordon, Config};
use crate::model::node::Node;
use crate::model::pod::OwnedPod;
use crate::placement::observe;
use crate::view::{Phase, PodInfo};

/// The stuck pods of one namespace in one zone.
#[derive(Debug, Serialize)]
pub struct Stuck {
    pub zone: String,
    pub namespace: String,
    pub pods: Vec<String>,
    /// When the last of them was bound.
    pub newest: Option<Timestamp>,
}

pub fn is_stuck(pod: &PodInfo, settings: &AutoCordon, now: Timestamp) -> bool {
    pod.phase == Phase::Starting { has_sandbox: Some(false) } && now.as_second() - pod.bound >= settings.after.as_secs()
}

#[derive(Default)]
pub struct StuckPods(BTreeMap<(String, String), Stuck>);

impl StuckPods {
    /// Keeps the pod if it is stuck.
    pub fn add(&mut self, pod: &OwnedPod, node: Option<&Node>, config: &Config, now: Timestamp) {
        if pod.status.has_sandbox() != Some(false) {
            return;
        }
        let info = observe(&config.snapshot, pod.clone(), config.namespace(pod.namespace()), now);
        if is_stuck(&info, &config.snapshot.auto_cordon, now) {
            let (zone, namespace) = (zone_name(node).to_owned(), pod.namespace().to_owned());
            let key = (zone.clone(), namespace.clone());
            let group = self.0.entry(key).or_insert(Stuck { zone, namespace, pods: Vec::new(), newest: None });
            group.pods.push(pod.metadata.name.to_string());
            group.newest = group.newest.max(Timestamp::from_second(info.bound).ok());
        }
    }

    /// The newest come first, so that old debris does not hide a fault that is going on.
    pub fn finish(self) -> Vec<Stuck> {
        let mut all = Vec::from_iter(self.0.into_values());
        all.sort_by_key(|group| std::cmp::Reverse(group.newest));
        all
    }
}
