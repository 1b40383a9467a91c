//! `zonespread simulate`

use std::path::PathBuf;
use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::Value;

use super::saved;
use crate::analysis::inventory::Inventory;
use crate::analysis::omissions::omissions;
use crate::analysis::report::{Install, Unseen};
use crate::analysis::simulate::{self, Options};
use crate::cli::input::partial::Reader;
use crate::cli::input::view::ModeArgs;
use crate::cli::input::{ClusterArgs, ConfigArgs, inventory, namespace_name};
use crate::cli::output::{self, OutputArgs};
use crate::cli::{Error, Exit};
use crate::config::{Config, Source, Store};
use crate::manifest::objects::{Object, Refusal};
use crate::manifest::workload::{self, PodTemplate};
use crate::model::autoscaler::AutoscalerStatus;
use crate::view::Ledger;

/// Place a cluster's batch pods again under a config, and show which would no longer fit
///
/// Exits with 1 if the config, or a what-if, strands a pod. It models kube-scheduler on the nodes that exist. A pod
/// that an autoscaler can add a node for waits for that node, and is not stranded. It changes nothing.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// The saved output of `kubectl get nodes,pods,namespaces -A -o json`, and of Karpenter's nodepools and
    /// node classes (repeatable) [default: the cluster]
    #[arg(long = "filename", short = 'f', value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also place the pods of these new workloads: any kind that `explain` takes (repeatable)
    #[arg(long, value_name = "FILE")]
    add: Vec<PathBuf>,
    /// The namespace of new workloads that name none
    #[arg(long, short, value_name = "NAME", default_value = "default", value_parser = namespace_name)]
    namespace: String,
    /// Has no effect: the pods of every namespace take up room, so all are always read
    #[arg(long, short = 'A', hide = true)]
    all_namespaces: bool,
    /// As at the end of the rollout: `audit` is taken as `enforce`, and rolloutPercent as 100
    #[arg(long)]
    everyone: bool,
    #[command(flatten)]
    install: ModeArgs,
    /// Take away every node in this zone, and add none there (repeatable)
    #[arg(long, value_name = "ZONE", value_delimiter = ',')]
    lose_zone: Vec<String>,
    /// Take away every node of this instance type, and add none (repeatable)
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    lose_instance_type: Vec<String>,
    /// The scheduler's percentageOfNodesToScore, where 0 is its default
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = clap::value_parser!(u8).range(..=100))]
    percentage_of_nodes_to_score: u8,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let mut config = args.config.load(&args.cluster)?;
    if args.everyone {
        simulate::roll_out_fully(&mut config.snapshot);
    }
    let mut new = args.new_workloads(&mut config)?;
    let (now, mut saved_config) = (jiff::Timestamp::now(), Vec::new());
    let mut snapshot = args.snapshot(&mut new, &mut saved_config)?;
    let omitted = if args.files.is_empty() || args.config.paths.is_empty() {
        args.config.omissions(&args.cluster, &config)
    } else {
        (!saved_config.is_empty()).then(|| omissions(&Store::from_iter(saved_config).compile(), &config.snapshot, now))
    };
    inventory::share_namespaces(&snapshot, &mut config);
    for template in &mut new {
        let labels = config.namespace(&template.namespace).selected_labels();
        template
            .select_nodes(labels)
            .map_err(|cause| Error::Input { origin: "--add".into(), cause: cause.to_string() })?;
    }

    let mut reader = Reader::default();
    let Install { has_view: cluster_view, has_pins: pins } =
        args.install.resolve(&args.cluster, args.files.is_empty(), &mut reader, Install::default)?;
    if !reader.unseen.is_empty() {
        output::warn("you may not see whether the install has the cluster view on, so this is without it");
    }
    if cluster_view && args.files.is_empty() {
        inventory::add_storage(args.cluster.connect()?, &mut snapshot)?;
        match reader.published(&args.cluster, now)?.ledger {
            Some(ledger) => snapshot.ledger = ledger,
            None if reader.unseen.contains(&Unseen::Leases) => {
                output::warn("you may not read zonespread's Leases, so no zone counts as stalled or costly");
            }
            None => {}
        }
    }
    let options = Options {
        now,
        omitted,
        cluster_view,
        pins,
        lose_zones: args.lose_zone.clone(),
        lose_instance_types: args.lose_instance_type.clone(),
        percentage_to_score: args.percentage_of_nodes_to_score,
    };
    let forecast = simulate::simulate(&config, &snapshot, &new, &options).map_err(|error| match error {
        simulate::Error::NoNodes if !args.files.is_empty() => Error::Usage(format!(
            "{error}\n-f takes the output of `kubectl get nodes,pods,namespaces -A -o json`, and of \
             `kubectl get nodepools -o json`. --add takes new workloads."
        )),
        _ => Error::Usage(error.to_string()),
    })?;
    if forecast.pods == 0 {
        output::warn("there are no batch pods, so this says nothing about the config: name some with --add");
    }
    args.output.show(&forecast, super::forecast::draw)?;
    Ok(if forecast.stranded == 0 { Exit::Fine } else { Exit::Findings })
}

impl Args {
    /// A Job or CronJob with no uid has never been in a cluster, so it is new. A stored one's pods are in the snapshot.
    fn snapshot(&self, new: &mut Vec<PodTemplate>, config: &mut Vec<Source>) -> Result<Inventory, Error> {
        if self.files.is_empty() {
            let connection = self.cluster.connect()?;
            let mut cluster = inventory::from_cluster(connection, None)?;
            for plural in inventory::add_autoscaler(connection, &mut cluster)? {
                output::warn(&format!(
                    "you may not list {plural}, so a pod that would get a new node may look stranded"
                ));
            }
            inventory::add_cluster_autoscalers_status(connection, &mut cluster)?;
            return Ok(cluster);
        }
        let mut cluster = Inventory::default();
        saved::read(&self.files, |object| match object.kind {
            "Job" | "CronJob" if object.parse::<Value>()?["metadata"]["uid"].is_null() => self.expand(object, new),
            "Lease" => {
                if object.name == Ledger::LEASE_NAME {
                    cluster.ledger = Arc::new(Ledger::read(&object.parse::<Lease>()?.metadata, jiff::Timestamp::now()));
                }
                Ok(true)
            }
            "ConfigMap" if object.name != AutoscalerStatus::NAME => {
                let source = Source::from_config_map(&object.parse()?);
                config.extend(source.map(|source| Source { id: source.name.clone(), ..source }));
                Ok(true)
            }
            _ => Ok(cluster.add(object)?),
        })?;
        cluster.settle();
        Ok(cluster)
    }

    /// A Namespace among them goes into the config.
    fn new_workloads(&self, config: &mut Config) -> Result<Vec<PodTemplate>, Error> {
        let (mut new, mut beside) = (Vec::new(), Inventory::default());
        saved::read(&self.add, |object| match object.kind {
            "Namespace" => Ok(beside.add(object)?),
            _ => self.expand(object, &mut new),
        })?;
        if new.is_empty() && !self.add.is_empty() {
            return Err(Error::Usage(
                "--add found no Job, CronJob or Pod, nor an operator's kind that `explain` takes".into(),
            ));
        }
        inventory::share_namespaces(&beside, config);
        Ok(new)
    }

    fn expand(&self, object: Object<'_>, new: &mut Vec<PodTemplate>) -> Result<bool, Refusal> {
        match workload::expand_nth(object.kind, &object.parse()?, &self.namespace, new.len() as u64) {
            Ok(templates) => {
                let caveats = templates.iter().filter_map(|template| template.role.as_ref()?.caveat());
                for caveat in std::collections::BTreeSet::from_iter(caveats) {
                    crate::cli::output::warn(&format!("{} {}: {caveat}", object.kind, object.name));
                }
                new.extend(templates);
            }
            Err(workload::Error::UnknownKind) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }
}
