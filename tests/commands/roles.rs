//! Each command under each of the chart's two roles.

use serde_json::json;

use crate::running::Ran;
use crate::support::objects::{THREE_ZONES, pod};
use crate::support::{Cluster, NAMESPACE, wait_until, zonespread};

#[test]
fn a_reader_sees_what_an_administrator_does_and_only_an_operator_may_cordon() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let subject = |name| json!([{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}]);
    let roles = json!({"enabled": true, "readers": subject("reader"), "operators": subject("operator")});
    let values = json!({"pools": {"batch": THREE_ZONES}, "userRoles": roles});
    let _install = cluster.install(1, values);
    cluster.set_endpoints(true);
    cluster.add_nodes([1, 1, 1]);
    cluster.create_pod("default", &pod("batch"));

    let [reader, operator] = ["reader", "operator"].map(|name| {
        cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts"), &json!({"metadata": {"name": name}}));
        let kubeconfig = cluster.kubeconfig_of(name, cluster.api_address);
        move |line: &str| {
            let mut command = zonespread();
            command.env("KUBECONFIG", &kubeconfig);
            Ran::of(command, line, b"")
        }
    });
    wait_until("the bindings", || reader("cordon").code == 0 && operator("cordon").code == 0);
    for role in [&reader, &operator] {
        for line in ["explain -f job.yaml", "report -A", "simulate", "cordon"] {
            let (theirs, administrators) = (role(line), cluster.command(line));
            assert!(theirs.code < 2 && !theirs.out.contains("forbidden"), "{line}: {theirs:?}");
            assert_eq!((theirs.code, theirs.err), (administrators.code, administrators.err), "{line}");
        }
        // Neither may read the certificate's key or create a pod, and `doctor` says what that leaves open.
        let checks = role("doctor -o json").json()["checks"].take();
        let open = checks.as_array().unwrap().iter().filter(|check| check.to_string().contains("forbidden"));
        assert_eq!(Vec::from_iter(open.map(|check| &check["subject"])), ["certificate", "dry run"], "{checks:#}");
    }

    reader("cordon a --for 1h").exits(2).says("forbidden");
    operator("cordon a --for 1h").exits(0);
    operator("cordon a --for 2h").exits(0);
    reader("uncordon a").exits(2).says("forbidden");
    operator("uncordon a").exits(0);
}
