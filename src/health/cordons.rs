//! Which automatic cordons to write.
//!
//! The replicas share a ledger, and change it by compare-and-swap. A replica first adds its intent to cordon a zone, and
//! writes the cordon only if that change succeeds. So two replicas cannot each take the last zone that may be cordoned.
//! And if the ledger says that a cordon was written, and the cordon is missing, then someone has deleted it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Overruled, Verdict};
use crate::config::Cordon;

const NAME_PREFIX: &str = "auto-cordon-";
/// A replica that has not written its cordon in this time has died, and another replica may try.
const WRITE_TIMEOUT: SignedDuration = SignedDuration::from_secs(45);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// By zone. Released replicas read and write the key `claims`.
    #[serde(rename = "claims")]
    pub intents: BTreeMap<String, Intent>,
    pub overruled: Overruled,
}

/// An automatic cordon that a replica has written, or is about to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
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
    /// Brings the ledger up to date, and returns the cordons to create or renew once it is stored.
    ///
    /// `cordons` must have been read after the ledger, and the verdicts made with the ledger's `overruled`.
    pub fn plan(
        &mut self,
        verdicts: &[Verdict],
        cordons: &[Arc<Cordon>],
        length: SignedDuration,
        now: Timestamp,
    ) -> Vec<Write> {
        let just_overruled = self.sync_intents(cordons, now);
        let live = || cordons.iter().filter(|cordon| cordon.is_live(now));
        let mut cordoned: BTreeSet<_> =
            live().map(|cordon| cordon.zone.clone()).chain(self.intents.keys().cloned()).collect();
        let limit = max_cordoned_zones(verdicts, &cordoned);

        let mut writes = Vec::new();
        for of_zone in verdicts.chunk_by(|a, b| a.zone == b.zone) {
            let sick: Vec<_> = of_zone.iter().filter(|verdict| verdict.is_sick).collect();
            let Some(zone) = sick.first().map(|verdict| &*verdict.zone) else { continue };
            let has_manual_cordon =
                live().any(|cordon| cordon.zone == zone && cordon.pools.is_none() && !is_automatic(&cordon.name));
            let is_over_limit = cordoned.len() + usize::from(!cordoned.contains(zone)) > limit;
            if has_manual_cordon || is_over_limit || just_overruled.contains(zone) {
                continue;
            }
            let existing = live().find(|cordon| cordon.name == name_of(zone));
            let is_due = match existing {
                Some(cordon) => cordon.until.is_some_and(|until| until.duration_since(now) < length / 2),
                None => !self.intents.contains_key(zone),
            };
            self.intents.entry(zone.into()).or_insert(Intent { at: now, written: existing.is_some() });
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
                    is_renewal: existing.is_some(),
                });
            }
        }
        writes
    }

    /// Drops each intent whose cordon has expired, was deleted or was never written. Returns the zones of the deleted ones.
    fn sync_intents(&mut self, cordons: &[Arc<Cordon>], now: Timestamp) -> BTreeSet<String> {
        let mut deleted = BTreeSet::new();
        self.intents.retain(|zone, intent| match cordons.iter().find(|cordon| cordon.name == name_of(zone)) {
            Some(cordon) if cordon.is_live(now) => {
                intent.written = true;
                true
            }
            None if intent.written => {
                deleted.insert(zone.clone());
                false
            }
            _ => !intent.written && now.duration_since(intent.at) < WRITE_TIMEOUT,
        });
        self.overruled.extend(deleted.iter().map(|zone| (zone.clone(), now)));
        deleted
    }
}

/// The sick zones that no pod is sent to, cordon or not. With the cordoned ones they keep to the same cap.
pub fn to_avoid(verdicts: &[Verdict], cordons: &[Arc<Cordon>], now: Timestamp) -> Vec<Arc<str>> {
    let mut counted = BTreeSet::from_iter(cordons.iter().filter(|own| own.is_live(now)).map(|own| own.zone.clone()));
    let (limit, mut avoided) = (max_cordoned_zones(verdicts, &counted), Vec::new());
    for Verdict { zone, .. } in verdicts.iter().filter(|verdict| verdict.is_sick) {
        if (counted.len() < limit || counted.contains(&**zone)) && !avoided.contains(zone) {
            counted.insert(zone.to_string());
            avoided.push(zone.clone());
        }
    }
    avoided
}

/// A third of the zones, or one of two. A cordoned zone counts even with no verdict: an autoscaler may have emptied it.
fn max_cordoned_zones(verdicts: &[Verdict], cordoned: &BTreeSet<String>) -> usize {
    let judged = verdicts.iter().map(|verdict| &*verdict.zone);
    let zones = BTreeSet::from_iter(judged.chain(cordoned.iter().map(String::as_str))).len();
    if zones == 2 { 1 } else { zones / 3 }
}
