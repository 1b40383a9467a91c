use super::World;
use crate::config::Signal;
use crate::health::addresses::Reading;
use crate::testing::at;

/// The counts of the zones a, b, c and so on.
fn reading(counts: &[u64], second: i64) -> Reading {
    let free = ('a'..).zip(counts).map(|(zone, count)| (zone.into(), *count)).collect();
    Reading { read_at: Some(at(second)), free, error: None }
}

impl World {
    /// Reads the counts, and returns the zones that are then sick.
    fn read(&mut self, counts: &[u64], second: i64) -> String {
        self.history.set_addresses(Some(&reading(counts, second)), at(second));
        self.sick(second)
    }

    fn zones_with_address_verdicts(&mut self, second: i64) -> String {
        self.verdicts(second).iter().filter(|one| one.signal == Signal::AddressesLow).map(|one| &*one.zone).collect()
    }
}

#[test]
fn a_zone_is_low_below_the_minimum_if_another_has_twice_the_minimum() {
    let table: [(&[u64], _); 6] = [
        (&[255, 512, 300], "a"),
        (&[256, 9_000, 9_000], ""),
        (&[0, 511, 511], ""),
        (&[0, 0, 512], "ab"),
        (&[0], ""),
        // The cluster has no zone d.
        (&[0, 0, 0, 9_000], ""),
    ];
    for (counts, sick) in table {
        assert_eq!(World::new("abc", &[]).read(counts, 0), sick, "{counts:?}");
    }
    assert_eq!(World::new("ab", &[("system", "s", "autoCordon: {minAddresses: 1000}")]).read(&[999, 2_000], 0), "a");
    assert_eq!(World::new("ab", &[("system", "s", "autoCordon: {signals: [nodesDown]}")]).read(&[0, 2_000], 0), "");
}

#[test]
fn it_is_well_again_only_above_twice_the_minimum() {
    let mut world = World::new("ab", &[]);
    assert_eq!([300, 255, 300, 512, 513, 300].map(|count| world.read(&[count, 900], 0)), ["", "a", "a", "a", "", ""]);
}

#[test]
fn a_low_zone_is_not_sick_while_no_other_is_better() {
    let mut world = World::new("ab", &[]);
    let counts = [[40, 900], [40, 400], [40, 200], [500, 400]];
    assert_eq!(counts.map(|counts| world.read(&counts, 0)), ["a", "a", "", ""]);
}

#[test]
fn there_is_no_verdict_with_no_page_no_count_or_an_old_one() {
    let mut world = World::new("abc", &[]);
    assert_eq!(world.zones_with_address_verdicts(0), "");
    world.read(&[40, 900], 0);
    assert_eq!([180, 181].map(|second| world.zones_with_address_verdicts(second)), ["ab", ""]);
    // The gap does not end the shortage.
    assert_eq!(world.read(&[300, 900], 200), "a");
    world.history.set_addresses(None, at(200));
    assert_eq!(world.zones_with_address_verdicts(200), "");
    assert_eq!(world.history, Default::default());
}

#[test]
fn a_zone_with_no_node_is_judged_if_a_pool_lists_it_or_it_is_cordoned() {
    for entry in [("pool", "p", "nodeAffinity: {topology.kubernetes.io/zone: [a, c]}"), ("cordon", "c", "zone: c")] {
        assert_eq!(World::new("ab", &[entry]).read(&[900, 900, 40, 40], 0), "c");
    }
}

#[test]
fn after_an_overruling_only_a_new_shortage_counts() {
    let mut world = World::new("ab", &[]);
    assert_eq!(world.read(&[40, 900], 0), "a");
    world.overruled.insert("a".into(), at(10));
    assert_eq!([(30, 20), (600, 30), (40, 40)].map(|(count, second)| world.read(&[count, 900], second)), ["", "", "a"]);
}

#[test]
fn the_newer_reading_wins_unless_its_clock_is_wrong() {
    for (stored, own, count) in [(90, 60, 1), (60, 90, 2), (9_000, 90, 2)] {
        let mut world = World::new("a", &[]);
        world.history.addresses = Some(reading(&[1], stored));
        world.history.set_addresses(Some(&reading(&[2], own)), at(100));
        assert_eq!(world.history.addresses.unwrap().free["a"], count);
    }
}
