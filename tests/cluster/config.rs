//! Config and namespaces from the cluster.

use serde_json::json;

use crate::support::objects::{FLAG, POOL, config_map, first_required_values, is_patched, job, pod, with};
use crate::support::{Cluster, NAMESPACE, Relay, wait_for, wait_until};

pub fn in_zone(zone: &str) -> String {
    format!("nodeAffinity:\n  topology.kubernetes.io/zone: {zone}\n")
}

fn unflagged_job_pod() -> serde_json::Value {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u"});
    with(pod("batch"), json!({"metadata": {"annotations": null, "labels": null, "ownerReferences": [owner]}}))
}

#[test]
fn changes_take_effect_and_broken_ones_change_nothing() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = cluster.install(2, json!({"validation": {"enabled": false}}));
    let zones = || first_required_values(&cluster.dry_run(&pod("batch")).unwrap()).concat();
    let event_on = |name: &str| {
        let path = format!("/api/v1/namespaces/{NAMESPACE}/events?fieldSelector=involvedObject.name%3D{name}");
        wait_until("every replica", || {
            install.replicas.iter().all(|replica| replica.process.log().contains(&format!("\"{name}\",\"problem")))
        });
        let events = wait_for("an Event", || Some(cluster.list(&path)).filter(|events| !events.is_empty()));
        assert_eq!(events.len(), 1);
        format!("{} {}", events[0]["reason"], events[0]["message"])
    };

    for zone in ["a", "b"] {
        install.configure("pool", "batch", &in_zone(zone));
        assert_eq!(zones(), zone);
    }

    cluster.put_config("pool", "batch", &in_zone("[]")).unwrap();
    let event = event_on("batch");
    assert!(event.contains("ConfigRejected") && event.contains("line 2, column 32: the list is empty"), "{event}");
    assert_eq!(zones(), "b");

    let rival = with(config_map("pool", "rival", &in_zone("c")), json!({"metadata": {"labels": {POOL: "batch"}}}));
    cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/configmaps"), &rival);
    assert!(event_on("rival").contains("ConfigShadowed"));
    assert_eq!(zones(), "b");

    cluster.delete(&Cluster::config_path("batch"));
    wait_until("the rival to take over", || zones() == "c");
    cluster.patch(&Cluster::config_path("rival"), &json!({"metadata": {"labels": null}}));
    wait_until("the defaults", || zones().is_empty());
}

#[test]
fn kubectl_apply_of_a_broken_config_is_refused_with_the_line() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = cluster.install(1, json!({}));
    let apply = |namespace: &str| {
        let file = cluster.path("pool.json");
        std::fs::write(&file, config_map("pool", "batch", "mode: audit\nstratgy: none").to_string()).unwrap();
        cluster.tool("kubectl").args(["apply", "--namespace", namespace, "--filename"]).arg(file).output().unwrap()
    };
    wait_until("the validating webhook", || cluster.put_config("pool", "probe", "x: 1").is_err());

    let refusal = String::from_utf8(apply(NAMESPACE).stderr).unwrap();
    assert!(refusal.contains("line 2, column 1: unknown field \"stratgy\" (did you mean `strategy`?)"), "{refusal}");
    assert!(apply("default").status.success());
    drop(install);
    assert!(apply(NAMESPACE).status.success(), "it must fail open");
}

#[test]
fn a_flagged_namespace_counts_for_its_very_first_pod() {
    let Some(cluster) = Cluster::start() else { return };
    let _install = cluster.install(1, json!({"pools": {"team": in_zone("b")}}));
    for index in 0..30 {
        let namespace = format!("new-{index}");
        cluster.create_namespace(&namespace, json!({FLAG: "true", POOL: "team"}));
        assert_eq!(first_required_values(&cluster.create_pod(&namespace, &unflagged_job_pod())), ["b"]);
    }

    cluster.patch("/api/v1/namespaces/default", &json!({"metadata": {"annotations": {FLAG: "yes"}}}));
    cluster.wait_for_effect(&unflagged_job_pod(), is_patched);
    cluster.create_job("default", &job("work", 1, &with(pod("team"), json!({"metadata": {"annotations": null}}))));
    assert!(is_patched(&wait_for("the Job's pod", || cluster.list("/api/v1/namespaces/default/pods").pop())));
}

#[test]
fn catches_up_after_being_cut_off_and_stays_ready_meanwhile() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let mut install = cluster.install(1, json!({"pools": {"batch": in_zone("a")}}));
    let network = Relay::start(cluster.runtime.handle(), (cluster.api_address.ip(), 0).into());
    install.replicas = vec![cluster.start_replica(network.address)];
    let replica = &install.replicas[0];
    assert!(!replica.is_ready(), "it has read nothing yet");
    network.route_to([cluster.api_address]);
    wait_until("the replica", || replica.is_ready());
    install.update_endpoints();
    cluster.wait_for_webhook();

    network.route_to([]);
    network.drop_connections();
    let attempts = network.accepted();
    cluster.delete(&Cluster::config_path("zonespread-pool-batch"));
    wait_until("the watch to go stale", || replica.metric(r#"watch_staleness_seconds{watch="configmaps"}"#) > 20.0);
    assert!(replica.is_ready());
    assert_eq!(first_required_values(&cluster.dry_run(&pod("batch")).unwrap()), ["a"]);
    // Five watches that retry every 2 s dial about 60 times. Every second, it would be over a hundred.
    assert!((5..85).contains(&(network.accepted() - attempts)), "{} attempts", network.accepted() - attempts);

    // Back on the network, but with the watches still waiting out their backoff: this takes the look-up.
    cluster.create_namespace("unseen", json!({FLAG: "true"}));
    network.route_to([cluster.api_address]);
    assert!(is_patched(&cluster.create_pod("unseen", &unflagged_job_pod())));
    cluster.wait_for_effect(&pod("batch"), |pod| first_required_values(pod).is_empty());
}
