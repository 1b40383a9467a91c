//! The text form of a forecast. The verdict comes last, where a terminal and a CI log leave it in view.

use crate::analysis::simulate::forecast::{
    Blame, Cause, Change, Diagnosis, Forecast, PoolForecast, Source, Unplaced, Usage, Verdict,
};
use crate::cli::output::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN, WIDTH, bar, plural};
use crate::model::quantity::Quantity;

const NAMES_SHOWN: usize = 3;
const GROUPS_SHOWN: usize = 10;

pub fn draw(page: &mut Page, forecast: &Forecast) {
    let lost =
        if forecast.lost_nodes == 0 { String::new() } else { format!(", with {} more lost", forecast.lost_nodes) };
    let view = if forecast.cluster_view { ", with the cluster view" } else { "" };
    page.wrap(
        BOLD,
        format!("{} on {}{lost}{view}", plural(forecast.pods, "batch pod"), plural(forecast.nodes, "node")),
    );
    page.wrap(PLAIN, format!("The config changes the rules of {}.", plural(forecast.changed, "pod")));
    forecast.pools.iter().for_each(|forecast| pool(page.gap(), forecast));

    page.gap().put(DIM, "Not modelled").end();
    page.tab(2).wrap(DIM, "an autoscaler, preemption, pod affinity, and images that nodes already have");
    page.tab(2).wrap(DIM, format!("scores other than those of kube-scheduler {}", forecast.scheduler_version));
    for gap in &forecast.left_out {
        page.tab(2).wrap(PLAIN, format!("{} {}", plural(gap.pods, "pod"), gap.what));
    }

    let sections = [
        (Verdict::PendingAnyway, WARN, "Pending without this config too"),
        (Verdict::LeftOver, WARN, "Left over by placing afresh, but able to stay where they run"),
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

fn unplaced(page: &mut Page, group: &Unplaced) {
    let Diagnosis { cause, lacking, matching_nodes, lost_nodes, blame } = &group.diagnosis;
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
    if *lost_nodes > 0 {
        line("lost", plural(*lost_nodes, "matching node"));
    }
    let names: Vec<_> = group.pods.iter().take(NAMES_SHOWN).map(String::as_str).collect();
    let more = group.pods.len() - names.len();
    line("pods", names.join(", ") + &if more == 0 { String::new() } else { format!(" and {more} more") });
}
