//! `zonespread pause`

mod list;
pub mod resume;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::Value;

use self::list::{Listing, describe};
use super::config_maps::{ConfigMaps, InstallArgs, label_value, sorted_set, until};
use super::input::view::runs_with_pins;
use super::input::{ConfigArgs, Connection, inventory, namespace_name, reach};
use super::output::{self, BAD, BOLD, DIM, OutputArgs, PLAIN, Page, WARN, plural};
use super::{Error, Exit, parse_duration};
use crate::analysis::cordon::{Effect, check_pools};
use crate::analysis::pause::{PodCounts, PoolEffect, Request, Scope};
use crate::config::Config;
use crate::model::text::Quoted;
use crate::sources::cluster;

const NAMESPACE_HELP: &str = "for the pods of a namespace, use --pods-in";
/// How long the replicas have to take the fences away.
const LIFT_TIME: Duration = Duration::from_secs(10);

/// Stop choosing zones for batch pods, and lift their pins
///
/// New pods get no chosen zone and no spread, even if they have the flag. They still get their pool's node rules,
/// tolerations and cordons, since many pods cannot run without them.
///
/// Writes a ConfigMap in the webhook's namespace, which `helm upgrade` leaves alone. Pausing the same pods again
/// replaces it, and `zonespread resume` deletes it. Exits with 1 if fences still hold a waiting pod after 10 s.
#[derive(clap::Args)]
#[command(after_long_help = "Examples:
  zonespread pause --for 2h --reason 'pods wait in us-west-2b'
  zonespread pause --pool spark --pods-in team-a
  zonespread pause --list")]
pub struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    /// End it after this long, such as 90m, 2h or 7d [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<SignedDuration>,
    /// Also add no node rules, tolerations or cordons, which can leave pods Pending
    #[arg(long)]
    all_changes: bool,
    /// Why, for the listing
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Show what would happen, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// List the pauses, and change nothing
    #[arg(long, conflicts_with_all = ["pools", "pods_in", "duration", "all_changes", "reason", "dry_run"])]
    list: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    install: InstallArgs,
}

#[derive(clap::Args)]
struct ScopeArgs {
    /// Only the pods of this pool (repeatable) [default: all]
    #[arg(long = "pool", value_name = "POOL", value_delimiter = ',', value_parser = label_value)]
    pools: Vec<String>,
    /// Only the pods in this namespace (repeatable) [default: all]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = namespace_name)]
    pods_in: Vec<String>,
}

impl From<ScopeArgs> for Scope {
    fn from(args: ScopeArgs) -> Self {
        Self { pools: sorted_set(args.pools), pods_in: sorted_set(args.pods_in) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Paused {
    pause: Request,
    dry_run: bool,
    config_maps: Vec<Value>,
    pools: Vec<PoolEffect>,
    /// `None` if the install has no pins, or cannot be read.
    fence_namespace: Option<String>,
    /// The other pauses in force.
    others: Vec<list::Item>,
}

pub fn run(args: Args) -> Result<Exit, Error> {
    let (cluster, now) = (args.install.into_cluster(), Timestamp::now());
    if args.list {
        args.output.show(&Listing::of(&args.config.load(&cluster)?.snapshot, now), list::draw)?;
        return Ok(Exit::Fine);
    }
    if !args.config.paths.is_empty() {
        return Err(Error::Usage("--config works only with --list: a pause is always stored in the cluster".into()));
    }
    let until = until(args.duration, now)?;
    let (maps, mut config) = (ConfigMaps::open(&cluster, args.dry_run, NAMESPACE_HELP)?, args.config.load(&cluster)?);
    let scope = Scope::from(args.scope).resolved(&config.snapshot);
    check_scope(maps.connection, &scope, &config)?;
    let pause = Request { scope, until, all_changes: args.all_changes, reason: args.reason };
    let config_maps = pause.config_maps(&maps.namespace, output::yaml)?;
    config_maps.iter().try_for_each(|map| maps.store(map))?;

    // The pause holds by now. What follows only describes it, and is slow on a large cluster.
    config.snapshot.pauses.retain(|other| !config_maps.iter().any(|map| map["metadata"]["name"] == *other.name));
    let pods = todays_pods(maps.connection, &pause.scope, &mut config, args.dry_run, now);
    let pods = pods.inspect_err(|error| output::warn(&format!("cannot tell how many pods this affects: {error}"))).ok();
    let paused = Paused {
        pools: pause.effects(&config.snapshot, pods.as_ref(), now),
        fence_namespace: fence_namespace(&maps),
        others: Listing::of(&config.snapshot, now).in_force(),
        pause,
        dry_run: args.dry_run,
        config_maps,
    };
    args.output.show(&paused, draw)?;
    Ok(Exit::of(!args.dry_run && pods.is_some_and(|pods| is_any_fenced(&pods))))
}

/// A pause with a mistyped name would stop nothing.
fn check_scope(connection: &Connection, scope: &Scope, config: &Config) -> Result<(), Error> {
    if !scope.pools.iter().all(|pool| config.snapshot.names_pool(pool)) {
        for pool in check_pools(&scope.pools, &config.snapshot, &inventory::nodes(connection)?)? {
            output::warn(&format!("no ConfigMap or node names the pool {pool}, so only pods that name it are paused"));
        }
    }
    for name in &scope.pods_in {
        match connection.get(&format!("/api/v1/namespaces/{name}")) {
            Ok(Some(_)) => {}
            Ok(None) => return Err(Error::Usage(format!("the cluster has no namespace {}", Quoted(name)))),
            Err(error) => output::warn(&format!("cannot tell whether the namespace {name} exists: {error}")),
        }
    }
    Ok(())
}

fn todays_pods(
    connection: &Connection,
    scope: &Scope,
    config: &mut Config,
    dry_run: bool,
    now: Timestamp,
) -> Result<BTreeMap<String, PodCounts>, Error> {
    let only_namespace = if let [name] = &scope.pods_in[..] { Some(name.as_str()) } else { None };
    let cluster = inventory::from_cluster(connection, only_namespace)?;
    inventory::share_namespaces(&cluster, config);
    let (unreached, deadline) = (reach::unreached(Some(connection))?, Instant::now() + LIFT_TIME);
    loop {
        let pods = scope.count_pods(config, &cluster, inventory::fences(connection).ok().as_ref(), &unreached, now);
        if dry_run || !is_any_fenced(&pods) || Instant::now() >= deadline {
            return Ok(pods);
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}

fn is_any_fenced(pods: &BTreeMap<String, PodCounts>) -> bool {
    pods.values().any(|own| own.fenced > Some(0))
}

fn fence_namespace(maps: &ConfigMaps<'_>) -> Option<String> {
    let path = cluster::path("/apis/apps/v1", Some(&maps.namespace), "deployments");
    let ours = ListParams::default().labels("app.kubernetes.io/name=zonespread");
    let deployments = maps.connection.list_as::<Deployment>(&path, ours).ok()?;
    let pod = deployments.into_iter().filter_map(|one| one.spec?.template.spec).find(runs_with_pins)?;
    let mut args = pod.containers.iter().flat_map(|container| container.args.iter().flatten());
    let named = args.find_map(|arg| arg.strip_prefix("--fence-namespace="));
    Some(named.map_or_else(|| format!("{}-fences", maps.namespace), Into::into))
}

fn draw(page: &mut Page, Paused { pause, dry_run, pools, fence_namespace, others, .. }: &Paused) {
    let end = pause.until.map_or("you run `zonespread resume`".into(), |until| until.to_string());
    let verb = if *dry_run { "would be" } else { "is" };
    page.wrap(BOLD, format!("zonespread {verb} paused for {}, until {end}.", describe(&pause.scope)));
    let is_stronger = |other: &list::Item| other.all_changes && other.scope().overlaps(&pause.scope);
    let kept = "They still get their pool's node rules, tolerations and cordons";
    page.wrap(
        PLAIN,
        match (pause.all_changes, others.iter().any(is_stronger)) {
            (true, _) => "New pods are not changed at all.".into(),
            (false, false) => format!("New pods get no chosen zone and no spread. {kept}."),
            (false, true) => {
                format!("New pods get no chosen zone and no spread. {kept}, unless a pause below stops all changes.")
            }
        },
    );
    let column = 4 + pools.iter().map(|pool| pool.pool.len()).max().unwrap_or(0).min(24);
    for pool in pools {
        page.tab(2).put(PLAIN, &pool.pool).put(PLAIN, " ");
        draw_pool(page, column, pool, *dry_run);
    }
    if let Some(namespace) = fence_namespace {
        page.wrap(PLAIN, "The replicas lift the pins. If they cannot, lift all pins yourself:");
        page.tab(2).wrap(PLAIN, format!("kubectl -n {namespace} delete pods --all --force"));
    }
    list::draw_titled(page, "Other pauses in force:", others);
    page.wrap(DIM, if *dry_run { "This was a dry run." } else { "Pods that already exist keep their node rules." });
}

fn draw_pool(page: &mut Page, column: usize, pool: &PoolEffect, dry_run: bool) {
    let mut say = |style, text: &str| {
        page.tab(column).wrap(style, text);
    };
    let counted = pool.pods.map(|pods| format!("covers {} today", plural(pods.total, "batch pod")));
    say(PLAIN, counted.as_deref().unwrap_or("is covered"));
    match pool.idle {
        Some(Effect::ModeAudit) => say(DIM, "the pool is in audit mode, so its pods got no rules before either"),
        Some(Effect::ModeOff) => say(DIM, "the pool is off, so its pods got no rules before either"),
        Some(Effect::ConfigBroken) => {
            say(DIM, "the pool's config is rejected, so its pods may have got no rules before")
        }
        _ => {}
    }
    let PodCounts { waiting_pinned, fenced, waiting_required, .. } = pool.pods.unwrap_or_default();
    let pinned = plural(waiting_pinned, "waiting pod");
    match fenced {
        _ if waiting_pinned == 0 => {}
        _ if dry_run => say(PLAIN, &format!("would lift the pin of {pinned}")),
        Some(0) => say(PLAIN, &format!("has lifted the pin of {pinned}")),
        Some(count) => {
            say(BAD, &format!("has not lifted the pin of {}: the fences still stand", plural(count, "waiting pod")))
        }
        None => say(WARN, &format!("cannot read the fences, so whether they still hold {pinned} is not known")),
    }
    if waiting_required > 0 {
        let pods = plural(waiting_required, "waiting pod");
        say(WARN, &format!("does not free {pods} with a required zone: only a new pod can go elsewhere"));
    }
    if pool.loses_tolerations {
        say(BAD, "new pods do not get the pool's tolerations, so they can stay Pending");
    }
    if pool.loses_node_rules {
        say(WARN, "new pods do not get the pool's node rules, so they can run on other nodes");
    }
    if !pool.loses_cordons.is_empty() {
        say(WARN, &format!("new pods can go to cordoned zones: {}", pool.loses_cordons.join(", ")));
    }
}
