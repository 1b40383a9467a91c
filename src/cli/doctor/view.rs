//! The calls that tell whether the cluster view is on, and what its account may do.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use serde_json::json;

use super::visit::Visit;
use crate::analysis::doctor::Features;
use crate::analysis::doctor::view::{self, CORDON_RIGHTS, OPTIONAL_RIGHTS, Right, VIEW, VIEW_RIGHTS};
use crate::cli::Error;
use crate::cli::input::view::{runs_with_pins, runs_with_view};
use crate::config::Snapshot;
use crate::model::autoscaler::AutoscalerStatus;
use crate::sources::cluster;

/// The replicas' pod template, and the namespace that they run in.
pub struct Replica {
    pub namespace: String,
    pub pod: PodSpec,
}

impl Visit<'_> {
    pub fn view(&mut self, config: Option<&Snapshot>) -> Result<(Features, Option<Replica>), Error> {
        let Some(pod) = self.if_allowed(VIEW, self.replica())? else { return Ok(Default::default()) };
        let (Some(to), Some(pod)) = (&self.service, pod) else {
            if config.is_some_and(|config| !view::off(config).is_empty()) {
                self.checks.push(VIEW.unknown("the config uses it, but no Deployment shows whether it is on"));
            }
            return Ok(Default::default());
        };
        let replica = Replica { namespace: to.namespace.clone(), pod };
        self.own_namespace(&replica)?;
        if !runs_with_view(&replica.pod) {
            self.checks.extend(config.into_iter().flat_map(view::off));
            return Ok((Features::default(), Some(replica)));
        }
        let denied = self.denied(&replica, &replica.namespace, &VIEW_RIGHTS)?;
        self.checks.push(view::on(denied.as_deref(), self.view_state));
        if denied.is_some_and(|denied| denied.is_empty()) {
            let denied = self.denied(&replica, AutoscalerStatus::NAMESPACE, &OPTIONAL_RIGHTS)?;
            self.checks.extend(view::partly_forbidden(&denied.unwrap_or_default()));
        }
        if config.is_some_and(view::wants_cordons) {
            let denied = self.denied(&replica, &replica.namespace, &CORDON_RIGHTS)?;
            self.checks.push(view::cordons(denied.as_deref()));
        }
        self.addresses(&replica.pod, &replica.namespace, config)?;
        Ok((Features { view: true, pins: runs_with_pins(&replica.pod) }, Some(replica)))
    }

    /// The pod template of the Deployment that is named as the registration's Service.
    pub(super) fn replica(&self) -> Result<Option<PodSpec>, cluster::Error> {
        let Some(to) = &self.service else { return Ok(None) };
        let path = cluster::path("/apis/apps/v1", Some(&to.namespace), &format!("deployments/{}", to.name));
        Ok(self.connection.get_as::<Deployment>(&path)?.and_then(|deployment| deployment.spec?.template.spec))
    }

    /// What the replicas may not do, such as `watch pods`. `None` if the user may not ask.
    pub(super) fn denied(
        &self,
        replica: &Replica,
        namespace: &str,
        rights: &[Right],
    ) -> Result<Option<Vec<String>>, Error> {
        let (own, account) = (&replica.namespace, replica.pod.service_account_name.as_deref().unwrap_or("default"));
        let user = format!("system:serviceaccount:{own}:{account}");
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{own}")];
        let mut denied = Vec::new();
        for Right { group, resource, verbs, is_local, name } in rights {
            for verb in *verbs {
                let namespace = is_local.then_some(namespace);
                let what =
                    json!({"group": group, "resource": resource, "verb": verb, "namespace": namespace, "name": name});
                let review = json!({"spec": {"user": user, "groups": groups, "resourceAttributes": what}});
                match self.connection.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(&review))
                {
                    Err(error) if error.is_forbidden() => return Ok(None),
                    other => denied
                        .extend((other?.object["status"]["allowed"] != true).then(|| format!("{verb} {resource}"))),
                }
            }
        }
        Ok(Some(denied))
    }
}
