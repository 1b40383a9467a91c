//! An object's names, labels, annotations and owners.

use bounded_static::ToStatic;
use serde::Deserialize;

use super::json::{Listed, Present, Time, kept, or_default, scalar};
use super::labels::Labels;
use super::text::Text;

/// The API server refuses an object whose annotations, keys and values together, are larger.
const MAX_ANNOTATION_BYTES: usize = 262_144;

/// An object whose spec and status are both read as `Part`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a, Part: Default + Deserialize<'de>"))]
pub(super) struct Manifest<'a, Part> {
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata<'a>,
    #[serde(deserialize_with = "or_default")]
    pub spec: Part,
    #[serde(deserialize_with = "or_default")]
    pub status: Part,
}

/// Where a patch must know whether a parent exists, the field is an `Option`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    /// Empty at admission for a pod that has a `generateName`.
    #[serde(deserialize_with = "scalar")]
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub creation_timestamp: Time,
    pub deletion_timestamp: Present,
    pub labels: Option<Labels<'a>>,
    pub annotations: Option<Labels<'a>>,
    #[serde(deserialize_with = "or_default")]
    pub owner_references: Vec<Owner<'a>>,
    /// Only the entries that claim `spec.nodeName`.
    #[serde(deserialize_with = "kept")]
    managed_fields: Vec<Manager>,
}

impl Metadata<'_> {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key)
    }

    /// As kubectl reads a manifest that names none.
    pub fn namespace_or_default(&self) -> &str {
        self.namespace.if_set().unwrap_or("default")
    }

    pub fn controller(&self) -> Option<&Owner<'_>> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_references.iter().any(|owner| &*owner.kind == kind)
    }

    /// What a pod is called both before and after the API server names it.
    pub fn stable_name(&self) -> &str {
        if self.generate_name.is_empty() { &self.name } else { &self.generate_name }
    }

    /// Only `managedFields` tell a `nodeName` that the author set from the scheduler's.
    pub fn author_set_node_name(&self) -> bool {
        !self.managed_fields.is_empty()
    }

    /// Whether the annotation can be set to `value` within the API server's limit.
    pub fn has_room_for(&self, key: &str, value: &str) -> bool {
        let others = self.annotations.iter().flat_map(Labels::iter).filter(|(other, _)| *other != key);
        others.chain([(key, value)]).map(|(key, value)| key.len() + value.len()).sum::<usize>() <= MAX_ANNOTATION_BYTES
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Owner<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub uid: Text<'a>,
    pub controller: Option<bool>,
}

impl Owner<'_> {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// An entry of `managedFields`, and the two levels below it on the way to `f:nodeName`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    #[serde(deserialize_with = "or_default")]
    fields_v1: ManagedPod,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
struct ManagedPod {
    #[serde(default, rename = "f:spec")]
    spec: ManagedSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
struct ManagedSpec {
    #[serde(default, rename = "f:nodeName")]
    node_name: Present,
}

impl Listed for Manager {
    fn is_kept(&self) -> bool {
        self.fields_v1.spec.node_name.0
    }
}

/// An entry of a pod's or a node's `status.conditions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Condition<'a> {
    pub r#type: Text<'a>,
    #[serde(deserialize_with = "scalar")]
    status: Text<'a>,
    pub reason: Text<'a>,
    pub message: Text<'a>,
    pub last_transition_time: Time,
}

impl Condition<'_> {
    /// `None` for `Unknown`.
    pub fn holds(&self) -> Option<bool> {
        super::text::parse_flag(&self.status)
    }
}
