//! `POST /mutate` and `POST /validate`.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tokio::task::block_in_place;
use tracing::warn;

use super::answers::Answers;
use super::body::{Budget, MAX_REVIEW_BYTES, MEDIUM_BYTES};
use super::log;
use super::metrics::{Metrics, Refusal};
use crate::admission::{self, Answer, Request, ReviewText, Summary, Turns};
use crate::config::{Namespace, Snapshot};
use crate::live::{Live, clock};
use crate::model::text::clip;
use crate::placement::{Context, LeaseRequest, Skip};

/// For all of a review's calls about its Lease, so that no pod is held for half a second.
const LEASE_TIMEOUT: Duration = Duration::from_millis(450);
/// Each further one means that another replica changed the Lease in between.
const MAX_LEASE_ATTEMPTS: u32 = 3;

type LookUp = dyn Fn(String) -> BoxFuture<'static, Option<Namespace>> + Send + Sync;
type SyncHome = dyn Fn(LeaseRequest, String, tokio::time::Instant) -> BoxFuture<'static, bool> + Send + Sync;

/// The only calls that a review may make.
#[derive(Default)]
pub struct Calls {
    /// Fetches a namespace that the cache has not seen yet. `None` if it does not exist.
    pub look_up: Option<Box<LookUp>>,
    /// Does what a decision asks of its run's Lease, for a pod of this namespace and by this time. False if it could not.
    pub sync_home: Option<Box<SyncHome>>,
}

struct Reviews {
    live: Arc<Live>,
    metrics: Arc<Metrics>,
    calls: Calls,
    random: RandomState,
    budget: Budget,
    answers: Answers,
    turns: Turns,
}

pub fn router(live: Arc<Live>, metrics: Arc<Metrics>, calls: Calls) -> Router {
    let reviews = Reviews {
        live,
        metrics,
        calls,
        random: RandomState::new(),
        budget: Budget::default(),
        answers: Answers::default(),
        turns: Turns::default(),
    };
    Router::new()
        .route(
            "/mutate",
            post(async |State(all): State<Arc<Reviews>>, Extension(caller): Extension<IpAddr>, body: Body| {
                all.respond(all.mutate(caller, body).await)
            }),
        )
        .route(
            "/validate",
            post(async |State(all): State<Arc<Reviews>>, body: Body| all.respond(all.validate(body).await)),
        )
        .method_not_allowed_fallback(async || (StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview\n"))
        .fallback(async || (StatusCode::NOT_FOUND, "the routes are POST /mutate and POST /validate\n"))
        .with_state(Arc::new(reviews))
}

enum Attempt {
    Answered(Vec<u8>),
    /// The run's Lease must be written or read, and then the pod decided again.
    NeedsLease(LeaseRequest),
}

enum Failure {
    Body(Refusal),
    Review(admission::Error),
}

impl Reviews {
    async fn mutate(&self, caller: IpAddr, body: Body) -> Result<Vec<u8>, Failure> {
        let started = Instant::now();
        let body = self.budget.read(body).await.map_err(Failure::Body)?;
        let skip = (!self.live.has_config()).then_some(Skip::ConfigNotLoaded);
        // Without an answer, `failurePolicy: Fail` would refuse the pod. A review that panics has changed no shared state.
        let response = match AssertUnwindSafe(self.review(caller, &body.bytes, skip)).catch_unwind().await {
            Ok(response) => response,
            Err(_) => Box::pin(self.review(caller, &body.bytes, Some(Skip::Panic))).await,
        }?;
        self.metrics.answered(started.elapsed());
        Ok(response)
    }

    async fn review(&self, caller: IpAddr, body: &[u8], skip: Option<Skip>) -> Result<Vec<u8>, Failure> {
        let text = ReviewText::new(body).map_err(Failure::Review)?;
        let parse = || Request::parse(&text).map_err(Failure::Review);
        // Parsing megabytes takes milliseconds, for which this thread's other connections should not wait.
        let mut request = if body.len() > MEDIUM_BYTES { block_in_place(parse) } else { parse() }?;
        if let Some(why) = skip {
            request.pod = Err(why);
        }
        let namespace = match (self.live.namespace(&request.namespace), &self.calls.look_up) {
            (None, Some(look_up)) if request.pod.is_ok() => {
                let found = look_up(request.namespace.to_string()).await;
                // No pod will come of it.
                request.dry_run |= found.is_none();
                found.map(Arc::new)
            }
            (cached, _) => cached,
        };
        // The API server sends no credentials, but it is no tenant's pod.
        if let Some(cluster) = self.live.cluster.as_ref().filter(|cluster| cluster.view().is_a_tenants(caller)) {
            cluster.tenant_calls.inc();
            request.dry_run = true;
        }

        let namespace = namespace.as_deref().unwrap_or(&Namespace::PLAIN);
        let mut deadline = None;
        for _ in 0..MAX_LEASE_ATTEMPTS {
            let attempt = self.decide(&request, namespace, false, |config, answer, now| match answer.lease() {
                Some(lease) => Attempt::NeedsLease(lease.clone()),
                None => Attempt::Answered(self.send(config, &request, answer, now)),
            });
            let lease = match attempt {
                Attempt::Answered(response) => return Ok(response),
                Attempt::NeedsLease(lease) => lease,
            };
            let deadline = *deadline.get_or_insert_with(|| tokio::time::Instant::now() + LEASE_TIMEOUT);
            let Some(sync_home) = self.calls.sync_home.as_ref().filter(|_| !namespace.is_unknown) else { break };
            if !sync_home(lease, request.namespace.to_string(), deadline).await {
                break;
            }
        }
        Ok(self.decide(&request, namespace, true, |config, answer, now| self.send(config, &request, answer, now)))
    }

    fn decide<T>(
        &self,
        request: &Request<'_>,
        namespace: &Namespace,
        lease_failed: bool,
        finish: impl FnOnce(&Snapshot, &Answer<'_>, Timestamp) -> T,
    ) -> T {
        let (config, now, view) =
            (self.live.snapshot(), clock::now(), self.live.cluster.as_ref().map(|cluster| &cluster.view));
        let context = Context {
            turn: &|pool| self.turns.next(&config, pool, request.dry_run),
            admission: view.map_or(0, |_| self.random.hash_one(&request.uid)),
            lease_failed,
            pins: self.live.cluster.as_ref().is_some_and(|cluster| cluster.pins.are_on),
            ..Context::new(&request.namespace, namespace, now)
        };
        admission::mutate(&config, view, request, context, |answer| finish(&config, answer, now))
    }

    /// Counts and logs a final answer, and returns its JSON.
    fn send(&self, config: &Snapshot, request: &Request<'_>, answer: &Answer<'_>, now: Timestamp) -> Vec<u8> {
        let summary = Summary::of(config, &answer.decision);
        self.metrics.decided(config, &answer.decision, &summary, request.dry_run);
        log::decision(now, request, &summary);
        answer.to_json(&summary)
    }

    async fn validate(&self, body: Body) -> Result<Vec<u8>, Failure> {
        let body = self.budget.read(body).await.map_err(Failure::Body)?;
        block_in_place(|| admission::validate(&body.bytes)).map_err(Failure::Review)
    }

    /// A refusal never carries `Retry-After`: with it the API server would retry, and without it admits the pod at once.
    fn respond(&self, result: Result<Vec<u8>, Failure>) -> Response {
        let (refusal, status, cause) = match result.and_then(|json| self.answers.hold(json).map_err(Failure::Body)) {
            Ok(json) => {
                let mut response = Response::new(Body::from(json));
                response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
                return response;
            }
            Err(Failure::Review(error)) => {
                (Refusal::NotAReview, StatusCode::BAD_REQUEST, clip(&error.to_string(), 256).into())
            }
            Err(Failure::Body(why @ Refusal::TooLarge)) => (
                why,
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the review is larger than {} MiB", MAX_REVIEW_BYTES >> 20),
            ),
            Err(Failure::Body(why @ Refusal::Busy)) => {
                (why, StatusCode::SERVICE_UNAVAILABLE, "too many large reviews are being read at once".into())
            }
            Err(Failure::Body(why @ Refusal::AnswersUnread)) => {
                (why, StatusCode::SERVICE_UNAVAILABLE, "too many large answers are waiting to be read".into())
            }
            Err(Failure::Body(why @ Refusal::BodyTimeout)) => {
                (why, StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into())
            }
            Err(Failure::Body(why)) => (why, StatusCode::BAD_REQUEST, "the body broke off".into()),
        };
        self.metrics.refused(refusal);
        // Not the cause, which can quote the body.
        warn!(reason = <&str>::from(refusal), "a request was refused");
        (status, cause + "\n").into_response()
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use serde_json::{Value, json};
    use tower::ServiceExt;

    use super::*;
    use crate::config::Store;
    use crate::testing::job_pod;

    #[tokio::test]
    async fn a_panic_outside_the_decision_admits_the_pod_unchanged() {
        let live = Arc::new(Live::default());
        live.publish(&Store::default());
        let metrics = Arc::new(Metrics::new(live.clone()));
        let router =
            router(live, metrics.clone(), Calls { look_up: Some(Box::new(|_| panic!("planted"))), sync_home: None });
        let request = json!({"uid": "u", "operation": "CREATE", "kind": {"kind": "Pod"}, "object": job_pod(json!({}))});
        let request = hyper::Request::post("/mutate")
            .extension(IpAddr::from([127, 0, 0, 1]))
            .body(json!({"request": request}).to_string())
            .unwrap();
        let bytes = router.oneshot(request).await.unwrap().into_body().collect().await.unwrap().to_bytes();
        let response = &serde_json::from_slice::<Value>(&bytes).unwrap()["response"];
        assert_eq!((&response["uid"], &response["allowed"], response.get("patch")), (&json!("u"), &json!(true), None));
        assert!(metrics.render().contains(r#"outcome="skipped",reason="panic"} 1"#));
    }
}
