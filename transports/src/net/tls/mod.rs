//! TLS on rustls, for Netty framing and for HTTP.

mod advice;
mod client;
mod pem;
mod server;

use std::io;
use std::sync::Arc;

use avro_ipc::{Error, ErrorKind};
use bytes::Bytes;
use rustls::crypto::CryptoProvider;

pub use self::client::ClientTls;
use self::client::Initiator;
pub use self::server::ServerTls;
use super::socket::Socket;
use crate::net::address::Wire;

/// The first byte of every TLS connection.
pub(crate) const HANDSHAKE_RECORD: u8 = 0x16;

/// One side of TLS, ready for sockets.
pub(crate) enum Tls {
    Client(Initiator),
    Server(tokio_rustls::TlsAcceptor),
}

impl Tls {
    /// Completes the handshake. Also gives a client's verified certificates, and whether a server
    /// chose HTTP/2.
    pub(super) async fn secure(&self, socket: Socket) -> io::Result<(Socket, Vec<Bytes>, bool)> {
        match self {
            Self::Client(initiator) => initiator
                .secure(socket)
                .await
                .map(|(socket, is_http2)| (socket, Vec::new(), is_http2)),
            Self::Server(acceptor) => {
                server::accept(acceptor, socket).await.map(|(socket, chain)| (socket, chain, false))
            }
        }
    }
}

/// Named here, so that it does not depend on which providers other crates turn on.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange; the aws-lc feature has it")]
fn provider() -> Arc<CryptoProvider> {
    #[cfg(feature = "aws-lc")]
    return Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    #[cfg(not(feature = "aws-lc"))]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Offers HTTP/2 and HTTP/1.1 on an HTTP address, unless the user's configuration has its own list.
fn offer_http(alpn: &mut Vec<Vec<u8>>, wire: Wire) {
    if wire == Wire::Http && alpn.is_empty() {
        *alpn = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    }
}

fn unusable(
    what: impl Into<String>,
    cause: impl std::error::Error + Send + Sync + 'static,
) -> Error {
    Error::caused_by(ErrorKind::Invalid, what, cause).unsent()
}
