//! The decision, step by step. The four promises have property tests of their own.

mod record;
mod selection;
mod zones;

use serde_json::{Value, json};

use super::{Context, Decision, Submission};
use crate::config::{Namespace, Snapshot, Store};
use crate::model::labels::keys::ZONE;
use crate::model::pod::Pod;
use crate::testing::{job_pod, source};

const ABC: &str = "nodeAffinity: {topology.kubernetes.io/zone: [a, b, c]}";

/// Entries of kind and text. The pool is `batch`.
fn config(entries: &[(&str, &str)]) -> Snapshot {
    let name = |index, kind| if kind == "pool" { "batch".into() } else { format!("{kind}-{index}") };
    let sources = entries.iter().enumerate().map(|(index, (kind, text))| source(kind, &name(index, *kind), text));
    let snapshot = Store::from_iter(sources).compile();
    assert_eq!(snapshot.problems, []);
    snapshot
}

fn with_decision<T>(
    config: &Snapshot,
    pod: &Value,
    namespace: &Namespace,
    look: impl FnOnce(&Decision<'_>, &Pod<'_>) -> T,
) -> T {
    let text = pod.to_string();
    let pod = serde_json::from_str(&text).unwrap();
    let now = "2030-01-01T00:00:00Z".parse().unwrap();
    let context = Context::new("team", namespace, now);
    let submission = Submission::new(config, &pod, context);
    look(&submission.decide(config, context), submission.pod())
}

fn admit(config: &Snapshot, pod: &Value) -> Value {
    let mut after = pod.clone();
    let patch = with_decision(config, pod, &Namespace::PLAIN, |decision, pod| decision.patch(pod));
    json_patch::patch(&mut after, &patch).unwrap();
    after
}

/// What a Job's pod with this spec gains, in words and with the zone key shortened, and then the notes' codes.
fn gains(entries: &[(&str, &str)], spec: Value) -> String {
    with_decision(&config(entries), &job_pod(json!({"spec": spec})), &Namespace::PLAIN, |decision, _| {
        let notes = decision.notes.iter().map(|note| format!("[{}]", <&str>::from(note)));
        let all: Vec<_> = decision.additions.describe().into_iter().chain(notes).collect();
        all.join("; ").replace(ZONE, "zone").replace(" among zonespread.dev/group=batch", "")
    })
}

/// A spec with these required terms, each a list of rules.
fn requiring(terms: &[&[Value]]) -> Value {
    let terms: Vec<_> = terms.iter().map(|rules| json!({"matchExpressions": rules})).collect();
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
}

fn rule(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}
