//! Pods that the real Kueue holds back and lets go, on nodes that Karpenter buys. Only their namespace has the flag.

use serde_json::{Value, json};

use crate::cloud::{install, with_cluster};
use crate::karpenter::{self, Market};
use crate::outcome::{Outcome, POD_GROUP};
use crate::pods::{self, batch, in_gang};
use crate::support::Cluster;
use crate::support::objects::{FLAG, is_patched, unflagged, with};
use crate::{ZONES, kueue};

fn run_queued(title: &str, market: &Market, submit: impl FnOnce(&Cluster)) -> Outcome {
    with_cluster(&ZONES, |cluster| {
        let _karpenter = karpenter::start(cluster, market, "Never");
        let _kueue = kueue::start(cluster);
        cluster.patch("/api/v1/namespaces/default", &json!({"metadata": {"annotations": {FLAG: "true"}}}));
        let _install = install(cluster, &ZONES, json!({}));
        cluster.wait_for_effect(&in_gang(unflagged(batch(1)), "probe"), is_patched);
        submit(cluster);
        Outcome::settled(cluster).printed(title)
    })
}

fn create_queued(cluster: &Cluster, count: usize, pod: Value) {
    let pod = with(unflagged(pod), json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": kueue::QUEUE}}}));
    for stored in pods::create(cluster, count, &pod) {
        assert!(stored["spec"]["schedulingGates"].is_array(), "Kueue did not gate {stored}");
    }
}

fn six_pod_groups(cluster: &Cluster) {
    for index in 0..6 {
        let metadata = json!({
            "labels": {POD_GROUP: format!("group-{index}")},
            "annotations": {"kueue.x-k8s.io/pod-group-total-count": "8"},
        });
        create_queued(cluster, 8, with(batch(3), json!({"metadata": metadata})));
    }
}

#[test]
fn pod_groups_are_whole_and_even() {
    let outcome = run_queued("6 pod groups", &Market::ORDINARY, six_pod_groups);
    assert_eq!((outcome.whole(), outcome.pods), (6, [16; 3]));
}

#[test]
fn pod_groups_leave_a_sold_out_zone() {
    let outcome = run_queued("6 pod groups, c is sold out", &Market::without("c"), six_pod_groups);
    assert_eq!((outcome.whole(), outcome.pending), (6, 0));
}

#[test]
fn spark_pods_that_are_gated_one_by_one_stay_whole() {
    let outcome = run_queued("6 Spark applications in a queue", &Market::ORDINARY, |cluster| {
        (0..6).for_each(|index| create_queued(cluster, 8, in_gang(batch(3), &format!("app-{index}"))));
    });
    assert_eq!(outcome.whole(), 6);
    assert!(outcome.pods.iter().all(|count| *count > 0));
}

#[test]
fn plain_pods_in_a_queue_are_balanced() {
    let outcome = run_queued("30 pods in a queue", &Market::ORDINARY, |cluster| create_queued(cluster, 30, batch(3)));
    assert!(outcome.pending == 0 && outcome.pods.iter().all(|count| count.abs_diff(10) <= 2));
}
