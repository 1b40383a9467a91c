//! The part of the mock API server that keeps what a replica writes: its Leases and its fences.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// By path. No other replica contends for them.
#[derive(Default)]
pub struct StoredObjects(Mutex<BTreeMap<String, Value>>);

impl StoredObjects {
    pub fn answer(&self, method: &Method, path: &str, body: &[u8]) -> (StatusCode, Json<Value>) {
        let (mut objects, written) = (self.0.lock(), serde_json::from_slice::<Value>(body).unwrap_or_default());
        let found = match *method {
            Method::POST => {
                objects.insert(format!("{path}/{}", written["metadata"]["name"].as_str().unwrap()), written.clone());
                Some(written)
            }
            Method::PUT => objects.insert(path.into(), written.clone()).map(|_| written),
            Method::DELETE => objects.remove(path),
            _ if path.ends_with("/pods") => {
                let items = objects.iter().filter(|(own, _)| own.starts_with(path)).map(|(_, pod)| pod);
                Some(json!({"metadata": {}, "items": Vec::from_iter(items)}))
            }
            _ if path == "/version" => Some(json!({"major": "1", "minor": "34"})),
            _ if path.contains("/podtemplates/") => Some(json!({"template": {"spec": {"containers": []}}})),
            _ => objects.get(path).cloned(),
        };
        let missing = json!({"status": "Failure", "reason": "NotFound", "code": 404});
        found.map_or((StatusCode::NOT_FOUND, Json(missing)), |object| (StatusCode::OK, Json(object)))
    }
}
