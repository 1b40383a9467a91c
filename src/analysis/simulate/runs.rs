//! The run that the forecast shows, and the two that decide which of its Pending pods count against the change.

use std::collections::HashSet;

use super::ids::Id;
use super::scheduler::Scheduler;
use super::world::{QueuedPod, World};

/// For each queued pod, its node.
pub type Placement = Vec<Option<usize>>;

pub struct Runs<'w> {
    pub world: &'w World<'w>,
    /// `percentageOfNodesToScore`.
    pub percentage: u8,
}

impl<'w> Runs<'w> {
    /// Goes on until every pod that can has a node under the proposed config.
    pub fn complete(&self, scheduler: &mut Scheduler<'_>, placement: &mut Placement) {
        self.place_each(placement, |pod| scheduler.place(self.world, pod.plan, pod.load));
    }

    /// The pools with a running pod that has no node even if those that may stay do stay.
    ///
    /// Placing a full cluster afresh can leave a few pods over under any config. The snapshot shows that they fit.
    pub fn pools_that_fall_short(&self) -> HashSet<Id> {
        let (mut scheduler, mut placement) = self.start(self.world.compiler.matcher.nodes.live);
        self.place_each(&mut placement, |pod| {
            pod.current_node.filter(|node| scheduler.place_on(self.world, pod.plan, pod.load, *node))
        });
        self.place_each(&mut placement, |pod| {
            pod.current_node.and_then(|_| scheduler.place(self.world, pod.plan, pod.load))
        });
        let is_short = |pod: &QueuedPod| pod.current_node.is_some() && pod.new_node.is_none();
        let short = self.world.queue.iter().zip(placement).filter(|(pod, node)| node.is_none() && is_short(pod));
        short.map(|(pod, _)| pod.pool).collect()
    }

    /// Goes on from `placement` with the lost nodes back, and the config's rules lifted from the pods that are left.
    pub fn relieved(&self, placement: &Placement) -> Placement {
        let (mut scheduler, _) = self.start(self.world.compiler.matcher.nodes.len());
        for (pod, node) in self.world.queue.iter().zip(placement) {
            node.iter().for_each(|node| scheduler.bind(self.world, pod.load, *node));
        }
        let mut placement = placement.clone();
        self.place_each(&mut placement, |pod| scheduler.place(self.world, pod.relaxed, pod.load));
        placement
    }

    fn start(&self, reach: usize) -> (Scheduler<'w>, Placement) {
        (Scheduler::new(self.world, reach, self.percentage), vec![None; self.world.queue.len()])
    }

    /// Tries each pod that has no node. One with hard spread is tried again, since other pods can make way for it.
    fn place_each(&self, placement: &mut Placement, mut place: impl FnMut(&QueuedPod) -> Option<usize>) {
        let (queue, plans) = (&self.world.queue, &self.world.compiler.plans);
        let needs_node = |pod: &Id| placement[*pod].is_none() && queue[*pod].new_node.is_none();
        let mut waiting: Vec<Id> = (0..queue.len()).filter(needs_node).collect();
        let mut has_placed = true;
        while std::mem::take(&mut has_placed) {
            waiting.retain(|pod| {
                placement[*pod] = place(&queue[*pod]);
                has_placed |= placement[*pod].is_some();
                placement[*pod].is_none() && !plans[queue[*pod].plan].hard.is_empty()
            });
        }
    }
}
