//! The cluster view: events go in, and each zone's offer, room and load come out.
//!
//! A source turns objects into [`Event`]s, a pod through `placement::observe`, and gives them to [`View::apply`].
//! The decision asks for a [`Capacity`], and what it then admits is given to [`View::assume`] until the watch shows it.
//! Sums are kept as objects come and go, so no answer takes a scan of the pods. The time is always an argument.
//!
//! Its maps use foldhash, since a new shape takes two look-ups for each node, and a judgement several for each pod.

mod capacity;
mod census;
mod event;
mod key;
mod leases;
mod names;
mod nodes;
mod pod;
mod pods;
mod runs;
mod shapes;
#[cfg(test)]
mod tests;
mod volumes;
mod waiting;

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

pub use self::capacity::{Capacity, CapacityQuery, RECENT_CHOICES, ZoneCapacity};
pub use self::census::Census;
pub use self::event::{Blindness, Event, Kind};
pub use self::key::{Key, key};
pub use self::leases::{HomeLease, Leases, MAX_HOMES};
use self::names::Names;
pub use self::nodes::NodeState;
use self::nodes::{NodeInfo, Nodes};
pub use self::pod::{Batch, Missed, Phase, PodInfo, Shape};
use self::pods::Pods;
use self::runs::Run;
use self::shapes::Shapes;
use self::volumes::Volumes;
use self::waiting::Waiting;
use crate::model::node::Node;

/// How long an unbound pod counts. After that, it is waiting for something other than the scheduler or a new node.
const WAITING_SECONDS: i64 = 300;
/// How long an admitted pod counts without the watch showing it. Another webhook, or a quota, may have refused it.
const ASSUMED_SECONDS: i64 = 5;

#[derive(Default)]
pub struct View {
    nodes: Nodes,
    pods: Pods,
    /// A cache. Asking about a new shape fills it, and changes no answer.
    shapes: RefCell<Shapes>,
    waiting: Waiting,
    runs: HashMap<u64, Run>,
    pub volumes: Volumes,
    pub leases: Leases,
    names: Names,
    /// Pods that this replica admitted, under the id of their admission.
    assumed: HashSet<Key>,
    /// Assumed pods that have expired since the watch last showed a new one. It may lag, or have died without a word.
    expired_assumed: usize,
    /// The zones that `balance` and new homes last took, by pool.
    choices: HashMap<Arc<str>, VecDeque<Arc<str>>>,
    deadlines: BTreeSet<(i64, Deadline)>,
    /// In seconds. It never goes back.
    now: i64,
    blindness: HashMap<Kind, Blindness>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Deadline {
    Waiting(Key),
    Reservation(u64),
    Arrival(Key),
}

/// A pod that was just admitted.
#[derive(Clone, Debug)]
pub struct Assumption {
    pub pod: PodInfo,
    /// The pool among whose recent choices its zone counts, if that was chosen by load.
    pub chosen_for: Option<Arc<str>>,
}

impl View {
    /// An empty view that is blind until each kind has been listed. The default one is synced, for a caller that fills it.
    pub fn unsynced() -> Self {
        Self { blindness: Kind::ALL.iter().map(|kind| (*kind, Blindness::NotSynced)).collect(), ..Self::default() }
    }

    /// `None` says that the view has caught up with the kind.
    pub fn set_blindness(&mut self, kind: Kind, why: Option<Blindness>) {
        match why {
            Some(why) => self.blindness.insert(kind, why),
            None => self.blindness.remove(&kind),
        };
    }

    pub fn blindness_to(&self, kind: Kind) -> Option<Blindness> {
        self.blindness.get(&kind).copied()
    }

    /// Why no decision may rest on the view. Leases have no say: they can be read one by one.
    pub fn blindness(&self) -> Option<Blindness> {
        self.blindness.iter().filter(|(kind, _)| **kind != Kind::Lease).map(|(_, why)| *why).max()
    }

    pub fn apply(&mut self, event: Event, now: Timestamp) {
        self.advance(now);
        match event {
            Event::Node(node) => self.set_node(key([&node.name]), Some(node)),
            Event::Gone(Kind::Node, key) => self.set_node(key, None),
            Event::Pod(pod) => {
                let admission = pod.batch.as_ref().and_then(|batch| batch.admission);
                let was_assumed =
                    admission.filter(|id| self.assumed.contains(id)).and_then(|id| self.remove_pod(id)).is_some();
                if was_assumed || pod.created + ASSUMED_SECONDS > self.now {
                    self.expired_assumed = 0;
                }
                self.set_pod(pod, false);
            }
            Event::Gone(Kind::Pod, key) => {
                if let Some(pod) = self.remove_pod(key) {
                    self.pods.remember(pod, self.now);
                }
            }
            Event::VolumeClaim(claim) => self.volumes.set_claim(&claim),
            Event::Volume(volume) => self.volumes.set_volume(volume),
            Event::Gone(Kind::VolumeClaim, key) => drop(self.volumes.claims.remove(&key)),
            Event::Gone(Kind::Volume, key) => drop(self.volumes.volumes.remove(&key)),
            Event::Lease(lease) => drop(self.leases.by_run.insert(lease.run, lease)),
            Event::Gone(Kind::Lease, run) => drop(self.leases.by_run.remove(&run)),
        }
    }

    /// Counts an admitted pod as waiting. The same admission counts once, however often it is assumed.
    pub fn assume(&mut self, Assumption { pod, chosen_for }: Assumption, now: Timestamp) {
        self.advance(now);
        if let Some((pool, zone)) = chosen_for.zip(pod.chosen_zone()).filter(|_| !self.assumed.contains(&pod.key)) {
            let choices = self.choices.entry(pool).or_default();
            choices.push_front(zone.clone());
            choices.truncate(RECENT_CHOICES);
        }
        // A forged id must not take the place of a real pod.
        if self.assumed.contains(&pod.key) || self.pods.get(pod.key).is_none() {
            self.set_pod(pod, true);
        }
    }

    /// The objects of a kind that it holds. Those that a new listing lacks are gone.
    pub fn keys(&self, kind: Kind) -> Vec<Key> {
        match kind {
            Kind::Node => self.nodes.iter().map(|(_, _, node)| node.key).collect(),
            Kind::Pod => self.pods.keys().filter(|key| !self.assumed.contains(key)).collect(),
            Kind::VolumeClaim => self.volumes.claims.keys().copied().collect(),
            Kind::Volume => self.volumes.volumes.keys().copied().collect(),
            Kind::Lease => self.leases.by_run.keys().copied().collect(),
        }
    }

    pub fn count(&self, kind: Kind) -> usize {
        match kind {
            Kind::Node => self.nodes.iter().count(),
            Kind::Pod => self.pods.len() - self.assumed.len(),
            Kind::VolumeClaim => self.volumes.claims.len(),
            Kind::Volume => self.volumes.volumes.len(),
            Kind::Lease => self.leases.by_run.len(),
        }
    }

    /// The zone of the bound pod with this uid.
    pub fn zone_of_pod(&self, uid: &str) -> Option<&Arc<str>> {
        self.nodes.zone_of(self.pods.get(key([uid]))?.node?)
    }

    /// Ends whatever counts only for a time, and has had it.
    pub fn advance(&mut self, now: Timestamp) {
        self.now = self.now.max(now.as_second());
        while let Some(&(at, deadline)) = self.deadlines.first().filter(|(at, _)| *at <= self.now) {
            self.deadlines.remove(&(at, deadline));
            match deadline {
                Deadline::Waiting(key) if self.assumed.contains(&key) => {
                    self.expired_assumed += 1;
                    self.remove_pod(key);
                }
                Deadline::Waiting(key) => self.waiting.remove_pod(key, self.shapes.get_mut()),
                Deadline::Reservation(run) => self.reserve(run),
                Deadline::Arrival(key) => self.set_node(key, self.nodes.get(key).map(NodeInfo::as_received)),
            }
        }
    }

    fn set_node(&mut self, key: Key, node: Option<Node>) {
        let node = node.map(|node| NodeInfo::new(key, node, self.now, &mut self.names));
        if self.nodes.get(key) == node.as_ref() {
            return;
        }
        self.deadlines.extend(node.as_ref().and_then(|node| node.arrives_by).map(|at| (at, Deadline::Arrival(key))));
        let index = self.nodes.index_of(key);
        self.shapes.get_mut().count_node(&self.nodes, index, -1);
        self.nodes.set(index, node);
        self.shapes.get_mut().count_node(&self.nodes, index, 1);
        self.nodes.release(key);
    }

    fn set_pod(&mut self, mut pod: PodInfo, is_assumed: bool) {
        let held = self.pods.get(pod.key).filter(|_| !is_assumed);
        // A queue can hold a pod for hours, and nothing in the pod says when it was let go. So this is the one thing
        // that a view knows only by having seen it happen, and a fresh list does not.
        match held.filter(|_| pod.phase == Phase::Waiting).map(|held| (held.phase, held.bound)) {
            Some((Phase::Held, _)) => pod.bound = self.now,
            Some((Phase::Waiting, since)) => pod.bound = since,
            _ => {}
        }
        if held.is_some_and(|held| **held == pod) {
            return;
        }
        // Once a pod is being deleted or has failed, it no longer says whether it ever had a sandbox.
        let is_ending = matches!(pod.phase, Phase::Starting { has_sandbox: None } | Phase::Finished);
        if let Some(before) = self.remove_pod(pod.key).filter(|_| is_ending) {
            self.pods.remember(before, self.now);
        }
        self.names.share_with(&mut pod);
        let pod = Arc::new(pod);
        if pod.phase == Phase::Finished {
            return;
        }
        if is_assumed {
            self.assumed.insert(pod.key);
        }
        self.bind(&pod, 1);
        let deadline = self.waits_until(&pod);
        if pod.phase == Phase::Waiting && deadline > self.now || is_assumed {
            self.deadlines.insert((deadline, Deadline::Waiting(pod.key)));
        }
        if pod.phase == Phase::Waiting && deadline > self.now {
            self.waiting.add_pod(&pod, self.shapes.get_mut(), &self.nodes);
        }
        self.pods.insert(pod.clone());
        self.join_run(&pod);
    }

    fn remove_pod(&mut self, key: Key) -> Option<Arc<PodInfo>> {
        let pod = self.pods.remove(key)?;
        self.deadlines.remove(&(self.waits_until(&pod), Deadline::Waiting(key)));
        self.assumed.remove(&key);
        self.waiting.remove_pod(key, self.shapes.get_mut());
        self.bind(&pod, -1);
        self.leave_run(&pod);
        Some(pod)
    }

    fn waits_until(&self, pod: &PodInfo) -> i64 {
        pod.created.max(pod.bound) + if self.assumed.contains(&pod.key) { ASSUMED_SECONDS } else { WAITING_SECONDS }
    }

    /// Adds a pod's requests to its node's, or with a sign of -1 takes them away.
    fn bind(&mut self, pod: &PodInfo, sign: i64) {
        let Some(node) = pod.node else { return };
        let index = self.nodes.index_of(node);
        self.shapes.get_mut().count_room(&self.nodes, index, -1);
        self.nodes.charge(index, pod, sign);
        self.shapes.get_mut().count_room(&self.nodes, index, 1);
        self.nodes.release(node);
    }
}
