//! Each pool held against the nodes that exist, and those that Karpenter may launch.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::supply::Supply;
use super::{Check, Subject, some_of, spread};
use crate::analysis::inventory::PoolView;
use crate::config::Snapshot;
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::node::Node;
use crate::model::node_pool::NodePool;
use crate::model::text::closest;

pub const NODES: Subject<'_> = Subject("nodes");

pub fn nodes(nodes: &[Node]) -> Check {
    let unlabelled: Vec<_> = nodes.iter().filter(|node| node.zone().is_none()).map(|node| node.name.as_str()).collect();
    if nodes.is_empty() {
        return NODES.unknown("there are none");
    }
    if unlabelled.is_empty() {
        let zones = BTreeSet::from_iter(nodes.iter().filter_map(Node::zone));
        let count = |zone: &str| nodes.iter().filter(|node| node.zone() == Some(zone)).count();
        return NODES.ok(Vec::from_iter(zones.into_iter().map(|zone| format!("{} in {zone}", count(zone)))).join(", "));
    }
    let (count, names) = (unlabelled.len(), some_of(unlabelled));
    let message = format!(
        "{count} of {} have no zone label, so pods with zones or hard spread cannot use them: {names}",
        nodes.len()
    );
    let verdict = if count == nodes.len() { Subject::error } else { Subject::warning };
    verdict(NODES, "no-zone-label", message, format!("label them {}=ZONE", keys::ZONE))
}

pub fn pools(config: &Snapshot, nodes: &[Node], node_pools: &[NodePool], now: Timestamp) -> Vec<Check> {
    let mut checks = Vec::new();
    for view in PoolView::all(config, nodes) {
        let subject = format!("pool {}", view.name);
        let named = node_pools.iter().find(|node_pool| node_pool.name == view.name);
        let node_pools = named.map_or_else(|| node_pools.iter().collect(), |named| vec![named]);
        let supply = Supply { view, subject: Subject(&subject), node_pools };

        let before = checks.len();
        if let Some(finding) = named.and_then(|named| supply.against(named)) {
            checks.push(finding);
        } else {
            checks.extend(supply.unoffered(keys::ZONE, "zone", "zone-not-offered"));
            checks.extend(supply.unoffered(keys::INSTANCE_TYPE, "instance type", "instance-type-not-offered"));
            checks.extend(supply.unmatched());
        }
        checks.extend(spread::stalls(&supply, now));
        checks.extend(spread::sampling(&supply, nodes.len()));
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
    /// The NodePool of the pool's name is the one that its pods select, so a conflict with it strands them all.
    fn against(&self, node_pool: &NodePool) -> Option<Check> {
        let key = node_pool.conflict(&self.view.pool.own.required)?;
        let lacking = if key.contains("instance-") { "instance type" } else { "node to launch" };
        Some(self.subject.error(
            "nodepool-conflict",
            format!("its rules leave the NodePool {} no {lacking}: the two disagree on {key}", node_pool.name),
            format!("loosen the pool's ConfigMap, or `kubectl edit nodepool {}`", node_pool.name),
        ))
    }

    fn unoffered(&self, key: &'a str, noun: &str, code: &'static str) -> Vec<Check> {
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
                || self.node_pools.iter().any(|pool| pool.conflict([*rule]).is_none())
        };
        let blame =
            required.iter().find(|rule| !is_met(rule)).map_or("all of its rules at once".into(), ToString::to_string);
        let nothing =
            if self.node_pools.is_empty() { "no node" } else { "no node, and no instance type of any NodePool," };
        Some(self.subject.error(
            "nothing-matches",
            format!("its pods would stay Pending: {nothing} meets {blame}"),
            "loosen the pool's rules, unless a node group scales up from zero for it",
        ))
    }
}
