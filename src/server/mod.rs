//! The two listeners: reviews over HTTPS, and probes and metrics over HTTP.

mod admin;
mod answers;
mod body;
mod connection;
mod listener;
pub mod log;
mod metrics;
mod reviews;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use self::listener::{Limits, Listener};
use self::metrics::Metrics;
pub use self::reviews::Calls;
use crate::live::Live;
use crate::model::build;

/// The API server keeps an idle connection for 90 s, and does not retry a review on one that we closed under it.
const REVIEW_LIMITS: Limits = Limits { connections: 1024, idle_seconds: 120 };
const ADMIN_LIMITS: Limits = Limits { connections: 256, idle_seconds: 5 };

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}")]
    Bind { address: SocketAddr, cause: io::Error },
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot handle signals: {0}")]
    Signal(io::Error),
}

pub struct Options {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub shutdown_delay: Duration,
    pub calls: Calls,
}

/// Serves until a signal, then drains.
pub async fn serve(live: Arc<Live>, options: Options) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signal)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signal)?;
    let metrics = Arc::new(Metrics::new(live.clone()));

    // Reviews are bound first, so that `/readyz` can only be asked once they are listening.
    let reviews = Listener::bind(options.listen, REVIEW_LIMITS, Some(tls::acceptor(live.clone())?))?;
    let admin = Listener::bind(options.admin_listen, ADMIN_LIMITS, None)?;
    info!(listen = %reviews.address, admin_listen = %admin.address, version = build::VERSION, commit = build::COMMIT, "listening");
    let reviews = reviews.spawn(reviews::router(live.clone(), metrics.clone(), options.calls), &live, &metrics);
    let _admin = admin.spawn(admin::router(live.clone(), metrics.clone()), &live, &metrics);

    // Endpoints take a few seconds to drop a terminating pod, and until then reviews keep coming.
    let delay = tokio::select! {
        _ = terminate.recv() => options.shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
    };
    live.start_draining();
    info!(delay_seconds = delay.as_secs_f64(), "shutting down");
    let _ = tokio::time::timeout(delay, interrupt.recv()).await;
    reviews.drain().await;
    info!("stopped");
    Ok(())
}
