//! `zonespread cordon`, with no zone.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::analysis::cordon::Effect;
use crate::cli::output::{BOLD, DIM, OutputArgs, PLAIN, Page, WARN};
use crate::cli::{Error, Exit};
use crate::config::{Cordon, Snapshot};
use crate::health::cordons::is_automatic;

#[derive(Serialize)]
struct Listing<'a> {
    items: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    zone: &'a str,
    /// `None` for all.
    pools: Option<&'a [String]>,
    until: Option<Timestamp>,
    expired: bool,
    force: bool,
    reason: Option<&'a str>,
    config_map: &'a str,
    automatic: bool,
    /// The pools that it covers, and whose pods the webhook does not change.
    idle_pools: Vec<&'a str>,
}

pub fn run(config: &Snapshot, output: &OutputArgs, now: Timestamp) -> Result<Exit, Error> {
    let items = config.cordons.iter().map(|cordon| Item {
        zone: &cordon.zone,
        pools: cordon.pools.as_deref(),
        until: cordon.until,
        expired: !cordon.is_live(now),
        force: cordon.force,
        reason: cordon.reason.as_deref(),
        config_map: &cordon.name,
        automatic: is_automatic(&cordon.name),
        idle_pools: idle_pools(config, cordon, now),
    });
    let mut listing = Listing { items: items.collect() };
    listing.items.sort_by_key(|item| (item.expired, item.zone, item.config_map));
    output.show(&listing, draw)?;
    Ok(Exit::Fine)
}

fn idle_pools<'a>(config: &'a Snapshot, cordon: &'a Cordon, now: Timestamp) -> Vec<&'a str> {
    let named = config.pools.keys().chain([&config.default_pool]).chain(cordon.pools.iter().flatten());
    let idle = named.filter(|pool| cordon.covers(pool) && Effect::of_idle_pool(config, pool, now).is_some());
    Vec::from_iter(BTreeSet::from_iter(idle.map(String::as_str)))
}

fn draw(page: &mut Page, Listing { items }: &Listing<'_>) {
    let Some(longest) = items.iter().map(|item| item.zone.len().max(4)).max() else {
        page.put(PLAIN, "No zone is cordoned.").end();
        return;
    };
    let [until, forced, pools] = [2, 34, 42].map(|offset| longest + offset);
    page.put(BOLD, "ZONE")
        .tab(until)
        .put(BOLD, "UNTIL")
        .tab(forced)
        .put(BOLD, "FORCED")
        .tab(pools)
        .put(BOLD, "POOLS")
        .end();
    for item in items {
        let (style, state) = if item.expired { (DIM, " (expired)") } else { (PLAIN, "") };
        let end = item.until.map_or("no end".into(), |until| format!("{until:.0}{state}"));
        page.put(style, item.zone)
            .tab(until)
            .put(style, end)
            .tab(forced)
            .put(style, if item.force { "yes" } else { "no" });
        page.tab(pools).wrap(style, item.pools.map_or("all".into(), |pools| pools.join(", ")));
        if item.automatic {
            page.tab(2).wrap(style, "automatic: `zonespread uncordon` overrules it");
        }
        if let Some(reason) = item.reason {
            page.tab(2).wrap(DIM, reason.trim());
        }
        if !item.expired && !item.idle_pools.is_empty() {
            page.tab(2).wrap(
                WARN,
                format!("no effect on {}: zonespread does not change their pods", item.idle_pools.join(", ")),
            );
        }
    }
}
