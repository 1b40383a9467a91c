//! From a pod and a decision on it to its entry in the queue.

use std::sync::Arc;

use super::ids::Id;
use super::world::{Before, Load, Needs, Origin, QueuedPod, World};
use crate::analysis::replay::Replay;
use crate::model::node_rules::NodeRules;
use crate::model::pod::OwnedPod;
use crate::model::text::Text;
use crate::view::Shape;

/// A pod as it stands, with whatever an earlier config added.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub pod: &'a OwnedPod,
    pub origin: Origin,
    pub namespace: &'a Text<'static>,
    pub request: Id,
    pub before: Before,
}

impl Arrival<'_> {
    /// `replay` is the decision on `written`, the pod as its author wrote it. Also returns the pod as patched.
    pub fn admit(
        self,
        world: &mut World<'_>,
        name: String,
        written: &OwnedPod,
        replay: &Replay<'_>,
    ) -> (QueuedPod, OwnedPod) {
        let Self { pod, origin, namespace, request, before } = self;
        let (decision, compiler, mut patched) = (&replay.decision, &mut world.compiler, written.clone());
        decision.apply(&mut patched);
        let identity = Some(compiler.selectors.identity(namespace, patched.metadata.labels.as_ref()));
        let rules = compiler.rules(written, &patched, namespace);
        let of_either_config = [&pod.spec.tolerations[..], &patched.spec.tolerations[..]].concat();
        let relaxed = rules.relaxed(compiler.matcher.taint_filter(&of_either_config));
        let needs = world.has_autoscaler.then(|| {
            let own = NodeRules { tolerations: of_either_config, ..NodeRules::of(&written.spec) };
            let needs = Needs {
                shape: Arc::new(Shape::new(NodeRules::of(&patched.spec), pod)),
                relaxed: Arc::new(Shape::new(own, pod)),
                pool: replay.governing_pool().into(),
                zone: decision.zone().map(Into::into),
            };
            world.needs.insert_full(needs).0
        });
        let queued = QueuedPod {
            needs,
            new_node: None,
            is_pin_lifted: false,
            name,
            origin,
            pool: world.pools.insert_full(replay.pool().name.into()).0,
            gang: decision.selection.workload.filter(|workload| workload.is_gang()).map(|workload| workload.run),
            outcome: decision.outcome,
            is_changed: replay.changes(pod, &patched),
            load: Load { request, identity },
            plan: compiler.plan(&rules),
            relaxed: compiler.plan(&relaxed),
            before,
            current_node: before
                .node()
                .filter(|node| NodeRules::of(&pod.spec).matches(compiler.matcher.nodes.all[*node])),
            priority: pod.spec.priority,
            created: pod.metadata.creation_timestamp.0.filter(|_| before != Before::New),
        };
        (queued, patched)
    }
}
