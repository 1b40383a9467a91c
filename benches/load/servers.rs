//! CPU for each review: zonespread, the floor and the typed way, over TLS on 16 keep-alive connections.

use std::process::Command;

use crate::budget::against;
use crate::measure::{Cost, Load, in_turns};
use crate::stream::{self, POOLS};
use crate::support::objects::unflagged;
use crate::support::samples::{SIZES, pools};
use crate::support::{Server, Standalone};

/// Times the floor, for a pod of 8 KB that is patched.
const BUDGET: f64 = 2.0;
const HEADING: &str =
    "| Review | Server | CPU a review | Times the floor | Reviews/s | Peak memory |\n|---|---|---|---|---|---|";

pub fn compare_usual_pods() {
    let mut rows = vec![("patched", POOLS, stream::reviews(8_000, |pod| pod))];
    rows.push(("patched, 1,000 pools", 1_000, rows[0].2.clone()));
    rows.push(("patched, bulk under other keys", POOLS, stream::untrimmable(&rows[0].2)));
    rows.push(("skipped", POOLS, stream::reviews(8_000, unflagged)));
    println!("{HEADING}");
    let ratio = compare("8 KB", &rows);
    println!("\nA patched pod costs {} times the floor.", against(ratio, BUDGET));
}

pub fn compare_other_sizes() {
    println!("{HEADING}");
    if let Some(review) = crate::captured::job_review() {
        compare(&format!("one real pod, {:.1} KB", review.len() as f64 / 1e3), &[("patched", 1, vec![review])]);
    }
    for (size, bytes) in SIZES.into_iter().filter(|(_, bytes)| *bytes != 8_000) {
        let (patched, skipped) = (stream::reviews(bytes, |pod| pod), stream::reviews(bytes, unflagged));
        compare(size, &[("patched", POOLS, patched), ("skipped", POOLS, skipped)]);
    }
}

/// Each row has a name, a number of pools and reviews. The rivals get those of the first, whose ratio is returned.
fn compare(size: &str, rows: &[(&str, usize, Vec<Vec<u8>>)]) -> f64 {
    // Fresh processes, so that the peak of memory is that of the row.
    let own = Vec::from_iter(rows.iter().map(|(_, count, _)| Standalone::start(&pools(*count))));
    let authorities = Vec::from_iter(own.iter().map(|server| std::fs::read(server.path("tls/ca.crt")).unwrap()));
    let [floor, typed] = ["floor", "typed"].map(|kind| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        Server::start(command.args(["baseline", kind]).arg(own[0].path("tls")), &own[0].path(kind))
    });
    let rival = |name: &str, server| (name.to_owned(), server, Load::of(server, &authorities[0], &rows[0].2));
    let mut all = vec![rival("floor", &floor)];
    for (((name, _, reviews), server), ca) in rows.iter().zip(&own).zip(&authorities) {
        let answer = server.connect().call("POST", "/mutate", &reviews[0]).unwrap().body;
        assert_eq!(answer.contains("JSONPatch"), name.starts_with("patched"));
        all.push((format!("zonespread, {name}"), server, Load::of(server, ca, reviews)));
    }
    all.push(rival("typed", &typed));

    let (servers, loads): (Vec<_>, Vec<_>) = all.into_iter().map(|(name, server, load)| ((name, server), load)).unzip();
    let costs = in_turns(&loads);
    for ((name, server), Cost { micros, rate }) in servers.iter().zip(&costs) {
        let (ratio, memory) = (micros / costs[0].micros, server.peak_megabytes());
        println!("| {size} | {name} | {micros:.1} µs | {ratio:.2} | {rate:.0} | {memory:.1} MB |");
    }
    costs[1].micros / costs[0].micros
}
