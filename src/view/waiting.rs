//! The pods that wait for the scheduler, and those that new gangs have yet to make, counted in groups that are alike.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use super::nodes::Nodes;
use super::shapes::{MAX_SHAPES, Shapes};
use super::{Key, PodInfo};
use crate::model::resources::{PODS, Resources};

/// Every capacity reads every group.
const MAX_GROUPS: usize = 512;
/// The rest of the shapes' cache is left to reviews.
const MAX_HELD_SHAPES: usize = MAX_SHAPES / 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    /// The index of its shape's entry.
    pub shape: usize,
    pub pool: Option<Arc<str>>,
    pub zone: Option<Arc<str>>,
    pub is_required: bool,
    /// Whether these pods do not exist yet.
    pub is_reserved: bool,
}

type PoolAndZone = (Option<Arc<str>>, Option<Arc<str>>);

#[derive(Default)]
pub struct Waiting {
    pub groups: BTreeMap<Group, i64>,
    /// The requests of the pods past the limits, by pool and chosen zone. Where these fit is not known, so each takes
    /// one place in that zone, or with none in every zone.
    pub ungrouped: HashMap<PoolAndZone, Resources>,
    pods: HashMap<Key, Result<Group, Arc<PodInfo>>>,
}

impl Waiting {
    pub fn add_pod(&mut self, pod: &Arc<PodInfo>, shapes: &mut Shapes, nodes: &Nodes) {
        if !pod.shape.is_plausible() {
            return;
        }
        let group = self.add(pod, false, 1, shapes, nodes);
        if group.is_none() {
            *self.ungrouped.entry((pod.pool.clone(), pod.chosen_zone().cloned())).or_default() += &pod.shape.requests;
        }
        self.pods.insert(pod.key, group.ok_or_else(|| pod.clone()));
    }

    pub fn remove_pod(&mut self, key: Key, shapes: &mut Shapes) {
        match self.pods.remove(&key) {
            Some(Ok(group)) => self.remove(&group, 1, shapes),
            Some(Err(pod)) => {
                let Entry::Occupied(mut sum) = self.ungrouped.entry((pod.pool.clone(), pod.chosen_zone().cloned()))
                else {
                    return;
                };
                *sum.get_mut() -= &pod.shape.requests;
                if sum.get().get(PODS) <= Some(0) {
                    sum.remove();
                }
            }
            None => {}
        }
    }

    /// Counts pods that are like this one, unless there is no group for them.
    pub fn add(
        &mut self,
        like: &PodInfo,
        is_reserved: bool,
        count: i64,
        shapes: &mut Shapes,
        nodes: &Nodes,
    ) -> Option<Group> {
        let is_full = self.groups.len() >= MAX_GROUPS;
        let held =
            shapes.find(&like.shape).filter(|index| shapes.get(*index).is_some_and(|entry| entry.waiting_groups > 0));
        let has_room = || !is_full && shapes.held() < MAX_HELD_SHAPES;
        let group = Group {
            shape: if held.is_none() && has_room() { shapes.index_of(&like.shape, nodes) } else { held? },
            pool: like.pool.clone(),
            zone: like.chosen_zone().cloned(),
            is_required: like.batch.as_ref().is_some_and(|batch| batch.is_required),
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
            shapes.get_mut(group.shape).into_iter().for_each(|entry| entry.waiting_groups -= 1);
        }
    }
}
