//! A limit on the rate of calls.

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
        let since = std::mem::replace(&mut self.filled, Instant::now());
        self.left = (self.left + (self.filled - since).as_secs_f64() * self.rate).min(self.rate);
        let has_one = self.left >= 1.0;
        self.left -= f64::from(u8::from(has_one));
        has_one
    }
}
