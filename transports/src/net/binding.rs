//! One address that a server listens at, and the way of each socket through TLS, compression and SASL.

use std::io;
use std::sync::Arc;

use avro_ipc::Limits;
use avro_ipc::proto::framing::foreign;
use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use super::address::{Address, Wire};
use super::monitor::{Backpressure, Traffic, monitor};
use super::socket::{Socket, close_gently, within};

/// One address that a server listens at.
pub(crate) struct Binding {
    pub(crate) address: Address,
    pub(crate) url: String,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<tokio_rustls::TlsAcceptor>,
}

/// An accepted socket that is ready for messages.
pub(crate) struct Opened {
    pub(crate) socket: Socket,
    pub(crate) traffic: Arc<Traffic>,
    /// The client's verified certificates.
    pub(crate) certificates: Vec<Bytes>,
}

impl Binding {
    /// What to tell a client that speaks something else.
    pub(crate) fn notice(&self) -> String {
        foreign::notice(&self.address.transport())
    }

    pub(crate) async fn open(&self, socket: Socket, limits: &Limits) -> io::Result<Opened> {
        let (socket, traffic) = monitor(socket, limits.stall_timeout, Backpressure::Limited);
        let limit = limits.handshake_timeout;
        let (socket, certificates) = match self.address.tls {
            true => {
                within(limit, "handshake_timeout", "the TLS handshake", self.secure(socket)).await?
            }
            false => (socket, Vec::new()),
        };
        #[cfg(feature = "deflate")]
        let socket = self.decompress(socket, crate::net::address::Deflate::CompressFirst);
        #[cfg(feature = "deflate")]
        let socket = within(limit, "handshake_timeout", "the first message", socket).await?;
        let mut socket = socket;
        if self.address.wire == Wire::Sasl {
            let negotiation = crate::net::sasl::accept(&mut socket);
            if let Err(error) =
                within(limit, "handshake_timeout", "the SASL negotiation", negotiation).await
            {
                return Err(self.turn_away(socket, error).await);
            }
        }
        Ok(Opened { socket, traffic, certificates })
    }

    async fn secure(&self, socket: Socket) -> io::Result<(Socket, Vec<Bytes>)> {
        #[cfg(feature = "deflate")]
        let socket = self.decompress(socket, crate::net::address::Deflate::EncryptFirst).await?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let socket =
                self.expect(socket, |byte| byte == crate::net::tls::HANDSHAKE_RECORD).await?;
            return crate::net::tls::accept(tls, socket).await;
        }
        Ok((socket, Vec::new()))
    }

    #[cfg(feature = "deflate")]
    async fn decompress(
        &self,
        socket: Socket,
        order: crate::net::address::Deflate,
    ) -> io::Result<Socket> {
        if self.address.deflate != Some(order) {
            return Ok(socket);
        }
        self.expect(socket, crate::net::deflate::can_begin_with)
            .await
            .map(crate::net::deflate::compress)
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
            let _ = socket.write_all(self.notice().as_bytes()).await;
        }
        close_gently(&mut socket).await;
        error
    }
}
