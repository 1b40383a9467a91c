//! `zonespread report`

use std::path::PathBuf;

use jiff::Timestamp;

use super::input::{ClusterArgs, ConfigArgs, Scope, inventory, reach};
use super::output::{BOLD, Bars, DIM, GOOD, OutputArgs, PLAIN, Page, WARN, plural};
use super::{Error, Exit};
use crate::analysis::report::{Missed, Pending, PoolReport, Recreated, Report, Run, SplitGang, report};
use crate::model::quantity::Quantity;

/// How many runs each list shows as text.
const SHOWN: usize = 10;

/// Show where batch pods run, and which need a look
///
/// For each pool: pods and requested CPU per zone, with the skew. Then gangs that are split, pods that should have been
/// patched, and patched pods that are Pending; it exits with 1 if there are any. It changes nothing.
#[derive(clap::Args)]
#[command(after_long_help = "Examples:
  zonespread report -A
  kubectl get nodes,pods,namespaces -A -o json > saved.json
  zonespread report -f saved.json --config config/")]
pub struct Args {
    /// Saved nodes, pods and namespaces, not the cluster's: a file, a folder or - (repeatable)
    #[arg(long, short, value_name = "PATH")]
    filename: Vec<PathBuf>,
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
    let mut inventory = match connection {
        Some(connection) => inventory::from_cluster(connection, namespace)?,
        None => inventory::from_files(&args.filename)?,
    };
    if connection.is_none() && inventory.nodes.is_empty() {
        let help = "save them with `kubectl get nodes,pods,namespaces -A -o json`";
        return Err(Error::Usage(format!("the files hold no nodes, which give pods their zones: {help}")));
    }
    namespace.into_iter().for_each(|only| inventory.pods.keep_namespace(only));
    inventory::share_namespaces(&inventory, &mut config);

    let report = report(&config, &inventory, &reach::unreached(connection)?, Timestamp::now());
    args.output.show(&report, |page, report| draw(page, report, namespace))?;
    Ok(Exit::of(report.has_findings()))
}

fn draw(page: &mut Page, report: &Report, namespace: Option<&str>) {
    let pods = plural(report.pools.iter().map(|pool| pool.pods).sum::<u64>(), "batch pod");
    let scope = namespace.map(|name| format!(" in the namespace {name} (-A shows all)")).unwrap_or_default();
    page.wrap(PLAIN, format!("{}, {pods}{scope}", plural(report.nodes, "node")));
    report.pools.iter().for_each(|pool| draw_pool(page.gap(), pool));

    section(page, "Split gangs", &report.split_gangs, draw_gang);
    section(page, "Should have been patched", &report.unpatched, draw_missed);
    if !report.unpatched.is_empty() {
        let hint = "They came before the flag or the config, or the webhook did not answer: see `zonespread doctor`.";
        page.tab(2).wrap(DIM, hint);
    }
    section(page, "Patched and Pending", &report.pending, draw_pending);
    if !report.has_findings() && !report.pools.is_empty() {
        page.gap().put(GOOD, "No gang is split, no pod was missed, and no patched pod is Pending.").end();
    }
}

/// Whole cores where there are many, and millicores where those are all there is.
fn cores(cpu: Quantity) -> String {
    let millis = cpu.millis();
    let exact = format!("{}.{:03}", millis / 1000, millis % 1000);
    if millis >= 100_000 {
        (millis.saturating_add(500) / 1000).to_string()
    } else {
        exact.trim_end_matches('0').trim_end_matches('.').into()
    }
}

fn draw_pool(page: &mut Page, pool: &PoolReport) {
    let pending = if pool.pending > 0 { format!(", {} Pending", pool.pending) } else { String::new() };
    let counts = format!("{}, {} patched{pending}", plural(pool.pods, "pod"), pool.patched);
    page.put(BOLD, format!("Pool {}: ", pool.name)).wrap(PLAIN, counts);
    let names: Vec<_> = pool
        .zones
        .iter()
        .map(|zone| format!("{}{}", zone.name, if zone.cordoned { " (cordoned)" } else { "" }))
        .collect();
    let pods = pool.zones.iter().map(|zone| (zone.pods, zone.pods.to_string()));
    let cpu = pool.zones.iter().map(|zone| (zone.cpu.millis().max(0).unsigned_abs(), cores(zone.cpu)));
    if !names.is_empty() {
        page.bars(
            &Vec::from_iter(names.iter().map(String::as_str)),
            &[
                Bars { title: &format!("pods (skew {})", pool.skew.pods), values: pods.collect() },
                Bars { title: &format!("CPUs requested (skew {})", cores(pool.skew.cpu)), values: cpu.collect() },
            ],
        );
    }
}

fn section<T>(page: &mut Page, title: &str, runs: &[T], draw: fn(&mut Page, &T)) {
    if !runs.is_empty() {
        page.gap().put(WARN.bold(), title).end();
    }
    runs.iter().take(SHOWN).for_each(|run| draw(page, run));
    if runs.len() > SHOWN {
        page.tab(2).put(DIM, format!("and {} more, which -o json lists", runs.len() - SHOWN)).end();
    }
}

fn heading(page: &mut Page, Run { namespace, run, workload, pool }: &Run, more: &str) {
    page.tab(2).wrap(PLAIN, format!("{namespace}/{run} ({workload}, pool {pool}): {more}"));
}

fn draw_gang(page: &mut Page, gang: &SplitGang) {
    heading(page, &gang.run, if gang.patched { "patched" } else { "not all patched" });
    let zones: Vec<_> = gang.zones.iter().map(|(zone, pods)| format!("{pods} in {zone}")).collect();
    page.tab(4).wrap(PLAIN, zones.join(", "));
}

fn draw_missed(page: &mut Page, missed: &Missed) {
    let newest = missed.newest.map(|time| format!(", the last at {time}")).unwrap_or_default();
    heading(page, &missed.run, &format!("{}{newest}", plural(missed.pods.len(), "pod")));
}

fn draw_pending(page: &mut Page, pending: &Pending) {
    heading(page, &pending.run, &plural(pending.pods.len(), "pod"));
    let causes: Vec<_> = pending.outdated.iter().map(ToString::to_string).collect();
    page.tab(4).put(DIM, "rules      ");
    if causes.is_empty() {
        page.wrap(PLAIN, "up to date")
    } else {
        page.wrap(WARN, format!("out of date: {}", causes.join(", ")))
    };
    let controller = pending.controller.as_deref().unwrap_or_default();
    let fate = match pending.recreated {
        Recreated::Yes if controller == "Job" => "the Job recreates them, within its backoffLimit".into(),
        Recreated::Yes => format!("the {controller} recreates them"),
        Recreated::Unknown => format!("it is up to the {controller} whether they come back"),
        Recreated::No => "nothing recreates them".into(),
    };
    page.tab(4).put(DIM, "if deleted ").wrap(PLAIN, fate);
    if let Some(message) = &pending.scheduler_message {
        // The first sentence has the cause. The rest is about preemption.
        let cause = message.split(". ").next().unwrap_or_default();
        page.tab(4).put(DIM, "scheduler  ").wrap(PLAIN, crate::model::text::clip(cause, 400));
    }
}
