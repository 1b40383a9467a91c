//! Reads each pod once: sets aside those that stay, and puts the batch pods through the decision.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::forecast::Gap;
use super::ids::Id;
use super::nodes::Nodes;
use super::queue::Arrival;
use super::room::Request;
use super::rules::Compiler;
use super::world::{Before, Load, Origin, World};
use crate::admission::Turns;
use crate::analysis::replay::{Replay, as_written, without_our_rules};
use crate::config::Config;
use crate::manifest::workload::PodTemplate;
use crate::model::pod::{OwnedPod, Pod};
use crate::model::text::Text;
use crate::placement::{self, Context, Decision, Outcome};

pub struct Intake<'a> {
    config: &'a Config,
    now: Timestamp,
    turns: &'a Turns,
    world: World<'a>,
    gaps: BTreeMap<Gap, usize>,
}

impl<'a> Intake<'a> {
    pub fn new(config: &'a Config, turns: &'a Turns, now: Timestamp, nodes: Nodes<'a>, has_autoscaler: bool) -> Self {
        let world = World {
            compiler: Compiler::new(nodes),
            requests: IndexSet::new(),
            has_autoscaler,
            needs: IndexSet::new(),
            pools: IndexSet::new(),
            tried_pools: IndexSet::new(),
            fixed: Vec::new(),
            queue: Vec::new(),
        };
        Self { config, now, turns, world, gaps: BTreeMap::new() }
    }

    pub fn add_stored(&mut self, index: usize, pod: &OwnedPod) {
        let before = match pod.node().map(|name| self.world.compiler.matcher.nodes.find(name)) {
            None => Before::Pending,
            Some(Some(node)) => Before::On(node),
            Some(None) => return self.note(Gap::UnknownNode),
        };
        let namespace = &Text::from(pod.namespace().to_owned());
        let arrival = Arrival { pod, origin: Origin::Stored(index), namespace, request: self.request(pod), before };
        if pod.metadata.deletion_timestamp.0 {
            self.world
                .fixed
                .extend(before.node().map(|node| (Load { request: arrival.request, identity: None }, node)));
        } else if !self.is_batch(pod, arrival.namespace) {
            self.leave(arrival);
        } else if pod.spec.is_gated() {
            self.note(Gap::Gated);
        } else {
            self.decide(arrival, &pod.metadata.name, &as_written(pod));
        }
    }

    pub fn add_new(&mut self, index: usize, PodTemplate { pod, namespace, count, .. }: &PodTemplate) {
        let namespace = &Text::from(namespace.clone());
        let arrival =
            Arrival { pod, origin: Origin::New(index), namespace, request: self.request(pod), before: Before::New };
        let written = without_our_rules(pod);
        for replica in 0..*count {
            let generated = format!("{}{replica}", pod.metadata.generate_name);
            if self.is_batch(pod, namespace) {
                self.decide(arrival, pod.metadata.name.if_set().unwrap_or(&generated), &written);
            } else {
                self.note(Gap::NotBatch);
            }
        }
    }

    pub fn finish(self) -> (World<'a>, BTreeMap<Gap, usize>) {
        let mut world = self.world;
        // Nothing is preempted, so a pod that has no node yet cannot go ahead of one that has.
        world.queue.sort_by_key(|pod| {
            (pod.before == Before::New, pod.before == Before::Pending, Reverse(pod.priority), pod.created)
        });
        (world, self.gaps)
    }

    fn is_batch(&self, pod: &Pod<'_>, namespace: &str) -> bool {
        placement::workload_of(&self.config.snapshot, pod, namespace).is_some()
    }

    fn request(&mut self, pod: &Pod<'_>) -> Id {
        self.world.requests.insert_full(Request::of(pod)).0
    }

    /// `written` is the pod as its author wrote it.
    fn decide(&mut self, arrival: Arrival<'_>, name: &str, written: &OwnedPod) {
        let Arrival { pod, namespace, .. } = arrival;
        let (config, settings) = (&self.config.snapshot, self.config.namespace(namespace));
        let turns = self.turns;
        let turn = |pool: &str| turns.next(config, pool, false);
        let context = Context { turn: &turn, ..Context::new(namespace, settings, self.now) };
        let replay = Replay {
            config: self.config,
            pod: written,
            namespace,
            decision: placement::decide(config, None, written, context),
        };
        let decision = &replay.decision;
        if cannot_move(decision) {
            self.note(Gap::CannotMove);
            return self.leave(arrival);
        }

        if !self.world.tried_pools.contains(replay.governing_pool()) {
            self.world.tried_pools.insert(replay.governing_pool().into());
        }
        let (queued, _) = arrival.admit(&mut self.world, format!("{namespace}/{name}"), written, &replay);
        self.world.queue.push(queued);

        let gaps = [
            (pod.spec.has_claim(), Gap::Volumes),
            (pod.spec.anti_affinity_keys().next().is_some(), Gap::AntiAffinity),
            (pod.spec.has_host_port(), Gap::HostPorts),
            (pod.spec.has_resource_claim(), Gap::DeviceClaims),
            (pod.spec.has_another_scheduler(), Gap::OtherScheduler),
        ];
        gaps.into_iter().filter(|(holds, _)| *holds).for_each(|(_, gap)| self.note(gap));
    }

    /// The pod is not placed again. If it has a node, it takes up room there.
    fn leave(&mut self, Arrival { pod, namespace, request, before, .. }: Arrival<'_>) {
        let Some(node) = before.node() else { return };
        if node >= self.world.compiler.matcher.nodes.live && !pod.metadata.is_owned_by("DaemonSet") {
            self.note(Gap::Displaced);
        }
        let identity = Some(self.world.compiler.selectors.identity(namespace, pod.metadata.labels.as_ref()));
        self.world.fixed.push((Load { request, identity }, node));
    }

    fn note(&mut self, gap: Gap) {
        *self.gaps.entry(gap).or_default() += 1;
    }
}

fn cannot_move(decision: &Decision<'_>) -> bool {
    decision.selection.follows.is_some()
        || matches!(decision.outcome, Outcome::Skipped(why) if why.is_about_its_place())
}
