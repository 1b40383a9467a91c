//! Each zone's free addresses, as the replicas have published them.

use jiff::Timestamp;
use strum::VariantArray;

use super::{Check, Code, Subject, some_of};
use crate::config::{AutoCordon, Signal};
use crate::health::{History, judge_addresses};

pub const ADDRESSES: Subject<'_> = Subject("addresses");

/// For an install with no `--addresses-url`. That is a finding only if the config picks `addressesLow` from the signals.
pub fn without_page(settings: &AutoCordon) -> Option<Check> {
    let is_picked = settings.signals.contains(&Signal::AddressesLow) && settings.signals.len() < Signal::VARIANTS.len();
    is_picked.then(|| {
        let message = "autoCordon lists addressesLow, but the replicas have no page of free addresses to read";
        ADDRESSES.warning(Code::AddressesUnknown, message, "set the chart's addresses.url and addresses.match")
    })
}

pub fn with_page(history: &History, settings: &AutoCordon, now: Timestamp) -> Vec<Check> {
    let why_unknown = match &history.addresses {
        Some(reading) => reading.why_unknown(now),
        None => Some("no replica has published them".into()),
    };
    if let Some(why) = why_unknown {
        let help = "check that the replicas run, the exporter, addresses.url and addresses.match, and NetworkPolicies";
        return vec![ADDRESSES.warning(Code::AddressesUnknown, format!("the counts are unknown, since {why}"), help)];
    }

    let (free, mut checks) = (history.free_addresses(now), Vec::new());
    if !free.is_empty() {
        let counts = Vec::from_iter(free.iter().map(|(zone, count)| format!("{count} free in {zone}")));
        checks.push(ADDRESSES.ok(counts.join(", ")));
    }
    let missing = some_of(history.zones.iter().filter(|zone| !free.contains_key(*zone)).map(String::as_str));
    if !missing.is_empty() {
        let on_page = some_of(history.addresses.iter().flat_map(|reading| reading.free.keys()).map(String::as_str));
        checks.push(ADDRESSES.warning(
            Code::AddressesUnknown,
            format!("there is no count for {missing}: the matching series are for {on_page}"),
            "make addresses.match cover each zone's subnets; the zone label must hold the nodes' zone names",
        ));
    }
    // If every zone is short, none is sick, since no zone is better. An operator needs to hear of that too.
    for verdict in judge_addresses(history, settings, now) {
        let is_short = free.get(&*verdict.zone).is_some_and(|count| *count < u64::from(settings.min_addresses));
        if verdict.is_sick || is_short {
            let message = format!("in {}, {}", verdict.zone, verdict.evidence);
            checks.push(ADDRESSES.warning(Code::AddressesLow, message, "add a subnet there, or send it fewer pods"));
        }
    }
    checks
}
