//! A machine that Karpenter has asked its cloud for.

use bounded_static::ToBoundedStatic;
use serde::{Deserialize, Deserializer};

use super::json::{few, or_default};
use super::labels::keys;
use super::metadata::{Condition, Manifest};
use super::node::{Node, Readiness};
use super::node_pool::Rule;
use super::resources::Resources;
use super::taint::Taint;
use super::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct NodeClaim {
    /// The node that it is to become, under the NodeClaim's name.
    pub node: Node,
    /// The taints that the node has until it is set up.
    pub startup_taints: Vec<Taint<'static>>,
    /// Whether its Node object exists.
    pub is_registered: bool,
    /// It is launched, and neither initialized nor being deleted.
    pub is_in_flight: bool,
    /// Until it is launched, the zones that it may be launched in, if it lists them.
    pub wanted_zones: Vec<String>,
}

/// Its spec and its status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(deserialize_with = "few")]
    taints: Vec<Taint<'a>>,
    #[serde(deserialize_with = "few")]
    startup_taints: Vec<Taint<'a>>,
    #[serde(deserialize_with = "or_default")]
    requirements: Vec<Rule<'a>>,
    #[serde(rename = "providerID")]
    provider_id: Text<'a>,
    node_name: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    allocatable: Resources,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition<'a>>,
}

impl<'de> Deserialize<'de> for NodeClaim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, status } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        let is_initialized =
            status.conditions.iter().any(|own| &*own.r#type == "Initialized" && own.holds() == Some(true));
        let is_wanted = status.provider_id.is_empty() && !metadata.deletion_timestamp.0;
        let wanted = spec.requirements.iter().filter(|_| is_wanted).flat_map(|rule| rule.listed_under(keys::ZONE));
        Ok(Self {
            wanted_zones: wanted.map(Into::into).collect(),
            is_in_flight: !status.provider_id.is_empty() && !is_initialized && !metadata.deletion_timestamp.0,
            is_registered: !status.node_name.is_empty(),
            startup_taints: spec.startup_taints.to_static(),
            node: Node {
                name: metadata.name.to_string(),
                provider_id: status.provider_id.to_string(),
                labels: metadata.labels.to_static().unwrap_or_default(),
                taints: spec.taints.to_static(),
                allocatable: status.allocatable.or(&Node::default_allocatable()),
                created: metadata.creation_timestamp.0,
                readiness: Readiness::NotYet,
                ..Node::default()
            },
        })
    }
}
