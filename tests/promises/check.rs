//! The four promises as checks. The unit tests share this file, to hold them with a cluster view too.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::generate::{Case, REQUIRED};
use super::nodes::{ZONE_ID, fitting, items};
use super::objects::with;

pub fn runner(cases: u32) -> TestRunner {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    TestRunner::new(Config {
        cases,
        max_shrink_iters: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Whether all of `part` is in `whole`, and in the same place. An empty list says as much as none.
pub fn contains(whole: &Value, part: &Value) -> bool {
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
pub fn keeps_faith_with_the_author(manifests: &str, pod: &Value, after: &Value) -> Result<(), TestCaseError> {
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

/// `admit` gives the pod afterwards, and the audit annotations. Returns the pod after its first pass.
pub fn all_four(
    Case { manifests, pod, .. }: &Case,
    mut admit: impl FnMut(&Value) -> (Value, Value),
    seen: &mut BTreeSet<String>,
) -> Result<Value, TestCaseError> {
    let (after, summary) = admit(pod);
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

    prop_assert_eq!(&admit(&after).0, &after, "a second pass changed it");
    // Another webhook has put the author's affinity back. Only a rotated zone may now differ.
    let mut reset = with(after.clone(), json!({"spec": {"affinity": null}}));
    pod["spec"].get("affinity").into_iter().for_each(|affinity| reset["spec"]["affinity"] = affinity.clone());
    prop_assert_eq!(fitting(&admit(&reset).0), fitting(&after), "the rules did not come back");
    Ok(after)
}
