//! Where the scheduler will not do what a pool's strategy asks.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Check, Code, Features, Subject, Supply, some_of};
use crate::analysis::simulate::sample_size;
use crate::config::{Firmness, Strategy};
use crate::model::node::Node;
use crate::model::pod::{InclusionPolicy, WhenUnsatisfiable};
use crate::view::ZoneCapacity;

/// Hard spread over a zone in which no node takes the pool's pods.
pub(super) fn stalls(supply: &Supply<'_>, subject: Subject<'_>, now: Timestamp) -> Vec<Check> {
    let pool = &supply.pool;
    let Some(rule) = pool.zone_spread().find(|rule| rule.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule) else {
        return Vec::new();
    };
    let is_counted = |zone: &ZoneCapacity| match rule.node_taints_policy {
        InclusionPolicy::Honor => zone.tolerated_nodes > 0,
        InclusionPolicy::Ignore => zone.selected_nodes > 0,
    };
    let is_pools = |zone: &&ZoneCapacity| zone.selected_nodes > 0 || supply.lists(&zone.zone);
    let zones = Vec::from_iter(supply.zones.iter().filter(is_pools).filter(|own| !pool.is_cordoned(&own.zone, now)));
    let min_domains = if pool.pool.listed_zones.is_empty() { None } else { rule.min_domains };
    let needed = min_domains.map_or(0, |min| min.unsigned_abs() as usize).min(zones.len());
    let has_too_few = zones.iter().filter(|zone| zone.offers()).count() < needed;
    let nodes = Vec::from_iter(supply.usable_nodes());
    let help = "give that zone nodes that fit, cordon it, or use ScheduleAnyway";

    let mut checks = Vec::new();
    for capacity in zones.into_iter().filter(|zone| !zone.grows()) {
        let zone = &*capacity.zone;
        if capacity.nodes > 0 {
            let all = || nodes.iter().copied();
            let own: BTreeSet<_> = all().filter(|node| node.zone() == Some(zone)).flat_map(devices).collect();
            let lacking: BTreeSet<_> = all().flat_map(devices).filter(|device| !own.contains(device)).collect();
            if !lacking.is_empty() {
                let lacking = some_of(lacking);
                let message =
                    format!("no node in {zone} has {lacking}, so hard spread keeps pods that need it Pending");
                checks.push(subject.warning(Code::HardSpreadStalls, message, help));
            }
        } else if has_too_few || is_counted(capacity) {
            let message = format!("hard spread counts {zone}, where no node fits, so pods stay Pending in every zone");
            checks.push(subject.error(Code::HardSpreadStalls, message, help));
        } else {
            let message = format!("no node in {zone} fits, so hard spread gives its share to the other zones");
            checks.push(subject.warning(Code::HardSpreadGap, message, help));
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
pub(super) fn sampling(supply: &Supply<'_>, subject: Subject<'_>, features: Features) -> Option<Check> {
    let pool = &supply.pool;
    let is_soft = |firmness| firmness == Firmness::Preferred || firmness == Firmness::Auto && !features.pins;
    let is_balanced = [pool.pool.strategy_under(features.pins), pool.pool.gang_strategy].contains(&Strategy::Balance);
    let prefers = pool.uses(Strategy::Rotate)
        || is_balanced && (!features.view || is_soft(pool.pool.balancing))
        || pool.uses(Strategy::Colocate) && is_soft(pool.pool.colocation);
    if !prefers || !features.view && pool.pool.listed_zones.is_empty() {
        return None;
    }
    let with_nodes = || supply.zones.iter().filter(|zone| zone.nodes > 0);
    let (fewest, zone) = with_nodes().map(|zone| (zone.nodes, &zone.zone)).min()?;
    let all: i64 = with_nodes().map(|zone| zone.nodes).sum();
    let surplus: i64 = with_nodes().map(|zone| zone.nodes - fewest).sum();
    let sample = sample_size(supply.view.nodes().count(), 0);
    let settings = "use `strategy: balance`, and leave `balancing` and `colocation` at auto";
    let help = if features.pins {
        format!("{settings}. Pins are on, so zonespread then pins each pod to its zone")
    } else {
        format!(
            "upgrade the chart with pins.enabled=true, {settings}. Or, if you run the scheduler, set its \
             percentageOfNodesToScore to 100"
        )
    };
    let message = format!(
        "the scheduler scores {sample} nodes for each pod, and only {fewest} of the pool's {all} are in {zone}, so it \
         will often miss a preference for that zone"
    );
    (surplus > sample as i64).then(|| subject.warning(Code::WeakPreferences, message, help))
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_as_the_scheduler_does() {
        assert_eq!([30, 300, 1000, 5000, 20_000].map(|nodes| super::sample_size(nodes, 0)), [100, 144, 420, 500, 1000]);
    }
}
