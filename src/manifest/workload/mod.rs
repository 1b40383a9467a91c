//! From a manifest to the pods that its controller or operator would create.

mod controller;
mod error;
mod kinds;
mod operator;
mod path;
mod quote;
mod spark;
#[cfg(test)]
mod tests;

use bounded_static::IntoBoundedStatic;
use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use self::controller::{Pods, count, job_pod, owned_pod, text};
pub use self::error::Error;
pub use self::kinds::operator_kinds;
use self::operator::Owner;
pub use self::operator::Role;
use crate::manifest::objects;
use crate::model::pod::{OwnedPod, Pod};

#[derive(Clone, Debug)]
pub struct PodTemplate {
    pub json: Value,
    pub pod: OwnedPod,
    pub namespace: String,
    /// How many run at once.
    pub count: u64,
    /// The owner does not exist yet, so its uid is a stand-in, which follows from its name.
    pub has_made_up_uid: bool,
    /// Labels and annotations whose values were not strings. They are here, but the API server would refuse them.
    pub unquoted: Vec<String>,
    /// Only an operator's kinds have roles.
    pub role: Option<Role>,
}

impl PodTemplate {
    /// Adds a namespace's node selector, as the API server does before it calls a webhook.
    pub fn select_nodes<'a>(&mut self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> Result<(), Error> {
        let labels = serde_json::Map::from_iter(labels.map(|(key, value)| (key.into(), value.into())));
        if !labels.is_empty() {
            json_patch::merge(&mut self.json, &json!({"spec": {"nodeSelector": labels}}));
            self.pod = objects::parse::<Pod<'_>>(&self.json.to_string())?.into_static();
        }
        Ok(())
    }
}

/// The pod of a Pod, Job, CronJob, Deployment, ReplicaSet, StatefulSet, DaemonSet or AdmissionReview, or one pod for
/// each role of a kind in `kinds.yaml`.
///
/// `namespace` is for an object that names none.
pub fn expand(kind: &str, object: &Value, namespace: &str) -> Result<Vec<PodTemplate>, Error> {
    expand_nth(kind, object, namespace, 0)
}

/// For one of several manifests. The API server makes a new object of each that has no name, even if they have one
/// `generateName`. So each `serial` gives such an object another uid, and its pods another run.
pub fn expand_nth(kind: &str, object: &Value, namespace: &str, serial: u64) -> Result<Vec<PodTemplate>, Error> {
    let metadata = &object["metadata"];
    let namespace =
        [&metadata["namespace"], &object["request"]["namespace"]].into_iter().find_map(text).unwrap_or(namespace);
    let name = text(&metadata["name"]).or(text(&metadata["generateName"])).unwrap_or("unnamed");
    let own_uid = text(&metadata["uid"]).filter(|_| kind != "CronJob");
    let serial = if text(&metadata["name"]).is_some() { 0 } else { serial };
    let uid = own_uid.map_or_else(|| made_up_uid(kind, namespace, name, serial), Into::into);
    let group = text(&object["apiVersion"]).map(|version| version.split_once('/').map_or("", |(group, _)| group));
    let is_pod = matches!(kind, "Pod" | "AdmissionReview");

    let finish = |(mut pod, count): Pods, role| {
        if let Some(missing) = ["metadata", "spec"].into_iter().find(|part| !pod[part].is_object()) {
            return Err(Error::Missing(if kind == "AdmissionReview" { "pod in request.object" } else { missing }));
        }
        if !is_pod {
            json_patch::merge(&mut pod, &json!({"metadata": {"namespace": namespace}}));
        }
        Ok(PodTemplate {
            unquoted: quote::quote(&mut pod),
            pod: objects::parse::<Pod<'_>>(&pod.to_string())?.into_static(),
            json: pod,
            namespace: namespace.into(),
            count,
            has_made_up_uid: !is_pod && own_uid.is_none(),
            role,
        })
    };
    let spec = &object["spec"];
    let replicated = |owner| {
        let pod = owned_pod(&spec["template"], "apps/v1", owner, name, &uid)?;
        Ok::<_, Error>((pod, count(spec, "replicas")?.unwrap_or(1)))
    };
    let pods = match (kind, group) {
        ("Pod", None | Some("")) => (object.clone(), 1),
        ("AdmissionReview", _) => (object["request"]["object"].clone(), 1),
        ("Job", None | Some("batch")) => job_pod(spec, name, &uid)?,
        ("CronJob", None | Some("batch")) => job_pod(&spec["jobTemplate"]["spec"], &format!("{name}-0"), &uid)?,
        ("Deployment", None | Some("apps")) => replicated("ReplicaSet")?,
        ("ReplicaSet" | "StatefulSet" | "DaemonSet", None | Some("apps")) => replicated(kind)?,
        _ => {
            let roles = operator::roles(kind, group, &Owner { object, name, namespace, uid: &uid })?;
            return roles.into_iter().map(|(pods, role)| finish(pods, Some(role))).collect();
        }
    };
    Ok(vec![finish(pods, None)?])
}

fn made_up_uid(kind: &str, namespace: &str, name: &str, serial: u64) -> String {
    let digest = xxh64(format!("{kind}/{namespace}/{name}").as_bytes(), serial);
    format!("00000000-0000-0000-0000-{:012x}", digest >> 16)
}
