//! Watches the pods that wait for a zone: records the evidence on zones, and with pins on, keeps the fences.

mod api;
mod keeper;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use kube::{Api, Client};
use tokio::time::{Instant, sleep};
use tracing::warn;

use self::api::ApiServer;
use self::keeper::{FREEZE, Keeper};
use super::events;
use crate::live::{Live, clock};

const INTERVAL: Duration = Duration::from_millis(500);
/// How long the watches get after a freeze, to bring what the view missed or to fail.
const THAW: Duration = Duration::from_secs(3);

/// `fence_namespace` is `None` with pins off.
pub async fn keep(client: Client, namespace: String, fence_namespace: Option<String>, live: Arc<Live>) {
    let Some(cluster) = &live.cluster else { return };
    let calls = ApiServer::new(client.clone(), &namespace, fence_namespace.clone().unwrap_or_default());
    let mut keeper = Keeper::new(calls, cluster, fence_namespace.map(Into::into));
    loop {
        let (began, config) = (Instant::now(), Arc::clone(&live.snapshot()));
        for zone in keeper.reconcile(live.has_config().then_some(&config), clock::now).await {
            warn!(zone, "a zone is stalled");
            tokio::spawn(events::create(
                Api::namespaced(client.clone(), &namespace),
                events::stalled_zone(&namespace, &zone, clock::now()),
            ));
        }
        sleep(INTERVAL).await;
        if began.elapsed() > FREEZE {
            sleep(THAW).await;
        }
    }
}
