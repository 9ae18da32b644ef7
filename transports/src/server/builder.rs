//! A server's settings, and the ways to start listening with them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use avro_ipc::{Error, Limits};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use super::Server;
use crate::net::address::Address;
use crate::net::binding::Binding;
use crate::net::listener::{self, Incoming};
use crate::net::socket::Socket;
use crate::settings::check_limits;

/// A server's settings.
#[derive(Clone, Debug, Default)]
pub struct ServerBuilder {
    pub(super) limits: Limits,
    #[cfg(feature = "tls")]
    tls: Option<crate::ServerTls>,
}

impl ServerBuilder {
    /// Replaces the limits.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets the certificate for the server's `netty+tls://` and `https://` URLs.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, tls: crate::ServerTls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Listens at `url`. Port 0 takes any free port.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid, or the address cannot be bound.
    pub async fn bind(self, url: impl AsRef<str>) -> Result<Server, Error> {
        Server { settings: self, listeners: Vec::new() }.also_bind(url).await
    }

    /// Accepts from a listener that is already bound. `url` chooses the transport, and its host
    /// and port are replaced by the listener's.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid.
    pub fn listener(self, url: impl AsRef<str>, listener: TcpListener) -> Result<Server, Error> {
        let (address, incoming) = listener::adopt(url.as_ref().parse()?, listener)?;
        self.server(address, incoming)
    }

    /// Accepts streams of your own, each with its client's address if it has one. `url` chooses
    /// the framing, TLS and compression. Once `streams` ends, the server ends with its last
    /// connection.
    ///
    /// # Errors
    /// Fails if the URL or a setting is not valid.
    pub fn incoming<S: AsyncRead + AsyncWrite + Send + Unpin + 'static>(
        self,
        url: impl AsRef<str>,
        streams: impl Stream<Item = io::Result<(S, Option<SocketAddr>)>> + Send + 'static,
    ) -> Result<Server, Error> {
        let incoming = streams.map_ok(|(stream, peer)| (Box::new(stream) as Socket, peer)).boxed();
        self.server(url.as_ref().parse()?, incoming)
    }

    fn server(self, address: Address, incoming: Incoming) -> Result<Server, Error> {
        Ok(Server { listeners: vec![(self.binding(address)?, incoming)], settings: self })
    }

    pub(super) fn binding(&self, address: Address) -> Result<Arc<Binding>, Error> {
        check_limits(&self.limits)?;
        Ok(Arc::new(Binding {
            #[cfg(feature = "tls")]
            tls: match &self.tls {
                _ if !address.tls => None,
                Some(tls) => Some(tls.acceptor(address.wire)?),
                None => {
                    let text = format!("{address} needs a certificate; see ServerBuilder::tls");
                    return Err(crate::settings::invalid(text));
                }
            },
            url: address.url(),
            address,
        }))
    }

    /// A certificate with only plain URLs is a mistake that would serve in the clear.
    #[cfg_attr(not(feature = "tls"), expect(unused_variables, unused_mut))]
    pub(super) fn check_tls_is_used<'a>(
        &self,
        mut addresses: impl Iterator<Item = &'a Address>,
    ) -> Result<(), Error> {
        #[cfg(feature = "tls")]
        if self.tls.is_some() && !addresses.any(|address| address.tls) {
            let text = "TLS is set up, but no URL has it; use netty+tls:// or https://";
            return Err(crate::settings::invalid(text));
        }
        Ok(())
    }
}
