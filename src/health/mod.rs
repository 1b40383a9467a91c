//! Which zones are sick, what to do about it, and what the webhook has achieved: pure functions of the view and a time.
//!
//! [`judge`] takes `View::census()`, and gives each zone's [`Verdict`] for each signal, with its evidence in words.

pub mod cordons;
mod fisher;
mod nodes_down;
mod outcomes;
mod pods_not_starting;
#[cfg(test)]
mod tests;
mod verdict;

use jiff::Timestamp;

pub use self::nodes_down::is_too_many;
pub use self::outcomes::{Outcomes, State};
pub use self::verdict::{Overruled, Verdict};
use crate::config::{AutoCordon, Signal};
use crate::view::Census;

/// All that is worked out from one census.
pub struct Findings {
    pub verdicts: Vec<Verdict>,
    pub outcomes: Outcomes,
}

/// In the order of zones, and then of signals. The mode is the caller's to mind.
pub fn judge(census: &Census, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for signal in &settings.signals {
        verdicts.extend(match signal {
            Signal::NodesDown => nodes_down::judge(census, settings, overruled, now),
            Signal::PodsNotStarting => pods_not_starting::judge(census, settings, overruled, now),
        });
    }
    verdicts.sort_by(|a, b| (&a.zone, a.signal).cmp(&(&b.zone, b.signal)));
    verdicts
}
