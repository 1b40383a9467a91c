//! What a pod requests in all, as the scheduler adds it up.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::{Error, Quantity};
use crate::model::json::or_default;
use crate::model::text::Text;

const CPU: &str = "cpu";
const MEMORY: &str = "memory";

/// Amounts by resource name: requests, limits, or a node's `allocatable`.
#[derive(Clone, Debug, Default)]
pub struct Resources(Vec<(Cow<'static, str>, Quantity)>);

impl Resources {
    pub fn new(cpu: Quantity, memory: Quantity) -> Self {
        Self(vec![(CPU.into(), cpu), (MEMORY.into(), memory)])
    }

    /// From quantities as written, by name.
    pub fn parse(written: &BTreeMap<String, String>) -> Result<Self, Error> {
        written.iter().map(|(name, amount)| Ok((owned(name), amount.parse()?))).collect::<Result<_, _>>().map(Self)
    }

    pub fn cpu(&self) -> Quantity {
        self.get(CPU).unwrap_or_default()
    }

    pub fn memory(&self) -> Quantity {
        self.get(MEMORY).unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.iter().find(|(known, _)| *known == name).map(|(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    /// Takes in `other`, with `combine` settling each resource that both have.
    fn merge(&mut self, other: &Self, combine: impl Fn(Quantity, Quantity) -> Quantity) {
        for (name, amount) in &other.0 {
            match self.0.iter_mut().find(|(known, _)| known == name) {
                Some((_, own)) => *own = combine(*own, *amount),
                None => self.0.push((name.clone(), *amount)),
            }
        }
    }

    fn add(&mut self, other: &Self) {
        self.merge(other, |own, other| own + other);
    }

    fn or(mut self, fallback: &Self) -> Self {
        self.merge(fallback, |own, _| own);
        self
    }
}

/// The two names that every pod has take no allocation.
fn owned(name: &str) -> Cow<'static, str> {
    [CPU, MEMORY].into_iter().find(|common| *common == name).map_or_else(|| name.to_owned().into(), Cow::Borrowed)
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ResourcesVisitor;

        impl<'de> Visitor<'de> for ResourcesVisitor {
            type Value = Resources;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of resources")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Resources, A::Error> {
                let mut all = Vec::new();
                while let Some((name, amount)) = map.next_entry::<Text<'de>, Quantity>()? {
                    all.push((owned(&name), amount));
                }
                Ok(Resources(all))
            }
        }

        deserializer.deserialize_map(ResourcesVisitor)
    }
}

/// The parts of a pod's spec that ask for resources. Deserialize it from the spec.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Demand {
    #[serde(deserialize_with = "or_default")]
    containers: Vec<Container>,
    #[serde(deserialize_with = "or_default")]
    init_containers: Vec<Container>,
    #[serde(deserialize_with = "or_default")]
    overhead: Resources,
    #[serde(deserialize_with = "or_default")]
    resources: Bounds,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    #[serde(deserialize_with = "or_default")]
    resources: Bounds,
    restart_policy: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Bounds {
    #[serde(deserialize_with = "or_default")]
    requests: Resources,
    #[serde(deserialize_with = "or_default")]
    limits: Resources,
}

impl Demand {
    /// What a node must have free. A limit stands in for a missing request, as the API server's defaults have it.
    pub fn requests(&self) -> Resources {
        self.requests_assuming(&Resources::default())
    }

    /// The same, with `unstated` for each container that says nothing of a resource.
    pub fn requests_assuming(&self, unstated: &Resources) -> Resources {
        let of =
            |container: &Container| container.resources.requests.clone().or(&container.resources.limits).or(unstated);

        // Init containers run one at a time, each beside the sidecars that started before it.
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut own = of(container);
            if container.restart_policy.as_deref() == Some("Always") {
                running.add(&own);
            } else {
                own.add(&running);
                peak.merge(&own, Quantity::max);
            }
        }
        self.containers.iter().for_each(|container| running.add(&of(container)));
        running.merge(&peak, Quantity::max);

        // The pod's own limit stands in only where no container states the resource.
        let mut whole = self.resources.limits.clone();
        whole.0.retain(|(name, _)| !self.containers_state(name));
        whole.merge(&self.resources.requests, |_, request| request);
        running.merge(&whole, |_, whole| whole);
        running.add(&self.overhead);
        running
    }

    fn containers_state(&self, name: &str) -> bool {
        let mut all = self.containers.iter().chain(&self.init_containers).map(|container| &container.resources);
        all.any(|bounds| bounds.requests.get(name).or(bounds.limits.get(name)).is_some())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cpu(amount: &str) -> Value {
        json!({"resources": {"requests": {"cpu": amount}}})
    }

    fn sidecar(amount: &str) -> Value {
        json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": amount}}})
    }

    #[test]
    fn adds_up_as_the_scheduler_does() {
        let table = [
            (json!({"containers": [cpu("1"), cpu("500m"), {"resources": null}]}), "1500m"),
            (json!({"containers": [cpu("1")], "initContainers": [cpu("3"), cpu("2")]}), "3"),
            (json!({"containers": [cpu("1")], "initContainers": [sidecar("2"), cpu("3")]}), "5"),
            (json!({"containers": [cpu("2")], "initContainers": [cpu("3"), sidecar("2")]}), "4"),
            (json!({"containers": [cpu("1")], "overhead": {"cpu": "250m"}}), "1250m"),
            (json!({"containers": [{"resources": {"limits": {"cpu": 2}}}]}), "2"),
            (json!({"containers": [{"resources": {"requests": {"cpu": 0}, "limits": {"cpu": 2}}}]}), "0"),
            (json!({"containers": [cpu("1")], "resources": {"requests": {"cpu": 4}}, "overhead": {"cpu": 1}}), "5"),
            (json!({"containers": [cpu("1")], "resources": {"limits": {"cpu": 4}}}), "1"),
            (json!({"containers": [{}], "resources": {"limits": {"cpu": 4}}}), "4"),
        ];
        for (spec, expected) in table {
            assert_eq!(Demand::deserialize(&spec).unwrap().requests().cpu().to_string(), expected, "{spec}");
        }
    }

    #[test]
    fn assumes_only_what_is_unstated() {
        let spec = json!({"containers": [cpu("0"), {"resources": {"limits": {"nvidia.com/gpu": 1}}}]});
        let unstated = Resources::new(Quantity::from_millis(100), Quantity::from_units(5));
        let all = Demand::deserialize(&spec).unwrap().requests_assuming(&unstated);
        assert_eq!((all.cpu().millis(), all.memory().units()), (100, 10));
        assert_eq!(all.get("nvidia.com/gpu"), Some(Quantity::from_units(1)));
    }
}
