//! Reads each pod once: sets aside those that stay, and puts the batch pods through the decision.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::forecast::Gap;
use super::ids::Id;
use super::nodes::Nodes;
use super::room::Request;
use super::rules::Compiler;
use super::world::{Before, Load, QueuedPod, World};
use crate::admission::Turns;
use crate::analysis::replay::{Replay, as_written};
use crate::config::Config;
use crate::manifest::workload::PodTemplate;
use crate::model::node_rules::NodeRules;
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

/// A pod as it stands, with whatever an earlier config added.
#[derive(Clone, Copy)]
struct PodInfo<'a> {
    pod: &'a OwnedPod,
    namespace: &'a Text<'static>,
    request: Id,
    before: Before,
}

impl<'a> Intake<'a> {
    pub fn new(config: &'a Config, turns: &'a Turns, now: Timestamp, nodes: Nodes<'a>) -> Self {
        let world = World {
            compiler: Compiler::new(nodes),
            requests: IndexSet::new(),
            pools: IndexSet::new(),
            fixed: Vec::new(),
            queue: Vec::new(),
        };
        Self { config, now, turns, world, gaps: BTreeMap::new() }
    }

    pub fn add_stored(&mut self, pod: &OwnedPod) {
        let before = match pod.node().map(|name| self.world.compiler.matcher.nodes.find(name)) {
            None => Before::Pending,
            Some(Some(node)) => Before::On(node),
            Some(None) => return self.note(Gap::UnknownNode),
        };
        let namespace = &Text::from(pod.namespace().to_owned());
        let info = PodInfo { pod, namespace, request: self.request(pod), before };
        if pod.metadata.deletion_timestamp.0 {
            self.world.fixed.extend(before.node().map(|node| (Load { request: info.request, identity: None }, node)));
        } else if !self.is_batch(pod, info.namespace) {
            self.leave(info);
        } else if pod.spec.is_gated() {
            self.note(Gap::Gated);
        } else {
            self.decide(info, &pod.metadata.name, &as_written(pod));
        }
    }

    pub fn add_new(&mut self, PodTemplate { pod, namespace, count, .. }: &PodTemplate) {
        let namespace = &Text::from(namespace.clone());
        let info = PodInfo { pod, namespace, request: self.request(pod), before: Before::New };
        for index in 0..*count {
            let generated = format!("{}{index}", pod.metadata.generate_name);
            if self.is_batch(pod, namespace) {
                self.decide(info, pod.metadata.name.if_set().unwrap_or(&generated), pod);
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

    fn identity(&mut self, namespace: &Text<'static>, pod: &OwnedPod) -> Option<Id> {
        Some(self.world.compiler.selectors.identity(namespace, pod.metadata.labels.as_ref()))
    }

    /// `written` is the pod as its author wrote it.
    fn decide(&mut self, info: PodInfo<'_>, name: &str, written: &OwnedPod) {
        let PodInfo { pod, namespace, request, before } = info;
        let (config, settings) = (&self.config.snapshot, self.config.namespace(namespace));
        let turns = self.turns;
        let turn = |pool: &str| turns.next(config, pool, false);
        let context = Context { turn: &turn, ..Context::new(namespace, settings, self.now) };
        let replay = Replay {
            config: self.config,
            pod: written,
            namespace,
            decision: placement::decide(config, written, context),
        };
        let decision = &replay.decision;
        if cannot_move(decision) {
            self.note(Gap::CannotMove);
            return self.leave(info);
        }

        let mut patched = written.clone();
        decision.apply(&mut patched);
        let (identity, compiler) = (self.identity(namespace, &patched), &mut self.world.compiler);
        let rules = compiler.rules(written, &patched, namespace);
        let of_either_config = [&pod.spec.tolerations[..], &patched.spec.tolerations[..]].concat();
        let relaxed = rules.relaxed(compiler.matcher.taint_filter(&of_either_config));
        let current_node =
            before.node().filter(|node| NodeRules::of(&pod.spec).matches(compiler.matcher.nodes.all[*node]));

        let pool = replay.pool().name;
        self.world.queue.push(QueuedPod {
            name: format!("{namespace}/{name}"),
            pool: self.world.pools.insert_full(pool.into()).0,
            gang: decision.workload.filter(|workload| workload.gang).map(|workload| workload.run),
            outcome: decision.outcome,
            is_changed: !replay.has_same_rules(&pod.spec, &patched.spec),
            load: Load { request, identity },
            plan: compiler.plan(&rules),
            relaxed: compiler.plan(&relaxed),
            before,
            current_node,
            priority: pod.spec.priority,
            created: pod.metadata.creation_timestamp.0.filter(|_| before != Before::New),
        });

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
    fn leave(&mut self, PodInfo { pod, namespace, request, before }: PodInfo<'_>) {
        let Some(node) = before.node() else { return };
        if node >= self.world.compiler.matcher.nodes.live && !pod.metadata.is_owned_by("DaemonSet") {
            self.note(Gap::Displaced);
        }
        let identity = self.identity(namespace, pod);
        self.world.fixed.push((Load { request, identity }, node));
    }

    fn note(&mut self, gap: Gap) {
        *self.gaps.entry(gap).or_default() += 1;
    }
}

fn cannot_move(decision: &Decision<'_>) -> bool {
    decision.follows.is_some() || matches!(decision.outcome, Outcome::Skipped(why) if why.is_about_its_place())
}
