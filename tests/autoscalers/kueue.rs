//! The real Kueue, with its own CRDs and webhooks.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::objects::with;
use crate::support::{Cluster, Process, located, run, wait_for};

/// The LocalQueue in the namespace `default`. Its quota is larger than any test's work.
pub const QUEUE: &str = "main";
const API: &str = "kueue.x-k8s.io/v1beta2";
/// Not the manifests' 443, which only root may listen on.
const PORT: u16 = 19_443;

pub fn start(cluster: &Cluster) -> Process {
    let source = located("ZONESPREAD_TEST_KUEUE", "a checkout of Kueue that holds its program as `kueue`");
    create_objects(cluster, &run(cluster.tool("kubectl").args(["kustomize", "config/default"]).current_dir(&source)));
    let service = json!({"metadata": {"name": "kueue-webhook-service"}, "spec": {"ports": [{"port": PORT}]}});
    let service = cluster.post("/api/v1/namespaces/kueue-system/services", &service);

    // By default each of Kueue's servers listens on all addresses. Here the webhook listens on the Service's
    // loopback address, and the others are off.
    let config = json!({
        "apiVersion": format!("config.{API}"), "kind": "Configuration", "namespace": "kueue-system",
        "webhook": {"host": service["spec"]["clusterIP"], "port": PORT, "certDir": cluster.path("kueue-tls")},
        "health": {"healthProbeBindAddress": "0"}, "metrics": {"bindAddress": "0"}, "pprofBindAddress": "0",
        "featureGates": {"VisibilityOnDemand": false},
        "leaderElection": {"leaderElect": false},
        "integrations": {"frameworks": ["batch/job", "pod"]},
    });
    fs::write(cluster.path("kueue.json"), config.to_string()).unwrap();
    let mut command = Command::new(source.join("kueue"));
    command.arg("--config").arg(cluster.path("kueue.json")).env_clear().env("KUBECONFIG", cluster.path("kubeconfig"));
    let mut kueue = Process::spawn(&mut command, &cluster.path("kueue.log"));
    mount_certificate(cluster, &mut kueue);
    create_queue(cluster);
    kueue
}

/// Of Kueue's manifests, those that a process outside the cluster needs.
fn create_objects(cluster: &Cluster, manifests: &str) {
    let kinds = Regex::new(r"(?m)^kind: (Namespace|Secret|CustomResourceDefinition|\w+WebhookConfiguration)$").unwrap();
    let kept = Vec::from_iter(manifests.split("\n---\n").filter(|object| kinds.is_match(object))).join("\n---\n");
    let service = Regex::new(r"(?m)^( +)name: kueue-webhook-service$").unwrap();
    fs::write(cluster.path("kueue.yaml"), &*service.replace_all(&kept, format!("$0\n${{1}}port: {PORT}"))).unwrap();
    run(cluster.tool("kubectl").args(["create", "--validate=false", "-f"]).arg(cluster.path("kueue.yaml")));
    run(cluster.tool("kubectl").args(["wait", "--for=condition=established", "crd", "--all"]));
}

/// Kueue writes its certificate to a Secret, and waits for the kubelet to mount it.
fn mount_certificate(cluster: &Cluster, kueue: &mut Process) {
    let data = wait_for("Kueue's certificate", || {
        kueue.assert_running();
        let mut secret = cluster.get("/api/v1/namespaces/kueue-system/secrets/kueue-webhook-server-cert");
        Some(secret["data"].take()).filter(|data| data["tls.crt"].is_string())
    });
    fs::create_dir(cluster.path("kueue-tls")).unwrap();
    for name in ["tls.key", "tls.crt"] {
        let pem = BASE64_STANDARD.decode(data[name].as_str().unwrap()).unwrap();
        fs::write(cluster.path("kueue-tls").join(name), pem).unwrap();
    }
}

fn create_queue(cluster: &Cluster) {
    let create = |path: &str, kind: &str, fields: Value| {
        let object = with(json!({"apiVersion": API, "kind": kind, "metadata": {"name": QUEUE}}), fields);
        wait_for("Kueue's webhook", || cluster.request("POST", &format!("/apis/{API}/{path}"), Some(&object)).ok());
    };
    let quotas = json!([{"name": "cpu", "nominalQuota": "1000"}, {"name": "memory", "nominalQuota": "4000Gi"}]);
    let group = json!({"coveredResources": ["cpu", "memory"], "flavors": [{"name": QUEUE, "resources": quotas}]});
    create("resourceflavors", "ResourceFlavor", json!({}));
    create("clusterqueues", "ClusterQueue", json!({"spec": {"namespaceSelector": {}, "resourceGroups": [group]}}));
    create("namespaces/default/localqueues", "LocalQueue", json!({"spec": {"clusterQueue": QUEUE}}));
}
