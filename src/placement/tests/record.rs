//! The record, and the way back to the author's pod.

use super::*;
use crate::model::labels::keys::{AUDIT, DECISION};
use crate::placement::record::undo;

const POOL: &str = "{nodeAffinity: {topology.kubernetes.io/zone: [a, b], disk: ssd}, tolerations: [{key: k}], \
    preferredNodeAffinity: [{weight: 5, match: {x: y}}]}";

fn authored(pod: &Value) -> Value {
    let mut pod = pod.clone();
    undo(&mut pod).unwrap();
    pod
}

/// Pods carry this line across upgrades, so its form and its checksums must stay.
#[test]
fn keeps_its_format() {
    let after = admit(&config(&[("pool", POOL)]), &job_pod(json!({})));
    assert_eq!(
        after["metadata"]["annotations"][DECISION],
        "workload=job strategy=spread rev=07c84e77 added=term0:0+2@7acf,preferred:0+1@6efe,spread:0+1@7d5e,tolerations:0+1@1e6d"
    );
}

#[test]
fn undoes_exactly_what_was_added() {
    let by_selector =
        json!({"metadata": {"labels": null}, "spec": {"nodeSelector": {"karpenter.sh/nodepool": "batch"}}});
    let terms = requiring(&[&[rule("disk", "In", &["ssd"])], &[], &[rule(ZONE, "In", &["c"])]]);
    for changes in [json!({}), by_selector, json!({"spec": terms}), json!({"spec": {"tolerations": [{"key": "own"}]}})]
    {
        let pod = job_pod(changes);
        assert_eq!(authored(&admit(&config(&[("pool", POOL)]), &pod)), pod);
    }
}

#[test]
fn brings_rules_back_after_another_webhook_and_claims_none_of_its_rules() {
    let config = config(&[("pool", POOL)]);
    let theirs = requiring(&[&[rule("gpu", "Exists", &[]), rule("x", "Exists", &[])]]);
    let mut between = admit(&config, &job_pod(json!({})));
    between["spec"]["affinity"] = theirs["affinity"].clone();
    let expected = job_pod(json!({"spec": theirs}));
    assert_eq!(authored(&between), expected);

    let after = admit(&config, &between);
    assert_eq!(after["spec"], admit(&config, &expected)["spec"]);
    assert_eq!(authored(&after), expected);
}

#[test]
fn survives_a_forged_record() {
    let line = "added=term0:18446744073709551615+9@0,spread:0+0@0,term9:0+1@ffff,,:+@";
    assert_eq!(authored(&job_pod(json!({"metadata": {"annotations": {DECISION: line}}}))), job_pod(json!({})));
}

#[test]
fn an_audit_lists_the_rules_but_no_rotated_zone() {
    let config = config(&[("system", "{mode: audit, strategy: rotate}"), ("pool", &format!("{ABC}\nmode: enforce"))]);
    let mut after = admit(&config, &job_pod(json!({})));
    let line = after["metadata"]["annotations"].as_object_mut().unwrap().remove(AUDIT).unwrap();
    assert!(line.as_str().unwrap().ends_with("zone in (a,b,c); prefer the next zone in turn"), "{line}");
    assert_eq!(after, job_pod(json!({})));
}

#[test]
fn fills_the_annotations_to_the_last_byte_and_no_further() {
    let config = config(&[]);
    let size = |pod: &Value| -> usize {
        pod["metadata"]["annotations"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(k, v)| k.len() + v.as_str().unwrap().len())
            .sum()
    };
    let padded = |bytes| admit(&config, &job_pod(json!({"metadata": {"annotations": {"x": "\n".repeat(bytes)}}})));
    let room = 262_144 - size(&padded(0));
    assert_eq!(size(&padded(room)), 262_144);
    assert!(padded(room + 1)["metadata"]["annotations"][DECISION].is_null());
    assert_eq!(padded(room + 1)["spec"], padded(0)["spec"]);
}
