//! From a manifest to the pod that its controller would create.

use bounded_static::IntoBoundedStatic;
use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use crate::manifest::objects::{self, into_text};
use crate::model::pod::{OwnedPod, Pod};

const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("zonespread cannot tell which pods this kind makes")]
    UnknownKind,
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("{0} is not a whole number")]
    Count(&'static str),
    #[error("its pod is malformed: {0}")]
    Malformed(#[from] objects::Malformed),
    #[error("its pod is malformed: labels and annotations must be maps")]
    NotMaps,
}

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
}

/// The pod of a Pod, Job, CronJob, Deployment, ReplicaSet, StatefulSet, DaemonSet or AdmissionReview.
///
/// `namespace` is for an object that names none.
pub fn expand(kind: &str, object: &Value, namespace: &str) -> Result<PodTemplate, Error> {
    let given = [&object["metadata"]["namespace"], &object["request"]["namespace"]];
    let namespace = given.into_iter().find_map(text).unwrap_or(namespace);
    let name = text(&object["metadata"]["name"]).or(text(&object["metadata"]["generateName"])).unwrap_or("unnamed");
    let own_uid = text(&object["metadata"]["uid"]).filter(|_| kind != "CronJob");
    let uid = own_uid.map_or_else(|| made_up_uid(kind, namespace, name), Into::into);
    let group = text(&object["apiVersion"]).map(|version| version.split_once('/').map_or("", |(group, _)| group));
    let spec = &object["spec"];
    let replicas = || Ok::<_, Error>(count(spec, "replicas")?.unwrap_or(1));

    let (mut pod, count) = match (kind, group) {
        ("Pod", None | Some("")) => (object.clone(), 1),
        ("AdmissionReview", _) => (object["request"]["object"].clone(), 1),
        ("Job", None | Some("batch")) => job_pod(spec, name, &uid)?,
        ("CronJob", None | Some("batch")) => job_pod(&spec["jobTemplate"]["spec"], &format!("{name}-0"), &uid)?,
        ("Deployment", None | Some("apps")) => (owned_pod(spec, "apps/v1", "ReplicaSet", name, &uid)?, replicas()?),
        ("ReplicaSet" | "StatefulSet" | "DaemonSet", None | Some("apps")) => {
            (owned_pod(spec, "apps/v1", kind, name, &uid)?, replicas()?)
        }
        _ => return Err(Error::UnknownKind),
    };
    if let Some(missing) = ["metadata", "spec"].into_iter().find(|part| !pod[part].is_object()) {
        return Err(Error::Missing(if kind == "AdmissionReview" { "pod in request.object" } else { missing }));
    }
    let is_pod = matches!(kind, "Pod" | "AdmissionReview");
    if !is_pod {
        json_patch::merge(&mut pod, &json!({"metadata": {"namespace": namespace}}));
    }
    let unquoted = quote(&mut pod);
    let (parsed, json) = (objects::parse::<Pod<'_>>(&pod.to_string())?.into_static(), pod);
    Ok(PodTemplate {
        json,
        pod: parsed,
        namespace: namespace.into(),
        count,
        has_made_up_uid: !is_pod && own_uid.is_none(),
        unquoted,
    })
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn count(spec: &Value, field: &'static str) -> Result<Option<u64>, Error> {
    let given = Some(&spec[field]).filter(|value| !value.is_null());
    let number = |value: &Value| into_text(value.clone()).trim_end_matches(".0").parse::<u32>().ok();
    given.map(|value| number(value).map(u64::from).ok_or(Error::Count(field))).transpose()
}

fn made_up_uid(kind: &str, namespace: &str, name: &str) -> String {
    let digest = xxh64(format!("{kind}/{namespace}/{name}").as_bytes(), 0);
    format!("00000000-0000-0000-0000-{:012x}", digest >> 16)
}

/// Controllers take only labels and annotations from the template's metadata.
fn owned_pod(spec: &Value, api_version: &str, kind: &str, name: &str, uid: &str) -> Result<Value, Error> {
    let template = &spec["template"];
    if !template["spec"].is_object() {
        return Err(Error::Missing("pod template with a spec"));
    }
    let owner = json!({
        "apiVersion": api_version, "kind": kind, "name": name, "uid": uid,
        "controller": true, "blockOwnerDeletion": true,
    });
    let mut metadata = json!({"generateName": format!("{name}-"), "ownerReferences": [owner]});
    for part in ["labels", "annotations"].into_iter().filter(|part| !template["metadata"][part].is_null()) {
        metadata[part] = template["metadata"][part].clone();
    }
    Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}))
}

fn job_pod(spec: &Value, name: &str, uid: &str) -> Result<(Value, u64), Error> {
    let mut pod = owned_pod(spec, "batch/v1", "Job", name, uid)?;
    if !["labels", "annotations"].iter().all(|part| matches!(pod["metadata"][part], Value::Null | Value::Object(_))) {
        return Err(Error::NotMaps);
    }
    let mut add = |metadata| json_patch::merge(&mut pod, &json!({"metadata": metadata}));
    // The API server writes these into the template of a Job that has no selector of its own.
    if spec["manualSelector"] != true {
        add(json!({"labels": {
            "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid,
            "batch.kubernetes.io/job-name": name, "job-name": name,
        }}));
    }
    if spec["completionMode"] == "Indexed" {
        let index = json!({COMPLETION_INDEX: "0"});
        add(json!({"generateName": format!("{name}-0-"), "labels": index, "annotations": index}));
    }
    let parallelism = count(spec, "parallelism")?.unwrap_or(1);
    Ok((pod, count(spec, "completions")?.map_or(parallelism, |completions| completions.min(parallelism))))
}

/// Turns numbers and booleans into strings where only strings may stand, and returns their keys.
fn quote(pod: &mut Value) -> Vec<String> {
    fn scalar(key: &str, value: &mut Value, found: &mut Vec<String>) {
        if value.is_boolean() || value.is_number() {
            *value = into_text(value.take()).into();
            found.push(key.into());
        }
    }

    fn walk(value: &mut Value, found: &mut Vec<String>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, found)),
            Value::Object(map) => {
                let owner = map.get("key").and_then(text).map(String::from);
                for (key, value) in map {
                    match (key.as_str(), &owner, value) {
                        ("labels" | "annotations" | "nodeSelector" | "matchLabels", _, Value::Object(map)) => {
                            map.iter_mut().for_each(|(key, value)| scalar(key, value, found));
                        }
                        ("values", Some(key), Value::Array(items)) => {
                            items.iter_mut().for_each(|value| scalar(key, value, found));
                        }
                        ("value", Some(key), value) => scalar(key, value, found),
                        (_, _, value) => walk(value, found),
                    }
                }
            }
            _ => {}
        }
    }

    let mut found = Vec::new();
    walk(pod, &mut found);
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::labels::keys;

    fn job(spec: Value) -> Result<PodTemplate, Error> {
        let mut job = json!({"metadata": {"name": "j"}, "spec": {"template": {"spec": {}}}});
        json_patch::merge(&mut job["spec"], &spec);
        expand("Job", &job, "default")
    }

    #[test]
    fn counts_the_pods_that_run_at_once() {
        let specs = [json!({}), json!({"parallelism": 8}), json!({"parallelism": 8, "completions": 3})];
        assert_eq!(specs.map(|spec| job(spec).unwrap().count), [1, 8, 3]);
        assert!(matches!(job(json!({"parallelism": -1})), Err(Error::Count("parallelism"))));
    }

    #[test]
    fn accepts_unquoted_values_and_names_them() {
        let template = job(json!({"template": {"metadata": {"annotations": {keys::ENABLED: true}}}})).unwrap();
        assert_eq!(template.json["metadata"]["annotations"][keys::ENABLED], "true");
        assert_eq!(template.unquoted, [keys::ENABLED]);
    }

    #[test]
    fn rejects_a_job_of_another_group() {
        let volcano = json!({"apiVersion": "batch.volcano.sh/v1alpha1", "spec": {"tasks": []}});
        assert!(matches!(expand("Job", &volcano, "default"), Err(Error::UnknownKind)));
    }
}
