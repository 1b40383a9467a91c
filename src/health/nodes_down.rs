//! The signal `nodesDown`.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Overruled, Verdict};
use crate::config::{AutoCordon, Signal};
use crate::view::{Census, NodeState};

#[derive(Default)]
struct Count {
    all: usize,
    down: usize,
    /// Down for long enough, and not overruled.
    evident: usize,
}

/// The controller manager's own threshold for an unhealthy zone.
pub fn is_too_many(down: usize, all: usize) -> bool {
    down >= 3 && down * 100 >= all * 55
}

pub fn judge(census: &Census, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> Vec<Verdict> {
    let mut zones = BTreeMap::<_, Count>::new();
    for (zone, state, node) in census.nodes() {
        let count = zones.entry(zone).or_default();
        count.all += usize::from(matches!(state, NodeState::Ready | NodeState::Down));
        if state == NodeState::Down {
            let since = node.down_since.unwrap_or(Timestamp::UNIX_EPOCH);
            let is_new = overruled.get(&**zone).is_none_or(|at| since > *at);
            count.down += 1;
            count.evident += usize::from(is_new && now.duration_since(since) >= settings.after);
        }
    }
    // Where nearly every zone looks down, it is the control plane that cannot hear them.
    let is_well = |count: &Count| count.down * 100 < count.all * 55;
    let verdict = |(zone, own): (&&std::sync::Arc<str>, &Count)| {
        let others = || zones.iter().filter(|(other, count)| *other != zone && count.all > 0).map(|(_, count)| count);
        let (well, all) = (others().filter(|count| is_well(count)).count(), others().count());
        let lasting =
            if own.evident == own.down { String::new() } else { format!(", {} of them as evidence", own.evident) };
        Verdict {
            zone: (*zone).clone(),
            signal: Signal::NodesDown,
            is_sick: is_too_many(own.evident, own.all) && well > 0 && well * 2 >= all,
            evidence: format!(
                "{} of {} nodes are not Ready{lasting}; {well} of {all} other zones are well",
                own.down, own.all
            ),
        }
    };
    zones.iter().map(verdict).collect()
}
