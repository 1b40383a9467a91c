//! The pods that wait for the scheduler, and those that new gangs have yet to make, counted in groups that are alike.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::nodes::Nodes;
use super::shapes::{MAX_SHAPES, Shapes};
use super::{Key, PodInfo};

/// Every survey reads every group. A pod that would need a further one takes one place in each zone.
const MAX_GROUPS: usize = MAX_SHAPES / 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    /// The index of its shape's entry.
    pub shape: usize,
    pub pool: Option<Arc<str>>,
    pub zone: Option<Arc<str>>,
    pub is_pinned: bool,
    /// Whether these pods do not exist yet.
    pub is_reserved: bool,
}

#[derive(Default)]
pub struct Waiting {
    pub groups: BTreeMap<Group, i64>,
    pub ungrouped: i64,
    pods: HashMap<Key, Option<Group>>,
}

impl Waiting {
    pub fn add_pod(&mut self, pod: &PodInfo, shapes: &mut Shapes, nodes: &Nodes) {
        let group = self.add(pod, false, 1, shapes, nodes);
        self.ungrouped += i64::from(group.is_none());
        self.pods.insert(pod.key, group);
    }

    pub fn remove_pod(&mut self, key: Key, shapes: &mut Shapes) {
        match self.pods.remove(&key) {
            Some(Some(group)) => self.remove(&group, 1, shapes),
            Some(None) => self.ungrouped -= 1,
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
        let group = Group {
            shape: if is_full { shapes.find(&like.shape)? } else { shapes.index_of(&like.shape, nodes) },
            pool: like.pool.clone(),
            zone: like.chosen_zone().cloned(),
            is_pinned: like.batch.as_ref().is_some_and(|batch| batch.is_pinned),
            is_reserved,
        };
        match self.groups.get_mut(&group) {
            Some(sum) => *sum += count,
            None if is_full => return None,
            None => {
                shapes.get_mut(group.shape)?.holds += 1;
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
            shapes.get_mut(group.shape).into_iter().for_each(|entry| entry.holds -= 1);
        }
    }
}
