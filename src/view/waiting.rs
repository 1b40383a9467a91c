//! The pods that wait for the scheduler, and those that new gangs have yet to make, counted in groups that are alike.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::nodes::{Nodes, add_load};
use super::shape_fits::{MAX_SHAPES, Shapes};
use super::{Key, PodInfo, Shape, key};
use crate::model::resources::Resources;

/// Every query reads every group.
const MAX_GROUPS: usize = 512;
/// The rest of the shapes' cache is left to reviews.
const MAX_WAITING_SHAPES: usize = MAX_SHAPES / 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    /// The index of its shape in the cache.
    pub shape: usize,
    pub pool: Option<Arc<str>>,
    pub zone: Option<Arc<str>>,
    /// Its pods are pinned to the zone or require it, so they overflow into no other.
    pub is_held_to_zone: bool,
    pub is_of_gangs: bool,
    pub claim: Claim,
}

/// How sure it is that a group's pods will take the room that is there for them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Sure,
    /// The scheduler has passed over the room that there was, so they may never run.
    TurnedDown,
    /// They do not exist yet. Each of their gangs lacks so many.
    Missing {
        namespace: Arc<str>,
        each: i64,
    },
}

impl Group {
    pub fn exists(&self) -> bool {
        !matches!(self.claim, Claim::Missing { .. })
    }
}

type PoolAndZone = (Option<Arc<str>>, Option<Arc<str>>);

/// A pod that is held to a zone: its pool and that zone, since when it waits, and the pod.
type Queued = (Key, i64, Key);

enum Counted {
    InGroup(Group),
    Ungrouped(PoolAndZone, Arc<Shape>),
}

#[derive(Default)]
pub struct Waiting {
    pub groups: BTreeMap<Group, i64>,
    /// The load of the pods past the limits, by pool and chosen zone. Where these fit is not known, so each takes
    /// one place in that zone, or with none in every zone.
    pub ungrouped: HashMap<PoolAndZone, Resources>,
    pods: HashMap<Key, (Counted, Option<Queued>)>,
    queues: BTreeSet<Queued>,
    /// How many the groups have between them.
    shapes: usize,
    /// When each pod stops counting, unless it is held for longer.
    pub deadlines: HashMap<Key, i64>,
}

impl Waiting {
    pub fn group_of(&self, pod: Key) -> Option<&Group> {
        match &self.pods.get(&pod)?.0 {
            Counted::InGroup(group) => Some(group),
            Counted::Ungrouped(..) => None,
        }
    }

    /// Since when the oldest of the pool's pods that are held to the zone has waited.
    pub fn oldest_held(&self, pool: &str, zone: &str) -> Option<i64> {
        let queue = key([pool, zone]);
        self.queues.range((queue, i64::MIN, 0)..).next().filter(|first| first.0 == queue).map(|first| first.1)
    }

    /// `like` is its group, but for the shape.
    pub fn add_pod(&mut self, pod: &PodInfo, like: Group, shapes: &mut Shapes, nodes: &Nodes) {
        if !pod.shape.is_plausible() {
            return;
        }
        let place = (like.pool.clone(), like.zone.clone());
        let queue = like.pool.as_deref().zip(like.zone.as_deref()).filter(|_| like.is_held_to_zone);
        let queued = queue.map(|(pool, zone)| (key([pool, zone]), pod.waiting_since(), pod.key));
        self.queues.extend(queued);
        let counted = match self.add(like, &pod.shape, 1, shapes, nodes) {
            Some(group) => Counted::InGroup(group),
            None => {
                add_load(&mut self.ungrouped, place.clone(), &pod.shape.requests.nonzero(), 1);
                Counted::Ungrouped(place, pod.shape.clone())
            }
        };
        self.pods.insert(pod.key, (counted, queued));
    }

    pub fn remove_pod(&mut self, key: Key, shapes: &mut Shapes) {
        let Some((counted, queued)) = self.pods.remove(&key) else { return };
        if let Some(queued) = queued {
            self.queues.remove(&queued);
        }
        match counted {
            Counted::InGroup(group) => self.remove(&group, 1, shapes),
            Counted::Ungrouped(place, shape) => add_load(&mut self.ungrouped, place, &shape.requests.nonzero(), -1),
        }
    }

    /// Counts pods of a shape in the group that is otherwise `like`. `None` if there is no room for that group.
    pub fn add(
        &mut self,
        like: Group,
        shape: &Arc<Shape>,
        count: i64,
        shapes: &mut Shapes,
        nodes: &Nodes,
    ) -> Option<Group> {
        let is_full = self.groups.len() >= MAX_GROUPS;
        let in_use = shapes.find(shape).filter(|index| shapes.get(*index).is_some_and(|fit| fit.waiting_groups > 0));
        let has_room = || !is_full && self.shapes < MAX_WAITING_SHAPES;
        let shape = if in_use.is_none() && has_room() { shapes.index_of(shape, nodes) } else { in_use? };
        let group = Group { shape, ..like };
        match self.groups.get_mut(&group) {
            Some(sum) => *sum += count,
            None if is_full => return None,
            None => {
                let fit = shapes.get_mut(group.shape)?;
                self.shapes += usize::from(fit.waiting_groups == 0);
                fit.waiting_groups += 1;
                self.groups.insert(group.clone(), count);
            }
        }
        Some(group)
    }

    pub fn remove(&mut self, group: &Group, count: i64, shapes: &mut Shapes) {
        let Some(sum) = self.groups.get_mut(group) else { return };
        *sum -= count;
        if *sum <= 0 {
            self.groups.remove(group);
            if let Some(fit) = shapes.get_mut(group.shape) {
                fit.waiting_groups -= 1;
                self.shapes -= usize::from(fit.waiting_groups == 0);
            }
        }
    }
}
