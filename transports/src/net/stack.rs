//! The layers between a bare socket and messages: compression, TLS and SASL, for both sides.

use std::io;
use std::sync::Arc;

use avro_ipc::Limits;
use avro_ipc::proto::framing::foreign;
use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use super::address::{Address, Deflate, Wire};
use super::monitor::{Backpressure, Traffic, monitor};
use super::sasl;
use super::socket::{Socket, close_gently, within};

/// What one side puts on its sockets to one address.
pub(crate) struct Stack {
    pub(crate) address: Address,
    pub(crate) role: Role,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<super::tls::Tls>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Client,
    Server,
}

/// A socket that is ready for messages.
pub(crate) struct Stacked {
    pub(crate) socket: Socket,
    pub(crate) traffic: Arc<Traffic>,
    /// The peer's verified certificates.
    pub(crate) certificates: Vec<Bytes>,
    /// Whether TLS agreed on HTTP/2.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub(crate) is_http2: bool,
}

impl Stack {
    /// What a server tells a client that speaks something else.
    pub(crate) fn notice(&self) -> String {
        foreign::notice(&self.address.transport())
    }

    pub(crate) async fn wrap(&self, socket: Socket, limits: &Limits) -> io::Result<Stacked> {
        let backpressure = match self.role {
            Role::Client => Backpressure::Allowed,
            Role::Server => Backpressure::Limited,
        };
        let (socket, traffic) = monitor(socket, limits.stall_timeout, backpressure);
        let socket = match self.role {
            Role::Client => socket,
            Role::Server => super::yaq_guard::guard(socket, &self.address),
        };
        let (limit, setting) = (limits.handshake_timeout, "handshake_timeout");
        let secure =
            async { self.secure(self.compress(socket, Deflate::EncryptFirst).await?).await };
        let (socket, certificates, is_http2) =
            within(limit, setting, "the TLS handshake", secure).await?;
        let compress = self.compress(socket, Deflate::CompressFirst);
        let mut socket = within(limit, setting, "the first message", compress).await?;
        if self.address.wire == Wire::Sasl {
            let step = "the SASL negotiation";
            if self.role == Role::Client {
                socket = within(limit, setting, step, sasl::initiate(socket, limit)).await?;
            } else if let Err(error) = within(limit, setting, step, sasl::accept(&mut socket)).await
            {
                return Err(self.turn_away(socket, error).await);
            }
        }
        Ok(Stacked { socket, traffic, certificates, is_http2 })
    }

    async fn secure(&self, socket: Socket) -> io::Result<(Socket, Vec<Bytes>, bool)> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return tls
                .secure(self.expect(socket, |byte| byte == super::tls::HANDSHAKE_RECORD).await?)
                .await;
        }
        Ok((socket, Vec::new(), false))
    }

    /// Adds compression, if the URL asks for it at this place in the stack.
    #[cfg_attr(not(feature = "deflate"), expect(unused_variables))]
    async fn compress(&self, socket: Socket, order: Deflate) -> io::Result<Socket> {
        #[cfg(feature = "deflate")]
        if self.address.deflate == Some(order) {
            return self
                .expect(socket, super::deflate::can_begin_with)
                .await
                .map(super::deflate::compress);
        }
        Ok(socket)
    }

    /// A server looks at the first byte without taking it, and turns the client away if it is wrong.
    #[cfg(any(feature = "tls", feature = "deflate"))]
    async fn expect(&self, socket: Socket, is_right: fn(u8) -> bool) -> io::Result<Socket> {
        use tokio::io::{AsyncBufReadExt, BufReader};
        if self.role == Role::Client {
            return Ok(socket);
        }
        // Reads larger than the buffer go straight past it.
        let mut socket = BufReader::with_capacity(16, socket);
        let error = match socket.fill_buf().await? {
            [] => return Err(io::ErrorKind::UnexpectedEof.into()),
            [first, ..] if is_right(*first) => return Ok(Box::new(socket)),
            beginning => foreign::error(beginning),
        };
        Err(self.turn_away(Box::new(socket), error).await)
    }

    /// Closes. A server first tells a client that speaks something else what this port speaks.
    async fn turn_away(&self, mut socket: Socket, error: io::Error) -> io::Error {
        if self.role == Role::Server {
            if error.kind() == io::ErrorKind::InvalidData {
                // The error to report is the first one.
                let _ = socket.write_all(self.notice().as_bytes()).await;
            }
            close_gently(&mut socket).await;
        }
        error
    }
}
