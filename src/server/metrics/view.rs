//! The cluster view's metrics. What takes a pass over the pods was worked out beforehand, so a scrape only copies.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use prometheus_client::encoding::DescriptorEncoder;
use strum::VariantArray;

use super::samples::{counter, gauge};
use crate::config::Snapshot;
use crate::health::{Findings, State, cordons};
use crate::live::Cluster;
use crate::model::quantity::Quantity;
use crate::view::Kind;

pub fn encode(out: &mut DescriptorEncoder<'_>, cluster: &Cluster, config: &Snapshot, now: Timestamp) -> fmt::Result {
    let view = cluster.view();
    let (is_synced, counts) =
        (view.blindness().is_none(), Kind::ALL.map(|kind| (vec![("kind", kind.into())], view.count(kind) as f64)));
    drop(view);
    gauge(out, "view_synced", "Whether decisions can rest on the cluster view.", [(Vec::new(), f64::from(is_synced))])?;
    gauge(out, "view_objects", "The objects in the cluster view.", counts)?;
    let unreadable = cluster.unreadable.iter().map(|(kind, count)| (vec![("kind", kind.into())], count.get()));
    counter(out, "view_unreadable_objects", "Objects that did not parse, and are left out of the view.", unreadable)?;
    let calls = cluster.lease_calls.iter().map(|(outcome, count)| (vec![("outcome", outcome.into())], count.get()));
    counter(out, "lease_calls", "Calls about the Leases that hold runs' homes.", calls)?;
    if let Some(reading) = cluster.addresses.load_full() {
        let help = "Whether this replica has read the addresses page in the last three minutes.";
        gauge(out, "addresses_known", help, [(Vec::new(), f64::from(reading.is_current(now)))])?;
    }

    let help = "Reviews that came from a tenant's pod, and were answered as dry runs.";
    counter(out, "tenant_calls", help, [(Vec::new(), cluster.tenant_calls.get())])?;

    let (ledger, zones) = {
        let view = cluster.view();
        (view.ledger().clone(), Vec::from_iter(view.zones().cloned()))
    };
    let mut stalls = BTreeMap::from_iter(zones.iter().map(|zone| (&**zone, 0)));
    stalls.extend(ledger.stalls.in_force(now.as_second()).into_iter().map(|(zone, stall)| (zone, stall.seconds)));
    let stalls = stalls.iter().map(|(zone, seconds)| (vec![("zone", *zone)], *seconds as f64));
    gauge(
        out,
        "zone_stall_seconds",
        "The length of a zone's stall, which doubles each time that it comes back.",
        stalls,
    )?;
    let mut costly = BTreeMap::from_iter(zones.iter().map(|zone| (&**zone, 0.0)));
    costly.extend(ledger.launches.costly_zones(now.as_second()).into_keys().map(|zone| (zone, 1.0)));
    let help = "Whether Karpenter has lately launched a worse class of nodes in a zone than in another.";
    gauge(out, "zone_costly", help, costly.into_iter().map(|(zone, value)| (vec![("zone", zone)], value)))?;
    super::pins::encode(out, cluster, now)?;

    // A blind replica says nothing, where old figures would mislead.
    let (None, Some(findings)) = (cluster.view().blindness_to_nodes_or_pods(), cluster.findings.load_full()) else {
        return Ok(());
    };
    outcomes(out, &findings)?;
    let sick = findings
        .verdicts
        .iter()
        .map(|one| (vec![("zone", &*one.zone), ("signal", one.signal.into())], f64::from(one.is_sick)));
    gauge(out, "zone_sick", "Whether a signal finds a zone sick.", sick)?;
    let free = findings.free_addresses.iter().map(|(zone, count)| (vec![("zone", zone.as_str())], *count as f64));
    gauge(out, "zone_free_addresses", "The free addresses in the subnets that a zone's pods use.", free)?;
    let automatic =
        || config.cordons.iter().filter(|cordon| cordon.is_live(now) && cordons::is_automatic(&cordon.name));
    let zones = BTreeSet::from_iter(
        findings.verdicts.iter().map(|one| &*one.zone).chain(automatic().map(|cordon| &*cordon.zone)),
    );
    let cordoned =
        zones.into_iter().map(|zone| (vec![("zone", zone)], f64::from(automatic().any(|cordon| cordon.zone == zone))));
    gauge(out, "auto_cordons", "Whether a zone is cordoned automatically.", cordoned)
}

fn outcomes(out: &mut DescriptorEncoder<'_>, findings: &Findings) -> fmt::Result {
    let pools = || findings.outcomes.0.iter().map(|(name, pool)| (("pool", name.as_str()), pool));
    let zones =
        || pools().flat_map(|(pool, own)| own.zones.iter().map(move |(zone, own)| (pool, ("zone", &**zone), own)));

    let pods = zones().flat_map(|(pool, zone, own)| {
        State::VARIANTS
            .iter()
            .map(move |state| (vec![pool, zone, ("state", state.into())], own.pods[*state as usize] as f64))
    });
    gauge(out, "pool_pods", "A pool's unfinished pods, with its guests.", pods)?;
    let requests = zones().flat_map(|(pool, zone, own)| {
        let [millicores, bytes] = own.requests.cpu_and_memory().map(|amount| amount as f64);
        [("cpu", millicores / 1000.0), ("memory", bytes)]
            .map(|(name, amount)| (vec![pool, zone, ("resource", name)], amount))
    });
    gauge(out, "pool_requests", "What a pool's bound pods request, in cores and bytes.", requests)?;
    let cores = |cpu: &Quantity| cpu.millis() as f64 / 1000.0;
    let cpus = zones().flat_map(|(pool, zone, own)| {
        own.cpus.iter().map(move |(kind, cpu)| (vec![pool, zone, ("capacity_type", *kind)], cores(cpu)))
    });
    gauge(out, "pool_cpus", "The CPUs that a pool's bound pods request, by their nodes' capacity type.", cpus)?;
    let costly = zones().map(|(pool, zone, own)| (vec![pool, zone], cores(&own.costly_cpus)));
    let help = "The CPUs of pods that run in their chosen zone, in a worse class than another zone is getting.";
    gauge(out, "pool_costly_cpus", help, costly)?;
    let loads = zones().filter_map(|(pool, zone, own)| Some((vec![pool, zone], own.load?)));
    gauge(
        out,
        "pool_load",
        "Those requests by balanceBy, over the zone's weight, in the zones that the pool may use.",
        loads,
    )?;

    let waits = pools().map(|(pool, own)| (vec![pool], own.longest_wait_seconds as f64));
    gauge(
        out,
        "pool_oldest_waiting_seconds",
        "The longest that a patched pod has waited for a node, without its time behind a gate.",
        waits,
    )?;
    let gangs = pools().flat_map(|(pool, own)| {
        [("whole", own.whole), ("split", own.split)].map(|(state, count)| (vec![pool, ("state", state)], count as f64))
    });
    gauge(out, "gangs", "Gangs whose bound pods are in one zone, and those in several.", gangs)?;
    let missed = pools().flat_map(|(pool, own)| {
        [("recent", own.missed_recently), ("older", own.missed_earlier)]
            .map(|(age, count)| (vec![pool, ("age", age)], count as f64))
    });
    gauge(
        out,
        "missed_pods",
        "Unfinished pods with no record, which would be patched if they were created now.",
        missed,
    )
}
