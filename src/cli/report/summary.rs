//! The text form of `report --summary`.

use super::words;
use crate::analysis::report::summary::{ClassChange, Enforced, PoolSummary, Summary};
use crate::cli::output::{BOLD, DIM, PLAIN, Page, WARN, cores, plural};

const UNKNOWN: &str = "-";

pub fn draw(page: &mut Page, summary: &Summary, namespace: Option<&str>) {
    let pods = plural(summary.pools.iter().map(|pool| pool.today.pods).sum::<usize>(), "batch pod");
    let scope = namespace.map(|name| format!(" in the namespace {name} (-A shows all)")).unwrap_or_default();
    let time = summary.saved_at.map(|time| format!(", as of {time:.0}")).unwrap_or_default();
    page.wrap(PLAIN, format!("{pods}{scope}{time}"));
    for pause in &summary.pauses {
        words::pause(page, pause);
    }
    for (zone, class) in &summary.costly_zones {
        page.wrap(WARN, format!("{zone} is costly: its newest launch was {class}, and another zone got better."));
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
    let rows = today.zones.iter().map(|zone| {
        let waits = [zone.median_wait_seconds, zone.longest_wait_seconds].map(|wait| known(wait.map(words::duration)));
        let own = [zone.zone.clone(), percent(zone.share), zone.pods.to_string(), cores(zone.cpu)];
        Vec::from_iter(own.into_iter().chain([known(zone.idle_cpu.map(cores))]).chain(waits))
    });
    let head = ["today", "share", "pods", "CPUs", "idle CPUs", "median wait", "longest wait"];
    page.gap().table(2, &head, &Vec::from_iter(rows));
    words::capacity_types(page, today.zones.iter().map(|zone| (&*zone.zone, &zone.cpu_by_capacity_type)));
    if let Some(enforced) = enforced {
        draw_enforced(page, enforced);
    }

    // `simulate` does not say how a gang is split, so only whole gangs have a known traffic.
    let no_traffic = enforced.as_ref().filter(|own| own.split_gangs == 0 && own.whole_gangs > 0).map(|_| 0.0);
    let count = |figure: fn(&Enforced) -> usize| enforced.as_ref().map(|own| figure(own).to_string());
    let money = |cost: f64| format!("{cost:.2}");
    let rows = [
        ("Pending pods", Some(today.pending.to_string()), count(|own| own.pending)),
        ("gangs in one zone", Some(today.whole_gangs.to_string()), count(|own| own.whole_gangs)),
        ("split gangs", Some(today.split_gangs.to_string()), count(|own| own.split_gangs)),
        ("gang traffic across zones", today.cross_zone_share.map(percent), no_traffic.map(percent)),
        ("cost of each TB that gangs send", today.cost_per_tb.map(money), no_traffic.map(money)),
    ];
    let head: &[&str] = if enforced.is_some() { &["", "today", "under enforce"] } else { &["", "today"] };
    let rows =
        rows.map(|(name, today, then)| [name.into(), known(today), known(then)].into_iter().take(head.len()).collect());
    page.gap().table(2, head, &rows);
}

fn draw_enforced(page: &mut Page, Enforced { zones, any_zone, left_out, .. }: &Enforced) {
    let rows = zones.iter().map(|own| {
        vec![
            own.zone.clone(),
            percent(own.share),
            own.pods.to_string(),
            cores(own.cpu),
            own.pods_on_new_nodes.to_string(),
        ]
    });
    let pods = any_zone.pods.to_string();
    let any_zone =
        (any_zone.pods > 0).then(|| vec!["any zone".into(), UNKNOWN.into(), pods.clone(), cores(any_zone.cpu), pods]);
    page.gap().table(
        2,
        &["under enforce", "share", "pods", "CPUs", "pods on new nodes"],
        &Vec::from_iter(rows.chain(any_zone)),
    );

    let gaining = Vec::from_iter(zones.iter().filter(|own| own.gains_work).map(|own| &*own.zone));
    if !gaining.is_empty() {
        page.tab(2).wrap(PLAIN, format!("Work would move to {}.", gaining.join(", ")));
    }
    for own in zones {
        let text = match &own.class {
            Some(ClassChange::Worse { today, there }) => {
                format!("is worse: {there}, and most of the work runs on {today} today")
            }
            Some(ClassChange::Unknown) => "is unknown: nothing shows what is on sale there, so it may cost more".into(),
            Some(ClassChange::NoWorse) | None => continue,
        };
        page.tab(2).wrap(WARN, format!("The class in {} {text}.", own.zone));
    }
    if *left_out > 0 {
        page.tab(2).wrap(
            DIM,
            format!("This leaves out {} that `simulate` does not place in the pool.", plural(*left_out, "pod")),
        );
    }
}

fn method(page: &mut Page, summary: &Summary) {
    let traffic = format!(
        "Traffic and cost are an estimate, not a measurement. It assumes that every pod sends the same amount, in equal \
         parts to each other pod of its gang. Each GB that crosses zones costs {} (--cross-zone-price).",
        summary.cross_zone_price
    );
    let cost = "Waits and idle CPUs are what spreading can cost. A wait runs from a pod's creation until it has a node. \
                Idle CPUs are those that no pod requests, on the nodes that the pool can use.";
    let enforced = "\"Under enforce\" is what `zonespread simulate` says once Karpenter has replaced its nodes. Other \
                    nodes stay. Rules between pods, volumes and prices are ignored, and waits cannot be predicted.";
    page.wrap(DIM, traffic).wrap(DIM, cost);
    if summary.pools.iter().any(|pool| pool.enforced.is_some()) {
        page.wrap(DIM, enforced);
    }
}
