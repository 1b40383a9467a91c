//! A run with the cluster view on. Each pod is decided just before it is placed, by a view that has seen all before it.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use xxhash_rust::xxh64::xxh64;

use super::autoscaler::Autoscaler;
use super::pins::{Pinned, forget_waits};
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
use crate::placement::{Context, Decision, decide, observe};
use crate::view::{Event, View};

pub struct Webhook<'a> {
    pub config: &'a Config,
    pub cluster: &'a Inventory,
    pub new: &'a [PodTemplate],
    pub now: Timestamp,
    pub pins: bool,
}

impl Webhook<'_> {
    /// Decides each queued pod anew, and gives it one try. Runs have no Leases yet, since all start afresh.
    pub fn admit_all(
        &self,
        world: &mut World<'_>,
        scheduler: &mut Scheduler<'_>,
        autoscaler: &mut Autoscaler<'_>,
    ) -> Placement {
        let (turns, config) = (Turns::default(), &self.config.snapshot);
        forget_waits(&mut autoscaler.view);
        let mut left_of_gang = HashMap::<u64, i64>::new();
        for run in world.queue.iter().filter_map(|pod| pod.gang) {
            *left_of_gang.entry(run).or_default() += 1;
        }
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
            autoscaler.view.advance(clock);

            let (settings, admission) = (self.config.namespace(namespace), xxh64(&(index as u64).to_le_bytes(), 1));
            let context =
                Context { turn: &turn, admission, pins: self.pins, ..Context::new(namespace, settings, self.now) };
            let replay = Replay {
                config: self.config,
                pod: &written,
                namespace,
                decision: decide(config, Some(&autoscaler.view), &written, context),
            };
            let (mut queued, mut patched) = arrival.admit(world, name, &written, &replay);
            // A guest shares its host's load.
            queued.pool = world.pools.insert_full(replay.governing_pool().into()).0;
            note_choice(&mut autoscaler.view, &replay.decision, namespace, clock);
            let gang_left = queued.gang.and_then(|run| left_of_gang.get_mut(&run)).map_or(1, |left| {
                *left -= 1;
                *left + 1
            });
            let node = match &replay.decision.change.pin {
                Some(pin) => {
                    let info = observe(config, patched.clone(), settings, clock);
                    let pinned = Pinned { pin: pin.pin, info, replay: &replay, gang_left, now: clock };
                    pinned.place(&mut queued, world, scheduler, autoscaler)
                }
                None => scheduler.place(world, queued.plan, queued.load),
            };
            // At once, so that the next decision sees what is left of the NodePool's limit.
            if let (None, None, Some(needs)) = (node, &queued.new_node, queued.needs.map(|id| &world.needs[id])) {
                queued.new_node = autoscaler.add_in(needs, needs.zone.as_slice());
            }
            world.queue[index] = queued;
            placement.push(node);

            patched.spec.node_name =
                node.map(|node| world.compiler.matcher.nodes.all[node].name.clone().into()).unwrap_or_default();
            patched.metadata.creation_timestamp.0 = Some(clock);
            if patched.metadata.uid.is_empty() {
                patched.metadata.uid = index.to_string().into();
            }
            autoscaler.view.apply(Event::Pod(observe(config, patched, settings, clock)), clock);
        }
        placement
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
    if let Some(lease) = decision.lease().and_then(|request| request.proposal(view.leases.get(request.run), namespace))
    {
        view.apply(Event::Lease(lease), now);
    }
    decision.change.assumption.iter().for_each(|assumption| view.assume(assumption.clone(), now));
}
