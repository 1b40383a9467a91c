//! What the signals need to know, and a list of nodes and pods does not show: the free addresses, and when things began.
//!
//! The replicas share it in a Lease, so they agree and a restart forgets nothing. `report` and `doctor` read it there,
//! since they usually cannot reach the exporter. It is not in the ledger's Lease, from which an older replica would drop it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::addresses::Reading;
use crate::config::{AutoCordon, Snapshot};
use crate::view::Census;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// `None` if the replicas have no `--addresses-url`.
    pub addresses: Option<Reading>,
    /// The zones that need a count of addresses: those that have a node, that a pool lists, or that are cordoned.
    /// The page may name other zones, which no pod can use.
    pub zones: BTreeSet<String>,
    pub(super) low_since: BTreeMap<String, Timestamp>,
    pub(super) shifted_since: BTreeMap<String, Timestamp>,
    /// The recent periods in which each zone was cordoned for all pools, oldest first.
    pub(super) cordoned: BTreeMap<String, Vec<Period>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Period {
    from: Timestamp,
    /// `None` while it lasts.
    to: Option<Timestamp>,
}

impl Period {
    pub fn contains(&self, second: i64) -> bool {
        self.from.as_second() < second && self.to.is_none_or(|to| second <= to.as_second())
    }
}

/// How long after its binding a pod has a vote in `podsNotStarting`, and so how long a cordon that has ended still matters.
/// Bad votes must end as good ones do, or old debris would outvote new pods.
pub(super) fn window_seconds(settings: &AutoCordon) -> i64 {
    4 * settings.after.as_secs()
}

impl History {
    pub const LEASE: &str = "zone-history";
    pub const ANNOTATION: &str = "zonespread.dev/history";

    /// `None` if the Lease holds no history, or one that does not parse.
    pub fn from_lease(metadata: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(metadata.annotations.as_ref()?.get(Self::ANNOTATION)?).ok()
    }

    /// Takes this replica's reading of the page, unless another replica has stored a newer one.
    pub fn set_addresses(&mut self, own: Option<&Reading>, now: Timestamp) {
        let stored_is_newer = match (&self.addresses, own) {
            (Some(stored), Some(own)) => stored.is_current(now) && stored.read_at > own.read_at,
            _ => false,
        };
        if !stored_is_newer {
            self.addresses = own.cloned();
        }
    }

    /// The current count of each of the cluster's zones that has one.
    pub fn free_addresses(&self, now: Timestamp) -> BTreeMap<String, u64> {
        let mut free = match &self.addresses {
            Some(reading) if reading.is_current(now) => reading.free.clone(),
            _ => BTreeMap::new(),
        };
        free.retain(|zone, _| self.zones.contains(zone));
        free
    }

    /// Notes the shifts, shortages and cordons that have begun or ended.
    pub fn update(&mut self, census: &Census, config: &Snapshot, now: Timestamp) {
        let with_nodes: BTreeSet<&str> = census.nodes().map(|(zone, ..)| &**zone).collect();

        self.shifted_since.retain(|zone, _| census.is_shifted(zone));
        for zone in with_nodes.iter().filter(|zone| census.is_shifted(zone)) {
            self.shifted_since.entry((*zone).into()).or_insert(now);
        }

        self.zones.clear();
        if self.addresses.is_some() {
            let listed = config.pools().flat_map(|(_, pool)| pool.listed_zones.iter().map(|zone| zone.to_string()));
            let cordoned = config.cordons.iter().filter(|cordon| cordon.is_live(now)).map(|cordon| cordon.zone.clone());
            self.zones.extend(with_nodes.into_iter().map(String::from).chain(listed).chain(cordoned));
        }
        self.update_shortages(config.auto_cordon.min_addresses.into(), now);
        self.update_cordons(config, now);
    }

    /// A zone becomes low below the minimum, if another zone has twice the minimum. It stays low until it has more than
    /// twice the minimum itself, so that it does not flap. A zone with no count stays as it was.
    fn update_shortages(&mut self, minimum: u64, now: Timestamp) {
        self.low_since.retain(|zone, _| self.zones.contains(zone));
        let free = self.free_addresses(now);
        let some_zone_has_plenty = free.values().any(|count| *count >= 2 * minimum);
        for (zone, count) in free {
            if count > 2 * minimum {
                self.low_since.remove(&zone);
            } else if count < minimum && some_zone_has_plenty {
                self.low_since.entry(zone).or_insert(now);
            }
        }
    }

    fn update_cordons(&mut self, config: &Snapshot, now: Timestamp) {
        let live = config.cordons.iter().filter(|cordon| cordon.is_live(now) && cordon.pools.is_none());
        let live: BTreeSet<_> = live.map(|cordon| &cordon.zone).collect();
        for zone in &live {
            let periods = self.cordoned.entry((*zone).clone()).or_default();
            if periods.last().is_none_or(|last| last.to.is_some()) {
                periods.push(Period { from: now, to: None });
            }
        }
        let window = window_seconds(&config.auto_cordon);
        self.cordoned.retain(|zone, periods| {
            if !live.contains(zone)
                && let Some(last) = periods.last_mut()
            {
                last.to.get_or_insert(now);
            }
            periods.retain(|period| period.to.is_none_or(|to| now.as_second() - to.as_second() <= window));
            !periods.is_empty()
        });
    }
}
