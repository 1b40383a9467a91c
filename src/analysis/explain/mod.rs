//! What the webhook would do to one workload's pods, step by step, and why.

mod at_gate;
mod gang;
mod slips;
mod steps;
mod this_pod;
mod zones;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::at_gate::AtGate;
pub use self::slips::{Slip, note_partly_flagged_gangs};
pub use self::steps::Step;
pub use self::this_pod::{Admitted, ThisPod};
use self::zones::ZoneRow;
use crate::admission::Summary;
use crate::analysis::replay::{self, Replay};
use crate::analysis::report::{Facts, PauseInForce};
use crate::config::Strategy;
use crate::manifest::workload::{self, PodTemplate, Role};
use crate::model::pod::Pod;
use crate::placement::{FlagSource, Outcome, Record, Submission};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Workload(#[from] workload::Error),
    #[error("the patch does not apply: {0}")]
    Patch(#[from] json_patch::PatchError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is no review of a pod's creation, so the webhook would answer it with no change")]
    NotPodCreate,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The part of an operator's object that this is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Only for a pod that exists. All that follows is about a new pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub this_pod: Option<ThisPod>,
    /// The pause that is in force for such pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<PauseInForce>,
    /// How many pods run at once.
    pub pods: u64,
    /// The same fields as the server logs. Null if the config was not read.
    pub decision: Value,
    pub verdict: String,
    pub steps: Vec<Step>,
    /// Only for a gated pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_gate: Option<AtGate>,
    /// Only with the cluster view.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<ZoneRow>,
    pub notes: Vec<String>,
    pub slips: Vec<Slip>,
    pub patch: json_patch::Patch,
    /// The pod after the patch.
    pub pod: Value,
    #[serde(skip)]
    pub before: Value,
    #[serde(skip)]
    pub outcome: Outcome,
    /// The note on the fields that were not taken into account.
    #[serde(skip)]
    pub unread: Option<String>,
    /// The run, if it is a gang.
    #[serde(skip)]
    pub gang: Option<u64>,
}

/// What an explanation depends on, besides the object.
pub struct Setting<'a> {
    pub facts: Facts<'a>,
    /// The Namespace objects that are at hand, by name.
    pub namespaces: &'a HashMap<String, Value>,
    /// The namespaces whose pods the API server does not send to the webhook.
    pub unreached: &'a BTreeSet<String>,
}

pub fn pods_of(kind: &str, object: &Value, namespace: &str) -> Result<Vec<PodTemplate>, Error> {
    let request = &object["request"];
    let creates_pod = request["operation"] == "CREATE"
        && request["kind"]["kind"] == "Pod"
        && request["subResource"].as_str().is_none_or(str::is_empty);
    if kind == "AdmissionReview" && !creates_pod {
        return Err(Error::NotPodCreate);
    }
    let templates = workload::expand(kind, object, namespace)?;
    if name_of(kind, object).is_none() {
        return Err(workload::Error::Missing("name").into());
    }
    Ok(templates)
}

fn name_of<'v>(kind: &str, object: &'v Value) -> Option<&'v str> {
    let metadata =
        if kind == "AdmissionReview" { &object["request"]["object"]["metadata"] } else { &object["metadata"] };
    ["name", "generateName"].into_iter().find_map(|field| metadata[field].as_str().filter(|name| !name.is_empty()))
}

/// Whether it is a pod that exists, and not one that would be created.
pub fn is_stored(kind: &str, template: &PodTemplate) -> bool {
    kind == "Pod" && template.json["metadata"]["creationTimestamp"].is_string()
}

pub fn explain(
    kind: &str,
    object: &Value,
    template: &PodTemplate,
    setting: &Setting<'_>,
) -> Result<Explanation, Error> {
    let (is_stored, facts) = (is_stored(kind, template), &setting.facts);
    let (config, namespace, given) = (facts.config, &*template.namespace, &template.pod);
    let mut sent = template.clone();
    if is_stored {
        replay::rewind(given, &mut sent.json)?;
    } else if kind != "AdmissionReview" {
        sent.select_nodes(config.namespace(namespace).selected_labels())?;
    }
    let before = sent.json;

    // From the JSON, since the patch depends on which parents that has.
    let written = Pod::deserialize(&before)?;
    let context = facts.context(namespace);
    let submission = Submission::new(&config.snapshot, &written, context);
    let replay = Replay {
        config,
        pod: submission.pod(),
        namespace,
        decision: submission.decide(&config.snapshot, facts.webhooks_view(), context),
    };
    let (decision, patch, mut pod) = (&replay.decision, replay.patch(), before.clone());
    json_patch::patch(&mut pod, &patch)?;
    let phase = template.json["status"]["phase"].as_str();
    let this_pod = is_stored.then(|| ThisPod::of(given, phase, &replay, facts));
    let pools = [replay.pool().name, replay.governing_pool()];
    let notes = history(given, &replay, this_pod.as_ref()).into_iter().chain(caveats(template, &replay));
    let explanation = Explanation {
        pause: config.snapshot.pause_for(pools, namespace, facts.now).map(Into::into),
        kind: kind.into(),
        namespace: template.namespace.clone(),
        name: name_of(kind, object).unwrap_or_default().into(),
        role: template.role.as_ref().map(|role| role.name.clone()),
        pods: template.count,
        decision: serde_json::to_value(Summary::of(&replay.config.snapshot, decision))?,
        verdict: match decision.outcome {
            Outcome::Patched => "patched".into(),
            Outcome::Audited => "only annotated, since the mode is audit".into(),
            Outcome::Skipped(why) => format!("unchanged, since {why}"),
        },
        steps: steps::of(&template.namespace, &replay, facts.now),
        zones: zones::of(&replay, facts),
        notes: gang::without_zone(&replay).into_iter().chain(notes).collect(),
        at_gate: if is_stored {
            AtGate::of(given, namespace, facts)
        } else {
            AtGate::of(&replay.patched(), namespace, facts)
        },
        slips: slips::find(kind, object, template, decision, setting),
        outcome: decision.outcome,
        unread: template.role.as_ref().and_then(Role::caveat),
        gang: decision.selection.workload.filter(|workload| workload.is_gang()).map(|workload| workload.run),
        patch,
        before,
        pod,
        this_pod,
    };
    Ok(if facts.has_config() { explanation } else { explanation.without_decision() })
}

impl Explanation {
    /// A decision by the defaults says nothing of what the real config would do.
    fn without_decision(self) -> Self {
        Self {
            decision: Value::Null,
            verdict: "not known without zonespread's config".into(),
            steps: Vec::new(),
            zones: Vec::new(),
            notes: Vec::new(),
            patch: json_patch::Patch::default(),
            pod: self.before.clone(),
            gang: None,
            ..self
        }
    }
}

/// What happened to a pod that has been through admission before.
fn history(given: &Pod<'_>, replay: &Replay<'_>, this_pod: Option<&ThisPod>) -> Option<String> {
    let shown = "The steps are for a new pod, as the author wrote it.";
    let Some(this_pod) = this_pod else {
        let note = "This pod has a record already, so what zonespread added is taken back first.";
        return Record::of(given).map(|_| note.into());
    };
    let Some(Record { workload, strategy, revision, .. }) = Record::of(given) else {
        let state = if this_pod.admitted == Admitted::Audited { "was audited" } else { "exists, and was not patched" };
        return Some(format!("This pod {state}. {shown}"));
    };
    let causes: Vec<_> = replay.outdates(given).iter().map(ToString::to_string).collect();
    let state = match &this_pod.waiting {
        _ if !causes.is_empty() => format!(" Its rules are out of date: {}.", causes.join(", ")),
        // "Up to date" would suggest that a new pod gets the same zone.
        Some(waiting) if waiting.zone.is_some() => String::new(),
        _ => " Its rules are up to date.".into(),
    };
    Some(format!(
        "This pod was patched as {workload} with the strategy {strategy}, under the config {revision}.{state} {shown}"
    ))
}

/// Where the real pods may come out otherwise.
fn caveats(template: &PodTemplate, Replay { decision, .. }: &Replay<'_>) -> Option<String> {
    let choice = decision.placement.as_ref().map(|placement| &placement.choice);
    let chose = choice.filter(|choice| choice.chosen.is_some()).map(|choice| choice.applied);
    let percent = decision.selection.pool.and_then(|pool| pool.rules).map_or(0, |pool| pool.rollout_percent);
    let by_rollout = decision.selection.flag == Some(FlagSource::Rollout) && (1..100).contains(&percent);
    let is_hashed = chose == Some(Strategy::Colocate) && decision.capacity().is_none();
    let mut parts = Vec::new();
    if chose == Some(Strategy::Rotate) {
        parts.push("Each pod gets the next zone in turn. This is the first.");
    }
    if choice.and_then(|choice| choice.chosen.as_ref()).is_some_and(|chosen| chosen.basis.is_by_load()) {
        parts.push(
            "This is the first pod, in the cluster as it is now. Each pod adds to its zone's load, and ties are broken at random.",
        );
    }
    let runs_by_uid = decision
        .selection
        .workload
        .is_some_and(|workload| workload.run_labels().iter().any(|key| key.ends_with("uid")));
    if template.has_made_up_uid && runs_by_uid && (by_rollout || is_hashed) {
        parts.push("A run's home zone and its place in a rollout follow from its uid, which is made up here.");
    }
    if template.role.as_ref().is_some_and(|role| role.has_made_up_run) && (by_rollout || is_hashed) {
        parts.push("A run's home zone and its place in a rollout follow from its name, which is made up here.");
    }
    let unread = template.role.as_ref().and_then(Role::caveat);
    parts.extend(unread.as_deref());
    (!parts.is_empty()).then(|| parts.join(" "))
}
