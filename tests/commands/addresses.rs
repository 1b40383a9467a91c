//! `report` and `doctor` show the free addresses that the replicas have read.

use serde_json::{Value, json};

use crate::running::{Ran, offline};
use crate::support::{Cluster, Exporter, run, wait_until};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases/zone-history";

#[test]
fn serve_rejects_flags_that_would_give_no_verdict() {
    const URL: &str = "serve --addresses-url http://127.0.0.1:1/metrics";
    offline(&format!("{URL} --cluster-view")).exits(2).says("an idle subnet would hide a full one");
    offline(&format!("{URL} --addresses-match name=pods")).exits(2).says("needs --cluster-view");
    offline(&format!("{URL} --addresses-match pods")).exits(2).says("write LABEL=REGEX");
    offline("serve --addresses-match name=pods").exits(2).says("--addresses-url");
}

#[test]
fn shows_each_zones_count_and_says_when_it_is_unknown() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let exporter = Exporter::start(&cluster);
    let mut install = cluster.install(1, json!({"clusterView": {"enabled": true}, "addresses": exporter.values()}));
    cluster.set_endpoints(true);
    wait_until("the fault", || cluster.command("report -A -o json").out.contains("has no series"));
    cluster.command("doctor").exits(1).says("the page has never been read: the page has no series of");

    // The page lacks zone c.
    exporter.set(&[3_000, 40]);
    let counts = |report: Ran| {
        Value::from_iter(
            report.json()["zoneHealth"].as_array().unwrap().iter().map(|zone| zone["freeAddresses"].clone()),
        )
    };
    wait_until("the counts", || counts(cluster.command("report -A -o json")) == json!([3_000, 40, null]));
    (cluster.command("report -A").exits(1))
        .says("a: not found sick, free addresses: 3000")
        .says("b: sick, free addresses: 40")
        .says("c: not found sick, free addresses: unknown");
    assert_eq!(cluster.findings(""), ["addresses: addresses-unknown", "addresses: addresses-low"]);
    cluster.command("doctor").says("3000 free in a, 40 free in b").says("there is no count for c");
    let saved = run(cluster.tool("kubectl").args(["get", "nodes,leases", "-A", "-o", "json"]));
    assert_eq!(
        counts(Ran::of(cluster.zonespread(), "report -f - -o json", saved.as_bytes())),
        json!([3_000, 40, null])
    );

    // The replicas have died, and their last counts are old.
    install.replicas.clear();
    let mut lease = cluster.get(LEASE);
    let text = &mut lease["metadata"]["annotations"]["zonespread.dev/history"];
    let mut history: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
    history["addresses"]["readAt"] = json!("2020-01-01T00:00:00Z");
    *text = history.to_string().into();
    cluster.patch(LEASE, &lease);
    assert_eq!(counts(cluster.command("report -A -o json").exits(0)), json!([null, null, null]));
    cluster.command("report -A").says("unknown, since the last counts are from 2020-01-01T00:00:00Z");
    cluster.command("doctor").says("the counts are unknown, since the last counts are from 2020");

    cluster.helm("upgrade", json!({"clusterView": {"enabled": true}}));
    cluster.patch(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/zonespread",
        &json!({"webhooks": null}),
    );
    cluster.put_config("system", "system", "autoCordon: {signals: [addressesLow]}").unwrap();
    cluster.command("doctor").says("the replicas have no page of free addresses");
}
