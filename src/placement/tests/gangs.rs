//! Gangs as real launchers make them: behind gates, with no size, with placeholders, and drawn to their own run.

use super::load::member;
use super::view::Cluster;
use super::*;
use crate::model::labels::keys::{DECISION, GANG_SIZE, HOSTNAME, PIN, POOL};
use crate::placement::workload_of;
use crate::testing::{node_claim, node_pool, parsed};
use crate::view::Kind;

impl Cluster {
    /// As the update that removes the last gate leaves the pod.
    fn ungated(&self, pod: &Value) -> Value {
        let context = Context { is_ungating: true, is_second_pass: false, ..self.context() };
        let patch = in_view(&self.config, Some(&self.view.lock()), pod, context, |decision, pod| decision.patch(pod));
        let mut after = with(pod.clone(), json!({"spec": {"schedulingGates": null}}));
        json_patch::patch(&mut after, &patch).unwrap();
        after
    }
}

fn pinned_to(pod: &Value) -> Option<&str> {
    pod["metadata"]["labels"][PIN].as_str()
}

#[test]
fn a_gated_pod_gets_its_pools_rules_at_creation_and_its_zone_by_the_load_at_the_gate() {
    let cluster = Cluster::new(&[("pool", "tolerations: [{key: batch, operator: Exists}]")], [1, 1, 1]).with_pins();
    let pod = member("app", json!({}), gated(&["queue"]));
    assert_eq!(cluster.look(&pod, words), "tolerate batch; [soft_for_gate]; [chosen_at_gate]");
    let queued = cluster.patched(&pod);
    ["a-0", "c-0"].iter().for_each(|node| cluster.load(node, "1"));
    let admitted = cluster.ungated(&queued);
    assert_eq!((pinned_to(&queued), pinned_to(&admitted)), (None, Some("b")));
    assert_eq!(admitted["spec"]["tolerations"], queued["spec"]["tolerations"]);
}

#[test]
fn the_queues_selector_is_obeyed_at_the_gate() {
    let cluster = Cluster::new(&[], [1, 1, 0]).with_pins();
    cluster.add_node("c-0", "c", json!({"metadata": {"labels": {"flavor": "x"}}}));
    cluster.load("c-0", "8");
    let queued = cluster.patched(&member("app", json!({}), gated(&["queue"])));
    let admitted = cluster.ungated(&with(queued, json!({"spec": {"nodeSelector": {"flavor": "x"}}})));
    assert_eq!(pinned_to(&admitted), Some("c"));
}

#[test]
fn a_gang_that_states_no_size_is_not_drawn_by_leftover_room() {
    for (annotations, expected) in [(json!({}), "b Growth"), (json!({GANG_SIZE: "8"}), "a Room")] {
        let cluster = Cluster::new(&[], [2, 0, 0]).with_pins();
        cluster.apply(node_pool("general", &["a", "b"], json!({})));
        cluster.load("a-0", "16");
        assert_eq!(cluster.admit(&member("app", annotations, requesting("cpu", "1"))), expected);
    }
}

#[test]
fn an_affinity_to_the_pods_own_run_agrees_with_its_home() {
    let cluster = Cluster::new(&[], [1, 1, 1]).with_pins();
    for (app, is_pinned) in [("app", true), ("another", false)] {
        let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"spark-app-selector": app}}});
        let near = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]});
        let pod = cluster.patched(&member("app", json!({}), json!({"affinity": {"podAffinity": near}})));
        assert_eq!(pinned_to(&pod).is_some(), is_pinned, "{app}");
    }
}

#[test]
fn a_yunikorn_placeholder_belongs_to_its_owners_gang() {
    let cluster = Cluster::new(&[], [1, 1, 1]).with_pins();
    let driver = cluster.run(member("app", json!({}), requesting("cpu", "8")), "c-0");
    let metadata = json!({
        "labels": {"batch.kubernetes.io/controller-uid": null},
        "annotations": {"yunikorn.apache.org/placeholder": "true"},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "uid": driver}],
    });
    assert_eq!(pinned_to(&cluster.patched(&job_pod(json!({"metadata": metadata})))), Some("c"));
}

#[test]
fn a_plain_pod_with_a_queues_label_is_batch_work() {
    let is_batch = |labels| {
        let pod = json!({"metadata": {"name": "p", "labels": labels}, "spec": {}});
        workload_of(&config(&[]), &parsed(&pod), "team").is_some()
    };
    assert!(is_batch(json!({"kueue.x-k8s.io/queue-name": "q"})) && !is_batch(json!({})));
}

#[test]
fn a_guest_and_its_host_pool_share_their_load() {
    let cluster = Cluster::new(&[("system", "defaultPool: batch"), ("pool", ABC)], [0; 3]).with_pins();
    let spot = json!({"karpenter.sh/capacity-type": "spot"});
    ["a", "b", "c"].iter().for_each(|zone| cluster.add_node(zone, zone, json!({"metadata": {"labels": spot}})));
    let guest = job_pod(
        json!({"metadata": {"labels": {POOL: null}}, "spec": with(requesting("cpu", "2"), json!({"nodeSelector": spot}))}),
    );
    cluster.load("a", "4");
    cluster.run(guest.clone(), "b");
    assert_eq!(cluster.admit(&guest), "c Room");
    cluster.run(guest.clone(), "c");
    assert_eq!(cluster.admit(&job_pod(json!({}))), "b Room");
}

#[test]
fn a_gang_does_not_follow_the_pods_that_have_waited_longest_for_new_nodes() {
    let home = |seconds_waited: i64, cpus_in_b: usize| {
        let cluster = Cluster::new(&[], [0, cpus_in_b / 16, 0]).with_pins();
        cluster.apply(node_pool("general", &["a", "b"], json!({})));
        (0..cpus_in_b / 16).for_each(|index| cluster.load(&format!("b-{index}"), "16"));
        let gang = |app| member(app, json!({GANG_SIZE: "1"}), requesting("cpu", "16"));
        let created = NOW - jiff::SignedDuration::from_secs(seconds_waited);
        let mut older = cluster.patched(&gang("older"));
        older["metadata"]["annotations"][DECISION].take();
        let stored = json!({"metadata": {"uid": "older", "namespace": "team", "creationTimestamp": created}});
        cluster.add(Kind::Pod, &with(older, stored));
        cluster.apply(node_claim("claim", "a", json!({"metadata": {"creationTimestamp": created}})));
        cluster.admit(&gang("newer"))
    };
    assert_eq!([home(9, 32), home(10, 32), home(10, 80)], ["a Growth", "b OlderPodsWait", "a Growth"]);
}

#[test]
fn a_gang_with_one_pod_for_each_node_needs_as_many_nodes() {
    for (selected, expected) in [("app", "b Room"), ("another", "a Room")] {
        let cluster = Cluster::new(&[], [2, 4, 0]).with_pins();
        cluster.load("b-0", "1");
        let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"spark-app-selector": selected}}});
        let apart =
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
        assert_eq!(
            cluster.admit(&member("app", json!({GANG_SIZE: "4"}), with(requesting("cpu", "1"), apart))),
            expected
        );
    }
}
