//! What the replicas have noted in the ledger: stalled and closed zones, and released namespaces.

use jiff::Timestamp;

use super::pins::PINS;
use super::{Check, Code, Subject, some_of};
use crate::pins::fences::{FencePod, State};
use crate::pins::manifest::Role;
use crate::view::Ledger;

pub const ZONES: Subject<'_> = Subject("zones");

const SEE_WHY: &str = "see why with `zonespread report -A`, and `zonespread explain` on a pod that waits";

/// `fences` are the pods that stand, if the user may list them.
pub fn findings(ledger: &Ledger, fences: Option<&[FencePod]>, now: Timestamp) -> Vec<Check> {
    let stalled = ledger.stalls.in_force(now.as_second()).into_iter().map(|(zone, stall)| {
        let message = format!(
            "{zone} is stalled for {}s more, so new pods like those that got no node there avoid it. They were in: {}",
            stall.until - now.as_second(),
            some_of(stall.namespaces)
        );
        ZONES.warning(Code::ZoneStalled, message, SEE_WHY)
    });
    let closed = ledger.closed_zones().into_iter().map(|(zone, cohorts)| {
        let lifts = cohorts.iter().filter_map(|cohort| ledger.lifts.get(cohort));
        let namespaces = some_of(std::collections::BTreeSet::from_iter(lifts.map(|lift| lift.namespace.as_str())));
        let closes = |pod: &FencePod| pod.role == Role::Closing && pod.zone == zone && pod.state == State::Standing;
        let message = if fences.is_none_or(|all| all.iter().any(closes)) {
            format!("{zone} is closed to some pods whose pins were lifted, in: {namespaces}")
        } else {
            format!("{zone} should be closed to some pods, but has no fence for that. They may go on waiting for it, in: {namespaces}")
        };
        ZONES.warning(Code::ZoneClosed, message, SEE_WHY)
    });
    let released = some_of(ledger.released_namespaces.keys().map(String::as_str));
    let released = (!released.is_empty()).then(|| {
        PINS.warning(
            Code::NamespaceReleased,
            format!("too many were lifted in these namespaces, so none holds there for now, and gangs can be split: {released}"),
            "see why their pods wait with `zonespread report -n NAMESPACE`. Pins come back by themselves",
        )
    });
    let checks = Vec::from_iter(stalled.chain(closed).chain(released));
    if checks.is_empty() { vec![ZONES.ok("none is stalled or closed, and no namespace is released")] } else { checks }
}
