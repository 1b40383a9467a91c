//! Whatever happens, a cohort always has an open zone, and every waiting pod is free by the time that the manual states.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::view::SLOT_SECONDS;

const ZONES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[test]
fn a_cohort_has_an_open_zone_and_is_free_by_twice_patience_and_a_slot_on_its_clock() {
    let (mut seen, mut fenced) = (BTreeSet::new(), 0);
    for seed in 0..24 {
        let (random, mut world, mut pods) = (&mut StdRng::seed_from_u64(seed), World::new("a b c"), Vec::new());
        let patience = *[30, 45, 100].choose(random).unwrap();
        let system = format!("{{patience: {patience}s, autoscaled: {}}}", seed % 4 == 0);
        let system = if seed % 4 < 2 { system } else { format!("patience: {patience}s") };
        world.configure(&[("system", &system)]);
        if seed % 4 == 3 {
            ZONES.into_iter().for_each(|zone| world.fill(zone));
        }
        for second in 0..500 {
            let (zone, name) = (*ZONES.choose(random).unwrap(), random.random_range(0..8).to_string());
            let (uid, cordon) = (second.to_string(), format!("zone: {zone}"));
            match random.random_range(0..100) {
                0..8 => {
                    let changes = [
                        json!({}),
                        json!({}),
                        json!({"status": null}),
                        json!({"status": {"nominatedNodeName": zone}}),
                        json!({"spec": {"schedulerName": "volcano"}}),
                        json!({"spec": {"nodeSelector": {"disk": "none"}}}),
                        json!({"metadata": {"labels": {COHORT: Cohort::new("stranger", 1).to_string()}}}),
                    ];
                    let (gang, changes) = (random.random_bool(0.6).then_some(&*name), changes.choose(random).unwrap());
                    pods.push((uid.clone(), second, world.pin(&uid, zone, gang, changes.clone())));
                }
                8..12 if seed % 4 < 3 => {
                    world.set_node(&name, zone, json!({"spec": {"unschedulable": random.random_bool(0.3)}}))
                }
                12 => world.apply(Event::Gone(Kind::Node, key([zone]))),
                13 => world.fill(zone),
                14..16 => {
                    let limits = json!({"spec": {"limits": random.random_bool(0.5).then(|| json!({"cpu": 0}))}});
                    world.apply(node_pool("general", &ZONES[..random.random_range(1..5)], limits));
                }
                16 => world.configure(&[("system", &system), ("cordon", &cordon)]),
                17 if second % 3 == 0 => world.view.set_ledger(Ledger::default().into()),
                18 => world.fences.retain(|(pod, _)| pod.zone != zone),
                19 => world.fences.iter_mut().take(1).for_each(|(pod, _)| pod.state = State::Rejected),
                20 => {
                    world.view.keys(Kind::Lease).into_iter().for_each(|run| world.apply(Event::Gone(Kind::Lease, run)))
                }
                21 if seed % 4 < 3 => {
                    world.apply(node_claim(&name, zone, json!({"metadata": {"creationTimestamp": at(second)}})))
                }
                22 if seed % 4 < 3 => world.register(&name, zone),
                23..27 if let Some((uid, ..)) = pods.choose(random) => {
                    world.refuse(uid, ["FailedScheduling", "NotTriggerScaleUp"].choose(random).unwrap(), "no offering");
                }
                _ => {}
            }
            for lift in world.run_until(second + 1) {
                seen.extend(["refused", " -", "cannot_grow"].into_iter().filter(|word| lift.contains(word)));
            }
            for (uid, since, labels) in &mut pods {
                let clock =
                    labels[COHORT].as_str().and_then(|cohort| world.ledger().clocks.get(&cohort.parse().unwrap()));
                seen.extend(clock.map(|own| if own.stopped { "stopped" } else { "started" }));
                // A forged cohort has only its slot, which a backlog of others may keep.
                let is_kept =
                    !world.ledger().kept_slots.is_empty() && labels[COHORT] == Cohort::new("stranger", 1).to_string();
                if clock.is_some_and(|own| own.stopped) || is_kept {
                    *since = second + 1;
                }
                let closed = world.closed_to(labels);
                assert!(closed.len() < ZONES.len(), "seed {seed}: {uid} has no open zone at {second}");
                let is_due = second >= *since + 2 * patience + SLOT_SECONDS;
                assert!(!is_due || closed.is_empty(), "seed {seed}: {uid} is kept out of {closed} at {second}");
                fenced += usize::from(second == *since + 2 && !closed.is_empty());
            }
            for pod in world.view.pods_held_to_zones() {
                let open = world.ledger().wait_of(pod).unwrap().open_zones();
                assert!(open.is_none_or(|zones| !zones.is_empty()), "seed {seed}: no zone is open at {second}");
            }
            let (gone, kept): (Vec<_>, _) =
                pods.into_iter().partition(|(_, since, _)| since + 2 * patience + SLOT_SECONDS + 10 <= second);
            gone.iter().for_each(|(uid, ..)| world.remove_pod(uid));
            pods = kept;
        }
    }
    let missed = Vec::from_iter(
        ["refused", " -", "stopped", "started", "cannot_grow"].into_iter().filter(|word| !seen.contains(*word)),
    );
    assert!(fenced > 300 && missed.is_empty(), "{fenced} were fenced, and no case came to {missed:?}");
}
