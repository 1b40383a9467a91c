//! The decision, step by step. The four promises have property tests of their own.

mod copies;
mod cost;
mod gangs;
mod guests;
mod harm;
mod homes;
mod load;
mod pins;
mod record;
mod selection;
mod view;
mod weights;
mod zones;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Context, Decision, Submission};
use crate::config::{Namespace, Snapshot, Store};
use crate::model::labels::keys::ZONE;
use crate::model::pod::Pod;
use crate::testing::{job_pod, source};
use crate::view::View;

const ABC: &str = "nodeAffinity: {topology.kubernetes.io/zone: [a, b, c]}";
const SOFT: &str = "spread over zone (maxSkew 1, ScheduleAnyway)";
const NO_SPREAD: (&str, &str) = ("system", "spread: []");
const NOW: Timestamp = Timestamp::constant(1_893_456_000, 0);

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
    in_context(config, pod, Context::new("team", namespace, NOW), look)
}

fn in_context<T>(
    config: &Snapshot,
    pod: &Value,
    context: Context<'_>,
    look: impl FnOnce(&Decision<'_>, &Pod<'_>) -> T,
) -> T {
    in_view(config, None, pod, context, look)
}

fn in_view<T>(
    config: &Snapshot,
    view: Option<&View>,
    pod: &Value,
    context: Context<'_>,
    look: impl FnOnce(&Decision<'_>, &Pod<'_>) -> T,
) -> T {
    let text = pod.to_string();
    let pod = serde_json::from_str(&text).unwrap();
    let submission = Submission::new(config, &pod, context);
    look(&submission.decide(config, view, context), submission.pod())
}

fn admit(config: &Snapshot, pod: &Value) -> Value {
    admit_in(config, pod, Context::new("team", &Namespace::PLAIN, NOW))
}

fn admit_in(config: &Snapshot, pod: &Value, context: Context<'_>) -> Value {
    let mut after = pod.clone();
    json_patch::patch(&mut after, &in_context(config, pod, context, |decision, pod| decision.patch(pod))).unwrap();
    after
}

/// What the pod gains, with the zone key shortened, and then the notes' codes.
fn words(decision: &Decision<'_>, _: &Pod<'_>) -> String {
    let notes = decision.notes.iter().map(|note| format!("[{}]", <&str>::from(note)));
    let all: Vec<_> = decision.change.additions.describe().into_iter().chain(notes).collect();
    let shortened =
        [(ZONE, "zone"), (" among zonespread.dev/group=batch", ""), (" among zonespread.dev/group=unpooled", "")];
    shortened.iter().fold(all.join("; "), |text, (long, short)| text.replace(long, short))
}

/// The [`words`] for a Job's pod with this spec.
fn gains(entries: &[(&str, &str)], spec: Value) -> String {
    with_decision(&config(entries), &job_pod(json!({"spec": spec})), &Namespace::PLAIN, words)
}

fn with(mut base: Value, changes: Value) -> Value {
    json_patch::merge(&mut base, &changes);
    base
}

fn claim() -> Value {
    json!({"volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]})
}

fn gated(names: &[&str]) -> Value {
    json!({"schedulingGates": Value::from_iter(names.iter().map(|name| json!({"name": name})))})
}

fn requesting(resource: &str, amount: &str) -> Value {
    json!({"containers": [{"resources": {"requests": {resource: amount}}}]})
}

/// A spec with preferred terms of one rule each.
fn preferring(terms: &[(u8, Value)]) -> Value {
    let terms =
        terms.iter().map(|(weight, rule)| json!({"weight": weight, "preference": {"matchExpressions": [rule]}}));
    json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": Value::from_iter(terms)}}})
}

/// A spec with these required terms, each a list of rules.
fn requiring(terms: &[&[Value]]) -> Value {
    let terms: Vec<_> = terms.iter().map(|rules| json!({"matchExpressions": rules})).collect();
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
}

fn rule(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}
