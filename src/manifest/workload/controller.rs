//! The pods that Kubernetes' own controllers make.

use serde_json::{Value, json};

use super::error::Error;
use crate::manifest::objects::into_text;
use crate::model::labels::keys::COMPLETION_INDEX;

/// A pod, and how many of it run at once.
pub type Pods = (Value, u64);

pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub fn whole_number(value: &Value, path: &str) -> Result<u64, Error> {
    let text = into_text(value.clone());
    let number = text.strip_suffix(".0").unwrap_or(&text).parse::<u32>();
    number.map(u64::from).map_err(|_| Error::Count(path.into()))
}

pub fn count(spec: &Value, field: &str) -> Result<Option<u64>, Error> {
    Some(&spec[field]).filter(|value| !value.is_null()).map(|value| whole_number(value, field)).transpose()
}

/// Controllers take only labels and annotations from the template's metadata.
pub fn owned_pod(template: &Value, api_version: &str, kind: &str, name: &str, uid: &str) -> Result<Value, Error> {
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

pub fn job_pod(spec: &Value, name: &str, uid: &str) -> Result<Pods, Error> {
    let mut pod = owned_pod(&spec["template"], "batch/v1", "Job", name, uid)?;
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
