//! The commands of the runbooks and of the rollout guide, taken from the pages.

use std::path::Path;

use serde_json::json;

use crate::support::manual::{blocks, commands};
use crate::support::objects::{is_patched, job, node, pod, unflagged, with};
use crate::support::work::member;
use crate::support::{Cluster, NAMESPACE, wait_until};

const ZONES: [&str; 3] = ["us-west-2a", "us-west-2b", "us-west-2c"];

/// In the page's order, those in its sentences too. With each comes whether it is marked for an administrator.
fn all_commands(page: &str) -> Vec<(String, bool)> {
    let is_a_command = |code: &&str| ["zonespread ", "kubectl "].iter().any(|program| code.starts_with(program));
    let mut all = Vec::new();
    for (index, part) in page.split("```").enumerate() {
        if index % 2 == 0 {
            let quoted = part.split('`').skip(1).step_by(2).filter(is_a_command);
            all.extend(quoted.map(|code| (code.replace('\n', " "), false)));
        } else {
            let block = part.strip_prefix("sh\n").expect("a runbook's blocks are shell commands");
            all.extend(commands(block).into_iter().map(|line| (line, block.starts_with("# As an administrator"))));
        }
    }
    all
}

fn cluster_with_three_zones() -> Option<Cluster> {
    let cluster = Cluster::api_server(&[])?;
    for zone in ZONES {
        cluster.post("/api/v1/nodes", &node(zone, zone));
    }
    Some(cluster)
}

#[test]
fn every_command_works_under_the_role_that_it_is_written_for() {
    let Some(cluster) = cluster_with_three_zones() else { return };
    let on_call = json!([{"kind": "ServiceAccount", "name": "on-call", "namespace": NAMESPACE}]);
    let values = json!({"pins": {"enabled": true}, "pools": {"batch": {"strategy": "balance"}}});
    let _install = cluster.install(1, with(values, json!({"userRoles": {"enabled": true, "operators": on_call}})));
    cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts"), &json!({"metadata": {"name": "on-call"}}));
    let (operator, administrator) = (cluster.kubeconfig_of("on-call", cluster.api_address), cluster.path("kubeconfig"));

    // What the page's examples name.
    let names =
        json!({"kind": "NodeClaim", "listKind": "NodeClaimList", "plural": "nodeclaims", "singular": "nodeclaim"});
    let crd = serde_json::from_str(include_str!("../commands/fixtures/nodepool-crd.json")).unwrap();
    let crd = with(crd, json!({"metadata": {"name": "nodeclaims.karpenter.sh"}, "spec": {"names": names}}));
    cluster.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    let claim = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "general-x7k2p"}});
    wait_until("the CRD", || cluster.request("POST", "/apis/karpenter.sh/v1/nodeclaims", Some(&claim)).is_ok());
    cluster.create_namespace("etl", json!({}));
    cluster.create_job("etl", &job("nightly", 1, &pod("batch")));
    cluster.create_pod("etl", &with(member("spark", 1), json!({"metadata": {"name": "nightly-x7k2p"}})));

    let all = all_commands(include_str!("../../docs/runbooks.md"));
    assert!(all.iter().filter(|(_, is_administrators)| !is_administrators).count() > 30);
    for (line, is_administrators) in all {
        let deletes_fences = line.starts_with("kubectl -n zonespread-fences delete");
        if deletes_fences {
            cluster.paste("zonespread resume", &cluster.path(""), &operator);
            cluster.wait_for_fences(&ZONES);
        }
        let printed =
            cluster.paste(&line, &cluster.path(""), if is_administrators { &administrator } else { &operator });
        // As the manual says, this role leaves some of `doctor`'s checks unknown. The fence's dry run is not one of them.
        let is_refused = printed.contains("forbidden") || printed.contains("You may not");
        let is_fine = if line == "zonespread doctor" { printed.contains("accepts a fence") } else { !is_refused };
        assert!(is_fine, "{line}\n{printed}");
        assert!(!deletes_fences || printed.contains("force deleted"), "{printed}");
        assert!(!line.contains("get leases") || printed.trim() == "1 etl", "{printed}");
    }
}

#[test]
fn the_rollouts_example_audits_a_pod_with_no_flag_and_no_pool() {
    let Some(cluster) = cluster_with_three_zones() else { return };
    let (page, folder) = (include_str!("../../docs/rollout.md"), cluster.path(""));
    std::fs::write(cluster.path("rollout.yaml"), blocks(page, "yaml")[0]).unwrap();
    std::os::unix::fs::symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests"), cluster.path("manifests"))
        .unwrap();
    let _install = cluster.install(1, json!({}));
    for line in blocks(page, "sh").into_iter().flat_map(commands) {
        let printed = cluster.paste(&line, &folder, &cluster.path("kubeconfig"));
        assert!(!line.contains("check") || !printed.contains("warning:"), "{printed}");
    }

    let owner = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "nightly", "uid": "1", "controller": true}]);
    let plain = with(unflagged(pod("")), json!({"metadata": {"labels": null, "ownerReferences": owner}}));
    wait_until("the audit", || {
        let admitted = cluster.dry_run(&plain).unwrap();
        admitted["metadata"]["annotations"]["zonespread.dev/audit"].is_string() && !is_patched(&admitted)
    });
}
