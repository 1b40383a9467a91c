//! Karpenter's NodePools and node classes, and which of them match a pod's rules in each zone.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use strum::VariantArray;

use super::nodes::{Nodes, RESERVED};
use super::obstacle::Obstacle;
use super::{Key, Kind, Shape, key};
use crate::model::labels::{Operator, Requirement, keys, syntax};
use crate::model::node::Node;
use crate::model::node_pool::{CapacityType, NodeClass, NodePool, Subnet};
use crate::model::node_rules::NodeRules;
use crate::model::pod::Term;
use crate::model::resources::Resources;

/// Each of a pod's required terms is matched against every NodePool while other reviews wait.
const MAX_TERMS: usize = 8;
/// A rule on these says nothing about a node's special hardware.
const GENERAL_KEYS: [&str; 4] = [keys::OS, keys::ARCH, keys::CAPACITY_TYPE, "topology.kubernetes.io/region"];

#[derive(Default)]
pub struct NodePools {
    /// In the order of their names, so that every replica names the same one.
    all: Vec<(Arc<str>, NodePool)>,
    classes: HashMap<(Kind, Key), NodeClass>,
    /// Changes with anything but a NodePool's status and limits.
    revision: u64,
}

/// For one pod's shape.
#[derive(Default)]
pub struct Launchers {
    revisions: Option<[u64; 2]>,
    pub by_zone: BTreeMap<Arc<str>, ZoneLaunchers>,
}

/// The NodePools that allow one zone, each by its position.
#[derive(Default)]
pub struct ZoneLaunchers {
    pub matching: Vec<Launcher>,
    /// Of the others, the one that comes closest.
    pub closest: Option<(usize, Obstacle)>,
}

#[derive(Clone, Copy)]
pub struct Launcher {
    pub position: usize,
    /// The pod had to select it or to tolerate its taint, which suggests that it has the pod's hardware.
    pub is_singled_out: bool,
    /// It can serve the pod only from a reservation, and its node class does not say whether it has one.
    pub needs_reserved: bool,
    /// The best that it may buy for the pod in the zone.
    pub capacity_type: CapacityType,
    /// It lists a worse one too, so only a launch shows what is on sale.
    pub may_fall_back: bool,
}

impl NodePools {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&NodePool> {
        self.at(self.position(name).ok()?).map(|(_, pool)| pool)
    }

    pub fn of_node(&self, node: &Node) -> Option<&NodePool> {
        self.get(node.label(keys::NODE_POOL)?)
    }

    pub fn at(&self, position: usize) -> Option<&(Arc<str>, NodePool)> {
        self.all.get(position)
    }

    pub fn keys(&self, kind: Kind) -> Vec<Key> {
        match kind {
            Kind::NodePool => self.all.iter().map(|(name, _)| key([name])).collect(),
            _ => self.classes.keys().filter(|(own, _)| *own == kind).map(|(_, key)| *key).collect(),
        }
    }

    /// Returns the one that it replaces.
    pub fn set(&mut self, pool: NodePool) -> Option<NodePool> {
        self.revision += u64::from(self.get(&pool.name).map(|before| &before.template) != Some(&pool.template));
        match self.position(&pool.name) {
            Ok(position) => Some(std::mem::replace(&mut self.all[position].1, pool)),
            Err(position) => {
                self.all.insert(position, (pool.name.as_str().into(), pool));
                None
            }
        }
    }

    pub fn remove(&mut self, gone: Key) -> Option<NodePool> {
        let position = self.all.iter().position(|(name, _)| key([name]) == gone)?;
        self.revision += 1;
        Some(self.all.remove(position).1)
    }

    pub fn set_class(&mut self, kind: Kind, key: Key, class: Option<NodeClass>) {
        self.revision += u64::from(self.classes.get(&(kind, key)) != class.as_ref());
        match class {
            Some(class) => self.classes.insert((kind, key), class),
            None => self.classes.remove(&(kind, key)),
        };
    }

    /// Whether some NodePool or its node class names the zone.
    pub fn names_zone(&self, zone: &str) -> bool {
        let has = |pool: &NodePool| {
            listed_zones(pool).any(|own| own == zone) || self.subnets(pool).iter().any(|own| own.zone == zone)
        };
        self.all.iter().any(|(_, pool)| has(pool))
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.all.binary_search_by(|(own, _)| (**own).cmp(name))
    }

    pub fn zone_with_id(&self, id: &str) -> Option<&str> {
        self.classes.values().flat_map(|class| &class.subnets).find(|own| own.zone_id == id).map(|own| &*own.zone)
    }

    fn class(&self, pool: &NodePool) -> Option<&NodeClass> {
        let kind = match (pool.has_ec2_node_class(), pool.has_auto_mode_node_class()) {
            (true, _) => Kind::Ec2NodeClass,
            (_, true) => Kind::AutoModeNodeClass,
            _ => return None,
        };
        self.classes.get(&(kind, key([&pool.template.node_class])))
    }

    fn subnets(&self, pool: &NodePool) -> &[Subnet] {
        self.class(pool).map_or(&[], |class| &class.subnets)
    }

    /// The launcher with what it may buy in one zone. `wanted` are the pod's rules.
    fn in_zone(
        &self,
        launcher: Launcher,
        pool: &NodePool,
        zone: &str,
        wanted: &[&Requirement<'_>],
        requests: &Resources,
    ) -> Result<Launcher, Obstacle> {
        let rules = || pool.template.rules.iter().filter(|rule| &*rule.key == keys::CAPACITY_TYPE);
        let is_allowed = |kind: &str| {
            let of_pod = wanted.iter().filter(|rule| &*rule.key == keys::CAPACITY_TYPE);
            rules().all(|rule| rule.matches(Some(kind))) && of_pod.into_iter().all(|rule| rule.matches(Some(kind)))
        };
        let (class, is_listed) = (self.class(pool), rules().any(|rule| rule.operator == Operator::In));
        let reservations = class.map_or(&[][..], |class| &class.reservations);
        let has_reservation = || match reservations {
            [] => launcher.needs_reserved || class.is_none() && is_listed,
            all => all.iter().any(|own| own.availability_zone == zone && pool.can_use(own, wanted, requests)),
        };
        let is_on_offer =
            |kind: &CapacityType| is_allowed(kind.into()) && (*kind != CapacityType::Reserved || has_reservation());
        let mut best_first = CapacityType::VARIANTS.iter().rev().copied().filter(is_on_offer);
        let capacity_type = match best_first.next() {
            None if launcher.needs_reserved => return Err(Obstacle::NoReservation),
            best => best.unwrap_or(CapacityType::OnDemand),
        };
        let needs_reserved = launcher.needs_reserved && reservations.is_empty();
        Ok(Launcher {
            capacity_type,
            needs_reserved,
            may_fall_back: is_listed && best_first.next().is_some(),
            ..launcher
        })
    }

    /// Those of its subnets; else those that it lists; else those that have any node. Each has its ID, if that is known.
    fn zones<'a>(&'a self, pool: &'a NodePool, nodes: &'a Nodes) -> Vec<(&'a str, Option<&'a str>)> {
        let with_id = |name: &'a str| (name, nodes.zones.find(name).and_then(|(_, zone)| zone.id.as_deref()));
        let of_subnet = |subnet: &'a Subnet| match subnet.zone_id.as_str() {
            "" => with_id(&subnet.zone),
            id => (subnet.zone.as_str(), Some(id)),
        };
        let mut zones = Vec::from_iter(self.subnets(pool).iter().map(of_subnet));
        if zones.is_empty() {
            zones.extend(listed_zones(pool).map(with_id));
        }
        if zones.is_empty() {
            zones.extend(nodes.zones.iter().map(|(_, zone)| (&*zone.name, zone.id.as_deref())));
        }
        zones.retain(|zone| syntax::check_name(zone.0).is_ok() && allow(&pool.template.rules, *zone));
        zones.sort_unstable();
        zones.dedup();
        zones
    }
}

impl Launchers {
    pub fn is_current(&self, node_pools: &NodePools, nodes: &Nodes) -> bool {
        self.revisions == Some([node_pools.revision, nodes.zones.revision])
    }

    pub fn of(Shape { rules, requests, .. }: &Shape, node_pools: &NodePools, nodes: &Nodes) -> Self {
        let mut by_zone = BTreeMap::<Arc<str>, ZoneLaunchers>::new();
        let selector =
            Vec::from_iter(rules.selector.iter().map(|(key, value)| Requirement::new(key, Operator::In, [value])));
        let no_terms = [Term::default()];
        let terms = rules.terms.as_deref().unwrap_or(&no_terms).iter();
        for term in terms.filter(|term| rules.terms.is_none() || !term.is_empty()).take(MAX_TERMS) {
            let (on_zones, wanted): (Vec<_>, Vec<_>) =
                selector.iter().chain(&term.match_expressions).partition(|rule| is_on_zones(rule));
            for (position, (_, pool)) in node_pools.all.iter().enumerate() {
                let found = launcher(position, pool, &wanted, term, rules);
                for zone in
                    node_pools.zones(pool, nodes).into_iter().filter(|zone| allow(on_zones.iter().copied(), *zone))
                {
                    if !by_zone.contains_key(zone.0) {
                        by_zone.insert(zone.0.into(), ZoneLaunchers::default());
                    }
                    if let Some(own) = by_zone.get_mut(zone.0) {
                        own.add(
                            position,
                            found.clone().and_then(|own| node_pools.in_zone(own, pool, zone.0, &wanted, requests)),
                        );
                    }
                }
            }
        }
        Self { revisions: Some([node_pools.revision, nodes.zones.revision]), by_zone }
    }
}

impl ZoneLaunchers {
    fn add(&mut self, position: usize, found: Result<Launcher, Obstacle>) {
        match found {
            Ok(launcher) => self.matching.push(launcher),
            Err(obstacle) if self.closest.as_ref().is_none_or(|(_, closest)| obstacle < *closest) => {
                self.closest = Some((position, obstacle));
            }
            Err(_) => {}
        }
    }
}

/// `wanted` are the rules of one term and of the `nodeSelector`, but for those on zones.
fn launcher(
    position: usize,
    pool: &NodePool,
    wanted: &[&Requirement<'_>],
    term: &Term<'_>,
    rules: &NodeRules<'_>,
) -> Result<Launcher, Obstacle> {
    // Karpenter ignores a pod whose required affinity names hosts, even to avoid them.
    if !term.match_fields.is_empty() || wanted.iter().any(|rule| &*rule.key == keys::HOSTNAME) {
        return Err(Obstacle::Requirement(keys::HOSTNAME.into()));
    }
    if !wanted.is_empty() {
        let too_few = || pool.too_few(wanted.iter().copied()).map(|found| found.key);
        if let Some(key) = pool.conflict(wanted.iter().copied()).or_else(too_few) {
            return Err(Obstacle::Requirement(key.into()));
        }
    }
    let taints = &pool.template.taints;
    if let Some(taint) = taints.iter().find(|taint| taint.repels(&rules.tolerations)) {
        return Err(Obstacle::Taint(taint.key.as_str().into()));
    }
    let selects = |rule: &&Requirement<'_>| {
        !GENERAL_KEYS.contains(&keys::canonical(&rule.key))
            && matches!(rule.operator, Operator::In | Operator::Exists)
            && (rule.key.contains("-gpu-")
                || rule.key.contains("-accelerator-")
                || pool.template.rules.iter().any(|own| own.key == rule.key && own.operator == Operator::In))
    };
    let only_reserved = |rule: &&Requirement<'_>| {
        &*rule.key == keys::CAPACITY_TYPE
            && rule.operator == Operator::In
            && rule.values.iter().all(|own| &**own == RESERVED)
    };
    Ok(Launcher {
        position,
        capacity_type: CapacityType::OnDemand,
        may_fall_back: false,
        is_singled_out: taints.iter().any(|taint| !taint.is_soft()) || wanted.iter().any(selects),
        needs_reserved: wanted.iter().any(only_reserved) || pool.template.rules.iter().any(|rule| only_reserved(&rule)),
    })
}

fn listed_zones(pool: &NodePool) -> impl Iterator<Item = &str> {
    let lists = |rule: &&Requirement<'_>| rule.operator == Operator::In && keys::ZONE_NAME_KEYS.contains(&&*rule.key);
    pool.template.rules.iter().filter(lists).flat_map(|rule| &rule.values).map(|zone| zone.as_str())
}

fn is_on_zones(rule: &Requirement<'_>) -> bool {
    &*rule.key == keys::ZONE_ID || keys::ZONE_NAME_KEYS.contains(&&*rule.key)
}

/// A rule on zone IDs allows no zone whose ID is not known.
fn allow<'r>(rules: impl IntoIterator<Item = &'r Requirement<'r>>, (name, id): (&str, Option<&str>)) -> bool {
    rules.into_iter().filter(|rule| is_on_zones(rule)).all(|rule| match &*rule.key {
        keys::ZONE_ID => id.is_some() && rule.matches(id),
        _ => rule.matches(Some(name)),
    })
}
