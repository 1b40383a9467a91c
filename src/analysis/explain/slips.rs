//! Mistakes in a manifest that the webhook cannot see, or must ignore in silence.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::{Explanation, Setting};
use crate::manifest::workload::PodTemplate;
use crate::model::labels::keys;
use crate::model::text::{Quoted, closest};
use crate::placement::{Decision, Outcome, PoolSource, Skip};

/// The keys that authors set, and those that zonespread writes.
const SETTINGS: [&str; 5] = [keys::ENABLED, keys::STRATEGY, keys::POOL, keys::GANG_SIZE, keys::GANG_REQUESTS];
const WRITTEN: [&str; 7] =
    [keys::GROUP, keys::DECISION, keys::AUDIT, keys::CONFIG, keys::PIN, keys::SLOT, keys::COHORT];

#[derive(Debug, Serialize)]
pub struct Slip {
    pub code: &'static str,
    pub message: String,
    pub help: String,
}

fn slip(code: &'static str, message: impl Into<String>, help: impl Into<String>) -> Slip {
    Slip { code, message: message.into(), help: help.into() }
}

fn has(metadata: &Value, part: &str, key: &str) -> bool {
    metadata[part].get(key).is_some()
}

fn mentions(metadata: &Value, key: &str) -> bool {
    has(metadata, "labels", key) || has(metadata, "annotations", key)
}

pub(super) fn find(
    kind: &str,
    object: &Value,
    template: &PodTemplate,
    decision: &Decision<'_>,
    setting: &Setting<'_>,
) -> Vec<Slip> {
    let (own, mut slips) = (&template.json["metadata"], Vec::new());
    let (path, job) = match (kind, &template.role) {
        (_, Some(role)) => (&*role.metadata_path, (&role.job_metadata, "role's Job")),
        ("Pod" | "AdmissionReview", _) => ("metadata", (&Value::Null, "")),
        ("CronJob", _) => {
            ("spec.jobTemplate.spec.template.metadata", (&object["spec"]["jobTemplate"]["metadata"], "jobTemplate"))
        }
        _ => ("spec.template.metadata", (&Value::Null, "")),
    };
    if path != "metadata" {
        for (outer, name) in [(&object["metadata"], kind), job] {
            slips.extend(SETTINGS.into_iter().filter(|key| mentions(outer, key) && !mentions(own, key)).map(|key| {
                let message = format!("{key} is on the {name}, and its pods do not inherit it");
                slip("not-on-template", message, format!("move it to {path}.annotations"))
            }));
        }
    }
    slips.extend(misplaced(own, "the pod", path));
    if let Some(namespace) = setting.namespaces.get(&template.namespace) {
        slips.extend(misplaced(&namespace["metadata"], &format!("the namespace {}", template.namespace), "metadata"));
    }
    slips.extend(template.unquoted.iter().map(|key| {
        let message = format!("the value of {key} is not a string, so the API server would refuse it");
        slip("unquoted", message, "put it in quotes")
    }));
    slips.extend(decision.warnings().map(|warning| {
        slip("webhook-warning", warning.to_string(), "the webhook sends this warning to whoever creates the pod")
    }));
    slips.extend(unknown_pool(decision, setting));
    if setting.unreached.contains(&template.namespace) {
        slips.push(slip(
            "namespace-excluded",
            format!(
                "the API server does not send pods in {} to the webhook, so none of this happens",
                template.namespace
            ),
            "use another namespace, or see the registration's namespaceSelector",
        ));
    }
    slips
}

/// Gives a slip to each unflagged pod whose gang has a flagged one.
pub fn note_partly_flagged_gangs(explained: &mut [Explanation]) {
    let part = |one: &Explanation| one.role.as_ref().map_or(one.name.clone(), |role| format!("the role {role}"));
    let is_flagged = |one: &&Explanation| matches!(one.outcome, Outcome::Patched | Outcome::Audited);
    let flagged: HashMap<_, _> =
        explained.iter().rev().filter(is_flagged).filter_map(|one| Some((one.gang?, part(one)))).collect();
    let is_unflagged =
        |outcome| matches!(outcome, Outcome::Skipped(Skip::NotFlagged | Skip::OutsideRollout | Skip::FlagOff));
    for one in explained.iter_mut().filter(|one| is_unflagged(one.outcome)) {
        if let Some(other) = one.gang.and_then(|run| flagged.get(&run)) {
            let message = format!("{other} is flagged and {} is not, so their gang is not kept together", part(one));
            let help = format!("put {} on every pod of the gang, or on its namespace", keys::ENABLED);
            one.slips.push(slip("partly-flagged", message, help));
        }
    }
}

/// Annotations written as labels, and keys that are nearly ours.
fn misplaced(metadata: &Value, owner: &str, path: &str) -> Vec<Slip> {
    let as_labels = [keys::ENABLED, keys::STRATEGY, keys::GANG_SIZE, keys::GANG_REQUESTS].into_iter();
    let as_labels =
        as_labels.filter(|key| has(metadata, "labels", key) && !has(metadata, "annotations", key)).map(|key| {
            let message = format!("{key} is a label on {owner}, and only an annotation counts");
            slip("written-as-label", message, format!("move it from {path}.labels to {path}.annotations"))
        });
    let all =
        ["labels", "annotations"].into_iter().filter_map(|part| metadata[part].as_object()).flat_map(|map| map.keys());
    let misspelt =
        all.filter(|key| !SETTINGS.contains(&key.as_str()) && !WRITTEN.contains(&key.as_str())).filter_map(|key| {
            let is_near =
                |meant: &&str| key.to_lowercase().starts_with("zonespread") || strsim::osa_distance(key, meant) <= 3;
            let meant = closest(key, SETTINGS).filter(is_near)?;
            Some(slip(
                "misspelt-key",
                format!("{} on {owner} means nothing to zonespread", Quoted(key)),
                format!("did you mean {meant}?"),
            ))
        });
    as_labels.chain(misspelt).collect()
}

/// A pool needs no ConfigMap, so only a name that was typed for us, and is nearly that of one, is suspect.
fn unknown_pool(decision: &Decision<'_>, setting: &Setting<'_>) -> Option<Slip> {
    let (choice, snapshot) = (decision.selection.pool?, &setting.facts.config.snapshot);
    let is_typed =
        matches!(choice.source, PoolSource::Label(keys::POOL) | PoolSource::Annotation | PoolSource::Namespace);
    let mut names: Vec<_> = snapshot.pools().map(|(name, _)| name).collect();
    names.sort_unstable();
    let meant =
        closest(choice.name, names).filter(|_| is_typed && !snapshot.names_pool(snapshot.resolve(choice.name)))?;
    Some(slip("unknown-pool", format!("the pool {} has no ConfigMap", choice.name), format!("did you mean {meant}?")))
}
