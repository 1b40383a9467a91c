//! A cordon before it is made: whether its zone exists, its ConfigMaps, and what it does to each pool.

mod effects;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

pub use self::effects::{Effect, PodCounts, PoolEffect, count_pods};
use crate::analysis::inventory::PoolView;
use crate::config::Snapshot;
use crate::model::labels::{keys, syntax};
use crate::model::node::Node;
use crate::model::text::{Quoted, closest};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no node or pool has the zone {}: {help}", Quoted(.zone))]
    UnknownZone { zone: String, help: String },
    #[error("no ConfigMap or node names the pool {}: did you mean {meant}?", Quoted(.pool))]
    UnknownPool { pool: String, meant: String },
}

/// The text of one cordon's ConfigMap.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub zone: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Empty for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

pub fn check_zone(zone: &str, config: &Snapshot, nodes: &[Node]) -> Result<(), Error> {
    let listed = PoolView::all(config, &[]).into_iter().filter_map(|view| view.listed(keys::ZONE)).flatten();
    let known: BTreeSet<_> = nodes.iter().filter_map(Node::zone).chain(listed).collect();
    if known.contains(zone) {
        return Ok(());
    }
    let by_id = nodes.iter().find(|node| node.label(keys::ZONE_ID) == Some(zone)).and_then(Node::zone);
    // Zones differ in one letter, so several are often as near as each other.
    let distance = |other: &str| strsim::osa_distance(&zone.to_lowercase(), &other.to_lowercase());
    let nearest = closest(zone, known.iter().copied())
        .filter(|meant| known.iter().filter(|other| distance(other) == distance(meant)).count() == 1);
    let ending: Vec<_> = known.iter().copied().filter(|other| other.ends_with(zone)).collect();
    let help = match by_id.or(nearest).or(ending.first().copied().filter(|_| ending.len() == 1)) {
        Some(meant) => format!("did you mean {meant}?"),
        None if known.is_empty() => format!("none has the label {}", keys::ZONE),
        None => format!("did you mean one of {}?", Vec::from_iter(known).join(", ")),
    };
    Err(Error::UnknownZone { zone: zone.into(), help })
}

/// The pools that the config or a node's pool key names.
fn known_pools<'a>(config: &'a Snapshot, nodes: &'a [Node]) -> BTreeSet<&'a str> {
    let on_nodes = nodes.iter().flat_map(|node| config.pool_keys.iter().filter_map(|key| node.label(key)));
    let on_nodes = on_nodes.map(|name| config.resolve(name));
    config.pools.keys().map(String::as_str).chain([config.default_pool.as_str()]).chain(on_nodes).collect()
}

/// Returns the pools that nothing names. Pods may still name them, unless the name looks mistyped.
pub fn check_pools<'a>(pools: &'a [String], config: &Snapshot, nodes: &[Node]) -> Result<Vec<&'a str>, Error> {
    let known = known_pools(config, nodes);
    let unknown =
        pools.iter().filter(|pool| !known.contains(pool.as_str()) && !config.names_pool(config.resolve(pool)));
    let judged = unknown.map(|pool| match closest(pool, known.iter().copied()) {
        Some(meant) => Err(Error::UnknownPool { pool: pool.clone(), meant: meant.into() }),
        None => Ok(pool.as_str()),
    });
    judged.collect()
}

/// One name for each zone and pool, so that cordoning again replaces that cordon and no other.
pub fn config_map_name(zone: &str, pool: Option<&str>) -> String {
    object_name("cordon", zone, pool)
}

/// `KIND-FIRST.SECOND`, or a plainer name with a hash where that would be invalid or could stand for other parts too.
pub(super) fn object_name(kind: &str, first: &str, second: Option<&str>) -> String {
    let name = second.map_or(format!("{kind}-{first}"), |second| format!("{kind}-{first}.{second}"));
    if syntax::is_dns_name(&name) && !first.contains('.') {
        return name;
    }
    let plain = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{plain}-{:06x}", xxh64(second.unwrap_or_default().as_bytes(), xxh64(first.as_bytes(), 0)) >> 40)
}

/// It has none of Helm's or Argo CD's labels, so they leave it alone.
pub(super) fn config_map(kind: &str, name: &str, namespace: &str, text: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace, "labels": {keys::CONFIG: kind}},
        "data": {format!("{kind}.yaml"): text},
    })
}

impl Request {
    /// One cordon for each pool, so that each can be lifted alone.
    pub fn split(&self) -> Vec<Self> {
        let each = self.pools.iter().map(|pool| Self { pools: vec![pool.clone()], ..self.clone() });
        each.chain(self.pools.is_empty().then(|| self.clone())).collect()
    }

    pub fn config_map(&self, namespace: &str, text: &str) -> Value {
        let name = config_map_name(&self.zone, self.pools.first().map(String::as_str));
        config_map("cordon", &name, namespace, text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Store;

    fn node(zone: &str, id: &str) -> Node {
        let labels = [(keys::ZONE, zone.to_owned()), (keys::ZONE_ID, id.to_owned())];
        Node { labels: labels.into_iter().collect(), ..Node::default() }
    }

    #[test]
    fn suggests_the_zone_that_was_meant() {
        let (config, nodes) =
            (Store::default().compile(), [node("us-west-2a", "usw2-az2"), node("us-west-2b", "usw2-az1")]);
        let help = |zone| check_zone(zone, &config, &nodes).unwrap_err().to_string();
        for typed in ["us-west2b", "US-WEST-2B", "usw2-az1", "2b"] {
            assert!(help(typed).ends_with("did you mean us-west-2b?"), "{}", help(typed));
        }
        assert!(help("us-west-2c").ends_with("one of us-west-2a, us-west-2b?"));
    }

    #[test]
    fn names_are_valid_and_distinct() {
        let pairs = [("a", None), ("a", Some("b")), ("a.b", None), ("a-b", None), ("a", Some("B")), ("a", Some("b_c"))];
        let names = pairs.map(|(zone, pool)| config_map_name(zone, pool));
        assert!(names.iter().all(|name| syntax::is_dns_name(name)), "{names:?}");
        assert_eq!(BTreeSet::from_iter(&names).len(), pairs.len());
    }
}
