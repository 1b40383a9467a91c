//! The calls that `doctor` makes. One that the user may not make leaves its check unknown, and the rest go on.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, ServiceReference};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use serde_json::Value;

use crate::analysis::doctor::install::{self, CERTIFICATE, CONFIG, ENDPOINTS, REGISTRATION};
use crate::analysis::doctor::pools::{self, NODES};
use crate::analysis::doctor::probe::{Answer, DRY_RUN, MARK, Probe};
use crate::analysis::doctor::{Check, Subject, selects};
use crate::cli::Error;
use crate::cli::input::{Connection, WEBHOOK, inventory};
use crate::config::Config;
use crate::model::node_pool::NodePool;
use crate::sources::cluster;

/// How many namespaces the dry run tries, where quotas or policies refuse its pod.
const NAMESPACES_TRIED: usize = 5;
/// How long a replica may take to see a config that has only just changed.
const SETTLE: Duration = Duration::from_secs(2);

pub struct Visit<'a> {
    pub connection: &'a Connection,
    pub now: Timestamp,
    pub checks: Vec<Check>,
}

impl Visit<'_> {
    fn if_allowed<T>(&mut self, subject: Subject<'_>, result: Result<T, impl Into<Error>>) -> Result<Option<T>, Error> {
        match result.map_err(Into::into) {
            Err(error) if error.code() == Some(403) => {
                self.checks.push(subject.unknown(error.to_string()));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Checks the install, and returns its config if that could be read.
    pub fn install(
        &mut self,
        webhook_namespace: Option<&str>,
        dry_run_in: Option<&str>,
    ) -> Result<Option<Config>, Error> {
        let registrations = self.if_allowed(REGISTRATION, self.connection.registrations())?;
        let mut found: Vec<_> = (registrations.iter().flatten())
            .filter_map(|all| Some((all, all.webhooks.iter().flatten().find(|hook| hook.name == WEBHOOK)?)))
            .collect();
        let namespace_of = |hook: &MutatingWebhook| hook.client_config.service.as_ref().map(|to| to.namespace.clone());
        found.retain(|(_, hook)| webhook_namespace.zip(namespace_of(hook)).is_none_or(|(wanted, own)| wanted == own));
        if found.len() > 1 {
            let names = Vec::from_iter(found.iter().filter_map(|(all, _)| all.metadata.name.as_deref())).join(", ");
            let help = "remove all but one, or check each with --webhook-namespace";
            self.checks.push(REGISTRATION.warning(
                "several-installs",
                format!("each of {names} holds the webhook"),
                help,
            ));
        }
        let Some((registration, hook)) = found.first() else {
            if registrations.is_some() {
                self.checks.push(install::unregistered());
            }
            let config = self.config(webhook_namespace)?;
            if registrations.is_none() {
                self.dry_run(&MutatingWebhook::default(), &[], dry_run_in, config.as_ref())?;
            }
            return Ok(config);
        };

        let namespaces = self.connection.list_as("/api/v1/namespaces", ListParams::default());
        let namespaces = self.if_allowed(Subject("namespaces"), namespaces)?.unwrap_or_default();
        let name = registration.metadata.name.as_deref().unwrap_or_default();
        self.checks.extend(install::registration(name, hook, &namespaces));
        match &hook.client_config.service {
            Some(to) => self.service(registration, hook, to)?,
            None => self.checks.push(ENDPOINTS.unknown("the registration has a URL, so only the dry run can tell")),
        }
        let webhook_namespace = webhook_namespace.map(String::from).or(namespace_of(hook));
        let config = self.config(webhook_namespace.as_deref())?;
        // `-n` with the webhook's own namespace names the install: no pod there is sent to it.
        self.dry_run(
            hook,
            &namespaces,
            dry_run_in.filter(|name| Some(*name) != webhook_namespace.as_deref()),
            config.as_ref(),
        )?;
        Ok(config)
    }

    fn service(
        &mut self,
        registration: &MutatingWebhookConfiguration,
        hook: &MutatingWebhook,
        to: &ServiceReference,
    ) -> Result<(), Error> {
        let (connection, name) = (self.connection, &to.name);
        let path = |api, plural: &str| cluster::path(api, Some(&to.namespace), plural);
        let own = ListParams::default().labels(&format!("kubernetes.io/service-name={name}"));
        let both = connection.get_as(&path("/api/v1", &format!("services/{name}"))).and_then(|service| {
            Ok((service, connection.list_as(&path("/apis/discovery.k8s.io/v1", "endpointslices"), own)?))
        });
        if let Some((service, slices)) = self.if_allowed(ENDPOINTS, both)? {
            self.checks.push(install::endpoints(to, service.as_ref(), &slices));
        }

        let is_injected =
            registration.metadata.annotations.iter().any(|all| all.contains_key("cert-manager.io/inject-ca-from"));
        let name = format!("{name}-{}", if is_injected { "cert-manager" } else { "tls" });
        let secret = self.if_allowed(CERTIFICATE, connection.get_as(&path("/api/v1", &format!("secrets/{name}"))))?;
        let serving = secret.and_then(|secret| {
            let (check, serving) = install::certificate(&name, secret.as_ref(), to, self.now);
            self.checks.push(check);
            serving
        });
        self.checks.push(install::ca_bundle(hook, to, serving.as_ref(), self.now));
        Ok(())
    }

    fn config(&mut self, webhook_namespace: Option<&str>) -> Result<Option<Config>, Error> {
        let Some(webhook_namespace) = webhook_namespace else {
            self.checks.push(CONFIG.unknown("name its namespace with --webhook-namespace"));
            return Ok(None);
        };
        let config = self.if_allowed(CONFIG, self.connection.config(webhook_namespace))?;
        self.checks.extend(config.iter().flat_map(|config| install::config(&config.snapshot, webhook_namespace)));
        Ok(config)
    }

    fn dry_run(
        &mut self,
        hook: &MutatingWebhook,
        all: &[Namespace],
        given: Option<&str>,
        config: Option<&Config>,
    ) -> Result<(), Error> {
        let own = self.connection.namespace.as_str();
        let open =
            all.iter().filter(|namespace| selects(hook, namespace) && namespace.metadata.deletion_timestamp.is_none());
        let mut names: Vec<_> = open.filter_map(|namespace| namespace.metadata.name.as_deref()).collect();
        names.retain(|name| given.is_none_or(|given| given == *name));
        names.sort_by_key(|name| (*name != own, *name != "default", name.starts_with("kube-")));
        names.extend(all.is_empty().then_some(given.unwrap_or(own)));

        let probe = Probe::new(config.unwrap_or(&Config::from_iter([])), self.now);
        let mut answers = Vec::new();
        for name in names.into_iter().take(NAMESPACES_TRIED) {
            let mut answer = self.ask(&probe, name)?;
            if config.is_some_and(|config| !probe.agrees(&answer, config)) {
                std::thread::sleep(SETTLE);
                answer = self.ask(&probe, name)?;
            }
            if !matches!(answer, Answer::Refused(_)) {
                answers = vec![(name, answer)];
                break;
            }
            answers.push((name, answer));
        }
        self.checks.push(match answers.first() {
            Some((name, answer)) => probe.judge(answer, name, hook, config),
            None => DRY_RUN.warning(
                "unproven",
                format!(
                    "it proves nothing: the registration selects no namespace{}",
                    given.map(|name| format!(" named {name}")).unwrap_or_default()
                ),
                "label a namespace so that the registration's namespaceSelector matches it",
            ),
        });
        Ok(())
    }

    fn ask(&self, probe: &Probe, namespace: &str) -> Result<Answer, Error> {
        let create = |pod: &Value| {
            self.connection.send("POST", &cluster::path("/api/v1", Some(namespace), "pods?dryRun=All"), Some(pod))
        };
        let answer = create(&probe.flagged).and_then(|reply| match Answer::of(&reply.object) {
            Some(marked) => Ok(marked),
            None => {
                let is_ours =
                    |warning: &String| warning.contains(MARK) && warning.contains(crate::model::labels::keys::ENABLED);
                Ok(if create(&probe.provoking)?.warnings.iter().any(is_ours) {
                    Answer::Warned
                } else {
                    Answer::Silence
                })
            }
        });
        match answer {
            Err(cluster::Error::Refused(status)) => Ok(if status.message.contains(WEBHOOK) {
                Answer::CallFailed(status.message)
            } else {
                Answer::Refused(status.message)
            }),
            Err(error @ cluster::Error::Timeout) => Ok(Answer::Refused(error.to_string())),
            other => Ok(other?),
        }
    }

    pub fn pools(&mut self, config: Option<&Config>) -> Result<(), Error> {
        let Some(nodes) = self.if_allowed(NODES, inventory::nodes(self.connection))? else { return Ok(()) };
        self.checks.push(pools::nodes(&nodes));
        let Some(config) = config else { return Ok(()) };
        // Without the NodePools, every pool that has scaled to zero would look stranded.
        if let Some(node_pools) = self.if_allowed(Subject("pools"), self.node_pools())? {
            self.checks.extend(pools::pools(&config.snapshot, &nodes, &node_pools, self.now));
        }
        Ok(())
    }

    /// None, where Karpenter's CRD does not exist.
    fn node_pools(&self) -> Result<Vec<NodePool>, Error> {
        let Some(group) = self.connection.get("/apis/karpenter.sh")? else { return Ok(Vec::new()) };
        let version = group["preferredVersion"]["version"].as_str().unwrap_or("v1");
        match self.connection.list_as(&format!("/apis/karpenter.sh/{version}/nodepools"), ListParams::default()) {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            other => Ok(other?),
        }
    }
}
