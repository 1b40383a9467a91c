//! The command line: one file a command, with input and rendering beside them.

mod check;
mod config_maps;
mod cordon;
mod describe;
mod dev_cert;
mod doctor;
mod explain;
mod fence;
mod input;
mod output;
mod pause;
mod plan;
mod report;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Decides which availability zones batch pods run in.
///
/// Commands exit with 0 if all is fine, 1 if they have findings, and 2 if they were misused or could not run.
#[derive(Parser)]
#[command(name = "zonespread", version = crate::model::build::IN_FULL.as_str(), max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Explain(explain::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    Report(report::Args),
    #[command(visible_alias = "cordons")]
    Cordon(cordon::Args),
    Uncordon(cordon::lift::Args),
    Pause(pause::Args),
    Resume(pause::resume::Args),
    #[command(flatten)]
    Plan(plan::Command),
    Schema(describe::SchemaArgs),
    Completions(describe::CompletionsArgs),
    DevCert(dev_cert::Args),
    Fence(fence::Args),
}

/// How a command that could do its work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Fine = 0,
    Findings = 1,
}

impl Exit {
    fn of(has_findings: bool) -> Self {
        if has_findings { Self::Findings } else { Self::Fine }
    }
}

/// Why a command could not do its work. It exits with 2.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("cannot find a cluster: {0}")]
    Kubeconfig(String),
    #[error("{context}: {cause}")]
    Io { context: String, cause: std::io::Error },
    /// A file, or an answer of the API server, that holds something else than it should.
    #[error("{origin}: {cause}")]
    Input { origin: String, cause: String },
    #[error(transparent)]
    Cordon(#[from] crate::analysis::cordon::Error),
    #[error(transparent)]
    Files(#[from] crate::sources::files::Error),
    #[error(transparent)]
    Cluster(#[from] crate::sources::cluster::Error),
    #[error(transparent)]
    Certificate(#[from] crate::pki::Error),
    #[error(transparent)]
    Server(#[from] crate::server::Error),
}

impl Error {
    /// The HTTP status, if the API server refused.
    fn code(&self) -> Option<u16> {
        match self {
            Self::Cluster(error) => error.code(),
            _ => None,
        }
    }
}

/// Runs the `zonespread` command with the process's arguments.
pub fn run() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Explain(args) => explain::run(&args),
        Command::Check(args) => check::run(args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Cordon(args) => cordon::run(args),
        Command::Uncordon(args) => cordon::lift::run(args),
        Command::Pause(args) => pause::run(args),
        Command::Resume(args) => pause::resume::run(args),
        Command::Plan(command) => command.run(),
        Command::Schema(args) => describe::schema(&args),
        Command::Completions(args) => describe::completions(&args),
        Command::DevCert(args) => dev_cert::run(&args),
        Command::Fence(_) => fence::run(),
    };
    match result {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            output::error(&error.to_string());
            ExitCode::from(2)
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("write a duration like 90s, 1h30m or 7d")]
struct InvalidDuration;

/// Reads `90s`, `2h`, `1h30m` or `7d`.
fn parse_duration(text: &str) -> Result<jiff::SignedDuration, InvalidDuration> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.ok().filter(|duration| !duration.is_negative()).ok_or(InvalidDuration)
}
