//! Zone health on a simulated clock.

mod addresses;
mod addresses_low;
mod ledger;
mod nodes_down;
mod outcomes;
mod pods_not_starting;
mod zonal_shift;

use serde_json::{Value, json};

use super::{History, Overruled, Verdict, judge};
use crate::config::{Snapshot, Store};
use crate::testing::{at, node, observed, source};
use crate::view::{Event, View};

/// The default `after`.
const AFTER: i64 = 300;

struct World {
    config: Snapshot,
    view: View,
    history: History,
    overruled: Overruled,
    pods: usize,
}

impl World {
    /// Each zone is a letter, and has ten nodes: `a0` to `a9`. The config has entries of kind, name and text.
    fn new(zones: &str, config: &[(&str, &str, &str)]) -> Self {
        let config = Store::from_iter(config.iter().map(|(kind, name, text)| source(kind, name, text))).compile();
        assert_eq!(config.problems, []);
        let mut world =
            Self { config, view: View::default(), history: History::default(), overruled: Overruled::new(), pods: 0 };
        zones.chars().for_each(|zone| world.set_nodes(zone, 0..10, &json!({})));
        world
    }

    fn set_nodes(&mut self, zone: char, numbers: std::ops::Range<usize>, changes: &Value) {
        for number in numbers {
            self.view.apply(Event::Node(node(&format!("{zone}{number}"), &zone.to_string(), changes.clone())), at(0));
        }
    }

    /// Adds a pod with each of the changes merged in, and returns its uid.
    fn add(&mut self, changes: &[Value]) -> String {
        self.pods += 1;
        let (uid, mut all) = (self.pods.to_string(), json!({}));
        changes.iter().for_each(|change| overlay(&mut all, change));
        self.view.apply(Event::Pod(observed(&self.config, &uid, all)), at(0));
        uid
    }

    fn verdicts(&mut self, second: i64) -> Vec<Verdict> {
        self.view.advance(at(second));
        let census = self.view.census();
        self.history.update(&census, &self.config, at(second));
        // It goes through its stored form, as in a restart.
        self.history = serde_json::from_str(&serde_json::to_string(&self.history).unwrap()).unwrap();
        judge(&census, &self.history, &self.config.auto_cordon, &self.overruled, at(second))
    }

    fn sick(&mut self, second: i64) -> String {
        self.verdicts(second).iter().filter(|verdict| verdict.is_sick).map(|verdict| &*verdict.zone).collect()
    }
}

/// Joins two merge patches, so a null stays.
fn overlay(base: &mut Value, top: &Value) {
    match top.as_object().filter(|_| base.is_object()) {
        Some(fields) => fields.iter().for_each(|(key, value)| overlay(&mut base[key], value)),
        None => *base = top.clone(),
    }
}

/// The changes for a pod that the scheduler bound at this second.
fn bound(node: &str, second: i64, has_started: bool) -> Value {
    let conditions = json!([
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": at(second)},
        {"type": "PodReadyToStartContainers", "status": if has_started { "True" } else { "False" }},
    ]);
    let phase = if has_started { "Running" } else { "Pending" };
    json!({"spec": {"nodeName": node}, "status": {"phase": phase, "conditions": conditions}})
}
