//! Everything that talks to the API server.

mod bucket;
pub mod certificate;
pub mod client;
pub mod config;
pub mod connect;
mod events;
pub mod fences;
pub mod health;
pub mod leases;
mod list;
pub mod namespaces;
pub mod view;
pub mod watch;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use hyper::header::RETRY_AFTER;
use hyper::{Request, Response};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::client::Body;
use kube::core::response::{Status, StatusDetails};

/// A field selector for pods.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// kube sets no read timeout, so a call to an API server that has gone silent would never end.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A wrong `Retry-After` must not stop a watch for good.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server answered {}: {}", .0.code, .0.message)]
    Refused(Box<Status>),
    #[error("cannot reach the API server: {}", innermost(&**.0))]
    Call(Box<kube::Error>),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("the API server ended the watch at once")]
    EndedAtOnce,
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

    /// Whether RBAC refused, which only an operator can mend.
    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// How long the API server asked us to stay away. Zero if it did not.
    fn retry_after(&self) -> Duration {
        let Self::Refused(status) = self else { return Duration::ZERO };
        let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER)
    }
}

/// The innermost cause, such as "Connection refused". kube's own message stops at "client error (Connect)".
pub(super) fn innermost(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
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

/// A call up to its answer's headers. kube's own would drop `Retry-After`, which this keeps in the refusal's details.
async fn send(client: &kube::Client, request: Request<Vec<u8>>) -> Result<Response<Body>, Error> {
    let response = call(client.send(request.map(Body::from))).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let bytes = call(body.collect_bytes()).await?;
    let plain = |_| Status::failure(String::from_utf8_lossy(&bytes).trim(), "");
    let mut status = serde_json::from_slice(&bytes).unwrap_or_else(plain).with_code(head.status.as_u16());
    if let Some(retry_after_seconds) = head.headers.get(RETRY_AFTER).and_then(|text| text.to_str().ok()?.parse().ok()) {
        let [name, group, kind, uid] = Default::default();
        let details =
            status.details.unwrap_or(StatusDetails { name, group, kind, uid, causes: Vec::new(), retry_after_seconds });
        status.details = Some(StatusDetails { retry_after_seconds, ..details });
    }
    Err(Error::Refused(Box::new(status)))
}

/// The metadata of an object that takes the place of exactly this version, if there is one.
fn successor<const N: usize>(name: String, of: Option<&ObjectMeta>, labels: [(&str, &str); N]) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        labels: Some(labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()),
        uid: of.and_then(|meta| meta.uid.clone()),
        resource_version: of.and_then(|meta| meta.resource_version.clone()),
        ..ObjectMeta::default()
    }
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

    /// The usual wait comes on top of `Retry-After`, so that the replicas do not return in step.
    async fn wait_after(&mut self, error: &Error) {
        tokio::time::sleep(error.retry_after()).await;
        self.wait().await;
    }
}
