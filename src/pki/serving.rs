//! A certificate and its key, checked and ready for handshakes.

use std::sync::Arc;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, client};

use super::{Error, provider};

#[derive(Debug)]
pub struct Serving {
    pub key: Arc<CertifiedKey>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

/// The certificates in a PEM text: at least one.
pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or(Error::CertificatePem)
}

impl Serving {
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = certificates(certificate)?;
        let leaf = chain.first().and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok());
        let validity = leaf.ok_or(Error::CertificateDer)?.1.validity().clone();
        // RFC 5280's "no expiry", the last second of 9999, is past what a `Timestamp` holds.
        let time =
            |time: x509_parser::time::ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Error::KeyPem)?;
        Ok(Self {
            key: Arc::new(CertifiedKey::from_der(chain, key, &provider())?),
            not_before: time(validity.not_before),
            not_after: time(validity.not_after),
        })
    }

    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        (self.not_before..self.not_after).contains(&now)
    }

    /// Whether a client that trusts the PEM `bundle`, and calls `name`, would accept this certificate.
    pub fn is_trusted(&self, bundle: &[u8], name: &str, now: Timestamp) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(bundle).unwrap_or_default());
        let algorithms = provider().signature_verification_algorithms.all;
        let now = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
        let Some((leaf, rest)) = self.key.cert.split_first() else { return false };
        let (Ok(leaf), Ok(name)) = (ParsedCertificate::try_from(leaf), ServerName::try_from(name)) else {
            return false;
        };
        client::verify_server_cert_signed_by_trust_anchor(&leaf, &roots, rest, now, algorithms).is_ok()
            && client::verify_server_name(&leaf, &name).is_ok()
    }
}
