//! Whatever happens, every waiting pod is free by twice `patience` and a slot.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::placement::pin::SLOT_SECONDS;
use crate::testing::{node_claim, node_pool};

const ZONES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[test]
fn every_waiting_pod_is_free_by_twice_patience_and_a_slot() {
    let (mut freed_by_its_slot_alone, mut fenced) = (0, 0);
    for seed in 0..24 {
        let (random, mut world, mut pods) = (&mut StdRng::seed_from_u64(seed), World::new("a b c"), Vec::new());
        let patience = *[30, 45, 100].choose(random).unwrap();
        let system = format!("{{patience: {patience}s, autoscaled: {}}}", seed % 3 == 0);
        let system = if seed % 3 == 1 { format!("patience: {patience}s") } else { system };
        world.configure(&[("system", &system)]);
        for second in 0..500 {
            let (zone, name) = (*ZONES.choose(random).unwrap(), random.random_range(0..8).to_string());
            let (uid, cordon) = (second.to_string(), format!("zone: {zone}"));
            match random.random_range(0..100) {
                0..8 => {
                    let changes = [
                        json!({}),
                        json!({"status": null}),
                        json!({"status": {"nominatedNodeName": zone}}),
                        json!({"spec": {"schedulerName": "volcano"}}),
                        json!({"spec": {"nodeSelector": {"disk": "none"}}}),
                        json!({"metadata": {"namespace": "forger"}}),
                    ];
                    let (gang, changes) = (random.random_bool(0.6).then_some(&*name), changes.choose(random).unwrap());
                    pods.push((second, world.pin(&uid, zone, gang, changes.clone())));
                }
                8..12 => world.set_node(&name, zone, json!({"spec": {"unschedulable": random.random_bool(0.3)}})),
                12 => world.apply(Event::Gone(Kind::Node, key([zone]))),
                13 => world.fill(zone),
                14 => world.apply(node_pool("general", &ZONES[..random.random_range(1..5)], json!({}))),
                15 => world.apply(node_claim(&name, zone, json!({}))),
                16 => world.configure(&[("system", &system), ("cordon", &cordon)]),
                17 => world.ledger = Ledger::default(),
                18 => world.fences.retain(|(pod, _)| pod.zone != zone),
                19 => world.fences.iter_mut().take(1).for_each(|(pod, _)| pod.state = State::Rejected),
                20 => {
                    let runs = world.view.lock().keys(Kind::Lease);
                    runs.into_iter().for_each(|run| world.apply(Event::Gone(Kind::Lease, run)));
                }
                _ => {}
            }
            world.run_until(second + 1);
            for (created, labels) in &pods {
                let (closed, end) = (world.closed_to(labels), created + 2 * patience + SLOT_SECONDS);
                assert!(second < end || closed.is_empty(), "seed {seed}: {labels} is kept out of {closed} at {second}");
                fenced += usize::from(second == created + 2 && !closed.is_empty());
                freed_by_its_slot_alone += usize::from(second == created + 2 * patience - 6 && !closed.is_empty());
            }
            pods.retain(|(created, _)| created + 2 * patience + SLOT_SECONDS + 10 > second);
        }
    }
    assert!(fenced > 300 && freed_by_its_slot_alone > 30, "{fenced} and {freed_by_its_slot_alone}");
}
