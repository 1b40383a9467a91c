//! Calls to the test cluster, as its administrator.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::objects::{self, ZONE};
use super::{Cluster, FENCE_NAMESPACE, NAMESPACE, wait_for, wait_until};

#[derive(Debug)]
pub struct ApiError {
    /// 0 if there was no answer.
    pub code: u16,
    pub message: String,
}

impl Cluster {
    /// A PATCH is a JSON Patch if its body is a list, and else a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        let content_type = match (method, body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = hyper::Request::builder().method(method).uri(path).header("Content-Type", content_type);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes()).unwrap();
        match self.runtime.block_on(self.client.request_text(request)) {
            Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Err(kube::Error::Api(status)) => Err(ApiError { code: status.code, message: status.message }),
            Err(other) => Err(ApiError { code: 0, message: other.to_string() }),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, None).unwrap()
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap()
    }

    /// Among a few thousand generated names, two may clash. Before Kubernetes 1.31 the client has to try again.
    #[track_caller]
    pub fn post(&self, path: &str, object: &Value) -> Value {
        let create = || self.request("POST", path, Some(object));
        match create() {
            Err(ApiError { code: 409, .. }) if object["metadata"]["name"].is_null() => create().unwrap(),
            created => created.unwrap(),
        }
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.request("PATCH", path, Some(patch)).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.request("DELETE", path, Some(&options)).unwrap();
    }

    pub fn create_namespace(&self, name: &str, annotations: Value) {
        self.post("/api/v1/namespaces", &json!({"metadata": {"name": name, "annotations": annotations}}));
    }

    #[track_caller]
    pub fn create_pod(&self, namespace: &str, pod: &Value) -> Value {
        self.post(&format!("/api/v1/namespaces/{namespace}/pods"), pod)
    }

    #[track_caller]
    pub fn create_job(&self, namespace: &str, job: &Value) -> Value {
        self.post(&format!("/apis/batch/v1/namespaces/{namespace}/jobs"), job)
    }

    /// The pod as it would be stored in `default`.
    pub fn dry_run(&self, pod: &Value) -> Result<Value, ApiError> {
        self.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(pod))
    }

    pub fn config_path(name: &str) -> String {
        format!("/api/v1/namespaces/{NAMESPACE}/configmaps/{name}")
    }

    /// Creates or replaces one of the webhook's ConfigMaps.
    pub fn put_config(&self, kind: &str, name: &str, text: &str) -> Result<Value, ApiError> {
        let map = objects::config_map(kind, name, text);
        match self.request("PUT", &Self::config_path(name), Some(&map)) {
            Err(ApiError { code: 404, .. }) => {
                self.request("POST", Self::config_path("").trim_end_matches('/'), Some(&map))
            }
            replaced => replaced,
        }
    }

    /// Waits until a dry run of the pod comes out as `check` wants.
    #[track_caller]
    pub fn wait_for_effect(&self, pod: &Value, check: impl Fn(&Value) -> bool) {
        wait_until("the config to take effect", || self.dry_run(pod).is_ok_and(|pod| check(&pod)));
    }

    /// So many nodes in each of the zones a, b and c.
    pub fn add_nodes(&self, counts: [usize; 3]) {
        for (zone, count) in ["a", "b", "c"].into_iter().zip(counts) {
            (0..count)
                .for_each(|index| drop(self.post("/api/v1/nodes", &objects::node(&format!("{zone}-{index}"), zone))));
        }
    }

    pub fn add_skewed_nodes(&self) {
        self.add_nodes([24, 3, 3]);
    }

    /// All but the fences.
    pub fn users_pods(&self) -> Vec<Value> {
        self.list(&format!("/api/v1/pods?fieldSelector=metadata.namespace!%3D{FENCE_NAMESPACE}"))
    }

    /// Waits until there are `count` pods and the scheduler has bound or turned down each.
    /// Returns them with their zones, which is `None` for a pod that is Pending.
    #[track_caller]
    pub fn placements(&self, count: usize) -> Vec<(Value, Option<String>)> {
        let is_settled = |pod: &Value| {
            pod["spec"]["nodeName"].is_string() || pod["status"]["conditions"][0]["reason"] == "Unschedulable"
        };
        let pods = wait_for("the scheduler", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            Some(self.users_pods()).filter(|pods| pods.len() == count && pods.iter().all(is_settled))
        });
        let nodes = self.list("/api/v1/nodes");
        let zones: HashMap<_, _> =
            nodes.iter().map(|node| (&node["metadata"]["name"], &node["metadata"]["labels"][ZONE])).collect();
        let zone =
            |pod: &Value| zones.get(&pod["spec"]["nodeName"]).map(|zone| zone.as_str().unwrap_or_default().to_owned());
        pods.iter().map(|pod| (pod.clone(), zone(pod))).collect()
    }

    /// Of `count` pods, how many are in the zones a, b and c. The rest are Pending.
    #[track_caller]
    pub fn pods_per_zone(&self, count: usize) -> [usize; 3] {
        let placed = self.placements(count);
        ["a", "b", "c"].map(|name| placed.iter().filter(|(_, zone)| zone.as_deref() == Some(name)).count())
    }

    /// Deletes every Job and pod.
    pub fn clear(&self) {
        wait_until("the pods to go", || {
            let mut left = std::collections::BTreeSet::new();
            for (api, resource) in [("apis/batch/v1", "jobs"), ("api/v1", "pods")] {
                for object in
                    self.list(&format!("/{api}/{resource}?fieldSelector=metadata.namespace!%3D{FENCE_NAMESPACE}"))
                {
                    left.insert(format!(
                        "/{api}/namespaces/{}/{resource}",
                        object["metadata"]["namespace"].as_str().unwrap()
                    ));
                }
            }
            // Jobs first, or their controller would replace the pods.
            left.iter().rev().for_each(|path| self.delete(path));
            left.is_empty()
        });
    }
}
