//! A stored pod, without its images, environment, status and other bulk.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::strings;
use crate::manifest::objects::{self, Object};
use crate::model::json::or_default;
use crate::model::labels::keys;
use crate::model::pod::Pod;

/// The annotations of others that a decision reads.
const OTHER_ANNOTATIONS: [crate::model::pod::Annotation; 2] =
    [crate::model::pod::Annotation::Mirror, crate::model::pod::Annotation::ExclusiveTopology];

#[derive(Clone, Debug)]
pub struct StoredPod {
    pub namespace: String,
    pub name: String,
    /// `None` for a pod that waits for the scheduler.
    pub node: Option<String>,
    pub created: Option<jiff::Timestamp>,
    pub is_terminating: bool,
    /// What the scheduler said when it last turned the pod down.
    pub unschedulable: Option<String>,
    /// Its metadata, scheduling rules and resources, in a pod's own form. It is known to parse as a [`Pod`].
    pub json: Box<str>,
}

impl StoredPod {
    /// `None` for a pod that has finished.
    pub(super) fn read(object: Object<'_>) -> Result<Option<Self>, String> {
        let mut slim: Slim = object.parse()?;
        if matches!(slim.status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return Ok(None);
        }
        slim.metadata
            .annotations
            .retain(|key, _| key.starts_with(keys::PREFIX) || OTHER_ANNOTATIONS.iter().any(|which| which.key() == key));
        slim.metadata.managed_fields.retain(|manager| manager.fields_v1.spec.node_name.is_some());
        slim.spec.volumes.retain(|volume| volume.persistent_volume_claim.is_some());
        let json = serde_json::to_string(&slim).map_err(|error| error.to_string())?;
        objects::parse::<Pod<'_>>(&json)?;

        let Slim { metadata, spec, status } = slim;
        let refusal = status.conditions.into_iter().find(|condition| condition.r#type == "PodScheduled");
        Ok(Some(Self {
            namespace: metadata.namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| "default".into()),
            name: metadata.name.unwrap_or_default(),
            node: spec.node_name.filter(|name| !name.is_empty()),
            created: metadata.creation_timestamp.and_then(|time| time.parse().ok()),
            is_terminating: metadata.deletion_timestamp.is_some(),
            unschedulable: refusal.and_then(|condition| condition.message),
            json: json.into(),
        }))
    }

    pub fn pod(&self) -> serde_json::Result<Pod<'_>> {
        serde_json::from_str(&self.json)
    }

    /// The pod as its author wrote it: with no node, and without what zonespread added.
    pub fn as_written(&self) -> serde_json::Result<Value> {
        let mut value = serde_json::from_str(&self.json)?;
        crate::manifest::workload::rewind(&mut value)?;
        Ok(value)
    }
}

#[derive(Deserialize, Serialize)]
struct Slim {
    metadata: Metadata,
    spec: Spec,
    #[serde(default, deserialize_with = "or_default", skip_serializing)]
    status: Status,
}

/// Declares a struct whose listed fields pass through as they are, and are left out where absent.
macro_rules! passing {
    (struct $name:ident [$($field:ident),*] { $($rest:tt)* }) => {
        #[derive(Default, Deserialize, Serialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name {
            $(#[serde(skip_serializing_if = "Option::is_none")] $field: Option<Value>,)*
            $($rest)*
        }
    };
}

passing! {
    struct Metadata [generate_name, owner_references] {
        name: Option<String>,
        namespace: Option<String>,
        #[serde(deserialize_with = "strings")]
        labels: BTreeMap<String, String>,
        #[serde(deserialize_with = "strings")]
        annotations: BTreeMap<String, String>,
        #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
        managed_fields: Vec<Manager>,
        #[serde(skip_serializing)]
        creation_timestamp: Option<String>,
        #[serde(skip_serializing)]
        deletion_timestamp: Option<String>,
    }
}

passing! {
    struct Spec [
        affinity, tolerations, topology_spread_constraints, scheduling_gates, scheduler_name, priority, overhead,
        resources, resource_claims
    ] {
        #[serde(skip_serializing_if = "Option::is_none")]
        node_name: Option<String>,
        #[serde(deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
        node_selector: BTreeMap<String, String>,
        #[serde(deserialize_with = "or_default")]
        containers: Vec<Container>,
        #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
        init_containers: Vec<Container>,
        #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
        volumes: Vec<Volume>,
    }
}

passing! { struct Container [resources, restart_policy, ports] {} }
passing! { struct Volume [persistent_volume_claim] {} }

/// An entry of `managedFields`, as far as it says that the author set `nodeName`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    #[serde(deserialize_with = "or_default")]
    fields_v1: ManagedPod,
}

#[derive(Default, Deserialize, Serialize)]
struct ManagedPod {
    #[serde(default, rename = "f:spec")]
    spec: ManagedSpec,
}

#[derive(Default, Deserialize, Serialize)]
struct ManagedSpec {
    #[serde(rename = "f:nodeName")]
    node_name: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Option<String>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    message: Option<String>,
}
