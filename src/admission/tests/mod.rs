mod with_view;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::config::{Namespace, Store};
use crate::placement::Context;
use crate::testing::{job_pod, source};

fn review(changes: Value) -> String {
    let mut request = json!({"uid": "u-1", "operation": "CREATE", "kind": {"group": "", "kind": "Pod"}, "object": job_pod(json!({}))});
    json_patch::merge(&mut request, &changes);
    json!({"request": request}).to_string()
}

/// Under a pool that rotates, and so asks for a turn.
fn respond(body: &str, turn: &dyn Fn(&str) -> u64) -> Value {
    let pool = "{strategy: rotate, nodeAffinity: {topology.kubernetes.io/zone: [a, b]}}";
    let (config, text) =
        (Store::from_iter([source("pool", "batch", pool)]).compile(), ReviewText::new(body.as_bytes()).unwrap());
    let request = Request::parse(&text).unwrap();
    let context = Context { turn, ..Context::new("n", &Namespace::PLAIN, Timestamp::UNIX_EPOCH) };
    let json =
        mutate(&config, None, &request, context, |answer| answer.to_json(&Summary::of(&config, &answer.decision)));
    let response = serde_json::from_slice::<Value>(&json).unwrap()["response"].take();
    assert_eq!((&response["uid"], &response["allowed"]), (&json!("u-1"), &json!(true)));
    response
}

#[test]
fn accepts_any_review_whose_uid_can_be_read() {
    let table = [
        (json!({"operation": "UPDATE"}), "not_pod_create"),
        (json!({"subResource": "binding"}), "not_pod_create"),
        (json!({"kind": {"kind": "Service"}, "object": [1]}), "not_pod_create"),
        (json!({"object": null}), "unreadable_pod"),
        (json!({"object": {"spec": {"tolerations": 5}}}), "unreadable_pod"),
        (json!({"dryRun": "maybe"}), "unreadable_pod"),
        (json!({"object": {"spec": {"tolerations": vec![json!({}); 50_000]}}}), "too_large"),
    ];
    for (changes, reason) in table {
        let response = respond(&review(changes), &|_| 0);
        assert_eq!(response["auditAnnotations"]["reason"], reason);
        assert!(response.get("patch").is_none() && response.get("patchType").is_none());
    }
}

#[test]
fn accepts_any_depth_in_fields_that_it_skips() {
    let deep = format!("{}{}", "[".repeat(1 << 20), "]".repeat(1 << 20));
    let body = review(json!({"object": {"spec": {"future": "DEEP"}}})).replace("\"DEEP\"", &deep);
    assert_eq!(respond(&body, &|_| 0)["patchType"], "JSONPatch");
}

#[test]
fn leaves_a_pod_alone_that_the_patch_might_take_past_etcds_limit() {
    let reason = |bytes: usize| {
        let body = review(json!({"object": {"spec": {"containers": [{"args": ["<".repeat(bytes)]}]}}}));
        respond(&body.replace('<', "\\u003c"), &|_| 0)["auditAnnotations"]["reason"].take()
    };
    assert_eq!([1_500_000, 1_572_000, 1_700_000].map(reason), ["rotate", "too_large", "rotate"]);
}

#[test]
fn rejects_a_body_with_no_uid() {
    for body in [&b""[..], b"{}", b"[1", b"\xff", br#"{"request": {"uid": ""}}"#, br#"{"request": {"uid": 7}}"#] {
        assert!(
            ReviewText::new(body).and_then(|text| Request::parse(&text).map(drop)).is_err() && validate(body).is_err()
        );
    }
}

#[test]
fn a_panic_admits_the_pod_unchanged() {
    let response = respond(&review(json!({})), &|_| panic!("planted"));
    assert_eq!((&response["auditAnnotations"]["reason"], response.get("patch")), (&json!("panic"), None));
}

#[test]
fn a_warning_stays_on_one_line() {
    let flag = json!({"object": {"metadata": {"annotations": {"zonespread.dev/enabled": "ye\ns"}}}});
    let expected = r#"zonespread.dev/enabled is "ye\ns", which counts as no: use true or false"#;
    assert_eq!(respond(&review(flag), &|_| 0)["warnings"], json!([expected]));
}

#[test]
fn a_dry_run_takes_no_turn_and_unnamed_pools_share_one() {
    let (config, turns) = (Store::default().compile(), Turns::default());
    let calls = [("default", true), ("default", false), ("default", false), ("x", false), ("y", false)];
    assert_eq!(calls.map(|(pool, dry_run)| turns.next(&config, pool, dry_run)), [0, 0, 1, 0, 1]);
}

#[test]
fn validation_refuses_only_a_change_to_broken_config() {
    let map =
        |text| json!({"metadata": {"name": "p", "labels": {"zonespread.dev/config": "pool"}}, "data": {"k": text}});
    let answer = |new: Value, old: Value| {
        let body = json!({"request": {"uid": "u", "object": new, "oldObject": old}}).to_string();
        serde_json::from_slice::<Value>(&validate(body.as_bytes()).unwrap()).unwrap()["response"].take()
    };
    let refusal = answer(map("\nmode: x"), map(""));
    assert_eq!(refusal["allowed"], false);
    assert!(refusal["status"]["message"].as_str().unwrap().contains("k, line 2, column 7: mode cannot be"));
    assert_eq!(answer(map("mode: off"), Value::Null)["allowed"], true);
    let warned = answer(map("strategy: rotate"), Value::Null);
    assert!(warned["allowed"] == true && warned["warnings"][0].as_str().unwrap().contains("needs zones"), "{warned}");
    assert_eq!(answer(map("mode: x"), map("mode: x"))["allowed"], true);
    assert_eq!(answer(json!({"data": {"k": "mode: x"}}), map("mode: x"))["allowed"], true);
}
