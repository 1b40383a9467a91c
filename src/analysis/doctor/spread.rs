//! Where the scheduler will not do what a pool's strategy asks.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::supply::Supply;
use super::{Check, some_of};
use crate::analysis::simulate::sample_size;
use crate::config::{Firmness, Strategy};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::pod::{InclusionPolicy, WhenUnsatisfiable};
use crate::model::taint::Taint;

/// Hard spread over a zone in which no node takes the pool's pods.
pub(super) fn stalls(supply: &Supply<'_>, now: Timestamp) -> Vec<Check> {
    let view = &supply.view;
    let Some(rule) = view.zone_spread().find(|rule| rule.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule) else {
        return Vec::new();
    };
    let nodes: Vec<_> = view.matching_nodes().collect();
    // A taint that every node has is one that the pods must tolerate by themselves.
    let is_common = |taint: &Taint<'_>| nodes.iter().all(|node| node.taints.iter().any(|other| other.key == taint.key));
    let common: Vec<_> = nodes.iter().take(1).flat_map(|node| &node.taints).filter(|taint| is_common(taint)).collect();
    let is_tainted = |node: &Node| {
        let mut own = node.taints.iter().filter(|taint| !common.iter().any(|other| other.key == taint.key));
        own.any(|taint| !taint.is_unschedulable() && taint.repels(&view.pool.own.tolerations))
    };
    let open =
        || nodes.iter().copied().filter(|node| !node.taints.iter().any(Taint::is_unschedulable) && !is_tainted(node));

    let mut zones = view.zones();
    zones.retain(|zone| !view.is_cordoned(zone, now));
    let usable: BTreeSet<_> = open().filter_map(Node::zone).filter(|zone| zones.contains(zone)).collect();
    let needed =
        rule.min_domains.filter(|_| view.listed(keys::ZONE).is_some()).map_or(0, |min| min.unsigned_abs() as usize);
    let help = "give that zone nodes that fit, cordon it, or use ScheduleAnyway";

    let mut checks = Vec::new();
    for zone in zones.iter().copied().filter(|zone| supply.launching(Some((keys::ZONE, zone))).next().is_none()) {
        let mut there = nodes.iter().filter(|node| node.zone() == Some(zone));
        if usable.contains(zone) {
            let own: BTreeSet<_> = open().filter(|node| node.zone() == Some(zone)).flat_map(devices).collect();
            let lacking: BTreeSet<_> = open().flat_map(devices).filter(|device| !own.contains(device)).collect();
            checks.extend((!lacking.is_empty()).then(|| {
                let message =
                    format!("hard spread will stall pods that need {}, which no node in {zone} has", some_of(lacking));
                supply.subject.warning("hard-spread-stalls", message, help)
            }));
        } else if usable.len() < needed.min(zones.len())
            || there.any(|node| rule.node_taints_policy == InclusionPolicy::Ignore || !is_tainted(node))
        {
            let message = format!("hard spread counts {zone}, where no node fits, so pods stay Pending in every zone");
            checks.push(supply.subject.error("hard-spread-stalls", message, help));
        } else {
            let message = format!("hard spread is over {zone}, where no node fits, so the other zones take its share");
            checks.push(supply.subject.warning("hard-spread-gap", message, help));
        }
    }
    checks
}

/// The extended resources that a node has some of.
fn devices(node: &Node) -> impl Iterator<Item = &str> {
    node.allocatable.devices()
}

/// The scheduler lists nodes by taking one from each zone in turn, so the list ends with the larger zones' surplus.
/// A sample that lies within that end holds no node of the smallest zone, however much the pod prefers it.
pub(super) fn sampling(supply: &Supply<'_>, cluster_size: usize) -> Option<Check> {
    let view = &supply.view;
    let prefers =
        view.uses(Strategy::Rotate) || view.uses(Strategy::Colocate) && view.pool.colocation != Firmness::Required;
    let nodes: Vec<_> = view.matching_nodes().collect();
    let zones = view.listed(keys::ZONE).filter(|_| prefers)?.into_iter();
    let counts: Vec<_> =
        zones.map(|zone| (nodes.iter().filter(|node| node.zone() == Some(zone)).count(), zone)).collect();
    let (fewest, zone) = counts.iter().filter(|(count, _)| *count > 0).min()?;
    let (surplus, sample) =
        (counts.iter().map(|(count, _)| count.saturating_sub(*fewest)).sum::<usize>(), sample_size(cluster_size, 0));
    (surplus > sample).then(|| {
        supply.subject.warning(
            "weak-preferences",
            format!(
                "the scheduler scores {sample} nodes for each pod, and only {fewest} of the pool's {} are in {zone}, so \
                 rotate and colocate will often miss that zone",
                nodes.len()
            ),
            "set the scheduler's percentageOfNodesToScore to 100 if it is not, or use spread and `colocation: required`",
        )
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_as_the_scheduler_does() {
        assert_eq!([30, 300, 1000, 5000, 20_000].map(|nodes| super::sample_size(nodes, 0)), [100, 144, 420, 500, 1000]);
    }
}
