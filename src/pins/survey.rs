//! A snapshot of what the view knows about the waiting pods, from which a plan is made with no lock held.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::config::Snapshot;
use crate::model::autoscaler::Blame;
use crate::model::labels::keys;
use crate::model::node_pool::Class;
use crate::model::volume::Reach;
use crate::view::{
    Blindness, Capacity, CapacityQuery, Growth, HomeLease, Kind, Launch, Likeness, News, PodInfo, Progress, Shape,
    Unmodelled, View,
};

/// One survey asks the view this many questions, and this many that take a scan of the nodes. They are taken in a new
/// order each second, and `patience` needs no answer.
const MAX_QUESTIONS: usize = 512;
const MAX_NEW_SHAPES: usize = 24;

pub struct Survey {
    pub now: Timestamp,
    /// The pods that are pinned to a zone or require it, and have no node.
    pub(super) waiting: Vec<Seen>,
    /// Such pods that have just been deleted, each with the second at which it was.
    pub(super) deleted: Vec<(Seen, i64)>,
    /// Pods that have just been bound in a zone that has a stall, with that zone and the second.
    pub(super) bound: Vec<(Arc<PodInfo>, Arc<str>, i64)>,
    /// Each with the pods that waited for it.
    pub(super) launches: Vec<(Arc<Launch>, Vec<Promise>)>,
    /// By run.
    pub(super) gangs: HashMap<u64, GangFacts>,
    /// Those that have a node.
    pub(super) zones: BTreeSet<Arc<str>>,
    /// The zones with a new node that its NodePool would keep for long, if it stayed empty.
    pub(super) keep_empty_nodes: BTreeSet<Arc<str>>,
    pub(super) has_node_pools: bool,
    pub(super) sees_node_claims: bool,
    pub(super) sees_karpenters_events: bool,
    /// No kind that says what can grow is behind, and NodePools are not forbidden.
    pub(super) sees_growth: bool,
}

pub(super) struct Seen {
    pub pod: Arc<PodInfo>,
    /// `None` if the survey had no time to ask.
    pub answer: Option<Arc<Answer>>,
    /// When its autoscaler last refused it, for a cause that may be its zone.
    pub refused_at: Option<i64>,
    /// The zones that its volumes allow. `None` for all.
    pub mountable: Option<Vec<String>>,
}

/// What the view says for the pods of one shape, pool and namespace.
pub(super) struct Answer {
    /// The same in every survey.
    pub subject: u64,
    pub capacity: Capacity,
    /// The zones for which their NodePool has a NodeClaim that is not launched yet.
    pub launching: Vec<Arc<str>>,
    /// For each demoted zone, the room on nodes of a better class that are on their way all the same.
    pub room_on_better_nodes: Vec<(Arc<str>, i64)>,
}

/// The best class that the objects promised some pods in the zone of a launch.
pub(super) struct Promise {
    pub hardware: u64,
    pub best: Class,
    pub is_in_a_pool: bool,
}

#[derive(Default)]
pub(super) struct GangFacts {
    pub lease: Option<HomeLease>,
    pub progress: Progress,
    pub bound_pods: usize,
    pub volume_zones: Vec<String>,
}

/// Pods of one shape share one copy of it.
type Question = (usize, Arc<str>, Arc<str>, Unmodelled);

struct Asker<'a> {
    config: &'a Snapshot,
    answers: HashMap<Question, Option<Arc<Answer>>>,
    new_shapes: usize,
}

impl Survey {
    /// `view` is called anew for each question, so that no review waits for them all.
    pub fn take<V: Deref<Target = View>>(config: &Snapshot, view: impl Fn() -> V, now: Timestamp) -> Self {
        let (mut survey, mut pods, news) = {
            let view = view();
            (
                Self::of_cluster(&view, now),
                Vec::from_iter(view.pods_held_to_zones().cloned()),
                Vec::from_iter(view.news().cloned()),
            )
        };
        let order = foldhash::quality::FixedState::with_seed(now.as_second() as u64);
        pods.sort_by_cached_key(|pod| {
            (order.hash_one((Arc::as_ptr(&pod.shape), &pod.namespace)), pod.created, pod.key)
        });
        let mut asker = Asker { config, answers: HashMap::default(), new_shapes: 0 };
        for (at, news) in news {
            match news {
                News::Bound(pod, zone) => survey.bound.push((pod, zone, at)),
                News::Deleted(pod) => survey.deleted.push((asker.see(pod, &view()), at)),
                News::Launch(launch) => {
                    let promises = launch
                        .waited
                        .iter()
                        .filter_map(|(shape, pool)| asker.promise(shape, pool, &launch.zone, &view()));
                    let promises = promises.collect();
                    survey.launches.push((launch, promises));
                }
            }
        }
        for pod in pods {
            let view = view();
            if let Some(batch) = pod.batch.as_ref() {
                survey.gangs.entry(batch.run).or_insert_with(|| GangFacts {
                    lease: view.leases.get(batch.run).filter(|lease| *lease.namespace == *pod.namespace).cloned(),
                    progress: view.progress_of(batch.run, &pod.namespace),
                    bound_pods: view.bound_pods_of(batch.run),
                    volume_zones: view
                        .zones_of_runs_volumes(batch.run, &pod.namespace)
                        .map(|zone| zone.to_string())
                        .collect(),
                });
            }
            survey.waiting.push(asker.see(pod, &view));
        }
        survey
    }

    fn of_cluster(view: &View, now: Timestamp) -> Self {
        let is_behind = |kind: &Kind| matches!(view.blindness_to(*kind), Some(Blindness::NotSynced | Blindness::Stale));
        let kept =
            view.starting_nodes().filter(|own| own.node.label(keys::NODE_POOL).is_some() && !own.goes_when_empty);
        Self {
            now,
            waiting: Vec::new(),
            deleted: Vec::new(),
            bound: Vec::new(),
            launches: Vec::new(),
            gangs: HashMap::default(),
            zones: view.zones().cloned().collect(),
            keep_empty_nodes: kept.filter_map(|own| Some(own.node.zone()?.into())).collect(),
            has_node_pools: view.has_node_pools(),
            sees_node_claims: view.blindness_to(Kind::NodeClaim).is_none(),
            sees_karpenters_events: view.blindness_to(Kind::KarpenterEvent).is_none(),
            sees_growth: view.blindness_to(Kind::NodePool).is_none()
                && !Kind::KARPENTERS.iter().chain([&Kind::ClusterAutoscalerStatus]).any(is_behind),
        }
    }

    /// Whether a pod that was turned down has the term through which the scheduler can be woken for it.
    pub(super) fn has_sleepers(&self) -> bool {
        self.waiting.iter().any(|own| own.pod.held_to_zone.as_ref().is_some_and(|held| held.has_wake_term))
    }
}

impl Asker<'_> {
    fn see(&mut self, pod: Arc<PodInfo>, view: &View) -> Seen {
        let held = pod.held_to_zone.as_deref();
        let answer =
            held.and_then(|held| self.ask(&pod.shape, &held.governed_by, &pod.namespace, pod.unmodelled, view));
        let refusal = answer.as_ref().and_then(|answer| view.refusal_of(&pod, &answer.capacity));
        let claims = pod.batch.iter().flat_map(|batch| &batch.claims).map(|claim| view.reach_of(*claim));
        let mountable =
            match claims.filter(|reach| *reach != Reach::Other).fold(Reach::Anywhere, |all, own| all.and(&own)) {
                Reach::Zones(zones) => Some(zones.iter().map(ToString::to_string).collect()),
                Reach::Anywhere | Reach::Other => None,
            };
        Seen { refused_at: refusal.filter(|own| own.blames == Blame::Zone).map(|own| own.at), mountable, answer, pod }
    }

    fn promise(&mut self, shape: &Arc<Shape>, pool: &Option<Arc<str>>, zone: &str, view: &View) -> Option<Promise> {
        let unmodelled = Unmodelled::default();
        let answer = self.ask(shape, &pool.clone().unwrap_or_default(), &Arc::default(), unmodelled, view)?;
        let best = answer.capacity.of(zone)?.class?.best;
        Some(Promise { hardware: Likeness::of(shape, unmodelled).hardware, best, is_in_a_pool: pool.is_some() })
    }

    fn ask(
        &mut self,
        shape: &Arc<Shape>,
        pool: &Arc<str>,
        namespace: &Arc<str>,
        unmodelled: Unmodelled,
        view: &View,
    ) -> Option<Arc<Answer>> {
        let question = (Arc::as_ptr(shape) as usize, pool.clone(), namespace.clone(), unmodelled);
        if let Some(answer) = self.answers.get(&question) {
            return answer.clone();
        }
        if self.answers.len() >= MAX_QUESTIONS {
            return None;
        }
        self.new_shapes += usize::from(!view.knows_shape(shape));
        let settings = self.config.pool(pool).unwrap_or(&self.config.defaults);
        let listed = Vec::from_iter(settings.listed_zones.iter().map(String::as_str));
        let query = CapacityQuery {
            unmodelled,
            namespace,
            ..CapacityQuery::new(self.config, pool, settings, shape.clone(), &listed)
        };
        let may_ask = self.new_shapes <= MAX_NEW_SHAPES || view.knows_shape(shape);
        let answer = may_ask.then(|| view.capacity(&query)).flatten().map(|capacity| {
            let launching = capacity
                .zones
                .iter()
                .filter(|own| matches!(&own.growth, Growth::ByNodePool(name, _) if view.is_launching(name, &own.zone)));
            let subject = foldhash::quality::FixedState::default().hash_one((shape, pool));
            let better = capacity.zones.iter().filter(|own| own.free_on_arriving_nodes > 0).filter_map(|own| {
                let class = own.class.filter(|class| class.is_demoted)?.expected();
                Some((own.zone.clone(), view.room_coming_above(class, shape, &own.zone)))
            });
            let (launching, room_on_better_nodes) = (launching.map(|own| own.zone.clone()).collect(), better.collect());
            Arc::new(Answer { subject, launching, room_on_better_nodes, capacity })
        });
        self.answers.insert(question, answer.clone());
        answer
    }
}
