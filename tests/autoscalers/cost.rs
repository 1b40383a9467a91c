//! What spreading costs under Karpenter. These tests print the rows of the README and of the page on cost.

use serde_json::json;

use crate::cloud::{install, side, side_by_side, with_cluster};
use crate::karpenter::{self, Market};
use crate::outcome::Outcome;
use crate::support::Cluster;
use crate::{ZONES, pods};

/// The outcomes with no webhook and with the default install.
fn compare(title: &str, market: &Market, submit: impl Fn(&Cluster) + Sync) -> [Outcome; 2] {
    side_by_side(title, |has_webhook| {
        with_cluster(&ZONES, |cluster| {
            let _karpenter = karpenter::start(cluster, market, "10s");
            let _install = has_webhook.then(|| install(cluster, &ZONES, json!({})));
            submit(cluster);
            Outcome::consolidated(cluster).printed(&format!("{title}, {}", side(has_webhook)))
        })
    })
}

fn twelve_gangs(cluster: &Cluster) {
    pods::create_gangs(cluster, 12);
}

#[test]
fn in_an_ordinary_market_gangs_are_whole_and_even() {
    let [theirs, ours] = compare("12 gangs", &Market::ORDINARY, twelve_gangs);
    assert_eq!((theirs.pods, theirs.whole()), ([144, 0, 0], 12));
    assert_eq!((ours.pods, ours.whole()), ([48; 3], 12));
}

#[test]
fn a_preference_with_no_pins_splits_gangs() {
    with_cluster(&ZONES, |cluster| {
        let _karpenter = karpenter::start(cluster, &Market::ORDINARY, "10s");
        let _install = cluster.install(2, json!({"pins": {"enabled": false}, "clusterView": {"enabled": true}}));
        twelve_gangs(cluster);
        assert!(Outcome::consolidated(cluster).printed("12 gangs, a preference").whole() < 12);
    });
}

#[test]
fn gangs_leave_a_zone_that_has_no_spot() {
    let market = Market { spot: vec!["a", "b"], ..Market::ORDINARY };
    let [theirs, ours] = compare("12 gangs, no spot in c", &market, twelve_gangs);
    assert_eq!((ours.pending, ours.whole(), ours.on_demand), (0, 12, 0));
    assert!(ours.pods[0] > 0 && ours.pods[1] > 0 && ours.bill <= 1.25 * theirs.bill);
}

#[test]
fn gangs_go_to_the_zone_that_has_a_reservation() {
    let market = Market { reserved: Some("b"), ..Market::ORDINARY };
    let [_, ours] = compare("12 gangs, a reservation in b", &market, twelve_gangs);
    assert_eq!((ours.pods, ours.on_demand), ([0, 144, 0], 0));
    assert!(ours.bill < 0.01);
}

/// The scheduler gives each new node to the newest pods, so with no webhook the first gangs wait for the stream's end.
#[test]
fn no_gang_of_a_stream_waits_longer_for_a_sold_out_zone() {
    let [theirs, ours] = compare("a gang every 5 s, c is sold out", &Market::without("c"), |cluster| {
        for number in 0..12 {
            pods::create_gang(cluster, number);
            std::thread::sleep(std::time::Duration::from_secs(5));
        }
    });
    assert_eq!((ours.pending, ours.whole()), (0, 12));
    assert!(ours.longest_wait() <= theirs.longest_wait());
}

#[test]
fn three_small_pods_share_one_node() {
    let [theirs, ours] = compare("3 small pods", &Market::ORDINARY, |cluster| {
        pods::create(cluster, 3, &pods::batch(1));
    });
    assert_eq!((ours.pending, ours.nodes), (0, theirs.nodes));
}
