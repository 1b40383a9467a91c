//! A cluster's nodes, pods and namespaces, cut down to what bears on placement.

mod node;
mod pod;
mod pool;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use self::node::{Node, Taint};
pub use self::pod::StoredPod;
pub use self::pool::PoolView;
use crate::config::Namespace;
use crate::manifest::objects::{Object, into_text};
use crate::model::json::or_default;

#[derive(Debug, Default)]
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// Without those that have finished, which hold no place on a node.
    pub pods: Vec<StoredPod>,
    pub namespaces: HashMap<String, Namespace>,
}

impl Inventory {
    /// Takes a Node, a Pod or a Namespace, and says whether the object was one.
    pub fn add(&mut self, object: Object<'_>) -> Result<bool, String> {
        match object.kind {
            "Node" => self.nodes.push(Node::read(object)?),
            "Pod" => self.pods.extend(StoredPod::read(object)?),
            "Namespace" => drop(self.namespaces.insert(object.name.into(), namespace(object)?)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Sorts by name, and keeps the first of an object that came twice, as from files that overlap.
    pub fn settle(&mut self) {
        self.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        self.nodes.dedup_by(|a, b| a.name == b.name);
        self.pods.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        self.pods.dedup_by(|a, b| !a.name.is_empty() && a.name == b.name && a.namespace == b.namespace);
    }
}

pub fn namespace(object: Object<'_>) -> Result<Namespace, String> {
    #[derive(Deserialize)]
    struct Whole {
        #[serde(default, deserialize_with = "or_default")]
        metadata: Marks,
    }

    let Marks { labels, annotations } = object.parse::<Whole>()?.metadata;
    Ok(Namespace::from_metadata(
        |key| labels.get(key).map(String::as_str),
        |key| annotations.get(key).map(String::as_str),
    ))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Marks {
    #[serde(deserialize_with = "strings")]
    labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "strings")]
    annotations: BTreeMap<String, String>,
}

/// A map of strings, some of which a file written by hand leaves unquoted.
fn strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let map: BTreeMap<String, Value> = or_default(deserializer)?;
    Ok(map.into_iter().map(|(key, value)| (key, into_text(value))).collect())
}
