//! List, then watch, for ever.
//!
//! kube's own watcher does not serve here. Its backoff starts over with each list, so one that keeps failing is
//! retried every second, and it hides the bookmarks and reconnections that show a quiet watch to be alive.

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};
use tracing::warn;

use super::{Backoff, Error, call};
use crate::live::Live;

const PAGE: u32 = 250;
/// The API server ends each watch after this long, so one that outlives it by much is dead.
const WATCH_SECONDS: u32 = 45;
const DEAD_AFTER: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// A watch that lasted this long has worked, and the next fault starts the backoff afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);

pub enum Change<T> {
    /// All that exist. What is missing was deleted, perhaps while we were cut off.
    Listed(Vec<T>),
    Applied(T),
    Deleted(T),
}

/// Calls `on_page` with each page of a list, and returns the list's resourceVersion.
pub async fn list<K>(api: &Api<K>, params: &ListParams, mut on_page: impl FnMut(Vec<K>)) -> Result<String, Error>
where
    K: Clone + DeserializeOwned + Debug,
{
    let mut params = params.clone().limit(PAGE);
    loop {
        let page = call(api.list(&params)).await?;
        on_page(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(page.metadata.resource_version.unwrap_or_default());
        }
    }
}

pub struct Watch<'a, K, T> {
    /// Its name in logs and metrics.
    pub name: &'static str,
    pub api: Api<K>,
    pub params: ListParams,
    /// Keeps the little that is needed of an object, so that a long list is never held whole.
    pub shrink: fn(K) -> T,
    pub live: &'a Live,
}

impl<K: Resource + Clone + DeserializeOwned + Debug, T> Watch<'_, K, T> {
    pub async fn run(self, mut on_change: impl FnMut(Change<T>)) {
        self.live.touch(self.name);
        let mut backoff = Backoff::new();
        loop {
            let Err(error) = self.list_and_watch(&mut on_change, &mut backoff).await;
            // 410 only says that our resourceVersion is too old.
            if error.code() != Some(410) {
                warn!(watch = self.name, %error, "the watch failed, and will start again");
            }
            backoff.wait().await;
        }
    }

    async fn list_and_watch(
        &self,
        on_change: &mut impl FnMut(Change<T>),
        backoff: &mut Backoff,
    ) -> Result<std::convert::Infallible, Error> {
        let mut all = Vec::new();
        let mut version = list(&self.api, &self.params, |page| all.extend(page.into_iter().map(self.shrink))).await?;
        on_change(Change::Listed(all));
        self.live.touch(self.name);
        loop {
            let started = Instant::now();
            let ended = timeout(DEAD_AFTER, self.watch(&mut version, on_change)).await;
            if started.elapsed() >= HEALTHY_AFTER {
                *backoff = Backoff::new();
            } else if matches!(ended, Ok(Ok(()))) {
                backoff.wait().await;
            }
            ended.map_err(|_| Error::Timeout)??;
        }
    }

    async fn watch(&self, version: &mut String, on_change: &mut impl FnMut(Change<T>)) -> Result<(), Error> {
        let params = WatchParams {
            label_selector: self.params.label_selector.clone(),
            field_selector: self.params.field_selector.clone(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let mut events = pin!(self.api.watch(&params, version).await?);
        self.live.touch(self.name);
        while let Some(event) = events.next().await {
            let (object, change): (K, fn(T) -> Change<T>) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, Change::Applied),
                WatchEvent::Deleted(object) => (object, Change::Deleted),
                WatchEvent::Bookmark(bookmark) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(Error::Refused(status)),
            };
            if let Some(newer) = &object.meta().resource_version {
                version.clone_from(newer);
            }
            on_change(change((self.shrink)(object)));
            self.live.touch(self.name);
        }
        Ok(())
    }
}
