//! The signal `zonalShift`: the cloud has moved work away from a zone.

use std::collections::BTreeMap;

use super::verdict::is_overruled;
use super::{History, Overruled, Verdict};
use crate::config::Signal;
use crate::view::Census;

#[derive(Default)]
struct NodeCounts {
    all: usize,
    cordoned: usize,
    impaired: usize,
}

pub fn judge(census: &Census, history: &History, overruled: &Overruled) -> Vec<Verdict> {
    let mut zones = BTreeMap::<_, NodeCounts>::new();
    for (zone, _, node) in census.nodes() {
        let counts = zones.entry(zone).or_default();
        counts.all += 1;
        counts.cordoned += usize::from(node.is_unschedulable());
        counts.impaired += usize::from(node.is_in_impaired_zone());
    }
    let mut verdicts = Vec::new();
    for (zone, NodeCounts { all, cordoned, impaired }) in zones {
        let tainted = if impaired > 0 { format!(", and {impaired} tainted by a zonal shift") } else { String::new() };
        verdicts.push(Verdict {
            zone: zone.clone(),
            signal: Signal::ZonalShift,
            is_sick: history.shifted_since.get(&**zone).is_some_and(|since| !is_overruled(overruled, zone, *since)),
            evidence: format!("{cordoned} of {all} nodes are cordoned{tainted}"),
        });
    }
    verdicts
}
