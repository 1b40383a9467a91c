//! Requests that are wrong, huge or slow.

use serde_json::json;

use crate::batch_pool;
use crate::support::objects::{is_patched, pod, with};
use crate::support::{Connection, Standalone, wait_until};

#[test]
fn rejects_what_is_no_review_with_a_4xx_and_the_cause() {
    let server = Standalone::start(&batch_pool());
    for (method, path, body, status, cause) in [
        ("POST", "/mutate", "{\"request\": {}}", 400, "missing field `uid`"),
        ("POST", "/validate", "nonsense", 400, "not an AdmissionReview"),
        ("GET", "/mutate", "", 405, "POST an AdmissionReview"),
        ("POST", "/", "", 404, "/mutate"),
    ] {
        let reply = server.connect().call(method, path, body.as_bytes()).unwrap();
        assert!(
            reply.status == status && reply.body.contains(cause) && !reply.headers.contains("retry-after"),
            "{reply:?}"
        );
    }
}

#[test]
fn accepts_18_mb_and_rejects_more_than_20_mib_unread() {
    let server = Standalone::start(&batch_pool());
    assert!(is_patched(&server.admit(&with(pod("batch"), json!({"spec": {"hostname": "x".repeat(18_000_000)}})))));

    let mut connection = server.connect();
    connection.send(b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: 20971521\r\n\r\n").unwrap();
    let reply = connection.reply().unwrap();
    assert_eq!((reply.status, reply.body.trim()), (413, "the review is larger than 20 MiB"));
}

#[test]
fn cuts_off_stalled_handshakes_headers_and_bodies() {
    let server = Standalone::start(&batch_pool());
    let (mut handshake, mut headers, mut body) =
        (Connection::plain(server.address).unwrap(), server.connect(), server.connect());
    headers.send(b"POST /mutate HTTP/1.1\r\nHo").unwrap();
    body.send(b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{").unwrap();
    assert!(is_patched(&server.admit(&pod("batch"))));

    assert_eq!(body.reply().unwrap().status, 408);
    assert!(handshake.reply().is_err() && headers.reply().is_err());
    for stage in ["handshake", "header", "body"] {
        wait_until(stage, || server.metric(&format!("refusals_total{{reason=\"{stage}_timeout\"}}")) == 1.0);
    }
}

#[test]
fn rejects_and_counts_a_head_past_32_kib() {
    let server = Standalone::start(&batch_pool());
    let status = |head: String| {
        let mut connection = server.connect();
        // The answer may come before all is sent.
        let _ = connection.send(head.as_bytes());
        connection.reply().map(|reply| reply.status)
    };
    let of_size = |size: usize| format!("GET / HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(size - 23));
    assert_eq!(status(of_size(32 << 10)).unwrap(), 404);
    let many = format!("GET / HTTP/1.1\r\n{}\r\n", "A: a\r\n".repeat(101));
    for head in [of_size((32 << 10) + 1), of_size(40_000), of_size(400_000), many] {
        // Closing with bytes unread resets the connection, which can overtake the answer.
        assert_eq!(status(head).unwrap_or(431), 431);
    }
    wait_until("the count", || server.metric(r#"refusals_total{reason="headers_too_large"}"#) == 4.0);
}
