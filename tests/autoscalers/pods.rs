//! The work that the tests submit.

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::objects::{POOL, with};
use crate::support::work::{GANG, name_of, sized};

/// A flagged pod that names no pool. Like most batch work, it tells Karpenter not to evict it.
pub fn batch(cpus: u32) -> Value {
    let metadata = json!({"labels": {POOL: null}, "annotations": {"karpenter.sh/do-not-disrupt": "true"}});
    with(sized(cpus), json!({"metadata": metadata, "spec": {"terminationGracePeriodSeconds": 0}}))
}

pub fn in_gang(pod: Value, gang: &str) -> Value {
    with(pod, json!({"metadata": {"labels": {GANG: gang}}}))
}

pub fn stating_size(pod: Value, size: usize) -> Value {
    with(pod, json!({"metadata": {"annotations": {"zonespread.dev/gang-size": size.to_string()}}}))
}

pub fn path_of(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod["metadata"]["namespace"].as_str().unwrap(), name_of(pod))
}

pub fn is_bound(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string()
}

/// Creates so many copies in `default`, and returns them as they were stored.
pub fn create(cluster: &Cluster, count: usize, pod: &Value) -> Vec<Value> {
    (0..count).map(|_| cluster.create_pod("default", pod)).collect()
}

/// Twelve pods of 3 CPUs.
pub fn create_gang(cluster: &Cluster, number: usize) {
    create(cluster, 12, &stating_size(in_gang(batch(3), &format!("app-{number}")), 12));
}

/// All at once.
pub fn create_gangs(cluster: &Cluster, count: usize) {
    (0..count).for_each(|number| create_gang(cluster, number));
}
