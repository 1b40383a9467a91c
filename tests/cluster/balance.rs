//! Where the real scheduler puts pods that two replicas place by the cluster view.

use serde_json::{Value, json};

use crate::support::objects::{THREE_ZONES, node, pod, with};
use crate::support::{Cluster, Install, large, wait_until};

fn install(cluster: &Cluster, pools: Value) -> Install<'_> {
    cluster.install(2, json!({"pins": {"enabled": true}, "pools": pools}))
}

#[test]
fn evens_out_a_large_cluster_and_keeps_its_gangs_whole() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_scheduler).map(large::fill) else { return };
    let _install = install(&cluster, json!({}));
    cluster.wait_for_fences(&["a", "b", "c"]);

    let per_zone = large::run_tenants(&cluster, &pod("batch"));
    assert_eq!(per_zone.iter().sum::<usize>(), large::PODS, "some are Pending");
    assert!(per_zone.iter().all(|count| count.abs_diff(large::PODS / 3) <= 30), "{per_zone:?}");

    let (whole, per_zone) = large::run_gangs(&cluster, &pod("batch"));
    assert_eq!(per_zone.iter().sum::<usize>(), large::PODS, "some are Pending");
    assert_eq!(whole, 60);
}

#[test]
fn strands_no_pod_in_a_zone_that_lacks_its_hardware() {
    let Some(cluster) = Cluster::start() else { return };
    let gpus = json!({"nvidia.com/gpu": "64"});
    cluster.add_nodes([1, 1, 9]);
    for (name, zone) in
        ["a", "b"].iter().flat_map(|zone| (0..8).map(move |index| (format!("gpu-{zone}-{index}"), zone)))
    {
        cluster.post(
            "/api/v1/nodes",
            &with(node(&name, zone), json!({"status": {"capacity": gpus, "allocatable": gpus}})),
        );
    }
    let firm = format!("{THREE_ZONES}\nbalancing: required\ncolocation: required");
    let hard = format!("{THREE_ZONES}\nstrategy: spread\nspread: [{{whenUnsatisfiable: DoNotSchedule}}]");
    let install = install(&cluster, json!({"firm": firm, "hard": hard}));
    wait_until("the views", || install.replicas.iter().all(|replica| replica.metric("view_synced") == 1.0));
    let asking = |pool| {
        let mut pod = pod(pool);
        pod["spec"]["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": "1"});
        pod
    };

    let (whole, of_gangs) = cluster.run_gangs(&asking("firm"), 3);
    assert_eq!(whole, 30);
    for [a, b, c] in [of_gangs, cluster.run_job(&asking("firm")), cluster.run_job(&asking("hard"))] {
        assert!(a + b == 90 && a.min(b) >= 25, "{a}, {b} and {c}");
    }
}
