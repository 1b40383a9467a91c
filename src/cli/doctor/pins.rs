//! The calls that tell whether pins work: the replicas' rights, a fence as a dry run, and the fences that stand.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use serde_json::json;

use super::view::Replica;
use super::visit::Visit;
use crate::analysis::doctor::install::logs;
use crate::analysis::doctor::pins::{self, FENCES, RIGHTS, Trial};
use crate::analysis::doctor::probe::Answer;
use crate::cli::Error;
use crate::config::{Config, Snapshot};
use crate::model::labels::keys;
use crate::pins::default_namespace;
use crate::pins::fences::{self, FencePod};
use crate::pins::hosts::Hosts;
use crate::pins::manifest::{TEMPLATE_NAME, Template};
use crate::sources::cluster;
use crate::view::View;

impl Visit<'_> {
    /// `config` is the cluster's. It and `view` are `None` if the user may not read them.
    pub fn pins(&mut self, replica: &Replica, config: Option<&Config>, view: Option<&View>) -> Result<(), Error> {
        let namespace = &fence_namespace(replica);
        let denied = self.denied(replica, namespace, &RIGHTS)?;
        self.checks.push(pins::rights(denied.as_deref(), namespace));
        let Some(hosts) = view.map(Hosts::of) else {
            self.checks.push(FENCES.unknown("they are not checked, since the nodes are not known"));
            return Ok(());
        };
        let defaults = Config::from_iter([]);
        let config = &config.unwrap_or(&defaults).snapshot;
        if let Some(trial) = self.if_allowed(FENCES, self.try_fences(namespace, config, &hosts))? {
            self.checks.push(pins::trial(&trial, namespace));
        }

        let path = cluster::path("/api/v1", Some(namespace), "pods");
        let pods = self.connection.list_as::<Pod>(&path, ListParams::default().labels(keys::FENCE));
        if let Some(pods) = self.if_allowed(FENCES, pods)? {
            let pods = Vec::from_iter(pods.iter().map(FencePod::of));
            let logs = self.service.as_ref().map(logs).unwrap_or_default();
            self.checks.extend(pins::standing(&pods, &hosts, fences::are_paused(config, self.now), &logs, self.now));
        }
        Ok(())
    }

    fn try_fences(&self, namespace: &str, config: &Snapshot, hosts: &Hosts) -> Result<Trial, Error> {
        let get = |api, plural| {
            self.connection.get(&cluster::path(api, Some(namespace), &format!("{plural}/{TEMPLATE_NAME}")))
        };
        let Some(mut stored) = get("/api/v1", "podtemplates")? else { return Ok(Trial::NoTemplate) };
        let owner = get("/apis/apps/v1", "daemonsets")?;
        let daemon_set_uid = owner.and_then(|owner| owner["metadata"]["uid"].as_str().map(Into::into));
        let template = Template { pod: stored["template"].take(), daemon_set_uid };

        // RBAC and a policy both refuse with 403, so ask first whether the user may create pods at all.
        let what = json!({"verb": "create", "resource": "pods", "namespace": namespace});
        let (path, review) =
            ("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", json!({"spec": {"resourceAttributes": what}}));
        if self.connection.send("POST", path, Some(&review))?.object["status"]["allowed"] != true {
            return Ok(Trial::UserMayNotCreate);
        }
        let all = fences::trial(&template, config, hosts, self.now);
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
