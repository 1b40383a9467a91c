//! A ResourceQuota, as far as it could refuse a pod for our wake term.

use serde::{Deserialize, Deserializer};

use super::json::or_default;
use super::metadata::Manifest;
use super::text::Text;

const CROSS_NAMESPACE: &str = "CrossNamespacePodAffinity";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    pub namespace: String,
    pub name: String,
    /// It counts the pods whose affinity or anti-affinity names another namespace.
    pub limits_cross_namespace_affinity: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(deserialize_with = "or_default")]
    scopes: Vec<Text<'a>>,
    scope_selector: Option<Box<Part<'a>>>,
    #[serde(deserialize_with = "or_default")]
    match_expressions: Vec<Part<'a>>,
    scope_name: Text<'a>,
}

impl<'de> Deserialize<'de> for Quota {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, .. } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        let selected = spec.scope_selector.iter().flat_map(|own| &own.match_expressions).map(|own| &own.scope_name);
        Ok(Self {
            namespace: metadata.namespace_or_default().into(),
            name: metadata.name.to_string(),
            limits_cross_namespace_affinity: selected.chain(&spec.scopes).any(|scope| **scope == *CROSS_NAMESPACE),
        })
    }
}
