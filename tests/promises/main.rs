//! The four promises, over seeded random pods and configs. PROPTEST_CASES sets how many.

mod copies;
mod generate;
mod nodes;
#[path = "../support/mod.rs"]
mod support;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use zonespread::Reviewer;

use self::generate::{Case, REQUIRED, case};
use self::nodes::{ZONE_ID, fitting, items};
use self::support::Cluster;
use self::support::objects::{patched, review, with};

const NOW: i64 = 1_900_000_000;

fn runner(cases: u32) -> TestRunner {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    TestRunner::new(Config {
        cases,
        max_shrink_iters: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })
}

/// The pod afterwards, and the audit annotations.
fn admit(reviewer: &Reviewer, pod: &Value) -> (Value, Value) {
    admit_at(reviewer, pod, NOW)
}

fn admit_at(reviewer: &Reviewer, pod: &Value, now: i64) -> (Value, Value) {
    let response = reviewer.review(&review(pod), now).unwrap();
    (
        patched(pod, &response),
        serde_json::from_slice::<Value>(&response).unwrap()["response"]["auditAnnotations"].take(),
    )
}

/// Whether all of `part` is in `whole`, and in the same place. An empty list says as much as none.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, value)| whole.get(key).map_or(*value == json!([]), |found| contains(found, value)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() >= part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}

/// The second and third promises, of the pod as its author wrote it.
fn keeps_faith_with_the_author(manifests: &str, pod: &Value, after: &Value) -> Result<(), TestCaseError> {
    let (before, now) = (fitting(pod), fitting(after));
    prop_assert!(now.is_subset(&before), "widened: {after}");
    // Nothing in a pod says which name a zone ID stands for. That risk is what `force` accepts.
    let is_forced_blind = manifests.contains(r#"force\":true"#) && after["spec"].to_string().contains(ZONE_ID);
    prop_assert!(before.is_empty() || !now.is_empty() || is_forced_blind, "stranded: {after}");

    let mut authors = pod.clone();
    authors["metadata"]
        .get_mut("labels")
        .and_then(Value::as_object_mut)
        .map(|labels| labels.remove("zonespread.dev/group"));
    prop_assert!(contains(after, &authors), "lost or moved: {after}");
    Ok(())
}

fn check(Case { manifests, pod, .. }: &Case, seen: &mut BTreeSet<String>) -> Result<(), TestCaseError> {
    let reviewer = Reviewer::new(manifests).unwrap();
    let (after, summary) = admit(&reviewer, pod);
    let codes = ["reason", "notes"].into_iter().filter_map(|field| summary[field].as_str());
    seen.extend(codes.flat_map(|codes| codes.split(',')).map(String::from));

    let constraints = items(&after["spec"]["topologySpreadConstraints"]);
    let pairs: BTreeSet<_> =
        constraints.iter().map(|one| format!("{}{}", one["topologyKey"], one["whenUnsatisfiable"])).collect();
    prop_assert_eq!(pairs.len(), constraints.len(), "two constraints alike");
    for added in &constraints[items(&pod["spec"]["topologySpreadConstraints"]).len()..] {
        let selector = &added["labelSelector"]["matchLabels"];
        prop_assert!(
            *selector != json!({}) && contains(&after["metadata"]["labels"], selector),
            "the selector misses its pod"
        );
        prop_assert!(added["minDomains"].is_null() || added["whenUnsatisfiable"] == "DoNotSchedule");
    }

    keeps_faith_with_the_author(manifests, pod, &after)?;
    if after["spec"]["affinity"]["podAffinity"][REQUIRED].is_array() {
        let without_tolerations = |pod: &Value| with(pod["spec"].clone(), json!({"tolerations": null}));
        prop_assert_eq!(without_tolerations(&after), without_tolerations(pod), "a follower gained a rule");
    }

    prop_assert_eq!(&admit(&reviewer, &after).0, &after, "a second pass changed it");
    // Another webhook has put the author's affinity back. Only a rotated zone may now differ.
    let mut reset = with(after.clone(), json!({"spec": {"affinity": null}}));
    pod["spec"].get("affinity").into_iter().for_each(|affinity| reset["spec"]["affinity"] = affinity.clone());
    prop_assert_eq!(fitting(&admit(&reviewer, &reset).0), fitting(&after), "the rules did not come back");
    Ok(())
}

#[test]
fn the_four_promises_hold() {
    let seen = RefCell::new(BTreeSet::new());
    if let Err(failure) = runner(2500).run(&case(), |case| check(&case, &mut seen.borrow_mut())) {
        panic!("{failure}");
    }
    let reached = "spread rotate colocate none outside_rollout node_rules_conflict zone_rules_conflict authors_zones \
        soft_for_claim soft_for_anti_affinity soft_for_own_spread cordon_out_of_reach cordon_leaves_no_zone \
        cordon_only_preferred zones_unknown single_zone prefers_own_zones already_spread min_domains_lowered \
        soft_for_guest soft_for_gate follower kueue_topology prefers_other_pods";
    let missed: Vec<_> = reached.split(' ').filter(|code| !seen.borrow().contains(*code)).collect();
    assert!(missed.is_empty(), "no case came to {missed:?}");
}

#[test]
fn the_api_server_accepts_patched_pods() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let (mut runner, strategy, mut changed) = (runner(1), case(), 0);
    for _ in 0..400 {
        let Case { manifests, earlier_manifests, pod } = strategy.new_tree(&mut runner).unwrap().current();
        let reviewer = Reviewer::new(&manifests).unwrap();
        let (after, _) = admit(&reviewer, &pod);
        changed += usize::from(after != pod);
        let stored = cluster.dry_run(&after).unwrap_or_else(|error| panic!("{error:?} for {after}"));
        // The API server fills in defaults and drops empty lists, and still nothing may be left to add.
        let stored = with(stored, json!({"metadata": {"name": null}}));
        assert_eq!(admit(&reviewer, &stored).0, stored);
        let (copy, _) = admit(&Reviewer::new(&earlier_manifests).unwrap(), &stored);
        cluster.dry_run(&copy).unwrap_or_else(|error| panic!("{error:?} for the copy {copy}"));
    }
    assert!(changed > 200, "only {changed} were patched");
}
