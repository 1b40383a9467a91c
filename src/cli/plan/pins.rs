//! `--pins`

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;

use crate::cli::Error;
use crate::cli::input::ClusterArgs;
use crate::cli::input::view::runs_with_pins;
use crate::sources::cluster;

#[derive(clap::Args)]
pub struct PinsArgs {
    /// Pin pods to their zones, which turns the cluster view on too [default: as the install does]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pins: Option<bool>,
}

impl PinsArgs {
    /// Without the flag, the install is asked if `may_ask` is set. If it cannot be found or read, pins are off.
    pub fn are_on(&self, cluster: &ClusterArgs, may_ask: bool) -> Result<bool, Error> {
        if self.pins.is_some() || !may_ask {
            return Ok(self.pins == Some(true));
        }
        let Ok(namespace) = cluster.find_webhook_namespace() else { return Ok(false) };
        let path = cluster::path("/apis/apps/v1", Some(&namespace), "deployments");
        let ours = ListParams::default().labels("app.kubernetes.io/name=zonespread");
        let all = match cluster.connect()?.list_as::<Deployment>(&path, ours) {
            Err(error) if error.is_forbidden() => Vec::new(),
            other => other?,
        };
        Ok(all.into_iter().filter_map(|one| one.spec?.template.spec).any(|pod| runs_with_pins(&pod)))
    }
}
