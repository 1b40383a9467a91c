//! The text form of a forecast. The verdict comes last, where a terminal and a CI log leave it in view.

use std::collections::BTreeSet;

use crate::analysis::simulate::forecast::{
    AddedBy, Blame, Cause, Change, Diagnosis, Forecast, PoolForecast, Source, Unplaced, Usage, Verdict, Waiting,
};
use crate::cli::output::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN, WIDTH, bar, plural};
use crate::model::quantity::Quantity;

const NAMES_SHOWN: usize = 3;
const GROUPS_SHOWN: usize = 10;

pub fn draw(page: &mut Page, forecast: &Forecast) {
    let lost =
        if forecast.lost_nodes == 0 { String::new() } else { format!(", with {} more lost", forecast.lost_nodes) };
    let view = match (forecast.pins, forecast.cluster_view) {
        (true, _) => ", with the cluster view and pins",
        (false, true) => ", with the cluster view",
        (false, false) => "",
    };
    page.wrap(
        BOLD,
        format!("{} on {}{lost}{view}", plural(forecast.pods, "batch pod"), plural(forecast.nodes, "node")),
    );
    page.wrap(PLAIN, format!("The config changes the rules of {}.", plural(forecast.changed, "pod")));
    if forecast.lifted_pins > 0 {
        let times = plural(forecast.lifted_pins, "time");
        page.wrap(PLAIN, format!("A pin is lifted {times}, because its zone cannot take the pod."));
    }
    forecast.pools.iter().for_each(|forecast| pool(page.gap(), forecast));

    page.gap().put(DIM, "Not modelled").end();
    page.tab(2).wrap(DIM, "preemption, pod affinity, and images that nodes already have");
    if forecast.waiting > 0 {
        page.tab(2).wrap(DIM, "the size and price of new nodes, and whether the cloud has any to sell");
    } else if forecast.node_pools == 0 {
        page.tab(2).wrap(DIM, "an autoscaler, unless there are NodePools or a pool says `autoscaled: true`");
    }
    page.tab(2).wrap(DIM, format!("scores other than those of kube-scheduler {}", forecast.scheduler_version));
    for gap in &forecast.left_out {
        page.tab(2).wrap(PLAIN, format!("{} {}", plural(gap.pods, "pod"), gap.what));
    }

    if forecast.waiting > 0 {
        page.gap().wrap(BOLD, format!("Waiting for a new node: {}", plural(forecast.waiting, "pod")));
        forecast.new_nodes.iter().for_each(|group| waiting(page, group));
    }
    let sections = [
        (Verdict::PendingAnyway, WARN, "Pending without this config too"),
        (Verdict::LeftOver, WARN, "Running now and able to stay, but with no room if all pods start again"),
        (Verdict::Stranded, BAD, "Stranded"),
    ];
    for (verdict, style, title) in sections {
        let mut groups: Vec<_> = forecast.unplaced.iter().filter(|group| group.verdict == verdict).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.pods.len()));
        let pods = |groups: &[&Unplaced]| plural(groups.iter().map(|group| group.pods.len()).sum::<usize>(), "pod");
        if !groups.is_empty() {
            page.gap().wrap(style.bold(), format!("{title}: {}", pods(&groups)));
        }
        groups.iter().take(GROUPS_SHOWN).for_each(|group| unplaced(page, group));
        if let Some(rest) = groups.get(GROUPS_SHOWN..).filter(|rest| !rest.is_empty()) {
            page.tab(2).wrap(PLAIN, format!("{} for other reasons: see -o json", pods(rest)));
        }
    }
    let doubts = doubts(forecast);
    if forecast.stranded == 0 {
        page.gap().put(if doubts.is_empty() { GOOD } else { PLAIN }, "No pod is stranded.").end();
    }
    if !doubts.is_empty() {
        page.gap().put(WARN.bold(), "What this does not show").end();
    }
    doubts.iter().for_each(|doubt| _ = page.tab(2).wrap(WARN, doubt));
}

/// Why a forecast in which all is well may say little of what will happen.
fn doubts(forecast: &Forecast) -> Vec<String> {
    let mut doubts = match &forecast.omitted {
        Some(all) => all.iter().map(|omission| format!("{omission}.")).collect(),
        None => vec![
            "The cluster's own config is not known, so any system config or cordon that --config leaves out is missed."
                .into(),
        ],
    };
    doubts.extend(
        forecast.unused_pools.iter().map(|pool| format!("The pool {pool} matches no pod, so its rules are not tried.")),
    );
    if forecast.lacks_node_pools {
        doubts.push(
            "Karpenter made some of the nodes, but no NodePool was read, so where it can add nodes is not known. A saved \
             cluster needs `kubectl get nodepools -o json` too."
                .into(),
        );
    }
    if forecast.cluster_view && !forecast.pins && forecast.node_pools > 0 {
        doubts.push("This assumes that the replicas may read NodePools. `zonespread doctor` checks that.".into());
    }
    if !forecast.pins && forecast.new_nodes.iter().any(|group| group.zone.is_some()) {
        doubts.push(
            "Pins are off. The first new node that is Ready can take waiting pods that only prefer another zone, so the \
             zones may be less even than shown, and gangs may split."
                .into(),
        );
    }
    let on_trust = forecast.new_nodes.iter().filter(|group| group.by == AddedBy::Config);
    doubts.extend(BTreeSet::from_iter(on_trust.map(|group| &group.pool)).into_iter().map(|pool| {
        format!("The pool {pool} says `autoscaled: true`. Nothing checks that a node group can meet its pods' rules.")
    }));
    doubts.extend(forecast.pauses.iter().map(|name| format!("The pause {name} is in force, so its pods get no zone.")));
    let reasons = forecast.pools.iter().flat_map(|pool| &pool.unchanged);
    let waiting = reasons.filter(|pods| ["audited", "not_flagged", "outside_rollout"].contains(&pods.reason));
    if let waiting @ 1.. = waiting.map(|unchanged| unchanged.pods).sum::<usize>() {
        doubts.push(format!("The rollout has not reached {}: --everyone includes them.", plural(waiting, "pod")));
    } else if forecast.pools.iter().all(|pool| pool.patched == 0) {
        doubts.push("The config patches no pod.".into());
    }
    doubts
}

fn pool(page: &mut Page, pool: &PoolForecast) {
    page.put(BOLD, format!("Pool {}", pool.name));
    page.put(PLAIN, format!(": {}, {} patched", plural(pool.pods, "pod"), pool.patched)).end();
    for unchanged in &pool.unchanged {
        page.tab(2).wrap(DIM, format!("{} unchanged: {}", unchanged.pods, unchanged.message));
    }

    let zones = pool.zones.iter().map(|row| (row.zone.as_deref().unwrap_or("no zone"), row.usage, ACCENT));
    let has_pending = pool.pending.before.pods + pool.pending.after.pods > 0;
    let any_zone = ("any zone", Change { after: pool.any_zone, ..Change::default() }, WARN);
    let zones = zones.chain((pool.any_zone.pods > 0).then_some(any_zone));
    let rows: Vec<_> = zones.chain(has_pending.then_some(("Pending", pool.pending, BAD))).collect();
    let left = 3 + rows.iter().map(|(name, ..)| name.len()).max().unwrap_or(0).clamp(7, 25);
    let room = (WIDTH - left) / 2;
    let most = rows.iter().map(|(_, usage, _)| usage.before.pods.max(usage.after.pods)).max().unwrap_or(0);
    for (index, title) in ["before", "after"].into_iter().enumerate() {
        page.tab(left + index * room).put(DIM, format!("{:>6} {:>7} {title}", "pods", "CPU"));
    }
    page.end();
    for (name, Change { before, after }, style) in rows {
        page.tab(2).put(PLAIN, name).tab(left);
        for (Usage { pods, cpu }, is_last) in [(before, false), (after, true)] {
            let bar = bar(pods as u64, most as u64, room - 16);
            let filled = bar.trim_end();
            page.put(PLAIN, format!("{pods:>6} {:>7}", cores(cpu)));
            if !is_last {
                page.put(PLAIN, " ").put(style, &bar).put(PLAIN, " ");
            } else if !filled.is_empty() {
                page.put(PLAIN, " ").put(style, filled);
            }
        }
        page.end();
    }

    let Change { before, after } = pool.gangs;
    if after.total > 0 {
        let (before, after) = ([before.whole, before.total], [after.whole, after.total]);
        let [before, after] = [before, after].map(|[whole, total]| format!("{whole} of {total}"));
        page.tab(2).wrap(PLAIN, format!("gangs in one zone: {before} before, {after} after"));
    }
}

/// Rounded up to a tenth, or to a whole core from 100.
fn cores(cpu: Quantity) -> String {
    match cpu.millis().unsigned_abs().div_ceil(100) {
        tenths if tenths >= 1000 || tenths % 10 == 0 => tenths.div_ceil(10).to_string(),
        tenths => format!("{}.{}", tenths / 10, tenths % 10),
    }
}

fn waiting(page: &mut Page, Waiting { pool, zone, by, pods }: &Waiting) {
    let (count, zone) = (pods.len(), zone.as_deref().unwrap_or("a zone that the autoscaler chooses"));
    let by = match by {
        AddedBy::NodePool(name) => format!("from the NodePool {name}"),
        AddedBy::ClusterAutoscaler => "from Cluster Autoscaler".into(),
        AddedBy::Config => "since the pool says `autoscaled: true`".into(),
        AddedBy::Guess => "probably from Karpenter".into(),
    };
    let verb = if count == 1 { "waits" } else { "wait" };
    page.tab(2).wrap(PLAIN, format!("{count} in {pool} {verb} for a new node in {zone}, {by}"));
}

fn unplaced(page: &mut Page, group: &Unplaced) {
    let Diagnosis { cause, lacking, matching_nodes, lost_nodes, blame, no_growth } = &group.diagnosis;
    let (nodes, lacking) = (plural(*matching_nodes, "node"), lacking.as_deref().unwrap_or_default());
    let what = match cause {
        Cause::NoNodeMatches => "no node matches".into(),
        Cause::NodesTooSmall => format!("matching nodes are too small ({lacking}, {nodes})"),
        Cause::HardSpread => "matching nodes have room, but hard spread forbids them".into(),
        Cause::NodesFull => format!("matching nodes are full ({lacking}, {nodes})"),
    };
    page.tab(2).wrap(PLAIN, format!("{} in {}: {what}", group.pods.len(), group.pool));

    let mut line = |label: &str, text: String| {
        page.tab(4).put(DIM, label).tab(10).wrap(PLAIN, text);
    };
    if let Some(Blame { rule, source }) = blame {
        let text = match source {
            Source::Config => format!("{rule}, from the config"),
            Source::Pod => format!("{rule}, from the pod itself"),
            Source::Taint => format!("the taint {rule} is not tolerated"),
            Source::DroppedToleration => format!("the config no longer tolerates {rule}"),
        };
        line("rule", text);
    }
    if let Some(why) = no_growth {
        line("new", format!("no node can be added: {why}"));
    }
    if *lost_nodes > 0 {
        line("lost", plural(*lost_nodes, "matching node"));
    }
    let names: Vec<_> = group.pods.iter().take(NAMES_SHOWN).map(String::as_str).collect();
    let more = group.pods.len() - names.len();
    line("pods", names.join(", ") + &if more == 0 { String::new() } else { format!(" and {more} more") });
}
