//! `zonespread fence`

use tokio::signal::unix::{SignalKind, signal};

use super::{Error, Exit};

/// Do nothing until SIGTERM
///
/// This is what runs in a fence: the pod in each zone whose anti-affinity keeps pinned pods in theirs.
#[derive(clap::Args)]
pub struct Args {}

pub fn run() -> Result<Exit, Error> {
    // A container's first process ignores a signal for which it has no handler.
    let wait = async {
        signal(SignalKind::terminate())?.recv().await;
        Ok(Exit::Fine)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    runtime
        .and_then(|runtime| runtime.block_on(wait))
        .map_err(|cause| Error::Io { context: "cannot wait for SIGTERM".into(), cause })
}
