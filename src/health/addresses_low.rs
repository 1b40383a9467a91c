//! The signal `addressesLow`.

use jiff::Timestamp;

use super::verdict::is_overruled;
use super::{History, Overruled, Verdict};
use crate::config::{AutoCordon, Signal};

/// [`History::update`] has decided which zones are low.
pub fn judge(history: &History, settings: &AutoCordon, overruled: &Overruled, now: Timestamp) -> Vec<Verdict> {
    let (free, minimum) = (history.free_addresses(now), u64::from(settings.min_addresses));
    let mut verdicts = Vec::new();
    for (zone, &count) in &free {
        let most = free.iter().filter(|(other, _)| *other != zone).map(|(_, count)| *count).max();
        // If the other zones have run short since, a cordon would only send pods to a fuller subnet.
        let has_better_zone = most.is_some_and(|most| most >= minimum && most > count);
        let is_low = history.low_since.get(zone).is_some_and(|since| !is_overruled(overruled, zone, *since));
        let is_sick = is_low && has_better_zone;
        let limit = match (count < minimum, is_sick) {
            (true, _) => format!(", under the minimum of {minimum}"),
            (false, true) => format!(", and it is low until it has over {}", 2 * minimum),
            (false, false) => String::new(),
        };
        let others = most.map_or("no other zone has a count".into(), |most| format!("the best other zone has {most}"));
        verdicts.push(Verdict {
            zone: zone.as_str().into(),
            signal: Signal::AddressesLow,
            is_sick,
            evidence: format!("{count} addresses are free{limit}; {others}"),
        });
    }
    verdicts
}
