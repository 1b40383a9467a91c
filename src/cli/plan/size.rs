//! `zonespread size`

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::saved;
use crate::analysis::inventory::Inventory;
use crate::analysis::sizing::{self, Amounts, Kubelet, Margins, Percent, Shapes, Sizing};
use crate::cli::input::{ClusterArgs, ConfigArgs, inventory};
use crate::cli::output::OutputArgs;
use crate::cli::{Error, Exit};
use crate::config::{Pool, Snapshot};
use crate::model::quantity::{self, Quantity};
use crate::model::text::{Quoted, closest};

const EC2: &str = "Estimates for EC2 shapes";

/// Find the largest pod with which each of a pool's instance types holds its count
#[derive(clap::Args)]
pub struct Args {
    /// The pool, whose `instanceTypes` give the pods per node
    #[arg(long, value_name = "NAME")]
    pool: String,
    /// Nodes, or the output of `aws ec2 describe-instance-types` (repeatable) [default: the cluster's nodes]
    #[arg(long = "filename", short = 'f', value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// The CPU that DaemonSets request on each node
    #[arg(long, value_name = "CPU", default_value = "300m", value_parser = amount)]
    daemonset_cpu: Quantity,
    /// The memory that DaemonSets request on each node
    #[arg(long, value_name = "BYTES", default_value = "440Mi", value_parser = amount)]
    daemonset_memory: Quantity,
    /// The part of the rest that is shared out among the pods
    #[arg(long, value_name = "PERCENT", default_value = "90")]
    share_percent: Percent,
    /// The part of the nominal memory that a node has
    #[arg(long, value_name = "PERCENT", default_value = "92.5", help_heading = EC2)]
    memory_percent: Percent,
    /// The kubelet's maxPods [default: interfaces × (addresses − reserved addresses) + host pods]
    #[arg(long, value_name = "COUNT", help_heading = EC2)]
    max_pods: Option<u32>,
    /// The addresses of each network interface that no pod gets
    #[arg(long, value_name = "COUNT", default_value = "1", help_heading = EC2)]
    reserved_addresses: u32,
    /// The pods that use the host's network
    #[arg(long, value_name = "COUNT", default_value = "2", help_heading = EC2)]
    host_pods: u32,
    /// What the kubelet keeps of each of the first cores
    #[arg(long, value_name = "CPU,...", default_value = "60m,10m,5m,5m", value_delimiter = ',')]
    #[arg(value_parser = amount, help_heading = EC2)]
    kubelet_cpu: Vec<Quantity>,
    /// What the kubelet keeps of each further core
    #[arg(long, value_name = "CPU", default_value = "2.5m", value_parser = amount, help_heading = EC2)]
    kubelet_cpu_per_core: Quantity,
    /// The memory that the kubelet keeps on any node
    #[arg(long, value_name = "BYTES", default_value = "355Mi", value_parser = amount, help_heading = EC2)]
    kubelet_memory: Quantity,
    /// The memory that the kubelet keeps for each pod that the network has an address for
    #[arg(long, value_name = "BYTES", default_value = "11Mi", value_parser = amount, help_heading = EC2)]
    kubelet_memory_per_pod: Quantity,
    /// Keep that for each of --max-pods instead, as Karpenter does for Bottlerocket and not for Amazon Linux
    #[arg(long, requires = "max_pods", help_heading = EC2)]
    reserve_by_max_pods: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
struct Answer<'a> {
    pool: &'a str,
    #[serde(flatten)]
    sizing: Sizing,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let config = args.config.load(&args.cluster)?;
    let types = &pool(&config.snapshot, &args.pool)?.own.instance_types;
    let daemon_sets = Amounts { cpu: args.daemonset_cpu, memory: args.daemonset_memory };
    let sizing = sizing::size(types, &args.shapes(types)?, Margins { daemon_sets, share: args.share_percent });
    let sizing = sizing.map_err(|error| {
        let help = match &error {
            sizing::Error::NoTypes => {
                "\nAdd them with their pods per node: `instanceTypes: {m6id.24xlarge: 2}`.".into()
            }
            sizing::Error::NoShape { names, .. } => format!(
                "\nPass -f with a Node of each, or with the output of:\n\
                 aws ec2 describe-instance-types --output json --instance-types {}",
                names.join(" ")
            ),
            _ => String::new(),
        };
        Error::Usage(format!("cannot size the pool {}: {error}{help}", args.pool))
    })?;
    let answer = Answer { pool: &args.pool, sizing };
    args.output.show(&answer, |page, answer| super::sizing::draw(page, answer.pool, &answer.sizing))?;
    Ok(Exit::Fine)
}

#[derive(Debug, thiserror::Error)]
enum InvalidAmount {
    #[error(transparent)]
    Syntax(#[from] quantity::Error),
    #[error("it must not be negative")]
    Negative,
}

fn amount(text: &str) -> Result<Quantity, InvalidAmount> {
    Some(text.parse()?).filter(|amount| *amount >= Quantity::ZERO).ok_or(InvalidAmount::Negative)
}

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("an object has no `kind`: expected Nodes, or the output of `aws ec2 describe-instance-types`")]
    NoKind,
    #[error("{0} has no addresses in NetworkInfo: give --max-pods")]
    NoAddresses(String),
}

fn pool<'c>(config: &'c Snapshot, wanted: &str) -> Result<&'c Pool, Error> {
    config.pools().find(|(name, _)| *name == config.resolve(wanted)).map(|(_, pool)| pool).ok_or_else(|| {
        let mut names: Vec<_> = config.pools().map(|(name, _)| name).collect();
        names.sort_unstable();
        let help = match closest(wanted, names.iter().copied()) {
            Some(meant) => format!("did you mean {meant}?"),
            None if names.is_empty() => "it has no pools".into(),
            None => format!("it has {}", names.join(", ")),
        };
        Error::Usage(format!("the config has no pool {}: {help}", Quoted(wanted)))
    })
}

impl Args {
    fn shapes(&self, wanted: &[(String, Option<u32>)]) -> Result<Shapes, Error> {
        let kubelet = Kubelet {
            memory_seen: self.memory_percent,
            max_pods: self.max_pods,
            interface_addresses: self.reserved_addresses,
            host_pods: self.host_pods,
            cpu_of_first_cores: self.kubelet_cpu.clone(),
            cpu_of_further_cores: self.kubelet_cpu_per_core,
            memory: self.kubelet_memory,
            memory_per_pod: self.kubelet_memory_per_pod,
            reserves_by_max_pods: self.reserve_by_max_pods,
        };
        let (mut shapes, mut cluster) = (Shapes::default(), Inventory::default());
        saved::read(&self.files, |object| match object.kind {
            "Node" => Ok(cluster.add(object)?),
            "Pod" | "Namespace" => Ok(true),
            "" => {
                let entries = sizing::instance_types(&object.parse::<Value>()?).ok_or(Unusable::NoKind)??;
                for entry in entries {
                    match entry.shape(&kubelet) {
                        Some(shape) => shapes.add_estimate(&entry.name, shape),
                        None if wanted.iter().all(|(name, _)| *name != entry.name) => {}
                        None => return Err(Unusable::NoAddresses(entry.name).into()),
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        })?;
        let nodes = if self.files.is_empty() { inventory::nodes(self.cluster.connect()?)? } else { cluster.nodes };
        nodes.iter().for_each(|node| shapes.add_node(node));
        Ok(shapes)
    }
}
