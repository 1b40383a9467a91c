//! A control plane for a real autoscaler, and the chart on it.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::kubelets;
use crate::support::objects::{node, with};
use crate::support::{CHART, Cluster, Install, Process, run, tools};

/// More would starve each other on a small machine, and the waits would say nothing.
const CLUSTERS_AT_ONCE: u8 = 2;

/// Runs the test on a new cluster. Each of the `standing` zones has one node, which no pod of ours tolerates.
pub fn with_cluster<T>(standing: &[&str], test: impl FnOnce(&Cluster) -> T) -> T {
    with_broken_zone(standing, None, test)
}

/// The same, but the nodes that are bought in the `broken` zone never become Ready.
pub fn with_broken_zone<T>(standing: &[&str], broken: Option<&str>, test: impl FnOnce(&Cluster) -> T) -> T {
    let (block, _claim) = claim_addresses();
    // Unlike the other tests' clusters, this one taints a new node as not ready.
    let args = format!(
        "--service-cluster-ip-range=127.63.{block}.128/25 --endpoint-reconciler-type=none \
         --disable-admission-plugins=ServiceAccount"
    );
    let cluster =
        Cluster::api_server_at(tools().unwrap(), ([127, 63, block, 1], 16_443).into(), &args).with_scheduler();
    // Every such cluster hands out replicas' addresses from 127.0.0.2, so each skips to a range of its own.
    for _ in 0..block * 32 {
        cluster.new_address();
    }
    for zone in standing {
        let taints = json!({"spec": {"taints": [{"key": "system", "effect": "NoSchedule"}]}});
        cluster.post("/api/v1/nodes", &with(node(&format!("system-{zone}"), zone), taints));
    }
    let _logs = KeepsLogs(&cluster);
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        scope.spawn(|| kubelets::play(&cluster, broken, ended));
        test(&cluster)
    })
}

/// Waits for a free block of loopback addresses, which is ours while the socket is open.
fn claim_addresses() -> (u8, TcpListener) {
    loop {
        let claim = |block| Some((block, TcpListener::bind((Ipv4Addr::new(127, 63, block, 1), 19_999)).ok()?));
        if let Some(claimed) = (0..CLUSTERS_AT_ONCE).find_map(claim) {
            return claimed;
        }
        thread::sleep(Duration::from_millis(500));
    }
}

/// Saves a cluster's logs and last objects under `target/tmp/autoscalers`, in a folder named after the thread.
struct KeepsLogs<'c>(&'c Cluster);

impl Drop for KeepsLogs<'_> {
    fn drop(&mut self) {
        let name = thread::current().name().unwrap_or("test").replace("::", "/");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("autoscalers").join(name);
        let _ = fs::remove_dir_all(&folder);
        let _ = fs::create_dir_all(&folder);
        for file in fs::read_dir(self.0.path("")).into_iter().flatten().flatten() {
            if file.path().extension().is_some_and(|extension| extension == "log") {
                let _ = fs::copy(file.path(), folder.join(file.file_name()));
            }
        }
        for kind in ["pods", "nodes", "events"] {
            if let Ok(list) = self.0.request("GET", &format!("/api/v1/{kind}"), None) {
                let _ = fs::write(folder.join(format!("{kind}.json")), list.to_string());
            }
        }
    }
}

/// Runs the test twice at once. It gets `false` for "no webhook", whose result comes first, and `true` for ours.
pub fn side_by_side<T: Send>(title: &str, test: impl Fn(bool) -> T + Sync) -> [T; 2] {
    let test = &test;
    thread::scope(|scope| {
        let threads = [false, true].map(|has_webhook| {
            let name = format!("{title}, {}", side(has_webhook));
            thread::Builder::new().name(name).spawn_scoped(scope, move || test(has_webhook)).unwrap()
        });
        threads.map(|thread| thread.join().unwrap())
    })
}

pub fn side(has_webhook: bool) -> &'static str {
    if has_webhook { "zonespread" } else { "no webhook" }
}

/// The chart with its own defaults and these values, once the `standing` zones have their fences.
pub fn install<'c>(cluster: &'c Cluster, standing: &[&str], values: Value) -> Install<'c> {
    run(&mut cluster.helm_command("install", CHART, values));
    let install = Install::start(cluster, 2);
    cluster.wait_for_fences(standing);
    install
}

/// How many pins were lifted with this cause.
pub fn lifts(install: &Install, cause: &str) -> f64 {
    install.replicas.iter().map(|replica| replica.metric(&format!(r#"pin_lifts_total{{cause="{cause}"}}"#))).sum()
}

pub fn start_job_controller(cluster: &Cluster) -> Process {
    let mut command = cluster.tool("kube-controller-manager");
    command.args(["--controllers=job", "--secure-port=0", "--leader-elect=false", "--kubeconfig"]);
    Process::spawn(command.arg(cluster.path("kubeconfig")), &cluster.path("controllers.log"))
}

/// Whether `check` came true within so many seconds.
pub fn within(seconds: u64, mut check: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !check() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_secs(2));
    }
    true
}

/// For what takes a pin's slots to end, which is longer than `wait_until` allows.
#[track_caller]
pub fn wait_minutes_until(what: &str, check: impl FnMut() -> bool) {
    assert!(within(480, check), "gave up waiting for {what}");
}
