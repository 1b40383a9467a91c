//! The four promises, over seeded random pods and configs. PROPTEST_CASES sets how many.

mod check;
mod copies;
mod gates;
mod generate;
mod nodes;
#[path = "../support/mod.rs"]
mod support;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use serde_json::{Value, json};
use zonespread::Reviewer;

use self::check::runner;
use self::generate::{Case, case};
use self::support::Cluster;
use self::support::objects::{self, patched, review, with};

const NOW: i64 = 1_900_000_000;

/// The pod afterwards, and the audit annotations.
fn admit(reviewer: &Reviewer, pod: &Value) -> (Value, Value) {
    admit_at(reviewer, pod, NOW)
}

fn admit_at(reviewer: &Reviewer, pod: &Value, now: i64) -> (Value, Value) {
    let response = reviewer.review(&review(pod), now).unwrap();
    (
        patched(pod, &response),
        serde_json::from_slice::<Value>(&response).unwrap()["response"]["auditAnnotations"].take(),
    )
}

#[test]
fn the_four_promises_hold() {
    let seen = RefCell::new(BTreeSet::new());
    let holds = |case: Case| {
        let reviewer = Reviewer::new(&case.manifests).unwrap();
        check::all_four(&case, |pod| admit(&reviewer, pod), &mut seen.borrow_mut()).map(drop)
    };
    if let Err(failure) = runner(2500).run(&case(), holds) {
        panic!("{failure}");
    }
    let reached = "spread rotate colocate none outside_rollout node_rules_conflict zone_rules_conflict authors_zones \
        soft_for_claim soft_for_anti_affinity soft_for_own_spread cordon_out_of_reach cordon_leaves_no_zone \
        cordon_only_preferred zones_unknown single_zone prefers_own_zones already_spread min_domains_lowered \
        soft_for_guest soft_for_gate follower kueue_topology prefers_other_pods";
    let missed: Vec<_> = reached.split(' ').filter(|code| !seen.borrow().contains(*code)).collect();
    assert!(missed.is_empty(), "no case came to {missed:?}");
}

#[test]
fn the_api_server_accepts_patched_pods() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let (mut runner, strategy, mut changed) = (runner(1), case(), 0);
    for _ in 0..400 {
        let Case { manifests, earlier_manifests, pod } = strategy.new_tree(&mut runner).unwrap().current();
        let reviewer = Reviewer::new(&manifests).unwrap();
        let (after, _) = admit(&reviewer, &pod);
        changed += usize::from(after != pod);
        let stored = cluster.dry_run(&after).unwrap_or_else(|error| panic!("{error:?} for {after}"));
        // The API server fills in defaults and drops empty lists, and still nothing may be left to add.
        let stored = with(stored, json!({"metadata": {"name": null}}));
        assert_eq!(admit(&reviewer, &stored).0, stored);
        let (copy, _) = admit(&Reviewer::new(&earlier_manifests).unwrap(), &stored);
        cluster.dry_run(&copy).unwrap_or_else(|error| panic!("{error:?} for the copy {copy}"));
    }
    assert!(changed > 200, "only {changed} were patched");
}
