//! Passes over a view that the test fills, on a simulated clock.

mod backlog;
mod closing;
mod costly;
mod fences;
mod lifts;
mod random;
mod tenants;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fences::{FencePod, State};
use super::hosts::Hosts;
use super::manifest::{self, Template};
use super::{Fences, Memory, Survey, plan};
use crate::config::{Snapshot, Store};
use crate::model::labels::keys::{COHORT, PIN, SLOT, ZONE};
use crate::testing::{at, from_json, node, node_claim, node_pool, observed, source};
use crate::view::{Blindness, Cohort, Event, HomeLease, Kind, Ledger, Lift, View, key, slot_of};

pub struct World {
    pub config: Snapshot,
    pub view: View,
    memory: Memory,
    /// Each with its manifest.
    fences: Vec<(FencePod, Value)>,
    second: i64,
}

/// The zones whose fences keep out a pod of `team` with these labels, read from their manifests as the scheduler would.
pub fn closed_by<'f>(fences: impl Iterator<Item = &'f Value>, labels: &Value) -> String {
    let matches = |labels: &Value, rule: &Value| {
        let value = labels.get(rule["key"].as_str().unwrap());
        let is_listed = || value.is_some_and(|value| rule["values"].as_array().unwrap().contains(value));
        match rule["operator"].as_str().unwrap() {
            "Exists" => value.is_some(),
            "In" => is_listed(),
            _ => !is_listed(),
        }
    };
    let namespace = json!({"kubernetes.io/metadata.name": labels.get("namespace").unwrap_or(&json!("team"))});
    let closed = fences.filter(|manifest| {
        let term =
            &manifest["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0];
        let rules = |selector: &str| term[selector]["matchExpressions"].as_array().into_iter().flatten();
        !term.is_null()
            && rules("labelSelector").all(|rule| matches(labels, rule))
            && rules("namespaceSelector").all(|rule| matches(&namespace, rule))
    });
    let zones = closed.map(|manifest| manifest["metadata"]["labels"]["zonespread.dev/fence"].as_str().unwrap());
    BTreeSet::from_iter(zones).into_iter().collect()
}

impl World {
    /// With one node of 16 CPUs in each zone, named as its zone.
    pub fn new(zones: &str) -> Self {
        let (view, memory, fences) = Default::default();
        let mut world = Self { config: Store::default().compile(), view, memory, fences, second: 0 };
        zones.split(' ').for_each(|zone| world.set_node(zone, zone, json!({})));
        world
    }

    fn ledger(&self) -> &Ledger {
        self.view.ledger()
    }

    pub fn configure(&mut self, entries: &[(&str, &str)]) {
        self.config = Store::from_iter(entries.iter().map(|(kind, text)| source(kind, kind, text))).compile();
        assert_eq!(self.config.problems, []);
    }

    fn apply(&mut self, event: Event) {
        self.view.apply(event, at(self.second));
    }

    fn set_node(&mut self, name: &str, zone: &str, changes: Value) {
        self.apply(Event::Node(node(name, zone, changes)));
    }

    pub fn fill(&mut self, zone: &str) {
        let spec = json!({"nodeName": zone, "containers": [{"resources": {"requests": {"cpu": 16}}}]});
        self.apply(Event::Pod(observed(&self.config, zone, json!({"spec": spec}))));
    }

    /// An unschedulable pod that is created now, and pinned to the zone. Returns its labels, with its namespace.
    pub fn pin(&mut self, uid: &str, zone: &str, gang: Option<&str>, changes: Value) -> Value {
        let namespace = changes["metadata"]["namespace"].as_str().unwrap_or("team");
        let mut pod = json!({
            "metadata": {"namespace": namespace, "creationTimestamp": at(self.second), "labels": {"spark-app-selector": gang}},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        });
        let run = observed(&self.config, uid, pod.clone()).batch.as_ref().unwrap().run;
        let cohort = Cohort::new(namespace, if gang.is_some() { run } else { key([uid]) }).to_string();
        let labels = json!({PIN: zone, SLOT: slot_of(at(self.second).as_second()).to_string(), COHORT: cohort});
        json_patch::merge(&mut pod["metadata"]["labels"], &labels);
        json_patch::merge(&mut pod, &changes);
        self.apply(Event::Pod(observed(&self.config, uid, pod.clone())));
        if gang.is_some() && self.view.leases.get(run).is_none() {
            self.apply(Event::Lease(HomeLease::with_home(None, run, namespace, zone.into())));
        }
        pod["metadata"]["labels"]["namespace"] = namespace.into();
        pod["metadata"]["labels"].take()
    }

    /// A member of the gang that runs on the node.
    fn bind(&mut self, uid: &str, gang: &str, node: &str, requests: Value) {
        let metadata = json!({"creationTimestamp": at(self.second), "labels": {"spark-app-selector": gang}});
        let spec = json!({"nodeName": node, "containers": [{"resources": {"requests": requests}}]});
        self.apply(Event::Pod(observed(&self.config, uid, json!({"metadata": metadata, "spec": spec}))));
    }

    /// The autoscaler says so of the pod now.
    fn refuse(&mut self, uid: &str, reason: &str, message: &str) {
        let (metadata, about) = (json!({"namespace": "team"}), json!({"uid": uid}));
        let event = json!({"metadata": metadata, "involvedObject": about, "reason": reason, "message": message, "lastTimestamp": at(self.second)});
        self.apply(Event::Refusal(from_json(event)));
    }

    /// A node of 16 CPUs that registers now, and is not Ready.
    fn register(&mut self, name: &str, zone: &str) {
        let taints = json!([{"key": "readiness.k8s.io/network", "effect": "NoSchedule"}]);
        self.set_node(
            name,
            zone,
            json!({"metadata": {"creationTimestamp": at(self.second)}, "spec": {"taints": taints}}),
        );
    }

    fn stalled(&self) -> String {
        self.ledger().stalls.in_force(at(self.second).as_second()).into_keys().collect()
    }

    /// A plan in which every call succeeds. Returns the new lifts.
    fn pass(&mut self) -> Vec<Lift> {
        let now = at(self.second);
        self.view.advance(now);
        let (pods, hosts) = (Vec::from_iter(self.fences.iter().map(|(pod, _)| pod.clone())), Hosts::of(&self.view));
        let survey = Survey::take(&self.config, || &self.view, now);
        let plan =
            plan(&self.config, &survey, self.ledger(), Some(Fences { pods: &pods, hosts: &hosts }), &self.memory);
        plan.lifted.iter().filter_map(|lifted| lifted.home.clone()).for_each(|home| self.apply(Event::Lease(home)));
        let template = Template { pod: json!({}), daemon_set_uid: None };
        for (role, zone) in &plan.missing {
            let manifest = manifest::pod(&template, &plan.ledger, *role, zone).unwrap();
            self.fences.push((FencePod::of(&serde_json::from_value(manifest.clone()).unwrap()), manifest));
        }
        self.fences.retain(|(pod, _)| !plan.outdated.iter().any(|old| old.name == pod.name));
        self.view.set_ledger(plan.ledger.into());
        self.memory = plan.memory;
        plan.lifted.into_iter().map(|lifted| lifted.lift).collect()
    }

    /// Plans each second. Returns each lift as `SECOND CAUSE FROM>INTO`, with `-ZONES` if it closes any.
    fn run_until(&mut self, second: i64) -> Vec<String> {
        let mut lifts = Vec::new();
        while self.second < second {
            for Lift { from, into, cause, closed, .. } in self.pass() {
                let into = into.map_or("*".into(), |zones| zones.last().unwrap().clone());
                let closed = if closed.is_empty() { String::new() } else { format!(" -{}", closed.concat()) };
                lifts.push(format!("{} {} {from}>{into}{closed}", self.second, <&str>::from(cause)));
            }
            self.second += 1;
        }
        lifts
    }

    fn closed_to(&self, labels: &Value) -> String {
        closed_by(
            self.fences.iter().filter(|(pod, _)| pod.state == State::Standing).map(|(_, manifest)| manifest),
            labels,
        )
    }

    fn remove_pod(&mut self, uid: &str) {
        self.apply(Event::Gone(Kind::Pod, key([uid])));
    }
}
