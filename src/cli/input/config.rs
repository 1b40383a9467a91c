//! The config: from `--config`, else from the ConfigMaps in the webhook's namespace.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;

use super::{ClusterArgs, Connection, files};
use crate::analysis::omissions::{Omission, omissions};
use crate::cli::{Error, output};
use crate::config::{Config, ProblemKind, Source, Store, manifests};
use crate::model::labels::keys;
use crate::sources::cluster;

const REGISTRATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
/// The name of the webhook within its registration.
pub const WEBHOOK: &str = "pods.zonespread.dev";

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// Read ConfigMaps and Namespaces from this file or folder, not from the cluster (repeatable)
    #[arg(long = "config", id = "config", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

impl ConfigArgs {
    /// A broken ConfigMap is an error in a file, and a warning in the cluster, where the user may not own it.
    ///
    /// Namespaces come only with files. Those of a cluster are in its inventory.
    pub fn load(&self, cluster: &ClusterArgs) -> Result<Config, Error> {
        let config = if self.paths.is_empty() {
            cluster.config().map_err(|error| match error {
                Error::Kubeconfig(cause) => Error::Kubeconfig(format!(
                    "{cause}\nWithout one, pass --config PATH, or --config /dev/null for the defaults."
                )),
                Error::Usage(cause) => Error::Usage(format!("{cause}\nOr read the config from files, with --config.")),
                other => other,
            })?
        } else {
            self.read()?
        };
        for problem in &config.snapshot.problems {
            output::warn(&format!("the ConfigMap {} is {problem}", problem.source.name));
        }
        Ok(config)
    }

    /// What the cluster's config has and the files lack. `None` if that cannot be read.
    pub fn omissions(&self, cluster: &ClusterArgs, own: &Config) -> Option<Vec<Omission>> {
        if self.paths.is_empty() {
            return Some(Vec::new());
        }
        Some(omissions(&cluster.config().ok()?.snapshot, &own.snapshot, jiff::Timestamp::now()))
    }

    /// For a command that holds the files against a live cluster.
    pub fn warn_of_omissions(&self, cluster: &ClusterArgs, own: &Config) {
        self.omissions(cluster, own).iter().flatten().for_each(|omission| output::warn(&omission.to_string()));
    }

    fn read(&self) -> Result<Config, Error> {
        let (mut all, mut unused) = (Vec::new(), Vec::new());
        for path in files::expand(&self.paths)? {
            let (name, text) = (files::name(&path), files::text(&path)?);
            let found = manifests::read(&name, &text)
                .map_err(|faults| crate::sources::files::Error::Parse { path: name.clone().into(), faults })?;
            found.warnings.iter().for_each(|warning| output::warn(&format!("{name}, {warning}")));
            if !found.sources.is_empty() || !found.namespaces.is_empty() {
                all.push(found);
            // /dev/null is the way to ask for the defaults, and a folder may hold manifests of other kinds.
            } else if path != Path::new("/dev/null") && (self.paths.contains(&path) || text.trim().is_empty()) {
                unused.push(name);
            }
        }
        let label = keys::CONFIG;
        if !all.is_empty() {
            for name in unused {
                output::warn(&format!("{name} holds no ConfigMap labelled {label}, so it adds nothing to the config"));
            }
        } else if self.paths != [PathBuf::from("/dev/null")] {
            output::warn(&format!("--config holds no ConfigMap labelled {label}, so the defaults apply"));
        }
        let config = Config::from_iter(all);
        let faults = config.snapshot.problems.iter().flat_map(|problem| match &problem.kind {
            ProblemKind::Rejected { faults, .. } => faults.iter().map(|fault| problem.source.describe(fault)).collect(),
            ProblemKind::Shadowed { .. } => Vec::new(),
        });
        match Vec::from_iter(faults).as_slice() {
            [] => Ok(config),
            faults => Err(Error::Usage(format!("the config is not valid:\n{}", faults.join("\n")))),
        }
    }
}

impl ClusterArgs {
    /// The config in the cluster, with no word about its problems.
    pub fn config(&self) -> Result<Config, Error> {
        self.connect()?.config(&self.find_webhook_namespace()?)
    }

    /// The webhook's namespace.
    pub fn find_webhook_namespace(&self) -> Result<String, Error> {
        if let Some(given) = &self.webhook_namespace {
            return Ok(given.clone());
        }
        let unknown = |why: String| Error::Usage(format!("{why}: name its namespace with --webhook-namespace"));
        let registrations = self.connect()?.registrations().map_err(|error| match error.code() {
            Some(403) => unknown("you may not list MutatingWebhookConfigurations to find zonespread".into()),
            _ => error,
        })?;
        let webhooks = registrations.iter().flat_map(|registration| registration.webhooks.iter().flatten());
        let services =
            webhooks.filter(|hook| hook.name == WEBHOOK).filter_map(|hook| hook.client_config.service.as_ref());
        match Vec::from_iter(BTreeSet::from_iter(services.map(|service| service.namespace.as_str()))).as_slice() {
            [only] => Ok((*only).into()),
            [] => Err(unknown("zonespread is not registered in this cluster. If it is installed".into())),
            several => Err(unknown(format!("zonespread is installed in each of {}", several.join(", ")))),
        }
    }
}

impl Connection {
    pub(in crate::cli) fn all_registrations(&self) -> Result<Vec<MutatingWebhookConfiguration>, Error> {
        Ok(self.list_as(REGISTRATIONS, ListParams::default())?)
    }

    /// The registrations that hold our webhook, whatever their names and labels.
    pub(in crate::cli) fn registrations(&self) -> Result<Vec<MutatingWebhookConfiguration>, Error> {
        let mut all = self.all_registrations()?;
        all.retain(|registration| registration.webhooks.iter().flatten().any(|hook| hook.name == WEBHOOK));
        Ok(all)
    }

    pub(in crate::cli) fn config(&self, namespace: &str) -> Result<Config, Error> {
        let maps = self.config_maps(namespace)?;
        let snapshot = Store::from_iter(maps.iter().filter_map(Source::from_config_map)).compile();
        Ok(Config { snapshot, namespaces: HashMap::new() })
    }

    pub(in crate::cli) fn config_maps(&self, namespace: &str) -> Result<Vec<ConfigMap>, Error> {
        let path = cluster::path("/api/v1", Some(namespace), "configmaps");
        Ok(self.list_as(&path, ListParams::default().labels(keys::CONFIG))?)
    }
}
