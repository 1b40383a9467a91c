//! `zonespread doctor`

mod addresses;
mod dry_run;
mod image;
mod install;
mod pins;
mod pools;
mod view;
mod visit;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indexmap::IndexSet;
use serde::Serialize;
use strum::VariantNames;

use super::input::{ClusterArgs, ConfigArgs, namespace_name};
use super::output::{BAD, BOLD, DIM, GOOD, OutputArgs, PLAIN, Page, WARN, plural};
use super::{Error, Exit};
use crate::analysis::doctor::{Check, Code, Status};

/// Test the install from end to end, and compare each pool with the nodes
///
/// A webhook that fails open hides its own faults. This sends a pod through the API server as a dry run, and checks the
/// registration, endpoints, certificate, caBundle, config, pauses, cluster view and fences. It then compares each pool
/// with the nodes and with Karpenter's NodePools. With --config, it compares the pools in those files. It stores
/// nothing, and exits with 1 on an error or a warning. It ends with a list of what it could not check.
#[derive(clap::Args)]
pub struct Args {
    /// The namespace for the dry run [default: one that the registration selects]
    #[arg(long, short, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// Leave out a finding (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Code::VARIANTS).try_map(|code| code.parse::<Code>()))]
    allow: Vec<Code>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
struct Diagnosis {
    errors: usize,
    warnings: usize,
    checks: Vec<Check>,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let proposed = (!args.config.paths.is_empty()).then(|| args.config.load(&args.cluster)).transpose()?;
    let mut visit = visit::Visit::new(args.cluster.connect()?);
    let installed = visit.install(args.cluster.webhook_namespace.as_deref(), args.namespace.as_deref())?;
    let config = proposed.as_ref().or(installed.as_ref());
    let (features, replica) = visit.view(config.map(|config| &config.snapshot))?;
    let machines = visit.machines()?;
    if let Some(replica) = &replica {
        let view = machines.as_ref().map(|machines| &machines.view);
        let fences = if features.pins { visit.pins(replica, installed.as_ref(), view)? } else { Default::default() };
        if let Some(machines) = &machines {
            visit.image(replica, fences, &machines.view)?;
            visit.autoscaler(replica, config, machines, features)?;
        }
    }
    if let Some(machines) = &machines {
        visit.pools(config, machines, features);
    }
    visit.checks.retain(|check| !check.code.is_some_and(|code| args.allow.contains(&code)));

    let count = |status| visit.checks.iter().filter(|check| check.status == status).count();
    let diagnosis = Diagnosis { errors: count(Status::Error), warnings: count(Status::Warning), checks: visit.checks };
    args.output.show(&diagnosis, draw)?;
    Ok(Exit::of(diagnosis.errors + diagnosis.warnings > 0))
}

fn draw(page: &mut Page, diagnosis: &Diagnosis) {
    const SUBJECT: usize = 9;
    const MESSAGE: usize = 23;
    for check in &diagnosis.checks {
        let (style, word) = match check.status {
            Status::Ok => (GOOD, "ok"),
            Status::Unknown => (DIM, "unknown"),
            Status::Warning => (WARN, "warning"),
            Status::Error => (BAD, "error"),
        };
        page.put(style.bold(), word).tab(SUBJECT).put(BOLD, &check.subject);
        if SUBJECT + check.subject.len() >= MESSAGE {
            page.end();
        }
        page.tab(MESSAGE).wrap(PLAIN, &check.message);
        if let Some(help) = &check.help {
            page.tab(MESSAGE - "to do: ".len()).put(style, "to do: ").wrap(PLAIN, help);
        }
    }
    page.gap()
        .put(BOLD, format!("{}, {}", plural(diagnosis.errors, "error"), plural(diagnosis.warnings, "warning")))
        .end();
    let unknown = diagnosis.checks.iter().filter(|check| check.status == Status::Unknown);
    let unknown = Vec::from_iter(IndexSet::<&str>::from_iter(unknown.map(|check| check.subject.as_str())));
    if !unknown.is_empty() {
        page.wrap(PLAIN, format!("Not checked, or only in part: {}", unknown.join(", ")));
    }
}
