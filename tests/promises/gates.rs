//! The promises at the update that removes a pod's last gate, where a bad patch would leave it gated for ever.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use serde_json::{Value, json};

use crate::check::{contains, runner};
use crate::generate::{REQUIRED, case};
use crate::nodes::{EBS_ZONE, ZONE_ID};
use crate::support::Cluster;
use crate::support::objects::{DECISION, THREE_ZONES, node, with};
use crate::support::work::{PIN, label, name_of};

/// All that the update must leave as it is.
fn fixed_parts(pod: &Value) -> Value {
    let affinity = &pod["spec"]["affinity"];
    let rest = with(pod["spec"].clone(), json!({"affinity": null, "schedulingGates": null}));
    json!([rest, affinity["nodeAffinity"][REQUIRED], affinity["podAffinity"], affinity["podAntiAffinity"]])
}

fn our_parts(pod: &Value) -> Value {
    json!([pod["metadata"]["labels"], pod["metadata"]["annotations"], pod["spec"]["affinity"], fixed_parts(pod)])
}

#[test]
fn only_the_removal_of_the_last_gate_changes_a_stored_pod_and_it_is_never_refused() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    for (zone, kind) in ["a", "b", "c"].into_iter().flat_map(|zone| ["x", "y", "z"].map(|kind| (zone, kind))) {
        let labels = json!({
            EBS_ZONE: zone, ZONE_ID: format!("id-{zone}"), "generation": "5",
            "kubernetes.io/arch": kind, "node.kubernetes.io/instance-type": kind,
        });
        cluster.post(
            "/api/v1/nodes",
            &with(node(&format!("{zone}-{kind}"), zone), json!({"metadata": {"labels": labels}})),
        );
    }
    let install = cluster.install(1, json!({"pins": {"enabled": true}}));
    cluster.wait_for_fences(&["a", "b", "c"]);

    let (mut runner, strategy, mut pinned) = (runner(1), case(), 0);
    for settings in ["", "podsWithGates: required\ncolocation: required", "strategy: spread", "strategy: rotate"] {
        install.configure("pool", "batch", &format!("{THREE_ZONES}\n{settings}"));
        for index in 0..60 {
            let held = json!({"metadata": {"finalizers": ["example.com/queue"]}, "spec": {"schedulingGates": [{"name": "one"}, {"name": "two"}]}});
            let queued =
                cluster.create_pod("default", &with(strategy.new_tree(&mut runner).unwrap().current().pod, held));
            let path = format!("/api/v1/namespaces/default/pods/{}", name_of(&queued));
            let before = cluster.patch(&path, &json!({"spec": {"schedulingGates": [{"name": "two"}]}}));
            assert_eq!(our_parts(&before), our_parts(&queued));

            // A queue lets go of a pod that is being deleted in one update.
            let mut last =
                (before.clone(), json!({"metadata": {"finalizers": null}, "spec": {"schedulingGates": null}}));
            if index % 5 > 0 {
                let after = cluster.patch(&path, &json!({"spec": {"schedulingGates": null}}));
                assert_eq!(fixed_parts(&after), fixed_parts(&before));
                let authors = with(before["metadata"]["annotations"].clone(), json!({DECISION: null}));
                assert!(
                    before["metadata"]["annotations"].is_null()
                        || contains(&after["metadata"]["annotations"], &authors)
                );
                pinned += usize::from(label(&after, PIN).is_some());
                last = (after, json!({"metadata": {"finalizers": null}}));
            }
            cluster.delete(&path);
            assert_eq!(our_parts(&cluster.patch(&path, &last.1)), our_parts(&last.0));
        }
    }
    assert!(pinned >= 10, "only {pinned} were pinned");
}
