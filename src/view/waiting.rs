//! The pods that wait for the scheduler, and those that new gangs have yet to make, counted in groups that are alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::nodes::{Nodes, add_load};
use super::shape_fits::{MAX_SHAPES, Shapes};
use super::{Key, PodInfo, Shape};
use crate::model::resources::Resources;

/// Every query reads every group.
const MAX_GROUPS: usize = 512;
/// The rest of the shapes' cache is left to reviews.
const MAX_WAITING_SHAPES: usize = MAX_SHAPES / 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    /// The index of its shape in the cache.
    pub shape: usize,
    pub pool: Option<Arc<str>>,
    pub zone: Option<Arc<str>>,
    /// Its pods are pinned to the zone or require it, so they overflow into no other.
    pub is_held_to_zone: bool,
    /// Whether these pods do not exist yet.
    pub is_reserved: bool,
}

type PoolAndZone = (Option<Arc<str>>, Option<Arc<str>>);

enum Counted {
    InGroup(Group),
    Ungrouped(Arc<PodInfo>),
}

#[derive(Default)]
pub struct Waiting {
    pub groups: BTreeMap<Group, i64>,
    /// The load of the pods past the limits, by pool and chosen zone. Where these fit is not known, so each takes
    /// one place in that zone, or with none in every zone.
    pub ungrouped: HashMap<PoolAndZone, Resources>,
    pods: HashMap<Key, Counted>,
}

impl Waiting {
    pub fn group_of(&self, pod: Key) -> Option<&Group> {
        match self.pods.get(&pod)? {
            Counted::InGroup(group) => Some(group),
            Counted::Ungrouped(_) => None,
        }
    }

    pub fn add_pod(&mut self, pod: &Arc<PodInfo>, shapes: &mut Shapes, nodes: &Nodes) {
        if !pod.shape.is_plausible() {
            return;
        }
        let counted = match self.add(pod, &pod.shape, false, 1, shapes, nodes) {
            Some(group) => Counted::InGroup(group),
            None => {
                self.count_ungrouped(pod, 1);
                Counted::Ungrouped(pod.clone())
            }
        };
        self.pods.insert(pod.key, counted);
    }

    pub fn remove_pod(&mut self, key: Key, shapes: &mut Shapes) {
        match self.pods.remove(&key) {
            Some(Counted::InGroup(group)) => self.remove(&group, 1, shapes),
            Some(Counted::Ungrouped(pod)) => self.count_ungrouped(&pod, -1),
            None => {}
        }
    }

    /// Counts pods of a shape that are headed where `like` is. `None` if there is no group for them.
    pub fn add(
        &mut self,
        like: &PodInfo,
        shape: &Arc<Shape>,
        is_reserved: bool,
        count: i64,
        shapes: &mut Shapes,
        nodes: &Nodes,
    ) -> Option<Group> {
        let is_full = self.groups.len() >= MAX_GROUPS;
        let in_use = shapes.find(shape).filter(|index| shapes.get(*index).is_some_and(|fit| fit.waiting_groups > 0));
        let has_room = || !is_full && shapes.in_use() < MAX_WAITING_SHAPES;
        let group = Group {
            shape: if in_use.is_none() && has_room() { shapes.index_of(shape, nodes) } else { in_use? },
            pool: like.pool.clone(),
            zone: like.chosen_zone().cloned(),
            is_held_to_zone: like.held_to_zone.is_some(),
            is_reserved,
        };
        match self.groups.get_mut(&group) {
            Some(sum) => *sum += count,
            None if is_full => return None,
            None => {
                shapes.get_mut(group.shape)?.waiting_groups += 1;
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
            }
        }
    }

    fn count_ungrouped(&mut self, pod: &PodInfo, sign: i64) {
        let key = (pod.pool.clone(), pod.chosen_zone().cloned());
        add_load(&mut self.ungrouped, key, &pod.shape.requests.nonzero(), sign);
    }
}
