//! One HTTP/1.1 connection, under a watchdog.
//!
//! hyper's own header timeout also counts the idle time before a request. We need minutes for idling and
//! seconds for headers, so the connection's phase is tracked here, and looked at once a second.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{MissedTickBehavior, interval};

use super::metrics::{Metrics, Refusal};
use crate::live::Live;

const HEADER_SECONDS: u32 = 5;
/// Also the most that a request's headers may take up.
const READ_BUFFER_BYTES: usize = 32 << 10;

const IDLE: u8 = 0;
const READING_HEADERS: u8 = 1;
/// In a handler, which keeps its own time.
const BUSY: u8 = 2;

/// What all of a listener's connections have in common.
pub struct Shared {
    pub router: Router,
    pub live: Arc<Live>,
    pub metrics: Arc<Metrics>,
    pub idle_seconds: u32,
    pub closing: AtomicBool,
}

#[derive(Default)]
struct Activity {
    phase: AtomicU8,
    seconds: AtomicU32,
}

impl Activity {
    fn enter(&self, phase: u8) {
        self.phase.store(phase, Relaxed);
        self.seconds.store(0, Relaxed);
    }
}

pub async fn serve(io: impl AsyncRead + AsyncWrite + Unpin, shared: &Shared) {
    let activity = &Activity::default();
    let router = &TowerToHyperService::new(shared.router.clone());
    let service = service_fn(|request| async move {
        activity.enter(BUSY);
        let mut response = router.call(request).await?;
        // Each answer now retires its connection, so that the API server moves to other replicas by itself.
        if shared.live.is_draining() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        activity.enter(IDLE);
        Ok::<_, Infallible>(response)
    });
    let io = TokioIo::new(Watched { io, activity });
    let mut connection = pin!(http1::Builder::new().max_buf_size(READ_BUFFER_BYTES).serve_connection(io, service));
    let mut ticks = interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    loop {
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            _ = ticks.tick() => {}
        }
        match (activity.phase.load(Relaxed), activity.seconds.fetch_add(1, Relaxed) + 1) {
            (IDLE, seconds) if seconds > shared.idle_seconds => return,
            (READING_HEADERS, seconds) if seconds > HEADER_SECONDS => {
                return shared.metrics.refused(Refusal::HeaderTimeout);
            }
            _ if shared.closing.load(Relaxed) => connection.as_mut().graceful_shutdown(),
            _ => {}
        }
    }
}

/// Notices the first byte of a request.
struct Watched<'a, T> {
    io: T,
    activity: &'a Activity,
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<'_, T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let result = Pin::new(&mut self.io).poll_read(cx, buf);
        if result.is_ready() && self.activity.phase.load(Relaxed) == IDLE {
            self.activity.enter(READING_HEADERS);
        }
        result
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<'_, T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
    use tokio::time::Instant;

    use super::*;

    /// How long, on the paused clock, a connection stays open after `sent`.
    async fn lifetime(sent: &str) -> u64 {
        let live = Arc::new(Live::default());
        let router = Router::new().route("/", get(async || "ok"));
        let metrics = Arc::new(Metrics::new(live.clone()));
        let shared = Shared { router, live, metrics, idle_seconds: 120, closing: AtomicBool::new(false) };
        let ((mut client, server), started) = (duplex(4096), Instant::now());
        client.write_all(sent.as_bytes()).await.unwrap();
        let mut received = Vec::new();
        tokio::join!(serve(server, &shared), client.read_to_end(&mut received)).1.unwrap();
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn outlives_the_api_servers_idle_time_but_not_slow_headers() {
        assert_eq!(lifetime("GET / HTTP/1.1\r\n\r\n").await, 121);
        assert_eq!(lifetime("GET / HTTP/1.1\r\nHost: ").await, 6);
    }
}
