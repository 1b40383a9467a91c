//! List once, then watch for ever. Each watch resumes where the last one ended.
//!
//! kube's own watcher does not serve here. Its backoff starts over with each list, so one that keeps failing was
//! retried every second, and it took 295 s to notice a dead watch. It also hides the bookmarks and reconnections
//! that show a quiet watch to be alive, and parses every object whole.

mod retry;
mod session;
#[cfg(test)]
mod tests;

use std::time::Duration;

use indexmap::IndexMap;
use kube::Client;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tracing::warn;

use super::Error;
use super::list::Collection;
use crate::live::Live;

/// The API server ends each watch after this long, so a connection that is silent for much longer is dead.
const WATCH_SECONDS: u32 = 30;
const URGENT_WATCH_SECONDS: u32 = 10;
/// The time to start the next watch.
const SLACK_SECONDS: u32 = 5;
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs((WATCH_SECONDS + SLACK_SECONDS) as u64);

/// What a watch tells as it goes. Objects are JSON.
pub enum Event<'a> {
    /// Every object follows as `Listed`. If it comes again before `ListEnded`, the list starts over.
    ///
    /// The watch runs during the list. Once an object has been `Applied` or `Deleted`, ignore its `Listed` copy.
    ListBegan,
    Listed(&'a str),
    /// The objects that were not told of since `ListBegan` were deleted, perhaps while we were cut off.
    ListEnded,
    /// What was told so far is current. While all is well, it comes at least once in [`Watch::longest_silence`].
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
struct Object<M> {
    metadata: M,
}

#[derive(Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
struct Name {
    namespace: String,
    name: String,
}

impl Watch<'_> {
    /// Parses each object, and keeps of it what `shrink` returns. No change is told before the first whole list.
    pub async fn follow<K: DeserializeOwned, T>(self, shrink: fn(K) -> T, mut on_change: impl FnMut(Change<T>)) {
        let name = self.name;
        let read = |json: &str| {
            let object = serde_json::from_str(json);
            object.inspect_err(|error| warn!(watch = name, %error, "an object is unreadable")).ok().map(shrink)
        };
        let name_of = |json: &str| serde_json::from_str::<Object<Name>>(json).map(|it| it.metadata).unwrap_or_default();
        // The list under way, with `None` for an object that was deleted during it.
        let (mut listing, mut has_listed) = (None::<IndexMap<Name, Option<T>>>, false);
        self.run(|event| match event {
            Event::ListBegan => listing = Some(IndexMap::new()),
            Event::Listed(json) => {
                if let Some(listing) = &mut listing {
                    listing.entry(name_of(json)).or_insert_with(|| read(json));
                }
            }
            Event::ListEnded => {
                has_listed = true;
                on_change(Change::Listed(listing.take().unwrap_or_default().into_values().flatten().collect()));
            }
            Event::Applied(json) | Event::Deleted(json) => {
                let exists = matches!(event, Event::Applied(_));
                if let Some(listing) = &mut listing {
                    listing.insert(name_of(json), if exists { read(json) } else { None });
                }
                if has_listed && let Some(object) = read(json) {
                    on_change(if exists { Change::Applied(object) } else { Change::Deleted(object) });
                }
            }
            Event::Failed(error) if error.is_forbidden() => warn!(watch = name, "its RBAC rule is missing"),
            Event::Watching | Event::Failed(_) | Event::Unavailable(_) => {}
        })
        .await;
    }

    pub async fn run(self, on_event: impl FnMut(Event<'_>)) {
        self.run_with(&Notify::new(), on_event).await;
    }

    /// `refresh` asks for a further list. The watch goes on meanwhile, so what was told stays current.
    pub async fn run_with(self, refresh: &Notify, on_event: impl FnMut(Event<'_>)) {
        session::run(&self, refresh, on_event).await;
    }

    /// A watch that has not told `Watching` for this long is in trouble, even if it has not failed yet.
    pub fn longest_silence(&self) -> Duration {
        Duration::from_secs((self.seconds() + SLACK_SECONDS).into())
    }

    fn seconds(&self) -> u32 {
        if self.of.is_urgent { URGENT_WATCH_SECONDS } else { WATCH_SECONDS }
    }
}
