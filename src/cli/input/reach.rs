//! Which namespaces' pods the API server sends to the webhook.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;

use super::{Connection, WEBHOOK};
use crate::analysis::doctor::selects;
use crate::cli::Error;

/// The namespaces that the registration leaves out. Where it cannot be read, the one that the chart always does.
pub fn unreached(connection: Option<&Connection>) -> Result<BTreeSet<String>, Error> {
    match connection.map(ask) {
        Some(Ok(Some(names))) => Ok(names),
        Some(Err(error)) if error.code() != Some(403) => Err(error),
        _ => Ok(["kube-system".into()].into()),
    }
}

fn ask(connection: &Connection) -> Result<Option<BTreeSet<String>>, Error> {
    let registered = connection.registrations()?.into_iter().flat_map(|registration| registration.webhooks);
    let hooks: Vec<_> = registered.flatten().filter(|hook| hook.name == WEBHOOK).collect();
    if hooks.is_empty() {
        return Ok(None);
    }
    let mut all: Vec<Namespace> = connection.list_as("/api/v1/namespaces", ListParams::default())?;
    all.retain(|namespace| !hooks.iter().any(|hook| selects(hook, namespace)));
    Ok(Some(all.into_iter().filter_map(|namespace| namespace.metadata.name).collect()))
}
