//! The watches that keep the cluster view current.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;
use tracing::{info, warn};

use super::list::Collection;
use super::watch::{self, Watch};
use super::{UNFINISHED, path};
use crate::live::{Cluster, Live};
use crate::placement::events;
use crate::view::{Blindness, Event, HomeLease, Key, Kind};

/// What the view reads of a kind. `namespace` is the webhook's.
pub fn collection(kind: Kind, namespace: &str) -> (&'static str, Collection) {
    let all = ListParams::default();
    let core = |plural, params| (plural, Collection::new(path("/api/v1", None, plural), params));
    let custom = |api, plural| (plural, Collection::new(path(api, None, plural), ListParams::default()));
    match kind {
        Kind::NodePool => custom("/apis/karpenter.sh/v1", "nodepools"),
        Kind::NodeClaim => custom("/apis/karpenter.sh/v1", "nodeclaims"),
        Kind::Ec2NodeClass => custom("/apis/karpenter.k8s.aws/v1", "ec2nodeclasses"),
        Kind::AutoModeNodeClass => custom("/apis/eks.amazonaws.com/v1", "nodeclasses"),
        Kind::Node => core("nodes", all),
        // A pod that finishes then comes as a deletion.
        Kind::Pod => core("pods", all.fields(UNFINISHED)),
        Kind::VolumeClaim => core("persistentvolumeclaims", all),
        Kind::Volume => core("persistentvolumes", all),
        Kind::Lease => {
            let path = path("/apis/coordination.k8s.io/v1", Some(namespace), "leases");
            ("leases", Collection::new(path, all.labels(HomeLease::SELECTOR)))
        }
    }
}

pub async fn follow(kind: Kind, client: Client, namespace: String, live: Arc<Live>) {
    let Some(cluster) = &live.cluster else { return };
    // What is kept of a pod depends on both.
    while kind == Kind::Pod && !(live.has_config() && live.has_namespaces()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let (name, of) = collection(kind, &namespace);
    let mut feed = Feed { kind, name, live: &live, cluster, unlisted: HashSet::new(), has_synced: false };
    let of = Collection { is_optional: kind.is_optional(), ..of };
    Watch { name, client, of, live: &live }.run(|event| feed.tell(event)).await;
}

struct Feed<'a> {
    kind: Kind,
    name: &'static str,
    live: &'a Live,
    cluster: &'a Cluster,
    /// What the view held when a list began, and the list has not brought yet. The view is changed in place,
    /// since building a second one would double the memory.
    unlisted: HashSet<Key>,
    has_synced: bool,
}

impl Feed<'_> {
    fn tell(&mut self, event: watch::Event<'_>) {
        match event {
            watch::Event::ListBegan => {
                let held = self.cluster.view().keys(self.kind);
                self.unlisted = held.into_iter().collect();
            }
            watch::Event::Listed(json) | watch::Event::Applied(json) => self.apply(json),
            watch::Event::Deleted(json) => events::key_of(self.kind, json).into_iter().for_each(|key| self.remove(key)),
            watch::Event::ListEnded => std::mem::take(&mut self.unlisted).into_iter().for_each(|key| self.remove(key)),
            watch::Event::Watching => {
                self.has_synced = true;
                self.set_blindness(None);
            }
            watch::Event::Unavailable(error) => {
                let held = self.cluster.view().keys(self.kind);
                held.into_iter().for_each(|key| self.remove(key));
                self.set_blindness(error.is_forbidden().then_some(Blindness::Forbidden));
            }
            watch::Event::Failed(error) if error.is_forbidden() => self.set_blindness(Some(Blindness::Forbidden)),
            watch::Event::Failed(_) => {
                self.set_blindness(Some(if self.has_synced { Blindness::Stale } else { Blindness::NotSynced }))
            }
        }
    }

    /// The object is parsed before the view is locked.
    fn apply(&mut self, json: &str) {
        let now = Timestamp::now();
        let read =
            || events::read(self.kind, json, &self.live.snapshot(), |name| self.live.namespace_or_plain(name), now);
        // It runs steps of the decision. A pod that a review survived must not end each replica that lists it.
        match catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(serde::de::Error::custom("panic"))) {
            Ok(Some(event)) => {
                self.unlisted.remove(&event.subject().1);
                self.cluster.view().apply(event, now);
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
                events::key_of(self.kind, json).into_iter().for_each(|key| self.remove(key));
            }
        }
    }

    fn remove(&self, key: Key) {
        self.cluster.view().apply(Event::Gone(self.kind, key), Timestamp::now());
    }

    fn set_blindness(&self, why: Option<Blindness>) {
        let mut view = self.cluster.view();
        let before = view.blindness();
        view.set_blindness(self.kind, why);
        let after = view.blindness();
        drop(view);
        match after {
            _ if after == before => {}
            None => info!("the cluster view is synced"),
            Some(why) => warn!(watch = self.name, ?why, "the cluster view is blind"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No API server would store such a node, so only this can show it.
    #[test]
    fn a_node_that_becomes_unreadable_is_dropped_and_counted() {
        let (live, cluster, kind) = (Live::default(), Cluster::default(), Kind::Node);
        let mut feed =
            Feed { kind, name: "nodes", live: &live, cluster: &cluster, unlisted: HashSet::new(), has_synced: true };
        for (name, cpu) in [("a", "1"), ("b", "1"), ("a", "many")] {
            let node = serde_json::json!({"metadata": {"name": name}, "status": {"allocatable": {"cpu": cpu}}});
            feed.tell(watch::Event::Applied(&node.to_string()));
        }
        assert_eq!((cluster.view().count(kind), cluster.unreadable[&kind].get()), (1, 1));
    }
}
