//! `zonespread report`

mod draw;
mod summary;
pub(super) mod words;

use std::path::PathBuf;

use jiff::Timestamp;

use super::input::partial::{Published, Reader};
use super::input::view::ModeArgs;
use super::input::{ClusterArgs, ConfigArgs, Scope, inventory, reach, saved};
use super::output::OutputArgs;
use super::{Error, Exit};
use crate::analysis::inventory::Inventory;
use crate::analysis::report::summary::{Summary, add_enforced, summary};
use crate::analysis::report::{self, Facts, Install, Report, Unseen, report, sick_zones};
use crate::model::labels::keys;
use crate::view::Event;

/// Show where batch pods run, and which need a look
///
/// For each pool, it shows the pods and the requested CPUs in each zone, and the skew. Then it lists its findings:
/// sick or stalled zones, nodes that never became Ready, a zone with far more than its share, costly work, released
/// namespaces, pods that hang in ContainerCreating, split gangs, pods that should have been patched, and Pending pods,
/// with the cause and what to do. It exits with 1 if there are any.
/// It also shows pauses, pins that wait or were lifted, and what `enforce` would change for a pool in audit mode.
///
/// It changes nothing. With -n it needs only the right to list that namespace's pods, and says what it could not see.
#[derive(clap::Args)]
#[command(after_long_help = "Examples:
  zonespread report -A
  zonespread report -A --summary --cross-zone-price 0.01
  kubectl get nodes,pods,namespaces -A -o json > saved.json
  zonespread report -f saved.json --config config/")]
pub struct Args {
    /// Saved nodes, pods and namespaces, not the cluster's: a file, a folder or - (repeatable)
    #[arg(long, short, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// When the files were saved, such as 2027-01-01T12:00:00Z [default: the latest time in them]
    #[arg(long, value_name = "TIME", requires = "filename")]
    saved_at: Option<Timestamp>,
    /// Show only figures for each pool: zones' shares, split gangs and their cost, waits and idle CPUs. Exits with 0
    #[arg(long)]
    summary: bool,
    /// What one GB costs when it crosses zones, in your currency, for --summary
    #[arg(long, value_name = "PRICE", default_value_t = 0.02, requires = "summary", value_parser = price)]
    #[arg(allow_negative_numbers = true)]
    cross_zone_price: f64,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    install: ModeArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn price(text: &str) -> Result<f64, &'static str> {
    let price = text.parse::<f64>().ok().filter(|price| (0.0..=1e6).contains(price));
    price.map(f64::abs).ok_or("write the price of one GB as a number from 0 to 1000000, such as 0.02")
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let mut reader = Reader::default();
    let mut config = reader.config(&args.config, &args.cluster)?;
    let connection = args.filename.is_empty().then(|| args.cluster.connect()).transpose()?;
    let namespace = connection.map_or(args.scope.in_files(), |connection| args.scope.in_cluster(connection));
    let ((mut inventory, has_every_pod), published, saved_at) = match connection {
        Some(connection) => {
            let needs_room = |own: &Inventory| args.summary || own.pods.iter().any(|pod| pod.node().is_none());
            let inventory = reader.inventory(connection, namespace, needs_room)?;
            args.config.warn_of_omissions(&args.cluster, &config);
            (inventory, reader.published(&args.cluster, Timestamp::now())?, None)
        }
        None => {
            let saved = saved::read(&args.filename)?;
            if saved.inventory.nodes.is_empty() && saved.inventory.node_pools.is_empty() {
                let help = "save them with `kubectl get nodes,pods,namespaces -A -o json`";
                return Err(Error::Usage(format!("the files hold no nodes, which give pods their zones: {help}")));
            }
            ((saved.inventory, true), saved.published, args.saved_at.or(saved.time))
        }
    };
    inventory::share_namespaces(&inventory, &mut config);
    let guess = || Install::guess(&config, inventory.pods.iter());
    let install = args.install.resolve(&args.cluster, connection.is_some(), &mut reader, guess)?;

    let (now, Published { history, homes, ledger }) = (saved_at.unwrap_or_else(Timestamp::now), published);
    inventory.ledger = ledger.clone().unwrap_or_default();
    let mut view = inventory.view_of(&config, |_, _| true, now);
    for home in homes {
        view.apply(Event::Lease(home), now);
    }
    view.sick_zones = sick_zones(&view, &history, &config.snapshot, now);
    let fences = match connection {
        // After the ledger, so that a fence which is seen has outlived its lift.
        Some(connection) if inventory.pods.iter().any(|pod| pod.node().is_none() && pod.label(keys::PIN).is_some()) => {
            reader.allowed(Unseen::OtherPods, inventory::fences(connection))?
        }
        Some(_) => None,
        // Files with no fence may be of one namespace.
        None => Some(inventory.fences.clone())
            .filter(|fences| !fences.is_empty() || ledger.as_ref().is_some_and(|ledger| ledger.fences.is_empty())),
    };
    let (unreached, unseen) = (&reach::unreached(connection)?, &reader.unseen);
    let view = (!unseen.contains(&Unseen::Nodes)).then_some(&view);
    let facts =
        Facts { config: &config, view, install, ledger: ledger.as_deref(), fences: fences.as_ref(), unseen, now };
    let scope = report::Scope { namespace, has_every_pod, unreached };
    if args.summary {
        let mut figures = Summary { saved_at, ..summary(&inventory, &facts, &scope, args.cross_zone_price) };
        add_enforced(&mut figures, config, inventory, install, now);
        args.output.show(&figures, |page, figures| summary::draw(page, figures, namespace))?;
        return Ok(Exit::Fine);
    }
    let report = Report { saved_at, ..report(&inventory, &facts, &history, &scope) };
    args.output.show(&report, |page, report| draw::draw(page, report, namespace, now))?;
    Ok(Exit::of(report.has_findings()))
}
