//! A list and the watches that follow it, for as long as each can resume where the last one ended.
//!
//! The first watch starts after the list's first page. The API server remembers only about 75 s of changes, so one
//! that started after the last page of a long list would be refused every time.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http_body_util::BodyExt;
use kube::api::WatchParams;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info, warn};

use super::retry::{Call, Retry, cannot_resume, offered_token};
use super::{Event, Object, Watch};
use crate::sources::cluster::list::{Collection, PageEnd};
use crate::sources::cluster::{Backoff, Error, send};

/// The API server accepts a watch at once, before it has anything to tell.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);
/// A new watch first tells what we missed, or that it cannot. It has caught up when it pauses, or soon if it never does.
const PAUSE: Duration = Duration::from_millis(100);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(2);
/// A watch that lasted this long has worked, and the next fault starts the backoff afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);
/// A new watch waits for this check, and must catch up within the slack.
const VERSION_CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// An outage of this length leaves time to restore etcd.
const LONG_OUTAGE: Duration = Duration::from_secs(5);
/// After a refresh, the next waits for this long, and for four times as long as the list took.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);
const UNAVAILABLE_RETRY: Duration = Duration::from_secs(10);

struct Session<'a, F> {
    watch: &'a Watch<'a>,
    refresh: &'a Notify,
    /// The list and the watch take turns on one task, so nothing ever waits for this lock.
    on_event: &'a Mutex<F>,
    is_listed: AtomicBool,
    has_caught_up: AtomicBool,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

/// One session after another.
pub async fn run(watch: &Watch<'_>, refresh: &Notify, on_event: impl FnMut(Event<'_>)) {
    if !watch.of.is_optional {
        watch.live.touch(watch.name);
    }
    let (on_event, mut backoff, mut told_code) = (&Mutex::new(on_event), Backoff::new(), None);
    loop {
        let session = Session { watch, refresh, on_event, is_listed: false.into(), has_caught_up: false.into() };
        let (error, lasted) = match session.first_page().await {
            Ok(page) => {
                let began = Instant::now();
                let Err(error) = tokio::select! {
                    biased;
                    ended = session.lists(page.next) => ended,
                    ended = session.watches(page.version) => ended,
                };
                (error, began.elapsed())
            }
            Err(error) => (error, Duration::ZERO),
        };
        if lasted >= HEALTHY_AFTER {
            (backoff, told_code) = (Backoff::new(), None);
        }
        if session.is_unavailable(&error) {
            if std::mem::replace(&mut told_code, error.code()) != error.code() {
                info!(watch = watch.name, %error, "an optional kind is not available, so the view does without it");
            }
            watch.live.forget_watch(watch.name);
            session.tell(Event::Unavailable(&error));
            // An API server that has just started forbids everything for a moment.
            let _ = timeout(UNAVAILABLE_RETRY, backoff.wait()).await;
        } else {
            warn!(watch = watch.name, %error, lists_again = true, "the watch failed, and will go on");
            session.tell(Event::Failed(&error));
            if lasted < HEALTHY_AFTER {
                backoff.wait_after(&error).await;
            }
        }
    }
}

impl<F: FnMut(Event<'_>)> Session<'_, F> {
    fn tell(&self, event: Event<'_>) {
        (self.on_event.lock())(event);
    }

    fn tell_if_current(&self) {
        if self.is_listed.load(Ordering::Relaxed) && self.has_caught_up.load(Ordering::Relaxed) {
            self.watch.live.touch(self.watch.name);
            self.tell(Event::Watching);
        }
    }

    fn is_unavailable(&self, error: &Error) -> bool {
        self.watch.of.is_optional && matches!(error.code(), Some(403 | 404))
    }

    fn ends_session(&self, error: &Error) -> bool {
        cannot_resume(error) || self.is_unavailable(error)
    }

    /// The rest of the first list, and then each that is asked for.
    async fn lists(&self, next: Option<String>) -> Result<Infallible, Error> {
        self.other_pages(next).await?;
        self.is_listed.store(true, Ordering::Relaxed);
        self.watch.live.touch(self.watch.name);
        self.tell_if_current();
        loop {
            self.refresh.notified().await;
            info!(watch = self.watch.name, "listing again, while the watch goes on");
            let began = Instant::now();
            self.other_pages(self.first_page().await?.next).await?;
            sleep(REFRESH_INTERVAL.max(began.elapsed() * 4)).await;
        }
    }

    async fn first_page(&self) -> Result<PageEnd, Error> {
        self.page(None).await
    }

    async fn other_pages(&self, mut next: Option<String>) -> Result<(), Error> {
        while next.is_some() {
            next = self.page(next).await?.next;
        }
        self.tell(Event::ListEnded);
        Ok(())
    }

    /// Tries until it has the page, or the session must end.
    async fn page(&self, mut token: Option<String>) -> Result<PageEnd, Error> {
        let Watch { name, client, of, .. } = self.watch;
        let mut retry = Retry::new(name, Call::List);
        loop {
            if token.is_none() {
                self.tell(Event::ListBegan);
            }
            let on_item = |_: &str, json: &str| {
                self.tell(Event::Listed(json));
                Ok(())
            };
            let error = match of.page(client, token.clone(), on_item).await {
                Ok(page) => return Ok(page),
                Err(error) => error,
            };
            // Pages of different versions do no harm, since the watch tells of every change between them.
            match offered_token(&error) {
                Some(offered) if token.is_some() => token = Some(offered),
                _ if self.ends_session(&error) => return Err(error),
                _ if self.is_listed.load(Ordering::Relaxed) => {}
                _ => self.tell(Event::Failed(&error)),
            }
            retry.wait_after(&error).await;
        }
    }

    async fn watches(&self, mut version: String) -> Result<Infallible, Error> {
        let (mut retry, mut failing_since) = (Retry::new(self.watch.name, Call::Watch), None);
        let mut is_in_doubt = false;
        loop {
            let (began, version_before) = (Instant::now(), version.clone());
            let ended = self.one_watch(&mut version, is_in_doubt, &mut failing_since).await;
            let has_lasted = self.has_caught_up.swap(false, Ordering::Relaxed) && began.elapsed() >= HEALTHY_AFTER;
            if has_lasted {
                retry = Retry::new(self.watch.name, Call::Watch);
            }
            is_in_doubt = ended.is_err() || version == version_before;
            match ended {
                Ok(()) if has_lasted => {}
                Ok(()) => retry.wait().await,
                Err(error) if self.ends_session(&error) => return Err(error),
                Err(error) => {
                    failing_since.get_or_insert_with(Instant::now);
                    self.tell(Event::Failed(&error));
                    retry.wait_after(&error).await;
                }
            }
        }
    }

    /// After etcd was restored from a backup, a watch from our version is accepted and tells nothing. So this runs after
    /// each watch that failed or told nothing. If the check itself fails, it runs again after the next.
    ///
    /// A list that is `NotOlderThan` our version would fail too, but so it can where the watch cache only lags.
    async fn check_version(&self, ours: &str) -> Result<(), Error> {
        let Watch { name, client, of, .. } = self.watch;
        let newest = timeout(VERSION_CHECK_TIMEOUT, of.newest_version(client)).await.unwrap_or(Err(Error::Timeout));
        match newest.map(|newest| (newest.parse::<u64>(), ours.parse::<u64>())) {
            Ok((Ok(newest), Ok(ours))) if newest < ours => {
                let cause = format!("the resourceVersion went back from {ours} to {newest}, as when etcd is restored");
                return Err(Error::malformed(&of.path, cause));
            }
            Ok(_) => {}
            Err(error) => debug!(watch = name, %error, "cannot check the resourceVersion"),
        }
        Ok(())
    }

    /// Until the API server ends it. The client's read timeout ends one that has gone silent.
    async fn one_watch(
        &self,
        version: &mut String,
        is_in_doubt: bool,
        failing_since: &mut Option<Instant>,
    ) -> Result<(), Error> {
        let Watch { client, of: of @ Collection { path, params, .. }, .. } = self.watch;
        let params = WatchParams {
            label_selector: params.label_selector.clone(),
            field_selector: params.field_selector.clone(),
            ..WatchParams::default().timeout(self.watch.seconds())
        };
        let request =
            kube::core::Request::new(path).watch(&params, version).map_err(|cause| Error::malformed(path, cause))?;
        let accepted = timeout(ACCEPT_TIMEOUT, send(client, of.accept(request, "PartialObjectMetadata")));
        let mut body = accepted.await.map_err(|_| Error::Timeout)??.into_body();
        // Only now, when the API server is known to answer.
        if is_in_doubt {
            self.check_version(version).await?;
        }
        // Half a line that is left at the end comes again with the next watch.
        let (mut line, began, mut has_caught_up) = (Vec::new(), Instant::now(), false);
        loop {
            let next = if has_caught_up { Ok(body.frame().await) } else { timeout(PAUSE, body.frame()).await };
            if !has_caught_up && (next.is_err() || began.elapsed() >= LONGEST_CATCH_UP) {
                has_caught_up = true;
                self.has_caught_up.store(true, Ordering::Relaxed);
                self.tell_if_current();
                // A restored etcd may have passed our version already, and then only a list shows what was undone.
                if failing_since.take().is_some_and(|since| since.elapsed() >= LONG_OUTAGE) {
                    self.refresh.notify_one();
                }
            }
            let Ok(frame) = next else { continue };
            let Some(frame) = frame else { return if has_caught_up { Ok(()) } else { Err(Error::EndedAtOnce) } };
            let bytes = frame?.into_data().unwrap_or_default();
            let mut from = 0;
            for end in memchr::memchr_iter(b'\n', &bytes) {
                line.extend_from_slice(&bytes[from..end]);
                self.tell_line(&line, version)?;
                line.clear();
                from = end + 1;
                tokio::task::yield_now().await;
            }
            line.extend_from_slice(&bytes[from..]);
        }
    }

    fn tell_line(&self, line: &[u8], version: &mut String) -> Result<(), Error> {
        let malformed = |cause| Error::malformed(&self.watch.of.path, cause);
        let event: WatchEvent<'_> = serde_json::from_slice(line).map_err(malformed)?;
        let json = event.object.get();
        match event.r#type {
            "ADDED" | "MODIFIED" => self.tell(Event::Applied(json)),
            "DELETED" => self.tell(Event::Deleted(json)),
            "ERROR" => return Err(Error::Refused(serde_json::from_str(json).map_err(malformed)?)),
            _bookmark => {}
        }
        // One odd object is no reason to list them all again: the next brings a newer version.
        if let Ok(Object::<Version> { metadata }) = serde_json::from_str(json) {
            *version = metadata.resource_version;
        }
        self.tell_if_current();
        Ok(())
    }
}
