//! `--tls-cert` and `--tls-key`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use tracing::warn;

use super::Error;
use crate::live::Live;
use crate::pki::Serving;

/// Loads the pair, and returns the work of keeping it current, which blocks forever.
pub fn follow(certificate: PathBuf, key: PathBuf, live: Arc<Live>) -> Result<impl FnOnce() + Send, Error> {
    let read = |path: &Path| super::read(path).ok();
    let first = (read(&certificate), read(&key));
    live.set_certificate(load(&certificate, &key)?);
    let mut reported = None;
    Ok(move || {
        // A refused pair is tried again, since one that is not valid yet will become so.
        let on_change = || match load(&certificate, &key) {
            Ok(serving) => {
                live.set_certificate(serving);
                reported = None;
                true
            }
            Err(error) => {
                let cause = Some(error.to_string());
                if reported != cause {
                    reported = cause;
                    live.certificate_errors.fetch_add(1, Ordering::Relaxed);
                    warn!(%error, "the last good certificate stays in use");
                }
                false
            }
        };
        super::poll(first, || (read(&certificate), read(&key)), on_change)
    })
}

fn load(certificate: &Path, key: &Path) -> Result<Serving, Error> {
    let serving = Serving::from_pem(&super::read(certificate)?, &super::read(key)?).map_err(|cause| Error::Pair {
        certificate: certificate.into(),
        key: key.into(),
        cause,
    })?;
    if serving.is_valid_at(Timestamp::now()) { Ok(serving) } else { Err(Error::Validity(certificate.into())) }
}
