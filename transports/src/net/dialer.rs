//! Opening a socket to one server: name, TCP, TLS, compression and SASL.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use avro_ipc::{Error, ErrorKind, Limits};
use futures_util::future::BoxFuture;
use tokio::net::TcpStream;

use super::backoff::Backoff;
use super::monitor::{Backpressure, Traffic, monitor};
use super::tcp;
use crate::net::address::{Address, Place, Wire};
use crate::net::socket::{Socket, within};

pub(crate) type Resolver =
    Arc<dyn Fn(String, u16) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

/// Where the bare byte streams come from.
#[derive(Clone)]
pub(crate) enum Route {
    /// The URL's host, resolved anew for each connection.
    Named(Resolver),
    /// One of the host's addresses.
    Pinned(SocketAddr),
    Custom(Arc<dyn Fn() -> BoxFuture<'static, io::Result<Socket>> + Send + Sync>),
}

pub(crate) struct Dialer {
    pub(crate) address: Address,
    pub(crate) route: Route,
    pub(crate) limits: Limits,
    pub(crate) backoff: Backoff,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<crate::net::tls::Initiator>,
}

pub(crate) struct Dialed {
    pub(crate) socket: Socket,
    pub(crate) traffic: Arc<Traffic>,
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub(crate) http2: bool,
}

impl Dialer {
    /// Waits out the pause after an earlier failure, and connects.
    pub(crate) async fn dial(&self) -> Result<Dialed, Error> {
        self.backoff.wait().await;
        self.open().await.map_err(|error| self.unreachable(error))
    }

    /// Records a failure to connect, and gives the caller's error.
    pub(crate) fn unreachable(&self, cause: io::Error) -> Error {
        self.backoff.fail();
        #[cfg(feature = "deflate")]
        let cause = crate::net::deflate::explain(cause);
        Error::caused_by(kind_of(&cause), format!("cannot connect to {}", self.address), cause)
            .unreachable()
    }

    async fn open(&self) -> io::Result<Dialed> {
        let Limits { connect_timeout, handshake_timeout, stall_timeout, .. } = self.limits;
        let socket =
            within(connect_timeout, "connect_timeout", "connecting", self.connect()).await?;
        let (socket, traffic) = monitor(socket, stall_timeout, Backpressure::Allowed);
        #[cfg(feature = "deflate")]
        let socket = self.compress(socket, crate::net::address::Deflate::EncryptFirst);
        let (socket, http2) = self.secure(socket).await?;
        #[cfg(feature = "deflate")]
        let socket = self.compress(socket, crate::net::address::Deflate::CompressFirst);
        let mut dialed = Dialed { socket, traffic, http2 };
        if self.address.wire == Wire::Sasl {
            let negotiation = crate::net::sasl::initiate(&mut dialed.socket);
            within(handshake_timeout, "handshake_timeout", "the SASL negotiation", negotiation)
                .await?;
        }
        Ok(dialed)
    }

    async fn connect(&self) -> io::Result<Socket> {
        let candidates = match (&self.route, &self.address.place) {
            (Route::Custom(open), _) => return open().await,
            (Route::Pinned(address), _) => vec![*address],
            (Route::Named(resolve), Place::Tcp { host, port }) => {
                resolve(host.clone(), *port).await?
            }
            #[cfg(unix)]
            (_, Place::Unix(path)) => {
                return Ok(Box::new(tokio::net::UnixStream::connect(path).await?));
            }
            #[cfg(not(unix))]
            (_, Place::Unix(_)) => return Err(io::ErrorKind::Unsupported.into()),
        };
        // An address that swallows packets must leave time for the next.
        let share = self.limits.connect_timeout / candidates.len().clamp(1, 4) as u32;
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
        for candidate in candidates {
            match within(share, "connect_timeout", "connecting", TcpStream::connect(candidate))
                .await
            {
                Ok(stream) => return tcp::configure(stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn secure(&self, socket: Socket) -> io::Result<(Socket, bool)> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let limit = self.limits.handshake_timeout;
            return within(limit, "handshake_timeout", "the TLS handshake", tls.secure(socket))
                .await;
        }
        Ok((socket, false))
    }

    #[cfg(feature = "deflate")]
    fn compress(&self, socket: Socket, order: crate::net::address::Deflate) -> Socket {
        if self.address.deflate == Some(order) {
            crate::net::deflate::compress(socket)
        } else {
            socket
        }
    }
}

/// Tells a peer that makes no sense from one that cannot be reached.
pub(crate) fn kind_of(error: &io::Error) -> ErrorKind {
    #[cfg(feature = "tls")]
    if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) {
        return ErrorKind::Connection;
    }
    match error.kind() {
        io::ErrorKind::InvalidData => ErrorKind::Malformed,
        _ => ErrorKind::Connection,
    }
}
