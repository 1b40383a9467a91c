//! `zonespread cordon`

pub mod lift;
mod list;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use super::input::view::InstallArgs;
use super::input::partial::Reader;
use crate::analysis::report::Install;
use super::input::{ClusterArgs, ConfigArgs, Connection, inventory, namespace_name, reach};
use super::output::{self, BAD, BOLD, DIM, OutputArgs, PLAIN, Page, WARN, plural};
use super::{Error, Exit, parse_duration};
use crate::analysis::cordon::{Effect, PodCounts, PoolEffect, Request, check_zone, count_pods};
use crate::config::{Config, Document, Source};
use crate::model::labels::{keys, syntax};
use crate::sources::cluster;

/// Keep new batch pods out of a zone, or list the cordons
///
/// Writes a ConfigMap in the webhook's namespace; cordoning again replaces it. Pods that exist stay where they are.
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
    /// Require it even of pods that may need the zone, which can leave them Pending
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

/// A cordon lives in the webhook's namespace, so that is what `-n` names.
#[derive(clap::Args)]
struct InstallArgs {
    /// The same as --webhook-namespace
    #[arg(long, short, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl InstallArgs {
    fn into_cluster(mut self) -> ClusterArgs {
        self.cluster.webhook_namespace = self.namespace.or(self.cluster.webhook_namespace);
        self.cluster
    }
}

fn label_value(text: &str) -> Result<String, syntax::Error> {
    syntax::check_name(text).map(|()| text.into())
}

fn config_maps(webhook_namespace: &str) -> String {
    cluster::path("/api/v1", Some(webhook_namespace), "configmaps")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cordoned {
    cordon: Request,
    dry_run: bool,
    config_maps: Vec<Value>,
    pools: Vec<PoolEffect>,
}

pub fn run(mut args: Args) -> Result<Exit, Error> {
    let (cluster, now) = (args.install.into_cluster(), Timestamp::now());
    let Some(zone) = args.zone else { return list::run(&args.config.load(&cluster)?.snapshot, &args.output, now) };
    let until = args.duration.map(|duration| {
        let until = now.checked_add(duration).and_then(|until| until.round(jiff::Unit::Second));
        until
            .ok()
            .filter(|_| duration.as_secs() > 0)
            .ok_or(Error::Usage("--for must be from a second to some years".into()))
    });
    args.pools.sort();
    args.pools.dedup();
    let cordon = Request { zone, until: until.transpose()?, pools: args.pools, force: args.force, reason: args.reason };

    let (connection, webhook_namespace) = (cluster.connect()?, cluster.find_webhook_namespace()?);
    let (mut config, nodes) = (args.config.load(&cluster)?, inventory::nodes(connection)?);
    args.config.warn_of_omissions(&cluster, &config);
    check_zone(&cordon.zone, &config.snapshot, &nodes)?;
    for pool in cordon.check_pools(&config.snapshot, &nodes)? {
        output::warn(&format!("no ConfigMap or node names the pool {pool}, so this is only for pods that do"));
    }
    let maps = cordon.split().into_iter().map(|one| Ok(one.config_map(&webhook_namespace, &output::yaml(&one)?)));
    let config_maps = maps.collect::<Result<Vec<_>, Error>>()?;
    config_maps.iter().try_for_each(|map| store(connection, &webhook_namespace, map, args.dry_run))?;

    // The pods are read last, since that is slow on a large cluster, and the cordon may be urgent.
    config_maps.iter().for_each(|map| assume(map, &mut config));
    let install = InstallArgs::default().resolve(&cluster, true, &mut Reader::default(), Install::default);
    let has_view = install.is_ok_and(|install| install.has_view);
    let pods = todays_pods(connection, &cordon.zone, &mut config, has_view, now);
    let pods = pods.inspect_err(|error| output::warn(&format!("cannot tell how many pods this affects: {error}"))).ok();
    let cordoned = Cordoned {
        pools: cordon.effects(&config.snapshot, &nodes, has_view, pods.as_ref(), now),
        cordon,
        dry_run: args.dry_run,
        config_maps,
    };
    args.output.show(&cordoned, draw)?;
    Ok(Exit::of(cordoned.pools.iter().any(|pool| pool.remaining.is_empty())))
}

/// Puts a cordon's ConfigMap into the config, as the webhook will.
fn assume(map: &Value, config: &mut Config) {
    let source = serde_json::from_value(map.clone()).ok().and_then(|map| Source::from_config_map(&map));
    if let Some(Ok(Document::Cordon(cordon))) = source.map(|source| source.parse()) {
        config.snapshot.put_cordon(cordon);
    }
}

fn todays_pods(
    connection: &Connection,
    zone: &str,
    config: &mut Config,
    has_view: bool,
    now: Timestamp,
) -> Result<BTreeMap<String, PodCounts>, Error> {
    let mut cluster = inventory::from_cluster(connection, None)?;
    if has_view {
        inventory::add_storage(connection, &mut cluster)?;
    }
    inventory::share_namespaces(&cluster, config);
    Ok(count_pods(zone, config, &cluster, has_view, &reach::unreached(Some(connection))?, now))
}

fn store(connection: &Connection, webhook_namespace: &str, map: &Value, dry_run: bool) -> Result<(), Error> {
    let (name, query) =
        (map["metadata"]["name"].as_str().unwrap_or_default(), if dry_run { "?dryRun=All" } else { "" });
    let path = format!("{}/{name}", config_maps(webhook_namespace));
    match connection.get(&path)? {
        None => connection.send("POST", &format!("{}{query}", config_maps(webhook_namespace)), Some(map))?,
        // It keeps its labels, annotations and resourceVersion, so a change made meanwhile is a conflict.
        Some(Value::Object(mut stored))
            if stored.get("metadata").is_some_and(|meta| meta["labels"][keys::CONFIG] == "cordon") =>
        {
            stored.remove("binaryData");
            stored.insert("data".into(), map["data"].clone());
            connection.send("PUT", &format!("{path}{query}"), Some(&stored.into()))?
        }
        Some(_) => {
            return Err(Error::Usage(format!("the ConfigMap {webhook_namespace}/{name} exists, and is not a cordon")));
        }
    };
    Ok(())
}

fn draw(page: &mut Page, Cordoned { cordon, dry_run, pools, .. }: &Cordoned) {
    let scope = if cordon.pools.is_empty() { "all pools".into() } else { cordon.pools.join(", ") };
    let end = cordon.until.map_or("it is uncordoned".into(), |until| until.to_string());
    let verb = if *dry_run { "would be" } else { "is" };
    page.wrap(BOLD, format!("{} {verb} cordoned for {scope}, until {end}.", cordon.zone));
    let column = 4 + pools.iter().map(|pool| pool.pool.len()).max().unwrap_or(0).min(24);
    for PoolEffect { pool, effect, remaining, rollout_percent, pods } in pools {
        let (style, text) = match effect {
            Effect::Required => (PLAIN, format!("keeps {}", remaining.join(", "))),
            Effect::Preferred => (PLAIN, "lists no zones, so without --force it is only a preference".into()),
            Effect::NoZoneLeft => (WARN, "would have no zone left, so its pods can still go there".into()),
            Effect::Stranded => (BAD, "has no zone left, so its new pods stay Pending".into()),
            Effect::ModeAudit => (WARN, "is in audit mode, so its pods can still go there".into()),
            Effect::ModeOff => (WARN, "is off, so its pods can still go there".into()),
            Effect::ConfigBroken => (WARN, "has a rejected config, so its pods may still go there".into()),
        };
        page.tab(2).put(PLAIN, pool).put(PLAIN, " ").tab(column).wrap(style, text);
        if *rollout_percent < 100 && matches!(effect, Effect::Required | Effect::Preferred | Effect::Stranded) {
            let others =
                if *rollout_percent == 0 { String::new() } else { format!(" and {rollout_percent}% of other runs") };
            page.tab(column).wrap(PLAIN, format!("only for flagged pods{others}"));
        }
        pods.iter().for_each(|pods| draw_pods(page, column, pods));
    }
    page.wrap(
        DIM,
        if *dry_run {
            "This was a dry run."
        } else {
            "Pods that exist keep their rules: `zonespread report -A` shows those that wait."
        },
    );
}

fn draw_pods(page: &mut Page, column: usize, &PodCounts { kept_out, discouraged, unaffected }: &PodCounts) {
    let total = kept_out + discouraged + unaffected;
    let others = [(discouraged, "only prefer other zones"), (unaffected, "be free to go there")];
    let others = others.iter().filter(|(pods, _)| *pods > 0).map(|(pods, fate)| format!(", {pods} would {fate}"));
    if total > 0 {
        let text =
            format!("of today's {}, {kept_out} would be kept out{}", plural(total, "pod"), String::from_iter(others));
        page.tab(column).wrap(if kept_out == total { PLAIN } else { WARN }, text);
    }
}
