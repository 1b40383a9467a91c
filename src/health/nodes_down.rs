//! The signal `nodesDown`.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::verdict::is_overruled;
use super::{Overruled, Verdict};
use crate::config::{AutoCordon, Signal};
use crate::view::{Census, NodeState};

/// A node that is down for this much longer than `after` was abandoned. If it counted, a cordon could last for ever: the
/// autoscaler removes the idle Ready nodes of a cordoned zone, and only the dead ones stay.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// Nodes that are arriving, leaving or abandoned are in none of these.
#[derive(Default)]
struct NodeCounts {
    all: usize,
    down: usize,
    /// Down for at least `after`, and not overruled.
    evidence: usize,
}

impl NodeCounts {
    fn is_well(&self) -> bool {
        self.down * 100 < self.all * 55
    }
}

/// The controller manager's own threshold for an unhealthy zone.
pub fn is_too_many(down: usize, all: usize) -> bool {
    down >= 3 && down * 100 >= all * 55
}

pub fn judge(census: &Census, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> Vec<Verdict> {
    let mut zones = BTreeMap::<_, NodeCounts>::new();
    for (zone, state, node) in census.nodes() {
        let counts = zones.entry(zone).or_default();
        let is_old = |time: Timestamp| now.duration_since(time) > settings.after + ABANDONED_AFTER;
        let is_abandoned = node.down_since.max(node.created).is_some_and(is_old);
        if state == NodeState::Ready {
            counts.all += 1;
        } else if state == NodeState::Down && !is_abandoned {
            let since = node.down_since.unwrap_or(Timestamp::UNIX_EPOCH);
            counts.all += 1;
            counts.down += 1;
            if now.duration_since(since) >= settings.after && !is_overruled(overruled, zone, since) {
                counts.evidence += 1;
            }
        }
    }

    let mut verdicts = Vec::new();
    for (zone, own) in &zones {
        let others = zones.iter().filter(|(other, counts)| *other != zone && counts.all > 0);
        let (well, all) = (others.clone().filter(|(_, counts)| counts.is_well()).count(), others.count());
        // If most zones look down, the fault is more likely the control plane's.
        let others_are_well = well > 0 && well * 2 >= all;
        let lasting =
            if own.evidence == own.down { String::new() } else { format!(", {} of them as evidence", own.evidence) };
        verdicts.push(Verdict {
            zone: (*zone).clone(),
            signal: Signal::NodesDown,
            is_sick: is_too_many(own.evidence, own.all) && others_are_well,
            evidence: format!(
                "{} of {} nodes are not Ready{lasting}; {well} of {all} other zones are well",
                own.down, own.all
            ),
        });
    }
    verdicts
}
