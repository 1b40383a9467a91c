//! Certificates: making them, reading them, and the next step of their rotation.

mod issue;
pub mod rotation;
mod serving;

pub use issue::Issued;
pub use serving::{Serving, certificates};

/// ring, as kube uses: with a second provider linked, rustls could not choose one for kube's client.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which the API server does not require")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("the certificate's lifetime is out of range")]
    Lifetime,
    #[error("the certificate is not PEM, or is cut short")]
    CertificatePem,
    #[error("the certificate is not valid X.509")]
    CertificateDer,
    #[error("the key is not an unencrypted PEM private key")]
    KeyPem,
    #[error("the key does not fit the certificate: {0}")]
    Pair(#[from] rustls::Error),
}
