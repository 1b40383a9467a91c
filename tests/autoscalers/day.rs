//! A random day: a market, some nodes that are there already, and work of many kinds. Its number is its seed.

use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::ZONES;
use crate::cloud::within;
use crate::karpenter::Market;
use crate::pods::{self, batch, in_gang, is_bound, path_of, stating_size};
use crate::support::Cluster;
use crate::support::objects::{job, with};
use crate::support::work::GANG;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Job,
    Gang,
    /// A driver, and its executors once it has a node. It states no size.
    Spark,
    /// A gang that waits behind a scheduling gate for three seconds.
    Gated,
    OnePerNode,
    HighPriority,
}

#[derive(Debug)]
struct Work {
    kind: Kind,
    count: usize,
    cpus: u32,
    /// Since the work before it.
    pause: Duration,
}

pub struct Day {
    pub market: Market,
    /// The zones that have a node for the system's own pods.
    pub standing: &'static [&'static str],
    /// The empty nodes in each zone, which cost nothing.
    pub idle: [usize; 3],
    work: Vec<Work>,
}

impl Day {
    pub fn new(number: u64) -> Self {
        use Kind::{Gang, Gated, HighPriority, Job, OnePerNode, Spark};
        let random = &mut StdRng::seed_from_u64(number);
        let sold_out = random.random_bool(0.4).then(|| pick(random, &ZONES));
        let on_sale = Vec::from_iter(ZONES.into_iter().filter(|zone| Some(*zone) != sold_out));
        let market = Market {
            cheap: pick(random, &ZONES),
            sold_out,
            spot: on_sale.iter().copied().filter(|_| random.random_bool(0.5)).collect(),
            reserved: random.random_bool(0.25).then(|| pick(random, &on_sale)),
        };
        let standing = pick(random, &[&ZONES[..], &ZONES, &["a"], &["c"]]);
        let idle = ZONES.map(|_| pick(random, &[0, 0, 1, 3]));
        let work = (0..10).map(|_| {
            let kind = pick(random, &[Job, Job, Gang, Gang, Spark, Spark, Gated, OnePerNode, HighPriority]);
            let count = if matches!(kind, OnePerNode) { 4 } else { random.random_range(3..=18) };
            let pause = Duration::from_millis(random.random_range(0..8000));
            Work { kind, count, cpus: pick(random, &[1, 2, 3, 7]), pause }
        });
        Self { market, standing, idle, work: work.collect() }
    }

    /// Submits all the work, each at its time. Returns the number of pods.
    pub fn submit(&self, cluster: &Cluster) -> usize {
        let class = json!({"metadata": {"name": "high"}, "value": 1000});
        cluster.post("/apis/scheduling.k8s.io/v1/priorityclasses", &class);
        thread::scope(|scope| {
            let threads = Vec::from_iter(self.work.iter().enumerate().map(|(index, work)| {
                thread::sleep(work.pause);
                scope.spawn(move || work.submit(cluster, &format!("work-{index}")))
            }));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    }
}

fn pick<T: Copy>(random: &mut StdRng, among: &[T]) -> T {
    *among.choose(random).unwrap()
}

impl Work {
    fn submit(&self, cluster: &Cluster, name: &str) -> usize {
        let named = |cpus| with(batch(cpus), json!({"metadata": {"generateName": format!("{name}-")}}));
        let gang = |spec: Value| {
            let member = stating_size(in_gang(named(self.cpus), name), self.count);
            pods::create(cluster, self.count, &with(member, json!({"spec": spec})))
        };
        match self.kind {
            // No controller runs, so a pod that is preempted stays gone and can be counted.
            Kind::Job => {
                let uid = &cluster.create_job("default", &job(name, self.count, &batch(self.cpus)))["metadata"]["uid"];
                let owner =
                    json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": true});
                let labels = json!({"batch.kubernetes.io/job-name": name, "batch.kubernetes.io/controller-uid": uid});
                let metadata = json!({"ownerReferences": [owner], "labels": labels});
                pods::create(cluster, self.count, &with(named(self.cpus), json!({"metadata": metadata}))).len()
            }
            Kind::Gang => gang(json!({})).len(),
            Kind::Spark => {
                let driver = path_of(&cluster.create_pod("default", &in_gang(named(1), name)));
                within(180, || cluster.request("GET", &driver, None).ok().is_none_or(|pod| is_bound(&pod)));
                1 + pods::create(cluster, self.count, &in_gang(named(self.cpus), name)).len()
            }
            Kind::Gated => {
                let gated = gang(json!({"schedulingGates": [{"name": "example.com/queue"}]}));
                thread::sleep(Duration::from_secs(3));
                for pod in &gated {
                    cluster.patch(&path_of(pod), &json!({"spec": {"schedulingGates": null}}));
                }
                gated.len()
            }
            Kind::OnePerNode => {
                let term =
                    json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {GANG: name}}});
                let apart = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
                gang(json!({"affinity": {"podAntiAffinity": apart}})).len()
            }
            Kind::HighPriority => gang(json!({"priorityClassName": "high"})).len(),
        }
    }
}
