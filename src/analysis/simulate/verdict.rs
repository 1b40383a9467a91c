//! Which of the pods that are left without a node count against the change.

use std::collections::{BTreeMap, HashMap};

use super::autoscaler::Refusal;
use super::blame::Inquiry;
use super::forecast::{Cause, Diagnosis, Unplaced, Verdict};
use super::ids::Id;
use super::runs::{Placement, Runs};
use super::scheduler::Scheduler;
use super::world::{QueuedPod, World};

/// `scheduler` is as it was left by the run that made `placement`.
pub fn unplaced<'w>(
    runs: &Runs<'w>,
    scheduler: Scheduler<'w>,
    placement: &Placement,
    refusals: &HashMap<Id, Refusal>,
) -> Vec<Unplaced> {
    let world = runs.world;
    let left =
        || world.queue.iter().enumerate().filter(|(index, pod)| placement[*index].is_none() && pod.new_node.is_none());
    if left().next().is_none() {
        return Vec::new();
    }
    let (short, relieved) = (runs.pools_that_fall_short(), runs.relieved(placement));
    // Placed afresh, a pool that falls short can take the room of another, whose pods then bear the shortage.
    let has_shifted = short.iter().any(|pool| !left().any(|(_, pod)| pod.pool == *pool));

    let (mut inquiry, mut diagnoses) = (Inquiry::new(world, scheduler), HashMap::new());
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for (index, pod) in left() {
        let alike = (pod.plan, pod.relaxed, pod.load.request);
        let diagnosis = diagnoses.entry(alike).or_insert_with(|| inquiry.diagnose(pod));
        let refusal = pod.needs.and_then(|needs| refusals.get(&needs));
        let verdict = match pod.current_node {
            Some(_) if has_shifted || short.contains(&pod.pool) => Verdict::Stranded,
            Some(_) => Verdict::LeftOver,
            None if relieved[index].is_some() || refusal.is_some_and(|own| own.is_by_change) => Verdict::Stranded,
            // A pod that waits for room today would wait for good.
            None if diagnosis.cause == Cause::NoNodeMatches && matches_by_itself(world, pod) => Verdict::Stranded,
            None => Verdict::PendingAnyway,
        };
        let diagnosis = Diagnosis { no_growth: refusal.and_then(|own| own.why.clone()), ..diagnosis.clone() };
        groups.entry((verdict, world.pools[pod.pool].as_str(), diagnosis)).or_default().push(pod.name.clone());
    }
    groups
        .into_iter()
        .map(|((verdict, pool, diagnosis), pods)| Unplaced { pool: pool.into(), verdict, diagnosis, pods })
        .collect()
}

fn matches_by_itself(world: &World<'_>, pod: &QueuedPod) -> bool {
    let compiler = &world.compiler;
    !compiler.sets[compiler.plans[pod.relaxed].allowed].is_clear()
}
