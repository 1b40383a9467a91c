//! Which zones are sick, which of them to cordon, and where the pods are. Nothing here does I/O or reads a clock.
//!
//! One round has three steps. [`History::update`] notes what has begun or ended. [`judge`] gives each zone a
//! [`Verdict`] for each signal. [`cordons::Ledger::plan`] turns the verdicts into cordons to write.

pub mod addresses;
mod addresses_low;
pub mod cordons;
mod costly;
mod fisher;
mod history;
mod missed;
mod nodes_down;
mod outcomes;
mod pods_not_starting;
#[cfg(test)]
mod tests;
mod verdict;
mod zonal_shift;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::costly::{CostlyPod, costly_pods};
pub use self::history::History;
pub use self::missed::Misses;
pub use self::nodes_down::is_too_many;
pub use self::outcomes::{Outcomes, State, capacity_type, growing_zones};
pub use self::verdict::{Overruled, Verdict};
use crate::config::{AutoCordon, Signal};
use crate::view::Census;

/// The result of one round, which the metrics show.
pub struct Findings {
    pub verdicts: Vec<Verdict>,
    pub outcomes: Outcomes,
    /// Only the zones that have a current count.
    pub free_addresses: BTreeMap<String, u64>,
}

/// The verdicts are sorted by zone, and then by signal. This ignores `settings.mode`.
pub fn judge(
    census: &Census,
    history: &History,
    settings: &AutoCordon,
    overruled: &Overruled,
    now: Timestamp,
) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for signal in &settings.signals {
        verdicts.extend(match signal {
            Signal::NodesDown => nodes_down::judge(census, settings, overruled, now),
            Signal::PodsNotStarting => pods_not_starting::judge(census, history, settings, overruled, now),
            Signal::AddressesLow => addresses_low::judge(history, settings, overruled, now),
            Signal::ZonalShift => zonal_shift::judge(census, history, overruled),
        });
    }
    verdicts.sort_by(|a, b| (&a.zone, a.signal).cmp(&(&b.zone, b.signal)));
    verdicts
}

/// The verdicts of `addressesLow` alone, which needs no census.
pub fn judge_addresses(history: &History, settings: &AutoCordon, now: Timestamp) -> Vec<Verdict> {
    addresses_low::judge(history, settings, &Overruled::new(), now)
}
