//! What a pod requests in all, as the scheduler adds it up.

use super::Pod;
use super::spec::Container;
use crate::model::resources::Resources;

impl Pod<'_> {
    /// What a node must have free. A limit stands in for a missing request, as the API server's defaults have it.
    pub fn requests(&self) -> Resources {
        self.requests_assuming(&Resources::default())
    }

    /// The same, with `unstated` for each container that says nothing of a resource.
    pub fn requests_assuming(&self, unstated: &Resources) -> Resources {
        let spec = &self.spec;
        let asked = |container: &Container<'_>| container.resources.requests.clone().or(&container.resources.limits);
        // While a container is being resized it counts at the larger size, unless the new one can never be had.
        let (held, is_infeasible) = (self.status.held(), self.status.is_resize_infeasible());
        let running_size = |container: &Container<'_>| match held.get(&*container.name).cloned() {
            Some(held) if is_infeasible => held.or(unstated),
            Some(mut held) => {
                held.merge(&asked(container), i64::max);
                held.or(unstated)
            }
            None => asked(container).or(unstated),
        };

        // Init containers run one at a time, each beside the sidecars that started before it.
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &spec.init_containers {
            if &*container.restart_policy == "Always" {
                running += &running_size(container);
                continue;
            }
            // What only the sidecars ask for is no peak, since they go on running.
            for (name, amount) in asked(container).or(unstated).iter() {
                let needed = amount.saturating_add(running.get(name).unwrap_or(0));
                peak.set(name, needed.max(peak.get(name).unwrap_or(0)));
            }
        }
        spec.containers.iter().for_each(|container| running += &running_size(container));
        running.merge(&peak, i64::max);

        // The pod's own limit stands in only where no container states the resource.
        if spec.resources.limits != Resources::default() {
            let stated = spec.all_containers().fold(Resources::default(), |all, container| all.or(&asked(container)));
            for (name, limit) in spec.resources.limits.iter().filter(|(name, _)| stated.get(name).is_none()) {
                running.set(name, limit);
            }
        }
        running.merge(&spec.resources.requests, |_, whole| whole);
        running += &spec.overhead;
        running.on_one_slot()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::pod::OwnedPod;
    use crate::model::quantity::Quantity;
    use crate::testing::parsed;

    fn pod(spec: &Value) -> OwnedPod {
        parsed(&json!({"metadata": {}, "spec": spec}))
    }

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
            assert_eq!(pod(&spec).requests().cpu().to_string(), expected, "{spec}");
        }
    }

    #[test]
    fn counts_the_larger_size_during_a_resize_that_can_be_had() {
        let counted = |asked, held, conditions: Value| {
            let status = json!({"containerStatuses": [cpu(held)], "conditions": conditions});
            parsed(&json!({"metadata": {}, "spec": {"containers": [cpu(asked)]}, "status": status}))
                .requests()
                .cpu()
                .units()
        };
        assert_eq!([counted("1", "4", json!([])), counted("8", "4", json!([]))], [4, 8]);
        assert_eq!(counted("8", "4", json!([{"type": "PodResizePending", "reason": "Infeasible"}])), 4);
    }

    #[test]
    fn counts_cpu_however_many_resources_are_named() {
        let wide = |container: usize| {
            let names = (0..300).map(|index| (format!("a.io/{container}-{index}"), 1));
            json!({"resources": {"requests": Value::from_iter(names.chain([("cpu".into(), 2)]))}})
        };
        let all = pod(&json!({"containers": [wide(0), wide(1)]})).requests();
        assert_eq!((all.cpu().units(), all.devices().count()), (4, 256));
    }

    #[test]
    fn assumes_only_what_is_unstated() {
        let spec = json!({"containers": [cpu("0"), {"resources": {"limits": {"nvidia.com/gpu": 1}}}]});
        let unstated = Resources::new(Quantity::from_millis(100), Quantity::from_units(5));
        let all = pod(&spec).requests_assuming(&unstated);
        assert_eq!((all.cpu().millis(), all.memory().units()), (100, 10));
        assert_eq!(all.get("nvidia.com/gpu"), Some(1));
    }
}
