//! A TCP relay that stands in for kube-proxy, or for a network that can be cut.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    accepting: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    backends: Vec<SocketAddr>,
    accepted: usize,
    silence: Arc<Notify>,
    links: JoinSet<Option<(u64, u64)>>,
}

impl Relay {
    pub fn start(runtime: &Handle, address: SocketAddr) -> Self {
        let listener = runtime.block_on(TcpListener::bind(address)).unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::new(Mutex::new(State::default())));
        let shared = state.clone();
        let accepting = runtime.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut state = shared.lock().unwrap();
                state.accepted += 1;
                let Some(&backend) = state.backends.get(state.accepted % state.backends.len().max(1)) else { continue };
                let silence = state.silence.clone();
                state.links.spawn(async move {
                    let mut backend = TcpStream::connect(backend).await.ok()?;
                    client.set_nodelay(true).and(backend.set_nodelay(true)).ok()?;
                    tokio::select! {
                        copied = tokio::io::copy_bidirectional(&mut client, &mut backend) => return copied.ok(),
                        () = silence.notified() => {}
                    }
                    std::future::pending().await
                });
            }
        });
        Self { address, state, accepting }
    }

    /// New connections go to these in turn. As with kube-proxy, those that are open stay where they are.
    pub fn route_to(&self, backends: impl IntoIterator<Item = SocketAddr>) {
        self.state.lock().unwrap().backends = backends.into_iter().collect();
    }

    pub fn drop_connections(&self) {
        self.state.lock().unwrap().links.abort_all();
    }

    /// As a NAT that forgets them: the open connections stay open, and carry nothing more. New ones work.
    pub fn silence_connections(&self) {
        self.state.lock().unwrap().silence.notify_waiters();
    }

    pub fn accepted(&self) -> usize {
        self.state.lock().unwrap().accepted
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}
