//! A gang's home, with the cluster view.

use super::view::{Cluster, GPU, basis};
use super::*;
use crate::model::labels::keys::GANG_SIZE;
use crate::placement::Note;
use crate::placement::reason::Basis;
use crate::view::{Blindness, Event, HomeLease, Kind};

fn member(app: &str, changes: Value) -> Value {
    let pod = job_pod(json!({"metadata": {"labels": {"spark-app-selector": app}}, "spec": requesting("cpu", "1")}));
    with(pod, changes)
}

fn of_size(app: &str, size: &str) -> Value {
    member(app, json!({"metadata": {"annotations": {GANG_SIZE: size}}}))
}

impl Cluster {
    fn lease(&self, pod: &Value, homes: &[&str]) {
        let run = self.look(pod, |decision, _| decision.selection.workload.unwrap().run);
        self.apply(Event::Lease(HomeLease {
            run,
            namespace: "team".into(),
            homes: homes.iter().map(|zone| (*zone).into()).collect(),
            ..HomeLease::default()
        }));
    }

    /// The home and why, and what is asked of the Lease.
    fn home(&self, pod: &Value) -> String {
        self.look(pod, |decision, _| {
            let basis = basis(decision);
            let asks = decision.lease().map_or("", |lease| if lease.home.is_some() { " write" } else { " read" });
            format!("{} {basis:?}{asks}", decision.zone().unwrap())
        })
    }
}

#[test]
fn is_the_volumes_then_the_leases_then_the_pods_then_the_owners() {
    let cluster = Cluster::new(&[], [2, 2, 2]);
    cluster.load("b-0", "1");
    let driver = cluster.run(job_pod(json!({"spec": requesting("cpu", "1")})), "c-0");
    let pod = member("app", json!({}));
    assert_eq!(cluster.home(&pod), "a Room write");
    let pod = with(pod, json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "uid": driver}]}}));
    assert_eq!(cluster.home(&pod), "c Owner write");
    ["a-0", "b-0", "b-1"].iter().for_each(|node| drop(cluster.run(pod.clone(), node)));
    assert_eq!(cluster.home(&pod), "b MostPods write");
    cluster.lease(&pod, &["c"]);
    assert_eq!(cluster.home(&pod), "c Lease");
    cluster.bind_claim(&[rule(ZONE, "In", &["a"])]);
    cluster.run(with(pod.clone(), json!({"spec": claim()})), "a-1");
    assert_eq!(cluster.home(&pod), "a Volume");
    cluster.lease(&pod, &[]);
    assert_eq!(cluster.home(&pod), "a Volume write");
}

#[test]
fn a_new_one_holds_the_whole_gang_and_keeps_its_room() {
    let cluster = Cluster::new(&[], [5, 2, 1]);
    cluster.load("a-0", "16");
    assert_eq!(cluster.admit(&of_size("first", "60")), "a Room");
    assert_eq!(cluster.admit(&of_size("second", "60")), "b MostRoom");
    assert_eq!(cluster.admit(&of_size("third", "16")), "c Room");
}

#[test]
fn a_size_that_is_none_is_passed_over_with_a_warning() {
    let cluster = Cluster::new(&[("system", "assumedGangSize: 20")], [2, 1, 1]);
    cluster.load("a-0", "1");
    for size in ["0", "abc", "1000000000", "-1"] {
        assert_eq!(cluster.look(&of_size("app", size), words), "prefer zone in (a) (weight 100); [invalid_gang_size]");
    }
}

#[test]
fn a_pod_takes_the_first_of_the_leases_homes_that_offers_it_a_node() {
    let cluster = Cluster::new(&[], [1, 1, 1]);
    cluster.add_gpu_nodes(&["a", "b"]);
    cluster.load("a-0", "1");
    let (driver, executor) = (member("app", json!({})), member("app", json!({"spec": requesting(GPU, "1")})));
    cluster.lease(&driver, &["c"]);
    assert_eq!(cluster.home(&executor), "b MostRoom write");
    cluster.lease(&driver, &["c", "b"]);
    assert_eq!([cluster.home(&driver), cluster.home(&executor)], ["c Lease", "b Lease"]);
    cluster.lease(&driver, &["w", "x", "y", "z"]);
    assert!(cluster.look(&driver, words).ends_with("[no_lease]"));
}

#[test]
fn a_blind_replica_reads_the_lease_and_writes_none() {
    let (cluster, pod) = (Cluster::new(&[("pool", ABC)], [1, 1, 1]), member("app", json!({})));
    let hashed = with_decision(&config(&[("pool", ABC)]), &pod, &Namespace::PLAIN, |decision, _| {
        decision.zone().unwrap().to_owned()
    });
    cluster.view.lock().set_blindness(Kind::Pod, Some(Blindness::Stale));
    assert_eq!(cluster.home(&pod), format!("{hashed} Hash read"));
    for zone in ["a", "b"] {
        cluster.lease(&pod, &[zone]);
        assert_eq!(cluster.home(&pod), format!("{zone} Lease"));
    }
}

#[test]
fn a_blind_replica_follows_a_lease_with_no_zones_listed_and_requires_no_guess() {
    for pool in ["{}", ABC] {
        let cluster = Cluster::new(&[("system", "colocation: required"), ("pool", pool)], [1, 1, 1]);
        let pod = member("app", json!({}));
        cluster.view.lock().set_blindness(Kind::Node, Some(Blindness::NotSynced));
        assert!(cluster.look(&pod, |decision, _| decision.lease().is_some()));
        cluster.lease(&pod, &["b", "c"]);
        assert!(cluster.look(&pod, words).ends_with("prefer zone in (b) (weight 100); [view_not_synced]"));
    }
}

#[test]
fn with_no_lease_to_be_had_it_is_where_the_runs_pods_are_seen_or_else_the_hash() {
    let (cluster, pod) = (Cluster::new(&[], [1, 1, 1]), member("app", json!({})));
    let fallback = || {
        in_view(
            &config(&[]),
            Some(&cluster.view.lock()),
            &pod,
            Context { lease_failed: true, ..cluster.context() },
            |decision, _| {
                assert_eq!((decision.lease(), &decision.notes[..]), (None, &[Note::NoLease][..]));
                basis(decision)
            },
        )
    };
    cluster.admit(&pod);
    assert_eq!(fallback(), Basis::Hash);
    cluster.run(pod.clone(), "c-0");
    assert_eq!(fallback(), Basis::MostPods);
}

#[test]
fn a_gang_has_a_home_where_one_zone_offers_and_keeps_it_where_none_does() {
    let (driver, executor) = (member("app", json!({})), member("app", json!({"spec": requesting(GPU, "1")})));
    for (zone, nodes) in [("a", [1, 0, 0]), ("b", [0, 1, 0])] {
        let (listed, unlisted) = (Cluster::new(&[("pool", ABC)], nodes), Cluster::new(&[], nodes));
        assert_eq!([listed.home(&driver), unlisted.home(&driver)], [(); 2].map(|()| format!("{zone} Room write")));
        listed.run(driver.clone(), &format!("{zone}-0"));
        assert_eq!(listed.home(&executor), format!("{zone} MostPods"));
        unlisted.lease(&driver, &[zone]);
        assert_eq!(unlisted.home(&executor), format!("{zone} Lease"));
    }
}

#[test]
fn a_lease_serves_only_its_own_namespace() {
    let (cluster, pod) = (Cluster::new(&[], [1, 1, 1]), member("app", json!({})));
    let run = cluster.look(&pod, |decision, _| decision.selection.workload.unwrap().run);
    cluster.apply(Event::Lease(HomeLease::with_home(None, run, "other", "c".into())));
    assert!(cluster.home(&pod).ends_with(" Hash"));
}
