//! The calls that tell whether the cluster view is on, and what its account may do.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use serde_json::json;

use super::visit::Visit;
use crate::analysis::doctor::view::{self, CORDON_RIGHTS, Right, VIEW, VIEW_RIGHTS};
use crate::cli::Error;
use crate::cli::input::view::runs_with_view;
use crate::config::Snapshot;
use crate::sources::cluster;

impl Visit<'_> {
    /// Returns whether the view is known to be on.
    pub fn view(&mut self, config: Option<&Snapshot>) -> Result<bool, Error> {
        let Some(to) = self.service.clone() else { return Ok(self.view_is_unknown(config)) };
        let Some(pod) = self.if_allowed(VIEW, self.replica())? else { return Ok(false) };
        let Some(pod) = pod else { return Ok(self.view_is_unknown(config)) };
        if !runs_with_view(&pod) {
            self.checks.extend(config.into_iter().flat_map(view::off));
            return Ok(false);
        }
        let account = pod.service_account_name.as_deref().unwrap_or("default");
        let denied = self.denied(&to.namespace, account, &VIEW_RIGHTS)?;
        self.checks.push(view::on(denied.as_deref(), self.sight));
        if config.is_some_and(view::wants_cordons) {
            let denied = self.denied(&to.namespace, account, &CORDON_RIGHTS)?;
            self.checks.push(view::cordons(denied.as_deref()));
        }
        self.addresses(&pod, &to.namespace, config)?;
        Ok(true)
    }

    /// The pod template of the Deployment that is named as the registration's Service.
    pub(super) fn replica(&self) -> Result<Option<PodSpec>, cluster::Error> {
        let Some(to) = &self.service else { return Ok(None) };
        let path = cluster::path("/apis/apps/v1", Some(&to.namespace), &format!("deployments/{}", to.name));
        Ok(self.connection.get_as::<Deployment>(&path)?.and_then(|deployment| deployment.spec?.template.spec))
    }

    /// That is worth a line only where the config needs the view.
    fn view_is_unknown(&mut self, config: Option<&Snapshot>) -> bool {
        if config.is_some_and(|config| !view::off(config).is_empty()) {
            self.checks
                .push(VIEW.unknown("the config uses it, but no Deployment was found that tells whether it is on"));
        }
        false
    }

    /// What the account may not do, such as `watch pods`. `None` if the user may not ask.
    fn denied(&self, namespace: &str, account: &str, rights: &[Right]) -> Result<Option<Vec<String>>, Error> {
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        let mut denied = Vec::new();
        for Right { group, resource, verbs, is_local } in rights {
            for verb in *verbs {
                let what = json!({"group": group, "resource": resource, "verb": verb, "namespace": is_local.then_some(namespace)});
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
