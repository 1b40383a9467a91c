//! The fences through faults. Each must end with the right fences, or with none.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::pins::{install, lifts};
use crate::support::objects::node;
use crate::support::work::{PIN, label, member, name_of, sized};
use crate::support::{Cluster, wait_for, wait_until};

const FENCES: &str = "/api/v1/namespaces/zonespread-fences/pods";
const LEDGER: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases/fences";
const ZONES: [&str; 3] = ["a", "b", "c"];

fn lets_in(fence: &Value, pod: &Value) -> bool {
    fence["spec"]["affinity"].to_string().contains(label(pod, "zonespread.dev/cohort").unwrap())
}

/// With no scheduler running, the test says what it would.
fn create_unschedulable(cluster: &Cluster, pod: &Value) -> Value {
    let pod = cluster.create_pod("default", pod);
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    cluster.patch(
        &format!("/api/v1/namespaces/default/pods/{}/status", name_of(&pod)),
        &json!({"status": {"conditions": [condition]}}),
    )
}

fn wait_until_let_in(cluster: &Cluster, pod: &Value) {
    wait_until("the lift", || cluster.wait_for_fences(&ZONES).values().all(|fence| lets_in(fence, pod)));
}

/// Lets the replicas do only this to Leases and to fences. What is not listed is refused.
fn allow(cluster: &Cluster, on_leases: &[&str], on_fences: &[&str]) {
    let role = |namespace, name| format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/{name}");
    for (path, resource, verbs) in [
        (role("zonespread", "zonespread"), "leases", on_leases),
        (role("zonespread-fences", "zonespread-fence"), "pods", on_fences),
    ] {
        let index =
            cluster.get(&path)["rules"].as_array().unwrap().iter().position(|rule| rule["resources"][0] == resource);
        cluster.patch(
            &path,
            &json!([{"op": "replace", "path": format!("/rules/{}/verbs", index.unwrap()), "value": verbs}]),
        );
    }
}

#[test]
fn a_fence_comes_back_when_it_is_deleted_evicted_rejected_or_loses_its_node() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 4]);
    let install = install(&cluster, 2);
    let in_c = || cluster.wait_for_fences(&ZONES).remove("c").unwrap();
    let replace = |harm: &dyn Fn(&str, &str)| {
        let old = in_c();
        harm(
            &format!("{FENCES}/{}", name_of(&old)),
            &format!("/api/v1/nodes/{}", old["spec"]["nodeName"].as_str().unwrap()),
        );
        let new =
            wait_for("another fence", || Some(in_c()).filter(|new| new["metadata"]["uid"] != old["metadata"]["uid"]));
        new["spec"]["nodeName"] != old["spec"]["nodeName"]
    };
    let fence = in_c();
    let owners =
        Vec::from_iter(fence["metadata"]["ownerReferences"].as_array().unwrap().iter().map(|own| own["kind"].clone()));
    assert_eq!(
        json!([owners, fence["spec"]["priority"], fence["spec"]["activeDeadlineSeconds"]]),
        json!([["Node", "DaemonSet"], 1_000_000_000, 600])
    );

    let failed = |reason| json!({"status": {"phase": "Failed", "reason": reason}});
    assert!(!replace(&|fence, _| cluster.delete(fence)));
    assert!(!replace(&|fence, _| {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": fence.rsplit('/').next()}});
        cluster.post(&format!("{fence}/eviction"), &eviction);
    }));
    assert!(!replace(&|fence, _| drop(cluster.patch(&format!("{fence}/status"), &failed("DeadlineExceeded")))));
    assert!(replace(&|fence, _| drop(cluster.patch(&format!("{fence}/status"), &failed("OutOfpods")))));
    let dead = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    assert!(replace(&|_, node| drop(cluster.patch(&format!("{node}/status"), &dead))));
    assert!(replace(&|_, node| cluster.delete(node)));
    wait_until("the metric", || install.replicas.iter().all(|replica| replica.metric("fence{") == 3.0));
}

#[test]
fn a_refused_fence_or_an_unwritable_lease_leaves_no_fence_and_pods_are_still_admitted() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let install = install(&cluster, 2);

    // No controller counts the quota's use here.
    let quota = |pods| {
        let status = json!({"status": {"hard": {"pods": pods}, "used": {"pods": "3"}}});
        cluster.patch("/api/v1/namespaces/zonespread-fences/resourcequotas/zonespread-fence/status", &status);
    };
    quota("0");
    wait_until("the quota", || {
        let pod = cluster.fences().pop().map(|fence| json!({"metadata": {"name": "probe"}, "spec": fence["spec"]}));
        pod.is_none_or(|pod| cluster.request("POST", &format!("{FENCES}?dryRun=All"), Some(&pod)).is_err())
    });
    let first = create_unschedulable(&cluster, &sized(1));
    cluster.wait_for_fences(&[]);
    cluster.wait_for_effect(&sized(1), |pod| label(pod, PIN).is_none());
    wait_until("the warning", || install.replicas[0].process.log().contains("exceeded quota"));
    wait_until("the metric", || install.replicas[0].metric("fence{") == 0.0);
    quota("64");
    wait_until_let_in(&cluster, &first);

    allow(&cluster, &["get", "list", "watch"], &["list", "create", "delete"]);
    wait_until("both replicas to pin again", || install.replicas.iter().all(|replica| replica.metric("fence{") == 3.0));
    let second = create_unschedulable(&cluster, &sized(8));
    wait_until("both replicas to give up", || {
        install.replicas.iter().all(|replica| replica.process.log().contains("cannot write the Lease"))
    });
    cluster.wait_for_fences(&[]);
    allow(&cluster, &["get", "list", "watch", "create", "update"], &["list", "create", "delete"]);
    wait_until_let_in(&cluster, &second);
}

#[test]
fn no_lift_is_lost_when_the_lease_is_deleted_or_damaged() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let _install = install(&cluster, 2);
    let pod = create_unschedulable(&cluster, &sized(1));
    let damage = |text: &str| json!({"metadata": {"annotations": {"zonespread.dev/fences": text}}});
    for harm in
        [None, Some(damage("{")), Some(damage(r#"{"fences":{"a":{"generation":9000000000000000}},"lifts":{"?":1}}"#))]
    {
        wait_until_let_in(&cluster, &pod);
        let old = cluster.fences();
        match harm {
            None => cluster.delete(LEDGER),
            Some(patch) => drop(cluster.patch(LEDGER, &patch)),
        }
        wait_until("new fences", || {
            cluster.fences().iter().all(|new| old.iter().all(|old| name_of(old) != name_of(new)))
        });
    }
    wait_until_let_in(&cluster, &pod);
}

/// RBAC lets the replica make only its first writes. It is then killed, and another must finish.
#[test]
fn another_replica_finishes_a_lift_that_was_cut_off_between_any_two_writes() {
    const READ: [&str; 3] = ["get", "list", "watch"];
    const ALL: [&str; 5] = ["get", "list", "watch", "create", "update"];
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let mut install = install(&cluster, 1);
    let homes = |gang: &Value| {
        let leases = cluster.list(
            "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases?labelSelector=zonespread.dev/lease%3Dhome",
        );
        let own = leases
            .into_iter()
            .find(|lease| name_of(lease).ends_with(&label(gang, "zonespread.dev/cohort").unwrap()[8..]));
        own.unwrap()
    };
    let cuts: [(&str, &[&str]); 3] = [("home", &["list"]), ("ledger", &["list"]), ("create", &["list", "create"])];
    for (last_write, on_fences) in cuts {
        let pod = cluster.create_pod("default", &member(last_write, 1));
        let home = homes(&pod);
        allow(&cluster, if last_write == "home" { &READ } else { &ALL }, on_fences);
        if last_write == "home" {
            // One right covers both Leases, so this write is made as the replica would make it.
            let other = ZONES.into_iter().find(|zone| Some(*zone) != label(&pod, PIN)).unwrap();
            let annotations = json!({"zonespread.dev/homes": format!("{},{other}", label(&pod, PIN).unwrap()), "zonespread.dev/spilled": "true"});
            cluster
                .patch(&LEDGER.replace("fences", name_of(&home)), &json!({"metadata": {"annotations": annotations}}));
        }
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        cluster.patch(
            &format!("/api/v1/namespaces/default/pods/{}/status", name_of(&pod)),
            &json!({"status": {"conditions": [condition]}}),
        );
        wait_until("the refusal", || install.replicas[0].process.log().contains("cannot delete a fence"));
        install.replicas[0].process.signal(Signal::KILL);

        allow(&cluster, &ALL, &["list", "create", "delete"]);
        install.replicas[0] = cluster.start_replica(cluster.api_address).ready();
        install.update_endpoints();
        let open = wait_for("the lift", || {
            let open = Vec::from_iter(
                cluster
                    .wait_for_fences(&ZONES)
                    .into_iter()
                    .filter(|(zone, fence)| label(&pod, PIN) == Some(zone) || lets_in(fence, &pod))
                    .map(|(zone, _)| zone),
            );
            (open.len() >= 2).then_some(open)
        });
        let stored = homes(&pod)["metadata"]["annotations"]["zonespread.dev/homes"].take();
        assert_eq!(
            BTreeSet::from_iter(stored.as_str().unwrap().split(',')),
            BTreeSet::from_iter(open.iter().map(String::as_str))
        );
        assert_eq!(open.len(), 2, "after {last_write}");
        cluster.wait_for_webhook();
    }
}

#[test]
fn a_replica_that_was_stopped_for_a_minute_moves_no_fence_and_undoes_no_lift() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    let install = install(&cluster, 2);
    let stopped = &install.replicas[1];
    // In its view this pod will wait on, and b-0 will be fine.
    let bound_later = cluster.create_pod("default", &member("app", 1));
    wait_until("its view", || stopped.metric("pins_waiting") == 1.0);
    install.service.route_to([install.replicas[0].address]);
    install.service.drop_connections();
    cluster.wait_for_webhook();
    stopped.process.signal(Signal::STOP);
    let since = Instant::now();

    let binding = json!({"metadata": {"name": name_of(&bound_later)}, "target": {"name": "a-0"}});
    cluster.post(&format!("/api/v1/namespaces/default/pods/{}/binding", name_of(&bound_later)), &binding);
    cluster.post("/api/v1/nodes", &node("b-new", "b"));
    cluster.delete("/api/v1/nodes/b-0");
    let pod = create_unschedulable(&cluster, &sized(1));
    wait_until_let_in(&cluster, &pod);
    std::thread::sleep(Duration::from_secs(60).saturating_sub(since.elapsed()));

    stopped.process.signal(Signal::CONT);
    let (woken, mut seen) = (Instant::now(), BTreeSet::new());
    while woken.elapsed() < Duration::from_secs(15) {
        for fence in cluster.fences() {
            assert!(lets_in(&fence, &pod) && fence["spec"]["nodeName"] != "b-0", "{fence}");
            seen.insert(name_of(&fence).to_owned());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    // A slot may begin, and one may end, meanwhile.
    assert!((3..=9).contains(&seen.len()), "{seen:?}");
    assert_eq!(lifts(&install, "cannot_grow"), 1.0);
    wait_until("it to take part again", || stopped.metric("fence{") == 3.0);
}
