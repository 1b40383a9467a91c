//! List once, then watch for ever. Each watch resumes where the last one ended.
//!
//! kube's own watcher does not serve here. Its backoff starts over with each list, so one that keeps failing was
//! retried every second, and it took 295 s to notice a dead watch. It also hides the bookmarks and reconnections
//! that show a quiet watch to be alive, and parses every object whole.

#[cfg(test)]
mod tests;

use std::time::Duration;

use http_body_util::BodyExt;
use kube::Client;
use kube::api::WatchParams;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::list::{Collection, Next};
use super::{Backoff, Error, send};
use crate::live::Live;

/// The API server ends each watch after this long, so a connection that is silent for much longer is dead.
const WATCH_SECONDS: u32 = 30;
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// The API server accepts a watch at once, before it has anything to tell.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);
/// A new watch first tells what we missed, or that it cannot. It has caught up when it pauses, or soon if it never does.
const PAUSE: Duration = Duration::from_millis(100);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(2);
/// A watch that lasted this long has worked, and the next fault starts the backoff afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);

const UNAVAILABLE_RETRY: Duration = Duration::from_secs(10);

/// What a watch tells as it goes. Objects are JSON.
pub enum Event<'a> {
    /// Every object follows as `Listed`. Those that do not were deleted, perhaps while we were cut off.
    /// If it comes again before `ListEnded`, the list starts over.
    ListBegan,
    Listed(&'a str),
    ListEnded,
    /// A watch has caught up, so what was told so far is current.
    Watching,
    Applied(&'a str),
    Deleted(&'a str),
    /// Changes are held up until the next `Watching`. Nothing that was told is void: a list goes on with its next
    /// page and a watch from its last event, unless `ListBegan` follows.
    Failed(&'a Error),
    /// An optional kind is not installed, or is forbidden. All that was told is void, and a list follows if that changes.
    Unavailable(&'a Error),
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
            Event::Failed(error) if error.is_forbidden() => warn!(watch = name, "its RBAC rule is missing"),
            Event::Watching | Event::Failed(_) | Event::Unavailable(_) => {}
        })
        .await;
    }

    pub async fn run(self, mut on_event: impl FnMut(Event<'_>)) {
        if !self.of.is_optional {
            self.live.touch(self.name);
        }
        let (mut next, mut backoff, mut told_code) = (None, Backoff::new(), None);
        loop {
            let (started, is_watch) = (Instant::now(), matches!(next, Some(Next::Watch(_))));
            let ended = match &mut next {
                Some(Next::Watch(version)) => self.watch(version, &mut on_event).await,
                Some(Next::Page(token)) => {
                    self.list(Some(token.clone()), &mut on_event).await.map(|to| next = Some(to))
                }
                None => self.list(None, &mut on_event).await.map(|to| next = Some(to)),
            };
            let has_lasted = is_watch && started.elapsed() >= HEALTHY_AFTER;
            if has_lasted {
                backoff = Backoff::new();
            }
            match ended {
                Ok(()) if is_watch && !has_lasted => backoff.wait().await,
                Ok(()) => {}
                Err(error) if self.of.is_optional && matches!(error.code(), Some(403 | 404)) => {
                    next = None;
                    if std::mem::replace(&mut told_code, error.code()) != error.code() {
                        info!(watch = self.name, %error, "an optional kind is not available, so the view does without it");
                    }
                    self.live.forget_watch(self.name);
                    on_event(Event::Unavailable(&error));
                    tokio::time::sleep(UNAVAILABLE_RETRY).await;
                }
                Err(error) => {
                    next.take_if(|_| cannot_resume(&error));
                    warn!(watch = self.name, %error, lists_again = next.is_none(), "the watch failed, and will go on");
                    on_event(Event::Failed(&error));
                    backoff.wait_after(&error).await;
                }
            }
        }
    }

    /// One page of the list.
    async fn list(&self, token: Option<String>, on_event: &mut impl FnMut(Event<'_>)) -> Result<Next, Error> {
        if token.is_none() {
            on_event(Event::ListBegan);
        }
        let on_item = |_: &str, json: &str| {
            on_event(Event::Listed(json));
            Ok(())
        };
        let next = self.of.page(&self.client, token, on_item).await?;
        if matches!(next, Next::Watch(_)) {
            on_event(Event::ListEnded);
            self.live.touch(self.name);
        }
        Ok(next)
    }

    /// One watch, until the API server ends it. The client's read timeout ends one that has gone silent.
    async fn watch(&self, version: &mut String, on_event: &mut impl FnMut(Event<'_>)) -> Result<(), Error> {
        let Collection { path, params, .. } = &self.of;
        let params = WatchParams {
            label_selector: params.label_selector.clone(),
            field_selector: params.field_selector.clone(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request =
            kube::core::Request::new(path).watch(&params, version).map_err(|cause| Error::malformed(path, cause))?;
        let accepted = timeout(ACCEPT_TIMEOUT, send(&self.client, self.of.accept(request, "PartialObjectMetadata")));
        let mut body = accepted.await.map_err(|_| Error::Timeout)??.into_body();
        // Half a line that is left at the end comes again with the next watch.
        let (mut line, began, mut has_caught_up) = (Vec::new(), Instant::now(), false);
        loop {
            let next = if has_caught_up { Ok(body.frame().await) } else { timeout(PAUSE, body.frame()).await };
            if !has_caught_up && (next.is_err() || began.elapsed() >= LONGEST_CATCH_UP) {
                has_caught_up = true;
                self.live.touch(self.name);
                on_event(Event::Watching);
            }
            let Ok(frame) = next else { continue };
            let Some(frame) = frame else { return if has_caught_up { Ok(()) } else { Err(Error::EndedAtOnce) } };
            let bytes = frame?.into_data().unwrap_or_default();
            let mut from = 0;
            for end in memchr::memchr_iter(b'\n', &bytes) {
                line.extend_from_slice(&bytes[from..end]);
                self.tell(&line, version, on_event)?;
                line.clear();
                from = end + 1;
                tokio::task::yield_now().await;
            }
            line.extend_from_slice(&bytes[from..]);
        }
    }

    fn tell(&self, line: &[u8], version: &mut String, on_event: &mut impl FnMut(Event<'_>)) -> Result<(), Error> {
        let malformed = |cause| Error::malformed(&self.of.path, cause);
        let event: WatchEvent<'_> = serde_json::from_slice(line).map_err(malformed)?;
        let json = event.object.get();
        match event.r#type {
            "ADDED" | "MODIFIED" => on_event(Event::Applied(json)),
            "DELETED" => on_event(Event::Deleted(json)),
            "ERROR" => return Err(Error::Refused(serde_json::from_str(json).map_err(malformed)?)),
            _bookmark => {}
        }
        // One odd object is no reason to list them all again: the next brings a newer version.
        if let Ok(Versioned { metadata }) = serde_json::from_str(json) {
            *version = metadata.resource_version;
        }
        self.live.touch(self.name);
        Ok(())
    }
}

/// Whether asking again from the same place would only fail again.
fn cannot_resume(error: &Error) -> bool {
    match error {
        // Our version is too old, or, after etcd was restored from a backup, too new.
        Error::Refused(status) => {
            let mut causes = status.details.iter().flat_map(|details| &details.causes);
            status.code == 410 || causes.any(|cause| cause.reason == "ResourceVersionTooLarge")
        }
        Error::Malformed { .. } => true,
        _ => false,
    }
}
