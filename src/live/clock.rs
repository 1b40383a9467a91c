//! The API server's time. Pods' times come from there, so a replica whose own clock is off would lift late or early.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::{SignedDuration, Timestamp};

/// A `Date` header counts whole seconds, and takes a moment to arrive.
const TOLERANCE_MILLISECONDS: i64 = 2_000;

static SKEW: Skew = Skew(AtomicI64::new(0));

/// How many milliseconds the API server's clock is ahead of ours.
struct Skew(AtomicI64);

pub fn now() -> Timestamp {
    SKEW.correct(Timestamp::now())
}

/// The API server has just answered with this `Date` header.
pub fn hear(date: &str) {
    SKEW.hear(date, Timestamp::now());
}

impl Skew {
    fn correct(&self, own: Timestamp) -> Timestamp {
        own.checked_add(SignedDuration::from_millis(self.0.load(Ordering::Relaxed))).unwrap_or(own)
    }

    fn hear(&self, date: &str, own: Timestamp) {
        let Ok(theirs) = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date) else { return };
        let skew = theirs.as_millisecond() + 500 - own.as_millisecond();
        if skew.abs() <= TOLERANCE_MILLISECONDS {
            self.0.store(0, Ordering::Relaxed);
        } else if (skew - self.0.load(Ordering::Relaxed)).abs() > TOLERANCE_MILLISECONDS {
            self.0.store(skew, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_api_server_only_where_the_clocks_really_differ() {
        let (skew, own) = (Skew(AtomicI64::new(0)), "2027-01-02T10:00:00Z".parse::<Timestamp>().unwrap());
        for (date, ahead) in
            [("10:00:01", 0), ("10:01:40", 100), ("10:01:39", 100), ("noon", 100), ("09:59:00", -59), ("10:00:00", 0)]
        {
            skew.hear(&format!("Sat, 02 Jan 2027 {date} GMT"), own);
            assert_eq!(skew.correct(own).duration_since(own).as_secs(), ahead, "{date}");
        }
    }
}
