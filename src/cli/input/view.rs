//! The cluster view for a command: the server's own, built once from lists.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use kube::api::ListParams;

use super::ClusterArgs;
use crate::cli::{Error, output};
use crate::config::Config;
use crate::manifest::objects::Object;
use crate::placement::events;
use crate::sources::cluster;
use crate::view::{Blindness, Kind, View};

#[derive(Default, clap::Args)]
pub struct ViewArgs {
    /// Decide by the cluster's nodes, pods and volumes [default: as the install does]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    cluster_view: Option<bool>,
}

pub fn runs_with_view(pod: &PodSpec) -> bool {
    has_flag(pod, "--cluster-view", "ZONESPREAD_CLUSTER_VIEW") || runs_with_pins(pod)
}

pub fn runs_with_pins(pod: &PodSpec) -> bool {
    has_flag(pod, "--pins", "ZONESPREAD_PINS")
}

fn has_flag(pod: &PodSpec, flag: &str, variable_name: &str) -> bool {
    let is_set = |variable: &k8s_openapi::api::core::v1::EnvVar| {
        variable.name == variable_name && variable.value.as_deref() == Some("true")
    };
    pod.containers.iter().any(|container| {
        container.args.iter().flatten().any(|arg| arg == flag) || container.env.iter().flatten().any(is_set)
    })
}

impl ViewArgs {
    /// `is_live` says that the command reads the cluster anyway. Only then is the install asked.
    pub fn is_on(&self, cluster: &ClusterArgs, is_live: bool) -> Result<bool, Error> {
        let namespace = match self.cluster_view {
            None if is_live => cluster.find_webhook_namespace(),
            given => return Ok(given == Some(true)),
        };
        let Ok(namespace) = namespace else { return Ok(false) };
        let path = cluster::path("/apis/apps/v1", Some(&namespace), "deployments");
        let ours = ListParams::default().labels("app.kubernetes.io/name=zonespread");
        match cluster.connect()?.list_as::<Deployment>(&path, ours) {
            Ok(all) => Ok(all.into_iter().filter_map(|one| one.spec?.template.spec).any(|pod| runs_with_view(&pod))),
            Err(error) if error.is_forbidden() => {
                output::warn("you may not see whether the install has the cluster view on, so this is without it");
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Writes nothing. Where the user may not list a kind, the view is blind as the server's would be.
pub fn from_cluster(cluster: &ClusterArgs, config: &Config, now: Timestamp) -> Result<View, Error> {
    let (connection, namespace, mut view) =
        (cluster.connect()?, cluster.find_webhook_namespace().ok(), View::default());
    // With no install there are no Leases.
    for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::Lease || namespace.is_some()) {
        let ((plural, of), mut unreadable) =
            (cluster::view::collection(kind, namespace.as_deref().unwrap_or_default()), 0);
        let listed = connection.list(&of.path, of.params, &mut |object: Object<'_>| {
            match events::read(kind, object.json, &config.snapshot, |name| config.namespace(name), now) {
                Ok(event) => event.into_iter().for_each(|event| view.apply(event, now)),
                Err(_) => unreadable += 1,
            }
            Ok(())
        });
        match listed {
            Err(error) if kind.is_optional() && error.code() == Some(404) => {}
            Err(error) if error.is_forbidden() => {
                output::warn(&format!(
                    "you may not list {plural}, so the webhook's own decision may differ from this one"
                ));
                view.set_blindness(kind, Some(Blindness::Forbidden));
            }
            other => other?,
        }
        if unreadable > 0 {
            output::warn(&format!("{unreadable} of the {plural} cannot be read, and are left out of the view"));
        }
    }
    Ok(view)
}
