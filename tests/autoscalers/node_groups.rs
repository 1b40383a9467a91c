//! Under Cluster Autoscaler, which no config names: zonespread finds its status ConfigMap.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cloud::{install, lifts, side, side_by_side, start_job_controller, wait_minutes_until, with_cluster};
use crate::outcome::{Outcome, bought_nodes};
use crate::pods::{self, batch, in_gang, is_bound};
use crate::support::objects::{job, node, with};
use crate::support::work::name_of;
use crate::{ZONES, cluster_autoscaler};

#[test]
fn gangs_leave_a_full_node_group_when_cluster_autoscaler_refuses_them() {
    with_cluster(&ZONES, |cluster| {
        let _autoscaler = cluster_autoscaler::start(cluster, [50, 50, 1], &[]);
        let install = install(cluster, &ZONES, json!({}));
        pods::create_gangs(cluster, 6);
        let outcome = Outcome::settled(cluster).printed("6 gangs, c holds one node");
        assert!(outcome.pending == 0 && outcome.whole() >= 4 && outcome.gangs.values().all(|zones| zones.len() <= 2));
        assert!(lifts(&install, "refused") > 0.0);
    });
}

/// Cluster Autoscaler drains a gang's half-empty node, because its pod fits in another zone. If the replacement were
/// pinned home, a node would be bought there for it, and drained in its turn.
#[test]
fn a_drained_gang_is_evicted_no_more_often_than_with_no_webhook() {
    const GANG_SIZE: usize = 6;
    let scale_down =
        ["--scale-down-delay-after-add=10s", "--scale-down-unneeded-time=10s", "--unremovable-node-recheck-timeout=5s"];
    let [theirs, ours] = side_by_side("a drained gang", |has_webhook| {
        with_cluster(&ZONES, |cluster| {
            let _autoscaler = cluster_autoscaler::start(cluster, [50; 3], &scale_down);
            let _controller = start_job_controller(cluster);
            // Nothing is drained until the pins have ended, and `patience` says when they do.
            let _install = has_webhook.then(|| install(cluster, &ZONES, json!({"system": {"patience": "30s"}})));
            // Five pods fill one node, and the sixth is alone on another.
            cluster.create_job("default", &job("app", GANG_SIZE, &in_gang(batch(3), "app")));
            let placed = cluster.wait_until_bound(GANG_SIZE);
            let is_used = |zone| placed.iter().any(|(_, used)| used.as_deref() == Some(zone));
            let elsewhere = ZONES.into_iter().find(|zone| !is_used(zone)).unwrap();
            cluster.post(
                "/api/v1/nodes",
                &with(node("spare", elsewhere), json!({"status": {"allocatable": {"cpu": "4"}}})),
            );

            let mut seen = BTreeSet::from_iter(placed.iter().map(|(pod, _)| name_of(pod).to_owned()));
            wait_minutes_until("the gang to come to rest, or to be drained a third time", || {
                let pods = cluster.users_pods();
                seen.extend(pods.iter().map(|pod| name_of(pod).to_owned()));
                let is_on_spare = pods.iter().any(|pod| pod["spec"]["nodeName"] == "spare");
                let is_at_rest = is_on_spare && pods.iter().all(is_bound) && bought_nodes(cluster).len() == 1;
                is_at_rest || seen.len() >= GANG_SIZE + 3
            });
            let evictions = seen.len() - GANG_SIZE;
            println!("a drained gang, {}: evictions: {evictions}", side(has_webhook));
            evictions
        })
    });
    assert!(ours <= theirs);
}
