//! Reads a request's body, within limits on its size, its time, and the bytes that all bodies hold at once.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::metrics::Refusal;

/// The API server takes pods of up to 3 MiB, and re-encodes each `<` in them as six bytes.
pub const MAX_REVIEW_BYTES: usize = 20 << 20;
/// Bodies and answers up to this size wait for nothing: the limit on connections bounds them.
pub const FREE_BYTES: usize = 16 << 10;
const SMALL_BYTES: usize = 64 << 10;
pub const MEDIUM_BYTES: usize = 1 << 20;
const SMALL_BUDGET: usize = 16 << 20;
const MEDIUM_BUDGET: usize = 16 << 20;
const LARGE_BUDGET: usize = 2 * MAX_REVIEW_BYTES;
const BUDGET_TIMEOUT: Duration = Duration::from_secs(1);
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a body may pause while others wait for its share. It outlasts one TCP retransmission, and lets stalled
/// small bodies on every connection make way within [`BUDGET_TIMEOUT`].
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A budget for each size, so that a queue of huge reviews holds up no ordinary one.
pub struct Budget {
    small: Semaphore,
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
        let [small, medium, large] = [SMALL_BUDGET, MEDIUM_BUDGET, LARGE_BUDGET].map(Semaphore::new);
        Self { small, medium, large }
    }
}

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Buffered<'_>, Refusal> {
        timeout(BODY_TIMEOUT, self.collect(body)).await.map_err(|_| Refusal::BodyTimeout)?
    }

    async fn collect(&self, mut body: Body) -> Result<Buffered<'_>, Refusal> {
        let declared = body.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let mut room = declared.unwrap_or(SMALL_BYTES);
        let mut share = self.reserve(room).await?;
        let mut buffer = Vec::new();
        while let Some(bytes) = next_bytes(&mut body, share.as_ref().map(SemaphorePermit::semaphore)).await? {
            if Some(bytes.len()) == declared {
                return Ok(Buffered { bytes, _share: share });
            }
            // A chunked body shows its size only as it grows.
            let size = buffer.len() + bytes.len();
            if size > room {
                let sizes = [MEDIUM_BYTES, MAX_REVIEW_BYTES];
                room = sizes.into_iter().find(|room| size <= *room).ok_or(Refusal::TooLarge)?;
                share = self.reserve(room).await?;
            }
            buffer.reserve_exact(room - buffer.len());
            buffer.extend_from_slice(&bytes);
        }
        Ok(Buffered { bytes: buffer.into(), _share: share })
    }

    async fn reserve(&self, size: usize) -> Result<Option<SemaphorePermit<'_>>, Refusal> {
        let budget = match size {
            0..=FREE_BYTES => return Ok(None),
            _ if size <= SMALL_BYTES => &self.small,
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

/// A body that stalls gives up its share of a `budget` that has run out.
async fn next_bytes(body: &mut Body, budget: Option<&Semaphore>) -> Result<Option<Bytes>, Refusal> {
    let frame = loop {
        let Some(budget) = budget else { break body.frame().await };
        match timeout(LONGEST_PAUSE, body.frame()).await {
            Ok(frame) => break frame,
            // A waiter takes what is left, so nothing is available for as long as there is one.
            Err(_) if budget.available_permits() == 0 => return Err(Refusal::Busy),
            Err(_) => {}
        }
    };
    let frame = frame.transpose().map_err(|_| Refusal::BodyBroken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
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
    async fn stalled_bodies_on_every_connection_make_way_for_one_that_comes() {
        let budget = Budget::default();
        let stalled =
            || Body::from_stream(stream::iter([std::io::Result::Ok(vec![b' '; 60_000])]).chain(stream::pending()));
        let ordinary = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            budget.read(sized(30_000)).await.is_ok()
        };
        let all = futures_util::future::join_all((0..1023).map(|_| budget.read(stalled())));
        assert!(tokio::join!(all, ordinary).1);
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
