//! Ordinary reviews, among 500 stalled connections and 20 senders of 18 MB reviews.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::quantile;
use crate::support::objects::{review, with};
use crate::support::samples::{job_pod, pools};
use crate::support::{Connection, Standalone};

/// Just under the time after which the server would cut the stalled connections off.
const DURATION: Duration = Duration::from_millis(4_000);

pub fn survive() {
    let server = &Standalone::start(&pools(1));
    let huge = &Connection::request(
        "POST",
        "/mutate",
        &review(&with(job_pod(0), json!({"spec": {"hostname": "x".repeat(18_000_000)}}))),
    );
    let (ordinary, largest_unbudgeted) =
        (review(&job_pod(8_000)), Connection::request("POST", "/mutate", &[b' '; 65_536]));

    // A third each stall before the handshake, in the headers, and one byte short of a body.
    let stall = |index: usize| match [0, 20, largest_unbudgeted.len() - 1][index % 3] {
        0 => Connection::plain(server.address).unwrap(),
        bytes => {
            let mut connection = server.connect();
            connection.send(&largest_unbudgeted[..bytes]).unwrap();
            connection
        }
    };
    let _stalled: Vec<_> = (0..500).map(stall).collect();

    let started = Instant::now();
    let send_huge = move || {
        let once = || {
            let mut connection = server.connect();
            // A refusal comes before the body has been read, so the sender may only see its connection close.
            connection.send(huge).and_then(|()| connection.reply()).is_ok_and(|reply| reply.status == 200)
        };
        std::iter::from_fn(|| (started.elapsed() < DURATION).then(once)).filter(|answered| *answered).count()
    };
    let (mut connection, mut millis) = (server.connect(), Vec::new());
    let answered: usize = std::thread::scope(|scope| {
        let senders = [(); 20].map(|()| scope.spawn(send_huge));
        while started.elapsed() < DURATION {
            let sent = Instant::now();
            assert!(connection.call("POST", "/mutate", &ordinary).unwrap().body.contains("JSONPatch"));
            millis.push(sent.elapsed().as_secs_f64() * 1e3);
        }
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });

    let [p50, p99, worst] = [0.5, 0.99, 1.0].map(|fraction| quantile(millis.iter().copied(), fraction));
    println!("ordinary reviews: all {} patched; p50 {p50:.2} ms, p99 {p99:.1} ms, worst {worst:.0} ms", millis.len());
    println!(
        "18 MB reviews: {answered} answered, {} refused as busy",
        server.metric("refusals_total{reason=\"busy\"}")
    );
    println!("peak memory: {:.0} MB", server.peak_megabytes());
}
