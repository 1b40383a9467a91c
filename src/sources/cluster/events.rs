//! Events on ConfigMaps that are not in force as written, and on sick and stalled zones, for `kubectl describe`.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Api;
use kube::api::PostParams;
use tracing::warn;
use xxhash_rust::xxh64::xxh64;

use super::call;
use crate::config::{Problem, ProblemKind, Snapshot};
use crate::health::{Verdict, cordons};
use crate::live::clock;
use crate::model::text::clip;
use crate::view::Ledger;

pub async fn report(api: Api<Event>, namespace: String, problems: Vec<Problem>) {
    for problem in problems {
        let (source, message) = (&problem.source, problem.to_string());
        let reason = match problem.kind {
            ProblemKind::Rejected { .. } => "ConfigRejected",
            ProblemKind::Shadowed { .. } => "ConfigShadowed",
        };
        let digest = xxh64(message.as_bytes(), xxh64(source.id.as_bytes(), 0));
        let about = ObjectReference { uid: Some(source.id.clone()), ..config_map(&namespace, source.name.clone()) };
        create(api.clone(), event(digest, about, reason, &message)).await;
    }
}

/// On the system ConfigMap, whose `autoCordon` it is, or else on the cordon that `enforce` would write.
pub fn sick_zone(namespace: &str, config: &Snapshot, verdict: &Verdict, now: Timestamp) -> Event {
    let what = format!("the zone {} is sick, by {}", verdict.zone, <&str>::from(verdict.signal));
    // Replicas notice within seconds of each other, and mostly in the same ten minutes.
    let digest = xxh64(what.as_bytes(), now.as_second() as u64 / 600);
    let name = config.system_source.clone().unwrap_or_else(|| cordons::name_of(&verdict.zone));
    event(digest, config_map(namespace, name), "ZoneSick", &format!("{what}: {}", verdict.evidence))
}

/// On the Lease that holds the stall.
pub fn stalled_zone(namespace: &str, zone: &str, now: Timestamp) -> Event {
    let message =
        format!("the zone {zone} is stalled: pods that were sent there got no node, so similar pods go elsewhere");
    let (api_version, kind) = (Some("coordination.k8s.io/v1".into()), Some("Lease".into()));
    let about = ObjectReference { api_version, kind, ..config_map(namespace, Ledger::LEASE_NAME.into()) };
    event(xxh64(message.as_bytes(), now.as_second() as u64), about, "ZoneStalled", &message)
}

pub async fn create(api: Api<Event>, event: Event) {
    match call(api.create(&PostParams::default(), &event)).await {
        Err(error) if error.code() != Some(409) => warn!(%error, "cannot create an Event"),
        _ => {}
    }
}

fn config_map(namespace: &str, name: String) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("ConfigMap".into()),
        namespace: Some(namespace.into()),
        name: Some(name),
        ..ObjectReference::default()
    }
}

/// Named by a digest of its content, so that of all the replicas that see a thing only one reports it.
fn event(digest: u64, involved_object: ObjectReference, reason: &str, message: &str) -> Event {
    let now = Some(Time(clock::now()));
    Event {
        metadata: ObjectMeta { name: Some(format!("zonespread.{digest:016x}")), ..ObjectMeta::default() },
        involved_object,
        type_: Some("Warning".into()),
        reason: Some(reason.into()),
        message: Some(clip(message, 1024).into()),
        source: Some(EventSource { component: Some("zonespread".into()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    }
}
