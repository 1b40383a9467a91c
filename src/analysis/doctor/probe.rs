//! The dry run: pods that draw a visible answer from the webhook, and what its answers prove.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use serde::Deserialize;
use serde_json::{Value, json};

use super::view::ViewState;
use super::{Check, Code, Subject};
use crate::analysis::replay::replay;
use crate::config::Config;
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::placement::{Note, Outcome, Record, Skip};
use crate::view::Blindness;

pub const DRY_RUN: Subject<'_> = Subject("dry run");
/// The probe's name; a pool that has no ConfigMap; and a value that is no flag.
pub const MARK: &str = "zonespread-doctor";

pub struct Probe {
    /// One where a flagged pod is patched or audited, if there is such a pool.
    pub pool: String,
    /// What the config says should become of that pod.
    expected: Outcome,
    /// A replica with the view can find less to add than the config suggests, as where only one zone has nodes.
    has_view: bool,
}

/// What came back from the API server.
#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    /// The pod was patched or audited, under this config revision.
    Marked(String),
    Warned,
    /// The pod came back unchanged, for a cause outside the config that this warning gives.
    Excused(String),
    Silence,
    /// The call to the webhook failed, under `failurePolicy: Fail`.
    CallFailed(String),
    /// The pod was refused, and the same pod was accepted once it opted out.
    PatchRefused {
        pool: String,
        cause: String,
    },
    /// Something else refused the pod.
    Refused(String),
}

impl Answer {
    /// `None` if nothing shows that the webhook saw the pod.
    pub fn of(pod: &Value, warnings: &[String]) -> Option<Self> {
        let line =
            [keys::DECISION, keys::AUDIT].into_iter().find_map(|key| pod["metadata"]["annotations"][key].as_str());
        let revision = line.map(|line| line.split(' ').find_map(|word| word.strip_prefix("rev=")).unwrap_or_default());
        (revision.map(|revision| Self::Marked(revision.into())))
            .or_else(|| warning_of(Note::TolerationForbidden(""), warnings).map(Self::Excused))
    }
}

/// A pod whose dry run shows the state of the view, even if the webhook has nothing to add to it.
///
/// The webhook warns of an unknown strategy only after it has consulted the view, and in the same answer it warns if the
/// view is blind. Only a pod with a claim needs the view of volumes.
pub fn view_pod(pool: &str, has_claim: bool) -> Value {
    let mut pod = pod(pool, "true");
    pod["metadata"]["annotations"][keys::STRATEGY] = MARK.into();
    if has_claim {
        pod["spec"]["volumes"] = json!([{"name": "probe", "persistentVolumeClaim": {"claimName": MARK}}]);
    }
    pod
}

/// What the dry run of a [`view_pod`] shows. `None` if no replica with a view has answered.
pub fn view_state(pod: &Value, warnings: &[String]) -> Option<ViewState> {
    if let Some(why) = Blindness::ALL.into_iter().rfind(|why| warning_of((*why).into(), warnings).is_some()) {
        return Some(ViewState::Blind(why));
    }
    warning_of(Note::UnknownStrategy(MARK), warnings)?;
    // Only a replica that has a view gives an admission an id. An old one may still run during a rollout.
    let record = Record::of(&Pod::deserialize(pod).ok()?);
    let has_view = record.is_none_or(|record| record.stamp.is_some_and(|stamp| stamp.admission.is_some()));
    has_view.then_some(ViewState::Current)
}

/// The note's sentence, whatever name it ends in.
fn warning_of(note: Note<'_>, warnings: &[String]) -> Option<String> {
    let sentence = note.to_string();
    warnings.iter().find(|warning| warning.contains(sentence.trim_end_matches('"').trim_end())).cloned()
}

/// Meets the restricted Pod Security standard, and quotas that ask for requests and limits.
///
/// A flag that is neither yes nor no draws a warning even where there is nothing to add.
pub fn pod(pool: &str, flag: &str) -> Value {
    let resources = json!({"cpu": "100m", "memory": "64Mi"});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"generateName": format!("{MARK}-"), "labels": {keys::POOL: pool}, "annotations": {keys::ENABLED: flag}},
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65_535, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "probe", "image": "registry.k8s.io/pause:3.10",
                "resources": {"requests": resources, "limits": resources},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

impl Probe {
    pub fn new(config: &Config, namespace: &str, has_view: bool, now: Timestamp) -> Self {
        let mut pools: Vec<_> =
            config.snapshot.pools().filter(|(_, pool)| pool.admits(MARK)).map(|(name, _)| name).collect();
        pools.sort_unstable();
        let outcome = |pool: &str| {
            let json = pod(pool, "true");
            let outcome = Pod::deserialize(&json).map(|pod| replay(config, &pod, namespace, now).decision.outcome);
            outcome.unwrap_or(Outcome::Skipped(Skip::UnreadablePod))
        };
        let rank = |(_, outcome): &(&str, Outcome)| match outcome {
            Outcome::Patched => 0,
            Outcome::Audited => 1,
            Outcome::Skipped(Skip::NothingToAdd) => 2,
            Outcome::Skipped(_) => 3,
        };
        let best = pools.into_iter().map(|pool| (pool, outcome(pool))).chain([(MARK, outcome(MARK))]).min_by_key(rank);
        let (pool, expected) = best.unwrap_or((MARK, Outcome::Patched));
        Self { pool: pool.into(), expected, has_view }
    }

    /// Whether the webhook answers as the config says. Right after a change it may not do so yet.
    pub fn agrees(&self, answer: &Answer, config: &Config) -> bool {
        // A replica may hold an earlier version of a rejected ConfigMap, which cannot be seen from here.
        !config.snapshot.problems.is_empty()
            || match answer {
                Answer::Marked(revision) => *revision == config.snapshot.revision,
                Answer::Warned => {
                    self.has_view || matches!(self.expected, Outcome::Skipped(Skip::NothingToAdd | Skip::Paused))
                }
                _ => true,
            }
    }

    /// `config` is `None` where the cluster's could not be read.
    pub fn judge(&self, answer: &Answer, namespace: &str, hook: &MutatingWebhook, config: Option<&Config>) -> Check {
        let unproven =
            |why: String, help: &str| DRY_RUN.warning(Code::Unproven, format!("it proves nothing: {why}"), help);
        let is_narrowed = hook.match_conditions.as_ref().is_some_and(|all| !all.is_empty())
            || hook.object_selector.as_ref().is_some_and(|selector| *selector != Default::default());
        let unreachable = "fix the errors above. If there are none, check that firewalls and NetworkPolicies let the \
                           control plane reach the replicas' port, or set the chart's hostNetwork";
        match (answer, self.expected) {
            (answer, _) if config.is_some_and(|config| !self.agrees(answer, config)) => DRY_RUN.warning(
                Code::StaleConfig,
                "the webhook answers, but it uses another config than the one in the cluster",
                "see in its logs whether its watch fails, or whether it runs with --config or another --namespace",
            ),
            (Answer::Marked(_), Outcome::Audited) => DRY_RUN.ok(format!("a pod in {namespace} came back audited")),
            (Answer::Marked(_), _) => DRY_RUN.ok(format!("a pod in {namespace} came back patched")),
            (Answer::Warned, _) => DRY_RUN.ok(format!("the webhook answered for a pod in {namespace}, with nothing to add")),
            (Answer::Excused(why), _) => DRY_RUN.ok(format!("the webhook answered for a pod in {namespace}, and {why}")),
            (Answer::CallFailed(cause), _) => DRY_RUN.error(Code::CallFailed, format!("pods are refused: {cause}"), unreachable),
            (Answer::PatchRefused { pool, cause }, _) => DRY_RUN.error(
                Code::PatchRefused,
                format!("a pod of the pool {pool} is refused in {namespace} once it is patched, and not before: {cause}"),
                "let the cluster's policy allow the pool's tolerations and rules, or take them out of the pool",
            ),
            (Answer::Refused(cause), _) => unproven(
                format!("the pod was refused in {namespace}, patched or not: {cause}"),
                "name a namespace where you may create a plain pod, with -n",
            ),
            (Answer::Silence, Outcome::Skipped(Skip::Paused)) => {
                DRY_RUN.unknown("a pause stops all changes, so a dry run cannot show whether the webhook works")
            }
            (Answer::Silence, Outcome::Skipped(why)) if why != Skip::NothingToAdd => unproven(
                format!("{why}, so a webhook that works looks the same as one that is down"),
                "run this again with a valid config and `mode: audit`, which moves no pod",
            ),
            (Answer::Silence, _) if config.is_none() => unproven(
                "the pod came back unchanged, and without the config nobody can tell whether it should have".into(),
                "run this as someone who may list the ConfigMaps in the webhook's namespace",
            ),
            (Answer::Silence, _) if is_narrowed => unproven(
                "the pod came back unchanged, but the registration's matchConditions or objectSelector may leave it out".into(),
                &format!("let pods whose generateName is {MARK}- through, or look for missed pods with `zonespread report`"),
            ),
            (Answer::Silence, _) => DRY_RUN.error(
                Code::NotPatched,
                format!("a flagged pod in {namespace} came back unchanged, so pods are going through without zonespread"),
                unreachable,
            ),
        }
    }
}
