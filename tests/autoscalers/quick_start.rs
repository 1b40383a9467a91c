//! The README's quick start, taken from the page. Only the building of the image and of the command line is left out.

use std::path::Path;

use crate::ZONES;
use crate::cloud::{start_job_controller, with_cluster};
use crate::karpenter::{self, Market};
use crate::support::manual::{blocks, commands};
use crate::support::work::{name_of, per_zone};
use crate::support::{Install, wait_for, wait_until};

/// Only root may listen on the chart's 443.
const PORTS: &str = "--set service.port=14443,port=18443,adminPort=18080";

#[test]
fn the_readme_installs_on_karpenter_explains_a_pod_shows_the_summary_and_pauses() {
    let section = include_str!("../../README.md").split("\n## ").find(|part| part.starts_with("Quick start")).unwrap();
    let steps = Vec::from_iter(blocks(section, "sh").into_iter().map(commands));
    let [_build, install, work, day_two] = &steps[..] else { panic!("the steps have changed: {steps:?}") };
    let ([helm, _rollout, doctor], [explain, summary, pause, resume]) = (&install[..], &day_two[..]) else {
        panic!("the commands have changed: {steps:?}")
    };

    with_cluster(&["a"], |cluster| {
        let paste = |line: &str| {
            let printed = cluster.paste(line, Path::new(env!("CARGO_MANIFEST_DIR")), &cluster.path("kubeconfig"));
            println!("$ {line}\n{printed}");
            printed
        };
        let _karpenter = karpenter::start(cluster, &Market::ORDINARY, "Never");
        let _controller = start_job_controller(cluster);

        paste(&format!("{helm} {PORTS}"));
        // In place of the Deployment's rollout. Processes have no endpoints, so that is the one finding.
        let _install = Install::start(cluster, 2);
        cluster.wait_for_fences(&["a"]);
        let checks: serde_json::Value = serde_json::from_str(&paste(&format!("{doctor} -o json"))).unwrap();
        let findings = checks["checks"].as_array().unwrap().iter().filter_map(|check| check["code"].as_str());
        assert_eq!(Vec::from_iter(findings), ["no-endpoints"]);

        for line in work {
            paste(line);
        }
        let waiting = wait_for("a pod that the scheduler has turned down", || {
            cluster.users_pods().into_iter().find(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
        });
        assert!(paste(&explain.replace("NAME", name_of(&waiting))).contains("pinned"));
        let counts = per_zone(&cluster.wait_until_bound(30));
        println!("the Job's pods in a, b and c: {counts:?}");
        assert!(!counts.contains(&0));
        assert!(paste(summary).contains("Pool batch: 30 pods"));

        paste(pause);
        wait_until("the fences to go", || cluster.fences().is_empty());
        paste(resume);
        cluster.wait_for_fences(&ZONES);
    });
}
