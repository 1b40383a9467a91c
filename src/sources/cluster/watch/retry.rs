//! What to do after a list or a watch has failed.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::sources::cluster::{Backoff, Error};

/// The longest wait before a call that costs the API server next to nothing. So we are back soon after it is.
const LONGEST_SHORT_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    List,
    Watch,
}

/// For one series of failures.
pub struct Retry {
    watch: &'static str,
    call: Call,
    // Apart, so that an outage does not lengthen the wait after the first refusal that follows it.
    short: Backoff,
    long: Backoff,
    logged: String,
}

impl Retry {
    pub fn new(watch: &'static str, call: Call) -> Self {
        Self { watch, call, short: Backoff::new(), long: Backoff::new(), logged: String::new() }
    }

    /// Logs the error, unless it is the same as the last, and waits.
    pub async fn wait_after(&mut self, error: &Error) {
        let text = error.to_string();
        if text != self.logged {
            warn!(watch = self.watch, %error, lists_again = false, "the watch failed, and will go on");
            self.logged = text;
        }
        let is_refused = matches!(error.code(), Some(400..500));
        if matches!(error, Error::Call(_)) || self.call == Call::Watch && !is_refused {
            sleep(error.retry_after()).await;
            self.wait().await;
        } else {
            self.long.wait_after(error).await;
        }
    }

    pub async fn wait(&mut self) {
        let _ = timeout(LONGEST_SHORT_WAIT, self.short.wait()).await;
    }
}

/// Whether asking again from the same place would only fail again.
pub fn cannot_resume(error: &Error) -> bool {
    match error {
        // Our version is too old, or, after etcd was restored from a backup, too new.
        Error::Refused(status) => {
            let mut causes = status.details.iter().flat_map(|details| &details.causes);
            status.code == 410 || causes.any(|cause| cause.reason == "ResourceVersionTooLarge")
        }
        Error::Malformed { .. } => true,
        _ => false,
    }
}

/// When a list has outlasted etcd's history, the API server offers the rest of it from a newer version.
pub fn offered_token(error: &Error) -> Option<String> {
    match error {
        Error::Refused(status) if status.code == 410 => {
            status.metadata.as_ref()?.continue_.clone().filter(|token| !token.is_empty())
        }
        _ => None,
    }
}
