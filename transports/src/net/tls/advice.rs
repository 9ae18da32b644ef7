//! Says how to replace a server certificate that rustls refuses for the way it was made.

use std::net::IpAddr;

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};

use super::provider;

/// What openssl or keytool makes by default, and Java accepts.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    NoSubjectAltName,
    Authority,
    Version1,
}

impl Flaw {
    /// The flaw that caused an error, if one did.
    pub(super) fn behind(error: &rustls::Error) -> Option<Self> {
        let rustls::Error::InvalidCertificate(error) = error else { return None };
        match error {
            CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
                Some(Self::NoSubjectAltName)
            }
            // rustls passes these on from its verifier, and does not export their type.
            CertificateError::Other(cause) => match format!("{:?}", cause.0).as_str() {
                "CaUsedAsEndEntity" => Some(Self::Authority),
                "UnsupportedCertVersion" => Some(Self::Version1),
                _ => None,
            },
            _ => None,
        }
    }

    /// Finds a flaw as a client would. Both checks fail for any certificate, since they are given
    /// no roots and a reserved name, but they report a flaw ahead of that.
    pub(super) fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let parsed = ParsedCertificate::try_from(certificate).ok()?;
        let (roots, now) = (RootCertStore::empty(), UnixTime::now());
        let algorithms = provider().signature_verification_algorithms.all;
        let checks = [
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, &[], now, algorithms),
            verify_server_name(&parsed, &ServerName::try_from("name.invalid").ok()?),
        ];
        checks.iter().find_map(|check| Self::behind(check.as_ref().err()?))
    }

    /// The rest of a sentence that starts with the certificate. `host` is the name that it needs.
    pub(super) fn advice(self, host: Option<&str>) -> String {
        let flaw = match self {
            Self::NoSubjectAltName => "has no subjectAltName, and its common name does not count",
            Self::Authority => "is a CA certificate, which may sign a server's but not be one",
            Self::Version1 => "is of X.509 version 1, and so has no subjectAltName",
        };
        let host = host.unwrap_or("HOST");
        let kind = if host.parse::<IpAddr>().is_ok() { "IP" } else { "DNS" };
        format!(
            "{flaw}; make a self-signed one with `openssl req -x509 -newkey rsa:2048 -nodes \
             -days 365 -subj /CN=server -addext subjectAltName={kind}:{host} \
             -addext basicConstraints=critical,CA:FALSE -keyout server.key -out server.pem`, \
             or give `keytool -genkeypair` the option `-ext san={kind}:{host}`"
        )
    }
}
