//! `make demo`: where a real scheduler puts batch pods, without zonespread and with it.

#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use serde_json::{Value, json};

use self::support::objects::{pod, unflagged};
use self::support::scenarios::PODS;
use self::support::{Cluster, large};

const ZONES: [&str; 3] = ["a", "b", "c"];

fn draw(total: usize, title: &str, per_zone: [usize; 3]) {
    println!("\n  {title}");
    for (zone, count) in ["a", "b", "c"].into_iter().zip(per_zone) {
        println!("    zone {zone} {count:3} {}", "█".repeat((count * 45).div_ceil(total)));
    }
    match total - per_zone.iter().sum::<usize>() {
        0 => {}
        pending => println!("    Pending {pending}"),
    }
}

fn main() -> ExitCode {
    println!("Starting etcd, kube-apiserver, kube-scheduler and the Job controller, and installing the chart...");
    small_cluster().and_then(|()| large_cluster()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn small_cluster() -> Option<()> {
    let (cluster, draw) = (Cluster::start()?, |title: &str, per_zone| draw(PODS, title, per_zone));
    let hard = "spread: [{whenUnsatisfiable: DoNotSchedule}]";
    let install = cluster.install(1, json!({"pins": {"enabled": true}, "pools": {"hard": hard}}));
    cluster.add_skewed_nodes();
    cluster.wait_for_fences(&ZONES);
    println!("There are 30 nodes of 16 CPUs: 24 in zone a, 3 in b and 3 in c. Each pod takes 1 CPU.");

    println!("\n1. One Job of {PODS} pods");
    draw("without the flag", cluster.run_job(&unflagged(pod("batch"))));
    draw("with the flag", cluster.run_job(&pod("batch")));

    println!("\n2. One pod in each of {PODS} namespaces");
    draw("hard spread, which counts one namespace only", cluster.run_in_many_namespaces(&pod("hard"), drop));
    draw("with the flag", cluster.run_in_many_namespaces(&pod("batch"), drop));

    println!("\n3. Thirty Spark applications of three pods");
    for (title, pod) in both() {
        let (whole, per_zone) = cluster.run_gangs(&pod, 3);
        draw(&format!("{title}: {whole} of 30 are each in one zone"), per_zone);
    }

    println!("\n4. The Job again, while zone c is sick");
    install.configure("cordon", "cordon-c", "{zone: c, reason: demo}");
    draw("c is cordoned", cluster.run_job(&pod("batch")));
    Some(())
}

fn large_cluster() -> Option<()> {
    println!("\nStarting a cluster of 1,000 nodes: 800 in zone a, 100 in b and 100 in c...");
    let cluster = &large::fill(Cluster::api_server(&[])?).with_scheduler();
    let _install = cluster.install(2, json!({"pins": {"enabled": true}}));
    cluster.wait_for_fences(&ZONES);

    println!("\n5. Sixty Spark applications of ten pods, each in its own namespace");
    for (title, pod) in both() {
        let (whole, per_zone) = large::run_gangs(cluster, &pod);
        draw(large::PODS, &format!("{title}: {whole} of 60 are each in one zone"), per_zone);
    }
    Some(())
}

fn both() -> [(&'static str, Value); 2] {
    [("without the flag", unflagged(pod("batch"))), ("with the flag", pod("batch"))]
}
