//! The review of a Job's pod, byte for byte as a real API server sends it.

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::objects::{job, with};
use crate::support::samples::job_pod;
use crate::support::{Cluster, run, serve_tls, wait_for, zonespread};

pub fn job_review() -> Option<Vec<u8>> {
    let cluster = Cluster::api_server(&[])?.with_controllers();
    let folder = cluster.path("recorder");
    run(zonespread().arg("dev-cert").arg(&folder));
    let listener = cluster.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let client = json!({
        "url": format!("https://localhost:{}/mutate", listener.local_addr().unwrap().port()),
        "caBundle": BASE64_STANDARD.encode(std::fs::read(folder.join("ca.crt")).unwrap()),
    });
    let (sender, received) = std::sync::mpsc::channel();
    let record = post(async move |body: Bytes| drop(sender.send(body.to_vec())));
    cluster.runtime.spawn(serve_tls(listener, folder, Router::new().route("/mutate", record)));

    // The empty answer refuses the pod, so the Job's controller tries again.
    let webhook = json!({
        "name": "recorder.example.com", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let registration = json!({"metadata": {"name": "recorder"}, "webhooks": [webhook]});
    cluster.post("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", &registration);
    let (uid, name) =
        (["batch.kubernetes.io/controller-uid", "controller-uid"], ["batch.kubernetes.io/job-name", "job-name"]);
    let the_jobs = json!({uid[0]: null, uid[1]: null, name[0]: null, name[1]: null});
    let metadata = json!({"generateName": null, "ownerReferences": null, "managedFields": null, "labels": the_jobs});
    let template =
        with(job_pod(2_500), json!({"metadata": metadata, "spec": {"serviceAccountName": null, "tolerations": null}}));
    wait_for("the registration", || cluster.dry_run(&template).err());
    received.try_iter().for_each(drop);
    cluster.create_job("default", &job("nightly-export", 1, &template));
    Some(wait_for("the Job's review", || received.try_recv().ok()))
}
