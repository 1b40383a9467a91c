//! What the commands that write a cordon or a pause share.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Error;
use super::input::{ClusterArgs, Connection, WEBHOOK, namespace_name};
use crate::config::{Role, Source};
use crate::model::labels::{keys, syntax};
use crate::sources::cluster;

/// These ConfigMaps live in the webhook's namespace, so that is what `-n` names.
#[derive(clap::Args)]
pub struct InstallArgs {
    /// The same as --webhook-namespace
    #[arg(long, short, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl InstallArgs {
    pub fn into_cluster(mut self) -> ClusterArgs {
        self.cluster.webhook_namespace = self.namespace.or(self.cluster.webhook_namespace);
        self.cluster
    }
}

pub fn label_value(text: &str) -> Result<String, syntax::Error> {
    syntax::check_name(text).map(|()| text.into())
}

/// The time that `--for` stands for.
pub fn until(duration: Option<SignedDuration>, now: Timestamp) -> Result<Option<Timestamp>, Error> {
    let Some(duration) = duration else { return Ok(None) };
    match now.checked_add(duration).and_then(|until| until.round(jiff::Unit::Second)) {
        Ok(until) if duration.as_secs() > 0 => Ok(Some(until)),
        _ => Err(Error::Usage("--for must be from a second to some years".into())),
    }
}

pub fn sorted_set(names: Vec<String>) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(names))
}

/// The ConfigMaps in the webhook's namespace.
pub struct ConfigMaps<'a> {
    pub connection: &'a Connection,
    pub namespace: String,
    dry_run: bool,
}

impl<'a> ConfigMaps<'a> {
    /// `help` is for a user who has named a namespace that zonespread does not read, such as that of some pods.
    pub fn open(cluster: &'a ClusterArgs, dry_run: bool, help: &str) -> Result<Self, Error> {
        let (connection, namespace) = (cluster.connect()?, cluster.find_webhook_namespace()?);
        // A user who names the namespace needs no right to the registrations.
        let registrations = if cluster.webhook_namespace.is_some() { connection.registrations().ok() } else { None };
        let hooks = registrations.into_iter().flatten().filter_map(|registration| registration.webhooks).flatten();
        let services = hooks.filter(|hook| hook.name == WEBHOOK).map(|hook| hook.client_config.service);
        // A registration with a URL does not say where its replicas are.
        let installed: Option<BTreeSet<_>> = services.map(|service| Some(service?.namespace)).collect();
        if let Some(installed) = installed.filter(|all| !all.is_empty() && !all.contains(&namespace)) {
            let installed = Vec::from_iter(installed).join(", ");
            return Err(Error::Usage(format!(
                "zonespread runs in the namespace {installed}, not in {namespace}: {help}"
            )));
        }
        Ok(Self { connection, namespace, dry_run })
    }

    fn path(&self) -> String {
        cluster::path("/api/v1", Some(&self.namespace), "configmaps")
    }

    pub fn sources(&self) -> Result<Vec<Source>, Error> {
        Ok(self.connection.config_maps(&self.namespace)?.iter().filter_map(Source::from_config_map).collect())
    }

    /// Creates the ConfigMap, or replaces the text of one of the same name and kind.
    pub fn store(&self, map: &Value) -> Result<(), Error> {
        let (meta, query) = (&map["metadata"], if self.dry_run { "?dryRun=All" } else { "" });
        let (name, kind) = (meta["name"].as_str().unwrap_or_default(), &meta["labels"][keys::CONFIG]);
        let path = format!("{}/{name}", self.path());
        match self.connection.get(&path)? {
            None => self.connection.send("POST", &format!("{}{query}", self.path()), Some(map))?,
            // It keeps its labels, annotations and resourceVersion, so a change made meanwhile is a conflict.
            Some(Value::Object(mut stored))
                if stored.get("metadata").is_some_and(|meta| meta["labels"][keys::CONFIG] == *kind) =>
            {
                stored.remove("binaryData");
                stored.insert("data".into(), map["data"].clone());
                self.connection.send("PUT", &format!("{path}{query}"), Some(&stored.into()))?
            }
            Some(_) => {
                let (namespace, kind) = (&self.namespace, kind.as_str().unwrap_or_default());
                return Err(Error::Usage(format!("the ConfigMap {namespace}/{name} exists, and is not a {kind}")));
            }
        };
        Ok(())
    }

    /// It is no error if someone else was first.
    pub fn delete(&self, source: &Source) -> Result<(), Error> {
        let dry_run = Vec::from_iter(self.dry_run.then_some("All"));
        let options = json!({"preconditions": {"uid": source.id}, "dryRun": dry_run});
        match self.connection.send("DELETE", &format!("{}/{}", self.path(), source.name), Some(&options)) {
            Err(error) if error.code() != Some(404) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

pub fn with_role(sources: &[Source], role: Role) -> impl Iterator<Item = &Source> {
    sources.iter().filter(move |source| source.role().is_ok_and(|own| own == role))
}

/// A ConfigMap that a command has made, as the webhook will read it.
pub fn source_of(map: &Value) -> Option<Source> {
    Source::from_config_map(&serde_json::from_value(map.clone()).ok()?)
}
