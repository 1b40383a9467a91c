//! `zonespread resume`

use jiff::Timestamp;
use serde::Serialize;

use super::list::{self, Item, Listing, describe};
use super::{NAMESPACE_HELP, ScopeArgs};
use crate::analysis::pause::Scope;
use crate::cli::config_maps::{ConfigMaps, InstallArgs, sorted_set, with_role};
use crate::cli::output::{BOLD, DIM, OutputArgs, PLAIN, Page, WARN};
use crate::cli::{Error, Exit};
use crate::config::{Role, Store};

/// End pauses
///
/// With no --pool or --pods-in, it deletes every pause ConfigMap, expired ones too. With them, it deletes only the
/// pauses that cover no other pods, and exits with 1 if a wider pause still covers some of these pods.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Show what would happen, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    install: InstallArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resumed {
    scope: Scope,
    dry_run: bool,
    /// The names of the ConfigMaps.
    deleted: Vec<String>,
    /// Those of them that could be read.
    ended: Vec<Item>,
    /// The pauses that stay in force.
    remaining: Vec<Item>,
    /// The ConfigMaps that stay and cannot be read. A replica may still follow an earlier version of one.
    unreadable: Vec<String>,
    /// Whether a remaining pause covers some pods of the scope.
    still_paused: bool,
    cordoned_zones: Vec<String>,
}

pub fn run(Args { scope, dry_run, output, install }: Args) -> Result<Exit, Error> {
    let (cluster, now) = (install.into_cluster(), Timestamp::now());
    let maps = ConfigMaps::open(&cluster, dry_run, NAMESPACE_HELP)?;
    let sources = maps.sources()?;
    let config = Store::from_iter(sources.iter().cloned()).compile();
    let scope = Scope::from(scope).resolved(&config);

    let (mut deleted, mut unreadable) = (Vec::new(), Vec::new());
    for source in with_role(&sources, Role::Pause) {
        let pause = config.pauses.iter().find(|pause| pause.name == source.name);
        let is_meant = match pause {
            Some(pause) => scope.contains(&Scope::of(pause)),
            // Only its name tells whom it is for.
            None => scope.is_all() || scope.split().iter().any(|(name, _)| *name == source.name),
        };
        if is_meant {
            maps.delete(source)?;
            deleted.push(source.name.clone());
        } else if pause.is_none() {
            unreadable.push(source.name.clone());
        }
    }
    let (ended, mut remaining): (Vec<_>, Vec<_>) =
        Listing::of(&config, now).items.into_iter().partition(|item| deleted.contains(&item.config_map));
    remaining.retain(|item| !item.expired);
    let still_paused = remaining.iter().any(|item| item.scope().overlaps(&scope));
    let cordoned = config.cordons.iter().filter(|cordon| cordon.is_live(now)).map(|cordon| cordon.zone.clone());
    let cordoned_zones = sorted_set(cordoned.collect());
    let resumed = Resumed { scope, dry_run, deleted, ended, remaining, unreadable, still_paused, cordoned_zones };
    output.show(&resumed, draw)?;
    Ok(Exit::of(still_paused || !resumed.unreadable.is_empty()))
}

fn draw(page: &mut Page, resumed: &Resumed) {
    let Resumed { scope, dry_run, deleted, ended, remaining, unreadable, still_paused, cordoned_zones } = resumed;
    let (end, delete, stay) =
        if *dry_run { ("Would end", "Would delete", "Would stay") } else { ("Ended", "Deleted", "Still") };
    list::draw_titled(page, &format!("{end}:"), ended);
    for name in deleted.iter().filter(|name| !ended.iter().any(|item| item.config_map == **name)) {
        page.wrap(BOLD, format!("{delete} the ConfigMap {name}, which is not a valid pause."));
    }
    if deleted.is_empty() && !remaining.is_empty() {
        page.wrap(BOLD, format!("Nothing was ended: no pause is only for {}.", describe(scope)));
    }
    list::draw_titled(page, &format!("{stay} in force:"), remaining);
    if *still_paused {
        let help = "To end every pause, leave out --pool and --pods-in.";
        page.wrap(WARN, format!("Some or all of the pods that you named stay paused. {help}"));
    }
    for name in unreadable {
        page.wrap(
            WARN,
            format!("The ConfigMap {name} is not a valid pause. An earlier version of it may be in force."),
        );
    }
    if remaining.is_empty() && unreadable.is_empty() {
        let text = match (deleted.is_empty(), dry_run) {
            (true, _) => "There is no pause to end.",
            (false, true) => "No pause would be left.",
            (false, false) => "No pause is left. Pods that were created during a pause stay as they are.",
        };
        page.wrap(PLAIN, text);
    }
    if !cordoned_zones.is_empty() {
        page.wrap(
            DIM,
            format!("These zones stay cordoned: {}. `zonespread cordon` shows why.", cordoned_zones.join(", ")),
        );
    }
}
