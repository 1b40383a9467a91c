//! Under Karpenter, a zone that cannot take its pods strands none.

use serde_json::json;

use crate::ZONES;
use crate::cloud::{install, lifts, with_broken_zone, with_cluster};
use crate::karpenter::{self, Market};
use crate::outcome::Outcome;
use crate::pods::{self, batch, in_gang, stating_size};
use crate::support::objects::{POOL, node, with};
use crate::support::wait_until;
use crate::support::work::{PIN, label};

#[test]
fn gangs_leave_a_sold_out_zone_when_karpenter_refuses_them() {
    with_cluster(&ZONES, |cluster| {
        let _karpenter = karpenter::start(cluster, &Market::without("c"), "Never");
        let install = install(cluster, &ZONES, json!({}));
        pods::create_gangs(cluster, 6);
        let outcome = Outcome::settled(cluster).printed("6 gangs, c is sold out");
        assert_eq!((outcome.whole(), outcome.pods[2]), (6, 0));
        assert!(lifts(&install, "refused") > 0.0);
    });
}

#[test]
fn pods_leave_a_zone_whose_nodes_never_become_ready() {
    with_broken_zone(&ZONES, Some("c"), |cluster| {
        let _karpenter = karpenter::start(cluster, &Market::ORDINARY, "Never");
        let install = install(cluster, &ZONES, json!({"system": {"patience": "1m"}}));
        pods::create_gangs(cluster, 3);
        pods::create(cluster, 18, &batch(4));
        let outcome = Outcome::settled(cluster).printed("3 gangs and 18 pods, c's nodes never become Ready");
        assert_eq!((outcome.pending, outcome.whole(), outcome.pods[2]), (0, 3, 0));
        assert!(lifts(&install, "patience") > 0.0);
    });
}

/// No node is too full for the driver, so a fence that goes does not make the scheduler try again. With no wake-up it
/// does so after five minutes, which is longer than `Outcome::settled` waits.
#[test]
fn a_driver_on_a_quiet_cluster_is_bound_once_its_pin_is_lifted() {
    with_cluster(&[], |cluster| {
        let _karpenter = karpenter::start(cluster, &Market::without("c"), "Never");
        for zone in ["a", "b"] {
            cluster.post("/api/v1/nodes", &node(zone, zone));
        }
        let install = install(cluster, &["a", "b"], json!({}));
        // With some load in a and b, and no room there for the whole gang, its home is c.
        let load = json!({"metadata": {"labels": {POOL: "default"}}});
        for node in ["a", "b"] {
            pods::create(cluster, 1, &with(with(batch(4), load.clone()), json!({"spec": {"nodeName": node}})));
        }
        let driver = stating_size(in_gang(batch(1), "app"), 40);
        wait_until("the view to show that load", || label(&cluster.dry_run(&driver).unwrap(), PIN) == Some("c"));
        assert_eq!(label(&cluster.create_pod("default", &driver), PIN), Some("c"));

        let outcome = Outcome::settled(cluster).printed("one driver, c is sold out");
        assert_eq!((outcome.pending, outcome.nodes), (0, 0));
        assert!(lifts(&install, "refused") > 0.0);
    });
}
