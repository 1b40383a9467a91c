//! Keeps the nodes current. A launched NodeClaim stands in for its node until that exists, so each machine counts once.

use foldhash::HashMap;

use super::node_info::{Expected, NodeInfo, NodeState};
use super::{Key, View, key};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::node_claim::NodeClaim;
use crate::model::node_pool::NodePool;

/// A node's change is matched against every cached shape, and hundreds of nodes can expire in one second.
const MAX_EXPIRED_AT_ONCE: usize = 8;

/// Joins NodeClaims and nodes by their machine, which is the key of their provider ID.
#[derive(Default)]
pub struct Machines {
    /// Only those in flight.
    pub claims: HashMap<Key, NodeClaim>,
    /// Those that are not launched yet.
    pub wanted: HashMap<Key, NodeClaim>,
    claim_of: HashMap<Key, Key>,
    node_of: HashMap<Key, Key>,
}

fn machine(node: &Node) -> Option<Key> {
    (!node.provider_id.is_empty()).then(|| key([&node.provider_id]))
}

/// A node may have the same name as its NodeClaim.
fn stand_in(claim: Key) -> Key {
    !claim
}

impl View {
    pub(super) fn set_node(&mut self, key: Key, node: Option<Node>) {
        let (before, after) =
            (self.nodes.get(key).and_then(|info| machine(&info.node)), node.as_ref().and_then(machine));
        let info = node.map(|node| {
            let claim = after.and_then(|machine| self.machines.claims.get(self.machines.claim_of.get(&machine)?));
            let node_pool = self.node_pools.of_node(&node);
            let expected = Expected {
                startup_taints: [
                    claim.map_or(&[], |claim| &claim.startup_taints),
                    node_pool.map_or(&[], |pool| &pool.template.startup_taints),
                ],
                allocatable: claim.map(|claim| &claim.node.allocatable),
                is_kept_when_empty: node_pool.is_some_and(|pool| pool.keeps_empty_nodes),
            };
            NodeInfo::new(key, node, &expected, self.nodes.get(key), self.now, &mut self.names)
        });
        self.store_node(key, info);

        if before != after {
            if let Some(machine) = before.filter(|machine| self.machines.node_of.get(machine) == Some(&key)) {
                self.machines.node_of.remove(&machine);
            }
            self.machines.node_of.extend(after.map(|machine| (machine, key)));
            for machine in before.into_iter().chain(after) {
                if let Some(claim) = self.machines.claim_of.get(&machine) {
                    self.refresh_stand_in(*claim);
                }
            }
        }
    }

    pub(super) fn set_node_claim(&mut self, key: Key, claim: Option<NodeClaim>) {
        self.machines.wanted.remove(&key);
        self.machines
            .wanted
            .extend(claim.clone().filter(|claim| !claim.wanted_zones.is_empty()).map(|claim| (key, claim)));
        let claim = claim.filter(|claim| claim.is_in_flight);
        let is_new = !self.machines.claims.contains_key(&key);
        if let Some(launch) = claim.as_ref().filter(|_| is_new).and_then(|claim| self.launch_of(&claim.node)) {
            self.tell(launch);
        }
        if self.machines.claims.get(&key) == claim.as_ref() {
            return;
        }
        let before = self.machines.claims.remove(&key).and_then(|claim| machine(&claim.node));
        let after = claim.as_ref().and_then(|claim| machine(&claim.node));
        if let Some(machine) = before {
            self.machines.claim_of.remove(&machine);
        }
        self.machines.claim_of.extend(after.map(|machine| (machine, key)));
        self.machines.claims.extend(claim.map(|claim| (key, claim)));
        self.refresh_stand_in(key);
        for machine in before.into_iter().chain(after) {
            if let Some(node) = self.machines.node_of.get(&machine) {
                self.refresh_node(*node);
            }
        }
    }

    /// Whether the NodePool has a NodeClaim for the zone that is not launched yet.
    pub fn is_launching(&self, node_pool: &str, zone: &str) -> bool {
        let mut claims = self.machines.wanted.values();
        claims.any(|own| {
            own.node.label(keys::NODE_POOL) == Some(node_pool) && own.wanted_zones.iter().any(|own| own == zone)
        })
    }

    /// The nodes that have yet to come up, the oldest first. A NodeClaim that has no Node is among them.
    pub fn starting_nodes(&self) -> impl Iterator<Item = &NodeInfo> {
        self.starting_nodes.iter().filter_map(|(_, key)| self.nodes.get(*key))
    }

    /// `None` removes it.
    pub(super) fn set_node_pool(&mut self, key: Key, pool: Option<NodePool>) {
        let told = |pool: &NodePool| (pool.template.startup_taints.clone(), pool.keeps_empty_nodes);
        let (after, name) = (pool.as_ref().map(told), pool.as_ref().map(|pool| pool.name.clone()));
        let before = match pool {
            Some(pool) => self.node_pools.set(pool),
            None => self.node_pools.remove(key),
        };
        if before.as_ref().map(told).unwrap_or_default() == after.unwrap_or_default() {
            return;
        }
        let name = name.or(before.map(|pool| pool.name));
        let is_its = |node: &Node| node.label(keys::NODE_POOL) == name.as_deref();
        let nodes = self.nodes.registered().filter(|(_, info)| is_its(&info.node)).map(|(_, info)| info.key);
        let claims = self.machines.claims.iter().filter(|(_, claim)| is_its(&claim.node)).map(|(key, _)| *key);
        let (nodes, claims) = (Vec::from_iter(nodes), Vec::from_iter(claims));
        nodes.into_iter().for_each(|key| self.refresh_node(key));
        claims.into_iter().for_each(|key| self.refresh_stand_in(key));
    }

    /// Any that are left over expire in the next calls, which come with each event and each review.
    pub(super) fn expire_new_nodes(&mut self) {
        for _ in 0..MAX_EXPIRED_AT_ONCE {
            let Some(&(at, key)) = self.new_nodes.first().filter(|(at, _)| *at <= self.now) else { return };
            self.new_nodes.remove(&(at, key));
            if self.nodes.get(key).is_some_and(|info| info.is_only_claimed) {
                self.store_node(key, None);
            } else {
                self.refresh_node(key);
            }
        }
    }

    fn refresh_node(&mut self, key: Key) {
        self.set_node(key, self.nodes.get(key).map(NodeInfo::as_received));
    }

    fn refresh_stand_in(&mut self, key: Key) {
        let has_no_node = |claim: &&NodeClaim| {
            !claim.is_registered && machine(&claim.node).is_none_or(|own| !self.machines.node_of.contains_key(&own))
        };
        let info = self.machines.claims.get(&key).filter(has_no_node).map(|claim| {
            let is_kept_when_empty = self.node_pools.of_node(&claim.node).is_some_and(|pool| pool.keeps_empty_nodes);
            let expected = Expected { is_kept_when_empty, ..Expected::default() };
            let mut info = NodeInfo::new(stand_in(key), claim.node.clone(), &expected, None, self.now, &mut self.names);
            info.is_only_claimed = true;
            info
        });
        self.store_node(stand_in(key), info.filter(|info| info.state == NodeState::Arriving));
    }

    fn store_node(&mut self, key: Key, info: Option<NodeInfo>) {
        let before = self.nodes.get(key);
        if before == info.as_ref() {
            return;
        }
        if let Some(until) = before.and_then(|before| before.new_until) {
            self.new_nodes.remove(&(until, key));
        }
        if let Some(since) = before.and_then(|before| before.starting_since) {
            self.starting_nodes.remove(&(since, key));
        }
        self.starting_nodes.extend(info.as_ref().and_then(|info| info.starting_since).map(|since| (since, key)));
        self.new_nodes.extend(info.as_ref().and_then(|info| info.new_until).map(|until| (until, key)));
        let index = self.nodes.index_of(key);
        self.shapes.get_mut().replace_node(&mut self.nodes, index, info);
        self.nodes.release(key);
    }
}
