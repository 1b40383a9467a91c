//! A run with the cluster view on. Each pod is decided just before it is placed, by a view that has seen all before it.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use xxhash_rust::xxh64::xxh64;

use super::queue::Arrival;
use super::runs::Placement;
use super::scheduler::Scheduler;
use super::world::{Origin, World};
use crate::admission::Turns;
use crate::analysis::inventory::Inventory;
use crate::analysis::replay::{Replay, as_written, without_our_rules};
use crate::config::Config;
use crate::manifest::workload::PodTemplate;
use crate::model::pod::OwnedPod;
use crate::model::text::Text;
use crate::placement::{Context, Decision, LeaseRequest, decide, observe};
use crate::view::{self, Event, HomeLease, Kind, View};

pub struct Webhook<'a> {
    pub config: &'a Config,
    pub cluster: &'a Inventory,
    pub new: &'a [PodTemplate],
    pub now: Timestamp,
}

impl Webhook<'_> {
    /// Decides each queued pod anew, and gives it one try. Runs have no Leases yet, since all start afresh.
    pub fn admit_all(&self, world: &mut World<'_>, scheduler: &mut Scheduler<'_>) -> Placement {
        let (mut view, turns, config) = (self.view(world), Turns::default(), &self.config.snapshot);
        let turn = |pool: &str| turns.next(config, pool, false);
        let first = world.queue.iter().filter_map(|pod| pod.created).min().unwrap_or(self.now);
        let (mut placement, mut clock) = (Vec::new(), self.now);
        for index in 0..world.queue.len() {
            let queued = &mut world.queue[index];
            let (pod, written) = self.pod(queued.origin);
            let (name, namespace) = (std::mem::take(&mut queued.name), &Text::from(pod.namespace().to_owned()));
            let arrival = Arrival {
                pod: &pod,
                origin: queued.origin,
                namespace,
                request: queued.load.request,
                before: queued.before,
            };
            // The view's clock keeps the gaps between the pods, so that a gang's hold on room ends as it would.
            let gap = queued.created.unwrap_or(self.now).duration_since(first).max(SignedDuration::ZERO);
            clock = clock.max(self.now.checked_add(gap).unwrap_or(clock));
            view.advance(clock);

            let (settings, admission) = (self.config.namespace(namespace), xxh64(&(index as u64).to_le_bytes(), 1));
            let context = Context { turn: &turn, admission, ..Context::new(namespace, settings, self.now) };
            let replay = Replay {
                config: self.config,
                pod: &written,
                namespace,
                decision: decide(config, Some(&view), &written, context),
            };
            let (queued, mut patched) = arrival.admit(world, name, &written, &replay);
            let node = scheduler.place(world, queued.plan, queued.load);
            world.queue[index] = queued;
            placement.push(node);

            patched.spec.node_name =
                node.map(|node| world.compiler.matcher.nodes.all[node].name.clone().into()).unwrap_or_default();
            patched.metadata.creation_timestamp.0 = Some(clock);
            if patched.metadata.uid.is_empty() {
                patched.metadata.uid = index.to_string().into();
            }
            note_choice(&mut view, &replay.decision, namespace, clock);
            view.apply(Event::Pod(observe(config, patched, settings, clock)), clock);
        }
        placement
    }

    /// The nodes that are not lost, with the pods that stay on them.
    fn view(&self, world: &World<'_>) -> View {
        let queued: HashSet<_> = world.queue.iter().map(|pod| pod.origin).collect();
        let nodes = &world.compiler.matcher.nodes;
        let stays = |index, pod: &OwnedPod| {
            !queued.contains(&Origin::Stored(index))
                && pod.node().and_then(|name| nodes.find(name)).is_some_and(|node| node < nodes.live)
        };
        let mut view = self.cluster.view_of(self.config, stays, self.now);
        for lost in &nodes.all[nodes.live..] {
            view.apply(Event::Gone(Kind::Node, view::key([&lost.name])), self.now);
        }
        view
    }

    /// As it stands, and as its author wrote it.
    fn pod(&self, origin: Origin) -> (OwnedPod, OwnedPod) {
        match origin {
            Origin::Stored(index) => {
                let pod = self.cluster.pods.get(index);
                let written = as_written(&pod);
                (pod, written)
            }
            Origin::New(index) => {
                let PodTemplate { pod, namespace, .. } = &self.new[index];
                let mut pod = pod.clone();
                (pod.metadata.namespace, pod.metadata.uid) = (namespace.clone().into(), Text::default());
                let written = without_our_rules(&pod);
                (pod, written)
            }
        }
    }
}

/// What a review leaves in the view, where its write of the Lease succeeds.
fn note_choice(view: &mut View, decision: &Decision<'_>, namespace: &str, now: Timestamp) {
    if let Some(LeaseRequest { run, home: Some(home), .. }) = decision.lease() {
        let lease = HomeLease::with_home(view.leases.get(*run), *run, namespace, home.clone());
        view.apply(Event::Lease(lease), now);
    }
    decision.change.assumption.iter().for_each(|assumption| view.assume(assumption.clone(), now));
}
