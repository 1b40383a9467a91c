//! `make demo`: where a real scheduler puts batch pods, without zonespread and with it.

#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use serde_json::json;

use self::support::Cluster;
use self::support::objects::{THREE_ZONES, pod, unflagged};
use self::support::scenarios::PODS;

fn draw(title: &str, per_zone: [usize; 3]) {
    println!("\n  {title}");
    for (zone, count) in ["a", "b", "c"].into_iter().zip(per_zone) {
        println!("    zone {zone} {count:3} {}", "█".repeat(count.div_ceil(2)));
    }
    match PODS - per_zone.iter().sum::<usize>() {
        0 => {}
        pending => println!("    Pending {pending}"),
    }
}

fn main() -> ExitCode {
    println!("Starting etcd, kube-apiserver, kube-scheduler and the Job controller, and installing the chart...");
    let Some(cluster) = Cluster::start() else { return ExitCode::FAILURE };
    let pools = json!({
        "batch": THREE_ZONES,
        "hard": format!("{THREE_ZONES}\nspread: [{{whenUnsatisfiable: DoNotSchedule}}]"),
        "shared": format!("{THREE_ZONES}\nstrategy: rotate"),
    });
    let install = cluster.install(1, json!({"pools": pools}));
    cluster.add_skewed_nodes();
    println!("There are 30 nodes of 16 CPUs: 24 in zone a, 3 in b and 3 in c. Each pod takes 1 CPU.");

    println!("\n1. One Job of {PODS} pods");
    draw("without the flag", cluster.run_job(&unflagged(pod("batch"))));
    draw("with the flag", cluster.run_job(&pod("batch")));

    println!("\n2. One pod in each of {PODS} namespaces");
    draw("hard spread, which counts one namespace only", cluster.run_in_many_namespaces(&pod("hard"), drop));
    draw("strategy: rotate", cluster.run_in_many_namespaces(&pod("shared"), drop));

    println!("\n3. Thirty Spark applications of three pods");
    for (title, pod) in [("without the flag", unflagged(pod("batch"))), ("with the flag", pod("batch"))] {
        let (whole, per_zone) = cluster.run_gangs(&pod, 3);
        draw(&format!("{title}: {whole} of 30 are each in one zone"), per_zone);
    }

    println!("\n4. The Job again, while zone c is sick");
    install.configure("cordon", "cordon-c", "{zone: c, reason: demo}");
    draw("c is cordoned", cluster.run_job(&pod("batch")));
    ExitCode::SUCCESS
}
