//! Certificates and keys in PEM.

use std::path::Path;
use std::sync::Arc;

use avro_ipc::Error;
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::advice::Flaw;
use super::{provider, unusable};
use crate::settings::invalid;

/// PEM text, with a name for errors.
pub(super) struct Pem {
    text: Vec<u8>,
    origin: String,
}

impl Pem {
    pub(super) fn new(text: &[u8]) -> Self {
        Self { text: text.to_vec(), origin: "the PEM text".to_owned() }
    }

    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let origin = path.display().to_string();
        let text = std::fs::read(path).map_err(|e| unusable(format!("cannot read {origin}"), e))?;
        Ok(Self { text, origin })
    }

    fn text(&self) -> &[u8] {
        self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let found: Vec<_> =
            CertificateDer::pem_slice_iter(self.text()).collect::<Result<_, _>>().map_err(
                |error| unusable(format!("cannot read the certificates in {}", self.origin), error),
            )?;
        if found.is_empty() {
            return Err(invalid(format!("{} holds no PEM certificate", self.origin)));
        }
        Ok(found)
    }

    pub(super) fn add_roots(&self, roots: &mut RootCertStore) -> Result<(), Error> {
        self.certificates()?.into_iter().try_for_each(|certificate| roots.add(certificate)).map_err(
            |error| unusable(format!("cannot trust a certificate in {}", self.origin), error),
        )
    }

    /// Warns if our own clients would refuse this chain of a server. Java's may well accept it.
    pub(super) fn warn_if_flawed(&self) -> Result<(), Error> {
        if let Some(flaw) = self.certificates()?.first().and_then(Flaw::of) {
            let (origin, advice) = (&self.origin, flaw.advice(None));
            tracing::warn!("avro-ipc clients will refuse the certificate in {origin}: it {advice}");
        }
        Ok(())
    }

    /// Joins this chain with its private key, and checks that they belong together.
    pub(super) fn with_key(&self, key: &Self) -> Result<Arc<SingleCertAndKey>, Error> {
        let chain = self.certificates()?;
        let der = PrivateKeyDer::from_pem_slice(key.text()).map_err(|error| {
            unusable(format!("cannot read an unencrypted private key from {}", key.origin), error)
        })?;
        let identity = CertifiedKey::from_der(chain, der, &provider()).map_err(|error| {
            let (key, chain) = (&key.origin, &self.origin);
            let what = match Flaw::behind(&error) {
                Some(flaw) => format!("the certificate in {chain} {}", flaw.advice(None)),
                None => format!("cannot use the key in {key} with the certificate in {chain}"),
            };
            unusable(what, error)
        })?;
        Ok(Arc::new(identity.into()))
    }
}
