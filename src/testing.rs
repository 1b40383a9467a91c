//! Builders for unit tests.

use serde_json::{Value, json};

use crate::config::{Entry, Source};

pub fn source(kind: &str, name: &str, text: &str) -> Source {
    let entry = Entry { key: "config.yaml".into(), text: Some(text.into()), at: None, literal: false };
    Source {
        id: name.into(),
        name: name.into(),
        kind: kind.into(),
        pool_label: None,
        created: None,
        entries: vec![entry],
        file: None,
    }
}

/// A flagged Job's pod in the pool `batch`, with `changes` merged in. A null removes.
pub fn job_pod(changes: Value) -> Value {
    let mut pod = json!({
        "metadata": {
            "generateName": "p-",
            "labels": {"zonespread.dev/pool": "batch", "batch.kubernetes.io/controller-uid": "run-1"},
            "annotations": {"zonespread.dev/enabled": "true"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "uid": "u", "controller": true}],
        },
        "spec": {"containers": [{"name": "c", "image": "i"}]},
    });
    json_patch::merge(&mut pod, &changes);
    pod
}
