//! Room and load worked out from a plain list of objects, by the formulas in `competing.rs`. It keeps no sums.

use std::collections::BTreeMap;

use crate::model::node::Node;
use crate::model::resources::Resources;
use crate::view::{Event, GangSize, Phase, PodInfo, Shape, key};

/// For a pool named `batch` that is not autoscaled, and a pod in the namespace of all the others.
pub struct Oracle<'a> {
    nodes: Vec<&'a Node>,
    pods: Vec<&'a PodInfo>,
    now: i64,
}

/// Pods that have no node: of one shape, pool and zone.
struct Unbound<'a> {
    like: &'a PodInfo,
    count: i64,
    /// How many pods each of their gangs lacks.
    each: i64,
    is_reserved: bool,
}

impl<'a> Oracle<'a> {
    pub fn new(objects: &'a [Event], now: i64) -> Self {
        let mut oracle = Self { nodes: Vec::new(), pods: Vec::new(), now };
        for object in objects {
            match object {
                Event::Node(node) => oracle.nodes.push(node),
                Event::Pod(pod) if pod.phase != Phase::Finished => oracle.pods.push(pod),
                _ => {}
            }
        }
        oracle
    }

    fn is_arriving(&self, node: &Node) -> bool {
        node.taints.iter().any(|taint| &*taint.key == "karpenter.sh/unregistered")
            && node.created.unwrap().as_second() + 900 > self.now
    }

    /// A node that has not come up after `patience` is no room.
    fn is_overdue(&self, node: &Node) -> bool {
        self.is_arriving(node) && node.created.unwrap().as_second() + 300 <= self.now
    }

    /// In every zone, each with how many such pods fit on it now.
    fn offered(&self, shape: &Shape) -> Vec<(&'a Node, i64)> {
        let takes = |node: &&&Node| {
            let mut settled = (**node).clone();
            settled.taints.retain(|taint| !self.is_arriving(node) || &*taint.key != "karpenter.sh/unregistered");
            (node.down_since.is_none() || self.is_arriving(node))
                && shape.rules.matches(&settled)
                && shape.requests.iter().all(|(name, amount)| amount <= node.allocatable.get(name).unwrap_or(0))
        };
        let fit = |node: &Node| {
            let on_node = || self.pods.iter().filter(|pod| pod.node == Some(key([&node.name])));
            let left = |name| {
                let used: i64 = on_node().filter_map(|pod| pod.shape.requests.get(name)).sum();
                (node.allocatable.get(name).unwrap_or(0) - used).max(0)
            };
            shape
                .requests
                .iter()
                .filter(|(_, amount)| *amount > 0)
                .map(|(name, amount)| left(name) / amount)
                .min()
                .unwrap()
        };
        self.nodes.iter().filter(takes).map(|node| (*node, fit(node))).collect()
    }

    fn in_zone(&self, shape: &Shape, zone: &str) -> Vec<(&'a Node, i64)> {
        self.offered(shape).into_iter().filter(|(node, _)| node.zone().unwrap_or_default() == zone).collect()
    }

    pub fn fitting(&self, shape: &Shape, zone: &str) -> i64 {
        self.in_zone(shape, zone).iter().filter(|(node, fit)| *fit > 0 && !self.is_arriving(node)).count() as i64
    }

    fn free(&self, shape: &Shape, zone: &str) -> i64 {
        self.in_zone(shape, zone).iter().map(|(_, fit)| fit).sum()
    }

    fn unbound(&self, own_run: u64) -> Vec<Unbound<'a>> {
        let waiting = self.pods.iter().filter(|pod| pod.phase == Phase::Waiting && pod.created + 300 > self.now);
        let mut all = Vec::from_iter(waiting.map(|like| Unbound { like, count: 1, each: 0, is_reserved: false }));
        let mut gangs = BTreeMap::<u64, Vec<&PodInfo>>::new();
        for pod in &self.pods {
            if let Some(batch) = pod.batch.as_ref().filter(|batch| batch.is_gang || batch.gang_size.is_some()) {
                gangs.entry(batch.run).or_default().push(pod);
            }
        }
        for (_, pods) in gangs.into_iter().filter(|(run, _)| *run != own_run) {
            let like = *pods.iter().min_by_key(|pod| (pod.created, pod.key)).unwrap();
            if let Some(GangSize::Pods(size)) = like.batch.as_ref().unwrap().gang_size
                && like.created + 60 > self.now
                && like.phase != Phase::Gated
            {
                let count = (i64::from(size) - pods.len() as i64).max(0);
                let could_hold = ["", "a", "b", "c", "d"].iter().any(|zone| self.free(&like.shape, zone) >= count);
                all.extend(could_hold.then_some(Unbound { like, count, each: count, is_reserved: true }));
            }
        }

        let mut merged = Vec::<Unbound<'_>>::new();
        let identity = |own: &Unbound<'a>| {
            let is_gangs = own.like.batch.as_ref().is_some_and(|batch| batch.is_gang || batch.gang_size.is_some());
            let state =
                (!own.is_reserved).then_some((own.like.held_to_zone.is_some(), own.like.is_turned_down, is_gangs));
            (&own.like.shape, &own.like.pool, own.like.chosen_zone(), state, own.each)
        };
        for pods in all {
            match merged.iter_mut().find(|other| identity(other) == identity(&pods)) {
                Some(other) => other.count += pods.count,
                None => merged.push(pods),
            }
        }
        merged
    }

    fn gated(&self, zone: &str) -> impl Iterator<Item = &&'a PodInfo> {
        self.pods.iter().filter(move |pod| pod.phase == Phase::Gated && is_sent(pod, zone))
    }

    pub fn room(&self, shape: &Shape, zone: &str, run: u64) -> i64 {
        let in_time = self.in_zone(shape, zone).into_iter().filter(|(node, _)| !self.is_overdue(node));
        let (free, our_nodes) = (in_time.map(|(_, fit)| fit).sum::<i64>(), self.offered(shape));
        let places = |theirs: &Resources| {
            let wanted = shape.requests.iter().filter(|(_, amount)| *amount > 0);
            wanted.map(|(name, amount)| theirs.get(name).unwrap_or(0) as f64 / amount as f64).fold(0.0, f64::max)
        };
        let mut gated = Resources::default();
        self.gated(zone).for_each(|pod| gated += &pod.shape.requests.nonzero());
        let (mut taken, mut doubtful) = (places(&gated), 0.0);
        for Unbound { like, count, is_reserved, .. } in self.unbound(run) {
            let headed = match like.chosen_zone() {
                Some(chosen) if **chosen != *zone && (is_reserved || like.held_to_zone.is_some()) => 0,
                Some(chosen) if **chosen != *zone => (count - self.free(&like.shape, chosen)).max(0),
                _ => count,
            };
            let their_free = self.free(&like.shape, zone);
            let shares = self.offered(&like.shape).iter().any(|theirs| our_nodes.iter().any(|ours| ours.0 == theirs.0));
            if shares && their_free > 0 {
                let (landing, each) =
                    (headed.min(their_free), places(&like.shape.requests).min(free as f64 / their_free as f64));
                let on_new_nodes =
                    self.in_zone(&like.shape, zone).into_iter().filter(|(node, _)| self.is_arriving(node));
                let sure = if like.is_turned_down && !is_reserved {
                    landing.min(on_new_nodes.map(|(_, fit)| fit).sum())
                } else {
                    landing
                };
                taken += sure as f64 * each;
                doubtful += (landing - sure) as f64 * each;
            }
        }
        taken += f64::min(doubtful, (free / 4) as f64);
        (free - (taken - 1e-9).ceil() as i64).max(0)
    }

    /// In thousandths of a core.
    pub fn load(&self, zone: &str, run: u64) -> i64 {
        let cpu = |pod: &PodInfo| pod.shape.requests.get("cpu").unwrap_or(100);
        let is_here = |pod: &PodInfo| {
            self.nodes.iter().any(|node| pod.node == Some(key([&node.name])) && node.zone() == Some(zone))
        };
        let bound = self.pods.iter().filter(|pod| pod.pool.as_deref() == Some("batch") && is_here(pod));
        let unbound = self.unbound(run).into_iter().filter(|pods| is_sent(pods.like, zone)).map(|pods| {
            let most = match pods.is_reserved {
                true => self.free(&pods.like.shape, zone),
                false if self.in_zone(&pods.like.shape, zone).is_empty() => 0,
                false => i64::MAX,
            };
            pods.count.min(most) * cpu(pods.like)
        });
        bound.chain(self.gated(zone)).map(|pod| cpu(pod)).chain(unbound).sum()
    }
}

fn is_sent(pod: &PodInfo, zone: &str) -> bool {
    pod.pool.as_deref() == Some("batch") && pod.chosen_zone().is_some_and(|chosen| **chosen == *zone)
}
