//! The cluster view for a command: the server's own, built once from lists.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use kube::api::ListParams;

use super::partial::Reader;
use super::{ClusterArgs, inventory};
use crate::analysis::report::{Install, Unseen};
use crate::cli::{Error, output};
use crate::config::Config;
use crate::manifest::objects::Object;
use crate::placement::events;
use crate::sources::cluster;
use crate::view::{Blindness, Kind, View};

/// How the webhook is taken to run.
#[derive(Default, clap::Args)]
pub struct ModeArgs {
    /// Decide by the cluster's nodes, pods and volumes [default: as the install does]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    cluster_view: Option<bool>,
    /// Pin pods to their zones, which implies --cluster-view [default: as the install does]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pins: Option<bool>,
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

impl ModeArgs {
    /// The flags; else the Deployment, if the command reads the cluster anyway; else `guess`.
    pub fn resolve(
        &self,
        cluster: &ClusterArgs,
        is_live: bool,
        reader: &mut Reader,
        guess: impl FnOnce() -> Install,
    ) -> Result<Install, Error> {
        let mut pods = Vec::new();
        match (self.cluster_view, self.pins) {
            (Some(false), Some(true)) => return Err(Error::Usage("--pins needs the cluster view".into())),
            (Some(false), _) => return Ok(Install::default()),
            (_, Some(true)) => return Ok(Install { has_view: true, has_pins: true }),
            (Some(true), Some(false)) => return Ok(Install { has_view: true, has_pins: false }),
            _ if !is_live => {}
            _ => {
                if let Some(namespace) = reader.webhook_namespace(cluster, Unseen::Install)? {
                    pods = reader.allowed(Unseen::Install, replicas(cluster, &namespace))?.unwrap_or_default();
                }
            }
        }
        let found = if pods.is_empty() {
            guess()
        } else {
            Install { has_view: pods.iter().any(runs_with_view), has_pins: pods.iter().any(runs_with_pins) }
        };
        Ok(Install {
            has_view: self.cluster_view.unwrap_or(found.has_view),
            has_pins: self.pins.unwrap_or(found.has_pins),
        })
    }
}

/// The pod template of each of our Deployments.
fn replicas(cluster: &ClusterArgs, namespace: &str) -> Result<Vec<PodSpec>, Error> {
    let path = cluster::path("/apis/apps/v1", Some(namespace), "deployments");
    let ours = ListParams::default().labels("app.kubernetes.io/name=zonespread");
    let all = cluster.connect()?.list_as::<Deployment>(&path, ours)?;
    Ok(all.into_iter().filter_map(|one| one.spec?.template.spec).collect())
}

/// Writes nothing. Where the user may not list a kind, the view is blind as the server's would be.
pub fn from_cluster(
    cluster: &ClusterArgs,
    config: &Config,
    reader: &mut Reader,
    now: Timestamp,
) -> Result<View, Error> {
    let (connection, namespace, mut view) =
        (cluster.connect()?, reader.webhook_namespace(cluster, Unseen::Leases)?, View::default());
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
            Err(error)
                if error.is_forbidden()
                    && Kind::KARPENTERS.contains(&kind)
                    && !inventory::is_served(connection, kind)? => {}
            Err(error) if error.is_forbidden() => {
                view.set_blindness(kind, Some(Blindness::Forbidden));
                // A quota bears only on the wake term.
                reader.unseen.extend((kind != Kind::Quota).then(|| Unseen::of(kind)));
                // Without nodes, the other kinds say nothing.
                if kind == Kind::Node {
                    break;
                }
            }
            other => other?,
        }
        if unreadable > 0 {
            output::warn(&format!("{unreadable} of the {plural} cannot be read, and are left out of the view"));
        }
    }
    Ok(view)
}
