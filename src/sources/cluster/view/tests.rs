use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, advance};

use super::feed::Feed;
use crate::config::{Namespace, Store};
use crate::live::{self, Cluster, Live};
use crate::model::labels::keys;
use crate::sources::cluster::Error;
use crate::sources::cluster::watch::Event;
use crate::testing::{job_pod, source};
use crate::view::{Blindness, HomeLease, Kind};

fn feed<'a>(kind: Kind, live: &'a Live, cluster: &'a Cluster) -> Feed<'a> {
    Feed::new(kind, "test", live, cluster, Duration::from_secs(15))
}

fn node(name: &str, cpu: &str) -> String {
    json!({"metadata": {"name": name}, "status": {"allocatable": {"cpu": cpu}}}).to_string()
}

/// No API server would store such a node, so only this can show it.
#[test]
fn a_node_that_becomes_unreadable_is_dropped_and_counted() {
    let (live, cluster, kind) = (Live::default(), Cluster::default(), Kind::Node);
    let mut feed = feed(kind, &live, &cluster);
    for (name, cpu) in [("a", "1"), ("b", "1"), ("a", "many")] {
        feed.tell(Event::Applied(&node(name, cpu)));
    }
    assert_eq!((cluster.view().count(kind), cluster.unreadable[&kind].get()), (1, 1));
}

#[test]
fn a_list_undoes_nothing_that_the_watch_told_during_it() {
    let (live, cluster) = (Live::default(), Cluster::default());
    let mut feed = feed(Kind::Node, &live, &cluster);
    for name in ["gone", "changed", "deleted", "kept"] {
        feed.tell(Event::Applied(&node(name, "1")));
    }
    feed.tell(Event::ListBegan);
    feed.tell(Event::Applied(&node("changed", "3")));
    feed.tell(Event::Applied(&node("new", "3")));
    feed.tell(Event::Deleted(&node("deleted", "1")));
    for name in ["changed", "deleted", "kept"] {
        feed.tell(Event::Listed(&node(name, "2")));
    }
    feed.tell(Event::ListEnded);
    let view = cluster.view();
    let nodes = view.nodes().map(|(info, _)| (info.node.name.to_string(), info.node.allocatable.cpu_and_memory()[0]));
    assert_eq!(Value::from_iter(nodes), json!({"changed": 3000, "kept": 2000, "new": 3000}));
}

#[test]
fn only_a_list_takes_a_lease_back_to_a_lower_version() {
    let (live, cluster) = (Live::default(), Cluster::default());
    let mut feed = feed(Kind::Lease, &live, &cluster);
    let lease = |version: &str| {
        let lease =
            HomeLease { run: 1, homes: vec![version.into()], version: Some(version.into()), ..Default::default() };
        serde_json::to_string(&lease.to_object()).unwrap()
    };
    feed.tell(Event::Applied(&lease("10")));
    feed.tell(Event::Applied(&lease("9")));
    assert_eq!(cluster.view().leases.homes(1), ["10".into()]);
    feed.tell(Event::ListBegan);
    feed.tell(Event::Listed(&lease("9")));
    assert_eq!(cluster.view().leases.homes(1), ["9".into()]);
}

#[tokio::test(start_paused = true)]
async fn serves_for_ten_seconds_after_a_failure_and_fifteen_in_silence() {
    for (failures_at, blind_at) in [(&[][..], 15), (&[2, 4, 11], 12), (&[9], 15)] {
        let (live, cluster) = (Live::default(), Cluster::default());
        let (mut feed, blindness) = (feed(Kind::Pod, &live, &cluster), || cluster.view().blindness_to(Kind::Pod));
        feed.tell(Event::Failed(&Error::Timeout));
        assert_eq!(blindness(), Some(Blindness::NotSynced));
        let mut next = feed.expire();
        feed.tell(Event::Watching);
        for second in 1..=blind_at {
            assert_eq!(blindness(), None, "{second}");
            advance(Duration::from_secs(1)).await;
            if failures_at.contains(&second) {
                feed.tell(Event::Failed(&Error::Timeout));
                feed.tell(Event::ListBegan);
            }
            if next <= Instant::now() {
                next = feed.expire();
            }
        }
        assert_eq!(blindness(), Some(Blindness::Stale));
        feed.tell(Event::Watching);
        assert_eq!(blindness(), None);
    }
}

#[test]
fn asks_for_a_list_once_for_each_change_that_bears_on_a_pod_in_the_view() {
    let (live, cluster) = (Live::default(), Cluster::default());
    let mut feed = feed(Kind::Pod, &live, &cluster);
    let pod = job_pod(json!({"metadata": {"uid": "u", "namespace": "team", "labels": {keys::POOL: null}}})).to_string();
    let set = |name: &str, namespace| live.edit_namespaces(|all| all.insert(name.into(), live::share(namespace)));
    let in_pool = |pool: &str| Namespace { pool: Some(pool.into()), ..Namespace::PLAIN };
    let asks = |feed: &mut Feed<'_>| [(); 2].map(|()| feed.inputs.take_change(&live));

    // The pod has overtaken its namespace.
    feed.tell(Event::Applied(&pod));
    assert_eq!(asks(&mut feed), [false, false]);
    set("team", in_pool("a"));
    assert_eq!(asks(&mut feed), [true, false]);

    set("team", Namespace { flag: Some("true".into()), ..in_pool("a") });
    set("empty", in_pool("b"));
    live.publish(&Store::from_iter([source("cordon", "c", "zone: a")]));
    assert_eq!(asks(&mut feed), [false, false]);

    // A change that is undone at once, but under which a pod was read.
    live.publish(&Store::from_iter([source("system", "s", "defaultPool: other")]));
    feed.tell(Event::Applied(&pod));
    live.publish(&Store::default());
    assert_eq!(asks(&mut feed), [true, false]);
}
