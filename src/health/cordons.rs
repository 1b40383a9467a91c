//! Which automatic cordons to write, as one step from the ledger that the replicas share to the next.
//!
//! The ledger is changed by compare-and-swap, and only the replica that wins writes what it has claimed. So two replicas
//! cannot each take the last zone that may be cordoned, and a cordon that is claimed and missing has been deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Overruled, Verdict};
use crate::config::Cordon;

const NAME_PREFIX: &str = "auto-cordon-";
/// A replica that has not written what it claimed by then has died.
const CLAIM_TIMEOUT: SignedDuration = SignedDuration::from_secs(45);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub claims: BTreeMap<String, Claim>,
    pub overruled: Overruled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub at: Timestamp,
    pub written: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Write {
    pub zone: String,
    pub until: Timestamp,
    pub reason: String,
    /// A renewal must never create the ConfigMap: it may just have been deleted.
    #[serde(skip)]
    pub is_renewal: bool,
}

pub fn name_of(zone: &str) -> String {
    format!("{NAME_PREFIX}{}", zone.to_ascii_lowercase().replace(['_', '.'], "-"))
}

pub fn is_automatic(config_map: &str) -> bool {
    config_map.starts_with(NAME_PREFIX)
}

impl Ledger {
    /// `cordons` must have been read after the ledger, and the verdicts made with its times of overruling.
    pub fn step(
        &mut self,
        verdicts: &[Verdict],
        cordons: &[Arc<Cordon>],
        length: SignedDuration,
        now: Timestamp,
    ) -> Vec<Write> {
        let ours = |zone: &str| cordons.iter().find(|cordon| cordon.name == name_of(zone));
        let mut just_overruled = BTreeSet::new();
        self.claims.retain(|zone, claim| match ours(zone) {
            Some(cordon) if cordon.is_live(now) => {
                claim.written = true;
                true
            }
            None if claim.written => {
                just_overruled.insert(zone.clone());
                false
            }
            _ => !claim.written && now.duration_since(claim.at) < CLAIM_TIMEOUT,
        });
        self.overruled.extend(just_overruled.iter().map(|zone| (zone.clone(), now)));

        let live = || cordons.iter().filter(|cordon| cordon.is_live(now));
        let mut cordoned: BTreeSet<_> =
            live().map(|cordon| cordon.zone.clone()).chain(self.claims.keys().cloned()).collect();
        // A zone that an autoscaler has emptied since its cordon has no verdict, and is still a zone that is lost.
        let judged = verdicts.iter().map(|verdict| &*verdict.zone);
        let zones = BTreeSet::from_iter(judged.chain(cordoned.iter().map(String::as_str))).len();
        let limit = if zones == 2 { 1 } else { zones / 3 };

        let mut writes = Vec::new();
        for of_zone in verdicts.chunk_by(|a, b| a.zone == b.zone) {
            let sick: Vec<_> = of_zone.iter().filter(|verdict| verdict.is_sick).collect();
            let Some(zone) = sick.first().map(|verdict| &*verdict.zone) else { continue };
            let is_manual =
                live().any(|cordon| cordon.zone == zone && cordon.pools.is_none() && !is_automatic(&cordon.name));
            if is_manual
                || just_overruled.contains(zone)
                || cordoned.len() + usize::from(!cordoned.contains(zone)) > limit
            {
                continue;
            }
            let standing = ours(zone).filter(|cordon| cordon.is_live(now));
            let is_due = match standing {
                Some(cordon) => cordon.until.is_some_and(|until| until.duration_since(now) < length / 2),
                None => !self.claims.contains_key(zone),
            };
            self.claims.entry(zone.into()).or_insert(Claim { at: now, written: standing.is_some() });
            cordoned.insert(zone.into());
            if is_due {
                let causes =
                    sick.iter().map(|verdict| format!("{}: {}", <&str>::from(verdict.signal), verdict.evidence));
                let until =
                    Timestamp::from_second(now.as_second().saturating_add(length.as_secs())).unwrap_or(Timestamp::MAX);
                writes.push(Write {
                    zone: zone.into(),
                    until,
                    reason: Vec::from_iter(causes).join(". "),
                    is_renewal: standing.is_some(),
                });
            }
        }
        writes
    }
}
