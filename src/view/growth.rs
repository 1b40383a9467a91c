//! Whether an autoscaler can add a node for a pod in a zone, and if not, why.

use std::fmt;
use std::sync::Arc;

use super::node_pools::Launcher;
use super::nodes::RESERVED;
use super::shape_fits::ShapeFit;
use super::{CapacityQuery, Obstacle, Shape, View};
use crate::model::node::Node;
use crate::model::node_pool::{CapacityType, Class};
use crate::model::resources::Resources;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Growth {
    /// This NodePool could launch a node for the pod there, and no other one of a better class.
    ByNodePool(Arc<str>, Class),
    /// No NodePool could serve the pod, and Cluster Autoscaler runs.
    ByClusterAutoscaler,
    /// The pool says `autoscaled: true`.
    ByConfig,
    /// No NodePool is in view. But the pool lists the zone, and Karpenter made a node that could hold the pod.
    Guessed,
    No(NoGrowth),
}

#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum NoGrowth {
    #[strum(to_string = "the pool says autoscaled: false")]
    TurnedOff,
    #[strum(to_string = "the cloud has shifted work away from it")]
    Shifted,
    #[strum(to_string = "no machine could hold the pod")]
    PodTooLarge,
    #[strum(to_string = "no NodePool or Cluster Autoscaler is in view, and the pool does not say autoscaled: true")]
    NoAutoscaler,
    #[strum(to_string = "the pool does not list it")]
    NotListed,
    #[strum(to_string = "no NodePool allows it")]
    NoNodePool,
    #[strum(to_string = "{0} of its new nodes did not become Ready in time, and the autoscaler still counts on them")]
    NodesNotReady(i64),
    /// Of the NodePools that allow the zone, the one that comes closest.
    #[strum(to_string = "the NodePool {0} {1}")]
    NodePool(Arc<str>, Obstacle),
}

impl Growth {
    pub fn is_possible(&self) -> bool {
        !matches!(self, Self::No(_))
    }

    pub fn is_at_limit(&self) -> bool {
        matches!(self, Self::No(NoGrowth::NodePool(_, Obstacle::AtLimit { .. })))
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ByClusterAutoscaler => f.write_str("can grow, by Cluster Autoscaler"),
            Self::ByNodePool(name, _) => write!(f, "can grow, by the NodePool {name}"),
            Self::ByConfig => f.write_str("can grow, as the pool says"),
            Self::Guessed => f.write_str("can probably grow, but no NodePool is in view"),
            Self::No(why) => write!(f, "cannot grow: {why}"),
        }
    }
}

impl View {
    /// `fit` may be another shape's than the query's.
    pub(super) fn growth(&self, query: &CapacityQuery<'_>, fit: &ShapeFit, zone: &str) -> Growth {
        let known = self.nodes.zones.find(zone);
        let is_listed = query.listed.contains(&zone);
        // With no list, the pool's zones are those that we have seen for the pod.
        let is_seen = || {
            fit.tally(known.map(|(number, _)| number)).selected > 0
                || self.by_node_pools(query, fit, zone).is_possible()
        };
        let if_pools = |growth| {
            let is_pools = is_listed || query.pool.listed_zones.is_empty() && is_seen();
            if is_pools { growth } else { Growth::No(NoGrowth::NotListed) }
        };
        match query.pool.autoscaled {
            Some(false) => Growth::No(NoGrowth::TurnedOff),
            _ if known.is_some_and(|(_, zone)| zone.is_shifted()) => Growth::No(NoGrowth::Shifted),
            _ if !fit.shape.is_plausible() => Growth::No(NoGrowth::PodTooLarge),
            Some(true) => if_pools(Growth::ByConfig),
            None if self.has_cluster_autoscaler() && !self.is_karpenters(query, fit) => {
                if_pools(Growth::ByClusterAutoscaler)
            }
            None if !self.node_pools.is_empty() => self.by_node_pools(query, fit, zone),
            None if !fit.is_karpenters() => Growth::No(NoGrowth::NoAutoscaler),
            None if is_listed => Growth::Guessed,
            None => Growth::No(NoGrowth::NotListed),
        }
    }

    /// Whether some NodePool could serve the shape in some zone, now or once it is Ready and under its limits.
    pub(super) fn is_karpenters(&self, query: &CapacityQuery<'_>, fit: &ShapeFit) -> bool {
        if self.node_pools.is_empty() {
            return fit.is_karpenters();
        }
        let launchers = fit.launchers(&self.node_pools, &self.nodes);
        launchers.by_zone.values().flat_map(|zone| &zone.matching).any(|launcher| {
            matches!(
                self.obstacle(*launcher, &fit.shape.requests, query),
                None | Some(Obstacle::AtLimit { .. } | Obstacle::NotReady)
            )
        })
    }

    /// Whether a NodePool that matches the shape lists several capacity types.
    pub(super) fn may_fall_back(&self, fit: &ShapeFit) -> bool {
        let launchers = fit.launchers(&self.node_pools, &self.nodes);
        launchers.by_zone.values().flat_map(|zone| &zone.matching).any(|launcher| launcher.may_fall_back)
    }

    fn by_node_pools(&self, query: &CapacityQuery<'_>, fit: &ShapeFit, zone: &str) -> Growth {
        let launchers = fit.launchers(&self.node_pools, &self.nodes);
        let Some(own) = launchers.by_zone.get(zone) else { return Growth::No(NoGrowth::NoNodePool) };
        let (mut best, mut closest) = (None::<(&Arc<str>, Class)>, own.closest.clone());
        for launcher in &own.matching {
            let Some((name, pool)) = self.node_pools.at(launcher.position) else { continue };
            let class = Class { weight: pool.weight, capacity_type: launcher.capacity_type };
            if best.is_some_and(|(_, best)| class <= best) {
                continue;
            }
            match self.obstacle(*launcher, &fit.shape.requests, query) {
                None => best = Some((name, class)),
                Some(obstacle) if closest.as_ref().is_none_or(|(_, other)| obstacle < *other) => {
                    closest = Some((launcher.position, obstacle));
                }
                Some(_) => {}
            }
        }
        if let Some((name, class)) = best {
            return Growth::ByNodePool(name.clone(), class);
        }
        let named = closest.and_then(|(position, obstacle)| Some((self.node_pools.at(position)?.0.clone(), obstacle)));
        Growth::No(named.map_or(NoGrowth::NoNodePool, |(name, obstacle)| NoGrowth::NodePool(name, obstacle)))
    }

    /// The best class that is left for the shape in the zone. A NodePool comes last if the pods that already wait in
    /// its zones, whose requests `unserved` gives, will take it to its limit.
    pub(super) fn best_class<'r>(
        &self,
        query: &CapacityQuery<'_>,
        fit: &ShapeFit,
        zone: &str,
        unserved: impl Fn(&str) -> Option<&'r Resources>,
    ) -> Option<Class> {
        let (launchers, requests) = (fit.launchers(&self.node_pools, &self.nodes), &fit.shape.requests);
        let (matching, mut best) = (&launchers.by_zone.get(zone)?.matching, None);
        for own in matching {
            let Some((_, pool)) = self.node_pools.at(own.position) else { continue };
            let class = Class { weight: pool.weight, capacity_type: own.capacity_type };
            if Some((true, class)) <= best || self.obstacle(*own, requests, query).is_some() {
                continue;
            }
            let is_spoken_for = matching.len() > 1 && pool.has_limits() && {
                let mut sum = requests.clone();
                let its_zones = launchers
                    .by_zone
                    .iter()
                    .filter(|(_, all)| all.matching.iter().any(|one| one.position == own.position));
                its_zones.filter_map(|(zone, _)| unserved(zone)).for_each(|more| sum += more);
                pool.limit_reached(&sum).is_some()
            };
            best = best.max(Some((!is_spoken_for, class)));
        }
        best.map(|(_, class)| class)
    }

    /// `None` unless one of the NodePools launched it.
    pub(super) fn class_of(&self, node: &Node) -> Option<Class> {
        let weight = self.node_pools.of_node(node)?.weight;
        Some(Class { weight, capacity_type: CapacityType::of(node)? })
    }

    /// How many such pods fit on the zone's nodes that have yet to come up, and are of a better class than `class`.
    pub fn room_coming_above(&self, class: Class, shape: &Shape, zone: &str) -> i64 {
        let nodes = self.starting_nodes().map(|info| &info.node).filter(|node| node.zone() == Some(zone));
        let better = nodes.filter(|node| self.class_of(node) > Some(class) && shape.rules.matches(node));
        better.map(|node| shape.room(node, &Resources::default())).sum()
    }

    /// What keeps a NodePool that matches the pod's rules from launching a node now.
    fn obstacle(&self, launcher: Launcher, requests: &Resources, query: &CapacityQuery<'_>) -> Option<Obstacle> {
        let (name, pool) = self.node_pools.at(launcher.position)?;
        // A NodePool does not say which hardware it can buy, so we go by what it has bought.
        let devices = requests.devices().filter(|device| !query.neutral_resources.iter().any(|own| own == device));
        let mut hardware = devices.chain(launcher.needs_reserved.then_some(RESERVED));
        let lacks = |hardware: &&str| pool.used.get(hardware) <= Some(0) && !self.nodes.has_hardware(name, hardware);
        if pool.is_static {
            Some(Obstacle::Static)
        } else if let Some(hardware) = if launcher.is_singled_out { None } else { hardware.find(lacks) } {
            Some(Obstacle::NoSuchHardware(hardware.into()))
        } else if !pool.is_ready {
            Some(Obstacle::NotReady)
        } else {
            // Karpenter charges a burst at its largest type, so its word alone can be about a limit that is far off.
            let nearly = || pool.limit_nearly_reached().filter(|_| self.are_limits_blamed());
            pool.limit_reached(requests)
                .or_else(nearly)
                .map(|(resource, limit)| Obstacle::AtLimit { resource: resource.into(), limit })
        }
    }
}
