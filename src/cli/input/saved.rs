//! A saved cluster, with the time at which it was saved.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;

use super::files;
use super::partial::Published;
use crate::analysis::inventory::{Inventory, latest_time};
use crate::cli::Error;
use crate::health::History;
use crate::manifest::objects::{NoKind, Object};
use crate::view::{HomeLease, Ledger};

#[derive(Default)]
pub struct Saved {
    pub inventory: Inventory,
    /// Empty unless the webhook's Leases were saved too.
    pub published: Published,
    /// The latest time in any object. `None` if no object has one.
    pub time: Option<Timestamp>,
}

/// Reads what `kubectl get nodes,pods,namespaces -A -o json` saved. Objects of other kinds only help to tell the time.
pub fn read(paths: &[PathBuf]) -> Result<Saved, Error> {
    let (mut saved, now) = (Saved::default(), Timestamp::now());
    files::objects(paths, &mut |object: Object<'_>| {
        match (object.kind, object.name) {
            ("", _) => return Err(NoKind.into()),
            ("Lease", History::LEASE) => {
                saved.published.history = History::from_lease(&object.parse::<Lease>()?.metadata).unwrap_or_default();
            }
            ("Lease", Ledger::LEASE_NAME) => {
                saved.published.ledger = Some(Arc::new(Ledger::read(&object.parse::<Lease>()?.metadata, now)));
            }
            ("Lease", name) if HomeLease::run_of(name).is_some() => {
                saved.published.homes.extend(HomeLease::read(&object.parse::<Lease>()?.metadata));
            }
            _ => _ = saved.inventory.add(object)?,
        }
        saved.time = saved.time.max(latest_time(object, now));
        Ok(())
    })?;
    saved.inventory.settle();
    saved.time = saved.time.max(saved.published.history.addresses.as_ref().and_then(|reading| reading.read_at));
    Ok(saved)
}
