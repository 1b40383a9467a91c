//! Reads each pod once: sets aside those that stay, and puts the batch pods through the decision.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::forecast::Gap;
use super::nodes::Nodes;
use super::room::Request;
use super::rules::Compiler;
use super::selectors::Identity;
use super::spec::{self, Scheduling};
use super::table::{Id, Names, Table};
use super::template::Template;
use super::world::{Before, Load, QueuedPod, World};
use crate::admission::Turns;
use crate::analysis::inventory::StoredPod;
use crate::config::Config;
use crate::manifest::objects;
use crate::manifest::workload::PodTemplate;
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::model::quantity::Demand;
use crate::placement::{self, Additions, Context, Outcome, Skip};

pub struct Intake<'a> {
    config: &'a Config,
    now: Timestamp,
    turns: Turns,
    world: World<'a>,
    identities: Vec<Identity>,
    gaps: BTreeMap<Gap, usize>,
}

/// A pod as it stands, with whatever an earlier config added.
#[derive(Clone, Copy)]
struct Given<'p> {
    pod: &'p Pod<'p>,
    namespace: &'p str,
    name: &'p str,
    request: Id,
    before: Before,
    created: Option<Timestamp>,
}

impl<'a> Intake<'a> {
    pub fn new(config: &'a Config, now: Timestamp, nodes: Nodes<'a>) -> Self {
        let world = World {
            compiler: Compiler::new(nodes),
            requests: Table::default(),
            resources: Names::default(),
            pools: Names::default(),
            counted_by: Vec::new(),
            fixed: Vec::new(),
            queue: Vec::new(),
        };
        Self { config, now, turns: Turns::default(), world, identities: Vec::new(), gaps: BTreeMap::new() }
    }

    /// `template` is kept from one call to the next.
    pub fn add_stored(&mut self, stored: &StoredPod, template: &mut Template) -> Result<(), String> {
        let before = match stored.node.as_deref().map(|name| self.world.compiler.matcher.nodes.find(name)) {
            None => Before::Pending,
            Some(Some(node)) => Before::On(node),
            Some(None) => {
                self.note(Gap::UnknownNode);
                return Ok(());
            }
        };
        let (pod, namespace, name) = (objects::parse(&stored.json)?, stored.namespace.as_str(), stored.name.as_str());
        let given = |request| Given { pod: &pod, namespace, name, request, before, created: stored.created };
        if stored.is_terminating || !self.is_batch(&pod, namespace) {
            let request = self.request(&spec::read(&stored.json)?);
            match before.node() {
                Some(node) if stored.is_terminating => self.world.fixed.push((Load { request, identity: None }, node)),
                _ => self.leave(given(request)),
            }
            return Ok(());
        }

        let (parts, mut labels) = (objects::parse(&stored.json)?, String::new());
        template.follow(stored, &pod, &parts, |demand| self.request(demand))?;
        let scheduling: Scheduling<'_> = spec::read(&template.written)?;
        if scheduling.scheduling_gates.is_empty() {
            self.decide(given(template.request), &template.admitted(&pod, &parts, &mut labels)?, &scheduling);
        } else {
            self.note(Gap::Gated);
        }
        Ok(())
    }

    pub fn add_new(&mut self, template: &PodTemplate) -> Result<(), String> {
        let json = template.pod.to_string();
        let (pod, scheduling): (Pod<'_>, Scheduling<'_>) = (objects::parse(&json)?, spec::read(&json)?);
        let (request, namespace, own_name) =
            (self.request(&spec::read(&json)?), template.namespace.as_str(), pod.metadata.name.as_str());
        for index in 0..template.count {
            let name =
                if own_name.is_empty() { format!("{}{index}", pod.metadata.generate_name) } else { own_name.into() };
            let given = Given { pod: &pod, namespace, name: &name, request, before: Before::New, created: None };
            if self.is_batch(&pod, namespace) {
                self.decide(given, &pod, &scheduling)
            } else {
                self.note(Gap::NotBatch)
            }
        }
        Ok(())
    }

    pub fn finish(self) -> (World<'a>, BTreeMap<Gap, usize>) {
        let mut world = self.world;
        world.counted_by = self.identities.iter().map(|pod| world.compiler.selectors.matching(pod)).collect();
        // Nothing is preempted, so a pod that has no node yet cannot go ahead of one that has.
        world.queue.sort_by_key(|pod| {
            (pod.before == Before::New, pod.before == Before::Pending, Reverse(pod.priority), pod.created)
        });
        (world, self.gaps)
    }

    fn is_batch(&self, pod: &Pod<'_>, namespace: &str) -> bool {
        placement::workload_of(&self.config.snapshot, pod, namespace).is_some()
    }

    fn request(&mut self, demand: &Demand) -> Id {
        let request = Request::of(demand, &mut self.world.resources);
        self.world.requests.id(&request, || request.clone())
    }

    /// `admitted` is the pod as its author wrote it.
    fn decide(&mut self, given: Given<'_>, admitted: &Pod<'_>, scheduling: &Scheduling<'_>) {
        let Given { pod, namespace, name, request, before, created } = given;
        let (config, settings) = (&self.config.snapshot, self.config.namespace(namespace));
        let turns = &self.turns;
        let turn = |pool: &str| turns.next(config, pool, false);
        let context = Context { namespace_name: namespace, namespace: settings, now: self.now, turn: &turn };
        let decision = placement::decide(config, admitted, context);
        if cannot_move(decision.outcome) {
            self.note(Gap::CannotMove);
            return self.leave(given);
        }

        let (compiler, nothing) = (&mut self.world.compiler, Additions::default());
        let is_patched = decision.outcome == Outcome::Patched;
        let additions = if is_patched { &decision.additions } else { &nothing };
        let rules = compiler.rules(admitted, namespace, &scheduling.topology_spread_constraints, additions);
        let of_either_config = pod.spec.tolerations().iter().chain(additions.tolerations.iter().copied());
        let relaxed = rules.relaxed(compiler.matcher.taint_filter(of_either_config));
        let current_node = before.node().filter(|node| {
            let present = compiler.filters(pod, &nothing);
            let present = compiler.plan(&present);
            compiler.sets[compiler.plans[present].allowed].contains(*node)
        });

        let pool = decision.pool.unwrap_or_else(|| placement::pool_of(config, admitted, settings)).name;
        let ours = [is_patched.then_some(keys::POOL), additions.needs_group_label().then_some(keys::GROUP)];
        let own = labels(admitted).filter(|(key, _)| !ours.contains(&Some(key)));
        let all = own.chain(ours.into_iter().flatten().map(|key| (key, pool)));
        self.identities.push(compiler.selectors.identity(namespace, all));
        self.world.queue.push(QueuedPod {
            name: format!("{namespace}/{name}"),
            pool: self.world.pools.name(pool),
            gang: decision.workload.filter(|workload| workload.gang).map(|workload| workload.run),
            outcome: decision.outcome,
            load: Load { request, identity: Some(self.identities.len() - 1) },
            plan: compiler.plan(&rules),
            relaxed: compiler.plan(&relaxed),
            before,
            current_node,
            priority: scheduling.priority,
            created,
        });

        let gaps = [
            (pod.spec.has_claim(), Gap::Volumes),
            (pod.spec.anti_affinity_keys().next().is_some(), Gap::AntiAffinity),
            (scheduling.has_host_port(), Gap::HostPorts),
            (!scheduling.resource_claims.is_empty(), Gap::DeviceClaims),
            (!["", "default-scheduler"].contains(&&*scheduling.scheduler_name), Gap::OtherScheduler),
        ];
        gaps.into_iter().filter(|(holds, _)| *holds).for_each(|(_, gap)| self.note(gap));
    }

    /// The pod is not placed again. If it has a node, it takes up room there.
    fn leave(&mut self, given: Given<'_>) {
        let Some(node) = given.before.node() else { return };
        let is_daemon = given.pod.metadata.owner_references.iter().any(|owner| &*owner.kind == "DaemonSet");
        if node >= self.world.compiler.matcher.nodes.live && !is_daemon {
            self.note(Gap::Displaced);
        }
        self.world.fixed.push((Load { request: given.request, identity: Some(self.identities.len()) }, node));
        self.identities.push(self.world.compiler.selectors.identity(given.namespace, labels(given.pod)));
    }

    fn note(&mut self, gap: Gap) {
        *self.gaps.entry(gap).or_default() += 1;
    }
}

fn labels<'p>(pod: &'p Pod<'_>) -> impl Iterator<Item = (&'p str, &'p str)> {
    pod.metadata.labels.iter().flat_map(|labels| labels.iter())
}

fn cannot_move(outcome: Outcome) -> bool {
    use Skip::{DaemonSet, ExclusiveTopology, KueueTopology, MirrorPod, NamesNodes, NodeName, PodAffinity};
    let obstacles = [NodeName, MirrorPod, DaemonSet, NamesNodes, PodAffinity, KueueTopology, ExclusiveTopology];
    matches!(outcome, Outcome::Skipped(why) if obstacles.contains(&why))
}
