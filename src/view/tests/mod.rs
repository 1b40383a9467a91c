//! The view's answers, case by case, and under random events.

mod answers;
mod growth;
mod oracle;
mod random;
mod stalls;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Capacity, CapacityQuery, Shape, View};
use crate::config::{Snapshot, Store};
use crate::testing::{observed, source};

/// The pool is `batch`.
fn config(pool: &str) -> Snapshot {
    let config = Store::from_iter([source("pool", "batch", pool)]).compile();
    assert_eq!(config.problems, []);
    config
}

/// The spec of a pod with these requests.
fn requesting(requests: Value) -> Value {
    json!({"containers": [{"name": "c", "resources": {"requests": requests}}]})
}

fn shape(config: &Snapshot, spec: &Value) -> Arc<Shape> {
    observed(config, "asking", json!({"spec": spec})).shape.clone()
}

/// For a pod of `batch`, which lists the zones a, b and c.
fn capacity(view: &View, config: &Snapshot, shape: &Arc<Shape>, run: u64) -> Capacity {
    let (pool, listed) = (config.pool("batch").unwrap(), &["a", "b", "c"]);
    let query = CapacityQuery::new(config, "batch", pool, shape.clone(), listed);
    view.capacity(&CapacityQuery { namespace: "team", run, ..query }).unwrap()
}
