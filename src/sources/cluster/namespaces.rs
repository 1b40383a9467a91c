//! Namespaces' metadata, for their flag and pool.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use k8s_openapi::api::core::v1;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, Client};
use parking_lot::Mutex;
use tracing::warn;

use super::Error;
use super::bucket::Bucket;
use super::list::Collection;
use super::watch::{Change, Watch};
use crate::config::Namespace;
use crate::live::{self, Live};
use crate::model::labels::syntax;

/// A third of the time that the API server gives a review.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(1);
/// Callers are not authenticated, and may name any namespace.
const LOOK_UPS_PER_SECOND: f64 = 100.0;

static LOOK_UPS: LazyLock<Mutex<Bucket>> = LazyLock::new(|| Mutex::new(Bucket::new(LOOK_UPS_PER_SECOND)));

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

/// Asks for a namespace that is so new that its first pod has overtaken the watch. `None` if it does not exist.
///
/// The answer is not cached: the watch is about to bring it, and an entry made here could outlive a deletion.
pub async fn look_up(client: Client, name: String) -> Option<Namespace> {
    // The name goes into a URL.
    if !syntax::is_dns_name(&name) {
        return None;
    }
    if !LOOK_UPS.lock().take() {
        return Some(Namespace::UNKNOWN);
    }
    let found = tokio::time::timeout(LOOK_UP_TIMEOUT, Api::<Metadata>::all(client).get_opt(&name)).await;
    match found.map_err(|_| Error::Timeout).and_then(|found| Ok(found?)) {
        Ok(found) => found.map(|found| Namespace::from(&found.metadata)),
        Err(error) => {
            warn!(namespace = name, %error, "cannot look up a namespace");
            Some(Namespace::UNKNOWN)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_namespace_is_unknown_past_the_rate_of_look_ups() {
        let answer = async |_| Ok::<_, Infallible>(hyper::Response::new(String::from(r#"{"metadata": {}}"#)));
        let client = Client::new(tower::service_fn(answer), "n");
        for _second in 0..2 {
            let mut answered = 0;
            for _ in 0..150 {
                answered += usize::from(!look_up(client.clone(), "new".into()).await.unwrap().is_unknown);
            }
            assert_eq!(answered, 100);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
