//! The webhook's answers without its server, for the tests and the benchmarks.

use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh64::xxh64;

use crate::admission::{self, Request, ReviewText, Summary, Turns};
use crate::config::{Config, manifests};
use crate::placement::{Context, events};
use crate::view::{Kind, View};

/// Why a config or a review was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Answers AdmissionReviews under one fixed config, exactly as `zonespread serve` does.
pub struct Reviewer {
    config: Config,
    view: Option<Mutex<View>>,
    turns: Turns,
}

impl Reviewer {
    /// Reads ConfigMap and Namespace manifests. Unlike the server, it refuses a set in which any is broken.
    pub fn new(manifests: &str) -> Result<Self, Error> {
        let refuse = |faults: Vec<String>| Error(faults.join("; "));
        let found = manifests::read("manifests", manifests)
            .map_err(|faults| refuse(faults.iter().map(ToString::to_string).collect()))?;
        let config = Config::from_iter([found]);
        match config.snapshot.problems.as_slice() {
            [] => Ok(Self { config, view: None, turns: Turns::default() }),
            problems => Err(refuse(problems.iter().map(ToString::to_string).collect())),
        }
    }

    /// Applies a watch's event for an object of this kind, such as `pod`. From then on, reviews have the view and pins.
    pub fn see(&mut self, kind: &str, json: &str, unix_seconds: i64) -> Result<(), Error> {
        let known = Kind::ALL.iter().find(|known| <&str>::from(**known) == kind);
        let (kind, now) = (*known.ok_or_else(|| Error(format!("no kind is named {kind}")))?, time(unix_seconds)?);
        let event = events::read(kind, json, &self.config.snapshot, |name| self.config.namespace(name), now);
        if let Some(event) = event.map_err(|error| Error(error.to_string()))? {
            self.view.get_or_insert_default().get_mut().apply(event, now);
        }
        Ok(())
    }

    /// The response to the JSON of a review, at a time given in seconds since 1970.
    pub fn review(&self, body: &[u8], unix_seconds: i64) -> Result<Vec<u8>, Error> {
        let refuse = |error: admission::Error| Error(error.to_string());
        let text = ReviewText::new(body).map_err(refuse)?;
        let request = Request::parse(&text).map_err(refuse)?;
        let snapshot = &self.config.snapshot;
        let now = time(unix_seconds)?;
        let context = Context {
            turn: &|pool| self.turns.next(snapshot, pool, request.dry_run),
            admission: self.view.as_ref().map_or(0, |_| xxh64(request.uid.as_bytes(), 0)),
            pins: self.view.is_some(),
            ..Context::new(&request.namespace, self.config.namespace(&request.namespace), now)
        };
        Ok(admission::mutate(snapshot, self.view.as_ref(), &request, context, |answer| {
            answer.to_json(&Summary::of(snapshot, &answer.decision))
        }))
    }
}

fn time(unix_seconds: i64) -> Result<Timestamp, Error> {
    Timestamp::from_second(unix_seconds).map_err(|error| Error(error.to_string()))
}
