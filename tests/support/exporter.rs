//! An exporter of free addresses, over real HTTP.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Cluster;

pub struct Exporter {
    url: String,
    page: Arc<Mutex<String>>,
}

impl Exporter {
    /// It starts with an empty page, and ends with the cluster.
    pub fn start(cluster: &Cluster) -> Self {
        let listener = cluster.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/metrics", listener.local_addr().unwrap());
        let page = Arc::<Mutex<String>>::default();
        let shared = page.clone();
        let app = axum::Router::new().route("/metrics", axum::routing::get(async move || shared.lock().clone()));
        cluster.runtime.spawn(axum::serve(listener, app).into_future());
        Self { url, page }
    }

    /// The free addresses in the pods' subnets of the zones a, b and so on. Each zone also has an idle subnet.
    pub fn set(&self, counts: &[u64]) {
        let series =
            |zone, name, count| format!("aws_subnet_exporter_available_ips{{az=\"{zone}\",name=\"{name}\"}} {count}\n");
        let lines = ('a'..).zip(counts).map(|(zone, count)| series(zone, "pods", *count) + &series(zone, "db", 4_000));
        *self.page.lock() = lines.collect();
    }

    /// The chart's `addresses`.
    pub fn values(&self) -> Value {
        json!({"url": self.url, "match": "name=pods"})
    }
}
