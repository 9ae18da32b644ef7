//! A server's TLS settings and handshake.

use std::io;
use std::path::Path;
use std::sync::Arc;

use avro_ipc::Error;
use bytes::Bytes;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use super::pem::Pem;
use super::{offer_http, provider, unusable};
use crate::net::address::Wire;
use crate::net::socket::Socket;
use crate::settings::invalid;

/// A server's certificate, and whether it asks clients for theirs.
#[derive(Clone, Debug)]
pub struct ServerTls(Source);

#[derive(Clone, Debug)]
enum Source {
    Parts { identity: Arc<SingleCertAndKey>, client_roots: RootCertStore },
    Config(Arc<ServerConfig>),
}

impl ServerTls {
    /// Serves a PEM certificate chain, leaf first, with its private key.
    ///
    /// It logs a warning if the leaf has no `subjectAltName` or is a CA certificate, since
    /// [`ClientTls`](crate::ClientTls) refuses those.
    ///
    /// # Errors
    /// Fails if a file cannot be read, or the key is not the certificate's.
    pub fn from_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(&Pem::read(chain.as_ref())?, &Pem::read(key.as_ref())?)
    }

    /// Like [`from_files`](Self::from_files), from PEM text.
    ///
    /// # Errors
    /// Fails if either text is not valid, or the key is not the certificate's.
    pub fn from_pem(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::new(&Pem::new(chain.as_ref()), &Pem::new(key.as_ref()))
    }

    /// Uses your own rustls configuration, for example one that reloads its certificate.
    pub fn from_config(config: impl Into<Arc<ServerConfig>>) -> Self {
        Self(Source::Config(config.into()))
    }

    /// Requires of every client a certificate that chains to one in this PEM file.
    ///
    /// # Errors
    /// Fails if the file cannot be read or holds no usable certificate.
    pub fn client_ca_file(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        self.trust(&Pem::read(path.as_ref())?)
    }

    /// Like [`client_ca_file`](Self::client_ca_file), from PEM text.
    ///
    /// # Errors
    /// Fails if the text holds no usable certificate.
    pub fn client_ca_pem(self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        self.trust(&Pem::new(pem.as_ref()))
    }

    fn new(chain: &Pem, key: &Pem) -> Result<Self, Error> {
        let identity = chain.with_key(key)?;
        chain.warn_if_flawed()?;
        Ok(Self(Source::Parts { identity, client_roots: RootCertStore::empty() }))
    }

    fn trust(mut self, pem: &Pem) -> Result<Self, Error> {
        let Source::Parts { client_roots, .. } = &mut self.0 else {
            return Err(invalid("a rustls configuration brings its own client verifier"));
        };
        pem.add_roots(client_roots)?;
        Ok(self)
    }

    pub(crate) fn acceptor(&self, wire: Wire) -> Result<TlsAcceptor, Error> {
        let mut config = match &self.0 {
            Source::Config(config) => (**config).clone(),
            Source::Parts { identity, client_roots } => build(identity, client_roots)?,
        };
        offer_http(&mut config.alpn_protocols, wire);
        Ok(Arc::new(config).into())
    }
}

fn build(
    identity: &Arc<SingleCertAndKey>,
    client_roots: &RootCertStore,
) -> Result<ServerConfig, Error> {
    let verifier = if client_roots.is_empty() {
        WebPkiClientVerifier::no_client_auth()
    } else {
        WebPkiClientVerifier::builder_with_provider(client_roots.clone().into(), provider())
            .build()
            .map_err(|error| unusable("cannot set up client certificates", error))?
    };
    let builder = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable("cannot set up TLS", error))?;
    Ok(builder.with_client_cert_verifier(verifier).with_cert_resolver(identity.clone()))
}

/// Completes a client's handshake, and gives its verified certificates.
pub(crate) async fn accept(
    acceptor: &TlsAcceptor,
    socket: Socket,
) -> io::Result<(Socket, Vec<Bytes>)> {
    match acceptor.accept(socket).into_fallible().await {
        Ok(stream) => {
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
            let certificates = chain.iter().map(|der| Bytes::copy_from_slice(der)).collect();
            Ok((Box::new(stream), certificates))
        }
        Err((error, mut socket)) => {
            // A TLS 1.3 client has already sent its first call, and must get to read the alert.
            crate::net::socket::close_gently(&mut socket).await;
            Err(io::Error::other(format!("the TLS handshake failed: {error}")))
        }
    }
}
