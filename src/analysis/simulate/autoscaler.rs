//! The pods that wait for a new node. The cluster view says where one can be added; its size is not modelled.

use std::collections::HashMap;
use std::sync::Arc;

use bounded_static::ToBoundedStatic;

use super::Options;
use super::ids::Id;
use super::runs::Placement;
use super::world::{Needs, NewNode, World};
use crate::analysis::inventory::Inventory;
use crate::config::Snapshot;
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::node::Node;
use crate::model::node_pool::NodePool;
use crate::model::pod::Term;
use crate::view::{self, CapacityQuery, Event, Growth, Kind, NoGrowth, Shape, View, ZoneCapacity};

pub struct Autoscaler<'a> {
    /// The webhook's decisions use it too, so that they see a NodePool reach its limit.
    pub view: View,
    config: &'a Snapshot,
    options: &'a Options,
    /// Each with the requests of the pods that wait for it added to what it uses.
    node_pools: HashMap<&'a str, NodePool>,
}

/// Why no node is added for a pod.
pub struct Refusal {
    pub why: Option<String>,
    /// One would be, but for the config or a what-if.
    pub is_by_change: bool,
}

/// Whether the view could say of any zone that it can grow.
pub fn exists(config: &Snapshot, cluster: &Inventory, options: &Options) -> bool {
    !cluster.node_pools.is_empty()
        || cluster.has_cluster_autoscaler(options.now)
        || config.pools().map(|(_, pool)| pool).chain([&config.defaults]).any(|pool| pool.autoscaled == Some(true))
        || cluster.nodes.iter().any(|node| node.label(keys::NODE_POOL).is_some())
}

impl<'a> Autoscaler<'a> {
    /// Takes the `lost` nodes out of the view, and out of what their NodePools use.
    pub fn new(view: View, config: &'a Snapshot, cluster: &'a Inventory, lost: &[&Node], options: &'a Options) -> Self {
        let node_pools = cluster.node_pools.iter().map(|pool| (pool.name.as_str(), pool.clone())).collect();
        let mut this = Self { view, config, options, node_pools };
        for node in lost {
            this.view.apply(Event::Gone(Kind::Node, view::key([&node.name])), options.now);
            if let Some(name) = node.label(keys::NODE_POOL) {
                this.change(name, |pool| pool.used = pool.used.without(&node.allocatable));
            }
        }
        this
    }

    pub fn is_lost(&self, zone: &str) -> bool {
        self.options.lose_zones.iter().any(|lost| lost == zone)
    }

    /// A node in the first of these zones that can grow.
    pub fn add_in(&mut self, needs: &Needs, zones: &[Arc<str>]) -> Option<NewNode> {
        let all = self.zones(needs);
        let zone = zones.iter().find_map(|zone| all.iter().find(|own| own.zone == *zone && own.grows()))?;
        Some(self.add(needs, zone, true))
    }

    /// Gives a new node to each pod that has none and can get one. Says for the others why not, by their `needs`.
    pub fn add_for_the_rest(&mut self, world: &mut World<'_>, placement: &Placement) -> HashMap<Id, Refusal> {
        // Pods with one plan have one spread selector, so these stand for the counts that their spread goes by.
        let mut counts = HashMap::<Id, HashMap<Arc<str>, u32>>::new();
        for (pod, node) in world.queue.iter().zip(placement) {
            if let Some(zone) = node.and_then(|node| world.compiler.matcher.nodes.all[node].zone()) {
                *counts.entry(pod.plan).or_default().entry(zone.into()).or_default() += 1;
            }
        }
        let mut refusals = HashMap::new();
        for (pod, _) in world.queue.iter_mut().zip(placement).filter(|(_, node)| node.is_none()) {
            let (Some(id), None) = (pod.needs, &pod.new_node) else { continue };
            let (needs, counts) = (&world.needs[id], counts.entry(pod.plan).or_default());
            let spread = world.compiler.plans[pod.plan].rules.spread.iter();
            let spread =
                spread.filter(|rule| self.config.is_zone_key(&world.compiler.matcher.columns[rule.column].key));
            let max_skew = spread.map(|rule| if rule.is_hard { rule.max_skew } else { u32::MAX }).min();

            let zones = self.zones(needs);
            let count = |zone: &ZoneCapacity| counts.get(&zone.zone).copied().unwrap_or(0);
            let fewest = zones.iter().filter(|zone| zone.offers()).map(count).min().unwrap_or(0);
            let is_open = |zone: &&ZoneCapacity| zone.grows() && count(zone) - fewest < max_skew.unwrap_or(u32::MAX);
            let open = Vec::from_iter(zones.iter().filter(is_open));
            let is_chosen = |zone: &ZoneCapacity| needs.zone.as_ref() == Some(&zone.zone);
            let Some(zone) = open.iter().min_by_key(|zone| (!is_chosen(zone), count(zone))) else {
                refusals.entry(id).or_insert_with(|| self.refusal(needs, &zones));
                continue;
            };
            // With no rule to follow, an autoscaler takes the zone that it likes best, often the cheapest.
            let is_zone_known = is_chosen(zone) || max_skew.is_some() || open.len() == 1;
            pod.new_node = Some(self.add(needs, zone, is_zone_known));
            *counts.entry(zone.zone.clone()).or_default() += 1;
        }
        refusals
    }

    fn add(&mut self, needs: &Needs, zone: &ZoneCapacity, is_zone_known: bool) -> NewNode {
        if let Growth::ByNodePool(name, _) = &zone.growth {
            self.change(name, |pool| pool.used += &needs.shape.requests);
        }
        NewNode { zone: is_zone_known.then(|| zone.zone.clone()), growth: zone.growth.clone() }
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut NodePool)) {
        if let Some(pool) = self.node_pools.get_mut(name) {
            change(pool);
            self.view.apply(Event::NodePool(Box::new(pool.clone())), self.options.now);
        }
    }

    fn refusal(&self, needs: &Needs, zones: &[ZoneCapacity]) -> Refusal {
        let causes =
            || zones.iter().filter_map(|zone| if let Growth::No(why) = &zone.growth { Some(why) } else { None });
        let closest = causes().min_by_key(|why| match why {
            NoGrowth::NodePool(_, obstacle) => (false, Some(obstacle)),
            _ => (true, None),
        });
        let why = match closest {
            _ if self.node_pools.is_empty() => None,
            Some(NoGrowth::NoNodePool) | None => {
                Some("no NodePool is known to allow a zone that the pod may use".into())
            }
            Some(why) => Some(why.to_string()),
        };
        Refusal { why, is_by_change: self.ask(needs, needs.relaxed.clone()).iter().any(ZoneCapacity::grows) }
    }

    /// The pod's zones, without what the what-ifs take away.
    fn zones(&self, needs: &Needs) -> Vec<ZoneCapacity> {
        let lost_types = &self.options.lose_instance_types;
        let mut zones = if lost_types.is_empty() {
            self.ask(needs, needs.shape.clone())
        } else {
            let mut zones = self.ask(needs, Arc::new(without_types(&needs.shape, lost_types)));
            // Only a NodePool, or a node of another type, shows that the pod can do without the lost types.
            if zones.iter().all(|zone| zone.nodes == 0) {
                zones.retain(|zone| {
                    !matches!(zone.growth, Growth::ByConfig | Growth::ByClusterAutoscaler | Growth::Guessed)
                });
            }
            zones
        };
        zones.retain(|zone| !self.is_lost(&zone.zone));
        zones
    }

    fn ask(&self, needs: &Needs, shape: Arc<Shape>) -> Vec<ZoneCapacity> {
        let pool = self.config.pool(&needs.pool).unwrap_or(&self.config.defaults);
        let listed = pool.listed_zones.iter().map(String::as_str);
        let listed = Vec::from_iter(listed.filter(|zone| shape.rules.allows_zone(zone)));
        let query = CapacityQuery::new(self.config, &needs.pool, pool, shape, &listed);
        self.view.capacity(&query).map(|capacity| capacity.zones).unwrap_or_default()
    }
}

fn without_types(shape: &Shape, types: &[String]) -> Shape {
    let rule = Requirement::new(keys::INSTANCE_TYPE, Operator::NotIn, types.iter().map(String::as_str)).to_static();
    let mut rules = (*shape.rules).clone();
    for term in rules.terms.get_or_insert_with(|| vec![Term::default()]) {
        term.match_expressions.push(rule.clone());
    }
    Shape { rules: Arc::new(rules), ..shape.clone() }
}
