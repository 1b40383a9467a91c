//! `POST /mutate` and `POST /validate`.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tokio::task::block_in_place;
use tracing::warn;

use super::body::{Budget, MAX_REVIEW_BYTES, MEDIUM_BYTES};
use super::log;
use super::metrics::{Metrics, Refusal};
use crate::admission::{self, Request, ReviewText, Turns};
use crate::config::Namespace;
use crate::live::Live;
use crate::model::text::clip;
use crate::placement::{Context, Skip};

/// Fetches a namespace that the cache has not seen yet.
pub type LookUp = Box<dyn Fn(String) -> BoxFuture<'static, Namespace> + Send + Sync>;

struct Reviews {
    live: Arc<Live>,
    metrics: Arc<Metrics>,
    look_up: Option<LookUp>,
    budget: Budget,
    turns: Turns,
}

pub fn router(live: Arc<Live>, metrics: Arc<Metrics>, look_up: Option<LookUp>) -> Router {
    let reviews = Reviews { live, metrics, look_up, budget: Budget::default(), turns: Turns::default() };
    Router::new()
        .route("/mutate", post(async |State(all): State<Arc<Reviews>>, body: Body| all.respond(all.mutate(body).await)))
        .route(
            "/validate",
            post(async |State(all): State<Arc<Reviews>>, body: Body| all.respond(all.validate(body).await)),
        )
        .method_not_allowed_fallback(async || (StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview\n"))
        .fallback(async || (StatusCode::NOT_FOUND, "the routes are POST /mutate and POST /validate\n"))
        .with_state(Arc::new(reviews))
}

enum Failure {
    Body(Refusal),
    Review(admission::Error),
}

impl Reviews {
    async fn mutate(&self, body: Body) -> Result<Vec<u8>, Failure> {
        let started = Instant::now();
        let body = self.budget.read(body).await.map_err(Failure::Body)?;
        let text = ReviewText::new(&body.bytes).map_err(Failure::Review)?;
        let parse = || Request::parse(&text).map_err(Failure::Review);
        // Parsing megabytes takes milliseconds, for which this thread's other connections should not wait.
        let mut request = if body.bytes.len() > MEDIUM_BYTES { block_in_place(parse) } else { parse() }?;
        if !self.live.has_config() {
            request.pod = Err(Skip::ConfigNotLoaded);
        }
        let namespace = match (self.live.namespace(&request.namespace), &self.look_up) {
            (None, Some(look_up)) if request.pod.is_ok() => {
                Some(Arc::new(look_up(request.namespace.to_string()).await))
            }
            (cached, _) => cached,
        };

        let (config, now) = (self.live.snapshot(), Timestamp::now());
        let context = Context {
            namespace_name: &request.namespace,
            namespace: namespace.as_deref().unwrap_or(&Namespace::PLAIN),
            now,
            turn: &|pool| self.turns.next(&config, pool, request.dry_run),
        };
        let response = admission::mutate(&config, &request, context, |decision, summary| {
            self.metrics.decided(&config, decision, summary);
            log::decision(now, &request, summary);
        });
        self.metrics.answered(started.elapsed());
        Ok(response)
    }

    async fn validate(&self, body: Body) -> Result<Vec<u8>, Failure> {
        let body = self.budget.read(body).await.map_err(Failure::Body)?;
        block_in_place(|| admission::validate(&body.bytes)).map_err(Failure::Review)
    }

    /// A refusal never carries `Retry-After`: with it the API server would retry, and without it admits the pod at once.
    fn respond(&self, result: Result<Vec<u8>, Failure>) -> Response {
        let (refusal, status, cause) = match result {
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
