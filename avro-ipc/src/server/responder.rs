//! The server's side of a protocol, which generated and dynamic servers wrap.

use std::fmt;
use std::task::{Context, Poll};

use avro_ipc_schema::Protocol;
use tokio::time::Instant;
use tower::Service;

use crate::layer::{Next, RpcLayer, RpcService};
use crate::span::{self, Side};
use crate::telemetry::log_queue_delay;
use crate::{Error, ErrorKind, Metadata, Reply, ReplyFuture, Request};

/// The server's side of a protocol: its handlers and the layers around them.
///
/// Every server skeleton converts into one. It is a tower service that is always ready, and
/// cloning is cheap.
#[derive(Clone)]
pub struct Responder {
    protocol: Protocol,
    handlers: Next,
    /// Whether a call has yet to be checked for lateness when it comes to the handlers.
    needs_gate: bool,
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
            needs_gate: true,
            handshake_metadata: Metadata::new(),
            is_sequential: false,
        }
    }

    /// A responder that speaks `protocol` and hands each call to a tower service.
    pub fn from_service(protocol: Protocol, service: impl RpcService) -> Self {
        let service = service.into_next();
        // The service may have layers of its own, so reaching it does not yet start a call.
        let dispatch = move |request: Request| match request.check_in_time(Instant::now()) {
            Ok(()) => service.run(request),
            Err(late) => Box::pin(std::future::ready(Err(late))),
        };
        Self { needs_gate: false, ..Self::new(protocol, dispatch) }
    }

    /// The protocol that this side speaks.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Wraps the handlers in a tower layer. The last one added sees a call first.
    #[must_use]
    pub fn layer<L: RpcLayer>(self, layer: L) -> Self {
        let handlers = self.handlers;
        let inner = match self.needs_gate {
            true => Next::new(move |request| through_gate(&handlers, request)),
            false => handlers,
        };
        Self { handlers: layer.wrap(inner), needs_gate: false, ..self }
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
        if self.needs_gate {
            log_queue_delay(&request);
        }
        self.handlers.run(request)
    }
}

/// Runs a call that may have waited in layers, unless it has become too late.
fn through_gate(handlers: &Next, request: Request) -> ReplyFuture {
    match request.enter_handler() {
        Ok(()) => handlers.run(request),
        Err(late) => Box::pin(std::future::ready(Err(late))),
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
            return span::around(Side::Server, request, |request| match self.needs_gate {
                true => through_gate(&self.handlers, request),
                false => self.respond(request),
            });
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
