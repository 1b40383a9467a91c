//! The text form of `report --summary`.

use super::words;
use crate::analysis::report::summary::{Figures, PoolSummary, Summary, ZoneFigures};
use crate::cli::output::{BOLD, DIM, PLAIN, Page, cores, plural};

const UNKNOWN: &str = "-";

pub fn draw(page: &mut Page, summary: &Summary, namespace: Option<&str>) {
    let pods = plural(summary.pools.iter().map(|pool| pool.today.pods).sum::<usize>(), "batch pod");
    let scope = namespace.map(|name| format!(" in the namespace {name} (-A shows all)")).unwrap_or_default();
    let time = summary.saved_at.map(|time| format!(", as of {time:.0}")).unwrap_or_default();
    page.wrap(PLAIN, format!("{pods}{scope}{time}"));
    for pause in &summary.pauses {
        words::pause(page, pause);
    }
    for pool in &summary.pools {
        draw_pool(page.gap(), pool);
    }
    if !summary.pools.is_empty() {
        method(page.gap(), summary);
    }
    words::unseen(page, &summary.unseen);
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn draw_pool(page: &mut Page, PoolSummary { name, mode, today, enforced, .. }: &PoolSummary) {
    let mode = mode.map(|mode| format!(", mode {mode}")).unwrap_or_default();
    page.put(BOLD, format!("Pool {name}: ")).wrap(PLAIN, format!("{}{mode}", plural(today.pods, "pod")));

    let known = |figure: Option<String>| figure.unwrap_or(UNKNOWN.into());
    let common = |zone: &ZoneFigures| {
        vec![
            zone.zone.clone(),
            percent(zone.share),
            zone.pods.to_string(),
            cores(zone.cpu),
            known(zone.idle_cpu.map(cores)),
        ]
    };
    let rows = today.zones.iter().map(|zone| {
        let waits = [zone.median_wait_seconds, zone.longest_wait_seconds].map(|wait| known(wait.map(words::duration)));
        [common(zone), waits.to_vec()].concat()
    });
    let head = ["today", "share", "pods", "CPUs", "idle CPUs", "median wait", "longest wait"];
    page.gap().table(2, &head, &Vec::from_iter(rows));
    if let Some(enforced) = enforced {
        let rows = enforced.zones.iter().map(|zone| [common(zone), vec![zone.pods_on_new_nodes.to_string()]].concat());
        let head = ["under enforce", "share", "pods", "CPUs", "idle CPUs", "pods that need a new node"];
        page.gap().table(2, &head, &Vec::from_iter(rows));
    }

    let all = Vec::from_iter([today].into_iter().chain(enforced));
    let row = |name: &str, figure: fn(&Figures) -> Option<String>| {
        Vec::from_iter([name.to_owned()].into_iter().chain(all.iter().map(|figures| known(figure(figures)))))
    };
    let rows = [
        row("Pending pods", |figures| Some(figures.pending.to_string())),
        row("gangs in one zone", |figures| Some(figures.whole_gangs.to_string())),
        row("split gangs", |figures| Some(figures.split_gangs.to_string())),
        row("gang traffic across zones", |figures| figures.cross_zone_share.map(percent)),
        row("cost of each TB that gangs send", |figures| figures.cost_per_tb.map(|cost| format!("{cost:.2}"))),
    ];
    let head: &[&str] = if enforced.is_some() { &["", "today", "under enforce"] } else { &["", "today"] };
    page.gap().table(2, head, &rows);
}

fn method(page: &mut Page, summary: &Summary) {
    let traffic = format!(
        "Traffic and cost are an estimate, not a measurement. It assumes that every pod sends the same amount, in equal \
         parts to each other pod of its gang. Each GB that crosses zones costs {} (--cross-zone-price).",
        summary.cross_zone_price
    );
    let cost = "Waits and idle CPUs are what spreading can cost. A wait runs from a pod's creation until it has a node. \
                Idle CPUs are those that no pod requests, on the nodes that the pool can use.";
    let enforced = "\"Under enforce\" is an estimate too. The audited pods are admitted again on today's nodes. Rules \
                    between pods and volumes are ignored, and waits cannot be predicted.";
    page.wrap(DIM, traffic).wrap(DIM, cost);
    if summary.pools.iter().any(|pool| pool.enforced.is_some()) {
        page.wrap(DIM, enforced);
    }
}
