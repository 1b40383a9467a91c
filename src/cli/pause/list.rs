//! The pauses, as `pause --list`, `pause` and `resume` show them.

use jiff::Timestamp;
use serde::Serialize;

use crate::analysis::pause::Scope;
use crate::cli::output::{BOLD, DIM, PLAIN, Page, WARN};
use crate::config::Snapshot;

#[derive(Serialize)]
pub struct Listing {
    pub items: Vec<Item>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// Both are `None` for all.
    pools: Option<Vec<String>>,
    pods_in: Option<Vec<String>>,
    until: Option<Timestamp>,
    pub expired: bool,
    pub all_changes: bool,
    reason: Option<String>,
    pub config_map: String,
}

impl Listing {
    pub fn of(config: &Snapshot, now: Timestamp) -> Self {
        let mut items = Vec::from_iter(config.pauses.iter().map(|pause| Item {
            pools: pause.pools.clone(),
            pods_in: pause.pods_in.clone(),
            until: pause.until,
            expired: !pause.is_live(now),
            all_changes: pause.all_changes,
            reason: pause.reason.clone(),
            config_map: pause.name.clone(),
        }));
        items.sort_by(|a, b| (a.expired, &a.config_map).cmp(&(b.expired, &b.config_map)));
        Self { items }
    }

    pub fn in_force(self) -> Vec<Item> {
        self.items.into_iter().filter(|item| !item.expired).collect()
    }
}

impl Item {
    pub fn scope(&self) -> Scope {
        Scope { pools: self.pools.clone().unwrap_or_default(), pods_in: self.pods_in.clone().unwrap_or_default() }
    }
}

/// Such as "the pool spark in the namespaces a, b".
pub fn describe(scope: &Scope) -> String {
    let named = |noun: &str, names: &[String]| {
        format!("the {noun}{} {}", if names.len() == 1 { "" } else { "s" }, names.join(", "))
    };
    let whose = if scope.pools.is_empty() { "all pods".into() } else { named("pool", &scope.pools) };
    if scope.pods_in.is_empty() { whose } else { format!("{whose} in {}", named("namespace", &scope.pods_in)) }
}

pub fn draw(page: &mut Page, Listing { items }: &Listing) {
    let (expired, in_force): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.expired);
    if in_force.is_empty() {
        page.wrap(PLAIN, "No pause is in force.");
    }
    draw_titled(page, "Pauses in force:", in_force);
    draw_titled(page, "Expired pauses, which `zonespread resume` deletes too:", expired);
}

/// Draws nothing if there are no items.
pub fn draw_titled<'a>(page: &mut Page, title: &str, items: impl IntoIterator<Item = &'a Item>) {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            page.wrap(BOLD, title);
        }
        let end = match item.until {
            Some(until) if item.expired => format!("expired at {until:.0}"),
            Some(until) => format!("until {until:.0}"),
            None => "with no end".into(),
        };
        let text = format!("{}: {}, {end}", item.config_map, describe(&item.scope()));
        page.tab(2).wrap(if item.expired { DIM } else { PLAIN }, text);
        if item.all_changes {
            page.tab(4).wrap(WARN, "all changes: no node rules, tolerations or cordons either");
        }
        if let Some(reason) = &item.reason {
            page.tab(4).wrap(DIM, format!("reason: {}", reason.trim()));
        }
    }
}
