//! What the tests, the demo and the benchmarks share: a real control plane, and the real binary.
//!
//! Everything listens on loopback, and uses a kubeconfig of its own.
#![allow(dead_code, unused_imports, reason = "each program that includes this uses a part of it")]

mod api;
mod cluster;
mod exporter;
mod https;
mod install;
pub mod large;
pub mod manual;
pub mod objects;
mod process;
mod relay;
pub mod samples;
pub mod scenarios;
mod scheduler;
mod server;
mod tls_server;
mod tools;
pub mod work;

use std::time::{Duration, Instant};

pub use api::ApiError;
pub use cluster::{Cluster, write_kubeconfig};
pub use exporter::Exporter;
pub use https::{Connection, Reply};
pub use install::{CHART, FENCE_NAMESPACE, Install, NAMESPACE};
pub use process::{Process, run, zonespread};
pub use relay::Relay;
pub use server::{Server, Standalone};
pub use tls_server::serve_tls;
pub use tools::{located, skip, tools};

/// Polls until `check` gives a value. The deadline is for a hang, and says nothing about speed.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}
