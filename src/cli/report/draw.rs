//! The text form of a report.

use jiff::Timestamp;

use super::words;
use crate::analysis::report::{
    Audit, CostlyWork, CostlyZone, Missed, Pending, Pile, PinnedPods, PoolReport, Report, Run, SplitGang, Stall, Stuck,
    Unseen, ZoneHealth,
};
use crate::cli::output::{BAD, BOLD, Bars, DIM, GOOD, PLAIN, Page, WARN, cores, plural};
use crate::config::Signal;
use crate::model::labels::keys;

/// How many runs each list shows as text.
const SHOWN: usize = 10;
const RULES_SHOWN: usize = 6;

pub fn draw(page: &mut Page, report: &Report, namespace: Option<&str>, now: Timestamp) {
    let pods = plural(report.pools.iter().map(|pool| pool.pods).sum::<u64>(), "batch pod");
    let scope = namespace.map(|name| format!(" in the namespace {name} (-A shows all)")).unwrap_or_default();
    let time = report.saved_at.map(|time| format!(", as of {time:.0}")).unwrap_or_default();
    let has_nodes = !report.unseen.contains(&Unseen::Nodes);
    let nodes = if has_nodes { plural(report.nodes, "node") + ", " } else { String::new() };
    page.wrap(PLAIN, format!("{nodes}{pods}{scope}{time}"));
    for pause in &report.pauses {
        words::pause(page, pause);
    }
    report.pools.iter().for_each(|pool| draw_pool(page.gap(), pool, has_nodes));

    if !report.zone_health.is_empty() {
        page.gap().put(BOLD, "Zone health");
        page.wrap(DIM, if report.has_every_pod { "" } else { ", from this namespace's pods only (-A reads all)" });
    }
    for zone in &report.zone_health {
        draw_health(page, zone, report.addresses_page.is_some());
    }
    if let Some(why) = report.addresses_page.as_ref().and_then(|page| page.why_unknown.as_ref()) {
        page.tab(2).wrap(WARN, format!("Free addresses are unknown, since {why}."));
    }
    // The files may have been saved well after their latest time, and then these pods were stuck.
    let starting: u64 = report.zone_health.iter().map(|zone| zone.starting_pods).sum();
    if report.saved_at.is_some() && starting > 0 {
        let hint = "too briefly to be judged. If the files were saved later, give the time with --saved-at";
        page.tab(2).wrap(WARN, format!("At that time, {} had been without a sandbox {hint}.", plural(starting, "pod")));
    }

    section(page, "Stuck in ContainerCreating", &report.stuck, draw_stuck);
    if !report.stuck.is_empty() {
        let hint = "`kubectl describe pod` gives the cause, such as a full subnet, or a missing Secret or volume.";
        page.tab(2).wrap(DIM, hint);
    }
    section(page, "Costly work", &report.costly_work, draw_costly);
    if !report.costly_work.is_empty() {
        let hint = "Running pods do not move. To keep new ones out of a zone, cordon it or give it a weight of 0.";
        page.tab(2).wrap(DIM, hint);
    }
    section(page, "Released namespaces", &report.released_namespaces, |page, name| _ = page.tab(2).wrap(PLAIN, name));
    if !report.released_namespaces.is_empty() {
        let hint =
            "Too many of their pins were lifted. For some minutes their pods only prefer a zone, so gangs may split.";
        page.tab(2).wrap(DIM, hint);
    }
    section(page, "Split gangs", &report.split_gangs, draw_gang);
    section(page, "Should have been patched", &report.unpatched, draw_missed);
    if !report.unpatched.is_empty() {
        let hint = "They were created before the flag or the config, or during a pause, or the webhook did not answer: see \
 `zonespread doctor`.";
        page.tab(2).wrap(DIM, hint);
    }
    section(page, "Patched and Pending", &report.pending, draw_pending);
    section(page, "Followers that are Pending", &report.pending_followers, draw_pending);
    section(page, "Pins that wait", &report.pins.waiting, |page, pinned| draw_pin(page, pinned, now));
    section(page, "Pins that were lifted", &report.pins.lifted, |page, pinned| draw_pin(page, pinned, now));
    let is_fine = !report.has_findings() && !report.pools.is_empty();
    if is_fine && (!has_nodes || report.unseen.contains(&Unseen::Config)) {
        page.gap().wrap(PLAIN, "No patched pod is Pending. Split gangs and missed pods may not have been found.");
    } else if is_fine {
        let start = if report.pools.iter().any(|pool| pool.audit.is_some()) { "Outside audit mode, no" } else { "No" };
        page.gap().wrap(GOOD, format!("{start} gang is split, no pod was missed, and no patched pod is Pending."));
    }
    words::unseen(page, &report.unseen);
}

fn draw_pool(page: &mut Page, pool: &PoolReport, has_nodes: bool) {
    let waiting = [(pool.pending, "Pending"), (pool.gated, "gated")].into_iter().filter(|(pods, _)| *pods > 0);
    let waiting: String = waiting.map(|(pods, state)| format!(", {pods} {state}")).collect();
    let guests = if pool.guests > 0 { format!(" ({})", plural(pool.guests, "guest")) } else { String::new() };
    let counts = format!("{}{guests}, {} patched{waiting}", plural(pool.pods, "pod"), pool.patched);
    page.put(BOLD, format!("Pool {}: ", pool.name)).wrap(PLAIN, counts);
    let names: Vec<_> = pool
        .zones
        .iter()
        .map(|zone| format!("{}{}", zone.name, if zone.cordoned { " (cordoned)" } else { "" }))
        .collect();
    let pods = pool.zones.iter().map(|zone| (zone.pods, zone.pods.to_string()));
    let cpu = pool.zones.iter().map(|zone| (zone.cpu.millis().max(0).unsigned_abs(), cores(zone.cpu)));
    if has_nodes && !names.is_empty() {
        page.bars(
            &Vec::from_iter(names.iter().map(String::as_str)),
            &[
                Bars { title: &format!("pods (skew {})", pool.skew.pods), values: pods.collect() },
                Bars { title: &format!("CPUs requested (skew {})", cores(pool.skew.cpu)), values: cpu.collect() },
            ],
        );
    }
    words::capacity_types(page, pool.zones.iter().map(|zone| (&*zone.name, &zone.cpu_by_capacity_type)));
    for zone in pool.zones.iter().filter(|zone| !zone.usable) {
        if let (Some(growth), false) = (&zone.growth, zone.grows) {
            page.tab(2)
                .wrap(DIM, format!("The skew leaves out {}. It has no node for the pool, and {growth}.", zone.name));
        }
    }
    if let Some(pile) = &pool.pile {
        draw_pile(page, pile);
    }
    if let Some(audit) = &pool.audit {
        draw_audit(page, audit);
    }
}

fn draw_pile(page: &mut Page, pile: &Pile) {
    let Pile { zone, percent, share_percent, could_grow, large_gangs, max_imbalance, needs } = pile;
    let others = could_grow.join(", ");
    let finding = format!(
        "{zone} has {percent}% of the pool's load, and its share is {share_percent}%. {others} could get nodes."
    );
    if !large_gangs.is_empty() {
        let gangs = large_gangs.iter().map(|gang| {
            let name = gang.run.application.as_ref().unwrap_or(&gang.run.run);
            format!("{}/{name} ({})", gang.run.namespace, plural(gang.pods, "pod"))
        });
        let help = format!(
            "Most of that is a few large gangs, and each stays in one zone: {}. Give them the annotation {}, so that \
             their size counts from the first pod. For a gang that may be split, set {}: balance.",
            Vec::from_iter(gangs).join(", "),
            keys::GANG_SIZE,
            keys::STRATEGY
        );
        page.tab(2).wrap(WARN, finding).tab(2).wrap(PLAIN, help);
        return;
    }
    let help = match max_imbalance {
        None => "New pods use free room first, so this can last. To send them to the other zones, set the pool's \
                 maxImbalance, such as 25. That pays for new nodes while old ones still have room."
            .into(),
        Some(points) => format!(
            "The pool's maxImbalance is {points}. It sends new pods to the other zones once the excess is more than one \
             node. Running pods do not move."
        ),
    };
    let needs = if needs.is_empty() { String::new() } else { format!(" It also needs {}.", needs.join(" and ")) };
    page.tab(2).wrap(WARN, finding).tab(2).wrap(PLAIN, help + &needs);
}

fn draw_health(page: &mut Page, health: &ZoneHealth, expects_addresses: bool) {
    let ZoneHealth { zone, sick, signals, stuck_pods, free_addresses, .. } = health;
    let (style, state) = match (sick, signals.is_empty()) {
        (true, _) => (BAD, "sick"),
        (false, true) => (PLAIN, "not judged"),
        (false, false) => (PLAIN, "not found sick"),
    };
    let marks =
        [(health.stall.is_some(), "stalled"), (health.closed_to > 0, "closed"), (health.costly.is_some(), "costly")];
    let mut parts = Vec::from_iter(marks.into_iter().filter(|(holds, _)| *holds).map(|(_, mark)| mark.to_owned()));
    parts.extend((*stuck_pods > 0).then(|| format!("{} stuck in ContainerCreating", plural(*stuck_pods, "pod"))));
    let is_troubled = !parts.is_empty() || expects_addresses && free_addresses.is_none();
    let addresses = free_addresses.map(|count| count.to_string()).or(expects_addresses.then(|| "unknown".into()));
    parts.extend(addresses.map(|count| format!("free addresses: {count}")));
    parts.insert(0, state.into());
    page.tab(2).put(PLAIN, format!("{zone}: ")).wrap(if is_troubled && !sick { WARN } else { style }, parts.join(", "));
    // These two say nothing new of a zone that is well.
    for signal in
        signals.iter().filter(|one| one.sick || !one.is_of(Signal::ZonalShift) && !one.is_of(Signal::AddressesLow))
    {
        page.tab(4).wrap(if signal.sick { BAD } else { DIM }, &signal.evidence);
    }
    if let Some(nodes) = &health.new_nodes {
        page.tab(4).wrap(if nodes.is_overdue { WARN } else { DIM }, words::new_nodes(nodes));
    }
    if let Some(Stall { until, namespaces }) = &health.stall {
        let until = until.map(|time| format!(" until {time:.0}")).unwrap_or_default();
        let text =
            format!("Pods of {} got no node there in time, so similar pods avoid it{until}.", words::names(namespaces));
        page.tab(4).wrap(WARN, text);
    }
    if health.closed_to > 0 {
        let groups = plural(health.closed_to, "group");
        page.tab(4).wrap(WARN, format!("It is closed to {groups} of waiting pods, so that they get nodes elsewhere."));
    }
    if let Some(CostlyZone { class, better_zone, better_class }) = &health.costly {
        page.tab(4).wrap(WARN, format!("Its newest launch was {class}, and that of {better_zone} was {better_class}."));
    }
}

fn draw_costly(page: &mut Page, CostlyWork { pool, zone, class, better_zone, better_class, pods, cpu }: &CostlyWork) {
    let work = format!("{} with {} CPUs", plural(*pods, "pod"), cores(*cpu));
    page.tab(2).wrap(
        PLAIN,
        format!("pool {pool}: {work} on {class} in {zone}, while {better_zone} is getting {better_class}"),
    );
}

fn draw_stuck(page: &mut Page, Stuck { zone, namespace, pods, newest }: &Stuck) {
    let newest = newest.map(|time| format!(", the last bound at {time}")).unwrap_or_default();
    page.tab(2).wrap(PLAIN, format!("{namespace}: {} in {zone}{newest}", plural(pods.len(), "pod")));
    page.tab(4).wrap(DIM, words::names(pods));
}

fn draw_audit(page: &mut Page, audit: &Audit) {
    page.tab(2).wrap(BOLD, format!("In audit mode. Enforcing would patch {}.", plural(audit.patched, "pod")));
    let mut rules = Vec::from_iter(&audit.rules);
    rules.sort_by_key(|(_, pods)| std::cmp::Reverse(**pods));
    for (rule, pods) in rules.iter().take(RULES_SHOWN) {
        page.put(PLAIN, format!("{pods:>8} ")).wrap(DIM, rule);
    }
    if rules.len() > RULES_SHOWN {
        page.tab(9).wrap(DIM, format!("and {} more rules, which -o json lists", rules.len() - RULES_SHOWN));
    }
    let changes = [
        (PLAIN, audit.split_gangs, "split gang", "would be given one home"),
        (PLAIN, audit.moved, "pod", "would have to run on other nodes than now"),
        (BAD, audit.stranded, "pod", "would have no node: see `zonespread simulate --everyone`"),
    ];
    for (style, count, noun, change) in changes.into_iter().filter(|(_, count, ..)| *count > 0) {
        page.tab(4).wrap(style, format!("{} {change}", plural(count, noun)));
    }
}

fn section<T>(page: &mut Page, title: &str, runs: &[T], draw: impl Fn(&mut Page, &T)) {
    if !runs.is_empty() {
        page.gap().put(WARN.bold(), title).end();
    }
    runs.iter().take(SHOWN).for_each(|run| draw(page, run));
    if runs.len() > SHOWN {
        page.tab(2).put(DIM, format!("and {} more, which -o json lists", runs.len() - SHOWN)).end();
    }
}

fn heading(page: &mut Page, Run { namespace, run, application, workload, pool }: &Run, more: &str) {
    let run = application.as_ref().unwrap_or(run);
    page.tab(2).wrap(PLAIN, format!("{namespace}/{run} ({workload}, pool {pool}): {more}"));
}

fn draw_gang(page: &mut Page, gang: &SplitGang) {
    heading(page, &gang.run, if gang.patched { "patched" } else { "not all patched" });
    let zones: Vec<_> = gang.zones.iter().map(|(zone, pods)| format!("{pods} in {zone}")).collect();
    page.tab(4).wrap(PLAIN, zones.join(", "));
    if gang.pools.len() > 1 {
        let pools = Vec::from_iter(gang.pools.iter().map(String::as_str)).join(" and ");
        let help = "Put them in one, give the pools the same zones and weights, or turn on the cluster view.";
        page.tab(4).wrap(WARN, format!("Its pods are in the pools {pools}, and each pool chooses a home. {help}"));
    }
}

fn draw_missed(page: &mut Page, missed: &Missed) {
    let newest = missed.newest.map(|time| format!(", the last at {time}")).unwrap_or_default();
    heading(page, &missed.run, &format!("{}{newest}", plural(missed.pods.len(), "pod")));
}

fn draw_pending(page: &mut Page, pending: &Pending) {
    heading(page, &pending.run, &plural(pending.pods.len(), "pod"));
    let pods = if pending.pods.len() == 1 { "the pod" } else { "the pods" };
    words::waiting(
        page,
        4,
        &pending.state,
        pending.scheduler_message.as_deref(),
        pending.autoscaler_event.as_ref(),
        pods,
    );
}

fn draw_pin(page: &mut Page, pinned: &PinnedPods, now: Timestamp) {
    heading(page, &pinned.run, &format!("{}, {} Pending", plural(pinned.pods.len(), "pod"), pinned.pending));
    page.tab(4).wrap(PLAIN, words::pin(&pinned.pin, pinned.lifted_by, now));
}
