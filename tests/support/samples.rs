//! Reviews shaped like those of real Job pods, for measuring.

use serde_json::{Value, json};

use super::objects::{self, FLAG, POOL, with};

/// The pool `batch`, with zones, an architecture and a toleration, and `count - 1` others like it.
pub fn pools(count: usize) -> String {
    let names: Vec<_> =
        (0..count).map(|index| if index == 0 { "batch".into() } else { format!("pool-{index}") }).collect();
    objects::manifests(&names.iter().map(|name| ("pool", name.as_str(), POOL_CONFIG)).collect::<Vec<_>>())
}

pub const POOL_CONFIG: &str = "\
nodeAffinity:
  topology.kubernetes.io/zone: [us-west-2a, us-west-2b, us-west-2c]
  kubernetes.io/arch: amd64
tolerations:
  - {key: batch, operator: Exists, effect: NoSchedule}
";

/// A flagged Job's pod whose review is about `bytes` long.
///
/// It grows by environment variables and their `managedFields`, as real pods do: many short tokens, which cost
/// far more to read than one long string.
pub fn job_pod(bytes: usize) -> Value {
    let uid = "3f2b8c1e-5d4a-4e7b-9c6f-1a2b3c4d5e6f";
    let until = |key: &str| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "generateName": "nightly-export-",
            "labels": {
                POOL: "batch", "app.kubernetes.io/name": "export", "team": "billing",
                "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid,
                "batch.kubernetes.io/job-name": "nightly-export", "job-name": "nightly-export",
            },
            "annotations": {FLAG: "true", "karpenter.sh/do-not-disrupt": "true"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "nightly-export", "uid": uid, "controller": true}],
            "managedFields": [{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}],
        },
        "spec": {
            "containers": [{
                "name": "main", "image": "example.com/billing/export:1.42.0", "command": ["/bin/export", "--all"], "env": [],
                "resources": {"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"memory": "2Gi"}},
                "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
            }],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
            "restartPolicy": "Never", "schedulerName": "default-scheduler", "serviceAccountName": "export",
            "tolerations": [until("node.kubernetes.io/not-ready"), until("node.kubernetes.io/unreachable")],
        },
    });
    let mut size = objects::review(&pod).len();
    for index in 0.. {
        let name = format!("EXPORT_SETTING_{index}");
        let variable = json!({"name": name, "value": format!("s3://billing-exports/nightly/partition-{index}")});
        let (key, fields) = (format!(r#"k:{{"name":"{name}"}}"#), json!({".": {}, "f:name": {}, "f:value": {}}));
        size += variable.to_string().len() + json!({&key: fields}).to_string().len();
        if size > bytes {
            break;
        }
        pod["spec"]["containers"][0]["env"].as_array_mut().unwrap().push(variable);
        pod["metadata"]["managedFields"][0]["fieldsV1"]["f:env"][key] = fields;
    }
    pod
}

/// The same pod as a Deployment's, which is skipped.
pub fn service_pod(bytes: usize) -> Value {
    let owner = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "u", "controller": true}]);
    with(job_pod(bytes), json!({"metadata": {"ownerReferences": owner}}))
}

/// A small Job's pod with so many required terms.
pub fn pod_with_terms(count: usize) -> Value {
    let term =
        |index| json!({"matchExpressions": [{"key": "rack", "operator": "In", "values": [format!("r{index}")]}]});
    let required = json!({"nodeSelectorTerms": (0..count).map(term).collect::<Vec<_>>()});
    with(
        job_pod(0),
        json!({"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}}),
    )
}

pub const SIZES: [(&str, usize); 4] = [("2 KB", 2_000), ("8 KB", 8_000), ("80 KB", 80_000), ("1 MB", 1_000_000)];
