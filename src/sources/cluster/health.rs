//! Judges the zones every few seconds, says which are sick, and under `enforce` cordons them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client};
use serde::Serialize;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{Error, call, events, successor};
use crate::config::{AutoCordonMode, Signal, Snapshot, Source, Store};
use crate::health::cordons::{self, Intent, Ledger, Write};
use crate::health::{self, Findings, History, Outcomes, Verdict};
use crate::live::{Live, clock};
use crate::model::labels::keys;

const LEDGER_NAME: &str = "zone-health";
const LEDGER_KEY: &str = "zonespread.dev/ledger";
const LONGEST_INTERVAL: Duration = Duration::from_secs(5);
/// A permission is seldom granted from one round to the next.
const PAUSE_WHEN_FORBIDDEN: Duration = Duration::from_secs(60);

struct Monitor {
    client: Client,
    namespace: String,
    live: Arc<Live>,
    sick: HashSet<(Arc<str>, Signal)>,
    may_write_from: Instant,
    history: History,
    history_state: HistoryState,
}

/// Whether the Lease is known to hold what this replica knows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HistoryState {
    Unshared,
    Shared,
    /// The last attempt failed, and that was logged.
    Failing,
}

pub async fn monitor(client: Client, namespace: String, live: Arc<Live>) {
    let mut monitor = Monitor {
        client,
        namespace,
        live,
        sick: HashSet::new(),
        may_write_from: Instant::now(),
        history: History::default(),
        history_state: HistoryState::Unshared,
    };
    loop {
        let config = Arc::clone(&monitor.live.snapshot());
        monitor.round(&config).await;
        // Often enough to renew a short cordon in time.
        let shortest = config.auto_cordon.after.min(config.auto_cordon.length).unsigned_abs();
        tokio::time::sleep((shortest / 5).clamp(Duration::from_secs(1), LONGEST_INTERVAL)).await;
    }
}

impl Monitor {
    async fn round(&mut self, config: &Snapshot) {
        let live = self.live.clone();
        let Some(cluster) = &live.cluster else { return };
        // Nobody can tell what a system ConfigMap with no good version means to say.
        let mode = if config.system_is_broken { AutoCordonMode::Off } else { config.auto_cordon.mode };
        if cluster.view().blindness_to_nodes_or_pods().is_some() {
            return cluster.findings.store(None);
        }
        let stored = if mode == AutoCordonMode::Enforce { self.read_ledger().await } else { None };
        let ledger = stored.as_ref().map(|(_, ledger)| ledger.clone()).unwrap_or_default();

        // The view may have gone blind during that call.
        let census = {
            let view = cluster.view();
            view.blindness_to_nodes_or_pods().is_none().then(|| view.census())
        };
        let Some(census) = census else { return cluster.findings.store(None) };
        let (now, addresses) = (clock::now(), cluster.addresses.load_full());
        self.update_history(|history| {
            history.set_addresses(addresses.as_deref(), now);
            history.update(&census, config, now);
        })
        .await;
        let verdicts = if mode == AutoCordonMode::Off {
            Vec::new()
        } else {
            health::judge(&census, &self.history, &config.auto_cordon, &ledger.overruled, now)
        };
        // The chart's registration always leaves these two out.
        let reached =
            |name: &str| (name != "kube-system" && name != self.namespace).then(|| live.namespace_or_plain(name));
        let findings = Arc::new(Findings {
            verdicts,
            outcomes: Outcomes::of(
                &census,
                config,
                reached,
                |pool| health::growing_zones(&cluster.view(), config, pool),
                now,
            ),
            free_addresses: self.history.free_addresses(now),
        });
        drop(census);
        cluster.view().sick_zones = cordons::to_avoid(&findings.verdicts, &config.cordons, now);
        cluster.findings.store(Some(findings.clone()));

        self.announce(config, &findings.verdicts, now);
        let has_work = !ledger.intents.is_empty() || !self.sick.is_empty();
        if let Some((lease, _)) = stored
            && has_work
            && Instant::now() >= self.may_write_from
        {
            match self.enforce(config, lease, ledger, &findings.verdicts).await {
                Err(error) if error.is_forbidden() => {
                    warn!(%error, "may not write cordons, so `enforce` acts as `report`: set clusterView.writeCordons");
                    self.may_write_from = Instant::now() + PAUSE_WHEN_FORBIDDEN;
                }
                // Another replica was first.
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                Err(error) => warn!(%error, "cannot write an automatic cordon"),
                Ok(()) => {}
            }
        }
    }

    /// Applies the update to the shared history, or to this replica's copy if the Lease cannot be read.
    /// It makes no call while the update changes nothing.
    async fn update_history(&mut self, update: impl Fn(&mut History)) {
        let before = self.history.clone();
        update(&mut self.history);
        if self.history == before && self.history_state == HistoryState::Shared {
            return;
        }
        self.history_state = match self.share_history(update).await {
            Ok(()) => HistoryState::Shared,
            // Another replica was first. The next round reads what it wrote.
            Err(error) if error.code() == Some(409) => HistoryState::Unshared,
            Err(error) => {
                if self.history_state != HistoryState::Failing {
                    warn!(%error, "cannot update the Lease {}, so `report` and `doctor` may be behind", History::LEASE);
                }
                HistoryState::Failing
            }
        };
    }

    async fn share_history(&mut self, update: impl Fn(&mut History)) -> Result<(), Error> {
        let lease = call(self.api::<Lease>().get_opt(History::LEASE)).await?;
        let stored = lease.as_ref().and_then(|lease| History::from_lease(&lease.metadata));
        if let Some(stored) = &stored {
            self.history = stored.clone();
            update(&mut self.history);
        }
        if self.history != stored.unwrap_or_default() {
            self.store(History::LEASE, History::ANNOTATION, lease, &self.history).await?;
        }
        Ok(())
    }

    fn announce(&mut self, config: &Snapshot, verdicts: &[Verdict], now: Timestamp) {
        let before = std::mem::take(&mut self.sick);
        for verdict @ Verdict { zone, signal, is_sick, evidence } in verdicts {
            let (key, signal) = ((zone.clone(), *signal), <&str>::from(*signal));
            match (before.contains(&key), is_sick) {
                (false, true) => {
                    warn!(zone = &**zone, signal, evidence, "a zone is sick");
                    let event = events::sick_zone(&self.namespace, config, verdict, now);
                    tokio::spawn(events::create(self.api(), event));
                }
                (true, false) => info!(zone = &**zone, signal, evidence, "a zone is no longer sick"),
                _ => {}
            }
            self.sick.extend(is_sick.then_some(key));
        }
    }

    /// `None` if it cannot be read, and then nothing is written. One that holds garbage counts as empty.
    async fn read_ledger(&self) -> Option<(Option<Lease>, Ledger)> {
        let lease = call(self.api::<Lease>().get_opt(LEDGER_NAME)).await;
        let lease = lease
            .inspect_err(|error| warn!(%error, "cannot read the Lease {LEDGER_NAME}, so `enforce` acts as `report`"))
            .ok()?;
        let text = lease.as_ref().and_then(|lease| lease.metadata.annotations.as_ref()?.get(LEDGER_KEY));
        let ledger = text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        Some((lease, ledger))
    }

    async fn enforce(
        &self,
        config: &Snapshot,
        mut lease: Option<Lease>,
        mut ledger: Ledger,
        verdicts: &[Verdict],
    ) -> Result<(), Error> {
        // Not from the watch: a cordon that it has yet to bring would pass for one that was deleted.
        let maps = call(self.api::<ConfigMap>().list(&ListParams::default().labels(keys::CONFIG))).await?.items;
        let existing = Store::from_iter(maps.iter().filter_map(Source::from_config_map)).compile().cordons;
        let before = ledger.clone();
        let writes = ledger.plan(verdicts, &existing, config.auto_cordon.length, clock::now());
        if ledger != before {
            lease = Some(self.store(LEDGER_NAME, LEDGER_KEY, lease, &ledger).await?);
        }
        for (zone, _) in ledger.overruled.iter().filter(|(zone, at)| before.overruled.get(*zone) != Some(at)) {
            info!(zone, "an automatic cordon was deleted, which overrules the evidence so far");
        }

        for write in writes {
            let held = maps.iter().find(|map| map.metadata.name.as_deref() == Some(&cordons::name_of(&write.zone)));
            let written = self.write(&write, held).await;
            if written.is_ok() {
                info!(zone = write.zone, until = %write.until, reason = write.reason, "a zone is cordoned automatically");
            }
            if !write.is_renewal {
                if let Some(intent) = ledger.intents.remove(&write.zone)
                    && written.is_ok()
                {
                    ledger.intents.insert(write.zone.clone(), Intent { written: true, ..intent });
                }
                lease = Some(self.store(LEDGER_NAME, LEDGER_KEY, lease, &ledger).await?);
            }
            written?;
        }
        Ok(())
    }

    /// Writes the value into an annotation of a Lease. Fails with a conflict if the Lease has changed since it was read.
    async fn store(&self, name: &str, key: &str, read: Option<Lease>, value: &impl Serialize) -> Result<Lease, Error> {
        let text = serde_json::to_string(value).map_err(|cause| Error::malformed(name, cause))?;
        let metadata = ObjectMeta {
            annotations: Some(BTreeMap::from([(key.into(), text)])),
            ..successor(name.into(), read.as_ref().map(|lease| &lease.metadata), [(keys::LEASE, "health")])
        };
        let (api, lease, params) = (self.api(), Lease { metadata, spec: None }, PostParams::default());
        if read.is_some() {
            call(api.replace(name, &params, &lease)).await
        } else {
            call(api.create(&params, &lease)).await
        }
    }

    async fn write(&self, write: &Write, held: Option<&ConfigMap>) -> Result<(), Error> {
        let name = cordons::name_of(&write.zone);
        let text = serde_saphyr::to_string(write).map_err(|cause| Error::malformed(&name, cause))?;
        let labels = [(keys::CONFIG, "cordon"), (keys::AUTOMATIC, "true")];
        let map = ConfigMap {
            metadata: successor(name.clone(), held.map(|map| &map.metadata), labels),
            data: Some(BTreeMap::from([("cordon.yaml".into(), text)])),
            ..ConfigMap::default()
        };
        let (api, params) = (self.api(), PostParams::default());
        if held.is_some() {
            call(api.replace(&name, &params, &map)).await
        } else {
            call(api.create(&params, &map)).await
        }
        .map(drop)
    }

    fn api<K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }
}
