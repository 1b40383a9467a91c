//! A cluster's nodes, pods and namespaces, cut down to what bears on placement.

mod pods;
mod pool;

use std::collections::HashMap;

use serde::Deserialize;

pub use self::pods::Pods;
pub use self::pool::PoolView;
use crate::config::Namespace;
use crate::manifest::objects::{Malformed, Object};
use crate::model::json::or_default;
use crate::model::metadata::Metadata;
use crate::model::node::Node;
use crate::model::pod::Pod;

#[derive(Debug, Default)]
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// Without those that have finished, which hold no place on a node.
    pub pods: Pods,
    pub namespaces: HashMap<String, Namespace>,
}

impl Inventory {
    /// Takes a Node, a Pod or a Namespace, and says whether the object was one.
    pub fn add(&mut self, object: Object<'_>) -> Result<bool, Malformed> {
        match object.kind {
            "Node" => self.nodes.push(object.parse()?),
            "Pod" => {
                let pod: Pod<'_> = object.parse()?;
                if !pod.status.has_finished() {
                    self.pods.push(pod);
                }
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
        self.pods.settle();
    }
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
