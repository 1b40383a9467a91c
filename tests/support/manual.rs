//! The commands and examples of the manual, run as a reader would paste them.

use std::path::Path;
use std::process::Command;

use super::{Cluster, tools};

/// The text of each fenced block in this language.
pub fn blocks<'p>(page: &'p str, language: &str) -> Vec<&'p str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The commands of a block, each on one line and without its comment.
pub fn commands(block: &str) -> Vec<String> {
    let joined = block.replace("\\\n", "");
    let lines = joined.lines().map(|line| line.split_once("# ").map_or(line, |(command, _)| command).trim());
    lines.filter(|line| !line.is_empty()).map(String::from).collect()
}

impl Cluster {
    /// Runs the line in a shell, in the folder, and returns all that it printed.
    /// It must succeed, but `zonespread` may exit with 1, which only says that it has findings.
    #[track_caller]
    pub fn paste(&self, line: &str, folder: &Path, kubeconfig: &Path) -> String {
        let binary = Path::new(env!("CARGO_BIN_EXE_zonespread"));
        let path = format!("{}:{}:/usr/bin:/bin", binary.parent().unwrap().display(), tools().unwrap().display());
        let mut shell = Command::new("bash");
        shell.env_clear().env("PATH", path).env("HOME", self.path("")).env("KUBECONFIG", kubeconfig);
        let output = shell.args(["--norc", "-o", "pipefail", "-c", line]).current_dir(folder).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let has_findings = line.starts_with("zonespread ") && output.status.code() == Some(1);
        assert!(output.status.success() || has_findings, "{line}\n{printed}");
        printed
    }
}
