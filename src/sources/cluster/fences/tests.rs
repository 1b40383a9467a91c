//! The keeper against an API server that fails at each of its calls in turn.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::api::{Calls, Stored};
use super::keeper::Keeper;
use crate::live::Cluster;
use crate::model::node::Node;
use crate::pins::fences::FencePod;
use crate::pins::manifest::Template;
use crate::pins::tests::{World, closed_by};
use crate::sources::cluster::Error;
use crate::testing::{at, node};
use crate::view::{HomeLease, Ledger};

const CALLS: [&str; 9] = ["list", "read", "write", "home", "node", "template", "version", "create", "delete"];

#[derive(Default)]
struct Server {
    pods: RefCell<Vec<Value>>,
    stored: RefCell<Stored>,
    /// Each call that was made.
    log: RefCell<Vec<&'static str>>,
    /// The call of this number fails, and so does every call of this name.
    fails_at: Option<usize>,
    forbidden: Cell<&'static str>,
    /// A wake pod has come and gone since a fence was last deleted.
    is_awake: Cell<bool>,
    minor: u32,
}

impl Server {
    fn call(&self, name: &'static str) -> Result<(), Error> {
        let mut log = self.log.borrow_mut();
        log.push(name);
        if self.fails_at == Some(log.len() - 1) || self.forbidden.get() == name { Err(Error::Timeout) } else { Ok(()) }
    }
}

impl Calls for &Server {
    async fn list_fences(&self) -> Result<Vec<FencePod>, Error> {
        let read = |pod: &Value| FencePod::of(&serde_json::from_value(pod.clone()).unwrap());
        self.call("list").map(|()| self.pods.borrow().iter().map(read).collect())
    }

    async fn read_ledger(&self) -> Result<Stored, Error> {
        self.call("read").map(|()| self.stored.borrow().clone())
    }

    async fn write_ledger(&self, read: &Stored, ledger: Ledger) -> Result<Option<Stored>, Error> {
        self.call("write")?;
        let lease =
            Some(ObjectMeta { resource_version: Some(self.log.borrow().len().to_string()), ..Default::default() });
        let mut stored = self.stored.borrow_mut();
        Ok((stored.lease == read.lease).then(|| {
            *stored = Stored { lease, ledger: ledger.into() };
            stored.clone()
        }))
    }

    async fn write_home(&self, lease: &HomeLease) -> Result<(bool, Option<HomeLease>), Error> {
        self.call("home").map(|()| (true, Some(lease.clone())))
    }

    async fn node(&self, name: &str) -> Result<Option<Node>, Error> {
        self.call("node").map(|()| Some(node(name, name, json!({}))))
    }

    async fn template(&self) -> Result<Template, Error> {
        self.call("template").map(|()| Template { pod: json!({}), daemon_set_uid: None })
    }

    async fn minor_version(&self) -> Result<Option<u32>, Error> {
        self.call("version").map(|()| Some(self.minor))
    }

    async fn create(&self, pod: &Value) -> Result<(), Error> {
        self.call("create")?;
        let mut pods = self.pods.borrow_mut();
        let mut pod = pod.clone();
        pod["metadata"]["uid"] = pod["metadata"]["name"].clone();
        if !pods.contains(&pod) {
            pods.push(pod);
        }
        Ok(())
    }

    async fn delete(&self, name: &str, _: Option<&str>) -> Result<(), Error> {
        self.call("delete")?;
        for gone in self.pods.borrow_mut().extract_if(.., |pod| pod["metadata"]["name"] == name) {
            self.is_awake.set(gone["metadata"]["labels"]["zonespread.dev/wake"] == "true");
        }
        Ok(())
    }
}

struct Outcome {
    /// The zones that are shut to a gang whose lift is due after 30 s, and to a pod that has only just come.
    closed: [String; 2],
    may_pin: bool,
}

/// Runs so many replicas for 45 s. After 20 s, calls of the name `forbidden` begin to fail.
async fn run(server: &Server, replicas: usize, forbidden: &'static str) -> Outcome {
    let (mut labels, mut config) = (Vec::new(), None);
    let clusters = Vec::from_iter((0..replicas).map(|_| {
        let mut world = World::new("a b c");
        world.configure(&[("system", "{patience: 30s, autoscaled: true, zoneWeights: {c: 0}}")]);
        let term = json!([{"labelSelector": {"matchExpressions": [{"key": "zonespread.dev/wake", "operator": "Exists"}]}}]);
        let wakes = json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": term}}}});
        let young = json!({"metadata": {"creationTimestamp": at(40)}});
        labels = vec![world.pin("due", "a", Some("app"), wakes), world.pin("young", "a", None, young)];
        let cluster = Cluster::new(true);
        (*cluster.view(), config) = (world.view, Some(world.config));
        cluster
    }));
    let mut keepers =
        Vec::from_iter(clusters.iter().map(|cluster| Keeper::new(server, cluster, Some("fences".into()))));
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(45) {
        server.forbidden.set(if began.elapsed() >= Duration::from_secs(20) { forbidden } else { "" });
        for keeper in &mut keepers {
            keeper.reconcile(config.as_ref(), || at(0) + began.elapsed()).await;
        }
        sleep(Duration::from_millis(500)).await;
    }
    let closed = [0, 1].map(|index| closed_by(server.pods.borrow().iter(), &labels[index]));
    Outcome { closed, may_pin: !clusters[0].view().fencing.fails }
}

#[tokio::test(start_paused = true)]
async fn any_one_call_may_fail_and_the_lift_is_still_made_and_the_scheduler_woken() {
    let sound = Server { minor: 34, ..Server::default() };
    run(&sound, 1, "").await;
    let log = sound.log.take();
    assert!(CALLS.iter().all(|call| log.contains(call)), "{log:?}");
    // The last calls leave no time to mend anything.
    for (number, call) in log.iter().enumerate().take(log.len() - 10) {
        let server = Server { minor: 34, fails_at: Some(number), ..Server::default() };
        let outcome = run(&server, 1, "").await;
        let state = (outcome.closed, outcome.may_pin, server.pods.borrow().len(), server.is_awake.get());
        assert_eq!(state, (["c".into(), "bc".into()], true, 3, true), "call {number}, {call}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_keeps_failing_strands_no_pod_or_else_ends_the_pinning() {
    for (call, closed, may_pin) in [
        ("home", ["c", "bc"], true),
        ("node", ["c", "bc"], true),
        ("version", ["c", "bc"], true),
        ("read", ["", ""], false),
        ("write", ["", ""], false),
        ("create", ["c", "c"], false),
        ("template", ["c", "c"], false),
        // The fences then stand until the kubelet ends them.
        ("list", ["bc", "bc"], false),
        ("delete", ["bc", "bc"], false),
    ] {
        let outcome = run(&Server { minor: 34, ..Server::default() }, 1, call).await;
        assert_eq!((outcome.closed, outcome.may_pin), (closed.map(String::from), may_pin), "{call}");
    }
}

#[tokio::test(start_paused = true)]
async fn two_replicas_come_to_one_set_of_fences_and_wake_only_a_scheduler_that_needs_it() {
    for (minor, is_woken) in [(31, false), (32, true), (35, true), (36, false)] {
        let server = Server { minor, ..Server::default() };
        let outcome = run(&server, 2, "").await;
        assert_eq!(
            (outcome.closed, server.pods.borrow().len(), server.is_awake.get()),
            (["c".into(), "bc".into()], 3, is_woken)
        );
    }
}
