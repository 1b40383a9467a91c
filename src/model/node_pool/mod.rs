//! Which nodes a Karpenter NodePool may launch, as far as its manifest tells.

mod class;
mod ec2;
mod manifest;
mod provider;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Deserialize;

pub use self::class::{CapacityType, Class};
pub(super) use self::manifest::Rule;
use self::provider::{EC2_GROUPS, Provider};
use crate::model::labels::{Operator, Requirement, Requirements, keys};
use crate::model::resources::{CPU, MEMORY, Resources};
use crate::model::taint::Taint;

/// The name under which a NodePool limits and counts its nodes.
const NODES: &str = "nodes";

#[derive(Clone, Debug, PartialEq)]
pub struct NodePool {
    pub name: String,
    pub template: Template,
    /// It keeps a fixed number of nodes, and launches none for a pod.
    pub is_static: bool,
    pub is_ready: bool,
    pub weight: u8,
    /// It may keep an empty node for more than five minutes.
    pub keeps_empty_nodes: bool,
    limits: Resources,
    /// The sum of its nodes' capacity.
    pub used: Resources,
}

/// What a NodePool's nodes are like. Unlike its status, this seldom changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// Its requirements and its labels.
    pub rules: Vec<Requirement<'static>>,
    pub taints: Vec<Taint<'static>>,
    pub startup_taints: Vec<Taint<'static>>,
    pub node_class: String,
    min_values: Vec<(String, usize)>,
    provider: Provider,
}

/// An EC2NodeClass, or a NodeClass of EKS Auto Mode.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeClass {
    pub name: String,
    pub subnets: Vec<Subnet>,
    pub reservations: Vec<Reservation>,
}

/// Machines that are paid for already. The node class does not say how many are left.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reservation {
    pub availability_zone: String,
    instance_type: String,
    /// Empty before Karpenter 1.6, which listed only active ones.
    state: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Subnet {
    pub zone: String,
    #[serde(rename = "zoneID")]
    pub zone_id: String,
}

/// A label of which fewer values are left than `minValues` asks for.
#[derive(Debug, PartialEq, Eq)]
pub struct TooFew<'a> {
    pub key: &'a str,
    pub left: usize,
    pub needed: usize,
}

impl NodePool {
    pub fn has_ec2_node_class(&self) -> bool {
        ["", EC2_GROUPS[0]].contains(&&*self.template.provider.0)
    }

    pub fn has_auto_mode_node_class(&self) -> bool {
        self.template.provider.0 == EC2_GROUPS[1]
    }

    pub fn has_limits(&self) -> bool {
        self.limits.iter().next().is_some()
    }

    /// The first resource whose limit leaves no room for a node that holds these requests, with that limit.
    pub fn limit_reached(&self, requests: &Resources) -> Option<(&str, i64)> {
        self.limits.iter().find(|(name, limit)| {
            // Every machine has some of these, whatever the pod requests.
            let least = i64::from([CPU, MEMORY, NODES].contains(name));
            let needed = requests.get(name).unwrap_or(0).max(least);
            needed > 0 && self.used.get(name).unwrap_or(0) + needed > *limit
        })
    }

    /// The first limit under which less is left than one of its average nodes has. Karpenter launches nothing once no
    /// type fits in what is left, and we do not know its types.
    pub fn limit_nearly_reached(&self) -> Option<(&str, i64)> {
        let nodes = self.used.get(NODES).filter(|nodes| *nodes > 0)?;
        self.limits.iter().find(|(name, limit)| self.used.get(name).is_some_and(|used| used + used / nodes > *limit))
    }

    /// Whether it could launch a node from the reservation, for a pod with these rules and requests.
    pub fn can_use(&self, reservation: &Reservation, wanted: &[&Requirement<'_>], requests: &Resources) -> bool {
        let of_its_type = Requirement::new(keys::INSTANCE_TYPE, Operator::In, [reservation.instance_type.as_str()]);
        ["", "active"].contains(&&*reservation.state)
            && ec2::cpus(&reservation.instance_type).is_none_or(|cpus| requests.cpu().millis() < cpus * 1000)
            && self.conflict(wanted.iter().copied().chain([&of_its_type])).is_none()
    }

    /// Whether it names the value, rather than leaving the label open.
    pub fn lists(&self, key: &str, value: &str) -> bool {
        self.listed(key).contains(&value)
    }

    pub fn listed(&self, key: &str) -> Vec<&str> {
        Requirements::from_iter(&self.template.rules).listed(key)
    }

    /// The label that keeps it from launching any node that meets `wanted`.
    pub fn conflict<'a>(&'a self, wanted: impl IntoIterator<Item = &'a Requirement<'a>>) -> Option<&'a str> {
        let wanted = Vec::from_iter(wanted);
        // A rule on another key matters only through a list of instance types. This runs for every new shape.
        let is_on_types = |rule: &Requirement<'_>| {
            keys::canonical(&rule.key) == keys::INSTANCE_TYPE || ec2::FAMILY_KEYS.contains(&&*rule.key)
        };
        let lists_types = self.template.rules.iter().chain(wanted.iter().copied()).any(is_on_types);
        let matters = |rule: &&Requirement<'_>| {
            lists_types || wanted.iter().any(|other| keys::canonical(&other.key) == keys::canonical(&rule.key))
        };
        let both = Requirements::from_iter(self.template.rules.iter().filter(matters).chain(wanted.iter().copied()));
        let is_named = |key: &str| self.template.rules.iter().any(|rule| keys::canonical(&rule.key) == key);
        let unset =
            both.iter().find(|(key, values)| values.must_exist && !self.template.provider.sets(key) && !is_named(key));
        let exhausted = || self.candidates(&both).find(|(_, names)| names.is_empty()).map(|(key, _)| key);
        both.conflict().or(unset.map(|(key, _)| key)).or_else(exhausted)
    }

    /// Karpenter counts `minValues` over the instance types that are left, and by default launches nothing below it.
    pub fn too_few<'a>(&'a self, wanted: impl IntoIterator<Item = &'a Requirement<'a>>) -> Option<TooFew<'a>> {
        if self.template.min_values.is_empty() {
            return None;
        }
        let both = Requirements::from_iter(self.template.rules.iter().chain(wanted));
        // An instance type counts for every zone and capacity type in which it is sold, whatever the pod asks for.
        let mut on_types =
            self.template.min_values.iter().filter(|(key, _)| key.contains("/instance-") || key == keys::ARCH);
        on_types.find_map(|(key, needed)| {
            let listed = both.get(key).and_then(|values| values.listed()).map(Iterator::count);
            let spelt = self.candidates(&both).filter_map(|(_, names)| {
                names.into_iter().map(|name| ec2::label(name, key)).collect::<Option<BTreeSet<_>>>()
            });
            let left = spelt.map(|values| values.len()).chain(listed).min()?;
            (left < *needed).then_some(TooFew { key, left, needed: *needed })
        })
    }

    /// For each key that lists EC2 types or families, those of them that the other rules allow.
    fn candidates<'a>(&self, rules: &Requirements<'a>) -> impl Iterator<Item = (&'static str, Vec<&'a str>)> {
        let keys =
            [keys::INSTANCE_TYPE].into_iter().chain(ec2::FAMILY_KEYS).filter(|_| self.template.provider.is_ec2());
        keys.filter_map(|key| Some((key, ec2::allowed(rules, rules.get(key)?.listed()?))))
    }
}
