//! Passes over a view that the test fills, on a simulated clock.

mod fences;
mod lifts;
mod random;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::fences::{FencePod, State};
use super::hosts::Hosts;
use super::manifest::Template;
use super::{BadNews, Ledger, Lift, manifest};
use crate::config::{Snapshot, Store};
use crate::model::labels::keys::{COHORT, PIN, SLOT};
use crate::placement::pin::{cohort_label, cohort_of_gang, slot_of};
use crate::testing::{at, node, observed, source};
use crate::view::{Event, HomeLease, Kind, PodInfo, View, key};

struct World {
    config: Snapshot,
    view: Mutex<View>,
    ledger: Ledger,
    bad_news: BadNews,
    /// Each with its manifest.
    fences: Vec<(FencePod, Value)>,
    second: i64,
}

impl World {
    /// With one node of 16 CPUs in each zone, named as its zone.
    fn new(zones: &str) -> Self {
        let (view, ledger, bad_news, fences) = Default::default();
        let mut world = Self { config: Store::default().compile(), view, ledger, bad_news, fences, second: 0 };
        zones.split(' ').for_each(|zone| world.set_node(zone, zone, json!({})));
        world
    }

    fn configure(&mut self, entries: &[(&str, &str)]) {
        self.config = Store::from_iter(entries.iter().map(|(kind, text)| source(kind, kind, text))).compile();
        assert_eq!(self.config.problems, []);
    }

    fn apply(&mut self, event: Event) {
        self.view.lock().apply(event, at(self.second));
    }

    fn set_node(&mut self, name: &str, zone: &str, changes: Value) {
        self.apply(Event::Node(node(name, zone, changes)));
    }

    fn fill(&mut self, zone: &str) {
        let spec = json!({"nodeName": zone, "containers": [{"resources": {"requests": {"cpu": 16}}}]});
        self.apply(Event::Pod(observed(&self.config, zone, json!({"spec": spec}))));
    }

    /// An unschedulable pod that is created now, and pinned to the zone. Returns its labels.
    fn pin(&mut self, uid: &str, zone: &str, gang: Option<&str>, changes: Value) -> Value {
        let mut pod = json!({
            "metadata": {"creationTimestamp": at(self.second), "labels": {"spark-app-selector": gang}},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        });
        let run = observed(&self.config, uid, pod.clone()).batch.unwrap().run;
        let cohort = cohort_label(cohort_of_gang("team", if gang.is_some() { run } else { key([uid]) }));
        let labels = json!({PIN: zone, SLOT: slot_of(at(self.second).as_second()).to_string(), COHORT: cohort});
        json_patch::merge(&mut pod["metadata"]["labels"], &labels);
        json_patch::merge(&mut pod, &changes);
        self.apply(Event::Pod(observed(&self.config, uid, pod.clone())));
        if gang.is_some() && self.view.lock().leases.get(run).is_none() {
            self.apply(Event::Lease(HomeLease::with_home(None, run, "team", zone.into())));
        }
        pod["metadata"]["labels"].take()
    }

    fn waiting(&self) -> Vec<std::sync::Arc<PodInfo>> {
        self.view.lock().pods_held_to_zones().cloned().collect()
    }

    /// A pass in which every call succeeds. Returns the new lifts.
    fn pass(&mut self) -> Vec<Lift> {
        let now = at(self.second);
        self.view.lock().advance(now);
        let step = super::lifts::step(&self.config, &self.view, &self.waiting(), &self.ledger, &mut self.bad_news, now);
        step.lifted.iter().filter_map(|lifted| lifted.home.clone()).for_each(|home| self.apply(Event::Lease(home)));
        let pods = Vec::from_iter(self.fences.iter().map(|(pod, _)| pod.clone()));
        self.ledger = super::fences::step(&step.ledger, &Hosts::of(&self.view.lock()), &pods, now);
        let template = Template { pod: json!({}), daemon_set_uid: None };
        for zone in super::fences::missing(&self.ledger, &pods, now) {
            let manifest = manifest::pod(&template, &self.ledger, zone).unwrap();
            self.fences.push((FencePod::of(&serde_json::from_value(manifest.clone()).unwrap()), manifest));
        }
        let outdated = super::fences::outdated(&self.ledger, &pods);
        self.fences.retain(|(pod, _)| !outdated.iter().any(|old| old.name == pod.name));
        step.lifted.into_iter().map(|lifted| lifted.lift).collect()
    }

    /// Passes each second. Returns each lift as `SECOND CAUSE FROM>INTO`.
    fn run_until(&mut self, second: i64) -> Vec<String> {
        let mut lifts = Vec::new();
        while self.second < second {
            for Lift { from, into, cause, .. } in self.pass() {
                let into = into.map_or("*".into(), |zones| zones.last().unwrap().clone());
                lifts.push(format!("{} {} {from}>{into}", self.second, <&str>::from(cause)));
            }
            self.second += 1;
        }
        lifts
    }

    /// The zones whose fences keep out a pod with these labels, read from their manifests as the scheduler would.
    fn closed_to(&self, labels: &Value) -> String {
        let matches = |rule: &Value| {
            let value = labels.get(rule["key"].as_str().unwrap());
            let is_listed = || value.is_some_and(|value| rule["values"].as_array().unwrap().contains(value));
            match rule["operator"].as_str().unwrap() {
                "Exists" => value.is_some(),
                "In" => is_listed(),
                _ => !is_listed(),
            }
        };
        let closed = self.fences.iter().filter(|(pod, manifest)| {
            let terms =
                &manifest["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            pod.state == State::Standing
                && terms[0]["labelSelector"]["matchExpressions"].as_array().unwrap().iter().all(matches)
        });
        std::collections::BTreeSet::from_iter(closed.map(|(pod, _)| pod.zone.as_str())).into_iter().collect()
    }

    fn remove_pod(&mut self, uid: &str) {
        self.apply(Event::Gone(Kind::Pod, key([uid])));
    }
}
