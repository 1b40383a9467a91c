//! A log whose reader stalls or leaves.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use serde_json::{Value, json};

use crate::batch_pool;
use crate::support::objects::{pod, review, with};
use crate::support::{Connection, Standalone, wait_until};

struct Logging {
    child: Child,
    reviews: Connection,
    admin: SocketAddr,
    _folder: tempfile::TempDir,
}

impl Logging {
    fn start(is_non_blocking: bool) -> (Self, impl Iterator<Item = Value>) {
        let ((mut command, folder), (ours, theirs)) = (Standalone::prepare(&batch_pool()), UnixStream::pair().unwrap());
        theirs.set_nonblocking(is_non_blocking).unwrap();
        ours.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let child = command.stdout(OwnedFd::from(theirs)).spawn().unwrap();
        let mut lines = BufReader::new(ours).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let listening = lines.find(|line| line["message"] == "listening").unwrap();
        let address = |field: &str| listening[field].as_str().unwrap().parse().unwrap();
        let ca = std::fs::read(folder.path().join("tls/ca.crt")).unwrap();
        let reviews = Connection::tls(address("listen"), "localhost", &ca).unwrap();
        (Self { child, reviews, admin: address("admin_listen"), _folder: folder }, lines)
    }

    /// The name is logged, and each of its characters takes six bytes there.
    fn review(&mut self, name: &str, times: usize) {
        let body = review(&with(pod("batch"), json!({"metadata": {"generateName": name}})));
        (0..times).for_each(|_| assert_eq!(self.reviews.call("POST", "/mutate", &body).unwrap().status, 200));
    }

    fn dropped(&self) -> usize {
        let metrics = Connection::plain(self.admin).unwrap().call("GET", "/metrics", b"").unwrap().body;
        metrics.lines().find_map(|line| line.strip_prefix("zonespread_log_lines_dropped_total ")?.parse().ok()).unwrap()
    }
}

impl Drop for Logging {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn a_stuck_reader_stalls_no_review_and_each_line_is_written_or_counted() {
    for is_non_blocking in [false, true] {
        let (mut server, mut lines) = Logging::start(is_non_blocking);
        server.review(&"\u{1}".repeat(250), 3_000);
        let dropped = server.dropped();
        assert!(dropped > 0);
        assert!(lines.by_ref().take(3_000 - dropped).all(|line| line["message"] == "decision"));
        server.review("last", 1);
        assert_eq!(lines.next().unwrap()["pod"], "last");
    }
}

#[test]
fn counts_each_line_after_the_reader_has_left() {
    let (mut server, lines) = Logging::start(false);
    drop(lines);
    server.review("p", 20);
    wait_until("the count", || server.dropped() == 20);
}
