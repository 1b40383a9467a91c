//! `zonespread report`

mod draw;

use std::path::PathBuf;

use jiff::Timestamp;

use super::input::{ClusterArgs, ConfigArgs, Scope, history, inventory, reach, saved};
use super::output::OutputArgs;
use super::{Error, Exit};
use crate::analysis::report::{self, Report, report};

/// Show where batch pods run, and which need a look
///
/// For each pool: pods and requested CPU per zone, with the skew. Then zones that are sick, pods that hang in
/// ContainerCreating, gangs that are split, pods that should have been patched, and patched pods or followers that are
/// Pending; it exits with 1 if there are any. For a pool in audit mode, what enforcing would change. It changes nothing.
#[derive(clap::Args)]
#[command(after_long_help = "Examples:
  zonespread report -A
  kubectl get nodes,pods,namespaces -A -o json > saved.json
  zonespread report -f saved.json --config config/")]
pub struct Args {
    /// Saved nodes, pods and namespaces, not the cluster's: a file, a folder or - (repeatable)
    #[arg(long, short, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// When the files were saved, such as 2027-01-01T12:00:00Z [default: the latest time in them]
    #[arg(long, value_name = "TIME", requires = "filename")]
    saved_at: Option<Timestamp>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let mut config = args.config.load(&args.cluster)?;
    let connection = args.filename.is_empty().then(|| args.cluster.connect()).transpose()?;
    let namespace = connection.map_or(args.scope.in_files(), |connection| args.scope.in_cluster(connection));
    let (inventory, history, saved_at) = match connection {
        Some(connection) => {
            (inventory::from_cluster(connection, namespace)?, history::from_cluster(&args.cluster)?, None)
        }
        None => {
            let saved = saved::read(&args.filename)?;
            (saved.inventory, saved.history, args.saved_at.or(saved.time))
        }
    };
    if connection.is_none() && inventory.nodes.is_empty() {
        let help = "save them with `kubectl get nodes,pods,namespaces -A -o json`";
        return Err(Error::Usage(format!("the files hold no nodes, which give pods their zones: {help}")));
    }
    if connection.is_some() {
        args.config.warn_of_omissions(&args.cluster, &config);
    }
    inventory::share_namespaces(&inventory, &mut config);

    let unreached = &reach::unreached(connection)?;
    let scope = report::Scope { namespace, has_every_pod: connection.is_none() || namespace.is_none(), unreached };
    let now = saved_at.unwrap_or_else(Timestamp::now);
    let report = Report { saved_at, ..report(&config, &inventory, &history, &scope, now) };
    args.output.show(&report, |page, report| draw::draw(page, report, namespace))?;
    Ok(Exit::of(report.has_findings()))
}
