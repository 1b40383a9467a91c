//! What every command shares with kubectl.

use std::process::Stdio;

use serde_json::json;

use crate::running::{FIXTURES, Ran, offline, piped};
use crate::support::objects::{pod, with};
use crate::support::zonespread;

const EXPLAIN: &str = "explain -f job.yaml --config config.yaml";

#[test]
fn colours_unless_told_not_to() {
    let is_coloured = |variables: &[&str]| {
        let mut command = zonespread();
        command.envs(variables.iter().map(|name| (name, "1")));
        Ran::of(command, EXPLAIN, b"").exits(0).out.contains('\u{1b}')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

#[test]
fn is_quiet_on_a_closed_pipe() {
    for line in [EXPLAIN, "check config.yaml", "schema", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = zonespread();
        let output =
            command.args(line.split(' ')).current_dir(FIXTURES).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""), "{line}");
    }
}

#[test]
fn prints_control_characters_as_text() {
    let name = "a\u{1b}[2J\u{9b}\u{202e}";
    let named = with(pod("batch"), json!({"metadata": {"name": name}})).to_string();
    for format in ["text", "json", "yaml"] {
        let mut command = zonespread();
        command.env("CLICOLOR_FORCE", "1");
        let out =
            Ran::of(command, &format!("explain -f - --config config.yaml -o {format}"), named.as_bytes()).exits(0).out;
        assert!(out.contains("[2J") && !out.contains("\u{1b}[2J") && !out.contains(['\u{9b}', '\u{202e}']), "{out:?}");
    }
    let failed =
        piped("explain -f - --config config.yaml", json!({"kind": "Job", "metadata": {"name": name}}).to_string());
    failed.exits(2).says(r"Job a\u{1b}[2J");
}

#[test]
fn reads_folders() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["job.yaml", "config.yaml"] {
        std::fs::copy(format!("{FIXTURES}/{name}"), folder.path().join(name)).unwrap();
    }
    let path = folder.path().display();
    assert_eq!(offline(&format!("explain -f {path} --config {path}")).exits(0).out, offline(EXPLAIN).out);
}

#[test]
fn rejects_standard_input_twice() {
    piped("explain -f - --config -", "").exits(2).says("only once");
}

#[test]
fn uses_the_kubeconfig_and_context_that_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{closed}")}}],
        "users": [{"name": "u", "user": {}}],
        "contexts": [{"name": "down", "context": {"cluster": "c", "user": "u"}}],
    });
    let path = folder.path().join("kubeconfig");
    std::fs::write(&path, config.to_string()).unwrap();
    let doctor = |context| offline(&format!("doctor --kubeconfig {} --context {context}", path.display())).exits(2);
    doctor("down").says("cannot reach the API server");
    doctor("other").says("cannot find a cluster").says("other");

    let mut behind_a_proxy = zonespread();
    behind_a_proxy.env("KUBECONFIG", &path).env("HTTPS_PROXY", format!("http://{closed}"));
    Ran::of(behind_a_proxy, "doctor --context down", b"").exits(2).says("cannot reach the API server");
}

#[test]
fn completes_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = offline(&format!("completions {shell}")).exits(0).out;
        assert!(script.contains("uncordon") && script.contains("all-namespaces"), "{shell}");
    }
}
