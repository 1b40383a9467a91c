//! The calls that tell whether pins work: the replicas' rights, a fence as a dry run, and the fences that stand.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::api::ListParams;
use serde::Deserialize;

use super::view::Replica;
use super::visit::Visit;
use crate::analysis::doctor::image;
use crate::analysis::doctor::install::{gates, logs};
use crate::analysis::doctor::ledger::{self, ZONES};
use crate::analysis::doctor::pins::{self, CREATE_PODS, FENCES, RIGHTS, Trial};
use crate::analysis::doctor::probe::Answer;
use crate::cli::Error;
use crate::cli::input::view::runs_with_pins;
use crate::config::{Config, Snapshot};
use crate::model::labels::keys;
use crate::pins::default_namespace;
use crate::pins::fences::{self, FencePod};
use crate::pins::hosts::Hosts;
use crate::pins::manifest::{TEMPLATE_NAME, Template};
use crate::sources::cluster;
use crate::view::{Ledger, View};

/// What could be read of the fences.
#[derive(Default)]
pub struct Fences {
    pub template: Option<PodSpec>,
    pub pods: Vec<Pod>,
}

impl Visit<'_> {
    /// Whether the replicas may create pods next to their Secret. The right can outlast the pins.
    pub(super) fn own_namespace(&mut self, replica: &Replica) -> Result<(), Error> {
        let is_told_to = runs_with_pins(&replica.pod) && fence_namespace(replica) == replica.namespace;
        if is_told_to || self.denied(replica, &replica.namespace, &CREATE_PODS)?.is_some_and(|denied| denied.is_empty())
        {
            self.checks.push(pins::beside_the_secret(&replica.namespace));
        }
        Ok(())
    }

    /// `config` is the cluster's. It and `view` are `None` if the user may not read them.
    pub fn pins(&mut self, replica: &Replica, config: Option<&Config>, view: Option<&View>) -> Result<Fences, Error> {
        let namespace = &fence_namespace(replica);
        let denied = self.denied(replica, namespace, &RIGHTS)?;
        self.checks.push(pins::rights(denied.as_deref(), namespace));
        self.checks.extend(self.registration.as_ref().map(gates));
        let Some(mut hosts) = view.map(Hosts::of) else {
            self.checks.push(FENCES.unknown("they are not checked, since the nodes are not known"));
            return Ok(Fences::default());
        };
        let defaults = Config::from_iter([]);
        let config = &config.unwrap_or(&defaults).snapshot;
        let template = self.if_allowed(FENCES, self.template(namespace))?;
        if let Some(Some(template)) = &template {
            hosts = hosts.for_template(template);
        }
        if let Some(template) = &template {
            let trial = self.try_fences(namespace, template.as_ref(), config, &hosts)?;
            self.checks.push(pins::trial(&trial, namespace));
        }

        let path = cluster::path("/api/v1", Some(namespace), "pods");
        let pods = self.connection.list_as::<Pod>(&path, ListParams::default().labels(keys::FENCE));
        let pods = self.if_allowed(FENCES, pods)?;
        let standing = pods.as_ref().map(|pods| Vec::from_iter(pods.iter().map(FencePod::of)));
        if let Some((pods, standing)) = pods.as_ref().zip(standing.as_ref()) {
            let logs = self.service.as_ref().map(logs).unwrap_or_default();
            self.checks.extend(pins::standing(standing, &hosts, fences::are_paused(config, self.now), &logs, self.now));
            self.checks.extend(image::crashing_fences(pods, namespace));
        }
        self.ledger(replica, standing.as_deref())?;
        let template = template.flatten().and_then(|template| PodSpec::deserialize(&template.pod["spec"]).ok());
        Ok(Fences { template, pods: pods.unwrap_or_default() })
    }

    fn ledger(&mut self, replica: &Replica, fences: Option<&[FencePod]>) -> Result<(), Error> {
        let name = format!("leases/{}", Ledger::LEASE_NAME);
        let path = cluster::path("/apis/coordination.k8s.io/v1", Some(&replica.namespace), &name);
        match self.if_allowed(ZONES, self.connection.get_as::<Lease>(&path))? {
            Some(Some(lease)) => {
                self.checks.extend(ledger::findings(&Ledger::read(&lease.metadata, self.now), fences, self.now))
            }
            Some(None) => self.checks.push(ZONES.unknown("no replica has written the Lease that lists stalled zones")),
            None => {}
        }
        Ok(())
    }

    fn template(&self, namespace: &str) -> Result<Option<Template>, cluster::Error> {
        let get = |api, plural| {
            self.connection.get(&cluster::path(api, Some(namespace), &format!("{plural}/{TEMPLATE_NAME}")))
        };
        let Some(mut stored) = get("/api/v1", "podtemplates")? else { return Ok(None) };
        let owner = get("/apis/apps/v1", "daemonsets")?;
        let daemon_set_uid = owner.and_then(|owner| owner["metadata"]["uid"].as_str().map(Into::into));
        Ok(Some(Template { pod: stored["template"].take(), daemon_set_uid }))
    }

    fn try_fences(
        &self,
        namespace: &str,
        template: Option<&Template>,
        config: &Snapshot,
        hosts: &Hosts,
    ) -> Result<Trial, Error> {
        let Some(template) = template else { return Ok(Trial::NoTemplate) };
        if !self.may_create_pods(namespace)? {
            return Ok(Trial::UserMayNotCreate);
        }
        let all = fences::trial(template, config, hosts, self.now);
        for fence in &all {
            if let Err(Answer::Refused(cause) | Answer::CallFailed(cause)) = self.send(fence, namespace)? {
                return Ok(Trial::Refused(cause));
            }
        }
        Ok(if all.is_empty() { Trial::NoNode } else { Trial::Accepted })
    }
}

/// From the replicas' `--fence-namespace`, which has a default.
fn fence_namespace(replica: &Replica) -> String {
    let containers = &replica.pod.containers;
    let args = containers.iter().flat_map(|container| &container.args).flatten();
    let mut words = args.flat_map(|arg| arg.splitn(2, '=')).skip_while(|word| *word != "--fence-namespace");
    let mut variables = containers.iter().flat_map(|container| &container.env).flatten();
    let variable = || variables.find(|variable| variable.name == "ZONESPREAD_FENCE_NAMESPACE")?.value.as_deref();
    words.nth(1).or_else(variable).map_or_else(|| default_namespace(&replica.namespace), Into::into)
}
