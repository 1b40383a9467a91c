//! Each pool held against the nodes that exist, and those that Karpenter may launch.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::supply::Supply;
use super::{Check, Code, Subject, some_of, spread};
use crate::analysis::inventory::PoolView;
use crate::config::Snapshot;
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::node::{Node, Readiness};
use crate::model::node_pool::{NodePool, TooFew};
use crate::model::text::closest;

pub fn pools(config: &Snapshot, nodes: &[Node], node_pools: &[NodePool], has_view: bool, now: Timestamp) -> Vec<Check> {
    let mut checks = Vec::new();
    for view in PoolView::all(config, nodes) {
        let subject = format!("pool {}", view.name);
        let supply = Supply::new(view, Subject(&subject), node_pools);

        let before = checks.len();
        checks.extend(supply.named.iter().filter_map(|named| supply.against(named)));
        if checks.len() == before {
            checks.extend(supply.unoffered(keys::ZONE, "zone", Code::ZoneNotOffered));
            checks.extend(supply.unoffered(keys::INSTANCE_TYPE, "instance type", Code::InstanceTypeNotOffered));
            checks.extend(supply.unmatched());
            checks.extend(supply.without_offer(now).filter(|_| has_view));
        }
        checks.extend(spread::stalls(&supply, now));
        checks.extend(spread::sampling(&supply, nodes.len(), has_view));
        if checks.len() == before && supply.view.pool.source.is_some() {
            let launching = some_of(supply.launching(None).map(|node_pool| node_pool.name.as_str()));
            let more =
                if launching.is_empty() { launching } else { format!("; NodePools that may launch more: {launching}") };
            let count = supply.view.matching_nodes().count();
            checks.push(supply.subject.ok(format!("{count} of {} nodes meet its rules{more}", nodes.len())));
        }
    }
    checks
}

impl<'a> Supply<'a> {
    /// Pods that use a name select the NodePools that bear it, so a conflict with all of those strands them.
    fn against(&self, named: &[&NodePool]) -> Option<Check> {
        let required = &self.view.pool.own.required;
        let conflicts = named.iter().map(|node_pool| {
            let name = &node_pool.name;
            if let Some(key) = node_pool.conflict(required) {
                let lacking = if key.contains("instance-") { "instance type" } else { "node to launch" };
                return Some(format!("the NodePool {name} no {lacking}: the two disagree on {key}"));
            }
            let TooFew { key, left, needed } = node_pool.too_few(required)?;
            Some(format!("the NodePool {name} {left} of the {needed} values of {key} that its minValues asks for"))
        });
        Some(self.subject.error(
            Code::NodepoolConflict,
            format!("its rules leave {}", conflicts.collect::<Option<Vec<_>>>()?.join("; and ")),
            format!("loosen the pool's ConfigMap, or `kubectl edit nodepool {}`", named.first()?.name),
        ))
    }

    /// With the cluster view, such a zone is never chosen. One that has no node at all has a finding of its own.
    fn without_offer(&self, now: Timestamp) -> Option<Check> {
        let view = &self.view;
        let by_karpenter = || view.matching_nodes().any(|node| node.label(keys::NODE_POOL).is_some());
        if view.pool.autoscaled.unwrap_or_else(by_karpenter) {
            return None;
        }
        let is_up = |node: &&Node| node.readiness != Readiness::NotReady;
        let offering: BTreeSet<_> = self.open_nodes().into_iter().filter(is_up).filter_map(Node::zone).collect();
        let has_nodes = |zone: &str| view.members.iter().any(|node| node.zone() == Some(zone));
        let is_seen = |zone: &'a str| has_nodes(zone) || self.launching(Some((keys::ZONE, zone))).next().is_some();
        let zones = view.listed(keys::ZONE)?.into_iter();
        let idle =
            some_of(zones.filter(|zone| !offering.contains(zone) && is_seen(zone) && !view.is_cordoned(zone, now)));
        // Where no zone offers anything, the decision is blind.
        (!idle.is_empty() && !offering.is_empty()).then(|| {
            self.subject.warning(
                Code::ZoneOffersNothing,
                format!("it lists {idle}, where no Ready and schedulable node takes its pods, so that is never chosen"),
                "give it nodes that meet the pool's rules, or set `autoscaled: true` if it can grow there",
            )
        })
    }

    fn unoffered(&self, key: &'a str, noun: &str, code: Code) -> Vec<Check> {
        let present: BTreeSet<_> = self.view.members.iter().filter_map(|node| node.label(key)).collect();
        let absent = self.view.listed(key).into_iter().flatten().filter(|value| !present.contains(value));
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
                offered.iter().copied().filter(|value| self.view.rules.get(key).is_none_or(|own| !own.allows(value)));
            let meant = missing.iter().find_map(|value| closest(value, unlisted.clone()));
            let fix = meant.map_or_else(|| "remove".into(), |meant| format!("did you mean {meant}? If not, remove"));
            let offered = if offered.is_empty() { "none".into() } else { some_of(offered) };
            let nothing = if self.node_pools.is_empty() { "no node has" } else { "no node or NodePool offers" };
            checks.push(self.subject.warning(
                code,
                format!("{nothing} the {noun} {}; on offer: {offered}", some_of(missing)),
                format!("{fix} it from the pool, unless a node group scales up from zero there"),
            ));
        }
        if !unsure.is_empty() {
            let unsure = some_of(unsure);
            checks.push(
                self.subject.unknown(format!("no node has the {noun} {unsure} yet, and the NodePools leave that open")),
            );
        }
        checks
    }

    fn unmatched(&self) -> Option<Check> {
        let required = &self.view.pool.own.required;
        if required.is_empty() || self.view.matching_nodes().next().is_some() || self.launching(None).next().is_some() {
            return None;
        }
        let is_met = |rule: &&Requirement<'_>| {
            self.view.members.iter().any(|node| node.meets(rule))
                || self
                    .node_pools
                    .iter()
                    .any(|pool| pool.conflict([*rule]).is_none() && pool.too_few([*rule]).is_none())
        };
        let blame =
            required.iter().find(|rule| !is_met(rule)).map_or("all of its rules at once".into(), ToString::to_string);
        let nothing =
            if self.node_pools.is_empty() { "no node" } else { "no node, and no instance type of any NodePool," };
        Some(self.subject.error(
            Code::NothingMatches,
            format!("its pods would stay Pending: {nothing} meets {blame}"),
            "loosen the pool's rules, unless a node group scales up from zero for it",
        ))
    }
}
