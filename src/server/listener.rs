//! Accepts connections up to a limit, and drains them at the end.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::Error;
use super::body::FREE_BYTES;
use super::connection::{self, Shared};
use super::metrics::{Metrics, Refusal};
use crate::live::Live;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than any request may take.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: u32,
    pub idle_seconds: u32,
}

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    limits: Limits,
    tls: Option<TlsAcceptor>,
}

pub struct Running {
    accepting: JoinHandle<()>,
    shared: Arc<Shared>,
    slots: Arc<Semaphore>,
    connections: u32,
}

impl Listener {
    pub fn bind(address: SocketAddr, limits: Limits, tls: Option<TlsAcceptor>) -> Result<Self, Error> {
        let bind = |address: SocketAddr| {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            // A large Job makes the API server dial hundreds at once, and a dropped SYN costs a second.
            socket.listen(limits.connections)
        };
        // `[::]` takes both address families. A kernel without IPv6 has only the other.
        let lacks_ipv6 = address.ip() == Ipv6Addr::UNSPECIFIED && TcpSocket::new_v6().is_err();
        bind(if lacks_ipv6 { (Ipv4Addr::UNSPECIFIED, address.port()).into() } else { address })
            .and_then(|socket| Ok(Self { address: socket.local_addr()?, socket, limits, tls }))
            .map_err(|cause| Error::Bind { address, cause })
    }

    pub fn spawn(self, router: Router, live: &Arc<Live>, metrics: &Arc<Metrics>) -> Running {
        let Limits { connections, idle_seconds } = self.limits;
        let (live, metrics) = (live.clone(), metrics.clone());
        let shared = Arc::new(Shared { router, live, metrics, idle_seconds, closing: AtomicBool::new(false) });
        let slots = Arc::new(Semaphore::new(connections as usize));
        Running { accepting: tokio::spawn(self.accept(shared.clone(), slots.clone())), shared, slots, connections }
    }

    async fn accept(self, shared: Arc<Shared>, slots: Arc<Semaphore>) {
        loop {
            match (self.socket.accept().await, slots.clone().try_acquire_owned()) {
                (Ok((stream, peer)), Ok(slot)) => {
                    let (tls, shared) = (self.tls.clone(), shared.clone());
                    tokio::spawn(async move {
                        handle(stream, peer.ip(), tls, &shared).await;
                        drop(slot);
                    });
                }
                (Ok(_), Err(_)) => shared.metrics.refused(Refusal::TooManyConnections),
                (Err(error), _) => {
                    // Most likely out of file descriptors, which only time will mend.
                    warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn handle(stream: TcpStream, peer: IpAddr, tls: Option<TlsAcceptor>, shared: &Shared) {
    // Without this, a small response can wait 40 ms for the peer's delayed ACK.
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return connection::serve(stream, peer, shared).await };
    // By default rustls would hold 64 KiB for each caller that does not read.
    match timeout(HANDSHAKE_TIMEOUT, tls.accept_with(stream, |tls| tls.set_buffer_limit(Some(FREE_BYTES)))).await {
        Ok(Ok(stream)) => connection::serve(stream, peer, shared).await,
        Ok(Err(error)) => {
            debug!(%error, "a TLS handshake failed");
            shared.metrics.refused(Refusal::HandshakeFailed);
        }
        Err(_) => shared.metrics.refused(Refusal::HandshakeTimeout),
    }
}

impl Running {
    /// Stops accepting, and waits for the requests that are under way.
    pub async fn drain(self) {
        self.accepting.abort();
        self.shared.closing.store(true, Ordering::Relaxed);
        if timeout(DRAIN_TIMEOUT, self.slots.acquire_many(self.connections)).await.is_err() {
            warn!("some connections did not finish in time");
        }
    }
}
