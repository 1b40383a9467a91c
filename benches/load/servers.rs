//! CPU for each review: zonespread, the floor and the typed way, over TLS on 16 keep-alive connections.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::measure::{cpu_micros, quantile};
use crate::support::objects::{is_patched, review};
use crate::support::samples::{SIZES, job_pod, pools, service_pod, untrimmable_review};
use crate::support::{Connection, Server, Standalone};

const CONNECTIONS: usize = 16;
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(1);

/// One round's CPU microseconds for each review, and reviews a second.
fn load(server: &Server, ca: &[u8], body: &[u8]) -> (f64, f64) {
    let request = Connection::request("POST", "/mutate?timeout=3s", body);
    let connections = [(); CONNECTIONS].map(|()| Connection::tls(server.address, "localhost", ca).unwrap());
    let (cpu, started) = (cpu_micros(server), Instant::now());
    let send = |mut connection: Connection| {
        let once =
            || connection.send(&request).and_then(|()| connection.reply()).map(|reply| assert_eq!(reply.status, 200));
        std::iter::repeat_with(once).map(Result::unwrap).take_while(|()| started.elapsed() < ROUND).count() + 1
    };
    let count: usize = std::thread::scope(|scope| {
        connections
            .map(|connection| scope.spawn(move || send(connection)))
            .map(|thread| thread.join().unwrap())
            .iter()
            .sum()
    });
    ((cpu_micros(server) - cpu) / count as f64, count as f64 / started.elapsed().as_secs_f64())
}

pub fn compare() {
    println!(
        "| Review | Server | CPU a review | Times the floor | Reviews/s | Peak memory |\n|---|---|---|---|---|---|"
    );
    for (size, bytes) in SIZES {
        // Fresh processes for each size, so that the peak of memory is that size's.
        let [patching, skipping, many] = [1, 1, 1000].map(|count| Standalone::start(&pools(count)));
        let [floor, typed] = ["floor", "typed"].map(|kind| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            Server::start(command.args(["baseline", kind]).arg(patching.path("tls")), &patching.path(kind))
        });
        let (job, service) = (job_pod(bytes), service_pod(bytes));
        assert!(is_patched(&patching.admit(&job)) && !is_patched(&skipping.admit(&service)));
        let ca = |server: &Standalone| std::fs::read(server.path("tls/ca.crt")).unwrap();
        let mut rows = vec![
            ("floor", &floor, ca(&patching), review(&job)),
            ("zonespread, skipped", &*skipping, ca(&skipping), review(&service)),
            ("zonespread, patched", &*patching, ca(&patching), review(&job)),
            ("typed", &typed, ca(&patching), review(&job)),
        ];
        if size == "8 KB" {
            rows.insert(3, ("zonespread, patched, 1,000 pools", &*many, ca(&many), review(&job)));
            rows.insert(4, ("zonespread, patched, untrimmable", &*patching, ca(&patching), untrimmable_review()));
        }

        // In turns, so that a change in the machine's speed falls on all alike.
        let round = |_| rows.iter().map(|(_, server, ca, body)| load(server, ca, body)).collect::<Vec<_>>();
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let cpu = |row: usize| quantile(rounds.iter().map(|round| round[row].0), 0.5);
        for (row, (name, server, ..)) in rows.iter().enumerate() {
            let (rate, memory) = (quantile(rounds.iter().map(|round| round[row].1), 0.5), server.peak_megabytes());
            println!(
                "| {size} | {name} | {:.1} µs | {:.2} | {rate:.0} | {memory:.1} MB |",
                cpu(row),
                cpu(row) / cpu(0)
            );
        }
    }
}
