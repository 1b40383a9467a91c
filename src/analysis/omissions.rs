//! What a cluster's config has and proposed files lack. The files replace it whole, which is easy to forget.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::config::Snapshot;

/// Each holds the name of the cluster's ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "what", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Omission {
    System { config_map: String },
    Cordon { config_map: String, zone: String },
    Pool { config_map: String, pool: String },
}

pub fn omissions(cluster: &Snapshot, proposed: &Snapshot, now: Timestamp) -> Vec<Omission> {
    let system = cluster.system_source.clone().filter(|_| proposed.system_source.is_none());
    // One of the same name is a proposal to change it.
    let cordons = cluster.cordons.iter().filter(|cordon| {
        let mut same_zone = proposed.cordons.iter().filter(|other| other.zone == cordon.zone && other.is_live(now));
        let is_kept = proposed.cordons.iter().any(|other| other.name == cordon.name)
            || same_zone.any(|other| other.pools.is_none() || other.pools == cordon.pools);
        cordon.is_live(now) && !is_kept
    });
    let pools = cluster.pools().filter(|(name, _)| !proposed.pools.contains_key(proposed.resolve(name)));
    let mut all = Vec::from_iter(system.map(|config_map| Omission::System { config_map }));
    all.extend(cordons.map(|cordon| Omission::Cordon { config_map: cordon.name.clone(), zone: cordon.zone.clone() }));
    all.extend(
        pools.filter_map(|(name, pool)| Some(Omission::Pool { config_map: pool.source.clone()?, pool: name.into() })),
    );
    all.sort();
    all
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("--config leaves out the cluster's ")?;
        match self {
            Self::System { config_map } => write!(f, "system config (the ConfigMap {config_map})"),
            Self::Cordon { config_map, zone } => write!(f, "cordon on {zone} (the ConfigMap {config_map})"),
            Self::Pool { config_map, pool } => write!(f, "pool {pool} (the ConfigMap {config_map})"),
        }
    }
}
