//! Karpenter buys and removes nodes for pinned pods as it does for any.

use serde_json::json;

use crate::cloud::{install, wait_minutes_until, with_cluster};
use crate::karpenter::{self, Market, is_in};
use crate::outcome::{Outcome, bought_nodes};
use crate::support::objects::{ZONE, with};
use crate::support::work::{NODE_POOLS, label};
use crate::{ZONES, pods};

#[test]
fn independent_pods_are_balanced_from_no_nodes() {
    with_cluster(&["a"], |cluster| {
        let _karpenter = karpenter::start(cluster, &Market::ORDINARY, "Never");
        let _install = install(cluster, &["a"], json!({}));
        pods::create(cluster, 150, &pods::batch(4));
        let outcome = Outcome::settled(cluster).printed("150 independent pods of 4 CPUs");
        // Pods join each other until they fill a node, and the largest node holds eight.
        assert!(outcome.pending == 0 && outcome.pods.iter().all(|count| count.abs_diff(50) <= 8));
    });
}

#[test]
fn a_pinned_pods_node_is_replaced_for_drift_and_a_fence_keeps_no_node_alive() {
    with_cluster(&["a"], |cluster| {
        let _karpenter = karpenter::start(cluster, &Market::ORDINARY, "140s");
        let _install = install(cluster, &["a"], json!({"system": {"patience": "1m", "zoneWeights": {"a": 0}}}));
        // Each takes a whole node, or the second would join the first.
        let evictable = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": null}}});
        pods::create(cluster, 2, &with(pods::batch(16), evictable));
        assert_eq!(Outcome::settled(cluster).pods, [0, 1, 1]);
        cluster.wait_for_fences(&ZONES);

        // The pod in c can then only go to a zone that its pin keeps it out of.
        let template = json!({"spec": {"requirements": [is_in(ZONE, &["a", "b"])]}});
        cluster.patch(&format!("{NODE_POOLS}/general"), &json!({"spec": {"template": template}}));
        wait_minutes_until("the drifted node to go", || {
            bought_nodes(cluster).iter().all(|node| label(node, ZONE) != Some("c"))
        });

        // The wait is longer than a slot, so b's fence is renewed meanwhile.
        cluster.clear();
        wait_minutes_until("the empty nodes to go", || bought_nodes(cluster).is_empty());
        cluster.wait_for_fences(&["a"]);
    });
}
