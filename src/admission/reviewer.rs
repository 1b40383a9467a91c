//! The webhook's answers without its server: the library's public face.

use jiff::Timestamp;

use crate::admission::{self, Patches, Request, ReviewText, Summary, Turns};
use crate::config::{Config, manifests};
use crate::placement::Context;

/// Why a config or a review was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Answers AdmissionReviews under one fixed config, exactly as `zonespread serve` does.
#[derive(Debug)]
pub struct Reviewer {
    config: Config,
    turns: Turns,
    patches: Patches,
}

impl Reviewer {
    /// Reads ConfigMap and Namespace manifests. Unlike the server, it refuses a set in which any is broken.
    pub fn new(manifests: &str) -> Result<Self, Error> {
        let refuse = |faults: Vec<String>| Error(faults.join("; "));
        let found = manifests::read("manifests", manifests)
            .map_err(|faults| refuse(faults.iter().map(ToString::to_string).collect()))?;
        let config = Config::from_iter([found]);
        match config.snapshot.problems.as_slice() {
            [] => Ok(Self { config, turns: Turns::default(), patches: Patches::default() }),
            problems => Err(refuse(problems.iter().map(ToString::to_string).collect())),
        }
    }

    /// The response to the JSON of a review, at a time given in seconds since 1970.
    pub fn review(&self, body: &[u8], unix_seconds: i64) -> Result<Vec<u8>, Error> {
        let refuse = |error: admission::Error| Error(error.to_string());
        let text = ReviewText::new(body).map_err(refuse)?;
        let request = Request::parse(&text).map_err(refuse)?;
        let snapshot = &self.config.snapshot;
        let now = Timestamp::from_second(unix_seconds).map_err(|error| Error(error.to_string()))?;
        let context = Context {
            turn: &|pool| self.turns.next(snapshot, pool, request.dry_run),
            ..Context::new(&request.namespace, self.config.namespace(&request.namespace), now)
        };
        Ok(admission::mutate(snapshot, None, &self.patches, &request, context, |answer| {
            answer.to_json(&Summary::of(snapshot, &answer.decision))
        }))
    }
}
