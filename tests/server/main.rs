//! The real binary over real TLS, with its config and certificate in files.

mod examples;
mod limits;
mod log;
#[cfg(target_os = "linux")]
mod overload;
mod reload;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};

use self::support::objects::{FLAG, THREE_ZONES, is_patched, manifests, pod, review, with};
use self::support::{Connection, Standalone, wait_for, wait_until, zonespread};

fn batch_pool() -> String {
    manifests(&[("pool", "batch", THREE_ZONES)])
}

#[test]
fn logs_and_counts_each_decision_without_the_pods_contents() {
    let server = Standalone::start(&batch_pool());
    let secret = json!({"spec": {"containers": [{"name": "c", "env": [{"name": "TOKEN", "value": "hunter2"}]}]}});
    assert!(is_patched(&server.admit(&with(pod("batch"), secret))));
    server.admit(&with(
        pod("made-up"),
        json!({"metadata": {"generateName": "a\n{\"b", "annotations": {FLAG: "hunter2"}}}),
    ));

    let lines = wait_for("both lines", || {
        let all: Vec<Value> = server.process.log().lines().map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
        Some(all.into_iter().filter(|line| line["message"] == "decision").collect::<Vec<_>>())
            .filter(|lines| lines.len() == 2)
    });
    let fields = |line: &Value| {
        ["level", "pod", "pool", "outcome", "reason"].map(|name| line[name].as_str().unwrap().to_owned())
    };
    assert_eq!(fields(&lines[0]), ["INFO", "pod-", "batch", "patched", "spread"]);
    assert_eq!(fields(&lines[1]), ["INFO", "a\n{\"b", "made-up", "skipped", "flag_invalid"]);
    assert!(!server.process.log().contains("hunter2"));

    assert_eq!(
        server.metric(r#"decisions_total{pool="batch",workload="flagged",outcome="patched",reason="spread"}"#),
        1.0
    );
    assert_eq!(server.metric(r#"decisions_total{pool="(other)""#), 1.0);
    assert_eq!(server.metric(r#"warnings_total{reason="invalid_flag"}"#), 1.0);
    assert_eq!(server.metric("review_duration_seconds_count"), 2.0);
}

#[test]
fn a_series_is_there_before_its_first_count_and_dry_runs_have_their_own() {
    let server = Standalone::start(&batch_pool());
    let series = r#"zonespread_decisions_total{pool="batch",workload="flagged",outcome="patched",reason="spread""#;
    let serves = |line: &str| server.get("/metrics").unwrap().body.lines().any(|served| served == line);
    assert!(serves(&format!("{series}}} 0")) && serves(r#"zonespread_notes_total{reason="single_zone"} 0"#));

    for pod in [pod("batch"), with(pod("batch"), json!({"metadata": {"annotations": {FLAG: "perhaps"}}}))] {
        let dry_run = String::from_utf8(review(&pod)).unwrap().replace(r#""dryRun":false"#, r#""dryRun":true"#);
        server.connect().call("POST", "/mutate", dry_run.as_bytes()).unwrap();
    }
    assert!(serves(&format!("{series}}} 0")) && serves(&format!("{series},dry_run=\"true\"}} 1")));
    assert!(serves(r#"zonespread_warnings_total{reason="invalid_flag"} 0"#));
    assert!(serves(r#"zonespread_warnings_total{reason="invalid_flag",dry_run="true"} 1"#));
}

#[test]
fn goes_unready_on_sigterm_keeps_serving_and_then_drains() {
    let mut server = Standalone::start_with(&batch_pool(), &["--shutdown-delay=5s"]);
    let (mut idle, mut slow, body) = (server.connect(), server.connect(), review(&pod("batch")));
    server.process.terminate();
    wait_until("it to go unready", || !server.is_ready());
    assert!(server.get("/readyz").unwrap().body.contains("shutting down"));
    assert!(server.connect().call("POST", "/mutate", &body).unwrap().headers.contains("connection: close"));

    // A request that has begun when the listener closes is still answered.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let request = Connection::request("POST", "/mutate", &body);
    let (most, last) = request.split_at(request.len() - 1);
    slow.send(most).unwrap();
    wait_until("the listener to close", || Connection::plain(server.address).is_err());
    slow.send(last).unwrap();
    assert_eq!(slow.reply().unwrap().status, 200);
    assert!(idle.reply().is_err());
    assert!(server.process.wait().success());
    assert!(server.process.log().ends_with("\"stopped\"}\n"));
}

#[test]
fn rejects_a_bad_start_with_the_cause() {
    let refusal = |command: &mut std::process::Command| {
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(refusal(zonespread().args(["serve", "--config", "x"])).contains("needs --tls-cert"));
    assert!(refusal(zonespread().arg("serve")).contains("cannot find a cluster"));
    assert!(refusal(zonespread().args(["serve", "--tls-lifetime=1h"])).contains("a sixth of --tls-lifetime"));
    let (mut command, _folder) = Standalone::prepare("a: 1\nb: [");
    assert!(refusal(&mut command).contains("config.yaml, line 2"));
    let (mut command, _folder) = Standalone::prepare("");
    assert!(refusal(command.env("ZONESPREAD_TLS_KEY", "Cargo.toml")).contains("not an unencrypted PEM private key"));
}
