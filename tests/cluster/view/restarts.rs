//! etcd and the API server really go away, and come back with the same data or with an earlier copy of it.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{calls, homes, install, join, objects};
use crate::support::objects::node;
use crate::support::{Cluster, Install, run, wait_until};

#[test]
fn catches_up_after_an_outage_and_after_etcd_is_restored() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = install(&cluster, 1);
    let (replica, data, backup) = (&install.replicas[0], cluster.path("etcd"), cluster.path("backup"));
    let first = join(&cluster, "first");

    let stopped = Instant::now();
    cluster.stop_api_server();
    run(Command::new("cp").arg("-a").args([&data, &backup]));
    wait_until("the view to go stale", || replica.metric("view_synced") == 0.0);
    println!("the view served for {:.1?} without the API server", stopped.elapsed());
    std::thread::sleep(Duration::from_secs(25).saturating_sub(stopped.elapsed()));
    start_and_wait(&install, "the outage", || true);
    assert_eq!(join(&cluster, "first"), first);

    // All this is lost in the restore. The edits put etcd's revision well ahead of the backup's.
    join(&cluster, "second");
    cluster.post("/api/v1/nodes", &node("new", "a"));
    install.configure("cordon", "cordon", "zone: c");
    for edit in 0..300 {
        cluster.patch("/api/v1/nodes/new", &json!({"metadata": {"annotations": {"edit": edit.to_string()}}}));
    }
    join(&cluster, "third");
    install.configure("cordon", "cordon", "zone: b");
    let held = || (["node", "pod", "lease"].map(|kind| objects(replica, kind)), replica.metric("cordons"));
    wait_until("the watches", || held() == ([13, 4, 3], 1.0));

    cluster.stop_api_server();
    std::fs::remove_dir_all(&data).unwrap();
    std::fs::rename(&backup, &data).unwrap();
    start_and_wait(&install, "the restore", || held() == ([12, 1, 1], 0.0));
    assert!(replica.process.log().contains("as when etcd is restored"));

    let created = calls(replica, "created");
    join(&cluster, "second");
    let stored = homes(&cluster).iter().filter(|homes| homes.is_string()).count();
    assert_eq!((calls(replica, "created"), stored), (created + 1.0, 2));
    wait_until("the new watch", || objects(replica, "pod") == 2);
}

fn start_and_wait(install: &Install<'_>, what: &str, is_true: impl Fn() -> bool) {
    install.cluster.start_api_server();
    let ready = Instant::now();
    wait_until("the view", || install.replicas[0].metric("view_synced") == 1.0 && is_true());
    println!("after {what}, the view was current {:.1?} after the API server was ready", ready.elapsed());
    install.cluster.wait_for_webhook();
}
