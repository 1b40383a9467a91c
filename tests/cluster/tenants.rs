//! What a namespace's user can do, and what it must not do to others.

use serde_json::{Value, json};

use crate::pins::install;
use crate::support::objects::{ZONE, first_required_values, review, unflagged, with};
use crate::support::work::{member, name_of, sized};
use crate::support::{Cluster, Connection, wait_until};

const HOMES: &str =
    "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases?labelSelector=zonespread.dev/lease%3Dhome";

#[test]
fn a_call_from_a_tenants_pod_or_for_no_namespace_writes_no_lease() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let install = install(&cluster, 1);
    let replica = &install.replicas[0];
    let mut connection =
        Connection::tls(replica.address, "zonespread.zonespread.svc", &cluster.ca_bundle("mutating")).unwrap();
    let mut call = |pod: &Value| assert_eq!(connection.call("POST", "/mutate", &review(pod)).unwrap().status, 200);

    call(&with(member("app", 1), json!({"metadata": {"namespace": "none"}})));
    // Calls on loopback come from this address.
    let tenant = cluster.create_pod("default", &with(unflagged(sized(1)), json!({"spec": {"nodeName": "a-0"}})));
    let status = format!("/api/v1/namespaces/default/pods/{}/status", name_of(&tenant));
    cluster.patch(
        &status,
        &json!({"status": {"phase": "Running", "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}}),
    );
    wait_until("the view to know the address", || {
        call(&unflagged(sized(1)));
        replica.metric("tenant_calls_total") > 0.0
    });
    call(&member("app", 1));
    assert_eq!(cluster.list(HOMES).len(), 0);

    cluster.patch(&status, &json!({"status": {"phase": "Succeeded"}}));
    wait_until("a call to count again", || {
        call(&member("app", 1));
        cluster.list(HOMES).len() == 1
    });
}

#[test]
fn a_record_that_the_client_sends_removes_no_required_rule() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let install = cluster.install(1, json!({"pools": {"batch": {"nodeAffinity": {ZONE: ["a"]}}}}));
    let recorded = cluster.dry_run(&sized(1)).unwrap();
    install.configure("pool", "zonespread-pool-batch", "{}");

    // The rule is now another webhook's guard, and the record says that it is ours.
    let parts = json!({"metadata": {"annotations": recorded["metadata"]["annotations"]}, "spec": {"affinity": recorded["spec"]["affinity"]}});
    assert_eq!(first_required_values(&cluster.dry_run(&with(sized(1), parts)).unwrap()), ["a"]);
}
