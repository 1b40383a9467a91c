//! Which pods are pinned, and with which labels.

use jiff::SignedDuration;

use super::view::{BALANCE, Cluster};
use super::*;
use crate::model::labels::keys::{COHORT, ENABLED, PIN, SLOT};
use crate::testing::node_pool;
use crate::view::{Blindness, Kind};

fn pin(pod: &Value) -> [Option<&str>; 3] {
    [PIN, SLOT, COHORT].map(|key| pod["metadata"]["labels"][key].as_str())
}

fn gang() -> Value {
    json!({"metadata": {"labels": {"spark-app-selector": "app"}}})
}

#[test]
fn auto_pins_and_never_requires() {
    let cluster = Cluster::new(&[BALANCE], [50, 50, 50]).with_pins();
    let table = [
        (json!({}), "Pinned"),
        (json!({"schedulerName": "volcano"}), "Pinned"),
        (json!({"containers": [{"ports": [{"hostPort": 80}]}]}), "Pinned"),
        (preferring(&[(1, rule("fleet", "In", &["x"]))]), "Preferred AuthorPrefersOtherNodes"),
        (preferring(&[(1, rule("fleet", "NotIn", &["x"]))]), "Pinned"),
        (
            json!({"topologySpreadConstraints": [{"topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway", "matchLabelKeys": [SLOT]}]}),
            "Preferred SelectsPinLabel",
        ),
    ];
    for (spec, expected) in table {
        assert_eq!(cluster.enforcement(json!({"spec": spec})), expected, "{spec}");
    }
    cluster.apply(node_pool(
        "x",
        &["a", "b", "c"],
        json!({"spec": {"template": {"metadata": {"labels": {"fleet": "x"}}}}}),
    ));
    assert_eq!(cluster.enforcement(json!({"spec": preferring(&[(1, rule("fleet", "In", &["x"]))])})), "Pinned");
}

#[test]
fn preferred_required_audit_and_a_blind_view_pin_nothing() {
    for settings in ["colocation: preferred", "colocation: required", "mode: audit", ""] {
        let cluster = Cluster::new(&[("system", settings), ("pool", ABC)], [1, 1, 1]).with_pins();
        if settings.is_empty() {
            cluster.view.lock().set_blindness(Kind::Pod, Some(Blindness::Stale));
        }
        let (pod, after) = (job_pod(gang()), cluster.patched(&job_pod(gang())));
        assert!(after != pod && pin(&after) == [None; 3], "{settings}");
    }
}

#[test]
fn only_a_gang_is_pinned_to_a_zone_with_neither_room_nor_growth() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 0]).with_pins();
    ["a-0", "b-0"].iter().for_each(|node| cluster.load(node, "16"));
    assert_eq!([json!({}), gang()].map(|changes| cluster.enforcement(changes)), ["Preferred NoRoomOrGrowth", "Pinned"]);
}

#[test]
fn a_cohort_is_a_gang_or_pods_of_one_namespace_shape_zone_and_slot() {
    let cluster = Cluster::new(&[("system", "{strategy: balance, zoneWeights: {b: 0}}")], [1, 1, 0]).with_pins();
    let cohort = |changes: Value, namespace, minutes| {
        let context =
            Context { namespace_name: namespace, now: NOW + SignedDuration::from_mins(minutes), ..cluster.context() };
        let pin = |decision: &Decision<'_>, _: &Pod<'_>| decision.change.pin.as_ref().unwrap().pin.cohort;
        in_view(&cluster.config, Some(&cluster.view.lock()), &job_pod(changes), context, pin)
    };
    let (plain, large) = (json!({}), json!({"spec": requesting("cpu", "2")}));
    let first = cohort(plain.clone(), "team", 0);
    assert_eq!(
        first,
        cohort(json!({"metadata": {"labels": {"batch.kubernetes.io/controller-uid": "other"}}}), "team", 1)
    );
    assert!(
        ![cohort(plain.clone(), "other", 0), cohort(plain, "team", 2), cohort(large.clone(), "team", 0)]
            .contains(&first)
    );
    assert_eq!(cohort(gang(), "team", 0), cohort(with(gang(), large), "team", 30));
}

#[test]
fn a_second_pass_keeps_the_pin_though_the_first_took_the_last_room() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 0]).with_pins();
    cluster.load("b-0", "16");
    let pod = job_pod(json!({"spec": requesting("cpu", "16")}));
    let (patch, assumption) =
        cluster.look(&pod, |decision, pod| (decision.patch(pod), decision.change.assumption.clone()));
    cluster.view.lock().assume(assumption.unwrap(), NOW);
    let mut first = pod;
    json_patch::patch(&mut first, &patch).unwrap();
    assert_eq!(pin(&first)[..2], [Some("a"), Some(&*(NOW.as_second() / 120).to_string())]);
    assert_eq!(cluster.patched(&first), first);
}

#[test]
fn a_gate_a_copy_that_is_skipped_and_forged_labels_lose_the_pin() {
    let cluster = Cluster::new(&[BALANCE], [1, 1, 1]).with_pins();
    let pinned = cluster.patched(&job_pod(json!({})));
    assert!(pin(&pinned).iter().all(Option::is_some));
    for changes in [json!({"spec": gated(&["queue"])}), json!({"metadata": {"annotations": {ENABLED: "false"}}})] {
        assert_eq!(pin(&cluster.patched(&with(pinned.clone(), changes))), [None; 3]);
    }
    let forged = json!({"metadata": {"labels": {PIN: "x", SLOT: "1", COHORT: "2"}}});
    assert_eq!(pin(&cluster.patched(&job_pod(forged.clone())))[1], pin(&pinned)[1]);
    assert_eq!(pin(&admit(&config(&[]), &job_pod(forged))), [None; 3]);
}

#[test]
fn a_pause_leaves_the_pools_rules_and_cordons_unless_it_stops_all_changes() {
    let pool = format!("{ABC}\ntolerations: [{{key: batch, operator: Exists}}]\naliases: [old]");
    let rules = "require zone in (a,b,c); require zone notin (c); tolerate batch; [paused]";
    for (pause, expected) in [
        ("{}", Some(rules)),
        ("{pools: old, podsIn: team}", Some(rules)),
        ("allChanges: true", Some("")),
        ("pools: other", None),
        ("podsIn: other", None),
        ("until: 2001-01-01T00:00:00Z", None),
    ] {
        let cluster = Cluster::new(&[("pool", &pool), ("cordon", "zone: c"), ("pause", pause)], [1, 1, 1]).with_pins();
        let pod = job_pod(json!({"metadata": {"annotations": {"zonespread.dev/strategy": "balance"}}}));
        assert_eq!(pin(&cluster.patched(&pod))[0].is_some(), expected.is_none(), "{pause}");
        assert!(expected.is_none_or(|expected| cluster.look(&pod, words) == expected), "{pause}");
    }
}
