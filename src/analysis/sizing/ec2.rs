//! The output of `aws ec2 describe-instance-types`, and an estimate of what a node of each type offers.

use serde_json::Value;

use super::{Amounts, MIB, Percent, Shape, Source};
use crate::manifest::objects::into_text;
use crate::model::quantity::Quantity;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("InstanceTypes is not a list")]
    NotAList,
    #[error("an entry of InstanceTypes has no InstanceType")]
    Unnamed,
    #[error("{name}: {field} is {given}, which is not a whole number")]
    NotANumber { name: String, field: &'static str, given: Value },
    #[error("{name} has no {parent}.{field}")]
    Missing { name: String, parent: &'static str, field: &'static str },
}

/// An instance type as EC2 sells it.
#[derive(Debug, PartialEq, Eq)]
pub struct InstanceType {
    pub name: String,
    pub vcpus: u32,
    pub memory_mib: u32,
    /// Network interfaces, and IPv4 addresses on each.
    pub network: Option<(u32, u32)>,
}

/// What the machine and the kubelet keep for themselves.
#[derive(Clone, Debug)]
pub struct Kubelet {
    /// The part of the nominal memory that the kernel reports.
    pub memory_seen: Percent,
    /// Replaces the count that follows from the network.
    pub max_pods: Option<u32>,
    /// Addresses of each interface that no pod gets.
    pub interface_addresses: u32,
    /// Pods on the host's network, which need no address.
    pub host_pods: u32,
    pub cpu_of_first_cores: Vec<Quantity>,
    pub cpu_of_further_cores: Quantity,
    pub memory: Quantity,
    pub memory_per_pod: Quantity,
    /// Whether `memory_per_pod` is kept for each of `max_pods`, and not for each pod that the network has an address
    /// for. Karpenter does so for Bottlerocket and Windows, and not for Amazon Linux.
    pub reserves_by_max_pods: bool,
}

/// The entries of a whole answer, or the one entry that `--query` has picked out. `None` for any other object.
pub fn instance_types(object: &Value) -> Option<Result<Vec<InstanceType>, Error>> {
    match object.get("InstanceTypes") {
        Some(Value::Array(entries)) => Some(entries.iter().map(InstanceType::read).collect()),
        Some(_) => Some(Err(Error::NotAList)),
        None => object.get("InstanceType").map(|_| InstanceType::read(object).map(|entry| vec![entry])),
    }
}

impl InstanceType {
    fn read(entry: &Value) -> Result<Self, Error> {
        let name = entry["InstanceType"].as_str().map(str::trim).filter(|name| !name.is_empty());
        let name = name.ok_or(Error::Unnamed)?;
        let number = |parent: &Value, field: &'static str| match &parent[field] {
            Value::Null => Ok(None),
            given => match into_text(given.clone()).trim().trim_end_matches(".0").parse::<u32>() {
                Ok(number) => Ok(Some(number)),
                Err(_) => Err(Error::NotANumber { name: name.into(), field, given: given.clone() }),
            },
        };
        let required = |parent: &'static str, field: &'static str| {
            number(&entry[parent], field)?.ok_or_else(|| Error::Missing { name: name.into(), parent, field })
        };

        // Pods get addresses from the default card alone, which matters on the types that have several.
        let network = &entry["NetworkInfo"];
        let mut cards = network["NetworkCards"].as_array().into_iter().flatten();
        let card = cards.find(|card| card["NetworkCardIndex"] == network["DefaultNetworkCardIndex"]);
        let interfaces = number(card.unwrap_or(network), "MaximumNetworkInterfaces")?;
        Ok(Self {
            name: name.into(),
            vcpus: required("VCpuInfo", "DefaultVCpus")?,
            memory_mib: required("MemoryInfo", "SizeInMiB")?,
            network: interfaces.zip(number(network, "Ipv4AddressesPerInterface")?),
        })
    }

    /// `None` where the pods per node follow neither from the entry nor from `kubelet`.
    pub fn shape(&self, kubelet: &Kubelet) -> Option<Shape> {
        let by_addresses = self.network.map(|(interfaces, addresses)| {
            u64::from(interfaces) * u64::from(addresses.saturating_sub(kubelet.interface_addresses))
                + u64::from(kubelet.host_pods)
        });
        let max_pods = kubelet.max_pods.map(u64::from).or(by_addresses)?;
        let times = |amount: Quantity, count: u64| Quantity::from_nanos(amount.nanos().saturating_mul(count.into()));

        let first = kubelet.cpu_of_first_cores.iter().copied().take(self.vcpus as usize);
        let further = times(kubelet.cpu_of_further_cores, u64::from(self.vcpus) - first.len() as u64);
        let cpu = Quantity::from_units(self.vcpus.into()) - first.sum() - further;
        let seen = kubelet.memory_seen.of(Quantity::from_units(i64::from(self.memory_mib) * MIB));
        let reserved_for = by_addresses.filter(|_| !kubelet.reserves_by_max_pods).unwrap_or(max_pods);
        let memory = seen - kubelet.memory - times(kubelet.memory_per_pod, reserved_for);
        // Whole bytes, as a node reports them.
        let memory = Quantity::from_nanos(memory.nanos() - memory.nanos() % Quantity::from_units(1).nanos());
        Some(Shape { allocatable: Amounts { cpu, memory }, max_pods: Some(max_pods), source: Source::Ec2 })
    }
}
