//! What a chosen zone weighs beside other preferences.

use super::*;

const IN_C: (&str, &str) = ("system", "{strategy: rotate, zoneWeights: {a: 0, b: 0}}");

#[test]
fn the_heaviest_term_repeats_the_other_wish_and_the_authors_beats_the_zone() {
    let (fleet, disk) = (rule("fleet", "In", &["x"]), rule("disk", "In", &["ssd"]));
    let spot = format!("{ABC}\npreferredNodeAffinity: [{{weight: 50, match: {{spot: 'yes'}}}}]");
    let table = [
        (ABC, preferring(&[(40, fleet.clone())]), "fleet in (x) (weight 100); prefer zone in (c) (weight 10)"),
        (
            ABC,
            preferring(&[(2, disk), (40, fleet.clone())]),
            "fleet in (x) (weight 100); prefer zone in (c) (weight 1)",
        ),
        (&spot, preferring(&[(8, fleet)]), "fleet in (x) (weight 100); prefer zone in (c) (weight 2)"),
        (&spot, json!({}), "spot in (yes) (weight 100); prefer zone in (c) (weight 99)"),
    ];
    for (pool, spec, end) in table {
        let gained = gains(&[IN_C, ("pool", pool)], spec);
        assert!(gained.ends_with(&format!("prefer zone in (c) and {end}")), "{gained}");
    }
}

#[test]
fn a_pod_that_prefers_other_pods_zone_gets_no_zone_and_no_zone_spread() {
    let drawn = |key| {
        let terms = json!([{"weight": 1, "podAffinityTerm": {"topologyKey": key}}]);
        json!({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}})
    };
    for entries in [&[IN_C, ("pool", ABC)][..], &[("pool", ABC)]] {
        assert_eq!(gains(entries, drawn(ZONE)), "require zone in (a,b,c); [prefers_other_pods]");
        assert_eq!(gains(entries, drawn("rack")), gains(entries, json!({})));
    }
}
