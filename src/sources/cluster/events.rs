//! Events on ConfigMaps that are not in force as written, for `kubectl describe`.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Api;
use kube::api::PostParams;
use tracing::warn;
use xxhash_rust::xxh64::xxh64;

use super::call;
use crate::config::{Problem, ProblemKind};
use crate::model::text::clip;

pub async fn report(api: Api<Event>, namespace: String, problems: Vec<Problem>) {
    for problem in problems {
        match call(api.create(&PostParams::default(), &event(&namespace, &problem))).await {
            Err(error) if error.code() != Some(409) => warn!(%error, "cannot create an Event"),
            _ => {}
        }
    }
}

/// Named by its content, so that of all the replicas that see a problem only one reports it.
fn event(namespace: &str, problem: &Problem) -> Event {
    let (source, message, now) = (&problem.source, problem.to_string(), Some(Time(Timestamp::now())));
    let digest = xxh64(message.as_bytes(), xxh64(source.id.as_bytes(), 0));
    let reason = match problem.kind {
        ProblemKind::Rejected { .. } => "ConfigRejected",
        ProblemKind::Shadowed { .. } => "ConfigShadowed",
    };
    Event {
        metadata: ObjectMeta { name: Some(format!("zonespread.{digest:016x}")), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("ConfigMap".into()),
            namespace: Some(namespace.into()),
            name: Some(source.name.clone()),
            uid: Some(source.id.clone()),
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(reason.into()),
        message: Some(clip(&message, 1024).into()),
        source: Some(EventSource { component: Some("zonespread".into()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    }
}
