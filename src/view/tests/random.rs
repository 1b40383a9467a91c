//! Whatever events led to it, the view answers as one that was built from what the cluster then holds.

use std::collections::HashMap;
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{capacity, config, requesting, shape};
use crate::config::Snapshot;
use crate::model::labels::keys::{HOSTNAME, NODE_POOL, ZONE};
use crate::model::resources::Resources;
use crate::model::volume::{Claim, Reach, Volume};
use crate::testing::{at, node};
use crate::view::{Assumption, Batch, Event, HomeLease, Kind, Phase, PodInfo, Shape, View, key};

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
        let created = at(self.second - self.any(&[0, 800, 5_000]));
        let key = self.any(&["team", "karpenter.sh/unregistered", "karpenter.sh/disrupted"]);
        let taints = Vec::from_iter(self.random.random_bool(0.3).then(|| json!({"key": key, "effect": "NoSchedule"})));
        let labels =
            json!({NODE_POOL: self.any(&[None, None, None, Some("x")]), "disk": self.any(&[None, Some("ssd")])});
        let changes = json!({
            "metadata": {"creationTimestamp": created, "labels": labels},
            "spec": {"taints": taints, "unschedulable": self.random.random_bool(0.1)},
            "status": {
                "allocatable": {"cpu": self.any(&[2, 16, 48]), "pods": self.any(&[4, 110]), "a.io/gpu": self.any(&[0, 4])},
                "conditions": [{"type": "Ready", "status": self.any(&["True", "True", "True", "True", "Unknown"])}],
            },
        });
        Event::Node(node(&self.name(NODES), self.any(&ZONES), changes))
    }

    fn pod(&mut self) -> PodInfo {
        // No pod goes from held to waiting: a listing does not say when that was.
        let name = self.name(PODS);
        let unbound = if name.len() == 1 { Phase::Held } else { Phase::Waiting };
        let phase = self.any(&[unbound, unbound, unbound, Phase::Running, Phase::Running, Phase::Finished]);
        let batch = Batch {
            run: self.random.random_range(0..FEW),
            is_gang: self.random.random(),
            admission: Some(self.random.random_range(0..5)),
            zone: self.any(&[None, Some("a"), Some("b"), Some("c")]).map(Into::into),
            is_required: self.random.random(),
            gang_size: self.any(&[None, Some(4), Some(40)]),
            claims: self.random.random_bool(0.3).then(|| key(["team", &self.name(FEW as usize)])).into_iter().collect(),
            ..Batch::default()
        };
        PodInfo {
            key: key([name]),
            namespace: "team".into(),
            created: at(self.second - self.any(&[0, 0, 50, 290])).as_second(),
            bound: 0,
            phase,
            shape: self.any(self.shapes),
            // Some name a node that never comes.
            node: (phase == Phase::Running).then(|| key([self.name(NODES + 1)])),
            pool: self.any(&[None, Some("batch"), Some("batch"), Some("other")]).map(Into::into),
            voter: Some(0),
            batch: self.random.random_bool(0.8).then(|| Box::new(batch)),
        }
    }

    fn change(&mut self) -> Event {
        let (name, other, zone) = (self.name(FEW as usize), self.name(FEW as usize + 1), self.any(&ZONES[..2]));
        let event = match self.random.random_range(0..20) {
            0..4 if !self.objects.is_empty() => {
                let (kind, key) = self.objects.choose(&mut self.random).unwrap().subject();
                Event::Gone(kind, key)
            }
            0..8 => self.node(),
            8 => Event::VolumeClaim(Claim { namespace: "team".into(), name, volume: Some(other) }),
            9 => Event::Volume(Volume { name, reach: self.any(&[Reach::Anywhere, Reach::Zones(vec![zone.into()])]) }),
            10 => {
                Event::Lease(HomeLease { run: name.parse().unwrap(), homes: vec![zone.into()], ..HomeLease::default() })
            }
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

    /// For each zone, the nodes that a pod fits on now, with no help from the view.
    fn fitting(&self, shape: &Shape) -> HashMap<&str, i64> {
        let mut counts = HashMap::new();
        for event in &self.objects {
            let Event::Node(node) = event else { continue };
            let mut requested = Resources::default();
            for event in &self.objects {
                match event {
                    Event::Pod(pod) if pod.node == Some(key([&node.name])) => requested += &pod.shape.requests,
                    _ => {}
                }
            }
            let fits = node.down_since.is_none()
                && shape.rules.matches(node)
                && shape.requests.lacking(&node.allocatable, &requested).is_none();
            *counts.entry(node.zone().unwrap_or_default()).or_default() += i64::from(fits);
        }
        counts
    }
}

fn assert_alike(view: &mut View, cluster: &mut Cluster<'_>, config: &Snapshot, case: &str) {
    let mut fresh = View::default();
    cluster.list_into(&mut fresh);
    for run in 0..FEW {
        let of_run = |view: &View| {
            let places = (view.zones_of_run(run, true), view.zone_of_runs_volume(run), view.leases.get(run));
            format!("{} {places:?}", view.has_pods_of(run))
        };
        assert_eq!(of_run(view), of_run(&fresh), "{case}");
    }
    assert_eq!(Kind::ALL.map(|kind| view.count(kind)), Kind::ALL.map(|kind| fresh.count(kind)), "{case}");
    for (shape, run) in cluster.shapes.iter().zip((0..=FEW).cycle()) {
        let (found, expected) = (capacity(view, config, shape, run), capacity(&mut fresh, config, shape, run));
        assert_eq!((&found.zones, &found.missing_keys), (&expected.zones, &expected.missing_keys), "{case}");
        let fitting = cluster.fitting(shape);
        let zones = found.zones.iter().map(|offer| (&*offer.zone, offer.fitting));
        for (zone, count) in zones.chain([("", found.fitting_elsewhere)]) {
            assert_eq!(count, fitting.get(zone).copied().unwrap_or(0), "{case}: in {zone:?}");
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
    let config = config("spread: [{topologyKey: disk}]");
    let shapes = specs().map(|spec| shape(&config, &spec));
    for seed in 0..SEEDS {
        let mut cluster =
            Cluster { random: StdRng::seed_from_u64(seed), shapes: &shapes, second: 0, objects: Vec::new() };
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
                    view.advance(at(cluster.second));
                    assert_alike(&mut view, &mut cluster, &config, &format!("seed {seed}, step {step}"));
                }
                _ => view.apply(cluster.change(), now),
            }
        }

        // Nothing is left behind.
        (cluster.objects, cluster.second) = (Vec::new(), cluster.second + 1_000);
        cluster.list_into(&mut view);
        assert!(view.deadlines.is_empty() && view.runs.is_empty() && view.assumed.is_empty(), "seed {seed}");
        assert!(view.waiting.groups.is_empty() && view.waiting.ungrouped.is_empty(), "seed {seed}");
        assert!(view.shapes.borrow().held() == 0, "seed {seed}");
    }
}
