use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::config::{Signal, Store};
use crate::health::Verdict;
use crate::health::cordons::{Ledger, Write, name_of};
use crate::testing::{at, source};

/// What the API server holds.
#[derive(Default)]
struct Stored {
    ledger: Ledger,
    cordons: BTreeMap<String, String>,
}

impl Stored {
    fn with_manual(text: &str) -> Self {
        Self { cordons: [("manual".into(), text.into())].into(), ..Self::default() }
    }

    /// Each zone is a letter, and a capital one is sick. The ledger goes through its stored form, as in a restart.
    fn plan(&mut self, zones: &str, second: i64) -> Vec<Write> {
        let verdict = |zone: char| Verdict {
            zone: zone.to_ascii_lowercase().to_string().into(),
            signal: Signal::NodesDown,
            is_sick: zone.is_uppercase(),
            evidence: "3 of 3: down".into(),
        };
        let config = Store::from_iter(self.cordons.iter().map(|(name, text)| source("cordon", name, text))).compile();
        assert_eq!(config.problems, []);
        self.ledger = serde_json::from_str(&serde_json::to_string(&self.ledger).unwrap()).unwrap();
        let verdicts = Vec::from_iter(zones.chars().map(verdict));
        self.ledger.plan(&verdicts, &config.cordons, SignedDuration::from_secs(600), at(second))
    }

    /// Also writes what it has planned, and returns those zones.
    fn round(&mut self, zones: &str, second: i64) -> String {
        let writes = self.plan(zones, second);
        self.cordons.extend(writes.iter().map(|write| (name_of(&write.zone), serde_saphyr::to_string(write).unwrap())));
        writes.iter().map(|write| &*write.zone).collect()
    }
}

#[test]
fn cordons_a_third_of_the_zones_at_most_or_one_of_two() {
    for (zones, cordoned) in
        [("A", ""), ("aB", "b"), ("AB", "a"), ("abc", ""), ("aBC", "b"), ("ABcde", "a"), ("ABCdef", "ab")]
    {
        let mut stored = Stored::default();
        assert_eq!([stored.round(zones, 0), stored.round(zones, 5)], [cordoned, ""], "{zones}");
    }
}

#[test]
fn a_manual_cordon_counts_towards_the_third() {
    for (manual, zones, cordoned) in [
        ("zone: a", "abC", ""),
        ("{zone: a, pools: [batch]}", "abC", ""),
        ("{zone: a, until: 2020-01-01T00:00:00Z}", "abC", "c"),
        ("zone: a", "abCDef", "c"),
        // An autoscaler has since emptied the zone.
        ("zone: a", "bC", ""),
        ("zone: c", "abC", ""),
        ("{zone: c, pools: [batch]}", "abC", "c"),
    ] {
        assert_eq!(Stored::with_manual(manual).round(zones, 0), cordoned, "{manual} {zones}");
    }
}

#[test]
fn renews_from_halfway_while_the_evidence_lasts_and_then_lets_it_expire() {
    let mut stored = Stored::default();
    assert_eq!([0, 300, 301].map(|second| stored.round("aBC", second)), ["b", "", "b"]);
    let renewal =
        Write { zone: "b".into(), until: at(1_202), reason: "nodesDown: 3 of 3: down".into(), is_renewal: true };
    assert_eq!(stored.plan("aBC", 602), [renewal]);
    // The other sick zone has its turn only when the first cordon has ended.
    assert_eq!([900, 901].map(|second| stored.round("abC", second)), ["", "c"]);
    assert_eq!([stored.round("abc", 1_600), stored.round("aBc", 1_605)], ["", "b"]);
    assert!(stored.ledger.overruled.is_empty());
}

#[test]
fn deleting_a_cordon_overrules_the_evidence_unless_it_had_expired() {
    for (second, overruled) in [(5, vec![at(10)]), (600, vec![])] {
        let mut stored = Stored::default();
        stored.round("Abc", 0);
        stored.round("abc", second);
        stored.cordons.clear();
        assert_eq!(stored.round("Abc", second + 5).is_empty(), !overruled.is_empty());
        assert_eq!(Vec::from_iter(stored.ledger.overruled.into_values()), overruled);
    }
}

#[test]
fn an_intent_holds_the_other_replicas_off_until_its_own_must_have_died() {
    let mut stored = Stored::default();
    assert_eq!(stored.plan("Abc", 0).len(), 1);
    assert_eq!([stored.round("Abc", 1), stored.round("aBc", 44), stored.round("Abc", 45)], ["", "", "a"]);
    assert!(stored.ledger.overruled.is_empty());
}

#[test]
fn takes_over_an_existing_cordon_after_the_ledger_was_lost() {
    let mut stored = Stored::default();
    stored.round("aBc", 0);
    stored.ledger = Ledger::default();
    assert_eq!([stored.round("ABc", 5), stored.round("ABc", 301)], ["", "b"]);
}

#[test]
fn the_stored_form_is_that_of_the_release() {
    let released =
        r#"{"claims":{"a":{"at":"2027-01-01T00:00:00Z","written":true}},"overruled":{"b":"2027-01-01T00:00:00Z"}}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Ledger>(released).unwrap()).unwrap(), released);
}
