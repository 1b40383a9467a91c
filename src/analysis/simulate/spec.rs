//! The fields of a pod's spec that the scheduler reads and a decision does not.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::manifest::objects;
use crate::model::json::or_default;
use crate::model::labels::Requirement;
use crate::model::pod::{Labels, WhenUnsatisfiable};
use crate::model::text::Text;

/// Reads `T` from the `spec` of a pod's JSON.
pub fn read<'a, T: Deserialize<'a>>(pod: &'a str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Whole<T> {
        spec: T,
    }

    objects::parse::<Whole<T>>(pod).map(|pod| pod.spec)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Scheduling<'a> {
    #[serde(deserialize_with = "or_default")]
    pub priority: i32,
    pub scheduler_name: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub scheduling_gates: Vec<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    pub resource_claims: Vec<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    pub topology_spread_constraints: Vec<Constraint<'a>>,
    #[serde(deserialize_with = "or_default")]
    containers: Vec<Container>,
}

impl Scheduling<'_> {
    pub fn has_host_port(&self) -> bool {
        self.containers.iter().flat_map(|container| &container.ports).any(|port| port.host_port != 0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    #[serde(deserialize_with = "or_default")]
    ports: Vec<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    #[serde(deserialize_with = "or_default")]
    host_port: i64,
}

/// A topology spread constraint, in full.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Constraint<'a> {
    pub topology_key: Text<'a>,
    pub when_unsatisfiable: WhenUnsatisfiable,
    #[serde(default)]
    pub max_skew: i32,
    pub min_domains: Option<i32>,
    #[serde(default)]
    pub node_affinity_policy: Text<'a>,
    #[serde(default)]
    pub node_taints_policy: Text<'a>,
    #[serde(default, deserialize_with = "or_default")]
    pub label_selector: LabelSelector<'a>,
    #[serde(default, deserialize_with = "or_default")]
    pub match_label_keys: Vec<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct LabelSelector<'a> {
    #[serde(deserialize_with = "or_default")]
    pub match_labels: Labels<'a>,
    #[serde(deserialize_with = "or_default")]
    pub match_expressions: Vec<Requirement<'a>>,
}
