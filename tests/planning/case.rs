//! One run of a planning command on files.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::objects::manifests;
use crate::support::zonespread;

pub struct Case {
    command: Command,
    folder: TempDir,
    files: usize,
}

impl Case {
    pub fn new(subcommand: &str) -> Self {
        Self::of(zonespread(), subcommand)
    }

    pub fn of(mut command: Command, subcommand: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        command.arg(subcommand).current_dir(folder.path());
        Self { command, folder, files: 0 }
    }

    pub fn args(mut self, args: &str) -> Self {
        self.command.args(args.split_whitespace());
        self
    }

    pub fn file(mut self, flag: &str, text: &str) -> Self {
        self.files += 1;
        let name = format!("file-{}", self.files);
        std::fs::write(self.folder.path().join(&name), text).unwrap();
        self.command.args([flag, &name]);
        self
    }

    pub fn objects(self, flag: &str, items: &[Value]) -> Self {
        self.file(flag, &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
    }

    pub fn pool(self, name: &str, text: &str) -> Self {
        self.file("--config", &manifests(&[("pool", name, text)]))
    }

    /// The exit code and standard output of a command that did its work.
    #[track_caller]
    pub fn text(mut self) -> (i32, String) {
        let output = self.command.output().unwrap();
        let code = output.status.code().filter(|code| *code < 2);
        (code.unwrap_or_else(|| panic!("{output:?}")), String::from_utf8(output.stdout).unwrap())
    }

    #[track_caller]
    pub fn json(self) -> (i32, Value) {
        let (code, text) = self.args("-o json").text();
        (code, serde_json::from_str(&text).unwrap())
    }

    pub fn warnings(mut self) -> String {
        String::from_utf8(self.command.output().unwrap().stderr).unwrap()
    }

    #[track_caller]
    pub fn assert_rejected(mut self, cause: &str) {
        let output = self.command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && output.stdout.is_empty() && message.contains(cause), "{output:?}");
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The pods of all pools in the zones a, b and c, and then those that are Pending. `side` is before or after.
pub fn pods_per_zone(forecast: &Value, side: &str) -> [u64; 4] {
    let mut counts = [0; 4];
    for pool in list(&forecast["pools"]) {
        for row in list(&pool["zones"]) {
            counts[["a", "b", "c"].iter().position(|zone| row["zone"] == *zone).unwrap()] +=
                row[side]["pods"].as_u64().unwrap();
        }
        counts[3] += pool["pending"][side]["pods"].as_u64().unwrap();
    }
    counts
}
