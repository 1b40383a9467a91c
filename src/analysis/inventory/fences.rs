//! The fences that really stand. The ledger says only which should, and a replica may have failed to delete one.

use std::collections::BTreeSet;

use bounded_static::ToBoundedStatic;
use serde::Deserialize;
use serde_json::Value;

use crate::manifest::objects::{Malformed, Object};
use crate::model::labels::{LabelSelector, Labels, keys};
use crate::model::pod::Pod;

const TERMS: &str = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Debug, Default)]
pub struct Fences(Vec<Fence>);

#[derive(Clone, Debug)]
struct Fence {
    zone: String,
    namespace: String,
    pods: LabelSelector<'static>,
    namespaces: LabelSelector<'static>,
}

impl Fences {
    /// Keeps the pod if it is a fence that the scheduler obeys. It obeys one that is being deleted until it has gone.
    pub fn add(&mut self, object: Object<'_>) -> Result<(), Malformed> {
        let (pod, json): (Pod<'_>, Value) = (object.parse()?, object.parse()?);
        let Some(zone) = pod.label(keys::FENCE).filter(|_| pod.node().is_some() && !pod.status.has_finished()) else {
            return Ok(());
        };
        for term in json.pointer(TERMS).and_then(Value::as_array).into_iter().flatten() {
            let selector = |name| Some(LabelSelector::deserialize(term.get(name)?).ok()?.to_static());
            if let Some((pods, namespaces)) = selector("labelSelector").zip(selector("namespaceSelector")) {
                self.0.push(Fence { zone: zone.into(), namespace: pod.namespace().into(), pods, namespaces });
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The zones whose fences select the pod.
    pub fn zones_against(&self, pod: &Pod<'_>) -> BTreeSet<&str> {
        self.against(pod).map(|fence| fence.zone.as_str()).collect()
    }

    /// The namespace of the fences that select the pod.
    pub fn namespace_against(&self, pod: &Pod<'_>) -> Option<&str> {
        self.against(pod).next().map(|fence| fence.namespace.as_str())
    }

    fn against(&self, pod: &Pod<'_>) -> impl Iterator<Item = &Fence> {
        // A fence selects namespaces only by their name.
        let namespace = Labels::from_iter([("kubernetes.io/metadata.name", pod.namespace().to_owned())]);
        self.0.iter().filter(move |fence| {
            fence.namespaces.matches(&namespace)
                && pod.metadata.labels.as_ref().is_some_and(|own| fence.pods.matches(own))
        })
    }
}
