//! `zonespread serve`: wires the sources of config and certificates to the server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use jiff::SignedDuration;
use tokio::task::JoinSet;
use tracing::level_filters::LevelFilter;

use super::input::namespace_name;
use super::{Error, Exit, parse_duration};
use crate::health::addresses::{Matcher, Query, parse_name};
use crate::live::{Cluster, Live};
use crate::pins;
use crate::pki::rotation::Policy;
use crate::server::{self, Calls, log};
use crate::sources::cluster::leases::Homes;
use crate::sources::{addresses, cluster, files};
use crate::view::Kind;

/// One thread answers many times the pods that an API server can create. A second makes each review dearer, by moving
/// connections between cores.
const REVIEW_THREADS: usize = 1;
/// Up to two poll files or the addresses page. The others bound how many large reviews are parsed, and so take memory, at once.
const MAX_BLOCKING_THREADS: usize = 4;

/// Run the webhook
///
/// Without --config it watches the cluster: the one it runs in, or that of KUBECONFIG. Without --tls-cert it keeps
/// its own certificate in a Secret there, and the registrations' caBundle in step.
#[derive(clap::Args)]
pub struct Args {
    /// Where to answer reviews, over HTTPS
    #[arg(long, env = "ZONESPREAD_LISTEN", value_name = "ADDRESS", default_value = "[::]:8443")]
    listen: SocketAddr,
    /// Where to answer /livez, /readyz and /metrics, over HTTP
    #[arg(long, env = "ZONESPREAD_ADMIN_LISTEN", value_name = "ADDRESS", default_value = "[::]:8080")]
    admin_listen: SocketAddr,
    /// Read ConfigMaps and Namespaces from this file or folder, not from the cluster (repeatable)
    #[arg(long, env = "ZONESPREAD_CONFIG", value_name = "PATH", value_delimiter = ',')]
    config: Vec<PathBuf>,
    /// The namespace of the ConfigMaps, the Secret and the Service [default: its own, or the context's]
    #[arg(long, short, env = "ZONESPREAD_NAMESPACE")]
    namespace: Option<String>,
    /// Watch nodes, pods and volumes, and decide by them
    #[arg(long, env = "ZONESPREAD_CLUSTER_VIEW", conflicts_with = "config")]
    cluster_view: bool,
    /// Pin pods to their zones, and keep a fence pod in each zone. It implies --cluster-view
    #[arg(long, env = "ZONESPREAD_PINS", conflicts_with = "config")]
    pins: bool,
    /// The namespace of the fences [default: --namespace with -fences added]
    #[arg(long, env = "ZONESPREAD_FENCE_NAMESPACE", value_name = "NAME", value_parser = namespace_name)]
    fence_namespace: Option<String>,
    /// How long a run's Lease outlasts its last pod
    #[arg(long, env = "ZONESPREAD_LEASE_RETENTION", value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    lease_retention: SignedDuration,
    /// A page of Prometheus metrics with each subnet's free addresses, read every 30 s. Needs the cluster view
    #[arg(long, env = "ZONESPREAD_ADDRESSES_URL", value_name = "URL", value_parser = addresses::parse_url)]
    addresses_url: Option<hyper::Uri>,
    /// The subnets that pods use, such as name=pods-.* (repeatable: a series must match all)
    #[arg(long, env = "ZONESPREAD_ADDRESSES_MATCH", value_name = "LABEL=REGEX", requires = "addresses_url")]
    addresses_match: Vec<Matcher>,
    /// The metric that counts free addresses [default: that of aws-subnet-exporter, or of Cilium's operator]
    #[arg(long, env = "ZONESPREAD_ADDRESSES_METRIC", value_name = "NAME", requires = "addresses_url", value_parser = parse_name)]
    addresses_metric: Option<String>,
    /// That metric's label for the zone [default: az, or availability_zone]
    #[arg(long, env = "ZONESPREAD_ADDRESSES_ZONE_LABEL", value_name = "LABEL", requires = "addresses_url", value_parser = parse_name)]
    addresses_zone_label: Option<String>,
    /// A PEM certificate chain, reloaded when it changes
    #[arg(long, env = "ZONESPREAD_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "ZONESPREAD_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The name of the Service and of the registrations; the Secret is NAME-tls
    #[arg(long, env = "ZONESPREAD_NAME", default_value = "zonespread")]
    name: String,
    /// How long a self-managed certificate lasts; it is replaced after two thirds of this
    #[arg(long, env = "ZONESPREAD_TLS_LIFETIME", value_name = "DURATION", default_value = "365d", value_parser = parse_duration)]
    tls_lifetime: SignedDuration,
    /// How long both CAs are trusted before a switch, and again after it
    #[arg(long, env = "ZONESPREAD_TLS_OVERLAP", value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    tls_overlap: SignedDuration,
    /// How long to keep serving after SIGTERM, while endpoints catch up
    #[arg(long, env = "ZONESPREAD_SHUTDOWN_DELAY", value_name = "DURATION", default_value = "5s", value_parser = parse_duration)]
    shutdown_delay: SignedDuration,
    /// error, warn, info (a line for each decision) or debug
    #[arg(long, env = "ZONESPREAD_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

pub fn run(mut args: Args) -> Result<Exit, Error> {
    args.cluster_view |= args.pins;
    if args.tls_overlap < SignedDuration::from_secs(1) || args.tls_lifetime / 6 < args.tls_overlap {
        return Err(Error::Usage("--tls-overlap must be at least 1s, and at most a sixth of --tls-lifetime".into()));
    }
    if args.lease_retention < SignedDuration::from_secs(1) {
        return Err(Error::Usage("--lease-retention must be at least 1s".into()));
    }
    if args.addresses_url.is_some() && args.addresses_match.is_empty() {
        let why = "an idle subnet would hide a full one, so name those that pods use";
        return Err(Error::Usage(format!("--addresses-url needs --addresses-match LABEL=REGEX: {why}")));
    }
    if args.addresses_url.is_some() && !args.cluster_view {
        return Err(Error::Usage("--addresses-url needs --cluster-view, without which no zone is judged".into()));
    }
    if !args.config.is_empty() && args.tls_cert.is_none() {
        let hint = "`zonespread dev-cert FOLDER` makes a pair";
        return Err(Error::Usage(format!(
            "--config runs without a cluster, so it needs --tls-cert and --tls-key; {hint}"
        )));
    }
    let _flusher = log::start(args.log_level);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(REVIEW_THREADS)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|cause| Error::Io { context: "cannot start threads".into(), cause })?;
    let result = runtime.block_on(serve(args));
    // The pollers never end.
    runtime.shutdown_timeout(Duration::ZERO);
    result
}

async fn serve(args: Args) -> Result<Exit, Error> {
    let (live, mut pollers) = (Arc::new(Live::new(args.cluster_view.then(|| Cluster::new(args.pins)))), JoinSet::new());
    // Polled here on the main thread, and not spawned, so that reading a long list holds up no review.
    let mut watchers = FuturesUnordered::<BoxFuture<'_, ()>>::new();
    let pair = args.tls_cert.zip(args.tls_key);
    let mut calls = Calls::default();
    if let Some(url) = args.addresses_url {
        let query = Query {
            metric: args.addresses_metric,
            zone_label: args.addresses_zone_label,
            matchers: args.addresses_match,
        };
        pollers.spawn_blocking(addresses::follow(url, query, live.clone()));
    }
    if args.config.is_empty() {
        let hint = |error| Error::Kubeconfig(format!("{error}; set KUBECONFIG, or pass --config"));
        let client = cluster::connect::for_server().await.map_err(hint)?;
        let own_namespace = client.default_namespace().to_owned();
        let namespace = args.namespace.unwrap_or_else(|| own_namespace.clone());
        tracing::info!(namespace, "watching the cluster");
        if pair.is_none() {
            let name = format!("{}.{namespace}.svc", args.name);
            let policy = Policy { name, lifetime: args.tls_lifetime, overlap: args.tls_overlap };
            watchers.push(Box::pin(cluster::certificate::maintain(
                client.clone(),
                namespace.clone(),
                args.name,
                policy,
                live.clone(),
            )));
        }
        if args.cluster_view {
            for kind in Kind::ALL {
                watchers.push(Box::pin(cluster::view::follow(kind, client.clone(), namespace.clone(), live.clone())));
            }
            watchers.push(Box::pin(cluster::health::monitor(client.clone(), namespace.clone(), live.clone())));
            let fence_namespace = args.fence_namespace.unwrap_or_else(|| pins::default_namespace(&namespace));
            // A kustomization can move the pod to another namespace, and leave its arguments as they were.
            if args.pins && [&namespace, &own_namespace].contains(&&fence_namespace) {
                let why = "the right to create pods reaches every Secret and ServiceAccount of a namespace";
                return Err(Error::Usage(format!(
                    "--fence-namespace must differ from --namespace, and from the one that this pod runs in: {why}"
                )));
            }
            let fences = args.pins.then_some(fence_namespace);
            watchers.push(Box::pin(cluster::fences::keep(client.clone(), namespace.clone(), fences, live.clone())));
            let homes = Arc::new(Homes::new(kube::Api::namespaced(client.clone(), &namespace), live.clone()));
            let (sweeper, retention) = (homes.clone(), args.lease_retention.unsigned_abs());
            watchers.push(Box::pin(async move { sweeper.sweep(retention).await }));
            calls.sync_home = Some(Box::new(move |request, namespace, deadline| {
                let homes = homes.clone();
                Box::pin(async move { homes.sync_home(request, &namespace, deadline).await })
            }));
        }
        watchers.push(Box::pin(cluster::config::follow(client.clone(), namespace, live.clone())));
        watchers.push(Box::pin(cluster::namespaces::follow(client.clone(), live.clone())));
        calls.look_up = Some(Box::new(move |name| Box::pin(cluster::namespaces::look_up(client.clone(), name))));
    } else {
        pollers.spawn_blocking(files::config::follow(args.config, live.clone())?);
    }
    if let Some((certificate, key)) = pair {
        pollers.spawn_blocking(files::certificate::follow(certificate, key, live.clone())?);
    }

    let shutdown_delay = args.shutdown_delay.unsigned_abs();
    let options = server::Options { listen: args.listen, admin_listen: args.admin_listen, shutdown_delay, calls };
    tokio::select! {
        served = server::serve(live, options) => Ok(served.map(|()| Exit::Fine)?),
        // Only a panic ends one of these. A restart is better than serving on with a config that nobody updates.
        Some(()) = watchers.next() => Ok(Exit::Findings),
        Some(_) = pollers.join_next() => Ok(Exit::Findings),
    }
}
