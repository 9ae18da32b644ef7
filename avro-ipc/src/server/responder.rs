//! The server's side of a protocol, which generated and dynamic servers wrap.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use avro_ipc_schema::Protocol;
use tower::Service;

use super::over_service::serve_by;
use crate::layer::{Next, RpcLayer, RpcService};
use crate::proto::handshake::Offer;
use crate::span::{self, Side};
use crate::telemetry::log_queue_delay;
use crate::{Error, ErrorKind, Reply, ReplyFuture, Request};

/// The server's side of a protocol: its handlers and the layers around them.
///
/// Every server skeleton converts into one. So does a [`Router`](crate::Router), and each setting
/// then applies to all its services. It is a tower service that is always ready, and cloning is cheap.
#[derive(Clone)]
pub struct Responder {
    /// Never empty.
    pub(super) services: Arc<Vec<Handlers>>,
    pub(super) checks_names: bool,
}

/// The handlers of one protocol, inside their layers.
#[derive(Clone)]
pub(super) struct Handlers {
    pub(super) offer: Offer,
    next: Next,
    /// Whether a call has yet to be checked for lateness when it comes to the handlers.
    pub(super) needs_gate: bool,
}

impl Responder {
    /// A responder that speaks `protocol` and hands each call to `dispatch`.
    pub fn new(
        protocol: Protocol,
        dispatch: impl Fn(Request) -> ReplyFuture + Send + Sync + 'static,
    ) -> Self {
        Self::of(protocol, Next::new(dispatch), true)
    }

    /// A responder that speaks `protocol` and hands each call to a tower service.
    pub fn from_service(protocol: Protocol, service: impl RpcService) -> Self {
        let service = service.into_next();
        Self::of(protocol, Next::new(move |request| serve_by(&service, request)), false)
    }

    fn of(protocol: Protocol, next: Next, needs_gate: bool) -> Self {
        let handlers = Handlers { offer: Offer::new(protocol), next, needs_gate };
        Self { services: Arc::new(vec![handlers]), checks_names: false }
    }

    /// The protocol that this side speaks. A router gives its first.
    pub fn protocol(&self) -> &Protocol {
        &self.services[0].offer.protocol
    }

    /// The protocols of all its services. Only a router's responder has more than one.
    pub fn protocols(&self) -> impl ExactSizeIterator<Item = &Protocol> {
        self.services.iter().map(|handlers| &handlers.offer.protocol)
    }

    /// Wraps the handlers in a tower layer. The last one added sees a call first.
    #[must_use]
    pub fn layer<L: RpcLayer>(self, layer: L) -> Self {
        let inner = self.clone();
        let next = layer.wrap(Next::new(move |request| match inner.handlers_for(&request) {
            Some(handlers) => handlers.run_in_time(request),
            None => misdirected(),
        }));
        self.change(|handlers| (handlers.next, handlers.needs_gate) = (next.clone(), false))
    }

    /// Adds an entry to the metadata that every client gets in the handshake.
    #[must_use]
    pub fn handshake_metadata(self, key: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        let key = key.into();
        self.change(|handlers| handlers.offer.metadata.insert(key.clone(), &value))
    }

    /// Finishes each call of a connection before the next starts. By default the next starts as
    /// soon as a handler waits. Calls of different connections still run side by side, and so do
    /// those of different services of a router.
    #[must_use]
    pub fn sequential(self) -> Self {
        self.change(|handlers| handlers.offer.is_sequential = true)
    }

    /// Serves only clients whose protocol has the same full name, as a [`Router`](crate::Router)
    /// does. By default names are not compared, as in Java, so a client of another service that
    /// comes to this port can run a message of the same name.
    #[must_use]
    pub fn check_protocol_name(self) -> Self {
        Self { checks_names: true, ..self }
    }

    fn change(mut self, change: impl FnMut(&mut Handlers)) -> Self {
        Arc::make_mut(&mut self.services).iter_mut().for_each(change);
        self
    }

    #[inline]
    pub(super) fn handlers_for(&self, request: &Request) -> Option<&Handlers> {
        match &self.services[..] {
            [only] => Some(only),
            several => several.iter().find(|handlers| handlers.speaks(request)),
        }
    }
}

impl Handlers {
    #[inline]
    fn speaks(&self, request: &Request) -> bool {
        self.offer.protocol.md5() == request.protocol().md5()
    }

    /// Runs a call that comes straight from admission.
    #[inline]
    pub(super) fn run(&self, request: Request) -> ReplyFuture {
        if self.needs_gate {
            log_queue_delay(&request);
        }
        self.next.run(request)
    }

    /// Runs a call that may have waited in layers, unless it has become too late.
    #[inline]
    fn run_in_time(&self, mut request: Request) -> ReplyFuture {
        if self.needs_gate
            && let Err(late) = request.enter_handler()
        {
            return Box::pin(std::future::ready(Err(late)));
        }
        self.next.run(request)
    }
}

#[cold]
pub(super) fn misdirected() -> ReplyFuture {
    let text = "the request is of another protocol; send it through Channel::in_memory";
    Box::pin(std::future::ready(Err(Error::new(ErrorKind::Incompatible, text).unsent())))
}

impl Service<Request> for Responder {
    type Response = Reply;
    type Error = Error;
    type Future = ReplyFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> ReplyFuture {
        match self.services.iter().find(|handlers| handlers.speaks(&request)) {
            Some(it) => span::around(Side::Server, request, |request| it.run_in_time(request)),
            None => misdirected(),
        }
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("Responder");
        for handlers in self.services.iter() {
            tuple.field(&handlers.offer.protocol.full_name());
        }
        tuple.finish()
    }
}
