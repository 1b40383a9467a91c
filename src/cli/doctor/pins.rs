//! The calls that tell whether pins work: the replicas' rights, a fence as a dry run, and the fences that stand.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::view::Replica;
use super::visit::Visit;
use crate::analysis::doctor::install::logs;
use crate::analysis::doctor::pins::{self, FENCES, RIGHTS, TEMPLATE, Trial};
use crate::analysis::doctor::probe::Answer;
use crate::cli::Error;
use crate::config::Snapshot;
use crate::model::node::Node;
use crate::sources::cluster;
use crate::view::NodeInfo;

impl Visit<'_> {
    /// `config` is the cluster's. It and `nodes` are `None` if the user may not read them.
    pub fn pins(&mut self, replica: &Replica, config: Option<&Snapshot>, nodes: Option<&[Node]>) -> Result<(), Error> {
        let namespace = &fence_namespace(replica);
        let denied = self.denied(replica, namespace, &RIGHTS)?;
        self.checks.push(pins::rights(denied.as_deref(), namespace));

        let Some(nodes) = nodes else { return Ok(()) };
        let nodes = Vec::from_iter(nodes.iter().map(|node| NodeInfo::of(node.clone(), self.now.as_second())));
        if let Some(trial) = self.if_allowed(FENCES, self.try_fence(namespace, &nodes))? {
            self.checks.push(pins::trial(&trial, namespace));
        }

        let pods = self.connection.list_as::<Pod>(
            &cluster::path("/api/v1", Some(namespace), "pods"),
            ListParams::default().fields(cluster::UNFINISHED),
        );
        let Some(pods) = self.if_allowed(FENCES, pods)? else { return Ok(()) };
        let hosts = BTreeSet::from_iter(pods.iter().filter_map(|pod| pod.spec.as_ref()?.node_name.as_ref()));
        let fenced = nodes.iter().filter(|info| hosts.contains(&info.node.name)).filter_map(|info| info.node.zone());
        let mut pauses = config.iter().flat_map(|config| &config.pauses);
        let is_paused = pauses.any(|pause| pause.is_live(self.now) && pause.is_for_all_pods());
        let logs = self.service.as_ref().map(logs).unwrap_or_default();
        self.checks.extend(pins::coverage(&nodes, &fenced.collect(), is_paused, &logs));
        Ok(())
    }

    fn try_fence(&self, namespace: &str, nodes: &[NodeInfo]) -> Result<Trial, Error> {
        // A refusal by a policy and one by RBAC have the same status, so the user's right is asked for first.
        let what =
            json!({"spec": {"resourceAttributes": {"verb": "create", "resource": "pods", "namespace": namespace}}});
        let review =
            self.connection.send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", Some(&what))?;
        let path = cluster::path("/api/v1", Some(namespace), &format!("podtemplates/{TEMPLATE}"));
        let Some(template) = self.connection.get(&path)? else { return Ok(Trial::NoTemplate) };
        if review.object["status"]["allowed"] != true {
            return Ok(Trial::UserMayNotCreate);
        }
        if nodes.is_empty() {
            return Ok(Trial::NoNode);
        }
        let fence: Value = template["template"].clone();
        Ok(match self.send(&fence, namespace)? {
            Err(Answer::Refused(cause) | Answer::CallFailed(cause)) => Trial::Refused(cause),
            _ => Trial::Accepted,
        })
    }
}

/// From the replicas' `--fence-namespace`, which has a default.
fn fence_namespace(replica: &Replica) -> String {
    let containers = &replica.pod.containers;
    let args = containers.iter().flat_map(|container| &container.args).flatten();
    let mut words = args.flat_map(|arg| arg.splitn(2, '=')).skip_while(|word| *word != "--fence-namespace");
    let mut variables = containers.iter().flat_map(|container| &container.env).flatten();
    let variable = || variables.find(|variable| variable.name == "ZONESPREAD_FENCE_NAMESPACE")?.value.as_deref();
    words.nth(1).or_else(variable).map_or_else(|| format!("{}-fences", replica.namespace), Into::into)
}
