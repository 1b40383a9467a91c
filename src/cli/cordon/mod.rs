//! `zonespread cordon`

pub mod lift;
mod list;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use super::config_maps::{ConfigMaps, InstallArgs, label_value, sorted_set, source_of, until};
use super::input::partial::Reader;
use super::input::view::ModeArgs;
use super::input::{ConfigArgs, Connection, inventory, reach};
use super::output::{self, BAD, BOLD, DIM, OutputArgs, PLAIN, Page, WARN, plural};
use super::{Error, Exit, parse_duration};
use crate::analysis::cordon::{Effect, PodCounts, PoolEffect, Request, check_pools, check_zone, count_pods};
use crate::analysis::report::Install;
use crate::config::{Config, Document};

const NAMESPACE_HELP: &str = "a cordon is for the pods of all namespaces, so leave out -n";

/// Keep new batch pods out of a zone, or list the cordons
///
/// Unlike `kubectl cordon`, it changes no node. It writes a ConfigMap in the webhook's namespace, and cordoning the same
/// zone again replaces that. Pods that already exist stay where they are.
/// Exits with 1 if a pool is left with no zone.
#[derive(clap::Args)]
#[command(after_long_help = "Examples:
  zonespread cordon us-west-2b --for 2h --reason 'subnet is full'
  zonespread cordon")]
pub struct Args {
    /// The zone. Without one, the cordons are listed
    #[arg(value_parser = label_value)]
    zone: Option<String>,
    /// End it after this long, such as 90m, 2h or 7d [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration, requires = "zone")]
    duration: Option<SignedDuration>,
    /// Only for this pool (repeatable) [default: all]
    #[arg(long = "pool", value_name = "POOL", value_delimiter = ',', value_parser = label_value, requires = "zone")]
    pools: Vec<String>,
    /// Also keep out pods that may need the zone. They can then stay Pending
    #[arg(long, requires = "zone")]
    force: bool,
    /// Why, for the listing
    #[arg(long, value_name = "TEXT", requires = "zone")]
    reason: Option<String>,
    /// Show what would happen, and store nothing
    #[arg(long, requires = "zone")]
    dry_run: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    install: InstallArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cordoned {
    cordon: Request,
    dry_run: bool,
    config_maps: Vec<Value>,
    pools: Vec<PoolEffect>,
}

pub fn run(args: Args) -> Result<Exit, Error> {
    let (cluster, now) = (args.install.into_cluster(), Timestamp::now());
    let Some(zone) = args.zone else { return list::run(&args.config.load(&cluster)?.snapshot, &args.output, now) };
    let (until, pools) = (until(args.duration, now)?, sorted_set(args.pools));
    let cordon = Request { zone, until, pools, force: args.force, reason: args.reason };

    let maps = ConfigMaps::open(&cluster, args.dry_run, NAMESPACE_HELP)?;
    let (mut config, nodes) = (args.config.load(&cluster)?, inventory::nodes(maps.connection)?);
    args.config.warn_of_omissions(&cluster, &config);
    check_zone(&cordon.zone, &config.snapshot, &nodes)?;
    for pool in check_pools(&cordon.pools, &config.snapshot, &nodes)? {
        output::warn(&format!("no ConfigMap or node names the pool {pool}, so only pods that name it are kept out"));
    }
    let each = cordon.split().into_iter().map(|one| Ok(one.config_map(&maps.namespace, &output::yaml(&one)?)));
    let config_maps = each.collect::<Result<Vec<_>, Error>>()?;
    config_maps.iter().try_for_each(|map| maps.store(map))?;

    // The pods are read last, since that is slow on a large cluster, and the cordon may be urgent.
    config_maps.iter().for_each(|map| assume(map, &mut config));
    let install = ModeArgs::default().resolve(&cluster, true, &mut Reader::default(), Install::default);
    let install = install.unwrap_or_default();
    let pods = todays_pods(maps.connection, &cordon.zone, &mut config, install, now);
    let pods = pods.inspect_err(|error| output::warn(&format!("cannot tell how many pods this affects: {error}"))).ok();
    let cordoned = Cordoned {
        pools: cordon.effects(&config.snapshot, &nodes, install.has_view, pods.as_ref(), now),
        cordon,
        dry_run: args.dry_run,
        config_maps,
    };
    args.output.show(&cordoned, draw)?;
    Ok(Exit::of(cordoned.pools.iter().any(|pool| pool.remaining.is_empty())))
}

/// Puts a cordon's ConfigMap into the config, as the webhook will.
fn assume(map: &Value, config: &mut Config) {
    if let Some(Ok(Document::Cordon(cordon))) = source_of(map).map(|source| source.parse()) {
        config.snapshot.put_cordon(cordon);
    }
}

fn todays_pods(
    connection: &Connection,
    zone: &str,
    config: &mut Config,
    install: Install,
    now: Timestamp,
) -> Result<BTreeMap<String, PodCounts>, Error> {
    let mut cluster = inventory::from_cluster(connection, None)?;
    inventory::add_autoscaler(connection, &mut cluster)?;
    inventory::add_cluster_autoscalers_status(connection, &mut cluster)?;
    if install.has_view {
        inventory::add_storage(connection, &mut cluster)?;
    }
    inventory::share_namespaces(&cluster, config);
    Ok(count_pods(zone, config, &cluster, install, &reach::unreached(Some(connection))?, now))
}

fn draw(page: &mut Page, Cordoned { cordon, dry_run, pools, .. }: &Cordoned) {
    let zone = &cordon.zone;
    let scope = if cordon.pools.is_empty() { "all pools".into() } else { cordon.pools.join(", ") };
    let end = cordon.until.map_or("you run `zonespread uncordon`".into(), |until| until.to_string());
    let verb = if *dry_run { "would be" } else { "is" };
    page.wrap(BOLD, format!("{zone} {verb} cordoned for {scope}, until {end}."));
    let column = 4 + pools.iter().map(|pool| pool.pool.len()).max().unwrap_or(0).min(24);
    for PoolEffect { pool, effect, remaining, rollout_percent, pods } in pools {
        let (style, text) = match effect {
            Effect::Required => (PLAIN, format!("new pods go to {}", remaining.join(", "))),
            Effect::Preferred => (
                PLAIN,
                format!("lists no zones, so new pods only prefer to avoid {zone}. Add --force to keep them out"),
            ),
            Effect::NoZoneLeft => (WARN, format!("has no other zone, so its pods can still go to {zone}")),
            Effect::Stranded => (BAD, "has no other zone, so its new pods stay Pending".into()),
            Effect::ModeAudit => (WARN, format!("is in audit mode, so its pods can still go to {zone}")),
            Effect::ModeOff => (WARN, format!("is off, so its pods can still go to {zone}")),
            Effect::ConfigBroken => (WARN, format!("has a rejected config, so its pods may still go to {zone}")),
            Effect::Paused => (WARN, format!("is paused with --all-changes, so its pods can still go to {zone}")),
        };
        page.tab(2).put(PLAIN, pool).put(PLAIN, " ").tab(column).wrap(style, text);
        if *rollout_percent < 100 && matches!(effect, Effect::Required | Effect::Preferred | Effect::Stranded) {
            let others = if *rollout_percent == 0 {
                String::new()
            } else {
                format!(", and to {rollout_percent}% of other runs")
            };
            page.tab(column).wrap(PLAIN, format!("this applies only to pods with the flag{others}"));
        }
        if let Some(pods) = pods {
            draw_pods(page, column, pods);
        }
    }
    page.wrap(
        DIM,
        if *dry_run {
            "This was a dry run."
        } else {
            "Pods that already exist do not change. `zonespread report -A` shows the ones that are Pending."
        },
    );
}

fn draw_pods(page: &mut Page, column: usize, &PodCounts { kept_out, discouraged, unaffected }: &PodCounts) {
    let total = kept_out + discouraged + unaffected;
    let others = [(discouraged, "only prefer other zones"), (unaffected, "not be affected")];
    let others = others.iter().filter(|(pods, _)| *pods > 0).map(|(pods, fate)| format!(", {pods} would {fate}"));
    if total > 0 {
        let text = format!(
            "if today's {} came again, {kept_out} would be kept out{}",
            plural(total, "pod"),
            String::from_iter(others)
        );
        page.tab(column).wrap(if kept_out == total { PLAIN } else { WARN }, text);
    }
}
