//! The call for the free addresses that the replicas have published.

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::visit::Visit;
use crate::analysis::doctor::addresses::{self, ADDRESSES};
use crate::cli::Error;
use crate::cli::input::history;
use crate::config::Snapshot;

impl Visit<'_> {
    pub fn addresses(&mut self, replica: &PodSpec, namespace: &str, config: Option<&Snapshot>) -> Result<(), Error> {
        let settings = config.map(|config| config.auto_cordon.clone()).unwrap_or_default();
        if !replica.containers.iter().any(has_page) {
            self.checks.extend(addresses::without_page(&settings));
        } else if let Some(history) = self.if_allowed(ADDRESSES, history::in_namespace(self.connection, namespace))? {
            self.checks.extend(addresses::with_page(&history, &settings, self.now));
        }
        Ok(())
    }
}

fn has_page(container: &Container) -> bool {
    container.args.iter().flatten().any(|arg| arg.starts_with("--addresses-url"))
        || container.env.iter().flatten().any(|variable| variable.name == "ZONESPREAD_ADDRESSES_URL")
}
