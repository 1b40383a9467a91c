//! What became of the work: where it runs, how long it waited, and what its nodes cost.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use crate::ZONES;
use crate::cloud::within;
use crate::karpenter::CAPACITY_TYPE;
use crate::pods::is_bound;
use crate::support::Cluster;
use crate::support::objects::ZONE;
use crate::support::work::{GANG, label, name_of};

/// Only a node that an autoscaler bought has this label.
pub const PRICE: &str = "eks-node-viewer/instance-price";
pub const POD_GROUP: &str = "kueue.x-k8s.io/pod-group-name";

#[derive(Debug, Default)]
pub struct Outcome {
    /// The bound pods in the zones a, b and c.
    pub pods: [usize; 3],
    pub cpus: [u32; 3],
    pub pending: usize,
    pub on_demand: usize,
    /// Each gang's zones. A pod with no node is in `None`.
    pub gangs: BTreeMap<String, BTreeSet<Option<usize>>>,
    /// Each pod's seconds from its creation until it was bound, or until now. The shortest comes first.
    pub waits: Vec<i64>,
    pub nodes: usize,
    /// Dollars an hour.
    pub bill: f64,
}

impl Outcome {
    /// Once every pod has a node, or none has got one for three minutes.
    pub fn settled(cluster: &Cluster) -> Self {
        let waiting = || cluster.list("/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName%3D").len();
        let mut left = waiting();
        while left > 0 && within(180, || waiting() < left) {
            left = waiting();
        }
        Self::now(cluster)
    }

    /// The same, after Karpenter has had two minutes to remove the empty nodes.
    pub fn consolidated(cluster: &Cluster) -> Self {
        Self::settled(cluster);
        within(120, || {
            let pods = cluster.users_pods();
            bought_nodes(cluster).iter().all(|node| pods.iter().any(|pod| pod["spec"]["nodeName"] == name_of(node)))
        });
        Self::now(cluster)
    }

    fn now(cluster: &Cluster) -> Self {
        let (pods, nodes, bought) = (cluster.users_pods(), cluster.list("/api/v1/nodes"), bought_nodes(cluster));
        let bill = bought.iter().map(|node| label(node, PRICE).unwrap().parse::<f64>().unwrap()).sum();
        let mut outcome = Self { nodes: bought.len(), bill, ..Self::default() };
        for pod in &pods {
            let node = nodes.iter().find(|node| pod["spec"]["nodeName"] == name_of(node));
            let zone = node.and_then(|node| ZONES.iter().position(|zone| label(node, ZONE) == Some(zone)));
            if let Some(zone) = zone {
                let cpus = &pod["spec"]["containers"][0]["resources"]["requests"]["cpu"];
                outcome.pods[zone] += 1;
                outcome.cpus[zone] += cpus.as_str().unwrap().parse::<u32>().unwrap();
            }
            if let Some(gang) = label(pod, GANG).or(label(pod, POD_GROUP)) {
                outcome.gangs.entry(gang.into()).or_default().insert(zone);
            }
            outcome.pending += usize::from(zone.is_none());
            outcome.on_demand += usize::from(node.and_then(|node| label(node, CAPACITY_TYPE)) == Some("on-demand"));
            outcome.waits.push(wait_of(pod));
        }
        outcome.waits.sort_unstable();
        outcome
    }

    pub fn whole(&self) -> usize {
        self.gangs.values().filter(|zones| zones.len() == 1 && !zones.contains(&None)).count()
    }

    pub fn longest_wait(&self) -> i64 {
        *self.waits.last().unwrap()
    }

    /// The percentage of the bound CPUs that is in the zone with the most.
    pub fn fullest_zone(&self) -> f64 {
        100.0 * f64::from(*self.cpus.iter().max().unwrap()) / f64::from(self.cpus.iter().sum::<u32>())
    }

    pub fn printed(self, title: &str) -> Self {
        println!("{title}: {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pods: [a, b, c], pending, on_demand, nodes, bill, .. } = self;
        write!(f, "{a} / {b} / {c}, {pending} Pending, ")?;
        if !self.gangs.is_empty() {
            write!(f, "{} of {} gangs whole, ", self.whole(), self.gangs.len())?;
        }
        let (median, longest) = (self.waits[self.waits.len() / 2], self.longest_wait());
        write!(f, "waits of {median} s (median) and {longest} s, {on_demand} pods on on-demand, ")?;
        write!(f, "{nodes} nodes for ${:.2} an hour", bill.abs())
    }
}

pub fn bought_nodes(cluster: &Cluster) -> Vec<Value> {
    cluster.list(&format!("/api/v1/nodes?labelSelector={PRICE}"))
}

fn wait_of(pod: &Value) -> i64 {
    let time = |time: &Value| time.as_str().unwrap().parse::<Timestamp>().unwrap();
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let scheduled = conditions.find(|condition| condition["type"] == "PodScheduled");
    let created = time(&pod["metadata"]["creationTimestamp"]);
    let end = match (is_bound(pod), scheduled) {
        (true, Some(condition)) => time(&condition["lastTransitionTime"]),
        (true, None) => created,
        (false, _) => Timestamp::now(),
    };
    end.as_second() - created.as_second()
}
