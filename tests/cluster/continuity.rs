//! No pod is missed. `failurePolicy` is `Fail`, so a call that is lost shows as a refused pod.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::config::in_zone;
use crate::support::objects::{first_required_values, pod};
use crate::support::{Cluster, Connection, Install, Server, wait_for, wait_until};

const SECRET: &str = "/api/v1/namespaces/zonespread/secrets/zonespread-tls";

/// Creates pods from two threads for as long as `work` runs, and checks that each got its pool's zone.
fn while_creating_pods(cluster: &Cluster, work: impl FnOnce()) {
    let (done, created) = (AtomicBool::new(false), AtomicUsize::new(0));
    let create = || {
        while !done.load(Ordering::Relaxed) {
            assert_eq!(first_required_values(&cluster.create_pod("default", &pod("batch"))).len(), 1);
            created.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    let outcome = std::thread::scope(|scope| {
        scope.spawn(create);
        scope.spawn(create);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    assert!(created.into_inner() >= 20);
}

fn stored_ca(cluster: &Cluster) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(cluster.request("GET", SECRET, None).ok()?["data"]["ca.crt"].as_str()?).ok()
}

/// Whether both registrations trust this CA alone, and every replica serves a certificate from it.
fn all_agree_on(install: &Install<'_>, ca: &[u8]) -> bool {
    let serves = |replica: &Server| Connection::tls(replica.address, "zonespread.zonespread.svc", ca).is_ok();
    ["mutating", "validating"].iter().all(|kind| install.cluster.ca_bundle(kind) == ca)
        && install.replicas.iter().all(serves)
}

/// Each change of `caBundle` makes the API server dial afresh, but the switch of certificate comes between two such
/// changes. Only a new handshake would show it to be untrusted, so this keeps making them.
fn wait_for_new_ca(install: &Install<'_>, old: &[u8]) -> Vec<u8> {
    wait_for("a new CA everywhere", || {
        let bundle = install.cluster.ca_bundle("mutating");
        for replica in &install.replicas {
            let trusts = |bundle: &[u8]| Connection::tls(replica.address, "zonespread.zonespread.svc", bundle).is_ok();
            assert!(trusts(&bundle), "a replica serves a certificate that the published bundle does not trust");
        }
        stored_ca(install.cluster).filter(|ca| ca != old && all_agree_on(install, ca))
    })
}

#[test]
fn across_a_rotation_of_the_ca_and_the_certificate() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install =
        cluster.install(2, json!({"pools": {"batch": in_zone("a")}, "tls": {"lifetime": "36s", "overlap": "6s"}}));
    let first = stored_ca(&cluster).unwrap();
    while_creating_pods(&cluster, || drop(wait_for_new_ca(&install, &first)));
}

#[test]
fn across_a_rolling_restart() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let mut install = cluster.install(2, json!({"pools": {"batch": in_zone("a")}}));
    while_creating_pods(&cluster, || {
        for _ in 0..2 {
            install.replicas.push(cluster.start_replica(cluster.api_address).ready());
            install.update_endpoints();
            install.replicas[0].process.terminate();
            // kube-proxy hears of it late.
            std::thread::sleep(Duration::from_secs(1));
            install.update_endpoints();
            assert!(install.replicas.remove(0).process.wait().success());
        }
    });
    assert!(install.replicas.iter().map(|replica| replica.metric("decisions_total")).sum::<f64>() > 0.0);
}

#[test]
fn across_a_hundred_config_edits() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = cluster.install(2, json!({}));
    install.configure("pool", "batch", &in_zone("start"));
    while_creating_pods(&cluster, || {
        (0..100).for_each(|edit| install.configure("pool", "batch", &in_zone(&format!("z{edit}"))))
    });
    let pods = cluster.list("/api/v1/pods");
    assert!(pods.iter().map(first_required_values).collect::<BTreeSet<_>>().len() > 10);
}

#[test]
fn three_replicas_agree_on_one_ca_and_heal_what_is_wiped() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = cluster.install(3, json!({"pools": {"batch": in_zone("a")}, "tls": {"overlap": "8s"}}));
    let ca = stored_ca(&cluster).unwrap();
    wait_until("agreement", || all_agree_on(&install, &ca));
    let writes = install.replicas.iter().map(|replica| replica.process.log().matches("Secret written").count());
    assert_eq!(writes.sum::<usize>(), 1);

    for kind in ["mutating", "validating"] {
        cluster.patch(
            &Cluster::registration_path(kind),
            &json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]),
        );
    }
    wait_until("the bundles to heal", || all_agree_on(&install, &ca));
    cluster.wait_for_webhook();

    while_creating_pods(&cluster, || {
        cluster.delete(SECRET);
        wait_for_new_ca(&install, &ca);
    });
}
