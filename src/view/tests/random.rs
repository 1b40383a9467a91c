//! Whatever events led to it, the view answers as one that was built afresh, and as the oracle does.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::oracle::Oracle;
use super::{capacity, config, requesting, shape};
use crate::config::Snapshot;
use crate::model::labels::keys::{HOSTNAME, NODE_POOL, ZONE};
use crate::model::volume::{Claim, Reach, Volume};
use crate::testing::{at, from_json, node};
use crate::view::shape_fits::MAX_SHAPES;
use crate::view::{
    Assumption, Batch, Event, GangSize, HeldToZone, HomeLease, Kind, Phase, PodInfo, Profile, Shape, View,
    ZoneCapacity, key,
};

const SEEDS: u64 = 40;
const STEPS: usize = 400;
const NODES: usize = 8;
const PODS: usize = 30;
/// Of runs, and of claims and volumes.
const FEW: u64 = 3;
const ZONES: [&str; 4] = ["a", "b", "d", ""];

struct Cluster<'a> {
    random: StdRng,
    shapes: &'a [Arc<Shape>],
    second: i64,
    /// Whether there are NodePools and NodeClaims, of which the oracle knows nothing.
    has_karpenter: bool,
    /// In the order in which they last changed.
    objects: Vec<Event>,
}

impl Cluster<'_> {
    fn any<T: Clone>(&mut self, all: &[T]) -> T {
        all.choose(&mut self.random).unwrap().clone()
    }

    fn name(&mut self, count: usize) -> String {
        self.random.random_range(0..count).to_string()
    }

    fn node(&mut self) -> Event {
        let (name, created) = (self.name(NODES), at(self.second - self.any(&[0, 800, 5_000])));
        let key = self.any(&["team", "karpenter.sh/unregistered", "karpenter.sh/disrupted"]);
        let taints = Vec::from_iter(self.random.random_bool(0.3).then(|| json!({"key": key, "effect": "NoSchedule"})));
        let labels =
            json!({NODE_POOL: self.any(&[None, None, None, Some("x")]), "disk": self.any(&[None, Some("ssd")])});
        let changes = json!({
            "metadata": {"creationTimestamp": created, "labels": labels},
            "spec": {"providerID": name, "taints": taints, "unschedulable": self.random.random_bool(0.1)},
            "status": {
                "allocatable": {"cpu": self.any(&[2, 16, 48]), "pods": self.any(&[4, 110]), "a.io/gpu": self.any(&[0, 4])},
                "conditions": [{"type": "Ready", "status": self.any(&["True", "True", "True", "True", "Unknown"])}],
            },
        });
        Event::Node(node(&name, self.any(&ZONES), changes))
    }

    fn karpenters_object(&mut self) -> Event {
        let startup =
            Vec::from_iter(self.random.random::<bool>().then(|| json!({"key": "team", "effect": "NoSchedule"})));
        let (name, zone) = (self.name(NODES + 2), self.any(&["a", "c", "e"]));
        if self.random.random_bool(0.3) {
            let requirements = Vec::from_iter(
                self.random.random::<bool>().then(|| json!({"key": ZONE, "operator": "In", "values": [zone]})),
            );
            let template = json!({"spec": {"requirements": requirements, "startupTaints": startup}});
            return Event::NodePool(from_json(
                json!({"metadata": {"name": self.any(&["x", "y"])}, "spec": {"template": template}}),
            ));
        }
        let allocatable = json!({"cpu": 8, "memory": "32Gi", "a.io/gpu": self.any(&[0, 4])});
        Event::NodeClaim(from_json(json!({
            "metadata": {"name": name, "creationTimestamp": at(self.second - self.any(&[0, 880])), "labels": {ZONE: zone, NODE_POOL: "x"}},
            "spec": {"startupTaints": startup},
            "status": {"providerID": self.any(&[&*name, &*name, ""]), "allocatable": allocatable},
        })))
    }

    fn pod(&mut self) -> PodInfo {
        // No pod goes from held to waiting: a listing does not say when that was.
        let name = self.name(PODS);
        let unbound = if name.len() == 1 { Phase::Gated } else { Phase::Waiting };
        let phase = self.any(&[unbound, unbound, unbound, Phase::Running, Phase::Running, Phase::Finished]);
        let batch = Batch {
            run: self.random.random_range(0..FEW),
            is_gang: self.random.random(),
            admission: Some(self.random.random_range(0..5)),
            zone: self.any(&[None, Some("a"), Some("b"), Some("c")]).map(Into::into),
            gang_size: self.any(&[None, Some(4), Some(40)]).map(GangSize::Pods),
            claims: self.random.random_bool(0.3).then(|| key(["team", &self.name(FEW as usize)])).into_iter().collect(),
            ..Batch::default()
        };
        let batch = self.random.random_bool(0.8).then_some(batch);
        let held =
            batch.as_ref().and_then(|own| own.zone.clone()).filter(|_| phase == Phase::Waiting && self.random.random());
        let (created, shape) = (at(self.second - self.any(&[0, 0, 50, 290])).as_second(), self.any(self.shapes));
        // Some name a node that never comes.
        let node = (phase == Phase::Running).then(|| key([self.name(NODES + 1)]));
        let pool = self.any(&[None, Some("batch"), Some("batch"), Some("other")]).map(Into::into);
        let is_turned_down = phase == Phase::Waiting && self.random.random_bool(0.3);
        let profile = Arc::new(Profile {
            namespace: "team".into(),
            voter: Some(0),
            priority: self.any(&[0, 0, 5]),
            held_to_zone: held.map(|zone| Box::new(HeldToZone { zone, ..Default::default() })),
            shape,
            pool,
            batch,
            ..Profile::default()
        });
        PodInfo { key: key([name]), created, bound: 0, phase, is_turned_down, addresses: [0; 2], node, profile }
    }

    fn change(&mut self) -> Event {
        let (name, other, zone) = (self.name(FEW as usize), self.name(FEW as usize + 1), self.any(&ZONES[..2]));
        let event = match self.random.random_range(0..20) {
            0..4 if !self.objects.is_empty() => {
                let (kind, key) = self.objects.choose(&mut self.random).unwrap().subject();
                Event::Gone(kind, key)
            }
            0..8 => self.node(),
            8 => Event::VolumeClaim(Claim { namespace: "team".into(), name, volume: Some(other), storage_class: None }),
            9 => Event::Volume(Volume {
                name,
                names_zone_ids: false,
                reach: self.any(&[Reach::Anywhere, Reach::Zones(vec![zone.into()])]),
            }),
            10 => {
                Event::Lease(HomeLease { run: name.parse().unwrap(), homes: vec![zone.into()], ..HomeLease::default() })
            }
            11..15 if self.has_karpenter => self.karpenters_object(),
            _ => Event::Pod(self.pod()),
        };
        self.objects.retain(|held| held.subject() != event.subject());
        self.objects.extend(Some(event.clone()).filter(|event| !matches!(event, Event::Gone(..))));
        event
    }

    /// As a watch does after a gap: in place, and in any order.
    fn list_into(&mut self, view: &mut View) {
        let mut unlisted =
            Vec::from_iter(Kind::ALL.iter().flat_map(|kind| view.keys(*kind).into_iter().map(|key| (*kind, key))));
        let mut listed = self.objects.clone();
        listed.shuffle(&mut self.random);
        for event in listed {
            unlisted.retain(|subject| *subject != event.subject());
            view.apply(event, at(self.second));
        }
        unlisted.into_iter().for_each(|(kind, key)| view.apply(Event::Gone(kind, key), at(self.second)));
    }
}

fn assert_alike(view: &View, cluster: &mut Cluster<'_>, config: &Snapshot, case: &str) {
    let mut fresh = View::default();
    cluster.list_into(&mut fresh);
    for run in 0..FEW {
        let of_run = |view: &View| {
            let places = (
                view.zones_of_run(run, "team", true),
                view.zones_of_runs_volumes(run, "team").next(),
                view.leases.get(run),
            );
            format!("{} {places:?}", view.has_pods_of(run))
        };
        assert_eq!(of_run(view), of_run(&fresh), "{case}");
    }
    assert_eq!(Kind::ALL.map(|kind| view.count(kind)), Kind::ALL.map(|kind| fresh.count(kind)), "{case}");
    let oracle = Oracle::new(&cluster.objects, at(cluster.second).as_second());
    // A listing does not say which nodes have only just arrived, and pods that were turned down take all of their room.
    let new_room =
        |view, shape| Vec::from_iter(capacity(view, config, shape, 0).zones.iter().map(|own| own.free_on_new_nodes));
    let knows_more = cluster.shapes.iter().any(|shape| new_room(view, shape) != new_room(&fresh, shape));
    for (shape, run) in cluster.shapes.iter().zip((0..=FEW).cycle()) {
        let [found, expected] = [view, &fresh].map(|view| {
            let mut found = capacity(view, config, shape, run);
            found.zones.iter_mut().filter(|_| knows_more).for_each(|zone| (zone.free_on_new_nodes, zone.room) = (0, 0));
            found
        });
        assert_eq!((&found.zones, &found.missing_keys), (&expected.zones, &expected.missing_keys), "{case}");
        if cluster.has_karpenter || knows_more {
            continue;
        }
        assert_eq!(found.fitting_elsewhere, oracle.fitting(shape, ""), "{case}");
        for ZoneCapacity { zone, fitting, room, load, .. } in &found.zones {
            let by_oracle = (oracle.fitting(shape, zone), oracle.room(shape, zone, run), oracle.load(zone, run));
            assert_eq!((*fitting, *room, (load * 1000.0).round() as i64), by_oracle, "{case}: in {zone}");
        }
    }
}

fn specs() -> [Value; 7] {
    let not_on_one = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "NotIn", "values": ["1"]}]});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [not_on_one]}});
    [
        json!({}),
        requesting(json!({})),
        requesting(json!({"cpu": 3, "memory": "20Gi"})),
        requesting(json!({"cpu": "700m", "a.io/gpu": 1})),
        json!({"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "team", "operator": "Exists"}]}),
        json!({"nodeSelector": {ZONE: "d"}}),
        json!({"affinity": {"nodeAffinity": required}}),
    ]
}

#[test]
fn agrees_with_a_view_that_is_built_from_scratch() {
    let configs = ["autoscaled: false", ""].map(|growth| config(&format!("spread: [{{topologyKey: disk}}]\n{growth}")));
    let shapes = specs().map(|spec| shape(&configs[0], &spec));
    for seed in 0..SEEDS {
        let (has_karpenter, random) = (seed % 2 == 1, StdRng::seed_from_u64(seed));
        let config = &configs[usize::from(has_karpenter)];
        let mut cluster = Cluster { random, shapes: &shapes, second: 0, has_karpenter, objects: Vec::new() };
        let mut view = View::default();
        for step in 0..STEPS {
            cluster.second += cluster.any(&[0, 0, 0, 1, 1, 20]);
            let now = at(cluster.second);
            match cluster.random.random_range(0..40) {
                0 => {
                    (0..10).for_each(|_| drop(cluster.change()));
                    cluster.list_into(&mut view);
                }
                1..5 => {
                    let (key, created) = (cluster.random.random_range(0..5), now.as_second());
                    let pod = PodInfo { key, created, phase: Phase::Waiting, node: None, ..cluster.pod() };
                    view.assume(Assumption { pod, chosen_for: None }, now);
                }
                5..9 => {
                    // Long enough for the assumed pods to go, which no listing has.
                    cluster.second += 5;
                    (0..3).for_each(|_| view.advance(at(cluster.second)));
                    assert_alike(&view, &mut cluster, config, &format!("seed {seed}, step {step}"));
                }
                _ => view.apply(cluster.change(), now),
            }
        }

        // Nothing is left behind, not even of pods that have more shapes than can be told apart.
        for bytes in 1..=MAX_SHAPES as u64 {
            let (created, mut shape) = (at(cluster.second).as_second(), (*shapes[0]).clone());
            shape.requests.set("memory", bytes as i64);
            let mut pod = PodInfo { key: 100 + bytes, created, phase: Phase::Waiting, node: None, ..cluster.pod() };
            Arc::make_mut(&mut pod.profile).shape = shape.into();
            view.apply(Event::Pod(pod), at(cluster.second));
        }
        assert!(!view.waiting.ungrouped.is_empty(), "seed {seed}");
        (cluster.objects, cluster.second) = (Vec::new(), cluster.second + 1_000);
        cluster.list_into(&mut view);
        assert!(view.gated.is_empty() && view.held_to_zones.is_empty() && view.new_nodes.is_empty(), "seed {seed}");
        assert_eq!((view.nodes.iter().count(), view.nodes.zones.iter().count()), (0, 0), "seed {seed}");
        assert!(view.deadlines.is_empty() && view.runs.is_empty() && view.assumed.is_empty(), "seed {seed}");
        assert!(view.waiting.groups.is_empty() && view.waiting.ungrouped.is_empty(), "seed {seed}");
        let shapes = view.shapes.borrow();
        assert!((0..).map_while(|index| shapes.get(index)).all(|fit| fit.waiting_groups == 0), "seed {seed}");
        assert_eq!(view.waiting.oldest_held("batch", "a"), None, "seed {seed}");
    }
}
