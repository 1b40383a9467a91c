//! Each pool, compared with the nodes that exist and with those that Karpenter can add.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Check, Code, Features, Subject, Supply, growth, pins, some_of, spread};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::node_pool::{NodePool, TooFew};
use crate::model::taint::Taint;
use crate::model::text::closest;
use crate::view::{Growth, NoGrowth, Obstacle, ZoneCapacity};

pub fn pool(supply: &Supply<'_>, features: Features, now: Timestamp) -> Vec<Check> {
    let name = supply.subject();
    let subject = Subject(&name);
    let mut checks = Vec::from_iter(supply.named.iter().filter_map(|named| supply.conflict(subject, named)));
    if checks.is_empty() {
        checks.extend(supply.unoffered(subject, keys::ZONE, "zone", Code::ZoneNotOffered));
        checks.extend(supply.unoffered(subject, keys::INSTANCE_TYPE, "instance type", Code::InstanceTypeNotOffered));
        checks.extend(supply.unmatched(subject).or_else(|| supply.untolerated(subject)));
        checks.extend(growth::blocked(supply, subject));
        if features.view {
            checks.extend(supply.zones_without_offer(subject, now));
        }
    }
    checks.extend(spread::stalls(supply, subject, now));
    checks.extend(spread::sampling(supply, subject, features));
    if features.pins {
        checks.extend(pins::standing_nodes(supply, subject));
    }
    if checks.is_empty() && supply.pool.pool.source.is_some() {
        checks.push(supply.summary(subject));
    }
    checks.extend(growth::zones_left_out(supply, subject));
    checks
}

impl<'a> Supply<'a> {
    fn summary(&self, subject: Subject<'_>) -> Check {
        let (usable, all, growth) = (self.usable_nodes().count(), self.view.nodes().count(), growth::summary(self));
        let message = format!("{usable} of {all} nodes can take its pods{growth}");
        if usable == 0 && growth.is_empty() {
            subject.unknown(format!("{message}, and no autoscaler is known to add any"))
        } else {
            subject.ok(message)
        }
    }

    /// Pods that use a name select the NodePools that have it, so a conflict with all of those strands them.
    fn conflict(&self, subject: Subject<'_>, named: &[&NodePool]) -> Option<Check> {
        let required = &self.pool.pool.own.required;
        let conflicts = named.iter().map(|node_pool| {
            let name = &node_pool.name;
            if let Some(key) = node_pool.conflict(required) {
                let lacking = if key.contains("instance-") { "instance type" } else { "node to launch" };
                return Some(format!("the NodePool {name} no {lacking}: the two disagree on {key}"));
            }
            let TooFew { key, left, needed } = node_pool.too_few(required)?;
            Some(format!("the NodePool {name} {left} of the {needed} values of {key} that its minValues asks for"))
        });
        Some(subject.error(
            Code::NodepoolConflict,
            format!("its rules leave {}", conflicts.collect::<Option<Vec<_>>>()?.join("; and ")),
            format!("loosen the pool's ConfigMap, or `kubectl edit nodepool {}`", named.first()?.name),
        ))
    }

    /// With the cluster view, such a zone is never chosen. One that has no node at all has a finding of its own.
    fn zones_without_offer(&self, subject: Subject<'_>, now: Timestamp) -> Option<Check> {
        let is_known = |zone: &ZoneCapacity| {
            self.pool.members.iter().any(|node| node.zone() == Some(&zone.zone))
                || matches!(zone.growth, Growth::No(NoGrowth::NodePool(..)))
        };
        let idle = Vec::from_iter(self.zones.iter().filter(|zone| {
            self.lists(&zone.zone)
                && !zone.offers()
                && is_known(zone)
                && growth::blocked_node_pool(zone).is_none()
                && !self.pool.is_cordoned(&zone.zone, now)
        }));
        let (first, names) = (idle.first()?, some_of(idle.iter().map(|zone| &*zone.zone)));
        // Where no zone offers anything, the decision is blind, and takes any of them.
        self.zones.iter().any(ZoneCapacity::offers).then(|| {
            subject.warning(
                Code::ZoneOffersNothing,
                format!(
                    "zonespread never chooses {names}: no Ready, schedulable node there can take the pool's pods. The \
                     zone {} {}",
                    first.zone, first.growth
                ),
                "add nodes there that meet the pool's rules, or set `autoscaled: true` if an autoscaler can add them",
            )
        })
    }

    /// A taint that keeps the pool's pods off all of its nodes, and off those that its NodePools would add.
    fn untolerated(&self, subject: Subject<'_>) -> Option<Check> {
        if self.zones.iter().any(|zone| self.node_pool_allows(&zone.zone) || growth::blocked_node_pool(zone).is_some())
        {
            return None;
        }
        // The others say what state a node is in, and go when that ends.
        let is_lasting = |taint: &Taint<'_>| !taint.key.starts_with("node.kubernetes.io/") && !taint.is_for_removal();
        let repels = |taint: &&Taint<'_>| is_lasting(taint) && taint.repels(&self.pool.pool.own.tolerations);
        let mut taints = BTreeSet::new();
        for info in self.selected_nodes() {
            taints.insert(info.node.taints.iter().find(repels)?.to_string());
        }
        if taints.is_empty() {
            for zone in &self.zones {
                if let Growth::No(NoGrowth::NodePool(name, Obstacle::Taint(key))) = &zone.growth {
                    taints.insert(format!("{key} (on the NodePool {name})"));
                }
            }
        }
        let taints = some_of(taints.iter().map(String::as_str));
        (!taints.is_empty()).then(|| {
            subject.warning(
                Code::TaintNotTolerated,
                format!("all of its nodes have a taint that the pool does not tolerate: {taints}"),
                "add the toleration to the pool, unless each of its pods has that toleration already",
            )
        })
    }

    fn unoffered(&self, subject: Subject<'_>, key: &'a str, noun: &str, code: Code) -> Vec<Check> {
        let present: BTreeSet<_> = self.pool.members.iter().filter_map(|node| node.label(key)).collect();
        let absent = self.pool.listed(key).into_iter().flatten().filter(|value| !present.contains(value));
        let (mut missing, mut unsure) = (Vec::new(), Vec::new());
        for value in absent {
            let rule = Requirement::new(key, Operator::In, [value]);
            let open: Vec<_> = self.node_pools.iter().filter(|pool| pool.conflict([&rule]).is_none()).collect();
            if open.is_empty() {
                missing.push(value);
            } else if !open.iter().any(|pool| pool.lists(key, value)) {
                unsure.push(value);
            }
        }

        let mut checks = Vec::new();
        if !missing.is_empty() {
            let offered: BTreeSet<_> =
                self.node_pools.iter().flat_map(|pool| pool.listed(key)).chain(present).collect();
            let unlisted =
                offered.iter().copied().filter(|value| self.pool.rules.get(key).is_none_or(|own| !own.allows(value)));
            let meant = missing.iter().find_map(|value| closest(value, unlisted.clone()));
            let fix = meant.map_or_else(|| "remove".into(), |meant| format!("did you mean {meant}? If not, remove"));
            let offered = if offered.is_empty() { "none".into() } else { some_of(offered) };
            let nothing = if self.node_pools.is_empty() { "no node has" } else { "no node or NodePool offers" };
            checks.push(subject.warning(
                code,
                format!("{nothing} the {noun} {}; available: {offered}", some_of(missing)),
                format!("{fix} it from the pool, unless a node group scales up from zero there"),
            ));
        }
        if !unsure.is_empty() {
            let unsure = some_of(unsure);
            checks.push(
                subject.unknown(format!("no node has the {noun} {unsure} yet, and no NodePool names or excludes it")),
            );
        }
        checks
    }

    fn unmatched(&self, subject: Subject<'_>) -> Option<Check> {
        let required = &self.pool.pool.own.required;
        let agrees = |pool: &&NodePool| pool.conflict(required).is_none() && pool.too_few(required).is_none();
        if required.is_empty() || self.selected_nodes().next().is_some() || self.node_pools.iter().any(agrees) {
            return None;
        }
        let is_met = |rule: &&Requirement<'_>| {
            self.pool.members.iter().any(|node| node.meets(rule))
                || self
                    .node_pools
                    .iter()
                    .any(|pool| pool.conflict([*rule]).is_none() && pool.too_few([*rule]).is_none())
        };
        let blame =
            required.iter().find(|rule| !is_met(rule)).map_or("all of its rules at once".into(), ToString::to_string);
        let nothing =
            if self.node_pools.is_empty() { "no node" } else { "no node, and no instance type of any NodePool," };
        Some(subject.error(
            Code::NothingMatches,
            format!("its pods would stay Pending: {nothing} meets {blame}"),
            "loosen the pool's rules, unless a node group scales up from zero for it",
        ))
    }
}
