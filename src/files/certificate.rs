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
    // A pair that is not valid yet counts as changed on the poll at which it becomes so.
    let look = |certificate: &Path, key: &Path| {
        load(certificate, key).map(|serving| serving.key.cert.clone()).map_err(|error| error.to_string())
    };
    let first = load(&certificate, &key)?;
    let applied = Ok(first.key.cert.clone());
    live.set_certificate(first);
    Ok(move || {
        super::poll(
            applied,
            || look(&certificate, &key),
            |_| match load(&certificate, &key) {
                Ok(serving) => live.set_certificate(serving),
                Err(error) => {
                    live.certificate_errors.fetch_add(1, Ordering::Relaxed);
                    warn!(%error, "the last good certificate stays in use");
                }
            },
        )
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
