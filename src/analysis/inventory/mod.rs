//! A cluster's nodes, pods and namespaces, cut down to what bears on placement.

mod fences;
mod pods;
mod pool;
mod times;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

pub use self::fences::Fences;
pub use self::pods::Pods;
pub use self::pool::PoolView;
pub use self::times::latest_time;
use crate::config::{Config, Namespace};
use crate::manifest::objects::{Malformed, Object};
use crate::model::autoscaler::AutoscalerStatus;
use crate::model::json::or_default;
use crate::model::labels::keys;
use crate::model::metadata::Metadata;
use crate::model::node::Node;
use crate::model::node_pool::NodePool;
use crate::model::pod::{OwnedPod, Pod};
use crate::placement::observe;
use crate::view::{Event, Kind, Ledger, View};

#[derive(Debug, Default)]
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// Without those that have finished, which hold no place on a node.
    pub pods: Pods,
    pub namespaces: HashMap<String, Namespace>,
    pub node_pools: Vec<NodePool>,
    /// Those among the pods that were read.
    pub fences: Fences,
    /// Empty if it was not read.
    pub ledger: Arc<Ledger>,
    /// Storage, NodeClaims, node classes and Cluster Autoscaler's status, which only the cluster view reads.
    others: Vec<Event>,
    /// The autoscalers' Events. The view keeps an old one only if it has the pod.
    refusals: Vec<Event>,
}

impl Inventory {
    /// Says whether the object was of a kind that it holds.
    pub fn add(&mut self, object: Object<'_>) -> Result<bool, Malformed> {
        match object.kind {
            "Node" => self.nodes.push(object.parse()?),
            "Pod" => {
                let pod: Pod<'_> = object.parse()?;
                if pod.label(keys::FENCE).is_some() {
                    self.fences.add(object)?;
                }
                if !pod.status.has_finished() {
                    self.pods.push(pod);
                }
            }
            "Namespace" => drop(self.namespaces.insert(object.name.into(), namespace(object)?)),
            "PersistentVolumeClaim" => self.others.push(Event::VolumeClaim(object.parse()?)),
            "PersistentVolume" => self.others.push(Event::Volume(object.parse()?)),
            "StorageClass" => self.others.push(Event::StorageClass(object.parse()?)),
            "Event" => {
                if is_refusal(object)? {
                    self.refusals.push(Event::Refusal(object.parse()?));
                }
            }
            "ConfigMap" if object.name == AutoscalerStatus::NAME => self.add_autoscaler_status(object)?,
            "NodePool" => self.node_pools.push(object.parse()?),
            "NodeClaim" => self.others.push(Event::NodeClaim(object.parse()?)),
            "EC2NodeClass" => self.others.push(Event::NodeClass(Kind::Ec2NodeClass, object.parse()?)),
            "NodeClass" => self.others.push(Event::NodeClass(Kind::AutoModeNodeClass, object.parse()?)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The object may hold only its metadata, and then has another kind.
    pub fn add_autoscaler_status(&mut self, object: Object<'_>) -> Result<(), Malformed> {
        self.others.push(Event::ClusterAutoscalerStatus(object.parse()?));
        Ok(())
    }

    pub fn has_cluster_autoscaler(&self, now: Timestamp) -> bool {
        self.others
            .iter()
            .any(|own| matches!(own, Event::ClusterAutoscalerStatus(own) if own.is_recent(now.as_second())))
    }

    /// The cluster view, with those pods that `keep` picks. It is given each pod's index too.
    pub fn view_of(&self, config: &Config, keep: impl Fn(usize, &OwnedPod) -> bool, now: Timestamp) -> View {
        let pods = self.pods.iter().enumerate().filter(|(index, pod)| keep(*index, pod)).map(|(_, pod)| {
            let namespace = config.namespace(pod.namespace());
            Event::Pod(observe(&config.snapshot, pod, namespace, now))
        });
        let (nodes, mut view) = (self.nodes.iter().cloned().map(Event::Node), View::default());
        let node_pools = self.node_pools.iter().map(|pool| Event::NodePool(Box::new(pool.clone())));
        view.set_ledger(self.ledger.clone());
        let events = node_pools.chain(self.others.iter().cloned()).chain(nodes).chain(pods);
        events.chain(self.refusals.iter().cloned()).for_each(|event| view.apply(event, now));
        view
    }

    pub fn nodes_by_name(&self) -> HashMap<&str, &Node> {
        self.nodes.iter().map(|node| (node.name.as_str(), node)).collect()
    }

    /// Sorts by name, and keeps the first of an object that came twice, as from files that overlap.
    pub fn settle(&mut self) {
        self.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        self.nodes.dedup_by(|a, b| a.name == b.name);
        self.pods.settle();
    }
}

/// A saved cluster has all Events, where the webhook's watches have field selectors.
fn is_refusal(object: Object<'_>) -> Result<bool, Malformed> {
    let event: serde_json::Value = object.parse()?;
    let source = event["source"]["component"].as_str().or(event["reportingComponent"].as_str());
    let is_an_autoscalers = matches!(
        source.zip(event["reason"].as_str()),
        Some(("karpenter", "FailedScheduling") | ("cluster-autoscaler", "NotTriggerScaleUp"))
    );
    Ok(is_an_autoscalers && event["involvedObject"]["kind"] == "Pod")
}

fn namespace(object: Object<'_>) -> Result<Namespace, Malformed> {
    #[derive(Deserialize)]
    struct Whole<'a> {
        #[serde(borrow, default, deserialize_with = "or_default")]
        metadata: Metadata<'a>,
    }

    let Whole { metadata } = object.parse()?;
    Ok(Namespace::from_metadata(|key| metadata.label(key), |key| metadata.annotation(key)))
}
