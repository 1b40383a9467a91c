//! The cluster's nodes, numbered in the order in which the scheduler walks them.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::ids::{Block, Id, NodeSet, nodes_in};
use super::{Error, Options};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::taint::Taint;
use crate::model::text::{Quoted, closest};

pub struct Nodes<'a> {
    /// Those that a what-if takes away come last.
    pub all: Vec<&'a Node>,
    /// How many are not taken away.
    pub live: usize,
    /// Each distinct list of taints.
    pub taints: IndexSet<&'a [Taint<'static>]>,
    /// For each node, an index into `taints`.
    pub taints_of: Vec<Id>,
    by_name: HashMap<&'a str, usize>,
}

/// With no more domains than this, it pays to keep the nodes of each as a set.
const FEW_DOMAINS: usize = 16;

/// One label on every node. Each of its values is a domain.
pub struct Column {
    pub key: String,
    pub domains: Domains,
    pub of_node: Vec<Option<u32>>,
    /// The nodes that have the label.
    pub labelled: NodeSet,
}

pub enum Domains {
    /// As of zones: the nodes of each.
    Few(Vec<NodeSet>),
    /// As of host names. A domain has the number of its node.
    OnePerNode,
    /// As of racks.
    Many,
}

impl Column {
    /// How many domains these nodes are in, given as blocks with their indices.
    pub fn count_domains(&self, blocks: impl Iterator<Item = (usize, Block)> + Clone) -> usize {
        match &self.domains {
            Domains::Few(all) => {
                let is_met =
                    |nodes: &&NodeSet| blocks.clone().any(|(index, block)| nodes.as_slice()[index] & block != 0);
                all.iter().filter(is_met).count()
            }
            Domains::OnePerNode => {
                blocks.map(|(index, block)| (self.labelled.as_slice()[index] & block).count_ones() as usize).sum()
            }
            Domains::Many => {
                let domains =
                    blocks.flat_map(|(index, block)| nodes_in(index, block)).filter_map(|node| self.of_node[node]);
                let mut seen = NodeSet::with_capacity(self.of_node.len());
                domains.filter(|domain| !seen.put(*domain as usize)).count()
            }
        }
    }
}

impl<'a> Nodes<'a> {
    /// `can_grow_in` says whether a NodePool has the zone, which can then be lost although it has no node.
    pub fn new(given: &'a [Node], can_grow_in: impl Fn(&str) -> bool, options: &Options) -> Result<Self, Error> {
        let instance_type = |node: &'a Node| node.label(keys::INSTANCE_TYPE);
        let without_growth = Vec::from_iter(options.lose_zones.iter().filter(|zone| !can_grow_in(zone)).cloned());
        check_known("zone", &without_growth, given.iter().filter_map(Node::zone))?;
        check_known("instance type", &options.lose_instance_types, given.iter().filter_map(instance_type))?;

        let among = |names: &[String], own: Option<&str>| names.iter().any(|name| Some(name.as_str()) == own);
        let (lost, live): (Vec<_>, Vec<_>) = given.iter().partition(|node| {
            among(&options.lose_zones, node.zone()) || among(&options.lose_instance_types, instance_type(node))
        });
        let (live, all) = (live.len(), Vec::from_iter(interleave(live).chain(lost)));
        let mut taints = IndexSet::new();
        let taints_of = all.iter().map(|node| taints.insert_full(node.taints.as_slice()).0).collect();
        let by_name = all.iter().enumerate().map(|(index, node)| (node.name.as_str(), index)).collect();
        Ok(Self { all, live, taints, taints_of, by_name })
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn set_of(&self, passes: impl Fn(usize) -> bool) -> NodeSet {
        let mut set = NodeSet::with_capacity(self.len());
        set.extend((0..self.len()).filter(|node| passes(*node)));
        set
    }

    pub fn column(&self, key: &str) -> Column {
        let mut values = IndexSet::new();
        let mut of_node: Vec<_> =
            self.all.iter().map(|node| Some(values.insert_full(node.label(key)?).0 as u32)).collect();
        let labelled = self.set_of(|node| of_node[node].is_some());
        let domains = if values.len() <= FEW_DOMAINS {
            Domains::Few(
                (0..values.len() as u32).map(|domain| self.set_of(|node| of_node[node] == Some(domain))).collect(),
            )
        } else if values.len() == labelled.count_ones(..) {
            labelled.ones().for_each(|node| of_node[node] = Some(node as u32));
            Domains::OnePerNode
        } else {
            Domains::Many
        };
        Column { key: key.into(), domains, of_node, labelled }
    }
}

/// One node of each zone in turn, so that a large zone's surplus comes last. A sample of nodes depends on it.
fn interleave(nodes: Vec<&Node>) -> impl Iterator<Item = &Node> {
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
