//! Many callers that stall, within a bound on memory and with ordinary reviews patched meanwhile.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::support::objects::{is_patched, manifests, review};
use crate::support::samples::{job_pod, pod_with_terms, pools};
use crate::support::{Connection, Standalone, wait_until};

const MOST_MEGABYTES: f64 = (128 << 20) as f64 / 1e6;

/// Connects them all first, so that they stall at the same time.
fn stall(server: &Standalone, count: usize, bytes: &[u8]) -> Vec<Connection> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let mut all: Vec<_> = (0..count).map(|_| server.connect()).collect();
    // One that is refused early may find its connection closed.
    all.iter_mut().for_each(|connection| drop(connection.send(bytes)));
    all
}

/// Without the program's own files, which the kernel can drop, and which are far larger in a debug build.
fn assert_within_bound(server: &Standalone, case: &str) {
    let held = server.peak_megabytes() - server.program_megabytes();
    println!("{case}: peak memory {held:.0} MB");
    assert!(held <= MOST_MEGABYTES);
}

#[test]
fn bodies_that_stall_at_64_kib() {
    let server = Standalone::start(&pools(1));
    for (round, framing) in
        ["Content-Length: 65536\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n10000\r\n"].into_iter().enumerate()
    {
        let request = format!("POST /mutate HTTP/1.1\r\nHost: x\r\n{framing}{}", " ".repeat(65_535));
        let _stalled = stall(&server, 960, request.as_bytes());
        wait_until("all to be refused", || {
            assert!(is_patched(&server.admit(&job_pod(8_000))));
            server.metric("refusals_total") >= 960.0 * (round + 1) as f64
        });
        assert_within_bound(&server, framing.lines().next().unwrap());
    }
}

#[test]
fn callers_that_never_read_large_answers() {
    let racks: Vec<_> = (0..30).map(|index| format!("rack-{index:055}")).collect();
    let server =
        Standalone::start(&manifests(&[("pool", "batch", &json!({"nodeAffinity": {"row": racks}}).to_string())]));
    let request = Connection::request("POST", "/mutate", &review(&pod_with_terms(200)));
    let mut reader = server.connect();
    assert!(reader.send(&request).and_then(|()| reader.reply()).unwrap().body.len() > 500_000);
    let _deaf = stall(&server, 200, &request);
    wait_until("all to be decided", || server.metric("review_duration_seconds_count") > 200.0);
    assert!(is_patched(&server.admit(&job_pod(8_000))));
    assert_within_bound(&server, "unread answers");
}

/// On loopback the kernel takes megabytes for a caller that does not read. A uid comes back whole, and is cheap.
#[test]
fn unread_answers_use_up_their_budget_until_the_write_timeout() {
    let server = Standalone::start(&pools(1));
    let body = json!({"request": {"uid": "u".repeat(12 << 20)}}).to_string();
    let count = |reason: &str| server.metric(&format!("refusals_total{{reason=\"{reason}\"}}"));
    let mut deaf = Vec::new();
    wait_until("the budget to run out", || {
        deaf.extend(stall(&server, 2, &Connection::request("POST", "/validate", body.as_bytes())));
        count("answers_unread") > 0.0
    });
    assert!(is_patched(&server.admit(&job_pod(8_000))));
    wait_until("the write timeout", || count("write_timeout") > 0.0);
    drop(deaf);
    wait_until("the budget", || {
        server.connect().call("POST", "/validate", body.as_bytes()).is_ok_and(|reply| reply.status == 200)
    });
}
