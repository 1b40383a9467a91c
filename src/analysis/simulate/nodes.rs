//! The cluster's nodes, numbered in the order in which the scheduler walks them.

use std::collections::HashMap;

use super::set::NodeSet;
use super::table::{Id, Names, Table};
use super::taints::Taint;
use super::{Error, Options};
use crate::analysis::inventory;
use crate::model::labels::keys;
use crate::model::quantity::Resources;
use crate::model::text::{Quoted, closest};

pub struct Node<'a> {
    pub name: &'a str,
    pub zone: Option<&'a str>,
    pub allocatable: Resources,
    /// An index into [`Nodes::taints`].
    pub taints: Id,
    source: &'a inventory::Node,
}

pub struct Nodes<'a> {
    /// Those that a what-if takes away come last.
    pub all: Vec<Node<'a>>,
    /// How many are not taken away.
    pub live: usize,
    /// Each distinct list of taints.
    pub taints: Table<Vec<Taint<'a>>, Vec<Taint<'a>>>,
    by_name: HashMap<&'a str, usize>,
}

/// One label on every node.
pub struct Column {
    pub key: String,
    pub values: Names,
    pub of_node: Vec<Option<u32>>,
    /// The nodes that have the label.
    pub labelled: NodeSet,
}

impl<'a> Nodes<'a> {
    pub fn new(given: &'a [inventory::Node], options: &Options) -> Result<Self, Error> {
        if given.is_empty() {
            return Err(Error::NoNodes);
        }
        let instance_type = |node: &'a inventory::Node| node.label(keys::INSTANCE_TYPE);
        check_known("zone", &options.lose_zones, given.iter().filter_map(inventory::Node::zone))?;
        check_known("instance type", &options.lose_instance_types, given.iter().filter_map(instance_type))?;

        let among = |names: &[String], own: Option<&str>| names.iter().any(|name| Some(name.as_str()) == own);
        let (lost, live): (Vec<_>, Vec<_>) = given.iter().partition(|node| {
            among(&options.lose_zones, node.zone()) || among(&options.lose_instance_types, instance_type(node))
        });
        let mut nodes = Self { all: Vec::new(), live: live.len(), taints: Table::default(), by_name: HashMap::new() };
        for source in interleave(live).chain(lost) {
            let (name, taints) = (source.name.as_str(), Taint::all_on(source));
            let allocatable = Resources::parse(&source.allocatable)
                .map_err(|cause| Error::Unreadable { object: format!("Node {name}"), cause: cause.to_string() })?;
            let taints = nodes.taints.id(taints.as_slice(), || taints.clone());
            nodes.by_name.insert(name, nodes.all.len());
            nodes.all.push(Node { name, zone: source.zone(), allocatable, taints, source });
        }
        Ok(nodes)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn column(&self, key: &str) -> Column {
        let mut values = Names::default();
        let of_node: Vec<_> = self.all.iter().map(|node| Some(values.name(node.source.label(key)?) as u32)).collect();
        Column { key: key.into(), values, labelled: NodeSet::of(self.len(), |node| of_node[node].is_some()), of_node }
    }
}

/// One node of each zone in turn, so that a large zone's surplus comes last. A sample of nodes depends on it.
fn interleave(nodes: Vec<&inventory::Node>) -> impl Iterator<Item = &inventory::Node> {
    let mut seen = HashMap::<_, usize>::new();
    let mut round = |zone| *seen.entry(zone).and_modify(|count| *count += 1).or_default();
    let mut ranked: Vec<_> = nodes.into_iter().map(|node| (round(node.zone()), node)).collect();
    ranked.sort_by_key(|(round, node)| (*round, node.zone()));
    ranked.into_iter().map(|(_, node)| node)
}

/// A what-if that takes nothing away would pass for a reassuring result.
fn check_known<'n>(
    what: &'static str,
    wanted: &[String],
    known: impl Iterator<Item = &'n str> + Clone,
) -> Result<(), Error> {
    let Some(name) = wanted.iter().find(|name| !known.clone().any(|known| known == *name)) else { return Ok(()) };
    let hint = closest(name, known).map(|meant| format!(": did you mean {}?", Quoted(meant))).unwrap_or_default();
    Err(Error::NothingToLose { what, name: name.clone(), hint })
}
