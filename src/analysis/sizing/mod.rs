//! The largest pod with which each of a pool's instance types holds its count.

mod ec2;
mod percent;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

pub use self::ec2::{Kubelet, instance_types};
pub use self::percent::Percent;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::model::quantity::Quantity;
use crate::model::resources::PODS;
use crate::model::text::{Quoted, closest};

const MIB: i64 = 1 << 20;
/// A request is rounded down to the coarsest of these that leaves something.
const CPU_STEPS: [Quantity; 3] = [Quantity::from_units(1), Quantity::from_millis(10), Quantity::from_millis(1)];
const MEMORY_STEPS: [Quantity; 3] =
    [Quantity::from_units(1024 * MIB), Quantity::from_units(MIB), Quantity::from_units(1024)];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it lists no instanceTypes")]
    NoTypes,
    #[error("there is no shape for {}{hint}", names.join(", "))]
    NoShape { names: Vec<String>, hint: String },
    #[error("{name} cannot hold {wanted} pods: it takes at most {most}")]
    TooManyPods { name: String, wanted: u32, most: u64 },
    #[error("{name} has too little {resource} left for {wanted} per node, after the kubelet and the DaemonSets")]
    TooSmall { name: String, wanted: u32, resource: &'static str },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Amounts {
    pub cpu: Quantity,
    #[serde(serialize_with = "as_bytes")]
    pub memory: Quantity,
}

fn as_bytes<S: Serializer>(amount: &Quantity, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&amount.as_bytes())
}

/// What a node of one type offers to pods.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub allocatable: Amounts,
    pub max_pods: Option<u64>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Nodes,
    Ec2,
}

#[derive(Debug, Default)]
pub struct Shapes(BTreeMap<String, Shape>);

impl Shapes {
    /// A node of the type, which is a measurement, replaces this estimate.
    pub fn add_estimate(&mut self, name: &str, shape: Shape) {
        self.0.entry(name.into()).or_insert(shape);
    }

    /// Of several nodes of one type, the smallest amounts count. One whose kubelet has not reported yet does not.
    pub fn add_node(&mut self, node: &Node) {
        let offered = &node.allocatable;
        let (mut cpu, mut memory) = (offered.cpu(), offered.memory());
        let Some(name) = node.label(keys::INSTANCE_TYPE).filter(|_| cpu.min(memory) > Quantity::ZERO) else {
            return;
        };
        let mut max_pods = offered.get(PODS).map(i64::unsigned_abs);
        if let Some(other) = self.0.get(name).filter(|shape| shape.source == Source::Nodes) {
            (cpu, memory) = (cpu.min(other.allocatable.cpu), memory.min(other.allocatable.memory));
            max_pods = max_pods.into_iter().chain(other.max_pods).min();
        }
        self.0.insert(name.into(), Shape { allocatable: Amounts { cpu, memory }, max_pods, source: Source::Nodes });
    }
}

/// What is kept back from the pool's pods on every node.
#[derive(Clone, Copy, Debug)]
pub struct Margins {
    pub daemon_sets: Amounts,
    /// The part of the rest that is shared out.
    pub share: Percent,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sizing {
    pub requests: Amounts,
    /// The entry that allows the least of each resource.
    pub bound_by: ByResource<String>,
    pub instance_types: Vec<Fit>,
}

#[derive(Debug, Serialize)]
pub struct ByResource<T> {
    pub cpu: T,
    pub memory: T,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fit {
    pub name: String,
    pub source: Source,
    /// The pool's count, which is 1 where it gives none.
    pub wanted: u32,
    pub pods_per_node: u64,
    /// What is left after the kubelet and the DaemonSets.
    pub usable: Amounts,
    /// How much of that `pods_per_node` pods request.
    pub packing_percent: ByResource<u8>,
}

struct Entry<'a> {
    name: &'a str,
    wanted: u32,
    shape: Shape,
    usable: Amounts,
}

/// `types` are a pool's `instanceTypes`, each with its pods per node.
pub fn size(types: &[(String, Option<u32>)], shapes: &Shapes, margins: Margins) -> Result<Sizing, Error> {
    let (mut entries, mut missing) = (Vec::new(), Vec::new());
    for (name, wanted) in types {
        let (Some(&shape), wanted) = (shapes.0.get(name), wanted.unwrap_or(1).max(1)) else {
            missing.push(name.clone());
            continue;
        };
        if let Some(most) = shape.max_pods.filter(|most| *most < wanted.into()) {
            return Err(Error::TooManyPods { name: name.clone(), wanted, most });
        }
        let (all, taken) = (shape.allocatable, margins.daemon_sets);
        let usable = Amounts { cpu: all.cpu - taken.cpu, memory: all.memory - taken.memory };
        entries.push(Entry { name, wanted, shape, usable });
    }
    if let Some(first) = missing.first() {
        let unused = shapes.0.keys().filter(|known| !types.iter().any(|(name, _)| name == *known));
        let hint =
            closest(first, unused.map(String::as_str)).map(|near| format!(" (there is one for {})", Quoted(near)));
        return Err(Error::NoShape { hint: hint.unwrap_or_default(), names: missing });
    }

    let largest = |resource, of: fn(Amounts) -> Quantity, steps: [Quantity; 3]| {
        let allowed = |entry: &Entry<'_>| margins.share.of(of(entry.usable)).nanos() / i128::from(entry.wanted);
        let tightest = entries.iter().min_by_key(|entry| allowed(entry)).ok_or(Error::NoTypes)?;
        let (name, wanted, most) = (tightest.name.to_owned(), tightest.wanted, allowed(tightest));
        match steps.map(Quantity::nanos).into_iter().find(|step| *step <= most) {
            Some(step) => Ok((Quantity::from_nanos(most - most % step), name)),
            None => Err(Error::TooSmall { name, wanted, resource }),
        }
    };
    let (cpu, binds_cpu) = largest("CPU", |amounts| amounts.cpu, CPU_STEPS)?;
    let (memory, binds_memory) = largest("memory", |amounts| amounts.memory, MEMORY_STEPS)?;
    let requests = Amounts { cpu, memory };
    Ok(Sizing {
        requests,
        bound_by: ByResource { cpu: binds_cpu, memory: binds_memory },
        instance_types: entries.iter().map(|entry| entry.fit(requests)).collect(),
    })
}

impl Entry<'_> {
    /// The requests are above zero, and no larger than what is usable.
    fn fit(&self, requests: Amounts) -> Fit {
        let both = [(self.usable.cpu, requests.cpu), (self.usable.memory, requests.memory)];
        let [cpu, memory] = both.map(|(usable, request)| usable.nanos() / request.nanos());
        let pods = cpu.min(memory).min(self.shape.max_pods.unwrap_or(u64::MAX).into());
        let [cpu, memory] =
            both.map(|(usable, request)| ((pods * request.nanos() * 100 + usable.nanos() / 2) / usable.nanos()) as u8);
        Fit {
            name: self.name.into(),
            source: self.shape.source,
            wanted: self.wanted,
            pods_per_node: pods as u64,
            usable: self.usable,
            packing_percent: ByResource { cpu, memory },
        }
    }
}
