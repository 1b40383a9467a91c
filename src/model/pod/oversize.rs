//! The limit on a pod's labels and rules, and what is still read of a stored pod that is past a limit.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::spec::{Bounds, Container};
use super::status::Address;
use super::{NodeSelector, Pod, Spec, Status};
use crate::model::json::{Present, Time, or_default};
use crate::model::labels::Labels;
use crate::model::metadata::Metadata;
use crate::model::resources::Resources;
use crate::model::text::Text;

/// The most JSON of labels and scheduling rules that is turned into structures, which can take forty times its room.
pub const MAX_RULES_BYTES: usize = 128 << 10;

/// The parts of a pod that [`Pod`] would build structures from, without building any.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Outline<'a> {
    metadata: Parts<'a>,
    spec: Parts<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Parts<'a> {
    labels: Option<&'a RawValue>,
    owner_references: Option<&'a RawValue>,
    node_selector: Option<&'a RawValue>,
    affinity: Option<&'a RawValue>,
    tolerations: Option<&'a RawValue>,
    topology_spread_constraints: Option<&'a RawValue>,
    scheduling_gates: Option<&'a RawValue>,
}

impl Outline<'_> {
    pub fn is_too_large(&self) -> bool {
        let Self { metadata, spec } = self;
        let parts = [
            metadata.labels,
            metadata.owner_references,
            spec.node_selector,
            spec.affinity,
            spec.tolerations,
            spec.topology_spread_constraints,
            spec.scheduling_gates,
        ];
        parts.into_iter().flatten().map(|part| part.get().len()).sum::<usize>() > MAX_RULES_BYTES
    }
}

impl<'a> Pod<'a> {
    /// Reads a pod that the API server has stored. One that is past a limit still takes its room on its node, and keeps
    /// its addresses and our labels, so that its pin can be lifted.
    /// While it has no node, it counts as fitting none.
    pub fn read_stored(json: &'a str) -> serde_json::Result<Self> {
        let is_too_large = json.len() > MAX_RULES_BYTES && serde_json::from_str::<Outline<'_>>(json)?.is_too_large();
        let whole = if is_too_large { None } else { serde_json::from_str(json).ok() };
        whole.map_or_else(|| serde_json::from_str(json).map(Footprint::into_pod), Ok)
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Footprint<'a> {
    metadata: Identity<'a>,
    spec: Needs<'a>,
    #[serde(default, deserialize_with = "or_default")]
    status: Progress<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Identity<'a> {
    name: Text<'a>,
    namespace: Text<'a>,
    uid: Text<'a>,
    creation_timestamp: Time,
    deletion_timestamp: Present,
    #[serde(deserialize_with = "Labels::only_ours")]
    labels: Labels<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Needs<'a> {
    node_name: Text<'a>,
    host_network: bool,
    containers: Vec<ContainerNeeds<'a>>,
    init_containers: Vec<ContainerNeeds<'a>>,
    overhead: Resources,
    resources: Bounds,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ContainerNeeds<'a> {
    resources: Bounds,
    restart_policy: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Progress<'a> {
    phase: Text<'a>,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<Address<'a>>,
}

impl<'a> Footprint<'a> {
    fn into_pod(self) -> Pod<'a> {
        let Self { metadata: own, spec: needs, status: progress } = self;
        let (mut metadata, mut spec, mut status) = (Metadata::default(), Spec::default(), Status::default());
        (metadata.name, metadata.namespace, metadata.uid) = (own.name, own.namespace, own.uid);
        (metadata.creation_timestamp, metadata.deletion_timestamp) = (own.creation_timestamp, own.deletion_timestamp);
        metadata.labels = Some(own.labels);
        let container = |needs: ContainerNeeds<'a>| {
            let mut container = Container::default();
            (container.resources, container.restart_policy) = (needs.resources, needs.restart_policy);
            container
        };
        spec.containers = needs.containers.into_iter().map(container).collect();
        spec.init_containers = needs.init_containers.into_iter().map(container).collect();
        (spec.node_name, spec.overhead, spec.resources) = (needs.node_name, needs.overhead, needs.resources);
        spec.node_affinity_mut().required = Some(NodeSelector::default());
        (spec.host_network, status.phase, status.pod_ips) = (needs.host_network, progress.phase, progress.pod_ips);
        Pod { metadata, spec, status }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::labels::keys;
    use crate::testing::job_pod;

    #[test]
    fn a_stored_pod_past_a_limit_keeps_its_requests_its_node_and_its_pin() {
        let many = || Value::from_iter((0..5_000).map(|index| (index.to_string(), "")));
        let container = |millicores: u32| json!({"resources": {"requests": {"cpu": format!("{millicores}m")}}});
        let table = [
            json!({"metadata": {"labels": many()}}),
            json!({"metadata": {"annotations": many()}}),
            json!({"spec": {"tolerations": vec![json!({"operator": "Exists"}); 10_000]}}),
            json!({"spec": {"containers": vec![container(1); 5_000]}}),
            json!({"spec": {"volumes": vec![json!({"ephemeral": {}}); 5_000]}}),
        ];
        for changes in table {
            let mut pod = job_pod(json!({
                "metadata": {"labels": {keys::PIN: "a"}},
                "spec": {"nodeName": "n", "containers": [container(5_000)]},
                "status": {"phase": "Running", "podIPs": [{"ip": "10.0.0.1"}]},
            }));
            json_patch::merge(&mut pod, &changes);
            let text = pod.to_string();
            let pod = Pod::read_stored(&text).unwrap();
            assert_eq!((pod.requests().cpu().units(), pod.node(), pod.label(keys::PIN)), (5, Some("n"), Some("a")));
            assert_eq!(pod.status.addresses().count(), 1);
            assert!(pod.status.has_started() && pod.spec.required_terms() == Some(&[]));
        }
    }
}
