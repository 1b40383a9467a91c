//! Where the scheduler will not do what a pool's strategy asks.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::supply::Supply;
use super::{Check, Code, some_of};
use crate::analysis::simulate::sample_size;
use crate::config::{Firmness, Strategy};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::pod::{InclusionPolicy, WhenUnsatisfiable};

/// Hard spread over a zone in which no node takes the pool's pods.
pub(super) fn stalls(supply: &Supply<'_>, now: Timestamp) -> Vec<Check> {
    let view = &supply.view;
    let Some(rule) = view.zone_spread().find(|rule| rule.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule) else {
        return Vec::new();
    };
    let counted = match rule.node_taints_policy {
        InclusionPolicy::Honor => supply.tolerated_nodes(),
        InclusionPolicy::Ignore => view.matching_nodes().collect(),
    };
    let open_nodes = supply.open_nodes();
    let open = || open_nodes.iter().copied();

    let mut zones = view.zones();
    zones.retain(|zone| !view.is_cordoned(zone, now));
    let usable: BTreeSet<_> = open().filter_map(Node::zone).filter(|zone| zones.contains(zone)).collect();
    let needed =
        rule.min_domains.filter(|_| view.listed(keys::ZONE).is_some()).map_or(0, |min| min.unsigned_abs() as usize);
    let help = "give that zone nodes that fit, cordon it, or use ScheduleAnyway";

    let mut checks = Vec::new();
    for zone in zones.iter().copied().filter(|zone| supply.launching(Some((keys::ZONE, zone))).next().is_none()) {
        if usable.contains(zone) {
            let own: BTreeSet<_> = open().filter(|node| node.zone() == Some(zone)).flat_map(devices).collect();
            let lacking: BTreeSet<_> = open().flat_map(devices).filter(|device| !own.contains(device)).collect();
            checks.extend((!lacking.is_empty()).then(|| {
                let message =
                    format!("hard spread will stall pods that need {}, which no node in {zone} has", some_of(lacking));
                supply.subject.warning(Code::HardSpreadStalls, message, help)
            }));
        } else if usable.len() < needed.min(zones.len()) || counted.iter().any(|node| node.zone() == Some(zone)) {
            let message = format!("hard spread counts {zone}, where no node fits, so pods stay Pending in every zone");
            checks.push(supply.subject.error(Code::HardSpreadStalls, message, help));
        } else {
            let message = format!("hard spread is over {zone}, where no node fits, so the other zones take its share");
            checks.push(supply.subject.warning(Code::HardSpreadGap, message, help));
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
pub(super) fn sampling(supply: &Supply<'_>, cluster_size: usize, has_view: bool) -> Option<Check> {
    let view = &supply.view;
    let is_soft = |firmness| firmness == Firmness::Preferred || firmness == Firmness::Auto && !has_view;
    let prefers = view.uses(Strategy::Rotate)
        || view.uses(Strategy::Balance) && (!has_view || is_soft(view.pool.balancing))
        || view.uses(Strategy::Colocate) && is_soft(view.pool.colocation);
    let nodes: Vec<_> = view.matching_nodes().collect();
    let zones = (prefers && (has_view || view.listed(keys::ZONE).is_some())).then(|| view.zones())?.into_iter();
    let counts: Vec<_> =
        zones.map(|zone| (nodes.iter().filter(|node| node.zone() == Some(zone)).count(), zone)).collect();
    let (fewest, zone) = counts.iter().filter(|(count, _)| *count > 0).min()?;
    let (surplus, sample) =
        (counts.iter().map(|(count, _)| count.saturating_sub(*fewest)).sum::<usize>(), sample_size(cluster_size, 0));
    (surplus > sample).then(|| {
        supply.subject.warning(
            Code::WeakPreferences,
            format!(
                "the scheduler scores {sample} nodes for each pod, and only {fewest} of the pool's {} are in {zone}, so \
                 a preference for that zone will often be missed",
                nodes.len()
            ),
            "turn on the cluster view and use balance, with `balancing` and `colocation` at auto; or, where the \
             scheduler is yours, set its percentageOfNodesToScore to 100",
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
