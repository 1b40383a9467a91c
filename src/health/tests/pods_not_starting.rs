use std::collections::{BTreeSet, VecDeque};
use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{AFTER, World, bound};
use crate::config::Namespace;
use crate::model::labels::keys::{self, ZONE};
use crate::placement::{Context, Submission};
use crate::testing::{at, job_pod, observed, parsed};
use crate::view::{Event, Kind, Phase, PodInfo, Profile, key};

const RUN: &str = "batch.kubernetes.io/controller-uid";
static NOTHING: LazyLock<Value> = LazyLock::new(|| json!({}));

impl World {
    /// Runs of one pod each, bound at this second, on as many nodes and in as many namespaces as there can be.
    fn add_runs(&mut self, zone: char, count: usize, second: i64, has_started: bool, changes: &Value) -> Vec<String> {
        let add = |index| {
            let (run, node) = (format!("run-{}", self.pods), format!("{zone}{}", index % 10));
            let own = json!({"metadata": {"namespace": format!("team-{index}"), "labels": {RUN: run}}});
            self.add(&[bound(&node, second, has_started), own, changes.clone()])
        };
        (0..count).map(add).collect()
    }

    fn remove(&mut self, uids: &[String], second: i64) {
        uids.iter().for_each(|uid| self.view.apply(Event::Gone(Kind::Pod, key([uid])), at(second)));
    }

    /// Ten runs have started in each of b and c, and ten with these changes are stuck in a.
    fn stuck_in_a(changes: &Value) -> Self {
        let mut world = Self::new("abc", &[]);
        "abc".chars().for_each(|zone| {
            drop(world.add_runs(zone, 10, 0, zone != 'a', if zone == 'a' { changes } else { &NOTHING }))
        });
        world
    }
}

#[test]
fn a_zone_is_sick_from_after_while_other_zones_start_pods() {
    let mut world = World::stuck_in_a(&NOTHING);
    assert_eq!([world.sick(AFTER - 1), world.sick(AFTER)], ["", "a"]);
    assert_eq!(
        world.verdicts(AFTER)[1].evidence,
        "10 of 10 runs have a pod with no sandbox (nodes: 10, namespaces: 10), against 0 of 20 elsewhere; p = 3e-8"
    );
    assert_eq!([world.sick(4 * AFTER), world.sick(4 * AFTER + 1)], ["a", ""]);
}

#[test]
fn old_debris_is_no_evidence_even_when_it_is_deleted() {
    const WEEKS: i64 = 14 * 86_400;
    let mut world = World::new("abc", &[]);
    let debris = world.add_runs('a', 15, 0, false, &NOTHING);
    world.add_runs('b', 30, WEEKS, true, &NOTHING);
    assert_eq!(world.sick(WEEKS), "");
    world.remove(&debris, WEEKS);
    assert_eq!(world.sick(WEEKS + AFTER), "");
}

/// During a's cordon, only unpatched pods come to it. Those get stuck there, and patched ones start in b.
#[test]
fn a_cordoned_zone_is_compared_only_with_pods_that_could_have_come_to_it() {
    let cordon = format!("{{zone: a, until: {}}}", at(2 * AFTER));
    for (unpatched_start_in_b, sick) in [(false, ""), (true, "a")] {
        let mut world = World::new("ab", &[("cordon", "auto-cordon-a", &cordon)]);
        assert_eq!(world.sick(0), "");
        let record = json!({keys::DECISION: "strategy=spread added="});
        world.add_runs('a', 10, 10, false, &NOTHING);
        world.add_runs('b', 10, 10, unpatched_start_in_b, &NOTHING);
        world.add_runs('b', 100, 10, true, &json!({"metadata": {"creationTimestamp": at(10), "annotations": record}}));
        // The second verdict is from after the cordon's end.
        assert_eq!([world.sick(AFTER + 10), world.sick(3 * AFTER)], [sick; 2]);
        world.sick(7 * AFTER + 1);
        assert!(world.history.cordoned.is_empty());
    }
}

#[test]
fn a_pod_on_the_hosts_network_does_not_hide_a_full_subnet() {
    let mut world = World::stuck_in_a(&NOTHING);
    world.add_runs('a', 30, 0, true, &json!({"spec": {"hostNetwork": true}}));
    assert_eq!(world.sick(AFTER), "a");
}

#[test]
fn needs_half_here_a_fifth_at_most_elsewhere_and_more_than_chance() {
    for (here, elsewhere, sick) in [
        ((30, 30), (0, 100), "a"),
        ((30, 31), (0, 100), ""),
        ((30, 0), (20, 80), "a"),
        ((30, 0), (21, 79), ""),
        // One in 18,564, and one in 3,003.
        ((6, 0), (0, 12), "a"),
        ((5, 0), (0, 10), ""),
        ((30, 0), (0, 0), ""),
    ] {
        let mut world = World::new("ab", &[]);
        for (zone, (stuck, started)) in [('a', here), ('b', elsewhere)] {
            world.add_runs(zone, stuck, 0, false, &NOTHING);
            world.add_runs(zone, started, 0, true, &NOTHING);
        }
        assert_eq!(world.sick(AFTER), sick, "{here:?} against {elsewhere:?}");
    }
}

#[test]
fn one_node_one_tenant_or_one_run_is_not_a_zone() {
    assert_eq!(World::stuck_in_a(&json!({"spec": {"nodeName": "a0"}})).sick(AFTER), "");
    let mut world = World::stuck_in_a(&json!({"metadata": {"namespace": "team"}}));
    assert_eq!(world.sick(AFTER), "");
    world.config.auto_cordon.min_namespaces = 1;
    assert_eq!(world.sick(AFTER), "a");

    let replica_set = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "r", "controller": true}]);
    for one in [json!({"labels": {RUN: "one"}}), json!({"labels": null, "ownerReferences": replica_set})] {
        let mut changes = json!({"metadata": one});
        changes["metadata"]["namespace"] = "team".into();
        let evidence = World::stuck_in_a(&changes).verdicts(AFTER).swap_remove(1).evidence;
        assert!(evidence.starts_with("1 of 1 runs"), "{evidence}");
    }
}

#[test]
fn a_pod_that_was_tied_or_drawn_to_its_zone_has_no_vote() {
    let in_a = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]});
    let near = json!({"topologyKey": ZONE, "labelSelector": {}});
    let (required, preferred) =
        ("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution");
    for spec in [
        json!({"nodeSelector": {ZONE: "a"}}),
        json!({"nodeSelector": {"disk": "ssd"}}),
        json!({"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": [in_a]}}}}),
        json!({"affinity": {"nodeAffinity": {preferred: [{"weight": 1, "preference": in_a}]}}}),
        json!({"affinity": {"podAffinity": {required: [near]}}}),
        json!({"affinity": {"podAffinity": {preferred: [{"weight": 1, "podAffinityTerm": near}]}}}),
        json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}),
        json!({"volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]}),
    ] {
        let mut world = World::stuck_in_a(&json!({"spec": spec}));
        world.set_nodes('a', 0..10, &json!({"metadata": {"labels": {"disk": "ssd"}}}));
        let evidence = world.verdicts(AFTER).swap_remove(1).evidence;
        assert!(evidence.starts_with("0 of 0 runs"), "{spec}: {evidence}");
    }
}

#[test]
fn a_pod_that_we_sent_to_its_zone_has_one() {
    for balancing in ["preferred", "required"] {
        let pool = format!("{{nodeAffinity: {{{ZONE}: [a, b, c]}}, strategy: balance, balancing: {balancing}}}");
        let config = World::new("", &[("pool", "batch", &pool), ("cordon", "b", "zone: b")]).config;
        let mut json = job_pod(json!({}));
        let (pod, context) = (parsed(&json), Context::new("team", &Namespace::PLAIN, at(0)));
        let submission = Submission::new(&config, &pod, context);
        json_patch::patch(&mut json, &submission.decide(&config, None, context).patch(submission.pod())).unwrap();
        assert!(json["metadata"]["annotations"][keys::DECISION].as_str().unwrap().contains("zone="));
        json["metadata"]["labels"] = json!({});
        assert_eq!(World::stuck_in_a(&json).sick(AFTER), "a", "{balancing}");
    }
}

#[test]
fn only_a_missing_sandbox_is_a_bad_vote() {
    let pulling = json!({"status": {"conditions": [{"type": "PodReadyToStartContainers", "status": "True"}]}});
    let unreported = json!({"status": {"conditions": []}});
    let (failed, deleted) = (json!({"status": {"phase": "Failed"}}), json!({"metadata": {"deletionTimestamp": at(1)}}));
    for changes in [pulling, unreported, failed, deleted] {
        assert_eq!(World::stuck_in_a(&changes).sick(AFTER), "", "{changes}");
    }
}

#[test]
fn a_pod_that_left_with_no_sandbox_is_a_bad_vote_after_a_fair_wait() {
    for (waited, sick) in [(59, ""), (60, "a"), (120, "a")] {
        let mut world = World::new("ab", &[]);
        let (stuck, started) =
            (world.add_runs('a', 10, 0, false, &NOTHING), world.add_runs('b', 10, 0, true, &NOTHING));
        world.remove(&started, 5);
        world.remove(&stuck, waited);
        assert_eq!([world.sick(AFTER), world.sick(4 * AFTER + 1)], [sick, ""], "{waited}");
    }
}

#[test]
fn the_wait_ends_when_a_pod_fails_or_its_deletion_begins() {
    for phase in [Phase::Starting { has_sandbox: None }, Phase::Finished] {
        for (waited, sick) in [(30, ""), (120, "a")] {
            let mut world = World::stuck_in_a(&NOTHING);
            let census = world.view.census();
            let stuck = Vec::from_iter(census.pods().filter(|pod| pod.phase != Phase::Running));
            for pod in &stuck {
                world.view.apply(Event::Pod(PodInfo { phase, ..(*pod).clone() }), at(waited));
            }
            stuck.iter().for_each(|pod| world.view.apply(Event::Gone(Kind::Pod, pod.key), at(200)));
            assert_eq!(world.sick(AFTER), sick, "{phase:?} after {waited}");
        }
    }
}

#[test]
fn after_an_overruling_only_pods_that_are_bound_later_count() {
    let mut world = World::stuck_in_a(&NOTHING);
    world.overruled.insert("a".into(), at(AFTER));
    assert_eq!(world.sick(2 * AFTER), "");
    world.add_runs('a', 10, 2 * AFTER, false, &NOTHING);
    assert_eq!(world.sick(3 * AFTER), "a");
}

#[test]
fn zones_that_are_all_stuck_are_none_of_them_sick() {
    let mut world = World::new("abc", &[]);
    "abc".chars().for_each(|zone| drop(world.add_runs(zone, 30, 0, false, &NOTHING)));
    assert_eq!(world.sick(AFTER), "");
    world.overruled.extend(["b", "c"].map(|zone| (zone.into(), at(1))));
    assert_eq!(world.sick(AFTER), "");
}

/// Two runs start a minute, each in any zone. Each lasts 20 minutes, stuck or not, but a third of the owners
/// delete a stuck pod after two. Zone a also collects debris: 15 pods at the start, and one more each day, that stay
/// stuck for good. The zones are judged every five minutes.
#[test]
fn a_month_in_which_15_in_100_runs_get_stuck_everywhere_raises_no_alarm() {
    const MONTH: i64 = 30 * 86_400;
    let (mut world, mut random) = (World::new("abc", &[]), StdRng::seed_from_u64(1));
    let (like, mut running) = (observed(&world.config, "", bound("a0", 0, true)), VecDeque::new());
    let (mut by_thresholds, mut alarms) = (0, BTreeSet::new());
    let mut impatient = VecDeque::new();
    world.add_runs('a', 15, -86_400, false, &NOTHING);
    for second in (0..MONTH + 3_600).step_by(30) {
        if second % 86_400 == 0 {
            world.add_runs('a', 1, second, false, &NOTHING);
        }
        let zone = ['a', 'b', 'c'][random.random_range(0..3)];
        let is_stuck = random.random_bool(0.15) || second >= MONTH && zone == 'c';
        let (uid, namespace) = (random.random(), format!("team-{}", random.random_range(0..20)).into());
        let pod = PodInfo {
            key: uid,
            bound: at(second).as_second(),
            phase: if is_stuck { Phase::Starting { has_sandbox: Some(false) } } else { Phase::Running },
            node: Some(key([format!("{zone}{}", random.random_range(0..10))])),
            profile: Profile { namespace, voter: Some(random.random()), ..(*like.profile).clone() }.into(),
            ..like.clone()
        };
        if is_stuck && random.random_ratio(1, 3) { &mut impatient } else { &mut running }.push_back(pod.clone());
        if let Some(old) = impatient.pop_front_if(|old| old.bound <= at(second - 120).as_second()) {
            world.view.apply(Event::Gone(Kind::Pod, old.key), at(second));
        }
        world.view.apply(Event::Pod(pod), at(second));
        if let Some(old) = running.pop_front_if(|old| old.bound <= at(second - 1_200).as_second()) {
            world.view.apply(Event::Pod(PodInfo { phase: Phase::Finished, ..old }), at(second));
        }
        for verdict in if second % AFTER == 0 { world.verdicts(second) } else { Vec::new() } {
            by_thresholds += usize::from(second < MONTH && verdict.evidence.contains("p = "));
            alarms.extend(verdict.is_sick.then(|| (second >= MONTH, verdict.zone.to_string())));
        }
    }
    println!("the thresholds alone were met {by_thresholds} times");
    assert!(by_thresholds > 20);
    // In the hour after the month, c's subnet was full.
    assert_eq!(Vec::from_iter(alarms), [(true, "c".into())]);
}
