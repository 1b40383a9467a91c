//! `zonespread uncordon`

use jiff::Timestamp;
use serde::Serialize;

use super::NAMESPACE_HELP;
use crate::analysis::cordon::{check_zone, config_map_name};
use crate::cli::config_maps::{ConfigMaps, InstallArgs, label_value, with_role};
use crate::cli::input::inventory;
use crate::cli::output::{BOLD, OutputArgs, PLAIN, Page, WARN};
use crate::cli::{Error, Exit};
use crate::config::{Document, Role, Store};
use crate::health::cordons::is_automatic;

/// Let batch pods back into a zone
///
/// Deletes the zone's cordon ConfigMaps, expired and automatic ones too. Exits with 1 if --pool is given and a wider cordon still
/// covers that pool.
#[derive(clap::Args)]
pub struct Args {
    /// The zone
    #[arg(value_parser = label_value)]
    zone: String,
    /// Only the cordons that are for this pool alone (repeatable) [default: all]
    #[arg(long = "pool", value_name = "POOL", value_delimiter = ',', value_parser = label_value)]
    pools: Vec<String>,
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
struct Lifted {
    zone: String,
    dry_run: bool,
    deleted: Vec<String>,
    /// Whether an automatic cordon is among them.
    overruled: bool,
    /// The ConfigMaps that still cordon the zone for one of the pools that were named.
    remaining: Vec<String>,
}

pub fn run(Args { zone, pools, dry_run, output, install }: Args) -> Result<Exit, Error> {
    let (cluster, now) = (install.into_cluster(), Timestamp::now());
    let maps = ConfigMaps::open(&cluster, dry_run, NAMESPACE_HELP)?;
    let sources = maps.sources()?;
    let mut lifted = Lifted { zone, dry_run, deleted: Vec::new(), overruled: false, remaining: Vec::new() };
    let zone = lifted.zone.as_str();

    for source in with_role(&sources, Role::Cordon) {
        let is_meant = match source.parse() {
            Ok(Document::Cordon(cordon)) if cordon.zone == zone => {
                let is_within = cordon.pools.as_ref().is_some_and(|own| own.iter().all(|pool| pools.contains(pool)));
                if !is_within && cordon.is_live(now) && pools.iter().any(|pool| cordon.covers(pool)) {
                    lifted.remaining.push(source.name.clone());
                }
                pools.is_empty() || is_within
            }
            Ok(_) => false,
            // Its last good version may still be in force, and only its name tells the zone.
            Err(_) if pools.is_empty() => source.name.split('.').next() == Some(&config_map_name(zone, None)),
            Err(_) => pools.iter().any(|pool| source.name == config_map_name(zone, Some(pool))),
        };
        if is_meant {
            maps.delete(source)?;
            lifted.deleted.push(source.name.clone());
        }
    }
    lifted.overruled = lifted.deleted.iter().any(|name| is_automatic(name));
    if lifted.deleted.is_empty() && lifted.remaining.is_empty() {
        check_zone(zone, &Store::from_iter(sources).compile(), &inventory::nodes(maps.connection)?)?;
    }
    output.show(&lifted, draw)?;
    Ok(Exit::of(!lifted.remaining.is_empty()))
}

fn draw(page: &mut Page, Lifted { zone, dry_run, deleted, overruled, remaining }: &Lifted) {
    if !deleted.is_empty() {
        let verb = if *dry_run { "would delete" } else { "deleted" };
        page.wrap(BOLD, format!("{zone}: {verb} the ConfigMap {}.", deleted.join(", ")));
    } else if remaining.is_empty() {
        page.wrap(BOLD, format!("{zone} has no such cordon."));
    }
    if *overruled {
        let verb = if *dry_run { "would overrule" } else { "overrules" };
        page.wrap(
            PLAIN,
            format!(
                "That {verb} the automatic cordon. zonespread cordons the zone again only if it sees new failures."
            ),
        );
    }
    if !remaining.is_empty() {
        let names = remaining.join(", ");
        page.wrap(
            WARN,
            format!(
                "{zone} stays cordoned by {names}, which is for other pools too. To delete that too, leave out --pool."
            ),
        );
    }
}
