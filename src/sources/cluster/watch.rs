//! List, then watch, for ever.
//!
//! kube's own watcher does not serve here. Its backoff starts over with each list, so one that keeps failing is
//! retried every second, and it hides the bookmarks and reconnections that show a quiet watch to be alive.

use std::pin::pin;
use std::time::Duration;

use futures_util::{AsyncBufReadExt, StreamExt};
use kube::Client;
use kube::api::WatchParams;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};
use tracing::warn;

use super::list::Collection;
use super::{Backoff, Error};
use crate::live::Live;

/// The API server ends each watch after this long, so one that outlives it by much is dead.
const WATCH_SECONDS: u32 = 45;
const DEAD_AFTER: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// A watch that lasted this long has worked, and the next fault starts the backoff afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);

/// What a watch tells as it goes. Objects are JSON.
pub enum Event<'a> {
    /// Every object follows as `Listed`. Those that do not were deleted, perhaps while we were cut off.
    ListBegan,
    Listed(&'a str),
    ListEnded,
    /// The API server has accepted a watch, so what was told so far is current, or about to be.
    Watching,
    Applied(&'a str),
    Deleted(&'a str),
    /// Changes are being missed until the next `Watching`.
    Failed(&'a Error),
}

/// The events of a kind whose list is short enough to hold.
pub enum Change<T> {
    /// All that exist.
    Listed(Vec<T>),
    Applied(T),
    Deleted(T),
}

pub struct Watch<'a> {
    /// Its name in logs and metrics.
    pub name: &'static str,
    pub client: Client,
    pub of: Collection,
    pub live: &'a Live,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Watch<'_> {
    /// Parses each object, and keeps of it what `shrink` returns.
    pub async fn follow<K: DeserializeOwned, T>(self, shrink: fn(K) -> T, mut on_change: impl FnMut(Change<T>)) {
        let (name, mut listed) = (self.name, Vec::new());
        let read = |json: &str| {
            let object = serde_json::from_str(json);
            object.inspect_err(|error| warn!(watch = name, %error, "an object is unreadable")).ok().map(shrink)
        };
        self.run(|event| match event {
            Event::ListBegan => listed.clear(),
            Event::Listed(json) => listed.extend(read(json)),
            Event::ListEnded => on_change(Change::Listed(std::mem::take(&mut listed))),
            Event::Applied(json) => read(json).map(Change::Applied).into_iter().for_each(&mut on_change),
            Event::Deleted(json) => read(json).map(Change::Deleted).into_iter().for_each(&mut on_change),
            Event::Watching | Event::Failed(_) => {}
        })
        .await;
    }

    pub async fn run(self, mut on_event: impl FnMut(Event<'_>)) {
        self.live.touch(self.name);
        let mut backoff = Backoff::new();
        loop {
            let Err(error) = self.list_and_watch(&mut on_event, &mut backoff).await;
            on_event(Event::Failed(&error));
            // 410 only says that our resourceVersion is too old.
            if error.code() != Some(410) {
                warn!(watch = self.name, %error, "the watch failed, and will start again");
            }
            backoff.wait().await;
        }
    }

    async fn list_and_watch(
        &self,
        on_event: &mut impl FnMut(Event<'_>),
        backoff: &mut Backoff,
    ) -> Result<std::convert::Infallible, Error> {
        on_event(Event::ListBegan);
        let on_item = |_: &str, json: &str| {
            on_event(Event::Listed(json));
            Ok(())
        };
        let mut version = self.of.list(&self.client, on_item).await?;
        on_event(Event::ListEnded);
        self.live.touch(self.name);
        loop {
            let started = Instant::now();
            let ended = timeout(DEAD_AFTER, self.watch(&mut version, on_event)).await;
            if started.elapsed() >= HEALTHY_AFTER {
                *backoff = Backoff::new();
            } else if matches!(ended, Ok(Ok(()))) {
                backoff.wait().await;
            }
            ended.map_err(|_| Error::Timeout)??;
        }
    }

    async fn watch(&self, version: &mut String, on_event: &mut impl FnMut(Event<'_>)) -> Result<(), Error> {
        let Collection { path, params, .. } = &self.of;
        let params = WatchParams {
            label_selector: params.label_selector.clone(),
            field_selector: params.field_selector.clone(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request =
            kube::core::Request::new(path).watch(&params, version).map_err(|cause| Error::malformed(path, cause))?;
        let mut lines =
            pin!(self.client.request_stream(self.of.accept(request, "PartialObjectMetadata")).await?.lines());
        self.live.touch(self.name);
        on_event(Event::Watching);
        let malformed = |cause| Error::malformed(path, cause);
        while let Some(line) = lines.next().await {
            let line = line.map_err(kube::Error::ReadEvents)?;
            let event: WatchEvent<'_> = serde_json::from_str(&line).map_err(malformed)?;
            let json = event.object.get();
            match event.r#type {
                "ADDED" | "MODIFIED" => on_event(Event::Applied(json)),
                "DELETED" => on_event(Event::Deleted(json)),
                "ERROR" => return Err(Error::Refused(serde_json::from_str(json).map_err(malformed)?)),
                _bookmark => {}
            }
            *version = serde_json::from_str::<Versioned>(json).map_err(malformed)?.metadata.resource_version;
            self.live.touch(self.name);
        }
        Ok(())
    }
}
