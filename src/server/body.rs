//! Reads a request's body, within limits on its size, its time, and the bytes that all bodies hold at once.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::metrics::Refusal;

/// The API server takes pods of up to 3 MiB, and re-encodes each `<` in them as six bytes.
pub const MAX_REVIEW_BYTES: usize = 20 << 20;
/// Bodies up to this size wait for nothing: the limit on connections bounds them.
const SMALL_BYTES: usize = 64 << 10;
pub const MEDIUM_BYTES: usize = 1 << 20;
const MEDIUM_BUDGET: usize = 16 << 20;
const LARGE_BUDGET: usize = 2 * MAX_REVIEW_BYTES;
const BUDGET_TIMEOUT: Duration = Duration::from_secs(1);
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

/// Two budgets, so that a queue of huge reviews holds up no ordinary one.
pub struct Budget {
    medium: Semaphore,
    large: Semaphore,
}

/// A body, which holds its share of the budget until it is dropped.
pub struct Buffered<'a> {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'a>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { medium: Semaphore::new(MEDIUM_BUDGET), large: Semaphore::new(LARGE_BUDGET) }
    }
}

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Buffered<'_>, Refusal> {
        timeout(BODY_TIMEOUT, self.collect(body)).await.map_err(|_| Refusal::BodyTimeout)?
    }

    async fn collect(&self, mut body: Body) -> Result<Buffered<'_>, Refusal> {
        let declared = body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let mut share = self.reserve(declared.unwrap_or(0)).await?;
        let mut buffer = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(bytes) = frame.map_err(|_| Refusal::BodyBroken)?.into_data() else { continue };
            if Some(bytes.len()) == declared {
                return Ok(Buffered { bytes, _share: share });
            }
            let size = buffer.len() + bytes.len();
            if size > MAX_REVIEW_BYTES {
                return Err(Refusal::TooLarge);
            }
            // A chunked body that outgrows the small size may turn out to be of any size.
            if size > SMALL_BYTES && share.is_none() {
                share = self.reserve(MAX_REVIEW_BYTES).await?;
            }
            buffer.reserve_exact(declared.unwrap_or(0).saturating_sub(buffer.len()));
            buffer.extend_from_slice(&bytes);
        }
        Ok(Buffered { bytes: buffer.into(), _share: share })
    }

    async fn reserve(&self, size: usize) -> Result<Option<SemaphorePermit<'_>>, Refusal> {
        let budget = match size {
            0..=SMALL_BYTES => return Ok(None),
            _ if size <= MEDIUM_BYTES => &self.medium,
            _ if size <= MAX_REVIEW_BYTES => &self.large,
            _ => return Err(Refusal::TooLarge),
        };
        match timeout(BUDGET_TIMEOUT, budget.acquire_many(size as u32)).await {
            Ok(Ok(share)) => Ok(Some(share)),
            _ => Err(Refusal::Busy),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream::{self, StreamExt};

    use super::*;

    fn sized(size: usize) -> Body {
        vec![b' '; size].into()
    }

    fn chunks(count: usize) -> impl futures_util::Stream<Item = std::io::Result<Vec<u8>>> {
        stream::repeat_with(|| Ok(vec![b' '; 1 << 20])).take(count)
    }

    #[tokio::test(start_paused = true)]
    async fn rejects_what_is_too_large_or_too_slow() {
        let budget = Budget::default();
        let outcome = async |body| budget.read(body).await.map(|body| body.bytes.len());
        assert_eq!(outcome(Body::from_stream(chunks(20))).await, Ok(MAX_REVIEW_BYTES));
        assert_eq!(outcome(Body::from_stream(chunks(21))).await, Err(Refusal::TooLarge));
        assert_eq!(outcome(sized(MAX_REVIEW_BYTES + 1)).await, Err(Refusal::TooLarge));
        assert_eq!(outcome(Body::from_stream(chunks(1).chain(stream::pending()))).await, Err(Refusal::BodyTimeout));
    }

    #[tokio::test(start_paused = true)]
    async fn huge_bodies_hold_up_only_each_other() {
        let budget = Budget::default();
        let held = [budget.read(sized(18 << 20)).await.unwrap(), budget.read(sized(18 << 20)).await.unwrap()];
        assert_eq!(budget.read(sized(18 << 20)).await.err(), Some(Refusal::Busy));
        assert!(budget.read(sized(MEDIUM_BYTES)).await.is_ok());
        drop(held);
        assert!(budget.read(sized(18 << 20)).await.is_ok());
    }
}
