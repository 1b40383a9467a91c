//! Everything that talks to the API server.

pub mod certificate;
pub mod client;
pub mod config;
mod events;
mod list;
pub mod namespaces;
pub mod watch;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// kube sets no read timeout, so a call to an API server that has gone silent would never end.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server answered {}: {}", .0.code, .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("cannot reach the API server: {}", causes(.0))]
    Call(Box<kube::Error>),
    #[error("the API server did not answer in time")]
    Timeout,
    /// A request that cannot be built, or an answer that holds something else than it should.
    #[error("{path}: {cause}")]
    Malformed { path: String, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error(transparent)]
    Certificate(#[from] crate::pki::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Call(Box::new(other)),
        }
    }
}

impl Error {
    fn malformed(path: &str, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Malformed { path: path.into(), cause: cause.into() }
    }

    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            _ => None,
        }
    }
}

/// The innermost cause, such as "Connection refused". kube's own message stops at "client error (Connect)".
fn causes(error: &kube::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// The path of a kind's objects in one namespace, or in all.
pub fn path(api: &str, namespace: Option<&str>, plural: &str) -> String {
    namespace.map_or_else(|| format!("{api}/{plural}"), |name| format!("{api}/namespaces/{name}/{plural}"))
}

/// One call to the API server, with a deadline.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, request).await.map_err(|_| Error::Timeout)??)
}

/// Waits that double, with jitter, until it is replaced by a new one.
struct Backoff(ExponentialBackoff);

impl Backoff {
    fn new() -> Self {
        let builder =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_delay(LONGEST_RETRY);
        Self(builder.with_jitter().without_max_times().build())
    }

    async fn wait(&mut self) {
        tokio::time::sleep(self.0.next().unwrap_or(LONGEST_RETRY)).await;
    }
}
