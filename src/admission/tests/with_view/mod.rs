//! Reviews with a cluster view: the four promises over random pods, configs and clusters, and a cap on allocations.
#![allow(dead_code, reason = "the files that are shared with tests/promises hold more than these tests use")]

#[path = "../../../../tests/promises/check.rs"]
mod check;
#[path = "../../../../tests/promises/generate.rs"]
mod generate;
#[path = "../../../../tests/promises/nodes.rs"]
mod nodes;
#[path = "../../../../tests/support/objects.rs"]
mod objects;
#[path = "../../../../tests/support/samples.rs"]
mod samples;

use std::cell::RefCell;
use std::collections::BTreeSet;

use parking_lot::Mutex;
use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use self::generate::{Case, case};
use self::nodes::{EBS_ZONE, ZONE_ID};
use crate::admission::{Request, ReviewText, Summary, mutate};
use crate::config::{Config, Namespace, Snapshot, manifests};
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::node_rules::NodeRules;
use crate::model::volume::{Claim, Reach, Volume};
use crate::placement::Context;
use crate::testing::{at, edit_ledger, node, node_pool, observed, parsed};
use crate::view::{Blindness, Event, Kind, View};

const ZONES: [&str; 4] = ["a", "b", "c", "d"];

fn compile(text: &str) -> Snapshot {
    Config::from_iter([manifests::read("manifests", text).unwrap()]).snapshot
}

/// As the server answers, where every write of a Lease succeeds.
fn respond(config: &Snapshot, view: &Mutex<View>, pins: bool, admission: u64, body: &[u8]) -> Vec<u8> {
    let text = ReviewText::new(body).unwrap();
    let request = Request::parse(&text).unwrap();
    let context = Context { pins, admission, ..Context::new("default", &Namespace::PLAIN, at(0)) };
    let json = |answer: &crate::admission::Answer<'_>| answer.to_json(&Summary::of(config, &answer.decision));
    match mutate(config, Some(view), &request, context, |answer| (answer.lease().cloned(), json(answer))) {
        (Some(lease), _) => {
            let written = lease.proposal(view.lock().leases.get(lease.run), "default");
            written.into_iter().for_each(|written| view.lock().apply(Event::Lease(written), at(0)));
            mutate(config, Some(view), &request, context, json)
        }
        (None, response) => response,
    }
}

/// Also returns its nodes, and whether it has a NodePool.
fn random_cluster(config: &Snapshot, random: &mut StdRng) -> (View, Vec<Node>, bool) {
    let (mut view, mut nodes) = (View::default(), Vec::new());
    for index in 0..random.random_range(0..12) {
        let (zone, name) = (*ZONES.choose(random).unwrap(), index.to_string());
        let labels = json!({
            EBS_ZONE: zone, ZONE_ID: format!("id-{zone}"), keys::ARCH: (["x", "y", "z"].choose(random)),
            keys::INSTANCE_TYPE: (["x", "y", "z"].choose(random)), "generation": (["4", "5", "6"].choose(random)),
        });
        let taints = Vec::from_iter(random.random_bool(0.2).then(|| json!({"key": "batch", "effect": "NoSchedule"})));
        let allocatable = json!({"nvidia.com/gpu": random.random_range(0..2), "pods": random.random_range(1..4)});
        nodes.push(node(
            &name,
            zone,
            json!({"metadata": {"labels": labels}, "spec": {"taints": taints}, "status": {"allocatable": allocatable}}),
        ));
        if random.random() {
            view.apply(Event::Pod(observed(config, &name, json!({"spec": {"nodeName": name}}))), at(0));
        }
    }
    let has_node_pool = random.random_bool(0.3);
    let reach = [Reach::Anywhere, Reach::Other, Reach::Zones(vec!["b".into()])].choose(random).unwrap().clone();
    let storage = [
        Event::Volume(Volume { name: "disk".into(), reach, names_zone_ids: false }),
        Event::VolumeClaim(Claim {
            namespace: "default".into(),
            name: "data".into(),
            volume: random.random_bool(0.8).then(|| "disk".into()),
            storage_class: None,
        }),
    ];
    let node_pools = has_node_pool.then(|| node_pool("general", &ZONES[..random.random_range(0..4)], json!({})));
    nodes.iter().cloned().map(Event::Node).chain(storage).chain(node_pools).for_each(|event| view.apply(event, at(0)));
    if random.random_bool(0.2) {
        let late =
            |uid| observed(config, uid, json!({"metadata": {"namespace": "default"}, "spec": {"containers": [{}]}}));
        edit_ledger(&mut view, |ledger| {
            ["1", "2"].into_iter().for_each(|uid| ledger.stalls.add("a", &late(uid), at(0).as_second()))
        });
    }
    view.fencing.wakes_from = random.random_bool(0.5).then(|| "fences".into());
    view.set_blindness(Kind::Pod, random.random_bool(0.05).then_some(Blindness::Stale));
    (view, nodes, has_node_pool)
}

#[test]
fn the_four_promises_hold_with_a_random_view() {
    let seen = RefCell::new(BTreeSet::new());
    let holds = |(case, seed): (Case, u64)| {
        let (config, random) = (compile(&case.manifests), &mut StdRng::seed_from_u64(seed));
        let ((view, nodes, has_node_pool), pins) = (random_cluster(&config, random), random.random());
        let (view, mut first_summary) = (Mutex::new(view), None);
        let admit = |pod: &Value| {
            let response = respond(&config, &view, pins, random.random(), &objects::review(pod));
            let summary = serde_json::from_slice::<Value>(&response).unwrap()["response"]["auditAnnotations"].take();
            first_summary.get_or_insert_with(|| summary.clone());
            (objects::patched(pod, &response), summary)
        };
        let after = check::all_four(&case, admit, &mut seen.borrow_mut())?;

        // A zone that is chosen by the view has a node which the patched pod may use, unless a NodePool can make one.
        let (summary, after) = (first_summary.unwrap(), parsed(&after));
        let is_blind = ["no_offer", "view_stale"]
            .iter()
            .any(|note| summary["notes"].as_str().is_some_and(|all| all.contains(note)));
        if let (Some(zone), false) = (summary["zone"].as_str(), is_blind || has_node_pool) {
            let rules = NodeRules::of(&after.spec);
            prop_assert!(
                nodes.iter().any(|node| node.zone() == Some(zone) && rules.matches(node)),
                "no node in {zone}"
            );
        }
        seen.borrow_mut().extend(after.label(keys::PIN).map(|_| "pinned".into()));
        seen.borrow_mut().extend(after.spec.wake_term().map(|_| "wake".into()));
        Ok(())
    };
    if let Err(failure) = check::runner(1500).run(&(case(), any::<u64>()), holds) {
        panic!("{failure}");
    }
    let reached =
        "balance colocate pinned wake chosen_at_gate no_offer view_stale volumes_zones zone_stalled claim_outlives_pod";
    let missed: Vec<_> = reached.split(' ').filter(|code| !seen.borrow().contains(*code)).collect();
    assert!(missed.is_empty(), "no case came to {missed:?}");
}

#[test]
fn allocations_are_few_and_depend_on_neither_nodes_nor_node_pools() {
    const ZONES: [&str; 3] = ["us-west-2a", "us-west-2b", "us-west-2c"];
    let config = compile(
        &(samples::pools(1) + &objects::manifests(&[("system", "system", "{strategy: balance, balancing: auto}")])),
    );
    let body = objects::review(&samples::job_pod(8_000));
    let count = |nodes: usize, node_pools: usize, pins| {
        let mut view = View::default();
        let amd64 = json!({"metadata": {"labels": {keys::ARCH: "amd64"}}});
        (0..nodes).for_each(|index| {
            view.apply(Event::Node(node(&index.to_string(), ZONES[index % 3], amd64.clone())), at(0))
        });
        (0..node_pools).for_each(|index| view.apply(node_pool(&index.to_string(), &ZONES, json!({})), at(0)));
        let view = Mutex::new(view);
        // The least of several, since the view's maps grow now and then.
        let once = |admission| {
            allocation_counter::measure(|| drop(respond(&config, &view, pins, admission, &body))).count_total
        };
        (0..20).map(once).min().unwrap()
    };
    let (preferred, pinned) = (count(30, 1, false), count(30, 1, true));
    assert!(preferred <= 72 && pinned <= preferred + 16, "{preferred}, and {pinned} with a pin");
    assert_eq!(count(3_000, 100, true), pinned);
}
