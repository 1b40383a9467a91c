//! Pods and Karpenter's objects for tests of pins and growth.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::objects::{ZONE, pod, with};
use super::{Cluster, FENCE_NAMESPACE, wait_for};

pub const PIN: &str = "zonespread.dev/pin";
pub const GANG: &str = "spark-app-selector";
pub const NODE_POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
pub const NODE_CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";

/// A flagged pod in the pool `batch`.
pub fn sized(cpus: u32) -> Value {
    let mut pod = pod("batch");
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpus.to_string().into();
    pod
}

pub fn member(gang: &str, cpus: u32) -> Value {
    with(sized(cpus), json!({"metadata": {"labels": {GANG: gang}}}))
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn label<'v>(object: &'v Value, key: &str) -> Option<&'v str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn node_pool(name: &str, zones: &[&str]) -> Value {
    let template = json!({
        "requirements": [{"key": ZONE, "operator": "In", "values": zones}],
        "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
    });
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": {"template": {"spec": template}}})
}

/// Each gang's zones. A pod with no node is in `None`.
pub fn zones_by_gang(placed: &[(Value, Option<String>)]) -> BTreeMap<&str, BTreeSet<Option<&str>>> {
    let mut gangs = BTreeMap::<_, BTreeSet<_>>::new();
    for (pod, zone) in placed {
        if let Some(gang) = label(pod, GANG) {
            gangs.entry(gang).or_default().insert(zone.as_deref());
        }
    }
    gangs
}

pub fn whole_gangs(placed: &[(Value, Option<String>)]) -> usize {
    zones_by_gang(placed).values().filter(|zones| zones.len() == 1 && !zones.contains(&None)).count()
}

pub fn per_zone(placed: &[(Value, Option<String>)]) -> [usize; 3] {
    ["a", "b", "c"].map(|name| placed.iter().filter(|(_, zone)| zone.as_deref() == Some(name)).count())
}

impl Cluster {
    /// A CRD that takes any object, in place of an operator's own.
    pub fn stand_in_crd(&self, group: &str, kind: &str, plural: &str) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
        let spec = json!({"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]});
        let crd = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
        self.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
        wait_for("the CRD", || self.request("GET", &format!("/apis/{group}/v1/{plural}"), None).ok());
    }

    pub fn fences(&self) -> Vec<Value> {
        self.list(&format!("/api/v1/namespaces/{FENCE_NAMESPACE}/pods"))
    }

    /// Waits until each of these zones, and no other, has one fence. Returns the fences by zone.
    #[track_caller]
    pub fn wait_for_fences(&self, zones: &[&str]) -> BTreeMap<String, Value> {
        wait_for("the fences", || {
            let all = self.fences();
            let zone_of = |fence: &Value| label(fence, "zonespread.dev/fence").unwrap().to_owned();
            let by_zone = BTreeMap::from_iter(all.iter().map(|fence| (zone_of(fence), fence.clone())));
            (all.len() == zones.len() && by_zone.keys().eq(zones)).then_some(by_zone)
        })
    }

    /// Waits until there are `count` pods besides the fences, and each has a node.
    #[track_caller]
    pub fn wait_until_bound(&self, count: usize) -> Vec<(Value, Option<String>)> {
        wait_for("every pod to have a node", || {
            Some(self.placements(count)).filter(|placed| placed.iter().all(|(_, zone)| zone.is_some()))
        })
    }

    /// A pod that is not ours, and takes all 16 CPUs of the node.
    pub fn fill_node(&self, node: &str) {
        let foreign = json!({"metadata": {"labels": null, "annotations": null}, "spec": {"nodeName": node}});
        self.create_pod("default", &with(sized(16), foreign));
    }

    /// Another tenant's pod, whose anti-affinity keeps every pod of a pool out of its node's zone.
    pub fn add_obstacle(&self, node: &str, cpus: u32) {
        let selector = json!({"matchExpressions": [{"key": super::objects::POOL, "operator": "Exists"}]});
        let term = json!({"topologyKey": ZONE, "labelSelector": selector, "namespaceSelector": {}});
        let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        let foreign = json!({"metadata": {"labels": null, "annotations": null}, "spec": {"nodeName": node, "affinity": affinity}});
        self.create_pod("default", &with(sized(cpus), foreign));
    }
}
