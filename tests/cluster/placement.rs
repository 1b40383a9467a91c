//! Where the real scheduler puts pods, on nodes split 24/3/3.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::Cluster;
use crate::support::objects::{THREE_ZONES, pod, unflagged};
use crate::support::scenarios::PODS;

#[track_caller]
fn assert_within(found: [usize; 3], expected: [usize; 3], margin: usize) {
    assert_eq!(found.iter().sum::<usize>(), PODS, "some are Pending: {found:?}");
    assert!(found.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= margin), "{found:?}");
}

#[test]
fn spread_balances_a_job() {
    let Some(cluster) = Cluster::start() else { return };
    let hard = format!("{THREE_ZONES}\nspread: [{{whenUnsatisfiable: DoNotSchedule}}]");
    let _install = cluster.install(1, json!({"pools": {"soft": THREE_ZONES, "hard": hard}}));
    cluster.add_skewed_nodes();

    assert_within(cluster.run_job(&unflagged(pod("soft"))), [72, 9, 9], 3);
    assert_within(cluster.run_job(&pod("soft")), [30, 30, 30], 10);
    assert_eq!(cluster.run_job(&pod("hard")), [30, 30, 30]);
}

#[test]
fn rotate_balances_many_namespaces_and_colocate_keeps_gangs_whole() {
    let Some(cluster) = Cluster::start() else { return };
    let pools = json!({"shared": format!("{THREE_ZONES}\nstrategy: rotate"), "spark": THREE_ZONES});
    let install = cluster.install(2, json!({"pools": pools}));
    cluster.add_skewed_nodes();
    // An API server keeps to the connection it has, so each change of replica needs a new one.
    let send_to = |replica: usize| {
        install.service.route_to([install.replicas[replica].address]);
        install.service.drop_connections();
        cluster.wait_for_webhook();
    };

    send_to(0);
    let reload = |index| {
        if index % 10 == 1 {
            install.configure("pool", "other", &format!("rolloutPercent: {index}"));
        }
    };
    assert_within(cluster.run_in_many_namespaces(&pod("shared"), reload), [30, 30, 30], 2);

    assert_within(cluster.run_in_many_namespaces(&pod("shared"), |index| send_to(index / 7 % 2)), [30, 30, 30], 4);
    assert!(install.replicas[1].metric(r#"decisions_total{pool="shared""#) >= 40.0);

    let (whole, per_zone) = cluster.run_gangs(&pod("spark"), 3);
    assert!(whole >= 29 && !per_zone.contains(&0), "{whole} of 30 are whole, {per_zone:?}");
}

#[test]
fn a_cordon_empties_a_zone_until_it_expires() {
    let Some(cluster) = Cluster::start() else { return };
    let settings = [
        ("spread", "strategy: spread"),
        ("rotate", "strategy: rotate"),
        ("colocate", "strategy: colocate"),
        ("none", "strategy: none"),
        ("hard", "spread: [{whenUnsatisfiable: DoNotSchedule, minDomains: 3}]"),
    ];
    let pools: serde_json::Map<_, _> =
        settings.iter().map(|(pool, setting)| (pool.to_string(), format!("{THREE_ZONES}\n{setting}").into())).collect();
    let install = cluster.install(1, json!({"pools": pools}));
    cluster.add_skewed_nodes();

    install.configure("cordon", "cordon-c", "zone: c");
    for (pool, _) in settings {
        let [a, b, c] = cluster.run_job(&pod(pool));
        assert_eq!((a + b, c), (PODS, 0), "{pool}");
    }

    let until = Timestamp::now() + SignedDuration::from_secs(3);
    install.configure("cordon", "cordon-c", &format!("{{zone: c, until: {until}}}"));
    cluster.wait_for_effect(&pod("hard"), |pod| pod["spec"]["topologySpreadConstraints"][0]["minDomains"] == 3);
    assert!(Timestamp::now() >= until);
    assert_eq!(cluster.run_job(&pod("hard")), [30, 30, 30]);
}
