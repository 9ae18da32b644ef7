//! The server's side of a protocol, which generated and dynamic servers wrap.

use std::fmt;
use std::task::{Context, Poll};

use avro_ipc_schema::Protocol;
use tower::Service;

use crate::layer::{Next, RpcLayer, RpcService};
use crate::span::{self, Side};
use crate::{Error, ErrorKind, Metadata, Reply, ReplyFuture, Request};

/// The server's side of a protocol: its handlers and the layers around them.
///
/// Every server skeleton converts into one. It is a tower service that is always ready, and
/// cloning is cheap.
#[derive(Clone)]
pub struct Responder {
    protocol: Protocol,
    handlers: Next,
    pub(super) handshake_metadata: Metadata,
    pub(super) is_sequential: bool,
}

impl Responder {
    /// A responder that speaks `protocol` and hands each call to `dispatch`.
    pub fn new(
        protocol: Protocol,
        dispatch: impl Fn(Request) -> ReplyFuture + Send + Sync + 'static,
    ) -> Self {
        Self {
            protocol,
            handlers: Next::new(dispatch),
            handshake_metadata: Metadata::new(),
            is_sequential: false,
        }
    }

    /// A responder that speaks `protocol` and hands each call to a tower service.
    pub fn from_service(protocol: Protocol, service: impl RpcService) -> Self {
        let service = service.into_next();
        Self::new(protocol, move |request| service.run(request))
    }

    /// The protocol that this side speaks.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Wraps the handlers in a tower layer. The last one added sees a call first.
    #[must_use]
    pub fn layer<L: RpcLayer>(self, layer: L) -> Self {
        Self { handlers: layer.wrap(self.handlers), ..self }
    }

    /// Adds an entry to the metadata that every client gets in the handshake.
    #[must_use]
    pub fn handshake_metadata(mut self, key: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.handshake_metadata.insert(key, value);
        self
    }

    /// Finishes each call of a connection before the next starts. By default the next starts as
    /// soon as a handler waits. Calls of different connections still run side by side.
    #[must_use]
    pub fn sequential(self) -> Self {
        Self { is_sequential: true, ..self }
    }

    #[inline]
    pub(super) fn respond(&self, request: Request) -> ReplyFuture {
        self.handlers.run(request)
    }
}

impl Service<Request> for Responder {
    type Response = Reply;
    type Error = Error;
    type Future = ReplyFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> ReplyFuture {
        if request.protocol().md5() == self.protocol.md5() {
            return span::around(Side::Server, request, |request| self.respond(request));
        }
        let text = "the request is of another protocol; send it through Channel::in_memory";
        Box::pin(std::future::ready(Err(Error::new(ErrorKind::Incompatible, text).unsent())))
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Responder").field(&self.protocol.full_name()).finish()
    }
}
