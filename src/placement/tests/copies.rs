//! Pods that come with a record: a second pass, a copy, a forgery.

use std::cell::Cell;

use jiff::SignedDuration;

use super::*;
use crate::model::labels::keys::{DECISION, ENABLED};
use crate::placement::record::undo;

const AMD64: (&str, &str) =
    ("pool", "nodeAffinity: {topology.kubernetes.io/zone: [a, b, c], kubernetes.io/arch: amd64}");
const PINS_TO_C: (&str, &str) = ("system", "{strategy: colocate, colocation: required, zoneWeights: {a: 0, b: 0}}");

fn required(pod: &Value) -> String {
    let pod = crate::testing::parsed(pod);
    let rules = pod.spec.required_terms().into_iter().flatten().flat_map(|term| &term.match_expressions);
    rules.map(ToString::to_string).collect::<Vec<_>>().join("; ").replace(ZONE, "zone")
}

#[test]
fn with_take_back_all_a_copy_gets_todays_rules() {
    let pod = job_pod(json!({}));
    let copy = admit(&config(&[PINS_TO_C, AMD64]), &pod);
    let today = config(&[("system", "{strategy: colocate, takeBack: all}"), AMD64, ("cordon", "zone: c")]);
    assert_eq!(admit(&today, &copy), admit(&today, &pod));
}

#[test]
fn our_rule_gives_way_to_a_later_webhooks_selector() {
    let (config, arm) = (config(&[AMD64]), json!({"spec": {"nodeSelector": {"kubernetes.io/arch": "arm64"}}}));
    let second_pass = Context { is_second_pass: true, ..Context::new("team", &Namespace::PLAIN, NOW) };
    let after = admit_in(&config, &with(admit(&config, &job_pod(json!({}))), arm), second_pass);
    assert_eq!(required(&after), "zone in (a,b,c)");
    assert_eq!(admit_in(&config, &after, second_pass), after);
}

#[test]
fn a_record_from_the_client_removes_no_required_rule() {
    // What we would have written for these rules is what a forger would write.
    let guards = ("pool", "nodeAffinity: {tenant: x, topology.kubernetes.io/zone: a}");
    let forged = admit(&config(&[guards]), &job_pod(json!({})));
    assert_eq!(required(&admit(&config(&[]), &forged)), required(&forged));
    assert_eq!(required(&admit(&config(&[("system", "takeBack: all")]), &forged)), "tenant in (x)");
}

#[test]
fn a_skipped_or_audited_copy_keeps_what_it_came_with() {
    let copy = admit(&config(&[PINS_TO_C, AMD64]), &job_pod(json!({})));
    let unflagged = with(copy.clone(), json!({"metadata": {"annotations": {ENABLED: "no"}}}));
    assert_eq!(admit(&config(&[]), &unflagged), unflagged);
    assert_eq!(admit(&config(&[("system", "mode: audit")]), &copy)["spec"], copy["spec"]);
}

#[test]
fn a_rotated_zone_stays_for_ten_seconds_if_it_is_still_allowed() {
    let (rotating, turns) = ([("system", "strategy: rotate"), ("pool", ABC)], Cell::new(0));
    let turn = |_: &str| turns.replace(turns.get() + 1);
    let later = |entries: &[_], pod: &Value, seconds| {
        let now = NOW + SignedDuration::from_secs(seconds);
        admit_in(&config(entries), pod, Context { turn: &turn, ..Context::new("team", &Namespace::PLAIN, now) })
    };
    let zone = |pod: &Value| {
        let line = pod["metadata"]["annotations"][DECISION].as_str().unwrap();
        line.split(' ').find_map(|word| word.strip_prefix("zone=")).unwrap().to_owned()
    };
    let first = later(&rotating, &job_pod(json!({})), 0);
    assert_eq!((later(&rotating, &first, 10), turns.get()), (first.clone(), 1));
    for seconds in [11, -1] {
        assert_ne!(zone(&later(&rotating, &first, seconds)), zone(&first));
    }
    let cordon = format!("zone: {}", zone(&first));
    assert_ne!(zone(&later(&[rotating[0], rotating[1], ("cordon", &cordon)], &first, 1)), zone(&first));
}

/// The fixture's pods are as the first release's binary patched them.
#[test]
fn takes_back_what_the_first_release_added() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("released.json")).unwrap();
    let today = config(&[("system", "takeBack: all"), AMD64, ("cordon", "zone: a")]);
    assert_eq!(cases.len(), 3);
    for case in cases {
        let mut stored = case["patched"].clone();
        assert_eq!(admit(&today, &stored)["spec"]["affinity"], admit(&today, &case["authored"])["spec"]["affinity"]);
        undo(&mut stored).unwrap();
        assert_eq!(stored, case["authored"]);
    }
}
