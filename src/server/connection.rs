//! One HTTP/1.1 connection, under a watchdog.
//!
//! hyper's own header timeout also counts the idle time before a request. We need minutes for idling and
//! seconds for headers, so the connection's phase is tracked here, and looked at once a second.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::IntoResponse;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{MissedTickBehavior, interval};

use super::metrics::{Metrics, Refusal};
use crate::live::Live;

const HEADER_SECONDS: u32 = 5;
const WRITE_SECONDS: u32 = 5;
/// Also the size of hyper's read buffer. That alone is no limit: hyper looks at it only when a head is incomplete.
const MAX_HEAD_BYTES: usize = 32 << 10;
/// hyper doubles its buffer whenever a read fills it, and a stalled body leaves it with two. This keeps each at 16 KiB.
const MAX_READ_BYTES: usize = (16 << 10) - 1;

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
    /// Bytes that were read and belong to no request that has been answered.
    unclaimed: AtomicU64,
    /// Apart from the phase, since hyper may start on the next request before the last answer has left.
    is_writing: AtomicBool,
    writing_seconds: AtomicU32,
}

impl Activity {
    fn enter(&self, phase: u8) {
        self.phase.store(phase, Relaxed);
        self.seconds.store(0, Relaxed);
    }

    /// Bytes past the request's `length` are the start of a pipelined one. Of a chunked body the length is unknown.
    fn answered(&self, length: Option<u64>) {
        let left = length.map_or(0, |length| self.unclaimed.load(Relaxed).saturating_sub(length));
        self.unclaimed.store(left, Relaxed);
        self.enter(if left == 0 { IDLE } else { READING_HEADERS });
    }
}

/// The length of the request line and the headers, as clients write them.
fn head_bytes<B>(request: &Request<B>) -> usize {
    let uri = request.uri();
    let origin =
        uri.scheme_str().zip(uri.authority()).map_or(0, |(scheme, host)| scheme.len() + 3 + host.as_str().len());
    let line = request.method().as_str().len() + origin + uri.path_and_query().map_or(0, |path| path.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    line + headers.sum::<usize>() + "  HTTP/1.1\r\n\r\n".len()
}

pub async fn serve(io: impl AsyncRead + AsyncWrite + Unpin, peer: IpAddr, shared: &Shared) {
    let activity = &Activity::default();
    let router = &TowerToHyperService::new(shared.router.clone());
    let service = service_fn(|mut request: Request<Incoming>| async move {
        request.extensions_mut().insert(peer);
        activity.enter(BUSY);
        let head = head_bytes(&request);
        let length = request.body().size_hint().exact().map(|body| body.saturating_add(head as u64));
        let mut response = if head > MAX_HEAD_BYTES {
            shared.metrics.refused(Refusal::HeadersTooLarge);
            StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE.into_response()
        } else {
            router.call(request).await?
        };
        // While we drain, each answer retires its connection, so that the API server moves to other replicas by itself.
        if shared.live.is_draining() || head > MAX_HEAD_BYTES {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        activity.answered(length);
        Ok::<_, Infallible>(response)
    });
    let io = TokioIo::new(Watched { io, activity });
    // Without `writev`, hyper copies each answer into a buffer that is in no budget and never shrinks.
    let mut connection =
        pin!(http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).writev(true).serve_connection(io, service));
    let mut ticks = interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    loop {
        tokio::select! {
            biased;
            ended = connection.as_mut() => return match ended {
                // hyper has answered these by itself.
                Err(error) if error.is_parse_too_large() => shared.metrics.refused(Refusal::HeadersTooLarge),
                Err(error) if error.is_parse() => shared.metrics.refused(Refusal::NotAReview),
                _ => {}
            },
            _ = ticks.tick() => {}
        }
        if activity.is_writing.load(Relaxed) && activity.writing_seconds.fetch_add(1, Relaxed) >= WRITE_SECONDS {
            return shared.metrics.refused(Refusal::WriteTimeout);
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

/// Notices the first byte of a request, and the last of an answer.
struct Watched<'a, T> {
    io: T,
    activity: &'a Activity,
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<'_, T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let result = if buf.remaining() > MAX_READ_BYTES && self.activity.phase.load(Relaxed) == BUSY {
            let mut part = ReadBuf::new(buf.initialize_unfilled_to(MAX_READ_BYTES));
            let result = Pin::new(&mut self.io).poll_read(cx, &mut part);
            let read = part.filled().len();
            buf.advance(read);
            result
        } else {
            Pin::new(&mut self.io).poll_read(cx, buf)
        };
        self.activity.unclaimed.fetch_add((buf.filled().len() - before) as u64, Relaxed);
        if result.is_ready() && self.activity.phase.load(Relaxed) == IDLE {
            self.activity.enter(READING_HEADERS);
        }
        result
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<'_, T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.activity.is_writing.store(true, Relaxed);
        Pin::new(&mut self.io).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.activity.is_writing.store(true, Relaxed);
        Pin::new(&mut self.io).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = std::task::ready!(Pin::new(&mut self.io).poll_flush(cx));
        self.activity.is_writing.store(false, Relaxed);
        self.activity.writing_seconds.store(0, Relaxed);
        Poll::Ready(result)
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
        tokio::join!(serve(server, [127, 0, 0, 1].into(), &shared), client.read_to_end(&mut received)).1.unwrap();
        started.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn outlives_the_api_servers_idle_time_but_not_slow_headers() {
        assert_eq!(lifetime("GET / HTTP/1.1\r\n\r\n").await, 121);
        assert_eq!(lifetime("GET / HTTP/1.1\r\nHost: ").await, 6);
    }

    #[tokio::test(start_paused = true)]
    async fn tells_half_a_pipelined_head_from_an_idle_connection() {
        let whole = "GET /?timeout=3s HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}";
        assert_eq!(lifetime(&whole.repeat(3)).await, 121);
        assert_eq!(lifetime(&(whole.repeat(3) + "G")).await, 6);
    }
}
