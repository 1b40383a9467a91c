//! The files in `manifests/examples`, which the README and the manual point to.

use serde_json::Value;

use crate::support::objects::{first_required_values, is_patched, patched};
use crate::support::{Standalone, run, zonespread};

#[test]
fn the_example_review_gets_the_default_pools_zones() {
    let server = Standalone::start_with("", &["--config", "manifests/examples/config"]);
    let review = include_bytes!("../../manifests/examples/review.json");
    let reply = server.connect().call("POST", "/mutate", review).unwrap();
    let pod = patched(&serde_json::from_slice::<Value>(review).unwrap()["request"]["object"], reply.body.as_bytes());
    assert_eq!(first_required_values(&pod), ["us-west-2a", "us-west-2b"]);
}

#[test]
fn the_example_config_is_sound_and_every_example_workload_is_patched() {
    run(zonespread().args(["check", "--strict", "manifests/examples/config", "manifests/examples/cordon.yaml"]));
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/examples/workloads")).unwrap();
    let explain = |file: std::fs::DirEntry| {
        run(zonespread()
            .args(["explain", "--config", "manifests/examples/config", "-o", "yaml", "-f"])
            .arg(file.path()))
    };
    let pods: Vec<Value> =
        files.flat_map(|file| serde_saphyr::from_multiple(&explain(file.unwrap())).unwrap()).collect();
    assert!(!pods.is_empty() && pods.iter().all(is_patched), "{pods:?}");
}
