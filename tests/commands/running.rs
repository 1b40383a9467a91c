//! Runs a command, and holds what it printed.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Cluster, NAMESPACE, objects, run, zonespread};

/// Commands run here, so that they name fixtures as a user names files.
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/fixtures");

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// `line` holds the arguments, which have no spaces in them.
    pub fn of(mut command: Command, line: &str, input: &[u8]) -> Self {
        command.args(line.split_whitespace()).current_dir(FIXTURES);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that fails early does not read its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The output, which must fit a terminal.
    #[track_caller]
    pub fn text(&self) -> &str {
        let wide = self.out.lines().find(|line| line.chars().count() > 80);
        assert_eq!(wide, None, "a line is wider than 80 columns");
        &self.out
    }

    /// Wherever the lines were broken.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let all = Vec::from_iter(self.text().split_whitespace().chain(self.err.split_whitespace())).join(" ");
        assert!(all.contains(words), "{words:?} is not in:\n{}{}", self.out, self.err);
        self
    }
}

pub fn offline(line: &str) -> Ran {
    piped(line, "")
}

pub fn piped(line: &str, input: impl AsRef<[u8]>) -> Ran {
    Ran::of(zonespread(), line, input.as_ref())
}

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()
}

impl Cluster {
    pub fn command(&self, line: &str) -> Ran {
        Ran::of(self.zonespread(), line, b"")
    }

    /// Applies a fixture, with its ConfigMaps in the webhook's namespace.
    pub fn apply(&self, name: &str) {
        run(self
            .tool("kubectl")
            .args(["apply", "--validate=false", "-n", NAMESPACE, "-f"])
            .arg(format!("{FIXTURES}/{name}")));
    }

    pub fn add_node(&self, name: &str, zone: &str, changes: Value) {
        self.post("/api/v1/nodes", &objects::with(objects::node(name, zone), changes));
    }

    /// Runs `doctor`, and returns its findings as `subject: code`, having checked that each says what to do.
    #[track_caller]
    pub fn findings(&self, flags: &str) -> Vec<String> {
        let ran = self.command(&format!("doctor -o json {flags}"));
        let checks = ran.json()["checks"].as_array().unwrap().clone();
        let findings: Vec<_> = checks.iter().filter(|check| check["code"].is_string()).collect();
        assert!(findings.iter().all(|finding| finding["help"].is_string()));
        ran.exits(i32::from(!findings.is_empty()));
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        findings.iter().map(|finding| format!("{}: {}", text(&finding["subject"]), text(&finding["code"]))).collect()
    }

    /// Stands in for the EndpointSlice controller. Its addresses may not be loopback ones, and nothing calls them.
    pub fn set_endpoints(&self, ready: bool) {
        let path = format!("/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/endpointslices");
        let _ = self.request("DELETE", &format!("{path}/zonespread-1"), None);
        let slice = json!({
            "metadata": {"name": "zonespread-1", "labels": {"kubernetes.io/service-name": "zonespread"}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": ready}}],
        });
        self.post(&path, &slice);
    }
}
