//! A cluster's nodes, pods and namespaces, cut down to what bears on placement.

mod pool;

use std::collections::HashMap;

use serde::Deserialize;

pub use self::pool::PoolView;
use crate::config::Namespace;
use crate::manifest::objects::{Malformed, Object};
use crate::model::json::or_default;
use crate::model::metadata::Metadata;
use crate::model::node::Node;
use crate::model::pod::{OwnedPod, Pod};

#[derive(Debug, Default)]
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// Without those that have finished, which hold no place on a node.
    pub pods: Vec<OwnedPod>,
    pub namespaces: HashMap<String, Namespace>,
}

impl Inventory {
    /// Takes a Node, a Pod or a Namespace, and says whether the object was one.
    pub fn add(&mut self, object: Object<'_>) -> Result<bool, Malformed> {
        match object.kind {
            "Node" => self.nodes.push(object.parse()?),
            "Pod" => {
                let pod: Pod<'_> = object.parse()?;
                self.pods.extend((!pod.status.has_finished()).then(|| pod.into_owned()));
            }
            "Namespace" => drop(self.namespaces.insert(object.name.into(), namespace(object)?)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Sorts by name, and keeps the first of an object that came twice, as from files that overlap.
    pub fn settle(&mut self) {
        self.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        self.nodes.dedup_by(|a, b| a.name == b.name);
        self.pods.sort_by(|a, b| full_name(a).cmp(&full_name(b)));
        self.pods.dedup_by(|a, b| !a.metadata.name.is_empty() && full_name(a) == full_name(b));
    }
}

fn full_name(pod: &OwnedPod) -> (&str, &str) {
    (pod.namespace(), &pod.metadata.name)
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
