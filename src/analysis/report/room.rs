//! How near a pod is to having a node, by the view's answer for its rules.

use std::sync::Arc;

use bounded_static::ToBoundedStatic;

use super::facts::Facts;
use crate::analysis::replay::Replay;
use crate::model::labels::keys;
use crate::model::node_rules::NodeRules;
use crate::model::pod::Term;
use crate::view::{Capacity, CapacityQuery, Shape, Unmodelled, ZoneCapacity};

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    /// None that matches could hold it, even when empty.
    NoNode,
    NodesFull,
    NewNode,
    Room,
}

impl Prospect {
    /// `is_sold_out` says that the zone ought to grow, and has not.
    pub fn in_zone(zone: &ZoneCapacity, is_sold_out: bool) -> Self {
        // Not `room`, from which the waiting pod itself has been taken.
        if zone.fitting > 0 {
            Self::Room
        } else if (zone.free > 0 || zone.grows()) && !is_sold_out {
            Self::NewNode
        } else if zone.offers() {
            Self::NodesFull
        } else {
            Self::NoNode
        }
    }

    /// The best of the zones, and of the nodes that have no zone.
    pub fn of(capacity: &Capacity, in_zone: impl Fn(&ZoneCapacity) -> Self) -> Self {
        let elsewhere = if capacity.fitting_elsewhere > 0 { Self::Room } else { Self::NoNode };
        capacity.zones.iter().map(in_zone).fold(elsewhere, Self::max)
    }
}

impl Facts<'_> {
    /// For the replayed pod, if it had these rules. `None` if no nodes were read.
    pub fn capacity(&self, replay: &Replay<'_>, rules: &NodeRules<'_>) -> Option<Capacity> {
        let shape = Arc::new(Shape::new(rules.to_static(), replay.pod));
        self.ask(replay.governing_pool(), shape, replay.namespace, Unmodelled::of(&replay.pod.spec))
    }

    /// For no pod in particular, so without the stalls of one namespace.
    pub fn capacity_for(&self, pool_name: &str, shape: Arc<Shape>) -> Option<Capacity> {
        self.ask(pool_name, shape, "", Unmodelled::default())
    }

    fn ask(&self, pool_name: &str, shape: Arc<Shape>, namespace: &str, unmodelled: Unmodelled) -> Option<Capacity> {
        let (config, view) =
            (&self.config.snapshot, self.view.filter(|view| view.blindness_to_nodes_or_pods().is_none())?);
        let pool = config.pool(pool_name).unwrap_or(&config.defaults);
        let listed = Vec::from_iter(pool.listed_zones.iter().map(String::as_str).filter(|zone| allows(&shape, zone)));
        let query = CapacityQuery::new(config, pool_name, pool, shape.clone(), &listed);
        let mut capacity = view.capacity(&CapacityQuery { namespace, unmodelled, ..query })?;
        capacity.zones.retain(|own| allows(&shape, &own.zone));
        Some(capacity)
    }
}

fn allows(Shape { rules, .. }: &Shape, zone: &str) -> bool {
    let is_on_zones = |key: &str| keys::ZONE_NAME_KEYS.contains(&key);
    let term_allows =
        |term: &Term<'_>| term.match_expressions.iter().all(|rule| !is_on_zones(&rule.key) || rule.matches(Some(zone)));
    rules.selector.iter().all(|(key, value)| !is_on_zones(key) || value == zone)
        && rules.terms.as_ref().is_none_or(|terms| terms.iter().any(term_allows))
}

/// The author's rules and the pool's, without cordons or a chosen zone: all the nodes that the pod could be sent to.
pub fn shape_in_pool(replay: &Replay<'_>) -> Shape {
    let (mut rules, choice) = (NodeRules::of(&replay.pod.spec).to_static(), replay.pool());
    if let Some(pool) = choice.rules {
        let node_rules = if choice.host.is_some() { &[][..] } else { &pool.node_rules };
        for rule in pool.zone_rules.iter().chain(node_rules) {
            for term in rules.terms.get_or_insert_with(|| vec![Term::default()]) {
                term.match_expressions.push(rule.clone());
            }
        }
        rules.tolerations.extend_from_slice(&pool.own.tolerations);
    }
    Shape::new(rules, replay.pod)
}
