//! How near a pod is to having a node, in the cluster as it stands.

use std::collections::HashMap;

use crate::analysis::inventory::Inventory;
use crate::model::node::Node;
use crate::model::node_rules::NodeRules;
use crate::model::resources::Resources;

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    /// None that matches could hold it, even when empty.
    NoNode,
    NodesFull,
    Room,
}

pub struct Room<'a> {
    nodes: HashMap<&'a str, (&'a Node, Resources)>,
    /// Whether the pods of every namespace were read. If not, there is less room than it seems.
    pub is_exact: bool,
    known: HashMap<(NodeRules<'static>, Resources), Prospect>,
}

impl<'a> Room<'a> {
    pub fn new(inventory: &'a Inventory, is_exact: bool) -> Self {
        let empty = inventory.nodes.iter().map(|node| (node.name.as_str(), (node, Resources::default())));
        let mut nodes: HashMap<_, _> = empty.collect();
        for pod in inventory.pods.iter() {
            if let Some((_, requested)) = pod.node().and_then(|name| nodes.get_mut(name)) {
                *requested += &pod.requests();
            }
        }
        Self { nodes, is_exact, known: HashMap::new() }
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes.get(name).map(|(node, _)| *node)
    }

    pub fn prospect(&mut self, rules: NodeRules<'static>, requests: &Resources) -> Prospect {
        *self.known.entry((rules, requests.clone())).or_insert_with_key(|(rules, _)| {
            let fits = |node: &Node, requested: &Resources| requests.lacking(&node.allocatable, requested).is_none();
            let usable =
                self.nodes.values().filter(|(node, _)| fits(node, &Resources::default()) && rules.matches(node));
            let each = usable
                .map(|(node, requested)| if fits(node, requested) { Prospect::Room } else { Prospect::NodesFull });
            each.max().unwrap_or(Prospect::NoNode)
        })
    }
}
