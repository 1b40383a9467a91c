//! Makes a CA and the one serving certificate that it will ever sign.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use time::OffsetDateTime;

use super::{Error, Serving};

/// A certificate counts from this much earlier, in case the API server's clock is behind.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// All in PEM. The CA's key is thrown away, so nothing that is stored can sign another certificate.
#[derive(Clone, PartialEq, Eq)]
pub struct Issued {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

impl Issued {
    pub fn new(names: &[String], now: Timestamp, lifetime: SignedDuration) -> Result<Self, Error> {
        let shifted = |by| {
            let second = now.checked_add(by).map_err(|_| Error::Lifetime)?.as_second();
            OffsetDateTime::from_unix_timestamp(second).map_err(|_| Error::Lifetime)
        };
        let params = |common_name: String, names: &[String]| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name = DistinguishedName::new();
            params.distinguished_name.push(DnType::CommonName, common_name);
            (params.not_before, params.not_after) = (shifted(-CLOCK_SKEW)?, shifted(lifetime)?);
            Ok::<_, Error>(params)
        };

        let (mut ca, ca_key) = (params(format!("zonespread CA {now}"), &[])?, KeyPair::generate()?);
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];

        let (mut leaf, key) = (params("zonespread".into(), names)?, KeyPair::generate()?);
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;

        Ok(Self {
            ca: ca.self_signed(&ca_key)?.pem(),
            certificate: leaf.signed_by(&key, &Issuer::new(ca, ca_key))?.pem(),
            key: key.serialize_pem(),
        })
    }

    pub fn serving(&self) -> Result<Serving, Error> {
        Serving::from_pem(self.certificate.as_bytes(), self.key.as_bytes())
    }
}

/// Keeps the key out of logs.
impl std::fmt::Debug for Issued {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Issued").field("certificate", &self.certificate).finish_non_exhaustive()
    }
}
