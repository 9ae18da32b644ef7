//! A client's TLS settings and handshake.

use std::io;
use std::path::Path;
use std::sync::Arc;

use avro_ipc::Error;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, InvalidMessage, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::TlsConnector;

use super::advice::Flaw;
use super::pem::Pem;
use super::{offer_http, provider, unusable};
use crate::net::address::Wire;
use crate::net::socket::Socket;
use crate::settings::invalid;
use avro_ipc::proto::framing::invalid_data;

/// How a client checks a server, and proves who it is.
///
/// By default it trusts the system's roots, and checks the chain and the URL's host name.
#[derive(Clone, Debug, Default)]
pub struct ClientTls {
    roots: Option<RootCertStore>,
    identity: Option<Arc<SingleCertAndKey>>,
    server_name: Option<String>,
    config: Option<Arc<ClientConfig>>,
}

impl ClientTls {
    /// The system's roots, and no client certificate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses your own rustls configuration, for example one that reloads its certificate.
    pub fn from_config(config: impl Into<Arc<ClientConfig>>) -> Self {
        Self { config: Some(config.into()), ..Self::default() }
    }

    /// Trusts the certificates in a PEM file, in place of the system's roots.
    ///
    /// # Errors
    /// Fails if the file cannot be read or holds no usable certificate.
    pub fn ca_file(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        self.trust(&Pem::read(path.as_ref())?)
    }

    /// Like [`ca_file`](Self::ca_file), from PEM text.
    ///
    /// # Errors
    /// Fails if the text holds no usable certificate.
    pub fn ca_pem(self, pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        self.trust(&Pem::new(pem.as_ref()))
    }

    /// Presents a client certificate: a PEM chain, leaf first, and its private key.
    ///
    /// # Errors
    /// Fails if a file cannot be read, or the key is not the certificate's.
    pub fn identity_files(
        self,
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        let identity = Pem::read(chain.as_ref())?.with_key(&Pem::read(key.as_ref())?)?;
        Ok(Self { identity: Some(identity), ..self })
    }

    /// Like [`identity_files`](Self::identity_files), from PEM text.
    ///
    /// # Errors
    /// Fails if either text is not valid, or the key is not the certificate's.
    pub fn identity_pem(
        self,
        chain: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        let identity = Pem::new(chain.as_ref()).with_key(&Pem::new(key.as_ref()))?;
        Ok(Self { identity: Some(identity), ..self })
    }

    /// Expects this name in the server's certificate, in place of the URL's host.
    #[must_use]
    pub fn server_name(self, name: impl Into<String>) -> Self {
        Self { server_name: Some(name.into()), ..self }
    }

    fn trust(mut self, pem: &Pem) -> Result<Self, Error> {
        pem.add_roots(self.roots.get_or_insert_with(RootCertStore::empty))?;
        Ok(self)
    }

    pub(crate) fn initiator(&self, host: &str, wire: Wire) -> Result<Initiator, Error> {
        let mut config = match &self.config {
            None => self.build().map_err(|error| unusable("cannot set up TLS", error))?,
            Some(config) if self.roots.is_none() && self.identity.is_none() => (**config).clone(),
            Some(_) => {
                return Err(invalid("a rustls configuration brings its own roots and identity"));
            }
        };
        offer_http(&mut config.alpn_protocols, wire);
        let name = self.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned())
            .map_err(|error| unusable(format!("{name:?} cannot be a TLS server name"), error))?;
        Ok(Initiator { connector: Arc::new(config).into(), name })
    }

    fn build(&self) -> Result<ClientConfig, rustls::Error> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.roots {
            Some(roots) => builder.with_root_certificates(roots.clone()),
            None => builder.with_platform_verifier()?,
        };
        Ok(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(identity.clone()),
            None => builder.with_no_client_auth(),
        })
    }
}

/// Starts TLS with one server.
pub(crate) struct Initiator {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl Initiator {
    /// Also says whether the server chose HTTP/2.
    pub(crate) async fn secure(&self, socket: Socket) -> io::Result<(Socket, bool)> {
        let stream = self.connector.connect(self.name.clone(), socket).await;
        let stream = stream.map_err(|error| explain(error, &self.name))?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(stream), http2))
    }
}

fn explain(error: io::Error, name: &ServerName<'_>) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            invalid_data("the peer does not speak TLS, or expects compression around it")
        }
        Some(cause) => {
            let advice = Flaw::behind(cause).map(|flaw| flaw.advice(Some(&name.to_str())));
            io::Error::other(HandshakeFailed { cause: cause.clone(), advice })
        }
        None if error.kind() == io::ErrorKind::UnexpectedEof => {
            io::Error::other("the peer hung up during the TLS handshake; it may not speak TLS")
        }
        None => error,
    }
}

#[derive(Debug)]
struct HandshakeFailed {
    cause: rustls::Error,
    advice: Option<String>,
}

impl std::fmt::Display for HandshakeFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the TLS handshake failed")?;
        self.advice.iter().try_for_each(|advice| write!(f, " (the server's certificate {advice})"))
    }
}

impl std::error::Error for HandshakeFailed {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}
