//! A pod's spec, as far as it bears on where the pod can run.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Labels, NodeAffinity, Preferred, Spread, Term, Toleration};
use crate::model::json::or_default;
use crate::model::text::Text;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Spec<'a> {
    pub node_name: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub node_selector: Labels<'a>,
    pub affinity: Option<Affinity<'a>>,
    pub tolerations: Option<Vec<Toleration<'a>>>,
    pub topology_spread_constraints: Option<Vec<Spread<'a>>>,
    #[serde(deserialize_with = "or_default")]
    scheduling_gates: Vec<Gate<'a>>,
    #[serde(deserialize_with = "or_default")]
    containers: Vec<Container>,
    #[serde(deserialize_with = "or_default")]
    init_containers: Vec<Container>,
    #[serde(deserialize_with = "or_default")]
    volumes: Vec<Volume>,
    #[serde(deserialize_with = "or_default")]
    resource_claims: Vec<IgnoredAny>,
}

impl<'a> Spec<'a> {
    pub fn node_affinity(&self) -> Option<&NodeAffinity<'a>> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    /// `None` without required node affinity, which allows every node, where an empty list allows none.
    pub fn required_terms(&self) -> Option<&[Term<'a>]> {
        Some(&self.node_affinity()?.required.as_ref()?.terms)
    }

    pub fn preferred_terms(&self) -> &[Preferred<'a>] {
        self.node_affinity().and_then(|affinity| affinity.preferred.as_deref()).unwrap_or_default()
    }

    pub fn tolerations(&self) -> &[Toleration<'a>] {
        self.tolerations.as_deref().unwrap_or_default()
    }

    pub fn spread(&self) -> &[Spread<'a>] {
        self.topology_spread_constraints.as_deref().unwrap_or_default()
    }

    pub fn follows_other_pods(&self) -> bool {
        self.affinity.as_ref().is_some_and(|affinity| !affinity.pod_affinity.required.is_empty())
    }

    /// The topology keys of its required anti-affinity.
    pub fn anti_affinity_keys(&self) -> impl Iterator<Item = &str> {
        self.affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity.required).map(|term| &*term.topology_key)
    }

    pub fn has_gate(&self, name: &str) -> bool {
        self.scheduling_gates.iter().any(|gate| &*gate.name == name)
    }

    /// A generic ephemeral volume does not count: it is made afresh for the pod.
    pub fn has_claim(&self) -> bool {
        self.volumes.iter().any(|volume| volume.persistent_volume_claim.is_some())
    }

    /// Whether it asks for an extended resource, such as a GPU, or for a device by a resource claim.
    pub fn wants_devices(&self) -> bool {
        !self.resource_claims.is_empty() || self.devices().any(|devices| devices.any)
    }

    pub fn wants_efa(&self) -> bool {
        self.devices().any(|devices| devices.efa)
    }

    fn devices(&self) -> impl Iterator<Item = &Devices> {
        let all = self.containers.iter().chain(&self.init_containers);
        all.flat_map(|container| [&container.resources.requests, &container.resources.limits])
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Affinity<'a> {
    node_affinity: Option<NodeAffinity<'a>>,
    #[serde(deserialize_with = "or_default")]
    pod_affinity: PodAffinity<'a>,
    #[serde(deserialize_with = "or_default")]
    pod_anti_affinity: PodAffinity<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PodAffinity<'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", deserialize_with = "or_default")]
    required: Vec<PodTerm<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct PodTerm<'a> {
    topology_key: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Gate<'a> {
    name: Text<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
struct Container {
    #[serde(default, deserialize_with = "or_default")]
    resources: Resources,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    #[serde(deserialize_with = "or_default")]
    requests: Devices,
    #[serde(deserialize_with = "or_default")]
    limits: Devices,
}

/// The extended resources in a list of requests or limits.
#[derive(Debug, Default)]
struct Devices {
    any: bool,
    efa: bool,
}

impl<'de> Deserialize<'de> for Devices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct DevicesVisitor;

        impl<'de> Visitor<'de> for DevicesVisitor {
            type Value = Devices;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of resources")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Devices, A::Error> {
                let mut devices = Devices::default();
                while let Some((name, amount)) = map.next_entry::<Text<'de>, &RawValue>()? {
                    // Charts often write `nvidia.com/gpu: 0`, which asks for nothing.
                    if name.contains('/') && !name.contains("kubernetes.io/") && amount.get().trim_matches('"') != "0" {
                        devices.any = true;
                        devices.efa |= &*name == "vpc.amazonaws.com/efa";
                    }
                }
                Ok(devices)
            }
        }

        deserializer.deserialize_map(DevicesVisitor)
    }
}
