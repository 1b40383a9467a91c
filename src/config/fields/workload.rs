//! The entries of `workloads`.

use serde_json::json;

use crate::config::format::{
    DOMAIN, Format, NAME, boolean, checked_record, entries, label_key, label_value, list, name, pattern, table, text,
    unique,
};
use crate::manifest::diagnostic::Diagnostic;
use crate::model::labels::{keys, syntax};

table! {
    /// In `labels` and `annotations`, `None` matches any value. The core API group's name is empty.
    #[derive(Clone, Debug)]
    pub struct WorkloadRule {
        /// Its name in records, logs and metrics.
        "name" => name: String = name("workload").required("my-framework");
        /// The Kind.group of an owner, such as Job.batch.
        "owner" => owner: Option<(String, String)> = owner().optional();
        /// Labels that the pod must have; "*" is any value.
        "labels" => labels: Vec<(String, Option<String>)> = entries(authors_label(), label_or_any()).or_default();
        /// Annotations that the pod must have; "*" is any value.
        "annotations" => annotations: Vec<(String, Option<String>)> =
            entries(authors_annotation(), annotation_or_any()).or_default();
        /// The labels whose values name one run.
        "runLabels" => run_labels: Vec<String> = list(authors_label()).map(unique).or_default();
        /// The annotations whose values name one run, together with runLabels.
        "runAnnotations" => run_annotations: Vec<String> = list(authors_annotation()).map(unique).or_default();
        /// Whether a run's pods belong together.
        "gang" => gang: bool = boolean().or(false);
    }
}

impl WorkloadRule {
    /// What the owner's group would be, if its first part is an API version as it seems. It need not be:
    /// `v2.edp.epam.com` is a group.
    pub fn group_without_version(&self) -> Option<&str> {
        without_version(&self.owner.as_ref()?.1)
    }
}

/// The kinds of the core group, which has no name, that can sensibly own a pod.
const CORE_OWNERS: &[&str] = &[
    "Pod",
    "ReplicationController",
    "Node",
    "ConfigMap",
    "Secret",
    "Service",
    "PersistentVolumeClaim",
    "PodTemplate",
    "Namespace",
    "ServiceAccount",
];

pub fn rule() -> Format<WorkloadRule> {
    checked_record(|reader, fields, rule: WorkloadRule| {
        let is_empty = |name| fields.get(name).is_none_or(|node| node.entries().is_empty());
        if fields.get("owner").is_none() && is_empty("labels") && is_empty("annotations") {
            let fault = Diagnostic::new(fields.at, "this rule would match every pod");
            reader.note(fault.help("give it an `owner`, `labels` or `annotations`"));
        }
        Some(rule)
    })
}

fn label_or_any() -> Format<Option<String>> {
    or_any(label_value()).with_schema(pattern(&format!(r"\*|({NAME})?")))
}

fn annotation_or_any() -> Format<Option<String>> {
    or_any(text()).with_schema(json!({"type": ["string", "number", "boolean"]}))
}

fn or_any(value: Format<String>) -> Format<Option<String>> {
    Format::new(value.schema.clone(), move |reader, name, node| match node.text() {
        Some("*") => Some(None),
        _ => value.read(reader, name, node).map(Some),
    })
}

fn authors_label() -> Format<String> {
    authors_key("label", "a label", [keys::POOL, keys::GROUP])
}

fn authors_annotation() -> Format<String> {
    authors_key("annotation", "an annotation", [keys::DECISION, keys::AUDIT])
}

/// What zonespread writes cannot tell a workload or a run: the answer would change on a second pass.
fn authors_key(noun: &'static str, one: &'static str, ours: [&'static str; 2]) -> Format<String> {
    label_key().and_then(move |reader, node, key| {
        if !ours.contains(&&*key) {
            return Some(key);
        }
        let help = format!("use {one} that the author sets");
        reader.fail(node, format!("zonespread writes the {noun} {key} itself"), help)
    })
}

fn owner() -> Format<(String, String)> {
    text().with_schema(pattern(&format!(r"[A-Z][A-Za-z0-9]*(\.{DOMAIN})?"))).and_then(|reader, node, text| {
        let (kind, group) = text.split_once('.').unwrap_or((&text, ""));
        let is_kind =
            kind.starts_with(|c: char| c.is_ascii_uppercase()) && kind.bytes().all(|b| b.is_ascii_alphanumeric());
        // `Job` and `Job.v1.batch` look right, and would match nothing.
        let has_version = without_version(group).is_some_and(|rest| !rest.contains('.') || rest.ends_with(".k8s.io"));
        let is_group =
            if group.is_empty() { CORE_OWNERS.contains(&kind) } else { syntax::is_dns_name(group) && !has_version };
        if is_kind && is_group {
            return Some((kind.into(), group.into()));
        }
        let help = "write it like Job.batch, with no version";
        reader.fail(node, format!("{} is not a Kind.group", node.describe()), help)
    })
}

/// What follows a first part such as `v1` or `v2beta1`.
fn without_version(group: &str) -> Option<&str> {
    let (first, rest) = group.split_once('.').unwrap_or((group, ""));
    let number = first.strip_prefix('v').filter(|number| number.starts_with(|c: char| c.is_ascii_digit()))?;
    matches!(number.trim_matches(|c: char| c.is_ascii_digit()), "" | "alpha" | "beta").then_some(rest)
}
