//! A node, as far as it decides which pods it takes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::strings;
use crate::manifest::objects::Object;
use crate::model::json::or_default;
use crate::model::labels::{Requirements, keys};
use crate::model::pod::Toleration;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
    /// Quantities as written.
    pub allocatable: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    #[serde(deserialize_with = "text")]
    pub value: String,
    pub effect: String,
}

fn text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Deserialize::deserialize(deserializer).map(crate::manifest::objects::into_text)
}

impl Node {
    pub(super) fn read(object: Object<'_>) -> Result<Self, String> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Whole {
            #[serde(deserialize_with = "or_default")]
            metadata: Part,
            #[serde(deserialize_with = "or_default")]
            spec: Part,
            #[serde(deserialize_with = "or_default")]
            status: Part,
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Part {
            #[serde(deserialize_with = "strings")]
            labels: BTreeMap<String, String>,
            #[serde(deserialize_with = "or_default")]
            taints: Vec<Taint>,
            #[serde(deserialize_with = "or_default")]
            unschedulable: bool,
            #[serde(deserialize_with = "strings")]
            allocatable: BTreeMap<String, String>,
        }

        if object.name.is_empty() {
            return Err("it has no name".into());
        }
        let Whole { metadata, spec, status } = object.parse()?;
        Ok(Self {
            name: object.name.into(),
            labels: metadata.labels,
            taints: spec.taints,
            unschedulable: spec.unschedulable,
            allocatable: status.allocatable,
        })
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn zone(&self) -> Option<&str> {
        self.label(keys::ZONE).filter(|zone| !zone.is_empty())
    }

    pub fn meets(&self, rules: &Requirements<'_>) -> bool {
        rules.iter().all(|(key, values)| self.label(key).map_or(!values.must_exist, |value| values.allows(value)))
    }
}

impl Taint {
    /// Whether it keeps a pod with these tolerations off its node.
    pub fn repels(&self, tolerations: &[Toleration<'_>]) -> bool {
        self.effect != "PreferNoSchedule"
            && !tolerations.iter().any(|toleration| toleration.tolerates(&self.key, &self.value, &self.effect))
    }
}
