//! CPU for each review: zonespread, the floor and the typed way, over TLS on 16 keep-alive connections.

use std::process::Command;

use crate::measure::{Cost, Load, in_turns};
use crate::support::objects::{is_patched, review};
use crate::support::samples::{SIZES, job_pod, pools, service_pod, untrimmable_review};
use crate::support::{Connection, Server, Standalone};

pub fn compare() {
    println!(
        "| Review | Server | CPU a review | Times the floor | Reviews/s | Peak memory |\n|---|---|---|---|---|---|"
    );
    let real =
        crate::captured::job_review().map(|body| (format!("real, {:.1} KB", body.len() as f64 / 1e3), 0, Some(body)));
    for (size, bytes, real) in real.into_iter().chain(SIZES.map(|(size, bytes)| (size.into(), bytes, None))) {
        // Fresh processes for each size, so that the peak of memory is that size's.
        let [patching, skipping, many] = [1, 1, 1000].map(|count| Standalone::start(&pools(count)));
        let [floor, typed] = ["floor", "typed"].map(|kind| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            Server::start(command.args(["baseline", kind]).arg(patching.path("tls")), &patching.path(kind))
        });
        let (job, service) = (job_pod(bytes), service_pod(bytes));
        assert!(is_patched(&patching.admit(&job)) && !is_patched(&skipping.admit(&service)));
        let ca = |server: &Standalone| std::fs::read(server.path("tls/ca.crt")).unwrap();
        let of_job = real.clone().unwrap_or_else(|| review(&job));
        let answer =
            Connection::tls(patching.address, "localhost", &ca(&patching)).unwrap().call("POST", "/mutate", &of_job);
        assert!(answer.unwrap().body.contains("JSONPatch"));
        let mut rows = vec![
            ("floor", &floor, ca(&patching), of_job.clone()),
            ("zonespread, skipped", &*skipping, ca(&skipping), review(&service)),
            ("zonespread, patched", &*patching, ca(&patching), of_job.clone()),
            ("typed", &typed, ca(&patching), of_job),
        ];
        if real.is_some() {
            rows.remove(1);
        }
        if size == "8 KB" {
            rows.insert(3, ("zonespread, patched, 1,000 pools", &*many, ca(&many), review(&job)));
            rows.insert(4, ("zonespread, patched, untrimmable", &*patching, ca(&patching), untrimmable_review()));
        }

        let costs = in_turns(&Vec::from_iter(rows.iter().map(|(_, server, ca, body)| Load::of(server, ca, body))));
        for ((name, server, ..), Cost { micros, rate }) in rows.iter().zip(&costs) {
            let (ratio, memory) = (micros / costs[0].micros, server.peak_megabytes());
            println!("| {size} | {name} | {micros:.1} µs | {ratio:.2} | {rate:.0} | {memory:.1} MB |");
        }
    }
}
