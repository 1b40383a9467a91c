//! The cluster view: events go in, and each zone's nodes, room, load and growth come out.
//!
//! A source turns objects into [`Event`]s, a pod through `placement::observe`, and gives them to [`View::apply`].
//! The decision asks for a [`Capacity`], and what it then admits is given to [`View::assume`] until the watch shows it.
//! Sums are kept as objects come and go, so no answer takes a scan of the pods. The time is always an argument.
//!
//! Its maps use foldhash, since a new shape takes two look-ups for each node, and a judgement several for each pod.

mod arrivals;
mod autoscalers;
mod capacity;
mod census;
mod competing;
mod counts;
mod event;
mod fencing;
mod gang_size;
mod growth;
mod key;
mod leases;
mod ledger;
mod names;
mod news;
mod node_info;
mod node_pools;
mod nodes;
mod obstacle;
mod pin;
mod pod;
mod pod_events;
mod pods;
mod query;
mod runs;
mod shape;
mod shape_fits;
#[cfg(test)]
mod tests;
mod volumes;
mod waiting;
mod zone_table;

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use self::arrivals::Machines;
use self::autoscalers::Autoscalers;
pub use self::capacity::{Capacity, RECENT_CHOICES, ZoneCapacity};
pub use self::census::Census;
use self::counts::Counts;
pub use self::event::{Blindness, Event, Kind};
pub use self::fencing::Fencing;
use self::fencing::Quotas;
pub use self::gang_size::GangSize;
pub use self::growth::{Growth, NoGrowth};
pub use self::key::{Key, key};
pub use self::leases::{HomeLease, Leases, MAX_HOMES};
pub use self::ledger::{Cause, Clock, FENCE_LIFETIME_SECONDS, Fence, Host, Ledger, Lift, Likeness, Wait, ZoneClass};
use self::names::Names;
pub use self::news::{Launch, News};
pub use self::node_info::{NodeInfo, NodeState};
use self::node_pools::NodePools;
use self::nodes::Nodes;
pub use self::obstacle::Obstacle;
pub use self::pin::{Cohort, Pin, SLOT_SECONDS, slot_of};
pub use self::pod::{Batch, HeldToZone, Missed, Phase, PodInfo, Profile, Repels, address_key};
use self::pods::Pods;
pub use self::query::CapacityQuery;
pub use self::runs::Progress;
use self::runs::Runs;
pub use self::shape::{EFA, Shape, Unmodelled};
use self::shape_fits::Shapes;
use self::volumes::Volumes;
use self::waiting::Waiting;
use crate::model::autoscaler::AutoscalerStatus;
use crate::model::resources::Resources;

#[derive(Default)]
pub struct View {
    nodes: Nodes,
    machines: Machines,
    node_pools: NodePools,
    pods: Pods,
    /// A cache. Asking about a new shape fills it, and changes no answer.
    shapes: RefCell<Shapes>,
    waiting: Waiting,
    /// The load of gated pods, under [`PodInfo::gated_under`].
    gated: HashMap<Key, Resources>,
    /// The stored pods that are pinned to a zone or require it, and wait for the scheduler.
    held_to_zones: HashMap<Key, Arc<PodInfo>>,
    /// How many seconds each pinned pod waited that was bound since this was last emptied.
    pub pin_waits: Vec<i64>,
    runs: Runs,
    ledger: Arc<Ledger>,
    news: VecDeque<(i64, News)>,
    autoscalers: Autoscalers,
    pub fencing: Fencing,
    quotas: Quotas,
    /// The namespaces whose pods a bound pod's anti-affinity may keep out of a zone. The empty name stands for all.
    repelling: Counts,
    /// Those of tenants' pods.
    addresses: Counts,
    /// Zones that are never chosen for a pod that has another.
    pub sick_zones: Vec<Arc<str>>,
    pub volumes: Volumes,
    pub leases: Leases,
    names: Names,
    /// Pods that this replica admitted and the watch has not shown, under the id of their admission.
    assumed: HashSet<Key>,
    /// The zones that `balance` and new homes last took, by pool.
    choices: HashMap<Arc<str>, VecDeque<Arc<str>>>,
    deadlines: BTreeSet<(i64, Deadline)>,
    /// Each node that is arriving or new, after the time at which that ends.
    new_nodes: BTreeSet<(i64, Key)>,
    /// Each node that has yet to come up, after the time at which it was created.
    starting_nodes: BTreeSet<(i64, Key)>,
    /// In seconds. It never goes back.
    now: i64,
    blindness: HashMap<Kind, Blindness>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Deadline {
    Waiting(Key),
    Reservation(u64),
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

    /// Why some decisions cannot rest on the view. Leases have no say, since they can be read one by one.
    pub fn blindness(&self) -> Option<Blindness> {
        self.blindness_to_nodes_or_pods().max(self.blindness_to(Kind::VolumeClaim)).max(self.blindness_to(Kind::Volume))
    }

    /// Why no decision can, not even one on a pod that has no volume.
    pub fn blindness_to_nodes_or_pods(&self) -> Option<Blindness> {
        self.blindness_to(Kind::Node).max(self.blindness_to(Kind::Pod))
    }

    pub fn apply(&mut self, event: Event, now: Timestamp) {
        self.advance(now);
        let (kind, key) = event.subject();
        match event {
            Event::Node(node) => self.set_node(key, Some(node)),
            Event::Pod(pod) => self.see_pod(pod),
            Event::VolumeClaim(claim) => self.volumes.set_claim(key, &claim),
            Event::Volume(volume) => self.volumes.set_volume(key, volume),
            Event::StorageClass(class) => drop(self.volumes.classes.insert(key, class)),
            Event::Quota(quota) => self.quotas.set(key, Some(&quota)),
            Event::Refusal(refusal) => self.set_refusal(key, refusal),
            Event::ClusterAutoscalerStatus(status) => self.autoscalers.status = Some(status),
            Event::Lease(lease) => self.set_lease(key, Some(lease)),
            Event::NodeClaim(claim) => self.set_node_claim(key, Some(*claim)),
            Event::NodeClass(_, class) => self.node_pools.set_class(kind, key, Some(class)),
            Event::NodePool(pool) => self.set_node_pool(key, Some(*pool)),
            Event::Gone(..) => self.remove(kind, key),
        }
    }

    fn remove(&mut self, kind: Kind, key: Key) {
        match kind {
            Kind::Node => self.set_node(key, None),
            Kind::Pod => self.forget_pod(key),
            Kind::VolumeClaim => drop(self.volumes.claims.remove(&key)),
            Kind::Volume => drop(self.volumes.volumes.remove(&key)),
            Kind::StorageClass => drop(self.volumes.classes.remove(&key)),
            Kind::Quota => self.quotas.set(key, None),
            Kind::KarpenterEvent | Kind::ClusterAutoscalerEvent => drop(self.autoscalers.refusals.remove(&key)),
            Kind::ClusterAutoscalerStatus => self.autoscalers.status = None,
            Kind::Lease => self.set_lease(key, None),
            Kind::NodeClaim => self.set_node_claim(key, None),
            Kind::Ec2NodeClass | Kind::AutoModeNodeClass => self.node_pools.set_class(kind, key, None),
            Kind::NodePool => self.set_node_pool(key, None),
        }
    }

    /// The objects of a kind that it has. Those that a new listing lacks are gone.
    pub fn keys(&self, kind: Kind) -> Vec<Key> {
        match kind {
            Kind::Node => self.nodes.registered().map(|(_, info)| info.key).collect(),
            Kind::Pod => self.pods.iter().map(|pod| pod.key).filter(|key| !self.assumed.contains(key)).collect(),
            Kind::VolumeClaim => self.volumes.claims.keys().copied().collect(),
            Kind::Volume => self.volumes.volumes.keys().copied().collect(),
            Kind::Lease => self.leases.by_run.keys().copied().collect(),
            Kind::StorageClass => self.volumes.classes.keys().copied().collect(),
            Kind::Quota => self.quotas.namespace_of.keys().copied().collect(),
            Kind::KarpenterEvent | Kind::ClusterAutoscalerEvent => {
                let own = self.autoscalers.refusals.iter().filter(|(_, own)| Kind::of_refusals(own.by) == kind);
                own.map(|(key, _)| *key).collect()
            }
            Kind::ClusterAutoscalerStatus => {
                self.autoscalers.status.iter().map(|_| key([AutoscalerStatus::NAME])).collect()
            }
            Kind::NodeClaim => self.machines.claims.keys().chain(self.machines.wanted.keys()).copied().collect(),
            Kind::NodePool | Kind::Ec2NodeClass | Kind::AutoModeNodeClass => self.node_pools.keys(kind),
        }
    }

    pub fn count(&self, kind: Kind) -> usize {
        match kind {
            Kind::Node => self.nodes.registered().count(),
            Kind::Pod => self.pods.len() - self.assumed.len(),
            Kind::VolumeClaim => self.volumes.claims.len(),
            Kind::Volume => self.volumes.volumes.len(),
            Kind::Lease => self.leases.by_run.len(),
            _ => self.keys(kind).len(),
        }
    }

    /// The zone that the namespace's pod with this uid is in, or was sent to.
    pub fn zone_of_pod(&self, namespace: &str, uid: &str) -> Option<&Arc<str>> {
        self.place_of(self.pods.get(key([uid])).filter(|pod| *pod.namespace == *namespace)?)
    }

    fn place_of<'v>(&'v self, pod: &'v PodInfo) -> Option<&'v Arc<str>> {
        pod.node.map_or(pod.chosen_zone(), |node| self.nodes.zone_of(node))
    }

    /// Whether it is the address of a pod that has not ended, outside `kube-system` and the host's network.
    pub fn is_a_tenants(&self, address: IpAddr) -> bool {
        self.addresses.contains(address_key(address))
    }

    pub fn ledger(&self) -> &Arc<Ledger> {
        &self.ledger
    }

    /// Whether a node, a NodePool or a node class has the zone.
    pub fn knows_zone(&self, zone: &str) -> bool {
        self.nodes.zones.find(zone).is_some() || self.node_pools.names_zone(zone)
    }

    pub fn has_node_pools(&self) -> bool {
        !self.node_pools.is_empty()
    }

    /// The zones that have a node.
    pub fn zones(&self) -> impl Iterator<Item = &Arc<str>> {
        self.nodes.zones.iter().map(|(_, zone)| &zone.name)
    }

    /// Whether a question about the shape needs no scan of the nodes.
    pub fn knows_shape(&self, shape: &Shape) -> bool {
        self.shapes.borrow().find(shape).is_some()
    }

    /// Every Node object, with the number of its pods.
    pub fn nodes(&self) -> impl Iterator<Item = (&Arc<NodeInfo>, i64)> {
        self.nodes.registered().map(|(entry, info)| (info, entry.pods))
    }

    /// The pods that wait for the scheduler, and are pinned to a zone or require it.
    pub fn pods_held_to_zones(&self) -> impl Iterator<Item = &Arc<PodInfo>> {
        self.held_to_zones.values()
    }

    /// Ends whatever counts only for a time, and has had it.
    pub fn advance(&mut self, now: Timestamp) {
        if now.as_second() > self.now {
            self.now = now.as_second();
            self.runs.forget_old_drains(self.now);
        }
        while let Some(&(at, deadline)) = self.deadlines.first().filter(|(at, _)| *at <= self.now) {
            self.deadlines.remove(&(at, deadline));
            match deadline {
                Deadline::Waiting(key) => self.stop_counting(key),
                Deadline::Reservation(run) => self.reserve(run),
            }
        }
        self.expire_new_nodes();
    }
}
