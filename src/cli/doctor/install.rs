//! The calls that follow a pod's way to the webhook: its registration, Service, certificate and config.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, ServiceReference};
use kube::api::ListParams;

use super::visit::Visit;
use crate::analysis::doctor::install::{self, CERTIFICATE, CONFIG, ENDPOINTS, REGISTRATION};
use crate::analysis::doctor::{Code, Subject, pause};
use crate::cli::Error;
use crate::cli::input::WEBHOOK;
use crate::config::Config;
use crate::sources::cluster;

impl Visit<'_> {
    /// Checks the install, and returns its config if that could be read.
    pub fn install(
        &mut self,
        webhook_namespace: Option<&str>,
        dry_run_in: Option<&str>,
    ) -> Result<Option<Config>, Error> {
        let registrations = self.if_allowed(REGISTRATION, self.connection.all_registrations())?;
        let mut found: Vec<_> = (registrations.iter().flatten())
            .filter_map(|all| Some((all, all.webhooks.iter().flatten().find(|hook| hook.name == WEBHOOK)?)))
            .collect();
        let namespace_of = |hook: &MutatingWebhook| hook.client_config.service.as_ref().map(|to| to.namespace.clone());
        found.retain(|(_, hook)| webhook_namespace.zip(namespace_of(hook)).is_none_or(|(wanted, own)| wanted == own));
        if found.len() > 1 {
            let names = Vec::from_iter(found.iter().filter_map(|(all, _)| all.metadata.name.as_deref())).join(", ");
            let help = "remove all but one, or check each with --webhook-namespace";
            self.checks.push(REGISTRATION.warning(
                Code::SeveralInstalls,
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
        self.checks.extend(install::order(name, registrations.as_deref().unwrap_or_default()));
        self.registration = Some((*registration).clone());
        self.service = hook.client_config.service.clone();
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
        if let Some(config) = &config {
            self.checks.extend(install::config(&config.snapshot, webhook_namespace));
            self.checks.extend(pause::pauses(&config.snapshot, self.now));
        }
        Ok(config)
    }
}
