//! Why a pod is left without a node, and the rule to blame.

use std::collections::{BTreeMap, HashMap};

use super::forecast::{Blame, Cause, Diagnosis, Source};
use super::ids::{Id, NodeSet};
use super::room::{Request, Room};
use super::rules::SpreadRule;
use super::scheduler::Scheduler;
use super::world::{QueuedPod, World};

/// Looks at the cluster as a run has left it.
pub struct Inquiry<'w> {
    world: &'w World<'w>,
    scheduler: Scheduler<'w>,
    empty: Room<'w>,
    live: NodeSet,
    /// By request: the nodes that would hold it if empty, and those that do now.
    fitting: HashMap<Id, [NodeSet; 2]>,
    /// By request and set of allowed nodes.
    lacking: HashMap<(Id, Id), Option<String>>,
}

impl<'w> Inquiry<'w> {
    pub fn new(world: &'w World<'w>, scheduler: Scheduler<'w>) -> Self {
        let nodes = &world.compiler.matcher.nodes;
        let live = nodes.set_of(|node| node < nodes.live);
        Self { world, scheduler, empty: Room::empty(nodes), live, fitting: HashMap::new(), lacking: HashMap::new() }
    }

    pub fn diagnose(&mut self, pod: &QueuedPod) -> Diagnosis {
        let (compiler, request) = (&self.world.compiler, &self.world.requests[pod.load.request]);
        let (nodes, plan) = (&compiler.matcher.nodes, &compiler.plans[pod.plan]);
        let allowed = &compiler.sets[plan.allowed];
        let fitting = |room: &Room<'_>| nodes.set_of(|node| node < nodes.live && room.lack(node, request).is_none());
        let known = self.fitting.entry(pod.load.request);
        let [large_enough, with_room] =
            known.or_insert_with(|| [&self.empty, &self.scheduler.room].map(fitting)).clone();
        let lost_nodes = allowed.count_ones(nodes.live..);
        let matching_nodes = allowed.count_ones(..nodes.live);

        let (cause, room, blame) = if matching_nodes == 0 {
            (Cause::NoNodeMatches, None, self.first_to_exclude(pod, &self.live))
        } else if allowed.is_disjoint(&large_enough) {
            (Cause::NodesTooSmall, Some(&self.empty), self.first_to_exclude(pod, &large_enough))
        } else if let Some(node) = (allowed & &with_room).minimum() {
            let spread = self.scheduler.spread_against(self.world, plan, pod.load, node);
            (Cause::HardSpread, None, spread.map(|spread| self.spread(&spread.rule)))
        } else {
            (Cause::NodesFull, Some(&self.scheduler.room), self.first_to_exclude(pod, &with_room))
        };
        let lacking = room.and_then(|room| {
            let known = self.lacking.entry((pod.load.request, plan.allowed));
            known.or_insert_with(|| most_lacking(room, request, allowed.intersection(&self.live))).clone()
        });
        Diagnosis { cause, lacking, matching_nodes, lost_nodes, blame, no_growth: None }
    }

    /// Applies the pod's rules one by one, the author's first, and names the one that excludes the last of `nodes`.
    fn first_to_exclude(&self, pod: &QueuedPod, nodes: &NodeSet) -> Option<Blame> {
        let (compiler, matcher) = (&self.world.compiler, &self.world.compiler.matcher);
        let rules = &compiler.plans[pod.plan].rules;
        let blame = |rule: String, source| Some(Blame { rule, source });
        let mut left = nodes.clone();
        if left.is_disjoint(&self.live) {
            return None;
        }

        let only_term = rules.terms.iter().filter(|terms| terms.len() == 1).flatten().flatten();
        for rule in rules.selector.iter().chain(only_term).map(|rule| &matcher.rules[*rule]) {
            if !narrow(&mut left, &rule.nodes) {
                return blame(rule.text.clone(), Source::Pod);
            }
        }
        if !narrow(&mut left, &rules.affinity(matcher, |_| false)) {
            return blame("each of its required node affinity terms".into(), Source::Pod);
        }

        let taint_filter = &matcher.taint_filters[rules.taint_filter];
        let tolerated_before = &matcher.taint_filters[compiler.plans[pod.relaxed].rules.taint_filter].nodes;
        if left.is_disjoint(&taint_filter.nodes) {
            let was_tolerated = !left.is_disjoint(tolerated_before);
            if was_tolerated {
                left.intersect_with(tolerated_before);
            }
            let taints = matcher.nodes.taints_of[left.intersection(&self.live).next()?];
            let taint = &matcher.nodes.taints[taints][taint_filter.blocked_by[taints]?];
            return blame(taint.to_string(), if was_tolerated { Source::DroppedToleration } else { Source::Taint });
        }
        left.intersect_with(&taint_filter.nodes);

        for (index, (_, rule)) in rules.added.iter().enumerate() {
            let so_far = |id| rules.added.iter().take(index + 1).any(|(_, added)| *added == id);
            if !narrow(&mut left, &rules.affinity(matcher, so_far)) {
                return blame(matcher.rules[*rule].text.clone(), Source::Config);
            }
        }
        let mut hard = rules.spread.iter().filter(|rule| rule.is_hard);
        hard.find(|rule| !narrow(&mut left, &matcher.columns[rule.column].labelled)).map(|rule| self.spread(rule))
    }

    fn spread(&self, rule: &SpreadRule) -> Blame {
        let (key, skew) = (&self.world.compiler.matcher.columns[rule.column].key, rule.max_skew);
        let minimum = if rule.min_domains > 1 { format!(", minDomains {}", rule.min_domains) } else { String::new() };
        Blame {
            rule: format!("spread over {key} (maxSkew {skew}, DoNotSchedule{minimum})"),
            source: if rule.is_added { Source::Config } else { Source::Pod },
        }
    }
}

/// The resource that most of these nodes have too little of.
fn most_lacking(room: &Room<'_>, request: &Request, nodes: impl Iterator<Item = usize>) -> Option<String> {
    let mut lacks = BTreeMap::<&str, usize>::new();
    nodes.filter_map(|node| room.lack(node, request)).for_each(|name| *lacks.entry(name).or_default() += 1);
    lacks.into_iter().max_by_key(|(_, nodes)| *nodes).map(|(name, _)| name.into())
}

/// Intersects, and says whether any node is left.
fn narrow(left: &mut NodeSet, passing: &NodeSet) -> bool {
    left.intersect_with(passing);
    !left.is_clear()
}
