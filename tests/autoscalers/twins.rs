//! "Never worse than no webhook", on days that nobody chose: `make test-twins`.
//!
//! Each day runs at once on two clusters with the real Karpenter. One has the default install, and one has no webhook.
//! `ZONESPREAD_TEST_DAYS` says how many days to run, and `ZONESPREAD_TEST_FIRST_DAY` with which to start.

use serde_json::json;

use crate::cloud::{install, side, side_by_side, with_cluster};
use crate::day::Day;
use crate::outcome::Outcome;
use crate::{ZONES, karpenter};

struct Twin {
    outcome: Outcome,
    preempted: usize,
}

fn live(day: &Day, has_webhook: bool) -> Twin {
    with_cluster(day.standing, |cluster| {
        let _karpenter = karpenter::start(cluster, &day.market, "10s");
        cluster.add_nodes(day.idle);
        let with_nodes =
            ZONES.into_iter().zip(day.idle).filter(|(zone, idle)| *idle > 0 || day.standing.contains(zone));
        let with_nodes = Vec::from_iter(with_nodes.map(|(zone, _)| zone));
        let _install = has_webhook.then(|| install(cluster, &with_nodes, json!({})));
        let created = day.submit(cluster);
        let outcome = Outcome::consolidated(cluster);
        // Karpenter may not evict these pods, and none ends by itself.
        Twin { preempted: created - outcome.waits.len(), outcome }
    })
}

/// The ways in which our day was worse, beyond what two runs of one day differ by. A lift takes a second round of
/// launches, each zone in use may have a node that is partly empty, and who is preempted is a matter of timing.
fn worse_in([theirs, ours]: &[Twin; 2]) -> Vec<&'static str> {
    let (their, our) = (&theirs.outcome, &ours.outcome);
    let checks = [
        ("Pending pods", our.pending > their.pending),
        ("the longest wait", our.longest_wait() > their.longest_wait() + 45),
        ("whole gangs", our.whole() + 1 < their.whole()),
        ("preemptions", ours.preempted > 2 * theirs.preempted + 8),
        ("the bill", our.bill > 1.2 * their.bill + 1.0),
    ];
    checks.into_iter().filter_map(|(name, is_worse)| is_worse.then_some(name)).collect()
}

fn print_totals(days: &[[Twin; 2]]) {
    for has_webhook in [false, true] {
        let twins = || days.iter().map(|twins| &twins[usize::from(has_webhook)]);
        let sum = |count: fn(&Outcome) -> usize| twins().map(|twin| count(&twin.outcome)).sum::<usize>();
        let mean = |of: fn(&Outcome) -> f64| twins().map(|twin| of(&twin.outcome)).sum::<f64>() / days.len() as f64;
        println!(
            "  {}: {} Pending, {} of {} gangs whole, {} preempted; on an average day, the fullest zone has {:.0}% of the \
             CPUs, the longest wait is {:.0} s, and nodes cost ${:.2} an hour",
            side(has_webhook),
            sum(|outcome| outcome.pending),
            sum(Outcome::whole),
            sum(|outcome| outcome.gangs.len()),
            twins().map(|twin| twin.preempted).sum::<usize>(),
            mean(Outcome::fullest_zone),
            mean(|outcome| outcome.longest_wait() as f64),
            mean(|outcome| outcome.bill),
        );
    }
}

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

#[test]
fn at_most_one_day_in_twenty_is_worse_than_with_no_webhook() {
    let (first, count) = (setting("ZONESPREAD_TEST_FIRST_DAY", 1), setting("ZONESPREAD_TEST_DAYS", 3));
    let days = Vec::from_iter((first..first + count).map(|number| {
        let day = Day::new(number);
        println!("day {number}: {:?}, idle nodes {:?}, system nodes in {:?}", day.market, day.idle, day.standing);
        let twins = side_by_side(&format!("day {number}"), |has_webhook| live(&day, has_webhook));
        for (Twin { outcome, preempted }, name) in twins.iter().zip([false, true].map(side)) {
            println!("  {name}: {outcome}, {preempted} preempted, {:.0}% in the fullest zone", outcome.fullest_zone());
        }
        match &worse_in(&twins)[..] {
            [] => println!("  not worse"),
            ways => println!("  WORSE in {}", ways.join(", ")),
        }
        twins
    }));
    let worse = days.iter().filter(|twins| !worse_in(twins).is_empty()).count();
    println!("days run: {}, days on which zonespread was worse: {worse}", days.len());
    let dearer = days.iter().filter(|[theirs, ours]| ours.outcome.bill > theirs.outcome.bill + 0.01).count();
    println!("days on which its bill was higher at all: {dearer}");
    print_totals(&days);
    assert!(20 * worse <= days.len(), "each day's logs are in target/tmp/autoscalers");
}
