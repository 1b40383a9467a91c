//! An API server for a cluster too large for a real one on a small machine: lists in pages, watches, and 410 on demand.
//!
//! Its pods are a window of the [`Population`]'s numbers. One step deletes the oldest, adds one, binds one and starts
//! one, and a resourceVersion is a count of steps. So it stores no pods and no events.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::{broadcast, watch};

use crate::population::{self, NAMESPACES, Population, Stage, pool_config, pool_names};
use crate::stored::uid;
use crate::stored_objects::StoredObjects;
use crate::support::objects::{config_map, with};
use crate::support::{NAMESPACE, Server, run, serve_tls, zonespread};

pub const VIEW: &[&str] = &["--cluster-view"];
pub const PINS: &[&str] = &["--cluster-view", "--pins"];
pub const NODES: usize = 5_000;
pub const PODS: usize = 150_000;
pub const EVENTS_PER_STEP: usize = 4;
const VOLUMES: usize = 5_000;
/// One for each Spark application.
const LEASES: usize = 1_500;
const NODE_POOLS: usize = 100;
pub const NODE_CLAIMS: usize = 500;
/// The newest pods have no node, and those before them no sandbox.
const WAITING: usize = 500;
const STARTING: usize = 1_000;
/// In place of a plural, for whatever is asked of `kube-system`.
const ELSEWHERE: &str = "elsewhere";

pub struct Mock {
    _runtime: Runtime,
    shared: Arc<Shared>,
    folder: TempDir,
    pub ca: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct History {
    now: usize,
    /// A watch from before this gets 410.
    oldest: usize,
}

struct Shared {
    population: Population,
    /// All but the pods, by their plural.
    objects: HashMap<&'static str, Vec<String>>,
    history: watch::Sender<History>,
    /// The version that a watch of pods was last brought up to.
    watched: AtomicUsize,
    /// Lists of pods that were served to their last page.
    lists: AtomicUsize,
    /// Events besides the steps, each with its plural.
    events: broadcast::Sender<(&'static str, String)>,
    written: StoredObjects,
    /// Calls for anything but ConfigMaps and Namespaces.
    view_calls: AtomicUsize,
}

impl Mock {
    /// `system` is the text of the system's ConfigMap.
    pub fn start(system: &str) -> Self {
        let all =
            |count: usize, make: fn(usize) -> Value| Vec::from_iter((0..count).map(|index| make(index).to_string()));
        let maps = pool_names().map(|name| config_map("pool", &name, &pool_config("balance")));
        let maps =
            maps.chain([config_map("pool", "spread", &pool_config("spread")), config_map("system", "system", system)]);
        let objects = HashMap::from([
            (
                "configmaps",
                maps.enumerate()
                    .map(|(index, map)| with(map, json!({"metadata": {"uid": uid(index)}})).to_string())
                    .collect(),
            ),
            ("namespaces", all(NAMESPACES, |index| json!({"metadata": {"name": format!("team-{index}")}}))),
            ("nodes", all(NODES, population::node)),
            ("persistentvolumeclaims", all(VOLUMES, population::claim)),
            ("persistentvolumes", all(VOLUMES, population::volume)),
            ("nodepools", all(NODE_POOLS, population::node_pool)),
            ("nodeclaims", all(NODE_CLAIMS, population::node_claim)),
            ("ec2nodeclasses", Vec::new()),
            ("nodeclasses", Vec::new()),
            ("storageclasses", Vec::new()),
            ("resourcequotas", Vec::new()),
            ("events", Vec::new()),
            (ELSEWHERE, Vec::new()),
            ("leases", all(LEASES, population::lease)),
        ]);
        let shared = Arc::new(Shared {
            population: Population::new(NODES, PODS),
            objects,
            history: watch::Sender::default(),
            watched: AtomicUsize::new(0),
            lists: AtomicUsize::new(0),
            events: broadcast::Sender::new(1 << 14),
            written: StoredObjects::default(),
            view_calls: AtomicUsize::new(0),
        });
        let router = Router::new().route("/{*path}", any(answer)).with_state(shared.clone());

        let folder = tempfile::tempdir().unwrap();
        run(zonespread().arg("dev-cert").arg(folder.path()));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        crate::support::write_kubeconfig(&folder.path().join("kubeconfig"), listener.local_addr().unwrap(), "none");
        runtime.spawn(serve_tls(listener, folder.path().into(), router));
        Self { _runtime: runtime, shared, ca: std::fs::read(folder.path().join("ca.crt")).unwrap(), folder }
    }

    /// A replica that is ready, and with any of these flags has every object.
    pub fn replica(&self, flags: &[&str]) -> Server {
        let (mut command, path) = (zonespread(), |name: &str| self.folder.path().join(name));
        command.args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--namespace", NAMESPACE]);
        command.args(flags).env("KUBECONFIG", path("kubeconfig"));
        command.env("ZONESPREAD_TLS_CERT", path("tls.crt")).env("ZONESPREAD_TLS_KEY", path("tls.key"));
        let server = Server::start(&mut command, &path(&format!("replica{}.log", flags.len()))).ready();
        if !flags.is_empty() {
            assert_complete(&server);
        }
        server
    }

    /// Holds the pair that it and its replicas serve with.
    pub fn tls_folder(&self) -> &Path {
        self.folder.path()
    }

    /// The mean length of a pod's JSON.
    pub fn pod_bytes(&self) -> usize {
        let mut text = String::new();
        (0..PODS).step_by(100).for_each(|number| self.shared.write_pod(&mut text, number, 0));
        text.len() / (PODS / 100)
    }

    /// Takes steps until there have been so many in all.
    pub fn advance_to(&self, step: usize) {
        self.shared.history.send_modify(|history| history.now = step);
    }

    pub fn send(&self, plural: &'static str, object: &Value) {
        self.shared.events.send((plural, format!("{}\n", json!({"type": "MODIFIED", "object": object})))).unwrap();
    }

    /// Replaces so many pods without telling, and ends every watch with 410.
    pub fn compact(&self, replaced: usize) {
        self.shared.history.send_modify(|history| {
            history.now += replaced;
            history.oldest = history.now;
        });
    }

    /// How many steps the watch of pods has yet to be sent.
    pub fn lag(&self) -> usize {
        self.shared.history.borrow().now - self.shared.watched.load(Relaxed)
    }

    pub fn lists_of_pods(&self) -> usize {
        self.shared.lists.load(Relaxed)
    }

    pub fn view_calls(&self) -> usize {
        self.shared.view_calls.load(Relaxed)
    }
}

/// Waits until the view holds just what the mock serves.
pub fn assert_complete(server: &Server) {
    let counts = [
        ("node", NODES),
        ("pod", PODS),
        ("claim", VOLUMES),
        ("volume", VOLUMES),
        ("lease", LEASES),
        ("node_pool", NODE_POOLS),
        ("node_claim", NODE_CLAIMS),
    ];
    let holds =
        |(kind, count): &(&str, usize)| server.metric(&format!("view_objects{{kind=\"{kind}\"}}")) == *count as f64;
    crate::support::wait_until("the whole view", || server.metric("view_synced") == 1.0 && counts.iter().all(holds));
    assert_eq!(server.metric("view_unreadable_objects"), 0.0);
}

async fn answer(State(shared): State<Arc<Shared>>, method: Method, uri: Uri, body: Bytes) -> Response {
    let query = uri.query().unwrap_or("");
    if let Some((_, name)) = query.split_once("metadata.name%3D").filter(|_| uri.path().ends_with("/nodes")) {
        let found = shared.objects["nodes"]
            .iter()
            .filter(|node| node.contains(&format!(r#""{}""#, name.split('&').next().unwrap())));
        format!(
            r#"{{"kind":"List","metadata":{{"resourceVersion":"0"}},"items":[{}]}}"#,
            String::from_iter(found.map(String::as_str))
        )
        .into_response()
    } else if query.contains("limit=") || query.contains("watch=") {
        read(shared, &uri).into_response()
    } else if query.contains("dryRun=") {
        body.into_response()
    } else {
        shared.written.answer(&method, uri.path(), &body).into_response()
    }
}

fn read(shared: Arc<Shared>, uri: &Uri) -> Body {
    let query: HashMap<_, _> = uri.query().unwrap_or("").split('&').filter_map(|pair| pair.split_once('=')).collect();
    let number = |name: &str| query[name].parse::<usize>().unwrap();
    let plural = if uri.path().contains("/kube-system/") { ELSEWHERE } else { uri.path().rsplit('/').next().unwrap() };
    shared.view_calls.fetch_add(usize::from(!["configmaps", "namespaces"].contains(&plural)), Relaxed);
    if query.contains_key("watch") {
        let timeout = tokio::time::sleep(Duration::from_secs(number("timeoutSeconds") as u64));
        let sent = futures_util::stream::unfold(shared.events.subscribe(), async |mut events| {
            Some((events.recv().await.ok()?, events))
        });
        let own = plural.to_owned();
        let sent = sent.filter_map(move |(plural, line)| std::future::ready((plural == own).then_some(line)));
        let events = futures_util::stream::unfold(Some(number("resourceVersion")), {
            let is_of_pods = plural == "pods";
            move |version| shared.clone().events_since(version, is_of_pods)
        });
        return Body::from_stream(
            futures_util::stream::select(events, sent).map(Ok::<_, Infallible>).take_until(timeout),
        );
    }
    let token = query.get("continue").and_then(|token| token.split_once('-'));
    let (version, offset) = token.map_or((shared.history.borrow().now, 0), |(version, offset)| {
        (version.parse().unwrap(), offset.parse().unwrap())
    });
    shared.page(plural, version, offset..offset + number("limit")).into()
}

impl Shared {
    fn write_pod(&self, out: &mut String, number: usize, version: usize) {
        let stage = match version + PODS - number {
            age if age <= WAITING => Stage::Waiting,
            age if age <= WAITING + STARTING => Stage::Starting,
            _ => Stage::Running,
        };
        self.population.write_pod(out, number, stage, version);
    }

    fn page(&self, plural: &str, version: usize, range: Range<usize>) -> String {
        let total = if plural == "pods" { PODS } else { self.objects[plural].len() };
        let token = (range.end < total).then(|| format!("{version}-{}", range.end));
        self.lists.fetch_add(usize::from(plural == "pods" && token.is_none()), Relaxed);
        let metadata = json!({"resourceVersion": version.to_string(), "continue": token});
        let mut page = format!(r#"{{"kind":"List","apiVersion":"v1","metadata":{metadata},"items":["#);
        for index in range.start..range.end.min(total) {
            page.extend((index > range.start).then_some(','));
            match self.objects.get(plural) {
                Some(objects) => page.push_str(&objects[index]),
                None => self.write_pod(&mut page, version + index, version),
            }
        }
        page + "]}"
    }

    /// The next lines of a watch, and the version that it has then reached. It ends after a 410.
    async fn events_since(
        self: Arc<Self>,
        version: Option<usize>,
        is_of_pods: bool,
    ) -> Option<(String, Option<usize>)> {
        let (version, mut history) = (version?, self.history.subscribe());
        if is_of_pods {
            self.watched.store(version, Relaxed);
        }
        let has_news = |history: &History| history.oldest > version || is_of_pods && history.now > version;
        let History { now, oldest } = *history.wait_for(has_news).await.ok()?;
        if oldest > version {
            let status = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "message": "too old resource version", "code": 410});
            return Some((format!("{}\n", json!({"type": "ERROR", "object": status})), None));
        }
        let (mut lines, reached) = (String::new(), now.min(version + 10));
        for step in version..reached {
            let newest = step + PODS;
            let events: [_; EVENTS_PER_STEP] = [
                ("DELETED", step),
                ("ADDED", newest),
                ("MODIFIED", newest - WAITING),
                ("MODIFIED", newest - WAITING - STARTING),
            ];
            for (change, number) in events {
                write!(lines, r#"{{"type":"{change}","object":"#).unwrap();
                self.write_pod(&mut lines, number, step + 1);
                lines.push_str("}\n");
            }
        }
        Some((lines, Some(reached)))
    }
}
