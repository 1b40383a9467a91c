//! Watches the pods that wait for a zone: records stalls, and with pins on, keeps the fences.

mod calls;
mod keeper;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use tokio::time::{Instant, sleep};

use self::calls::Calls;
use self::keeper::Keeper;
use crate::config::Snapshot;
use crate::live::{Cluster, Live};
use crate::pins::evidence::Evidence;
use crate::pins::{BadNews, Ledger, lifts};
use crate::view::PodInfo;

const INTERVAL: Duration = Duration::from_millis(500);
/// A pass that takes this long may mean that the process was frozen. The view then looks current and is not,
/// until the watches have brought what it missed or have failed.
const FREEZE: Duration = Duration::from_secs(5);
const THAW: Duration = Duration::from_secs(3);

/// `fence_namespace` is `None` with pins off.
pub async fn keep(client: Client, namespace: String, fence_namespace: Option<String>, live: Arc<Live>) {
    let Some(cluster) = &live.cluster else { return };
    let mut keeper = fence_namespace.map(|fences| Keeper::new(Calls::new(client, &namespace, fences), cluster));
    let (mut evidence, no_ledger) = (Evidence::default(), Ledger::default());
    let (mut bad_news, mut last_pass) = (BadNews::default(), Instant::now());
    loop {
        sleep(INTERVAL).await;
        if last_pass.elapsed() > FREEZE {
            sleep(THAW).await;
        }
        last_pass = Instant::now();
        let (config, now) = (Arc::clone(&live.snapshot()), Timestamp::now());
        let Some(waiting) = (if live.has_config() { cluster.pods_held_to_zones(now) } else { None }) else {
            if let Some(keeper) = &mut keeper {
                keeper.round_while_blind(&config).await;
            }
            continue;
        };

        let step = lifts::step(
            &config,
            &cluster.view,
            &waiting,
            keeper.as_ref().map_or(&no_ledger, Keeper::ledger),
            &mut bad_news,
            now,
        );
        if let Some(keeper) = keeper.as_mut().filter(|keeper| !step.lifted.is_empty() || keeper.is_due()) {
            keeper.round(&config, &mut bad_news).await;
        }
        let ledger = keeper.as_ref().map_or(&no_ledger, Keeper::ledger);
        add_stalls(cluster, &config, &evidence.gather(&waiting, &step.stranded, ledger, Timestamp::now()), now);
    }
}

fn add_stalls(cluster: &Cluster, config: &Snapshot, overdue: &[(Arc<str>, Arc<PodInfo>)], now: Timestamp) {
    for (zone, pod) in overdue {
        // A stall's zone becomes a metric's label, and a tenant can write any zone into a pin.
        let mut view = cluster.view();
        if view.knows_zone(zone) || config.lists_zone(zone) {
            view.stalls.add(zone, pod, now.as_second());
        }
    }
}
