//! Pods that wait at a NodePool's limit, where no zone is better.

use super::*;

fn limited(cpus: u32, used: u32) -> Event {
    node_pool(
        "general",
        &["a", "b"],
        json!({"spec": {"limits": {"cpu": cpus}}, "status": {"resources": {"cpu": used, "nodes": 3}}}),
    )
}

fn full_at(limit: Event) -> (World, Value) {
    let mut world = World::new("a b");
    ["a", "b"].into_iter().for_each(|zone| world.fill(zone));
    world.apply(limit);
    let [labels, _] = ["1", "2"].map(|uid| world.pin(uid, "a", Some("app"), json!({})));
    (world, labels)
}

#[test]
fn the_pin_stays_and_its_clock_starts_again_when_the_limit_is_raised() {
    let (mut world, labels) = full_at(limited(96, 96));
    world.run_until(10);
    world.refuse("1", "FailedScheduling", "no offering");
    assert_eq!((world.run_until(1_500), world.closed_to(&labels), world.stalled()), (vec![], "b".into(), "".into()));
    world.apply(limited(5_000, 96));
    // The refusal is older than the clock's new start.
    assert_eq!((world.run_until(1_590), world.closed_to(&labels)), (vec![], "b".into()));
    assert_eq!(world.run_until(1_600), ["1592 nothing_launched a>b"]);
    ["1", "2"].into_iter().for_each(|uid| world.remove_pod(uid));
    world.run_until(1_603);
    assert!(
        world.ledger().kept_slots.is_empty() && world.ledger().clocks.is_empty() && world.ledger().lifts.is_empty()
    );
}

#[test]
fn the_pin_ends_after_an_hour() {
    let (mut world, labels) = full_at(limited(96, 96));
    world.run_until(3_470);
    assert_eq!(world.closed_to(&labels), "b");
    world.run_until(3_600);
    assert_eq!(world.closed_to(&labels), "");
}

#[test]
fn room_in_another_zone_a_cordon_and_a_pause_each_end_the_wait() {
    let changes: [(fn(&mut World), _); 3] = [
        (|world| world.remove_pod("b"), "103 cannot_grow a>b"),
        (|world| world.configure(&[("cordon", "zone: a")]), "100 cordoned a>b"),
        (|world| world.configure(&[("pause", "podsIn: team")]), "100 paused a>*"),
    ];
    for (change, expected) in changes {
        let (mut world, _) = full_at(limited(96, 96));
        world.run_until(100);
        change(&mut world);
        assert_eq!(world.run_until(110), [expected]);
    }
}

#[test]
fn a_limit_under_which_no_node_fits_counts_once_karpenter_has_blamed_it() {
    for (limit, is_blamed, is_lifted) in [(96, true, false), (96, false, true), (500, true, true)] {
        let (mut world, _) = full_at(limited(limit, 93));
        if is_blamed {
            world.refuse("1", "FailedScheduling", "all available instance types exceed limits for nodepool");
        }
        assert_eq!(!world.run_until(200).is_empty(), is_lifted, "{limit} {is_blamed}");
    }
}
