//! The servers that zonespread is held against. Both are plain axum and rustls, with no logs and no metrics.
//!
//! They answer on one thread, as zonespread does. That lowers their CPU for each review, so it is the harder comparison.

use std::path::Path;

use axum::body::Bytes;
use axum::routing::post;
use axum::{Json, Router};
use k8s_openapi::api::core::v1::Pod;
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde_json::json;
use tokio::net::TcpListener;

use crate::support::serve_tls;

/// `floor` takes the body and does nothing with it. `typed` parses it into kube's types, and sends a fixed patch.
pub fn serve(kind: &str, tls_folder: &Path) {
    let spread =
        json!([{"topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]);
    let patch = json!([{"op": "add", "path": "/spec/topologySpreadConstraints", "value": spread}]);
    let patch: json_patch::Patch = serde_json::from_value(patch).unwrap();
    let typed = async move |Json(review): Json<AdmissionReview<Pod>>| -> Json<AdmissionReview<DynamicObject>> {
        let request: AdmissionRequest<Pod> = review.try_into().unwrap();
        Json(AdmissionResponse::from(&request).with_patch(patch).unwrap().into_review())
    };
    let handler = if kind == "typed" { post(typed) } else { post(async |_: Bytes| r#"{"response":{"allowed":true}}"#) };
    // `with_state` builds the routes once, as `axum::serve` would.
    let router: Router = Router::new().route("/mutate", handler).with_state(());

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        println!("{}", json!({"message": "listening", "listen": address, "admin_listen": address}));
        serve_tls(listener, tls_folder.into(), router).await;
    });
}
