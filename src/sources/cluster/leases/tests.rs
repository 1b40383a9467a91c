//! Replicas against a scripted API server, on a paused clock. There is no watch, unless a test plays it.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;

use hyper::{Request, Response};
use kube::Client;
use kube::client::Body;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::*;
use crate::testing::observed;
use crate::view::Batch;

const REVIEW: Duration = Duration::from_millis(450);

/// What happens to one call. Without one, it is served at once.
#[derive(Clone, Copy)]
enum Fault {
    Refused(u16),
    /// It never reaches the storage, and is never answered.
    Lost,
    /// It is served at once, and answered after so many milliseconds.
    Late(u64),
}

#[derive(Default)]
struct Storage {
    leases: BTreeMap<String, Lease>,
    version: u64,
    faults: VecDeque<Fault>,
    calls: Vec<String>,
}

impl Storage {
    fn serve(&mut self, method: &str, name: &str, body: &[u8]) -> Result<Lease, u16> {
        if method == "GET" {
            return self.leases.get(name).cloned().ok_or(404);
        }
        if method == "DELETE" {
            return self.leases.remove(name).ok_or(404);
        }
        let mut lease: Lease = serde_json::from_slice(body).unwrap();
        let name = lease.metadata.name.clone().unwrap();
        if self.leases.get(&name).and_then(|old| old.metadata.resource_version.as_ref())
            != lease.metadata.resource_version.as_ref()
        {
            return Err(409);
        }
        self.version += 1;
        lease.metadata.resource_version = Some(self.version.to_string());
        lease.metadata.uid.get_or_insert_with(|| self.version.to_string());
        self.leases.insert(name, lease.clone());
        Ok(lease)
    }
}

#[derive(Clone, Default)]
struct Server(Arc<Mutex<Storage>>);

impl Server {
    async fn answer(self, request: Request<Body>) -> Result<Response<String>, Infallible> {
        let (head, body) = request.into_parts();
        let (body, name) = (body.collect_bytes().await.unwrap(), head.uri.path().rsplit('/').next().unwrap());
        self.0.lock().calls.push(head.method.to_string());
        let fault = self.0.lock().faults.pop_front();
        let served = match fault {
            Some(Fault::Refused(code)) => Err(code),
            Some(Fault::Lost) => std::future::pending().await,
            _ => self.0.lock().serve(head.method.as_str(), name, &body),
        };
        if let Some(Fault::Late(milliseconds)) = fault {
            sleep(Duration::from_millis(milliseconds)).await;
        }
        let (code, json) = match served {
            Ok(lease) => (200, json!(lease)),
            Err(404) => (404, json!({"code": 404, "reason": "NotFound"})),
            Err(code) => (code, json!({"code": code})),
        };
        Ok(Response::builder().status(code).body(json.to_string()).unwrap())
    }

    fn replica(&self) -> Homes {
        let (server, live) = (self.clone(), Arc::new(Live::new(Some(Cluster::default()))));
        for kind in Kind::ALL {
            live.cluster.as_ref().unwrap().view().set_blindness(kind, None);
        }
        let client = Client::new(tower::service_fn(move |request| server.clone().answer(request)), "n");
        Homes::new(Api::default_namespaced(client), live)
    }

    fn script(&self, faults: impl IntoIterator<Item = Fault>) {
        self.0.lock().faults.extend(faults);
    }

    /// Since it was last asked.
    fn calls(&self) -> String {
        std::mem::take(&mut self.0.lock().calls).join(" ")
    }

    fn stored(&self, run: u64) -> Option<HomeLease> {
        HomeLease::read(&self.0.lock().leases.get(&HomeLease::name_of(run))?.metadata)
    }

    /// As another client would.
    fn store(&self, lease: &HomeLease) -> HomeLease {
        self.0.lock().serve("PUT", "", &serde_json::to_vec(&lease.to_object()).unwrap()).unwrap();
        self.stored(lease.run).unwrap()
    }
}

impl Homes {
    fn cluster(&self) -> &Cluster {
        self.live.cluster.as_ref().unwrap()
    }

    fn see(&self, event: Event) {
        self.cluster().view().apply(event, clock::now());
    }

    fn homes(&self, run: u64) -> String {
        self.cluster().view().leases.homes(run).join(",")
    }

    fn count(&self, outcome: LeaseOutcome) -> u64 {
        self.cluster().lease_calls[&outcome].get()
    }

    /// As one review does. Returns the run's homes afterwards, or `None` if the pod falls back to the hash.
    async fn ask(&self, run: u64, home: Option<&str>) -> Option<String> {
        let homes_seen = self.cluster().view().leases.homes(run).len();
        let request = LeaseRequest { run, home: home.map(Into::into), spills: false, homes_seen };
        self.sync_home(request, "team", Instant::now() + REVIEW).await.then(|| self.homes(run))
    }

    /// The run has a pod for a moment.
    fn see_a_pod_of(&self, run: u64) {
        let mut pod = observed(&self.live.snapshot(), "brief", json!({}));
        Arc::make_mut(&mut pod.profile).batch =
            Some(Batch { run, is_gang: true, zone: Some("a".into()), ..Batch::default() });
        let key = pod.key;
        self.see(Event::Pod(pod));
        self.see(Event::Gone(Kind::Pod, key));
    }

    async fn propose(&self, run: u64, home: &str) -> Option<String> {
        self.ask(run, Some(home)).await
    }
}

fn lease(run: u64, namespace: &str, home: &str) -> HomeLease {
    HomeLease::with_home(None, run, namespace, home.into())
}

#[tokio::test(start_paused = true)]
async fn the_first_replica_wins_and_a_runs_pods_share_one_call() {
    let server = Server::default();
    let (one, other) = (server.replica(), server.replica());
    server.script([Fault::Late(100)]);
    let together = tokio::join!(one.propose(1, "a"), one.propose(1, "b"), one.propose(1, "c"));
    assert_eq!(<[_; 3]>::from(together).map(Option::unwrap), ["a"; 3]);
    assert_eq!(other.propose(1, "b").await.unwrap(), "a");
    assert_eq!(server.calls(), "POST POST GET");
}

#[tokio::test(start_paused = true)]
async fn a_further_home_keeps_what_others_wrote() {
    let server = Server::default();
    let replica = server.replica();
    replica.propose(1, "a").await;
    let spilled = HomeLease::with_home(server.stored(1).as_ref(), 1, "team", "b".into());
    server.store(&HomeLease { has_spilled: true, ..spilled });
    assert_eq!(replica.propose(1, "c").await.unwrap(), "a,b");
    assert_eq!(replica.propose(1, "c").await.unwrap(), "a,b,c");
    assert_eq!((server.stored(1).unwrap().has_spilled, &*server.calls()), (true, "POST PUT GET PUT"));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_may_have_been_stored_gives_the_pod_its_proposed_home() {
    for (fault, is_stored) in [(Fault::Late(9_000), true), (Fault::Lost, false), (Fault::Refused(504), false)] {
        let (server, began) = (Server::default(), Instant::now());
        let (one, other) = (server.replica(), server.replica());
        server.script([fault]);
        let (driver, queued) = tokio::join!(one.propose(1, "a"), one.propose(1, "b"));
        assert_eq!([driver.unwrap(), queued.unwrap()], ["a"; 2]);
        assert!(began.elapsed() <= REVIEW);
        assert_eq!(other.ask(1, None).await, is_stored.then(|| "a".into()));

        // A further home must not overwrite a Lease whose version this replica never saw.
        assert_eq!(one.propose(1, "b").await.unwrap(), if is_stored { "a" } else { "a,b" });
        assert_eq!(server.stored(1).unwrap().homes.join(","), one.homes(1));
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_refused_write_the_run_keeps_to_its_hash_until_the_watch_shows_its_pod() {
    let server = Server::default();
    let replica = server.replica();
    server.script([Fault::Refused(429)]);
    assert_eq!((replica.propose(1, "a").await, replica.propose(1, "a").await), (None, None));
    sleep(FALLBACK_LASTS).await;
    assert_eq!(replica.propose(1, "b").await.unwrap(), "b");
    assert_eq!(server.calls(), "POST GET POST");
}

#[tokio::test(start_paused = true)]
async fn no_review_waits_after_three_failures_until_the_pause_is_over() {
    let server = Server::default();
    let replica = server.replica();
    server.script([Fault::Lost; 3]);
    for run in 0..3 {
        replica.propose(run, "a").await;
    }
    let paused = Instant::now();
    assert_eq!((replica.propose(3, "a").await, paused.elapsed()), (None, Duration::ZERO));
    sleep(PAUSE).await;
    assert_eq!(replica.propose(4, "a").await.unwrap(), "a");
    let counts = [LeaseOutcome::Timeout, LeaseOutcome::Paused, LeaseOutcome::Created].map(|it| replica.count(it));
    assert_eq!(counts, [3, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_does_not_undo_what_the_watch_told_meanwhile() {
    // The answer has a Lease with one home, or says that there is none.
    for exists in [true, false] {
        let server = Server::default();
        let (replica, first) = (server.replica(), exists.then(|| server.store(&lease(1, "team", "a"))));
        server.script([Fault::Late(200)]);
        let watch = async {
            sleep(Duration::from_millis(100)).await;
            replica.see(Event::Lease(server.store(&HomeLease::with_home(first.as_ref(), 1, "team", "b".into()))));
        };
        assert_eq!(tokio::join!(replica.ask(1, None), watch).0.unwrap(), if exists { "a,b" } else { "b" });
    }
}

#[tokio::test(start_paused = true)]
async fn one_namespace_writes_no_more_than_forty_a_second() {
    let server = Server::default();
    let replica = server.replica();
    for run in 0..60 {
        assert_eq!(replica.propose(run, "a").await.is_some(), run < 40);
    }
    sleep(Duration::from_secs(1)).await;
    assert_eq!((replica.propose(60, "a").await.unwrap(), replica.count(LeaseOutcome::Capped)), ("a".into(), 20));
}

#[tokio::test(start_paused = true)]
async fn a_namespace_with_many_short_runs_never_reaches_its_cap() {
    let server = Server::default();
    let replica = server.replica();
    replica.see(Event::Lease(server.store(&lease(9_000, "quiet", "a"))));
    replica.see_a_pod_of(9_000);
    let runs = async {
        for run in 0..900 {
            assert!(replica.propose(run, "a").await.is_some(), "{run}");
            replica.see_a_pod_of(run);
            sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! { () = replica.sweep(Duration::from_secs(600)) => unreachable!(), () = runs => {} }
    let kept = [0, 450, 550, 899, 9_000].map(|run| server.stored(run).is_some());
    assert_eq!(kept, [false, false, true, true, true]);
}

#[tokio::test(start_paused = true)]
async fn finished_runs_give_way_at_the_cap_of_the_cluster() {
    let server = Server::default();
    let replica = server.replica();
    for run in 0..MAX_LEASES as u64 {
        replica.see(Event::Lease(server.store(&lease(run, &format!("team-{}", run % 50), "a"))));
        replica.see_a_pod_of(run);
    }
    assert_eq!(replica.propose(9_000, "a").await, None);
    timeout(Duration::from_secs(100), replica.sweep(Duration::from_secs(600))).await.unwrap_err();
    assert_eq!(server.0.lock().leases.len(), 4_000);
    assert_eq!(replica.propose(9_000, "a").await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn sweeps_only_runs_without_pods_and_needs_no_volumes_for_that() {
    for (blind_to, sweeps) in
        [(Kind::Volume, true), (Kind::VolumeClaim, true), (Kind::Pod, false), (Kind::Lease, false)]
    {
        let server = Server::default();
        let replica = server.replica();
        let member = json!({"metadata": {"labels": {"spark-app-selector": "run"}}});
        let pod = observed(&replica.live.snapshot(), "u", member);
        let running = pod.batch.as_ref().unwrap().run;
        replica.see(Event::Pod(pod));
        replica.propose(running, "a").await;
        replica.propose(1, "a").await;
        replica.see_a_pod_of(1);
        replica.cluster().view().set_blindness(blind_to, Some(crate::view::Blindness::Stale));
        let sweep_for = |seconds| timeout(Duration::from_secs(seconds), replica.sweep(Duration::from_secs(60)));
        sweep_for(59).await.unwrap_err();
        assert!(server.stored(1).is_some());
        sweep_for(65).await.unwrap_err();
        assert_eq!((server.stored(running).is_some(), server.stored(1).is_none()), (true, sweeps), "{blind_to:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_whose_run_never_shows_a_pod_goes_after_thirty_seconds() {
    let server = Server::default();
    let replica = server.replica();
    replica.propose(1, "a").await;
    replica.propose(2, "a").await;
    replica.see_a_pod_of(2);
    timeout(Duration::from_secs(35), replica.sweep(Duration::from_secs(600))).await.unwrap_err();
    assert_eq!([1, 2].map(|run| server.stored(run).is_some()), [false, true]);
}
