//! The metrics of pins and fences.

use std::fmt;

use jiff::Timestamp;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;

use super::samples::{counter, gauge};
use crate::live::Cluster;

pub fn encode(out: &mut DescriptorEncoder<'_>, cluster: &Cluster, now: Timestamp) -> fmt::Result {
    let pins = &cluster.pins;
    if !pins.are_on {
        return Ok(());
    }
    let lifts = pins.lifts.iter().map(|(cause, count)| (vec![("cause", cause.into())], count.get()));
    counter(out, "pin_lifts", "Cohorts that this replica let into other zones, by cause.", lifts)?;
    counter(out, "fence_errors", "Calls about fences that failed.", [(Vec::new(), pins.errors.get())])?;
    let help = "How long pinned pods waited for a node. Every replica counts every pod.";
    pins.waits.encode(out.encode_descriptor("pin_wait_seconds", help, None, MetricType::Histogram)?)?;
    let waiting = cluster.view().pods_held_to_zones().filter_map(|pod| pod.held_to_zone.as_ref()?.pin).count();
    gauge(out, "pins_waiting", "Pinned pods that have no node.", [(Vec::new(), waiting as f64)])?;
    let ledger = cluster.view().ledger().clone();
    let help = "Namespaces whose pins are all released, because too many were lifted.";
    gauge(out, "released_namespaces", help, [(Vec::new(), ledger.released_namespaces.len() as f64)])?;
    let closed = ledger.closed_zones();
    let closed =
        ledger.fences.keys().map(|zone| (vec![("zone", &**zone)], closed.get(&**zone).map_or(0, Vec::len) as f64));
    gauge(out, "zone_closed_cohorts", "The cohorts that a zone with a fence is closed to.", closed)?;

    let Some(fences) = pins.fences.load_full() else { return Ok(()) };
    let standing = fences.iter().map(|(zone, made)| (vec![("zone", zone.as_str())], f64::from(made.is_some())));
    gauge(out, "fence", "Whether a zone that has nodes has its fence.", standing)?;
    let ages = fences
        .iter()
        .filter_map(|(zone, made)| Some((vec![("zone", zone.as_str())], (now.as_second() - (*made)?) as f64)));
    gauge(out, "fence_age_seconds", "The age of a zone's fence, which is renewed every two minutes.", ages)
}
