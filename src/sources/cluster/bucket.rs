//! A limit on the rate of calls.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// Holds one second's calls.
pub struct Bucket {
    rate: f64,
    left: f64,
    filled: Instant,
}

impl Bucket {
    pub fn new(rate: f64) -> Self {
        Self { rate, left: rate, filled: Instant::now() }
    }

    pub fn take(&mut self) -> bool {
        self.take_above(0.0)
    }

    fn take_above(&mut self, kept: f64) -> bool {
        let since = std::mem::replace(&mut self.filled, Instant::now());
        self.left = (self.left + (self.filled - since).as_secs_f64() * self.rate).min(self.rate);
        let has_one = self.left >= kept + 1.0;
        self.left -= f64::from(u8::from(has_one));
        has_one
    }
}

/// A bucket that no namespace can empty for the others.
pub struct SharedBucket {
    bucket: Bucket,
    /// How many each has taken since `since`.
    taken: HashMap<Box<str>, u32>,
    since: Instant,
}

impl SharedBucket {
    pub fn new(rate: f64) -> Self {
        Self { bucket: Bucket::new(rate), taken: HashMap::new(), since: Instant::now() }
    }

    /// The last fifth is kept for namespaces that have taken less than a tenth of the rate in this second.
    pub fn take(&mut self, namespace: &str) -> bool {
        if self.since.elapsed() >= Duration::from_secs(1) {
            (self.taken, self.since) = (HashMap::new(), Instant::now());
        }
        let is_modest = self.taken.get(namespace).is_none_or(|count| f64::from(*count) < self.bucket.rate / 10.0);
        let has_one = self.bucket.take_above(if is_modest { 0.0 } else { self.bucket.rate / 5.0 });
        if has_one {
            *self.taken.entry(namespace.into()).or_default() += 1;
        }
        has_one
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_from_one_namespace_leaves_the_others_their_calls() {
        let (mut bucket, mut taken) = (SharedBucket::new(50.0), [0, 0]);
        for tick in 0..1_000 {
            taken[0] += (0..10).filter(|_| bucket.take("flood")).count();
            taken[1] += usize::from(tick % 25 == 0 && bucket.take("modest"));
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert!(taken[1] == 40 && (450..=510).contains(&taken[0]), "{taken:?}");
    }
}
