//! Namespaces' metadata, for their flag and pool.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, Client};
use tracing::warn;

use super::Error;
use super::list::Collection;
use super::watch::{Change, Watch};
use crate::config::Namespace;
use crate::live::{self, Live};
use crate::model::labels::syntax;

/// A third of the time that the API server gives a review.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(1);

pub type Metadata = PartialObjectMeta<v1::Namespace>;

pub async fn follow(client: Client, live: Arc<Live>) {
    let of = Collection { only_metadata: true, ..Collection::new("/api/v1/namespaces", ListParams::default()) };
    let shrink = |object: Metadata| {
        let namespace = live::share(Namespace::from(&object.metadata));
        (object.metadata.name.unwrap_or_default().into_boxed_str(), namespace)
    };
    Watch { name: "namespaces", client, of, live: &live }
        .follow(shrink, |change| match change {
            Change::Listed(all) => live.replace_namespaces(all),
            Change::Applied((name, namespace)) => drop(live.edit_namespaces(|all| all.insert(name, namespace))),
            Change::Deleted((name, _)) => drop(live.edit_namespaces(|all| all.remove(&name))),
        })
        .await;
}

/// Asks for a namespace that is so new that its first pod has overtaken the watch.
///
/// The answer is not cached: the watch is about to bring it, and an entry made here could outlive a deletion.
pub async fn look_up(client: Client, name: String) -> Namespace {
    // The name goes into a URL.
    if !syntax::is_dns_name(&name) {
        return Namespace::PLAIN;
    }
    let found = tokio::time::timeout(LOOK_UP_TIMEOUT, Api::<Metadata>::all(client).get_opt(&name)).await;
    match found.map_err(|_| Error::Timeout).and_then(|found| Ok(found?)) {
        Ok(found) => found.map_or(Namespace::PLAIN, |found| Namespace::from(&found.metadata)),
        Err(error) => {
            warn!(namespace = name, %error, "cannot look up a namespace");
            Namespace::UNKNOWN
        }
    }
}
