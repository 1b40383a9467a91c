//! One watch's events, applied to the view, and how long the view may serve without them.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{info, warn};

use super::inputs::Inputs;
use crate::live::{Cluster, Live, clock};
use crate::placement::events;
use crate::sources::cluster::watch;
use crate::view::{Blindness, Event, Key, Kind};

/// How long the view still serves after its watch has failed. That covers most relists, and an API server's restart.
const GRACE: Duration = Duration::from_secs(10);
const ZONE_WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Feed<'a> {
    kind: Kind,
    name: &'static str,
    live: &'a Live,
    cluster: &'a Cluster,
    pub inputs: Inputs,
    listing: Option<Listing>,
    longest_silence: Duration,
    /// When the view goes blind, unless the watch is heard first. `None` while it is blind.
    serves_until: Option<Instant>,
    has_synced: bool,
    warned_of_zone: Option<Instant>,
}

/// A list under way. The view is changed in place, since building a second one would double the memory.
struct Listing {
    /// What the view held when the list began, and nothing has brought since.
    unlisted: HashSet<Key>,
    /// What the watch has told of since. The list's copy of these may be older.
    watched: HashSet<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    List,
    Watch,
}

impl<'a> Feed<'a> {
    pub fn new(
        kind: Kind,
        name: &'static str,
        live: &'a Live,
        cluster: &'a Cluster,
        longest_silence: Duration,
    ) -> Self {
        Self {
            kind,
            name,
            live,
            cluster,
            inputs: Inputs::new(live),
            listing: None,
            longest_silence,
            serves_until: None,
            has_synced: false,
            warned_of_zone: None,
        }
    }

    pub fn tell(&mut self, event: watch::Event<'_>) {
        match event {
            watch::Event::ListBegan => {
                let held = self.cluster.view().keys(self.kind);
                self.listing = Some(Listing { unlisted: held.into_iter().collect(), watched: HashSet::new() });
                self.inputs = Inputs::new(self.live);
            }
            watch::Event::Listed(json) => self.read(json, Origin::List),
            watch::Event::Applied(json) => self.read(json, Origin::Watch),
            watch::Event::Deleted(json) => self.remove_object(json, Origin::Watch),
            watch::Event::ListEnded => {
                if let Some(listing) = self.listing.take() {
                    self.remove_all(listing.unlisted);
                }
            }
            watch::Event::Watching => {
                self.has_synced = true;
                if self.serves_until.replace(Instant::now() + self.longest_silence).is_none() {
                    self.set_blindness(None);
                }
            }
            watch::Event::Unavailable(error) => {
                let held = self.cluster.view().keys(self.kind);
                self.remove_all(held);
                self.stop_serving(error.is_forbidden().then_some(Blindness::Forbidden));
            }
            watch::Event::Failed(error) => match self.serves_until {
                _ if error.is_forbidden() => self.stop_serving(Some(Blindness::Forbidden)),
                Some(until) => self.serves_until = Some(until.min(Instant::now() + GRACE)),
                None => self.stop_serving(Some(if self.has_synced { Blindness::Stale } else { Blindness::NotSynced })),
            },
        }
    }

    /// Blinds the view if it has served for as long as it may. Returns the earliest time at which that can happen next.
    pub fn expire(&mut self) -> Instant {
        let now = Instant::now();
        if self.serves_until.is_some_and(|until| until <= now) {
            self.stop_serving(Some(Blindness::Stale));
        }
        self.serves_until.map_or(now + GRACE, |until| until.min(now + GRACE))
    }

    /// The object is parsed before the view is locked.
    fn read(&mut self, json: &str, origin: Origin) {
        let (now, config, mut namespace) = (clock::now(), self.live.snapshot(), None);
        let read = || {
            let find = |name: &str| namespace.insert(self.live.namespace_or_plain(name)).clone();
            events::read(self.kind, json, &config, find, now)
        };
        // It runs steps of the decision. A pod that a review survived must not end each replica that lists it.
        match catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(serde::de::Error::custom("panic"))) {
            Ok(Some(event)) => {
                if let (Event::Pod(pod), Some(namespace)) = (&event, namespace) {
                    self.inputs.note(pod, &config, namespace);
                }
                self.apply(event, origin, now);
            }
            Ok(None) => {}
            Err(error) => {
                // Not the error's text, which can quote the object.
                warn!(
                    watch = self.name,
                    line = error.line(),
                    column = error.column(),
                    "an object is unreadable, and left out of the view"
                );
                self.cluster.unreadable.get(&self.kind).map(|count| count.inc());
                self.remove_object(json, origin);
            }
        }
    }

    fn apply(&mut self, event: Event, origin: Origin, now: Timestamp) {
        if let Some(Listing { unlisted, watched }) = &mut self.listing {
            let (_, key) = event.subject();
            unlisted.remove(&key);
            match origin {
                Origin::Watch => drop(watched.insert(key)),
                Origin::List if watched.contains(&key) => return,
                Origin::List => {}
            }
        }
        let mut view = self.cluster.view();
        let zone = match &event {
            // A list is not checked: after etcd was restored, the lower version is the right one.
            Event::Lease(lease) if origin == Origin::Watch && view.leases.has_newer_than(lease) => return,
            Event::Node(node) => node.zone().filter(|zone| !zone.is_empty()).map(str::to_owned),
            _ => None,
        };
        view.apply(event, now);
        let left_out = zone.filter(|zone| !view.knows_zone(zone));
        drop(view);
        if let Some(zone) = left_out
            && self.warned_of_zone.is_none_or(|at| at.elapsed() >= ZONE_WARNING_INTERVAL)
        {
            self.warned_of_zone = Some(Instant::now());
            warn!(zone, "the cluster has more zones than the view holds, so this zone's nodes count as having no zone");
        }
    }

    fn remove_object(&mut self, json: &str, origin: Origin) {
        if let Some(key) = events::key_of(self.kind, json) {
            self.apply(Event::Gone(self.kind, key), origin, clock::now());
        }
    }

    fn remove_all(&self, keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            self.cluster.view().apply(Event::Gone(self.kind, key), clock::now());
        }
    }

    fn stop_serving(&mut self, why: Option<Blindness>) {
        self.serves_until = None;
        self.set_blindness(why);
    }

    fn set_blindness(&self, why: Option<Blindness>) {
        let mut view = self.cluster.view();
        let before = (view.blindness_to_nodes_or_pods(), view.blindness());
        view.set_blindness(self.kind, why);
        let after = (view.blindness_to_nodes_or_pods(), view.blindness());
        drop(view);
        match after {
            _ if after == before || after.0.is_some() && after.0 == before.0 => {}
            // A replica that starts has one kind after another, which is no fault.
            (None, Some(Blindness::NotSynced)) => {}
            (Some(why), _) => warn!(watch = self.name, ?why, "the cluster view is blind"),
            (None, Some(why)) => {
                warn!(?why, "the cluster view is blind for pods with volume claims")
            }
            (None, None) => info!("the cluster view is synced"),
        }
    }
}
