//! Dead connections, lost history and damaged state.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::config::in_zone;
use crate::support::objects::{first_required_values, pod, review};
use crate::support::{Cluster, Connection, Install, Relay, wait_until};

const SECRET: &str = "/api/v1/namespaces/zonespread/secrets/zonespread-tls";

/// Replaces the replicas with one that reaches the API server through the relay that is returned.
pub fn behind_a_relay(install: &mut Install<'_>) -> Relay {
    let cluster = install.cluster;
    let network = Relay::start(cluster.runtime.handle(), (cluster.api_address.ip(), 0).into());
    network.route_to([cluster.api_address]);
    install.replicas = vec![cluster.start_replica(network.address).ready()];
    install.update_endpoints();
    cluster.wait_for_webhook();
    network
}

#[test]
fn a_cordon_arrives_after_every_connection_has_gone_silent() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let mut install = cluster.install(1, json!({"pools": {"batch": in_zone("[a, b]")}}));
    let network = behind_a_relay(&mut install);
    let replica = &install.replicas[0];

    // Look-ups of unknown namespaces, all at once, leave idle connections in the replica's pool.
    let (before, ca) = (network.accepted(), cluster.ca_bundle("mutating"));
    let body = String::from_utf8(review(&pod("batch"))).unwrap().replace("\"default\"", "\"unknown\"");
    wait_until("idle connections", || {
        let mut all: Vec<_> =
            (0..40).map(|_| Connection::tls(replica.address, "zonespread.zonespread.svc", &ca).unwrap()).collect();
        all.iter_mut().for_each(|one| one.send(&Connection::request("POST", "/mutate", body.as_bytes())).unwrap());
        all.iter_mut().for_each(|one| assert_eq!(one.reply().unwrap().status, 200));
        network.accepted() > before + 20
    });

    network.silence_connections();
    let started = std::time::Instant::now();
    cluster.put_config("cordon", "cordon-a", "zone: a").unwrap();
    wait_until("the cordon", || {
        assert!(!first_required_values(&cluster.dry_run(&pod("batch")).unwrap()).is_empty());
        std::thread::sleep(std::time::Duration::from_millis(500));
        replica.metric("cordons") == 1.0
    });
    println!("the cordon took {:.0?}", started.elapsed());
    // Once for the watch that went silent, and at most once for an idle connection that was about to be closed.
    let log = replica.process.log();
    let failures = log.lines().filter(|line| line.contains("watch failed") && line.contains(r#""configmaps""#));
    assert!((1..=2).contains(&failures.count()), "{log}");
}

#[test]
fn lists_again_after_a_410_and_finds_what_was_deleted() {
    // Without its cache, the API server has no more history than etcd, which is compacted here every second.
    let Some(cluster) = Cluster::api_server(&["--watch-cache=false", "--etcd-compaction-interval=1s"]) else { return };
    let mut install = cluster.install(1, json!({"pools": {"batch": in_zone("a")}}));
    let network = behind_a_relay(&mut install);
    network.route_to([]);
    network.drop_connections();
    cluster.delete(&Cluster::config_path("zonespread-pool-batch"));
    let written = cluster.put_config("pool", "other", &in_zone("b")).unwrap();
    let version = written["metadata"]["resourceVersion"].as_str().unwrap();
    let at_that_time = format!("/api/v1/configmaps?resourceVersionMatch=Exact&resourceVersion={version}");
    wait_until("the compaction", || cluster.request("GET", &at_that_time, None).is_err_and(|error| error.code == 410));

    network.route_to([cluster.api_address]);
    cluster.wait_for_effect(&pod("other"), |pod| first_required_values(pod) == ["b"]);
    assert!(first_required_values(&cluster.dry_run(&pod("batch")).unwrap()).is_empty());
    wait_until("the log", || install.replicas[0].process.log().contains("answered 410"));

    // The User-Agent shows as the manager of an Event's fields.
    cluster.patch(&Cluster::registration_path("validating"), &json!({"webhooks": null}));
    wait_until("a broken config", || cluster.put_config("pool", "other", "x: 1").is_ok());
    wait_until("its Event", || {
        let events = cluster.list("/api/v1/namespaces/zonespread/events");
        events.iter().any(|event| event["metadata"]["managedFields"][0]["manager"] == "zonespread")
    });
}

#[test]
fn a_new_replica_copes_with_a_damaged_secret_and_shows_that_it_lacks_a_good_config() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let values = json!({"pools": {"batch": in_zone("a")}, "validation": {"enabled": false}});
    let mut install = cluster.install(1, values);
    let (ca, junk) = (cluster.ca_bundle("mutating"), BASE64_STANDARD.encode("-----BEGIN CERTIFICATE-----\n!\n"));
    let data = cluster.get(SECRET)["data"].take();
    for (key, damage) in [
        ("old-ca.crt", json!({"old-ca.crt": junk})),
        ("next-ca.crt", json!({"next-ca.crt": junk, "next-tls.crt": data["tls.crt"], "next-tls.key": data["tls.key"]})),
    ] {
        install.replicas.clear();
        cluster.patch(SECRET, &json!({"data": damage}));
        install.replicas.push(cluster.start_replica(cluster.api_address).ready());
        wait_until("the repair", || cluster.get(SECRET)["data"] == data);
        wait_until("the cause", || install.replicas[0].process.log().contains(&format!(r#""keys":"{key}"#)));
        assert_eq!(cluster.ca_bundle("mutating"), ca);
    }

    // ZonespreadConfigDiverged fires on the two revisions.
    cluster.patch(&Cluster::config_path("zonespread-pool-batch"), &json!({"data": {"pool.yaml": "x: 1"}}));
    install.replicas.push(cluster.start_replica(cluster.api_address).ready());
    install.update_endpoints();
    wait_until("both to reject it", || install.replicas.iter().all(|replica| replica.metric("config_errors") == 1.0));
    assert_ne!(install.replicas[0].revision(), install.replicas[1].revision());
    let doctor = cluster.zonespread().args(["doctor", "--output=json"]).output().unwrap();
    assert_eq!(doctor.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&doctor.stdout).contains("keeps that, and a new one does without"));
}
