//! Bounds the bytes of answers that their callers have not read yet.

use std::sync::Arc;

use axum::body::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::body::FREE_BYTES;
use super::metrics::Refusal;

/// A pod with hundreds of required terms draws an answer of up to a megabyte.
const BUDGET: usize = 32 << 20;

pub struct Answers(Arc<Semaphore>);

struct Unsent {
    json: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

impl Default for Answers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET)))
    }
}

impl Answers {
    /// The bytes hold their share until they are written. There is no waiting for one: the answer exists already.
    pub fn hold(&self, json: Vec<u8>) -> Result<Bytes, Refusal> {
        if json.len() <= FREE_BYTES {
            return Ok(json.into());
        }
        let share = self.0.clone().try_acquire_many_owned(u32::try_from(json.capacity()).unwrap_or(u32::MAX));
        Ok(Bytes::from_owner(Unsent { json, _share: share.map_err(|_| Refusal::AnswersUnread)? }))
    }
}
