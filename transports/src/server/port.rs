//! Taking an accepted socket through TLS, compression and SASL, on the connection's own task.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use avro_ipc::{Limits, Peer};
use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::connection::Connection;
use super::write_stall::WriteStall;
use crate::address::{Address, Wire};
use crate::framing::{Framing, foreign};
use crate::socket::{Socket, close_gently, within};

/// One address that a server listens at.
pub(super) struct Port {
    pub(super) address: Address,
    pub(super) url: String,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<tokio_rustls::TlsAcceptor>,
}

impl Port {
    /// Serves one connection to its end. The rare paths are boxed, to keep an idle task small.
    pub(super) async fn serve(
        self: Arc<Self>,
        socket: Socket,
        peer: Option<SocketAddr>,
        shared: Arc<Shared>,
        stop: CancellationToken,
    ) {
        let Err(error) = self.converse(socket, peer, shared, &stop).await else { return };
        let peer = peer.map(tracing::field::display);
        let error = error.to_string();
        tracing::warn!(target: "avro_ipc", peer, error, "closed a connection");
    }

    async fn converse(
        &self,
        socket: Socket,
        peer: Option<SocketAddr>,
        shared: Arc<Shared>,
        stop: &CancellationToken,
    ) -> io::Result<()> {
        let opening =
            Box::pin(stop.run_until_cancelled(self.open(socket, shared.handshake.limits())));
        let (socket, certificates) = match opening.await {
            Some(Err(error)) if !is_hang_up(&error) => return Err(error),
            Some(Ok(opened)) => opened,
            _ => return Ok(()),
        };
        let peer = Peer::new(peer, certificates);
        #[cfg(feature = "http")]
        if self.address.wire == Wire::Http {
            return Box::pin(crate::http::serve(socket, peer, shared, stop)).await;
        }
        let mut connection = Connection::new(socket, Framing::of(self.address.wire), peer, shared);
        connection.run(stop).await;
        Box::pin(connection.close(|| foreign::notice(&self.address))).await
    }

    async fn open(&self, socket: Socket, limits: &Limits) -> io::Result<(Socket, Vec<Bytes>)> {
        let socket = WriteStall::wrap(socket, limits.stall_timeout);
        let limit = limits.handshake_timeout;
        let (socket, certificates) = match self.address.tls {
            true => {
                within(limit, "handshake_timeout", "the TLS handshake", self.secure(socket)).await?
            }
            false => (socket, Vec::new()),
        };
        #[cfg(feature = "deflate")]
        let socket = self.decompress(socket, crate::address::Deflate::CompressFirst).await?;
        let mut socket = socket;
        if self.address.wire == Wire::Sasl {
            let negotiation = crate::sasl::accept(&mut socket);
            if let Err(error) =
                within(limit, "handshake_timeout", "the SASL negotiation", negotiation).await
            {
                return Err(self.turn_away(socket, error).await);
            }
        }
        Ok((socket, certificates))
    }

    async fn secure(&self, socket: Socket) -> io::Result<(Socket, Vec<Bytes>)> {
        #[cfg(feature = "deflate")]
        let socket = self.decompress(socket, crate::address::Deflate::EncryptFirst).await?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let socket = self.expect(socket, |byte| byte == crate::tls::HANDSHAKE_RECORD).await?;
            return crate::tls::accept(tls, socket).await;
        }
        Ok((socket, Vec::new()))
    }

    #[cfg(feature = "deflate")]
    async fn decompress(
        &self,
        socket: Socket,
        order: crate::address::Deflate,
    ) -> io::Result<Socket> {
        if self.address.deflate != Some(order) {
            return Ok(socket);
        }
        self.expect(socket, crate::deflate::can_begin_with).await.map(crate::deflate::compress)
    }

    /// Looks at the first byte without taking it, and turns the client away if it is not right.
    #[cfg(any(feature = "tls", feature = "deflate"))]
    async fn expect(&self, socket: Socket, is_right: fn(u8) -> bool) -> io::Result<Socket> {
        use tokio::io::{AsyncBufReadExt, BufReader};
        // Reads larger than the buffer go straight past it.
        let mut socket = BufReader::with_capacity(16, socket);
        let error = match socket.fill_buf().await? {
            [] => return Err(io::ErrorKind::UnexpectedEof.into()),
            [first, ..] if is_right(*first) => return Ok(Box::new(socket)),
            beginning => foreign::error(beginning),
        };
        Err(self.turn_away(Box::new(socket), error).await)
    }

    /// Closes, first telling a client that speaks something else what this port speaks.
    async fn turn_away(&self, mut socket: Socket, error: io::Error) -> io::Error {
        if error.kind() == io::ErrorKind::InvalidData {
            // The error to report is the first one.
            let _ = socket.write_all(foreign::notice(&self.address).as_bytes()).await;
        }
        close_gently(&mut socket).await;
        error
    }
}

/// Whether the client merely left, as health checks and port probes do.
pub(super) fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe | NotConnected)
}
