//! Where audited pods would be under `enforce`.
//!
//! They are taken off their nodes, and admitted again in the order of their creation, by the webhook's own decision.
//! Each then takes the first node with room in its zone. Rules between pods, and volumes, are not modelled.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bounded_static::ToBoundedStatic;
use jiff::Timestamp;
use xxhash_rust::xxh64::xxh64;

use super::super::facts::{Facts, Install};
use super::{Figures, Summary, requested};
use crate::admission::Turns;
use crate::analysis::inventory::Inventory;
use crate::analysis::replay::{Replay, as_written};
use crate::config::{Config, Mode, Strategy};
use crate::model::node::Node;
use crate::model::node_rules::NodeRules;
use crate::model::pod::OwnedPod;
use crate::model::resources::Resources;
use crate::placement::{Context, LeaseRequest, decide, observe};
use crate::view::{Event, HomeLease, Shape, View};

/// With their places in the inventory.
type Nodes<'a> = Vec<(usize, &'a Node)>;

pub(super) fn nodes_that_take_pods<'i>(inventory: &'i Inventory, facts: &Facts<'_>) -> Nodes<'i> {
    let usable = facts.view.iter().flat_map(|view| view.nodes()).filter(|(info, _)| info.takes_pods());
    let names: HashSet<&str> = usable.map(|(info, _)| info.node.name.as_str()).collect();
    inventory.nodes.iter().enumerate().filter(|(_, node)| names.contains(node.name.as_str())).collect()
}

/// It needs every node and pod. It takes the config, since it turns every `audit` in it into `enforce`.
pub fn add_enforced(
    summary: &mut Summary,
    mut config: Config,
    inventory: &Inventory,
    install: Install,
    now: Timestamp,
) {
    let pools = summary.pools.iter().filter(|pool| pool.members.nodes.is_some());
    let audited: HashSet<usize> =
        pools.flat_map(|pool| &pool.members.pods).filter(|pod| pod.is_audited).map(|pod| pod.index).collect();
    if audited.is_empty() {
        return;
    }
    let snapshot = &mut config.snapshot;
    for pool in snapshot.pools.values_mut().flatten().chain([&mut snapshot.defaults]) {
        if pool.mode == Mode::Audit {
            pool.mode = Mode::Enforce;
        }
    }

    let (unseen, view) = (BTreeSet::new(), inventory.view_of(&config, |index, _| !audited.contains(&index), now));
    let facts = Facts { config: &config, view: None, install, ledger: None, unseen: &unseen, now };
    let mut model = Model {
        nodes: nodes_that_take_pods(inventory, &Facts { view: Some(&view), ..facts }),
        requested: requested(inventory, |index| !audited.contains(&index)),
        open: HashMap::new(),
        counts: HashMap::new(),
        turns: &Turns::default(),
        view,
        facts,
    };
    let mut order = Vec::from_iter(audited);
    order.sort_by_cached_key(|index| (inventory.pods.get(*index).metadata.creation_timestamp.0, *index));
    let landings: HashMap<_, _> = order.into_iter().map(|at| (at, model.admit(at, &inventory.pods.get(at)))).collect();

    for pool in summary.pools.iter_mut().filter(|pool| pool.members.pods.iter().any(|pod| pod.is_audited)) {
        for pod in &mut pool.members.pods {
            pod.wait_seconds = None;
            if let Some(landing) = landings.get(&pod.index) {
                pod.zone = landing.as_ref().map(|landing| landing.zone.clone());
                pod.is_pending = landing.is_none();
                pod.needs_new_node = landing.as_ref().is_some_and(|landing| landing.node.is_none());
            }
        }
        pool.enforced = Some(Figures::of(&pool.members, inventory, &model.requested, summary.cross_zone_price));
    }
}

struct Landing<'a> {
    zone: String,
    /// `None` for one that an autoscaler would add.
    node: Option<(usize, &'a Node)>,
}

struct Model<'a> {
    facts: Facts<'a>,
    view: View,
    turns: &'a Turns,
    nodes: Nodes<'a>,
    requested: Vec<Resources>,
    /// For each shape and zone, the nodes that have not been found full. Nodes only fill up, so none comes back.
    open: HashMap<Shape, BTreeMap<&'a str, Nodes<'a>>>,
    /// The pods that each pool has been given in each zone.
    counts: HashMap<(String, String), u64>,
}

impl<'a> Model<'a> {
    /// `None` for a pod that would stay Pending.
    fn admit(&mut self, index: usize, stored: &OwnedPod) -> Option<Landing<'a>> {
        let (Facts { config, install, now, .. }, namespace) = (self.facts, stored.namespace());
        let (written, turns) = (as_written(stored), self.turns);
        let turn = |pool: &str| turns.next(&config.snapshot, pool, false);
        let context =
            Context { turn: &turn, admission: xxh64(&index.to_le_bytes(), 1), ..self.facts.context(namespace) };
        let decision = decide(&config.snapshot, install.has_view.then_some(&self.view), &written, context);
        let replay = Replay { config, pod: &written, namespace, decision };
        let mut patched = replay.patched();

        let landing = self.land(&replay, &patched, stored.node());
        if let Some(LeaseRequest { run, home: Some(home), .. }) = replay.decision.lease() {
            let lease = HomeLease::with_home(self.view.leases.get(*run), *run, namespace, home.clone());
            self.view.apply(Event::Lease(lease), now);
        }
        if let Some(Landing { zone, node }) = &landing {
            *self.counts.entry((replay.pool().name.into(), zone.clone())).or_default() += 1;
            if let Some((at, node)) = node {
                patched.spec.node_name = node.name.clone().into();
                if let Some(sum) = self.requested.get_mut(*at) {
                    *sum += &patched.requests();
                }
            }
        }
        patched.metadata.creation_timestamp.0 = Some(now);
        self.view.apply(Event::Pod(observe(&config.snapshot, patched, config.namespace(namespace), now)), now);
        landing
    }

    fn land(&mut self, replay: &Replay<'_>, patched: &OwnedPod, old_node: Option<&str>) -> Option<Landing<'a>> {
        let rules = NodeRules::of(&patched.spec);
        let capacity = Facts { view: Some(&self.view), ..self.facts }.capacity(replay, &rules)?;
        let shape = Shape::new(rules.to_static(), patched);
        let (chosen, pool) = (replay.decision.zone(), replay.pool().name);
        // With no zone chosen and no spread, the scheduler has no reason to do otherwise than it did.
        let is_spread = replay.decision.placement.as_ref().is_some_and(|own| own.choice.applied == Strategy::Spread);
        let old_zone = if is_spread || chosen.is_some() { None } else { old_node.and_then(|name| self.zone_of(name)) };
        let mut zones = Vec::from_iter(&capacity.zones);
        zones.sort_by_cached_key(|own| {
            let count = self.counts.get(&(pool.into(), own.zone.to_string())).copied().unwrap_or(0);
            (chosen.or(old_zone) != Some(&own.zone), count)
        });
        // A preference would not make the pod wait for a new node while another zone has room.
        let is_pinned = replay.decision.change.pin.is_some();
        for own in &zones {
            let node = self.node_with_room(&shape, &own.zone);
            if node.is_some() || is_pinned && chosen == Some(&own.zone) && own.grows() {
                return Some(Landing { zone: own.zone.to_string(), node });
            }
        }
        zones.iter().find(|own| own.grows()).map(|own| Landing { zone: own.zone.to_string(), node: None })
    }

    fn zone_of(&self, name: &str) -> Option<&'a str> {
        let at = self.nodes.binary_search_by(|(_, node)| node.name.as_str().cmp(name)).ok()?;
        self.nodes.get(at)?.1.zone()
    }

    fn node_with_room(&mut self, shape: &Shape, zone: &str) -> Option<(usize, &'a Node)> {
        let by_zone = self.open.entry(shape.clone()).or_insert_with(|| {
            let mut by_zone = BTreeMap::<_, Vec<_>>::new();
            for (at, node) in self.nodes.iter().filter(|(_, node)| shape.rules.matches(node)) {
                by_zone.entry(node.zone().unwrap_or_default()).or_default().push((*at, *node));
            }
            by_zone
        });
        let open = by_zone.get_mut(zone)?;
        while let Some(&(at, node)) = open.last() {
            if shape.requests.lacking(&node.allocatable, self.requested.get(at)?).is_none() {
                return Some((at, node));
            }
            open.pop();
        }
        None
    }
}
